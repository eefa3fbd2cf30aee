//! Existing manifests as .accel.
//!
//! Fields are guessed from the object, and the guess is compiled. Whatever then differs from the original goes into
//! `patch`, and the result is built and compared once more. So a poor guess costs length, never meaning.

mod allocation;
mod autoscale;
pub mod cluster;
mod credentials;
mod diff;
mod engine;
mod gaps;
mod goal;
mod hardware;
mod marks;
mod normalize;
mod placeholders;
mod pod;
mod running;
mod shorthands;
mod source;
mod trial;
mod workload;

use std::sync::Arc;

use crate::base::data::Data;
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::text::{Text, shown};
use crate::base::value::Value;
use crate::catalog::Chip;
use crate::kinds;
use crate::kube::names;
use crate::lang::syntax;
use crate::manifest::{self, nature};
use crate::plan::Usage;
use placeholders::Placeholders;
use source::Printed;

/// An object of the input.
struct Original<'v> {
    value: &'v Value,
    data: Data,
}

impl Original<'_> {
    fn kind(&self) -> &str {
        self.data.get("kind").text().unwrap_or("object")
    }

    fn name(&self) -> &str {
        self.data.at("metadata.name").text().unwrap_or_default()
    }

    fn place(&self) -> Span {
        self.value.at("metadata.name").unwrap_or(self.value).span
    }

    fn warn(&self, message: String, help: &str, report: &Reporter) {
        report.push(Diagnostic::new(Code::NotImported, self.place(), message).topic(Topic::Import).help(help));
    }
}

/// `own_tables` is the text of the user's own accelerators, which the result will be built with.
pub fn import(objects: &[Value], chips: &[Arc<Chip>], own_tables: &str, report: &Reporter) -> String {
    let mut originals: Vec<Original<'_>> =
        objects.iter().map(|value| Original { value, data: normalize::object(value) }).collect();
    for secret in originals.extract_if(.., |original| original.kind().eq_ignore_ascii_case("Secret")) {
        let message = format!("the Secret {} is left out, so that its values are not committed", shown(secret.name()));
        secret.warn(message, "create it apart, as with `kubectl create secret`", report);
    }
    let mut placeholders = Placeholders::hide(originals.iter_mut().map(|original| &mut original.data));
    for original in &mut originals {
        for param in credentials::replace(&mut original.data, &mut placeholders) {
            let message =
                format!("a credential in {} is left out, and becomes the param `{param}`", shown(original.name()));
            original.warn(message, "pass it with --set, or better, keep it in a Secret and use `secret(…)`", report);
        }
    }
    let mut is_taken = vec![false; originals.len()];
    let mut blocks = Vec::new();
    for (index, original) in originals.iter().enumerate() {
        let Some(kind) =
            kinds::of_object(original.value).filter(|kind| matches!(kind.usage, Usage::Job | Usage::Service))
        else {
            continue;
        };
        if let Some(long) = too_long(original.value) {
            report.push(Diagnostic::new(
                Code::Limit,
                long.span,
                "this has more than the 2,000 items that can be imported",
            ));
            continue;
        }
        let trial = trial::Trial { kind, own_tables };
        let placeholders = &placeholders;
        let earlier = &blocks.iter().map(|(block, _): &(Printed, _)| block.name.clone()).collect::<Vec<_>>();
        let importer = workload::Importer { original, earlier, others: &originals, chips, placeholders, trial, report };
        is_taken[index] = true;
        if let Some(workload::Imported { block, companions, .. }) = importer.run() {
            for taken in companions {
                is_taken[taken] = true;
            }
            blocks.push((block, Carrier::of(original)));
        }
    }
    if report.has_errors() {
        return String::new();
    }
    let mut carried: Vec<Vec<Data>> = vec![Vec::new(); blocks.len()];
    for (original, _) in originals.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken) {
        let is_plain = nature::is_object(original.value)
            && !original.name().is_empty()
            && too_long(original.value).is_none()
            && manifest::templates(original.value).is_empty();
        let carriers = if is_plain { carriers(original, &blocks) } else { Vec::new() };
        if carriers.is_empty() {
            let message = format!("the {} {} is not imported", original.kind(), shown(original.name()));
            original.warn(message, "keep it as YAML beside the .accel file", report);
        }
        for index in carriers {
            carried[index].push(original.data.clone());
        }
    }
    for ((block, _), objects) in blocks.iter_mut().zip(carried) {
        block.set("objects", objects);
    }
    if blocks.is_empty() && !report.has_errors() {
        report.push(
            Diagnostic::general(Code::MissingField, "there is no workload to import")
                .help("accelc imports the kinds that it emits: docs/kinds.md lists them"),
        );
    }
    let texts: Vec<String> = blocks.iter().map(|(block, _)| block.to_string()).collect();
    syntax::format(&placeholders.restore(&texts.join("\n")))
}

/// A workload, as far as it decides which other objects go in its `objects`.
struct Carrier {
    has_namespace: bool,
    subdomains: Vec<Text>,
}

impl Carrier {
    fn of(workload: &Original<'_>) -> Self {
        let templates = manifest::templates(workload.value);
        Self {
            has_namespace: !workload.data.at("metadata.namespace").is_empty(),
            subdomains: templates.iter().filter_map(|template| template.spec.text_at("subdomain").cloned()).collect(),
        }
    }
}

/// The workloads that take an object: all whose pods get their names from it, or else the first.
fn carriers(object: &Original<'_>, blocks: &[(Printed, Carrier)]) -> Vec<usize> {
    // An object gets the namespace of its workload, unless it has its own.
    let keeps_namespace = !object.data.at("metadata.namespace").is_empty() || names::has_no_namespace(object.kind());
    let suited = (0..blocks.len()).filter(|&at| keeps_namespace || !blocks[at].1.has_namespace);
    let service = object.value.text_at("metadata.name").filter(|_| object.kind() == names::SERVICE);
    let is_named_by = |&at: &usize| service.is_some_and(|name| blocks[at].1.subdomains.contains(name));
    let naming: Vec<usize> = suited.clone().filter(is_named_by).collect();
    if naming.is_empty() { suited.take(1).collect() } else { naming }
}

/// A list or a map in `value` that is past the limit.
fn too_long(value: &Value) -> Option<&Value> {
    let mut parts = value.items().iter().chain(value.entries().map(|(_, entry)| &entry.value));
    let length = value.as_map().map_or(value.items().len(), |map| map.len());
    if length > limits::IMPORTED_ITEMS { Some(value) } else { parts.find_map(too_long) }
}
