//! Holds a pod that asks for TPUs against Google's rules for slices.

use std::sync::Arc;

use super::pods::{Device, PodGroup};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Spanned;
use crate::base::text::{Text, count, or_list, shown};
use crate::base::units::{Topology, parse_millicores, parse_size};
use crate::base::value::Value;
use crate::catalog::{Chip, Identified, Shape, Torus};
use crate::kube::names::{TPU_ACCELERATOR_LABEL, TPU_TOPOLOGY_LABEL};
use crate::resolve::check_machine;

/// `asked` is the pod's TPUs in all its containers.
pub fn check(group: &PodGroup<'_>, device: &Device<'_>, asked: u64, chips: &[Arc<Chip>], report: &Reporter) {
    // A compute class names the slice in an object of its own, and dynamic slicing makes one to order.
    let annotations = group.template.at("metadata.annotations");
    let is_made_to_order = annotations.and_then(|all| all.get("cloud.google.com/gke-tpu-slice-topology")).is_some();
    if is_made_to_order || !group.selected("cloud.google.com/compute-class").is_empty() {
        return;
    }
    let [accelerator, topology] =
        [(TPU_ACCELERATOR_LABEL, "tpu-v5-lite-podslice"), (TPU_TOPOLOGY_LABEL, "2x2")].map(|(key, example)| {
            let found = group.selected(key).first().and_then(|value| Some(value.spanned(value.scalar_text()?)));
            if found.is_none() {
                let span = group
                    .spec
                    .as_map()
                    .and_then(|spec| spec.get("nodeSelector"))
                    .map_or(device.entry.key, |selector| selector.key);
                report.push(
                    Diagnostic::new(Code::Selector, span, format!("a pod with TPUs must select `{key}`"))
                        .help(format!("add it to `nodeSelector`, with a value such as {example}")),
                );
            }
            // A capital or a sign marks a placeholder that something else fills in.
            found.filter(|text| !text.contains(['$', '{', '<']) && !text.starts_with(|c: char| c.is_ascii_uppercase()))
        });
    let Some(accelerator) = accelerator.filter(|label| !label.starts_with("tpu-v3")) else { return };
    let found = <[Identified; 1]>::try_from(group.identify(chips, device.resource));
    let Ok([Identified { chip, .. }]) = found else { return report.push(wrong_label(&accelerator, chips)) };
    let Some((torus, topology)) = chip.torus.as_ref().zip(topology) else { return };
    let Some(shape) = report.ok(shape(&chip, torus, &topology, Spanned::new(asked, device.entry.value.span))) else {
        return;
    };
    report.check(check_pods(group, shape, &topology));
    let amount = |name: &str, parse: fn(&str) -> Option<u64>| {
        let given = ["requests", "limits"]
            .into_iter()
            .find_map(|side| device.container.get("resources")?.get(side)?.get(name))?;
        Some(given.spanned(parse(&given.scalar_text()?)?))
    };
    check_machine(
        &chip,
        shape.chips_per_node,
        amount("cpu", parse_millicores),
        amount("memory", parse_size),
        accelerator.span,
        report,
    );
}

fn wrong_label(label: &Spanned<Text>, chips: &[Arc<Chip>]) -> Diagnostic {
    let label_of = |chip: &Arc<Chip>| crate::base::data::lookup(&chip.node_selector, TPU_ACCELERATOR_LABEL).cloned();
    let generation = label
        .rsplit_once('-')
        .filter(|(_, size)| size.parse::<u64>().is_ok())
        .map_or(label.as_str(), |(generation, _)| generation);
    let is_meant = |chip: &&Arc<Chip>| {
        chip.is_called(generation) || chip.machines.iter().any(|machine| machine.name == label.value)
    };
    let error =
        Diagnostic::new(Code::Selector, label.span, format!("no node has the TPU accelerator label {}", shown(label)));
    match chips.iter().filter(is_meant).find_map(label_of) {
        Some(right) => error.help(format!(
            "the label names the generation, not the slice: write {right}, and give the slice's shape as the topology"
        )),
        None => error.help(format!("use {}", or_list(chips.iter().filter_map(label_of)))),
    }
}

fn shape(chip: &Chip, torus: &Torus, label: &Spanned<Text>, asked: Spanned<u64>) -> Result<Shape, Diagnostic> {
    let malformed = || {
        Diagnostic::new(Code::Topology, label.span, format!("{} is no topology", shown(label)))
            .help("topologies look like 4x4 or 2x2x4")
    };
    let topology = Topology::parse(label).ok_or_else(malformed)?;
    if !torus.topologies(topology.chips()).contains(&topology) {
        return Err(torus.illegal_topology(chip, Spanned::new(topology, label.span)));
    }
    Torus::forms(chip, topology).find(|form| form.chips_per_node == asked.value).ok_or_else(|| {
        let sizes = or_list(Torus::forms(chip, topology).map(|form| form.chips_per_node));
        let whole = if asked.value == topology.chips() { ", not those of the whole slice" } else { "" };
        Diagnostic::new(
            Code::ChipCount,
            asked.span,
            format!("no host of a {topology} slice has {}", count(asked.value, "chip")),
        )
        .label(label.span, "the slice")
        .help(format!("a pod asks for all the chips of one host{whole}: write {sizes}"))
    })
}

/// A LeaderWorkerSet may give each of its subgroups a slice, and may keep its leader off the TPUs.
fn pods_on_one_slice(group: &PodGroup<'_>) -> Option<Spanned<u64>> {
    if let Some(size) = group.object.at("spec.leaderWorkerTemplate.subGroupPolicy.subGroupSize") {
        return Some(size.spanned(size.as_number()? as u64));
    }
    let is_leader_apart = |other: &PodGroup<'_>| other.path.ends_with("leaderTemplate") && other.devices().is_empty();
    let apart = PodGroup::all(group.object).iter().any(is_leader_apart);
    group.peers().map(|pods| Spanned::new(pods.saturating_sub(apart.into()), pods.span))
}

fn check_pods(group: &PodGroup<'_>, shape: Shape, topology: &Spanned<Text>) -> Result<(), Diagnostic> {
    // Bare pods that share a subdomain may be a slice written out by hand.
    let is_by_hand = group.kind.name == "Pod" && group.spec.get("subdomain").is_some();
    let Some(pods) = pods_on_one_slice(group).filter(|_| shape.nodes > 1 && !is_by_hand) else { return Ok(()) };
    if pods.value != shape.nodes {
        let how = if group.kind.spans_tpu_hosts {
            "run exactly that many pods"
        } else {
            "use an indexed Job, a JobSet or a LeaderWorkerSet of that size"
        };
        let error = Diagnostic::new(
            Code::ShapeConflict,
            pods.span,
            format!(
                "this runs {} on a {} slice, which has {} hosts",
                count(pods.value, "pod"),
                topology.value,
                shape.nodes
            ),
        );
        return Err(error.label(topology.span, "the slice").help(format!("every host must take part: {how}")));
    }
    let is_indexed =
        group.object.at("spec.completionMode").and_then(Value::as_text).is_some_and(|mode| mode == "Indexed");
    if group.kind.name == "Job" && (!is_indexed || group.spec.get("subdomain").is_none()) {
        let error = Diagnostic::new(Code::NoPeers, pods.span, "the hosts of this slice cannot find each other");
        return Err(
            error.help("set `completionMode: Indexed`, and give the pods the `subdomain` of a headless Service")
        );
    }
    Ok(())
}
