//! Tests of the tables that the binary carries. What a user can see is tested through the binary, in tests/.

use schema::check_vocabulary;

use crate::base::diagnostic::{Code, Topic};
use crate::base::host::MemoryHost;
use crate::base::library;
use crate::base::source::Spanned;
use crate::base::text::or_list;
use crate::lang::eval::Session;
use crate::lang::schema::{self, Applies, BlockSpec, FieldSpec};
use crate::lang::syntax;
use crate::lang::syntax::ast::Item;
use crate::project::{self, Options, SCHEMA};
use crate::resolve::blocks;
use crate::rules;

#[test]
fn scanning_the_library_finds_what_parsing_it_does() {
    let session = Session::default();
    let mut parsed = Vec::new();
    for (name, text) in library::FILES {
        let (body, errors) = syntax::parse(text, Default::default(), 0);
        assert!(errors.is_empty(), "{name}: {errors:?}");
        check_vocabulary(&SCHEMA, &body, true, &session.report);
        for item in body.items {
            let Item::Block(block) = item else { panic!("{name} has more than blocks") };
            parsed.push(block.name.unwrap().plain_text().unwrap().to_string());
        }
    }
    project::open(&session, &MemoryHost::default(), Vec::new(), &Options::default(), |project| {
        let catalog = project.catalog;
        let module = &project.modules[0];
        assert_eq!(library::HEADERS.iter().map(|header| header.name()).collect::<Vec<_>>(), parsed);
        assert!(!catalog.chips(module).is_empty() && !catalog.models(module).is_empty());
    });
    let found = session.report.finish();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn every_chip_has_sources_and_names_of_its_own() {
    let session = Session::default();
    project::open(&session, &MemoryHost::default(), Vec::new(), &Options::default(), |project| {
        let catalog = project.catalog;
        let module = &project.modules[0];
        for chip in catalog.chips(module).iter() {
            assert!(chip.is_cpu() || !chip.sources.is_empty(), "{}", chip.name);
            assert!(chip.price.is_none() || chip.price_date.is_some(), "{}", chip.name);
            for name in chip.aliases.iter().chain([&chip.name]) {
                let found = catalog.choice(module, &Spanned::new(name.clone(), Default::default()));
                assert_eq!(found.unwrap().chip.name, chip.name, "{name}");
            }
        }
    });
}

fn reference_row(field: &FieldSpec) -> String {
    let mut meaning = field.doc.to_owned();
    if field.applies.contains(&Applies::OnKubernetes) {
        meaning += " Kubernetes only.";
    }
    if field.applies.contains(&Applies::OnSlurm) {
        meaning += " Slurm only.";
    }
    format!("| `{}` | {} | {meaning} |\n", field.name, field.ty.describe())
}

fn reference_section(spec: &BlockSpec) -> String {
    let all = &SCHEMA.all;
    let holders: Vec<String> = all
        .iter()
        .filter(|outer| !outer.is_template() && outer.blocks.iter().any(|inner| std::ptr::eq(*inner, spec)))
        .map(|outer| format!("`{}`", outer.keyword))
        .collect();
    let place = if holders.is_empty() { String::new() } else { format!(" It stands in {}.", or_list(holders)) };
    let (shared, own): (Vec<&FieldSpec>, Vec<&FieldSpec>) = spec.own_fields().partition(|field| {
        spec.keyword != "job"
            && blocks::JOB.own_fields().any(|of_job| (of_job.name, of_job.doc) == (field.name, field.doc))
    });
    let shared = (!shared.is_empty()).then(|| {
        format!(
            "\nAs in `job`: {}.\n",
            shared.iter().map(|field| format!("`{}`", field.name)).collect::<Vec<_>>().join(", ")
        )
    });
    let rows: String = own.iter().map(|field| reference_row(field)).collect();
    let table =
        if own.is_empty() { String::new() } else { format!("\n| field | takes | meaning |\n|---|---|---|\n{rows}") };
    format!("\n## {}\n\n{}{place}\n{}{table}", spec.keyword, spec.doc, shared.unwrap_or_default())
}

#[test]
fn the_reference_page_is_the_schema() {
    let sections: String = SCHEMA.all.iter().copied().map(reference_section).collect();
    let page = format!(
        "# Blocks and fields\n\nThis page is made from the compiler's own tables by `UPDATE_DOCS=1 cargo \
         test`.\n{sections}"
    );
    assert_page("fields.md", &page);
}

#[test]
fn the_page_of_rules_is_the_rules() {
    let mut rules = rules::ALL.to_vec();
    rules.sort_by_key(|rule| rule.name);
    let sections: Vec<String> = rules.iter().map(|rule| rule.explanation()).collect();
    let opening = "One set of rules judges the pods of `.accel` files and of YAML. `accelc explain NAME` prints one \
        section.\n\
                   This page is made from `src/rules` by `UPDATE_DOCS=1 cargo test`.";
    let topics: String = Topic::ALL.iter().map(|topic| format!("| `{}` | {} |\n", topic.name(), topic.doc())).collect();
    let others = "The other warnings and notes are about a source or a command. They have names too, by which a comment \
                  or a policy can silence them.\n\n| name | meaning |\n|---|---|";
    assert_page("rules.md", &format!("# Rules\n\n{opening}\n\n{others}\n{topics}\n{}", sections.join("\n")));
}

#[allow(clippy::disallowed_methods)]
fn assert_page(name: &str, page: &str) {
    let path = format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run UPDATE_DOCS=1 cargo test");
}

/// No source gives such a workload yet but through roles, which share one object.
#[test]
fn each_group_can_have_an_object_and_a_service_of_its_own() {
    let text = "for name in [\"prefill\", \"decode\", \"router\"] {
        service \"\\(name)\" { accelerator = \"l4\", nodes = if name == \"decode\" then 2 else 1, image = \"a\" }
    }";
    let input = project::Input::Text { name: "a".into(), text: text.into(), folder: Default::default() };
    let mut workloads = Vec::new();
    project::open(&Session::default(), &MemoryHost::default(), vec![input], &Options::default(), |project| {
        project.check(|_, workload| workloads.push(workload));
    });
    let mut joined = workloads.remove(0);
    joined.groups.extend(workloads.into_iter().flat_map(|workload| workload.groups));
    let objects = crate::emit::objects(&joined);
    let listed = objects
        .iter()
        .map(|object| [object.get("kind"), object.at("metadata.name")].map(|part| part.text().unwrap()).join(" "));
    assert_eq!(
        listed.collect::<Vec<_>>().join(", "),
        "Service prefill, Deployment prefill, Service decode-leader, LeaderWorkerSet decode, Service router, Deployment router"
    );
}

#[test]
fn every_code_is_explained() {
    for code in Code::ALL {
        assert!(code.explanation().is_some(), "{code:?}");
    }
}
