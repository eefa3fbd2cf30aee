//! From a pod's resources and selectors back to `accelerator` and the other hardware fields.

use std::sync::Arc;

use super::allocation;
use super::source::Printed;
use crate::base::choice::Named;
use crate::base::data::{Data, lookup};
use crate::base::text::Text;
use crate::base::units::Topology;
use crate::catalog::{
    Allocation, Capacity, Chip, Identified, Machine, NodeWish, Platform, Selector, Shape, Term, Torus, candidates,
    identify,
};
use crate::kube::names::{GKE_GPU_LABEL, GKE_INTERFACES, REQUIRED_TERMS, TPU_ACCELERATOR_LABEL, TPU_TOPOLOGY_LABEL};
use crate::kube::{Pair, Pod};

/// What was made of a pod's hardware.
#[derive(Default)]
pub struct Found {
    /// The resource that `accelerator` stands for.
    pub resource: Option<Text>,
    pub is_tpu: bool,
    /// The name of the container that has the chips.
    pub container: Option<Text>,
}

/// `spec` is the group's pod spec as data.
pub fn describe(block: &mut Printed, pod: &Pod, spec: &Data, nodes: u64, chips: &[Arc<Chip>], adds: bool) -> Found {
    let devices = pod.devices().collect::<Vec<_>>();
    let of_resource = |resource: &Text| {
        // Labels that fit no known model still leave the resource.
        let mut candidates = Some(candidates(pod, chips, resource))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| identify(chips, resource, &|_| Vec::new()));
        candidates.sort_by_key(|candidate| !devices.iter().any(|device| candidate.chip.counts.contains(&device.count)));
        candidates.into_iter().next().or_else(|| allocation::of_hami_resource(resource, chips))
    };
    let found = devices.iter().find_map(|device| Some((device, of_resource(device.resource)?)));
    let cpu = || {
        chips.iter().find(|chip| chip.is_cpu()).map(|chip| Identified {
            chip: chip.clone(),
            share: None,
            keys: Vec::new(),
            platform: None,
        })
    };
    let claimed = allocation::claimed(pod, chips);
    let counted = found.as_ref().map(|(device, identified)| (identified.clone(), device.count.value));
    let Some((mut identified, each)) = counted.or(claimed.clone()).or_else(|| Some((cpu()?, 0))) else {
        return Found::default();
    };
    let of_hami = allocation::hami_share(pod, &identified.chip);
    let has_hami_resource =
        devices.iter().any(|device| identified.chip.other_names.hami_resource.as_ref() == Some(device.resource));
    let allocation = if claimed.is_some() {
        Allocation::Dra
    } else if of_hami.is_some() || has_hami_resource {
        Allocation::Hami
    } else {
        Allocation::Plugin
    };
    identified.share = of_hami.or(identified.share);
    let chip = &identified.chip;
    let label = |key: &str| pod.accepted(key).next().map(|value| value.value.clone());
    let topology = label(TPU_TOPOLOGY_LABEL).and_then(|text| Topology::parse(&text)).filter(|_| chip.torus.is_some());

    // A label that names no generation is most likely a slice name, which `accelerator` takes.
    block.set(
        "accelerator",
        label(TPU_ACCELERATOR_LABEL)
            .filter(|_| chip.torus.is_some() && identified.keys.is_empty())
            .unwrap_or(chip.name.clone()),
    );
    block.set("allocation", (allocation != Allocation::Plugin).then(|| allocation.name()));
    block.set("share", identified.share.as_ref().map(|share| &share.name));
    match topology {
        Some(topology) => {
            block.write("topology", Some(topology.to_string()));
            let is_second_form = Torus::forms(chip, topology).skip(1).any(|form| form.chips_per_node == each);
            block.set("chips_per_node", is_second_form.then_some(each));
        }
        None if nodes == 1 => block.set("chips", Some(each).filter(|&each| each > 1)),
        None => {
            block.set("nodes", nodes);
            block.set("chips_per_node", Some(each).filter(|&each| each != chip.node_size()));
        }
    }
    let machine = machine(block, pod, chip, Shape::plain(nodes, each), adds);
    let wish = NodeWish {
        chip,
        shape: Shape { topology, ..Shape::plain(nodes, each) },
        share: identified.share.as_ref(),
        platform: identified.platform,
        capacity: &Capacity::OnDemand,
        pool: None,
        machine,
        allocation,
    };
    steer(block, spec, wish, adds);
    let container = found.as_ref().map(|(device, _)| device.container.name.value.clone());
    Found { resource: found.map(|(device, _)| device.resource.value.clone()), is_tpu: chip.torus.is_some(), container }
}

/// Sets the machine that a pod selects, and says whether the pod has that machine's fabric.
fn machine<'c>(block: &mut Printed, pod: &Pod, chip: &'c Chip, shape: Shape, adds: bool) -> Option<&'c Machine> {
    let by_type = chip.machines.iter().find(|machine| {
        let label = Pair::find(&pod.node_selector, &machine.platform.machine_label);
        !machine.platform.selects_by_chip && label.is_some_and(|label| label.value.value == machine.name)
    });
    let machine = by_type.or_else(|| with_gke_fabric(pod, chip, shape).filter(|_| adds))?;
    block.set("machine_type", &machine.name);
    if shape.chips_per_node < machine.chips {
        block.set(if shape.nodes == 1 { "chips" } else { "chips_per_node" }, shape.chips_per_node);
    }
    block.set("network", (adds && shape.nodes > 1 && !pod.has_fast_network()).then_some("tcp"));
    Some(machine)
}

/// On GKE a machine is told by its accelerator label, and is worth naming where the pod has its fabric.
fn with_gke_fabric<'c>(pod: &Pod, chip: &'c Chip, shape: Shape) -> Option<&'c Arc<Machine>> {
    let has_networks = lookup(&pod.annotations, GKE_INTERFACES).is_some()
        || pod.claims.iter().any(|claim| claim.name.contains("rdma"));
    // A daemon that is written as a second container would meet the fabric's own.
    let label =
        pod.accepted(GKE_GPU_LABEL).next().filter(|_| has_networks && shape.nodes > 1 && pod.containers.len() == 1)?;
    let is_it = |machine: &&Arc<Machine>| {
        let own = machine.label.as_ref().or(chip.label_values(GKE_GPU_LABEL).next());
        machine.platform == Platform::gke()
            && machine.fabric.is_some()
            && machine.chips == shape.chips_per_node
            && own == Some(&label.value)
    };
    chip.machines.iter().find(is_it)
}

/// Finds the platform and capacity whose selector is the pod's, and writes what is left over as the user's own.
fn steer(block: &mut Printed, spec: &Data, wish: NodeWish<'_>, adds: bool) {
    let chip = wish.chip;
    let machine = wish.machine;
    let given = spec.get("nodeSelector");
    let terms = required_terms(spec);
    let value_of = |key: &str| {
        given.get(key).scalar().or_else(|| terms.iter().find_map(|term| lookup(term, key)?.first().cloned()))
    };
    let capacity = Platform::all().find_map(|platform| capacity(platform, &value_of)).unwrap_or_default();
    let selector_on = |platform: Option<Platform>| Selector::new(NodeWish { platform, capacity: &capacity, ..wish });
    let is_the_pods = |selector: &Selector| {
        selector.terms == terms && selector.labels.iter().all(|(key, value)| given.get(key).text() == Some(value))
    };
    let mut platforms = std::iter::once(None).chain(Platform::all().filter(|name| chip.is_on(*name)).map(Some));
    let platform = platforms.find(|platform| is_the_pods(&selector_on(*platform))).unwrap_or(wish.platform);
    let platform = machine.map(|machine| machine.platform).or(platform);
    let selector = selector_on(platform);
    block.set("platform", platform.filter(|_| machine.is_none()).map(Platform::name));
    block.set("flex_start", (capacity == Capacity::FlexStart).then_some(true));
    block.set("spot", (capacity == Capacity::Spot).then_some(true));
    block.set("reservation", capacity.reservation());

    let is_own = |(key, value): &&(Text, Data)| {
        lookup(&selector.labels, key) != value.scalar().as_ref()
            && !(key == TPU_ACCELERATOR_LABEL && chip.torus.is_some())
    };
    let mut overrides: Vec<(Text, Data)> = given.entries().iter().filter(is_own).cloned().collect();
    // An affinity of the pod's own goes into `patch`, where alternatives of ours would widen it.
    let of_terms = selector.terms.iter().flatten().map(|(key, _)| key).filter(|_| selector.terms != terms);
    for key in of_terms.chain(selector.labels.iter().map(|(key, _)| key)) {
        if given.get(key).is_empty() && lookup(&overrides, key).is_none() {
            overrides.push((key.clone(), Data::Null));
        }
    }
    block.set("node_selector", Data::Map(overrides));
    block.set(
        "tolerations",
        spec.get("tolerations")
            .items()
            .iter()
            .filter(|toleration| !adds || !selector.tolerations.contains(toleration))
            .cloned()
            .collect::<Data>(),
    );
}

/// The capacity that a pod selects by the labels of one platform.
fn capacity(platform: Platform, value_of: &dyn Fn(&str) -> Option<Text>) -> Option<Capacity> {
    if let Some(name) = platform.reservation_label.as_deref().and_then(value_of) {
        return Some(Capacity::Reserved(name));
    }
    let mut spot_labels = platform.spot.iter().flatten();
    if spot_labels.any(|(key, values)| value_of(key).is_some_and(|value| values.contains(&value))) {
        return Some(Capacity::Spot);
    }
    let flex_start = platform.flex_start_label.as_deref().and_then(value_of)?;
    (flex_start == "true").then_some(Capacity::FlexStart)
}

fn required_terms(spec: &Data) -> Vec<Term> {
    let rule = |rule: &Data| {
        (
            rule.get("key").scalar().unwrap_or_default(),
            rule.get("values").items().iter().filter_map(Data::scalar).collect(),
        )
    };
    let terms = spec.at(REQUIRED_TERMS).items();
    terms.iter().map(|term| term.get("matchExpressions").items().iter().map(rule).collect()).collect()
}
