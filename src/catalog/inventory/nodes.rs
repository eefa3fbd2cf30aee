//! Groups the nodes of a Kubernetes cluster into pools.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::kubectl::{BoundPod, ListedNode, Offered};
use super::{Site, Stock};
use crate::base::data::lookup;
use crate::base::text::Text;
use crate::base::units::Topology;
use crate::catalog::pool::Observed;
use crate::catalog::{Allocation, Capacity, Chip, Cluster, Identified, Machine, Node, Platform, Pool, Shape, identify};
use crate::kube::names::{
    CHIP_COUNT_LABEL, GKE_FLEX_START_LABEL, GKE_PARTITION_LABEL, GKE_RESERVATION_LABEL, GKE_SPOT_LABEL,
    PLACEMENT_POLICY_LABEL, TPU_TOPOLOGY_LABEL,
};
use crate::kube::resources;

/// Labels that a pod must select to get such a node, whatever its chip.
const SELECTED: [&str; 5] =
    [TPU_TOPOLOGY_LABEL, PLACEMENT_POLICY_LABEL, GKE_PARTITION_LABEL, GKE_SPOT_LABEL, GKE_RESERVATION_LABEL];

/// Nodes that offer the same, seen through one device or, for those without any, none.
struct AlikeNodes<'n> {
    identified: Option<Identified>,
    members: Vec<(&'n ListedNode, Option<&'n Offered>)>,
    /// The positions of the usable ones among all usable nodes.
    usable: Vec<usize>,
}

pub fn site<'p>(
    name: &Text,
    nodes: &[ListedNode],
    pods: impl Iterator<Item = &'p BoundPod>,
    chips: &[Arc<Chip>],
) -> Site {
    let mut in_use: FxHashMap<(&str, &str), u64> = FxHashMap::default();
    let mut seen = FxHashSet::default();
    for pod in pods.filter(|pod| pod.identity.is_none() || seen.insert((&pod.node, &pod.identity))) {
        for (resource, count) in &pod.devices {
            *in_use.entry((&pod.node, resource)).or_default() += count;
        }
    }
    let mut groups: IndexMap<String, AlikeNodes<'_>> = IndexMap::new();
    let mut all_usable = Vec::new();
    for node in nodes {
        let is_usable = node.is_ready && !node.is_cordoned;
        let values = |key: &str| lookup(&node.offers.labels, key).cloned().into_iter().collect();
        for device in node.devices.iter().map(Some).chain(node.devices.is_empty().then_some(None)) {
            let found = match device.filter(|device| device.allocation == Some(Allocation::Dra)) {
                Some(claimed) => identify_claimed(chips, claimed, &values),
                None => {
                    identify(chips, device.map_or("", |device| device.resource.trim_end_matches(".shared")), &values)
                }
            };
            let identified = <[Identified; 1]>::try_from(found).ok().map(|[only]| only);
            let labels = identified
                .iter()
                .flat_map(|found| &found.keys)
                .map(Text::as_str)
                .chain(SELECTED)
                .map(|key| lookup(&node.offers.labels, key));
            // Taints that only tell of a node's state would put each sick node in a pool of its own.
            let taints = if is_usable { &node.offers.taints[..] } else { &[] };
            let size =
                device.map_or(node.offers.allocatable(resources::CPU).unwrap_or(0) / 1000, |device| device.capacity);
            let key = format!(
                "{:?}",
                (
                    device.map(|device| (
                        &device.resource,
                        device.allocation,
                        device.time_slices,
                        &device.product,
                        &device.profile
                    )),
                    size,
                    labels.collect::<Vec<_>>(),
                    product(node),
                    taints
                )
            );
            let group = groups.entry(key).or_insert(AlikeNodes { identified, members: Vec::new(), usable: Vec::new() });
            group.members.push((node, device));
            group.usable.extend(is_usable.then_some(all_usable.len()));
        }
        all_usable.extend(is_usable.then(|| node.offers.clone()));
    }
    let all_usable: Arc<[Node]> = all_usable.into();
    let has_label =
        |start: &str| nodes.iter().flat_map(|node| &node.offers.labels).any(|(key, _)| key.starts_with(start));
    // A platform that is built on another has that one's labels too, and stands after it.
    let platform = Platform::all().rfind(|platform| platform.label_prefixes.iter().any(|start| has_label(start)));
    let platform = platform.unwrap_or(Platform::generic());
    let mut site = Site {
        cluster: Cluster { name: name.clone(), platform: Some(platform), ..Cluster::default() },
        stock: Vec::new(),
    };
    for group in groups.values() {
        let stock = group.stock(&in_use);
        site.cluster.pools.extend(group.pool(&site, stock.free, &all_usable, chips).map(Arc::new));
        if stock.total > 0 {
            site.add_stock(stock);
        }
    }
    site
}

/// The driver tells the product, where the node's labels may not.
fn identify_claimed(chips: &[Arc<Chip>], device: &Offered, labels: &dyn Fn(&str) -> Vec<Text>) -> Vec<Identified> {
    let Some(family) = chips.iter().find(|chip| chip.other_names.device_class.as_ref() == Some(&device.resource))
    else {
        return Vec::new();
    };
    let product = device.product.as_ref().filter(|_| family.other_names.device_model.is_some());
    let values = |key: &str| match product {
        Some(product) => key.ends_with(".product").then(|| product.clone()).into_iter().collect(),
        None => labels(key),
    };
    let mut found = identify(chips, &family.resource, &values);
    for each in &mut found {
        each.share = each.chip.shares.iter().find(|share| Some(&share.name) == device.profile.as_ref()).cloned();
    }
    found
}

fn has_usual_machine(chip: &Chip) -> bool {
    chip.machines.iter().any(|machine| machine.is_candidate_on(None))
}

/// What the node's labels call its chip.
fn product(node: &ListedNode) -> Option<&Text> {
    const ENDINGS: [&str; 8] =
        [".product", ".product-name", ".device-id", ".model", "cu.name", "chip.name", "-accelerator", "gpu-name"];
    node.offers
        .labels
        .iter()
        .find(|(key, _)| !key.starts_with("feature.node.") && ENDINGS.iter().any(|ending| key.ends_with(ending)))
        .map(|(_, value)| value)
}

impl AlikeNodes<'_> {
    fn stock(&self, in_use: &FxHashMap<(&str, &str), u64>) -> Stock {
        let (first, device) = self.members[0];
        // A family without figures says no more than the resource does.
        let known = self.identified.as_ref().filter(|found| found.chip.memory.is_some() || !found.chip.is_variant);
        let model = match known {
            Some(found) => {
                found.share.iter().fold(found.chip.name.to_string(), |name, share| format!("{name} {}", share.name))
            }
            None => product(first)
                .into_iter()
                .fold(device.map(|device| device.resource.to_string()).unwrap_or_default(), |name, product| {
                    format!("{name} ({product})")
                }),
        };
        let mut stock =
            Stock { model, known: known.is_some(), nodes: Some(self.members.len() as u64), ..Stock::default() };
        for (node, device) in self.members.iter().filter_map(|(node, device)| Some((node, (*device)?))) {
            let working = if node.is_ready { device.allocatable } else { 0 };
            let used = in_use
                .get(&(node.name.as_str(), device.resource.as_str()))
                .copied()
                .unwrap_or(0)
                .div_ceil(device.time_slices.unwrap_or(1))
                .min(device.capacity);
            stock.total += device.capacity;
            stock.in_use += used;
            stock.unhealthy += device.capacity - working;
            *(if node.is_cordoned { &mut stock.cordoned } else { &mut stock.free }) += working.saturating_sub(used);
        }
        stock
    }

    fn pool(&self, site: &Site, free_chips: u64, all: &Arc<[Node]>, chips: &[Arc<Chip>]) -> Option<Pool> {
        let found = self.identified.as_ref()?;
        let usable: Vec<_> = self.members.iter().filter(|(node, _)| node.is_ready && !node.is_cordoned).collect();
        let (first, device) = *usable.first()?;
        let label = |key: &str| lookup(&first.offers.labels, key).cloned();
        let size = device.map_or(0, |device| device.capacity);
        let partial = usable
            .iter()
            .filter_map(|(_, device)| device.map(|device| device.allocatable))
            .filter(|&working| working < size);
        let mut partial_nodes: Vec<u64> = partial.collect();
        let mut shape = Shape::plain((usable.len() - partial_nodes.len()) as u64, size);
        if found.chip.torus.is_some() {
            let topology = Topology::parse(&label(TPU_TOPOLOGY_LABEL)?)?;
            let hosts = topology.chips().div_ceil(size);
            shape = Shape { nodes: hosts, slices: shape.nodes / hosts, topology: Some(topology), ..shape };
            partial_nodes.clear();
        }
        // Pods select what these nodes really have, and nothing that they lack.
        let keys = found.chip.node_selector.iter().map(|(key, _)| key).chain(&found.keys).map(Text::as_str);
        let mut node_selector: Vec<_> = keys.map(|key| (Text::new(key), label(key))).collect();
        node_selector.extend(SELECTED.iter().filter_map(|key| Some((Text::new(key), Some(label(key)?)))));
        node_selector.extend(label(CHIP_COUNT_LABEL).is_none().then(|| (CHIP_COUNT_LABEL.into(), None)));
        let is_spot = label(GKE_SPOT_LABEL).is_some_and(|spot| spot == "true");
        let suffix = shape
            .topology
            .map(|topology| topology.to_string())
            .or(found.share.as_ref().map(|share| share.name.to_string()));
        let allocation = device.and_then(|device| device.allocation);
        let has_type = |machine: &&Arc<Machine>| {
            usable
                .iter()
                .all(|(node, _)| lookup(&node.offers.labels, &machine.platform.machine_label) == Some(&machine.name))
        };
        // Queues name pools, so a board keeps the name of the chip that it is a form of.
        let is_base = |chip: &&Arc<Chip>| {
            let accepts = |key: &Text| {
                chip.label_values(key).any(|value| label(key).is_some_and(|own| own.starts_with(value.as_str())))
            };
            !chip.is_variant
                && found.chip.is_a(chip)
                && found.chip.listed_as.is_none()
                && found.keys.iter().all(accepts)
        };
        let name = &chips
            .iter()
            .filter(|chip| has_usual_machine(chip) && !has_usual_machine(&found.chip))
            .find(is_base)
            .unwrap_or(&found.chip)
            .name;
        Some(Pool {
            allocation,
            machine: found.chip.machines.iter().find(has_type).cloned(),
            share: found.share.clone(),
            millicores: usable.iter().filter_map(|(node, _)| node.offers.allocatable(resources::CPU)).min(),
            memory: usable.iter().filter_map(|(node, _)| node.offers.allocatable(resources::MEMORY)).min(),
            capacity: if is_spot {
                Capacity::Spot
            } else if label(GKE_FLEX_START_LABEL).is_some_and(|value| value == "true") {
                Capacity::FlexStart
            } else {
                label(GKE_RESERVATION_LABEL).map_or(Capacity::OnDemand, Capacity::Reserved)
            },
            resource: device.filter(|_| allocation != Some(Allocation::Dra)).map(|device| device.resource.clone()),
            node_selector,
            observed: Some(Observed {
                free_chips,
                partial_nodes,
                all: all.clone(),
                own: self.usable.clone(),
                time_slices: device.and_then(|device| device.time_slices),
                ..Observed::default()
            }),
            ..Pool::new(site.pool_name(&format!("{name} {}", suffix.unwrap_or_default())), found.chip.clone(), shape)
        })
    }
}
