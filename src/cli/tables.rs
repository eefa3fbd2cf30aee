//! The commands that print tables: `plan`, `chips`, `recommend` and `inventory`.

use std::path::PathBuf;
use std::sync::Arc;

use super::arguments::{Format, Recommend, Selection, Tables};
use super::{Effect, Run};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{SourceFile, Span, Spanned};
use crate::base::text::{Text, same_name};
use crate::catalog::{Chip, Choice, Model, ShapeRequest, inventory};
use crate::disk::{self, Disk};
use crate::project::{self, Project};
use crate::report::Report;
use crate::report::chips::{AllChips, Facts, OneChip};
use crate::report::inventory::Inventory;
use crate::report::plan::Plan;
use crate::report::recommend::Recommendations;
use crate::vendors;

impl Format {
    fn show(&self, report: Option<impl Report>) -> Effect {
        Effect::Print(report.iter().map(|report| if self.json { report.to_json() } else { report.to_text() }).collect())
    }
}

impl Run {
    /// Runs `work` with the standard library, and with the user's own tables if there are any.
    pub(super) fn with_tables<T>(&self, tables: &Tables, work: impl FnOnce(&Project<'_, '_>) -> T) -> T {
        let paths: Vec<PathBuf> = tables.with.iter().cloned().collect();
        self.open_files(paths.clone(), Selection { paths, ..Selection::default() }, work)
    }

    /// A word of the command line, as something that a diagnostic can point at.
    fn argument(&self, word: &Text) -> Spanned<Text> {
        let file = self.session.sources.add(SourceFile::new("<command line>".into(), None, word.to_string()));
        Spanned::new(word.clone(), Span::new(file, 0..word.len()))
    }
}

pub fn plan(run: &Run, sources: Selection, format: &Format) -> Effect {
    format.show(Some(run.open(sources, Plan::of)))
}

pub fn chips(run: &Run, name: Option<Text>, tables: &Tables, format: &Format) -> Effect {
    run.with_tables(tables, |project| {
        let (catalog, module) = (project.catalog, &project.modules[0]);
        let Some(name) = name.map(|name| run.argument(&name)) else {
            return format.show(Some(AllChips(catalog.chips(module).iter().map(|chip| Facts::of(chip)).collect())));
        };
        let request = ShapeRequest { accelerator: name.span, ..ShapeRequest::default() };
        format
            .show(catalog.choice(module, &name).and_then(|choice| project.report().ok(OneChip::of(&choice, &request))))
    })
}

pub fn recommend(run: &Run, request: &Recommend) -> Effect {
    request.format.show(run.with_tables(&request.tables, |project| {
        let mut chips = project.catalog.chips(&project.modules[0]).to_vec();
        let [required, excluded] = [&request.require, &request.exclude]
            .map(|names| names.iter().flat_map(|name| named_chips(run, project, &chips, name)).collect::<Vec<_>>());
        let is_among = |chip: &Arc<Chip>, named: &[Arc<Chip>]| named.iter().any(|other| chip.is_a(other));
        chips.retain(|chip| {
            !chip.is_variant
                && chip.memory.is_some()
                && (request.require.is_empty() || is_among(chip, &required))
                && !is_among(chip, &excluded)
        });
        if chips.is_empty() && !project.report().has_errors() {
            project.report().push(
                Diagnostic::general(Code::Flag, "--require and --exclude leave no chip whose memory is known")
                    .help("`accelc chips` lists chips and vendors"),
            );
        }
        let model = match &request.model {
            Some(name) => Some(project.report().ok(model(run, project, name))?),
            None => None,
        };
        Some(Recommendations::new(&chips, model.as_ref(), request.purpose, request.priority))
    }))
}

/// The chips of a vendor, or the one of a name.
fn named_chips(run: &Run, project: &Project<'_, '_>, chips: &[Arc<Chip>], name: &Text) -> Vec<Arc<Chip>> {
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

fn model(run: &Run, project: &Project<'_, '_>, name: &Text) -> Result<Arc<Model>, Diagnostic> {
    let (catalog, module, argument) = (project.catalog, &project.modules[0], run.argument(name));
    let model = match name.ends_with(".json") {
        true => Arc::new(Model::from_config(name, &disk::read(name.as_ref())?, argument.span)?),
        false => catalog.model(module, name).flatten().ok_or_else(|| {
            let known = crate::base::text::or_list(catalog.models(module).iter().map(|model| &model.name));
            catalog.unknown(
                module,
                "model",
                &argument,
                Code::Model,
                &format!("use the path of a config.json, or {known}"),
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

pub fn inventory(run: &Run, files: &[PathBuf], tables: &Tables, format: &Format) -> Effect {
    format.show(run.with_tables(tables, |project| {
        let listings = project::read_inventories(files, &Disk, project.report())?;
        let sites = inventory::sites(listings, &project.catalog.chips(&project.modules[0]));
        project.report().extend(sites.iter().flat_map(inventory::Site::unknown_chips));
        Some(Inventory::of(&sites))
    }))
}
