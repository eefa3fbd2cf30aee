//! Devices that a DRA driver publishes in ResourceSlices, of which a node's own status shows nothing.

use rustc_hash::FxHashMap;

use super::kubectl::{BoundPod, Dump, ListedNode, Offered};
use crate::base::data::{Data, lookup, upsert};
use crate::base::text::Text;
use crate::catalog::Allocation;

/// One ResourceSlice.
pub struct DeviceList {
    pub driver: Text,
    pub node: Text,
    pub pool: Data,
    pub devices: Data,
}

/// Gives the nodes their devices, and counts each of `claimed` as a pod that holds one.
pub fn add(dump: &mut Dump, slices: &[DeviceList], claimed: &[Data]) {
    let pool_of = |slice: &DeviceList| (slice.driver.clone(), slice.pool.get("name").scalar().unwrap_or_default());
    let generation = |slice: &DeviceList| slice.pool.get("generation").count().unwrap_or(0);
    let mut newest: FxHashMap<(Text, Text), &DeviceList> = FxHashMap::default();
    for slice in slices {
        let known = newest.entry(pool_of(slice)).or_insert(slice);
        *known = std::cmp::max_by_key(*known, slice, |slice| generation(slice));
    }
    let positions: FxHashMap<Text, usize> = dump.nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
    for slice in slices.iter().filter(|slice| generation(slice) == generation(newest[&pool_of(slice)])) {
        if let Some(&position) = positions.get(&slice.node) {
            for device in slice.devices.items() {
                offer(&mut dump.nodes[position], &slice.driver, device);
            }
        }
    }
    for result in claimed {
        let pool = result.get("driver").scalar().zip(result.get("pool").scalar());
        let holder = |slice: &&DeviceList| BoundPod {
            identity: None,
            node: slice.node.clone(),
            devices: vec![(slice.driver.clone(), 1)],
        };
        dump.pods.extend(pool.and_then(|pool| newest.get(&pool)).map(holder));
    }
}

fn offer(node: &mut ListedNode, driver: &Text, device: &Data) {
    // Before Kubernetes 1.34 they stand under `basic`.
    let attributes = [device.get("attributes"), device.at("basic.attributes")];
    let attribute = |name: &str| attributes.iter().find_map(|all| all.get(name).get("string").scalar());
    let is_chip = driver.starts_with("gpu.") || driver.starts_with("neuron.");
    if !is_chip || attribute("type").is_some_and(|kind| kind == "vfio") {
        return;
    }
    let product = attribute("productName").map(|name| name.replace(' ', "-").into());
    let profile = attribute("profile");
    let is_same =
        |known: &&mut Offered| (&known.resource, &known.product, &known.profile) == (driver, &product, &profile);
    match node.devices.iter_mut().find(is_same) {
        Some(known) => (known.capacity, known.allocatable) = (known.capacity + 1, known.allocatable + 1),
        None => node.devices.push(Offered {
            resource: driver.clone(),
            capacity: 1,
            allocatable: 1,
            allocation: Some(Allocation::Dra),
            time_slices: None,
            product,
            profile,
        }),
    }
    let so_far = lookup(&node.offers.resources, driver).copied().unwrap_or(0);
    upsert(&mut node.offers.resources, driver.clone(), so_far + 1);
}
