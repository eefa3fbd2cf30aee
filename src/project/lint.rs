//! Lints one file of a repository, which need not be a manifest at all.

use rustc_hash::FxHashSet;

use super::Project;

use crate::base::diagnostic::Reporter;
use crate::base::source::SourceFile;
use crate::base::text::Text;
use crate::base::value::Value;
use crate::kube::read;
use crate::manifest::{self, nature};
use crate::rules::{Near, Neighbour, Objects};

/// What became of some files.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub read: u64,
    pub workloads: u64,
    pub templates: u64,
    pub patches: u64,
    pub others: u64,
    pub broken: u64,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.read += other.read;
        self.workloads += other.workloads;
        self.templates += other.templates;
        self.patches += other.patches;
        self.others += other.others;
        self.broken += other.broken;
    }
}

/// The objects of a file that rules look for beside a workload, in a form that threads can share.
pub fn companions(text: &str) -> Vec<Neighbour> {
    if !Objects::COMPANIONS.iter().any(|kind| text.contains(kind)) {
        return Vec::new();
    }
    let objects = read::objects(text, Default::default(), &Reporter::default()).unwrap_or_default();
    objects.iter().filter_map(Neighbour::of).collect()
}

pub struct LintedFile<'c> {
    pub name: String,
    pub text: String,
    /// The user named this file, and not its folder, so it must be YAML.
    pub is_named: bool,
    /// The companions in its folder, and the kind and name of those in all.
    pub near: &'c Near<'c>,
    pub anywhere: &'c FxHashSet<(Text, Text)>,
}

impl Project<'_, '_> {
    pub fn lint(&self, LintedFile { name, text, is_named, near, anywhere }: LintedFile<'_>) -> Tally {
        let (sources, report, none) = (self.catalog.evaluator.sources, self.report(), Tally::default());
        let id = sources.add(SourceFile::new(name, None, text));
        let file = sources.get(id);
        let (objects, found) = report.capture(|| read::objects(&file.text, id, report));
        let error =
            found.iter().find(|finding| finding.is_error()).and_then(|error| error.span).map(|span| span.range().start);
        if !is_named && nature::is_template(&file.text, error) {
            return Tally { templates: 1, ..none };
        }
        let mut objects = match objects {
            Some(objects) => objects,
            None if !is_named && !nature::looks_like_manifest(&file.text) => return Tally { others: 1, ..none },
            None => {
                report.extend(found);
                return Tally { broken: 1, ..none };
            }
        };
        objects.retain(nature::is_object);
        if objects.is_empty() {
            return Tally { others: 1, ..none };
        }
        if !is_named && objects.iter().any(nature::is_fragment) {
            return Tally { patches: 1, ..none };
        }
        report.extend(found);
        self.check_manifests(&Objects::new(&objects).among(near, anywhere));
        let has_pods = |object: &&Value| !manifest::templates(object).is_empty();
        Tally { read: 1, workloads: objects.iter().filter(has_pods).count() as u64, ..none }
    }
}
