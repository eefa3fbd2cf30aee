//! The commands around the compiler: `fmt`, `import`, `explain` and `completions`.

use std::path::PathBuf;

use clap::CommandFactory;

use super::arguments::{Arguments, Tables};
use super::replace::{self, Changes, Replacement};
use super::{Effect, Invocation};
use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::host::{self, Host};
use crate::base::limits;
use crate::base::text::{same_name, shown};
use crate::diagnose::symptom;
use crate::disk::{self, Disk};
use crate::lang::syntax;
use crate::project;
use crate::{import, rules};

pub fn format(run: &Invocation, paths: &[PathBuf], only_check: bool) -> Effect {
    let report = &run.session.report;
    let mut changes = Changes::default();
    let mut printed = Vec::new();
    let roots = run.roots(paths);
    for path in disk::expand(paths, report) {
        let name = disk::name_of(&path);
        let Some(bytes) =
            report.ok(Disk.read(&path, limits::SOURCE_BYTES + 1).map_err(|error| host::unreadable(&name, &error)))
        else {
            continue;
        };
        let Some(text) = report.ok(host::decode(bytes.clone(), &name, limits::SOURCE_BYTES)) else { continue };
        let Some(formatted) = project::format(&name, &text, &run.session) else { continue };
        if only_check && formatted != text {
            report.push(
                Diagnostic::about(Code::Stale, &name, format!("`{name}` is not formatted")).help("run `accelc fmt`"),
            );
        } else if disk::is_standard_input(&path) {
            printed.extend((!only_check).then_some(formatted));
        } else if formatted != text
            && let Some(path) = report.ok(replace::rewritable(&path, &roots))
        {
            // A file keeps its line ends.
            let has_crlf = bytes.windows(2).any(|pair| pair == b"\r\n" || pair == b"\r\0");
            let content = if has_crlf { formatted.replace('\n', "\r\n") } else { formatted };
            changes.replacements.push(Replacement { path, content: content.into_bytes(), old: Some(bytes) });
        }
    }
    if !printed.is_empty() && !changes.replacements.is_empty() {
        report.push(Diagnostic::general(Code::Output, "standard input and files cannot be formatted in one run"));
    }
    if printed.is_empty() { Effect::Change(changes) } else { Effect::Print(printed) }
}

pub fn import(run: &Invocation, files: &[PathBuf], tables: &Tables) -> Effect {
    let report = &run.session.report;
    let objects = run.read_manifests(files);
    if report.has_errors() {
        return Effect::Nothing;
    }
    let own_tables = tables.with.as_ref().and_then(|path| report.ok(disk::read(path))).unwrap_or_default();
    let text = run.with_tables(tables, |project| {
        import::import(&objects, &project.catalog.chips(&project.modules[0]), &own_tables, report)
    });
    let header = tables.with.iter().map(|path| format!("import {}\n\n", syntax::quote(&path.to_string_lossy())));
    Effect::Print(header.chain([text]).collect())
}

pub fn explain(run: &Invocation, wanted: Option<&str>) -> Effect {
    let sections = Code::ALL.iter().filter_map(|code| Some((code.as_str(), code.explanation()?)));
    let Some(wanted) = wanted else {
        return Effect::Print(
            sections.filter_map(|(_, section)| Some(format!("{}\n", section.lines().next()?))).collect(),
        );
    };
    if let Some(rule) = rules::ALL.iter().find(|rule| same_name(rule.name, wanted)) {
        return Effect::Print(vec![rule.explanation()]);
    }
    if let Some(topic) = Topic::ALL.iter().find(|topic| same_name(topic.name(), wanted)) {
        return Effect::Print(vec![format!("## {}\n\n{}\n", topic.name(), topic.doc())]);
    }
    if let Some(symptom) = symptom::named(wanted) {
        return Effect::Print(vec![symptom.explanation()]);
    }
    let found = sections.clone().find(|(code, _)| code.eq_ignore_ascii_case(wanted.trim()));
    if found.is_none() {
        run.session.report.push(
            Diagnostic::general(Code::Flag, format!("there is no code {}", shown(wanted)))
                .help("`accelc explain` lists them all"),
        );
    }
    Effect::Print(found.map(|(_, section)| format!("{section}\n")).into_iter().collect())
}

/// A sentence or two about a rule or a code.
pub fn describe(id: &str) -> String {
    let of_rule = rules::ALL.iter().find(|rule| rule.name == id).map(|rule| rule.doc);
    let of_topic = Topic::ALL.iter().find(|topic| topic.name() == id).map(|topic| topic.doc());
    let of_code = Code::ALL.iter().find(|code| code.as_str() == id).and_then(|code| code.explanation()?.lines().next());
    of_rule.or(of_topic).or(of_code).unwrap_or(id).into()
}

pub fn completions(shell: clap_complete::Shell) -> Effect {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "accelc", &mut script);
    Effect::Print(vec![String::from_utf8_lossy(&script).into_owned()])
}
