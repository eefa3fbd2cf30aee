//! Reads existing Kubernetes manifests into the view that rules have of .accel too.

pub mod nature;
mod pod;
mod templates;

use std::borrow::Cow;
use std::sync::Arc;

use crate::base::source::Spanned;
use crate::base::value::Value;
use crate::catalog::{Catalog, Chip, candidates, identify};
use crate::estimate::nearest_precision;
use crate::kube::{Device, Pod, Stage};
use crate::lang::eval::Module;
use crate::plan::{Chips, PodSet, PodTemplate, Serve, Served};
use crate::{engines, kinds, vendors};

pub use pod::pod;
pub use templates::{peers, templates};

/// The pods of one object, if it is of a kind that has any.
pub fn pod_sets<'v, 'a>(object: &'v Value, catalog: &Catalog<'_, 'a>, module: &Module<'a>) -> Vec<PodSet<'v>> {
    let mut sets: Vec<PodSet<'v>> = templates(object).into_iter().map(pod_set).chain(own_part(object)).collect();
    for set in &mut sets {
        set.chips = chips(set, catalog, module);
        set.served = served(set, catalog, module).map(Cow::Owned);
    }
    sets
}

/// What one template says, without the chips that it means.
pub fn pod_set(template: PodTemplate<'_>) -> PodSet<'_> {
    PodSet {
        origin: template.object.at("metadata.name").unwrap_or(template.spec).span,
        kind: Some(template.kind),
        pod: Cow::Owned(pod(&template)),
        is_whole: !template.kind.is(&kinds::UNKNOWN),
        peers: peers(&template),
        on_one_slice: templates::on_one_slice(&template),
        chips: None,
        served: None,
        written: Some(template),
        planned: None,
    }
}

/// An object whose pods are in another still has their size and variables.
fn own_part(object: &Value) -> Option<PodSet<'_>> {
    let kind = kinds::of_object(object)?;
    let own = &kind.holder.as_ref()?.own;
    let part = object.at(own.path)?;
    let container = pod::container(part, part.get(own.resources), Stage::Main, &Default::default());
    Some(PodSet {
        origin: part.span,
        kind: Some(kind),
        pod: Cow::Owned(Pod { containers: vec![container], ..Pod::default() }),
        is_whole: false,
        peers: templates::size_at(part, own.nodes, part.span),
        on_one_slice: None,
        chips: None,
        served: None,
        written: None,
        planned: None,
    })
}

fn chips<'a>(set: &PodSet<'_>, catalog: &Catalog<'_, 'a>, module: &Module<'a>) -> Option<Chips> {
    let with_family = |device: Device<'_>| {
        Some((device.resource.value.clone(), catalog.chip_with_resource(module, device.resource)?))
    };
    let (resource, family) = set.pod.devices().find_map(with_family)?;
    let all = catalog.chips(module);
    let Some(template) = &set.written else {
        // The labels are in the other object, so they may be any chip's own.
        let as_itself = |chip: &Arc<Chip>| {
            identify(std::slice::from_ref(chip), &resource, &|key| chip.label_values(key).cloned().collect())
        };
        return Some(Chips { candidates: all.iter().flat_map(as_itself).collect(), resource, family });
    };
    let mut candidates = candidates(&set.pod, &all, &resource);
    for vendor in vendors::ALL {
        (vendor.narrow)(template, &set.pod, &mut candidates);
    }
    Some(Chips { resource, family, candidates })
}

/// The model that an engine in the pod loads, where its flags tell all that matters.
fn served<'a>(set: &PodSet<'_>, catalog: &Catalog<'_, 'a>, module: &Module<'a>) -> Option<Served> {
    let (engine, given, device) = set.chip_devices().find_map(|device| {
        let (engine, given) = engines::find(device.container)?;
        Some((engine, given, device))
    })?;
    let names = [&given.source, &given.served_name].into_iter().flatten();
    // A path says nothing of its model, but the name that it is served under may.
    let is_path = given.source.as_ref().is_some_and(|source| source.starts_with('/'));
    let known =
        names.take(if is_path { 2 } else { 1 }).find_map(|name| Some((name.clone(), catalog.model(module, name)??)));
    let (name, model) =
        known.map_or_else(|| Some((given.source.clone()?, None)), |(name, model)| Some((name, Some(model))))?;
    let chips = set.chips.as_ref().filter(|_| !given.is_opaque)?;
    let per_chip = chips.candidates.iter().map(|candidate| candidate.chip.processes_per_chip).max();
    // Ray has the chips of its whole cluster.
    let peers = set.peers.filter(|peers| !given.spans_nodes || peers.value > 1 || given.nodes.is_some());
    let nodes =
        peers.or(given.nodes).filter(|_| set.kind.is_some_and(|kind| kind.paths.hosts.is_empty()))?.value.max(1);
    let devices = device.count.value * per_chip.unwrap_or(chips.family.processes_per_chip) * nodes;
    let usual = engines::usual_precision(model.as_deref());
    let usual = set.chip().map_or(usual, |only| nearest_precision(&only.chip, usual));
    // Here nothing fills in what the flags leave out, and each size is 1.
    let one = |size: Option<Spanned<u64>>| size.or(Some(Spanned::nowhere(1)));
    let parallel = (engine.split)(
        &Serve { tensor: one(given.tensor), pipeline: one(given.pipeline), ..given.clone() },
        nodes,
        devices / nodes,
    );
    Some(Served {
        engine,
        name,
        model,
        parallel,
        devices,
        nodes,
        load: None,
        is_launched: true,
        precision: given.precision.map_or(usual, |precision| precision.value),
        given,
        budget: (engine.budget)(None),
        checks_memory: true,
    })
}
