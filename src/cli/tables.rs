//! The commands that print tables: `plan`, `chips`, `machines`, `models`, `recommend` and `inventory`.

use std::path::PathBuf;
use std::sync::Arc;

use super::arguments::{Format, Recommend, Selection, Tables};
use super::{Effect, Invocation};
use crate::base::choice::Named;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::library;
use crate::base::source::{SourceFile, Span, Spanned};
use crate::base::text::{Text, same_name};
use crate::catalog::{Chip, Choice, Cluster, Model, Platform, Precision, ShapeRequest, inventory};
use crate::disk::{self, Disk};
use crate::estimate::{Load, Method, Traffic, Trainer};
use crate::project::{self, Project};
use crate::report::Report;
use crate::report::chips::{AllChips, Facts, OneChip};
use crate::report::inventory::Inventory;
use crate::report::machines::{MachineFacts, Machines};
use crate::report::models::{AllModels, ModelFacts};
use crate::report::plan::Plan;
use crate::report::recommend::{Offer, Purpose, Recommendations, Wish};
use crate::vendors;

impl Format {
    fn show(&self, report: Option<impl Report>) -> Effect {
        Effect::Print(report.iter().map(|report| if self.json { report.to_json() } else { report.to_text() }).collect())
    }
}

impl Invocation {
    /// Runs `work` with the standard library, and with the user's own tables if there are any.
    pub(super) fn with_tables<T>(&self, tables: &Tables, work: impl FnOnce(&Project<'_, '_>) -> T) -> T {
        let paths: Vec<PathBuf> = tables.with.iter().cloned().collect();
        let roots = self.roots(&paths);
        self.open_files(paths, Selection::default(), roots, Default::default(), work)
    }

    /// A word of the command line, as something that a diagnostic can point at.
    fn argument(&self, word: &Text) -> Spanned<Text> {
        let file = self.session.sources.add(SourceFile::new("<command line>".into(), None, word.to_string()));
        Spanned::new(word.clone(), Span::new(file, 0..word.len()))
    }
}

pub fn plan(run: &Invocation, sources: Selection, format: &Format) -> Effect {
    let mut plan = run.open(sources, Plan::of);
    plan.has_color = super::terminal(&std::io::stdout()).color;
    format.show(Some(plan))
}

pub fn chips(run: &Invocation, name: Option<Text>, tables: &Tables, format: &Format) -> Effect {
    run.with_tables(tables, |project| {
        let catalog = project.catalog;
        let module = &project.modules[0];
        let Some(name) = name.map(|name| run.argument(&name)) else {
            return format.show(Some(AllChips(catalog.chips(module).iter().map(|chip| Facts::of(chip)).collect())));
        };
        let request = ShapeRequest { accelerator: name.span, ..ShapeRequest::default() };
        format
            .show(catalog.choice(module, &name).and_then(|choice| project.report().ok(OneChip::of(&choice, &request))))
    })
}

pub fn machines(
    run: &Invocation,
    chip: Option<Text>,
    platform: Option<&str>,
    tables: &Tables,
    format: &Format,
) -> Effect {
    format.show(run.with_tables(tables, |project| {
        let catalog = project.catalog;
        let module = &project.modules[0];
        let mut all = catalog.machines(module);
        if let Some(name) = chip {
            let wanted = catalog.choice(module, &run.argument(&name))?;
            all.retain(|each| each.chip.is_a(&wanted.chip));
        }
        all.retain(|each| platform.is_none_or(|name| each.machine.platform.name() == name));
        all.sort_by_key(|each| each.machine.platform.name());
        Some(Machines(all.iter().map(MachineFacts::of).collect()))
    }))
}

pub fn models(run: &Invocation, name: Option<Text>, tables: &Tables, format: &Format) -> Effect {
    run.with_tables(tables, |project| {
        let mut all = project.catalog.models(&project.modules[0]);
        all.sort_by(|a, b| a.name.cmp(&b.name));
        let list = |models: &[Arc<Model>]| {
            format.show(Some(AllModels(models.iter().map(|model| ModelFacts::of(model)).collect())))
        };
        let Some(name) = name else { return list(&all) };
        all.retain(|model| model.name.starts_with(&*name.to_lowercase()));
        match model(run, project, &name) {
            // The start of several names, such as "qwen3", lists those.
            Err(_) if !all.is_empty() => list(&all),
            found => format.show(project.report().ok(found).map(|model| ModelFacts::of(&model))),
        }
    })
}

fn wish(request: &Recommend) -> Wish {
    Wish {
        purpose: request.purpose,
        priority: request.priority,
        platform: request.platform.as_deref().and_then(Platform::named),
        model_name: request.model.clone().unwrap_or_default(),
        precision: request.precision.as_deref().and_then(Precision::named),
        context: request.context,
        most_chips: request.max_chips,
        load: Load {
            input: request.input,
            output: request.output,
            traffic: request.rate.map_or(Traffic::Concurrency(request.concurrency), Traffic::Rate),
            ttft: request.ttft,
            tpot: request.tpot,
        },
        trainer: request.trainer.as_deref().and_then(Trainer::named),
        method: Method::named(&request.method).unwrap_or_default(),
        sequence: request.sequence,
        tokens: request.tokens,
        within: request.within.filter(|_| request.purpose == Purpose::Training),
        lists_all: request.all,
    }
}

pub fn recommend(run: &Invocation, request: &Recommend) -> Effect {
    let wish = wish(request);
    request.format.show(run.with_tables(&request.tables, |project| {
        let mut chips = project.catalog.chips(&project.modules[0]).to_vec();
        let [required, excluded] = [&request.require, &request.exclude]
            .map(|names| names.iter().flat_map(|name| named_chips(run, project, &chips, name)).collect::<Vec<_>>());
        let is_among = |chip: &Arc<Chip>, named: &[Arc<Chip>]| named.iter().any(|other| chip.is_a(other));
        // A board is left to the chip that it is a form of, unless it is asked for by name.
        let is_board = |chip: &Arc<Chip>| {
            chip.machines.is_empty()
                && chip.lineage.iter().any(|name| library::MACHINES.iter().any(|row| row.chip == name))
        };
        let is_named = |chip: &Arc<Chip>| request.require.iter().any(|name| chip.is_called(name));
        let cluster = match &request.cluster {
            Some(name) => Some(project.report().ok(cluster(run, project, name))?),
            None => None,
        };
        let is_offered = |chip: &Arc<Chip>| match &cluster {
            Some(cluster) => cluster.pools.iter().any(|pool| pool.chip.name == chip.name),
            None => !chip.is_variant && (!is_board(chip) || is_named(chip)),
        };
        if wish.purpose == Purpose::Inference && wish.precision == Some(Precision::Nvfp4) {
            let error = Diagnostic::general(Code::Flag, "an engine cannot convert weights to nvfp4");
            project.report().push(error.help("give --model the id of a checkpoint in that format"));
        }
        chips.retain(|chip| {
            is_offered(chip)
                && chip.memory.is_some()
                && wish.suits(chip, request.model.is_some())
                && (request.require.is_empty() || is_among(chip, &required))
                && !is_among(chip, &excluded)
        });
        if chips.is_empty() && !project.report().has_errors() {
            project.report().push(
                Diagnostic::general(
                    Code::Flag,
                    "these flags leave no chip whose memory is known, and that can do such work",
                )
                .help("`accelc chips` lists chips and vendors"),
            );
        }
        let model = match &request.model {
            Some(name) => Some(project.report().ok(model(run, project, name))?),
            None => None,
        };
        if let Some((context, most)) =
            request.context.zip(model.as_ref().and_then(|model| model.context)).filter(|(context, most)| context > most)
        {
            project.report().push(Diagnostic::general(
                Code::Context,
                format!("a context of {context} tokens is more than the model's {most}"),
            ));
        }
        let fabrics = project.catalog.fabrics(&project.modules[0]);
        let offer = Offer { chips: &chips, fabrics: &fabrics, cluster: cluster.as_deref() };
        Some(Recommendations::new(&offer, model.as_ref(), &wish))
    }))
}

fn cluster(run: &Invocation, project: &Project<'_, '_>, name: &Text) -> Result<Arc<Cluster>, Diagnostic> {
    let all = project.clusters();
    all.iter().find(|cluster| cluster.name == *name).cloned().ok_or_else(|| {
        let error = Diagnostic::new(Code::Flag, run.argument(name).span, "there is no cluster of this name");
        error
            .help("name the file that declares it with --with")
            .suggest_name(name, all.iter().map(|known| known.name.as_str()))
    })
}

/// The chips of a vendor, or the one of a name.
fn named_chips(run: &Invocation, project: &Project<'_, '_>, chips: &[Arc<Chip>], name: &Text) -> Vec<Arc<Chip>> {
    let vendor = vendors::of_product_line(name).unwrap_or(name);
    let of_vendor: Vec<_> = chips.iter().filter(|chip| same_name(&chip.vendor, vendor)).cloned().collect();
    if !of_vendor.is_empty() {
        return of_vendor;
    }
    project
        .catalog
        .choice(&project.modules[0], &run.argument(name))
        .map(|Choice { chip, .. }| chip)
        .into_iter()
        .collect()
}

fn model(run: &Invocation, project: &Project<'_, '_>, name: &Text) -> Result<Arc<Model>, Diagnostic> {
    let catalog = project.catalog;
    let module = &project.modules[0];
    let argument = run.argument(name);
    let model = match disk::has_extension(name.as_ref(), &["json"]) {
        true => Arc::new(Model::from_config(name, &disk::read(name.as_ref())?, argument.span)?),
        false => catalog.model(module, name).flatten().ok_or_else(|| {
            catalog.unknown(
                module,
                "model",
                &argument,
                Code::Model,
                "use the path of a config.json, or one of `accelc models`",
            )
        })?,
    };
    let unknown = || {
        Diagnostic::new(
            Code::Model,
            argument.span,
            "the size of this model cannot be worked out: the formulas do not cover its architecture",
        )
    };
    model
        .parameters
        .map(|_| model.clone())
        .ok_or_else(|| unknown().help("give its `parameters` in a `model` block, and name that file with --with"))
}

pub fn inventory(run: &Invocation, files: &[PathBuf], tables: &Tables, format: &Format) -> Effect {
    format.show(run.with_tables(tables, |project| {
        let listings = project::read_inventories(files, &Disk, project.report())?;
        let sites = inventory::sites(listings, &project.catalog.chips(&project.modules[0]));
        project.report().extend(sites.iter().flat_map(inventory::Site::unknown_chips));
        Some(Inventory::of(&sites))
    }))
}
