//! A node whose chips are shared offers more units than it has chips.

use super::kubectl::ListedNode;
use crate::base::data::{lookup, upsert};
use crate::catalog::Allocation;
use crate::catalog::allocation::HAMI_TENANTS;

/// Replaces those units with the real chips. `hami_devices` is the list that HAMi keeps on its nodes.
pub fn count_real_chips(node: &mut ListedNode, hami_devices: Option<&str>) {
    let labels = &node.offers.labels;
    let number = |key: &str| lookup(labels, key)?.parse::<u64>().ok().filter(|&number| number > 0);
    let slices = number("nvidia.com/gpu.replicas")
        .or(number("cloud.google.com/gke-max-shared-clients-per-gpu"))
        .filter(|&slices| slices > 1);
    let registered = hami_devices.map(|list| list.matches("GPU-").count() as u64).filter(|&count| count > 0);
    for device in node.devices.iter_mut().filter(|device| device.resource.starts_with("nvidia.com/")) {
        let units_of_a_chip = match hami_devices {
            Some(_) => {
                device.allocation = Some(Allocation::Hami);
                registered.or(number("nvidia.com/gpu.count")).map_or(HAMI_TENANTS, |chips| device.capacity / chips)
            }
            None => {
                device.time_slices = slices;
                slices.unwrap_or(1)
            }
        };
        if units_of_a_chip > 1 {
            device.capacity = device.capacity.div_ceil(units_of_a_chip);
            device.allocatable /= units_of_a_chip;
            upsert(&mut node.offers.resources, device.resource.clone(), device.allocatable);
        }
    }
}
