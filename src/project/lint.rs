//! Lints one file of a repository, which need not be a manifest at all.

use rustc_hash::FxHashSet;

use super::Project;

use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::SourceFile;
use crate::base::text::Text;
use crate::base::value::Value;
use crate::kube::read;
use crate::manifest::{self, asking, nature};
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
    // Queues that stand beside a workload are a sample's own, and other samples use their names too.
    let is_sample = objects.iter().any(manifest::is_workload);
    let is_queue = |object: &Value| object.text_at("kind").is_some_and(|kind| kind.ends_with("Queue"));
    objects.iter().filter(|object| !is_sample || !is_queue(object)).filter_map(Neighbour::of).collect()
}

pub struct LintedFile<'c> {
    pub name: String,
    pub text: String,
    /// The user named this file, and not its folder, so it must be YAML.
    pub is_named: bool,
    /// A kustomization stands in its folder or above it, so a part of an object may be completed elsewhere.
    pub is_kustomized: bool,
    /// The companions in its folder, and the kind and name of those in all.
    pub near: &'c Near<'c>,
    pub anywhere: &'c FxHashSet<(Text, Text)>,
}

impl Project<'_, '_> {
    pub fn lint(&self, LintedFile { name, text, is_named, is_kustomized, near, anywhere }: LintedFile<'_>) -> Tally {
        if super::is_batch_script(&text) {
            self.check_script(name, text);
            return Tally { read: 1, workloads: 1, ..Tally::default() };
        }
        let sources = self.catalog.evaluator.sources;
        let report = self.report();
        let id = sources.add(SourceFile::new(name, None, text));
        let file = sources.get(id);
        let pass_over = |why: &str| {
            if asking::in_text(&file.text) {
                report.push(unchecked(&file.name, &format!("it asks for an accelerator, but {why}")));
            }
            Tally { others: 1, ..Tally::default() }
        };
        if !is_named && !nature::has_yaml_in_name(&file.name) && !super::is_manifest(file.name.as_ref()) {
            return pass_over("is no manifest");
        }
        let (objects, found) = report.capture(|| read::objects(&file.text, id, report));
        let error = found.iter().find(|finding| finding.is_error()).and_then(|error| error.span);
        let is_template = nature::is_of_chart(&file.name, &file.text)
            || error.is_some_and(|error| nature::is_template(&file.text, error.range().start));
        if !is_named && is_template {
            if nature::has_pods(&file.text) || asking::in_text(&file.text) {
                let note = unchecked(&file.name, "it is a template");
                report.push(note.help("lint what it renders to; for a chart, `--render` does that"));
            }
            return Tally { templates: 1, ..Tally::default() };
        }
        let Some(mut objects) = objects else {
            let is_meant_as_one = nature::looks_like_manifest(&file.text) && super::is_manifest(file.name.as_ref());
            if !is_named && !is_meant_as_one {
                return pass_over("is no YAML");
            }
            report.extend(found);
            return Tally { broken: 1, ..Tally::default() };
        };
        objects.retain(|object| nature::is_object(object) || nature::missing_type_key(object).is_some());
        if objects.is_empty() {
            return pass_over("holds no object of Kubernetes");
        }
        set_fragments_aside(&mut objects, &file.name, is_kustomized, report);
        if objects.is_empty() {
            return Tally { patches: 1, ..Tally::default() };
        }
        report.extend(found);
        self.check_manifests(&Objects::new(&objects).among(near, anywhere).kustomized(is_kustomized));
        let workloads = objects.iter().filter(|object| manifest::is_workload(object)).count() as u64;
        report.extend(objects.iter().filter(|object| !manifest::is_workload(object)).filter_map(hidden_pods));
        Tally { read: 1, workloads, ..Tally::default() }
    }
}

/// Removes and names the objects that lack a part, which a kustomization, a program or the patched object may add.
pub fn set_fragments_aside(objects: &mut Vec<Value>, path: &str, is_kustomized: bool, report: &Reporter) {
    let note = |object: &Value, what: &str| {
        let message = format!("this is taken for {what}, and is not checked");
        Diagnostic::new(Code::Unchecked, object.span, message).topic(Topic::NotChecked)
    };
    let is_part = |object: &Value| nature::is_fragment(object) || nature::missing_type_key(object).is_some();
    for part in objects.extract_if(.., |object| is_kustomized && is_part(object)) {
        report.push(note(&part, "a part of a kustomization").help("`--render` lints the whole"));
    }
    for patch in objects.extract_if(.., |object| nature::is_patch(path, object)) {
        report.push(note(&patch, "a patch").help("lint the object once it is patched"));
    }
    if objects.extract_if(.., |object| nature::is_pod_template(path, object)).count() > 0 {
        report.push(unchecked(path, "it is taken for a template of a pod, which a program completes"));
    }
}

/// The note about a file that may make pods, and is passed over.
pub fn unchecked(name: &str, why: &str) -> Diagnostic {
    Diagnostic::about(Code::Unchecked, name, format!("`{name}` is not checked: {why}")).topic(Topic::NotChecked)
}

/// The note about an object that holds a manifest or a chart's values, such as a ConfigMap or a HelmRelease.
fn hidden_pods(object: &Value) -> Option<Diagnostic> {
    let kind = object.text_at("kind")?;
    let message =
        format!("this {kind} asks for an accelerator outside any pod that accelc can read, so that is not checked");
    Some(Diagnostic::new(Code::Unchecked, asking::in_object(object)?, message).topic(Topic::NotChecked))
}
