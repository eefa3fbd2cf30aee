//! Reads Kubernetes objects into the model that rules see.

pub mod asking;
pub mod claims;
pub mod nature;
mod operators;
mod pod;
mod refusals;
mod sizes;
mod templates;

use std::borrow::Cow;

use crate::base::source::Span;
use crate::base::value::Value;
use crate::catalog::{Catalog, candidates, identify};
use crate::kube::names::{NETWORK_ANNOTATION, PROCESSES_VARIABLE};
use crate::kube::{Content, Pod, Stage};
use crate::lang::eval::Module;
use crate::plan::{Chips, PodSet, PodTemplate};
use crate::{kinds, vendors};

pub use pod::pod;
pub use refusals::misfits;
pub use sizes::peers;
pub use templates::templates;

/// The pods of one object, if it is of a kind that has any. Their engines are still to be found.
pub fn pod_sets<'v, 'a>(object: &'v Value, catalog: &Catalog<'_, 'a>, module: &Module<'a>) -> Vec<PodSet<'v>> {
    let mut sets: Vec<PodSet<'v>> = templates(object).into_iter().map(pod_set).chain(own_part(object)).collect();
    if let Some(operator) = operators::of_object(object) {
        let known = operator.pod_sets(object, &catalog.chips(module));
        let places: Vec<Span> =
            known.iter().flat_map(|set| set.pod.devices()).map(|device| device.count.span).collect();
        // What asks for a device in another place is still seen.
        sets.retain(|set| set.pod.devices().any(|device| !places.contains(&device.count.span)));
        sets.splice(..0, known);
    }
    let annotations = object.at("metadata.annotations");
    for set in &mut sets {
        set.chips = set.chips.take().or_else(|| chips(set, catalog, module));
        set.name = object.at("metadata.name").and_then(Value::spanned_text);
        set.namespace = object.text_at("metadata.namespace").cloned();
        set.has_chosen_network = annotations.is_some_and(|all| all.get(NETWORK_ANNOTATION).is_some());
    }
    sets
}

pub fn is_workload(object: &Value) -> bool {
    operators::of_object(object).is_some() || !templates(object).is_empty()
}

fn pod_set(template: PodTemplate<'_>) -> PodSet<'_> {
    PodSet {
        origin: template.object.at("metadata.name").unwrap_or(template.spec).span,
        kind: Some(template.kind),
        pod: Cow::Owned(pod(&template)),
        is_whole: !template.kind.is(&kinds::UNKNOWN),
        peers: peers(&template),
        on_one_slice: sizes::on_one_slice(&template),
        replicas: sizes::replicas(&template),
        pods: sizes::at_once(&template),
        written: Some(template),
        ..PodSet::default()
    }
}

/// An object whose pods are in another still has their size and variables.
fn own_part(object: &Value) -> Option<PodSet<'_>> {
    let kind = kinds::of_object(object)?;
    let own = &kind.holder.as_ref()?.own;
    let part = object.at(own.path)?;
    let mut container = pod::container(part, part.get(own.resources), Stage::Main, &Default::default());
    if let Some(count) = kind.paths.processes.iter().find_map(|path| object.at(path)?.spanned_text()) {
        container.env.set(PROCESSES_VARIABLE, Content::Text(count));
    }
    let peers = sizes::size_at(part, own.nodes, part.span);
    Some(PodSet {
        origin: part.span,
        kind: Some(kind),
        pod: Cow::Owned(Pod { containers: vec![container], ..Pod::default() }),
        peers,
        replicas: 1,
        pods: peers.map_or(1, |peers| peers.value),
        ..PodSet::default()
    })
}

fn chips<'a>(set: &PodSet<'_>, catalog: &Catalog<'_, 'a>, module: &Module<'a>) -> Option<Chips> {
    let mut resources = set.pod.devices().map(|device| &device.resource.value);
    let (resource, family) =
        resources.find_map(|name| Some((name.clone(), catalog.chip_with_resource(module, name)?)))?;
    let all = catalog.chips(module);
    let Some(template) = &set.written else {
        // The labels are in the other object, so they may be any chip's own.
        let mut candidates = Vec::new();
        for chip in all.iter() {
            let alone = std::slice::from_ref(chip);
            candidates.extend(identify(alone, &resource, &|key| chip.label_values(key).cloned().collect()));
        }
        return Some(Chips { resource, family, candidates });
    };
    let mut candidates = candidates(&set.pod, &all, &resource);
    for vendor in vendors::ALL {
        (vendor.narrow)(template, &set.pod, &mut candidates);
    }
    Some(Chips { resource, family, candidates })
}
