//! Knows the chips of a pod that claims them, or that gets them from HAMi.

use std::sync::Arc;

use crate::base::source::Spanned;
use crate::base::units::{MIB, parse_size};
use crate::catalog::{Allocation, Chip, Identified, Share};
use crate::kube::{Pair, Pod};

/// The chip and the count whose claim is the pod's. A claim of accelc's is named by its content.
pub fn claimed(pod: &Pod, chips: &[Arc<Chip>]) -> Option<(Identified, u64)> {
    let template = pod.claims.iter().find_map(|claim| claim.template.as_ref().filter(|_| claim.name == "chips"))?;
    for chip in chips {
        let parts = chip.shares.iter().map(|share| (1, Some(share)));
        for (count, share) in (1..=chip.largest_node()).map(|count| (count, None)).chain(parts) {
            let claim = chip.claim(Spanned::nowhere(count), share);
            if claim.is_some_and(|claim| template.ends_with(claim.template_name("").as_str())) {
                let identified =
                    Identified { chip: chip.clone(), share: share.cloned(), keys: Vec::new(), platform: None };
                return Some((identified, count));
            }
        }
    }
    None
}

/// The chip that HAMi offers under a resource of its own.
pub fn of_hami_resource(resource: &str, chips: &[Arc<Chip>]) -> Option<Identified> {
    let chip = chips.iter().find(|chip| chip.other_names.hami_resource.as_deref() == Some(resource))?;
    Some(Identified { chip: chip.clone(), share: None, keys: Vec::new(), platform: None })
}

/// The part of each chip that a pod asks HAMi for.
pub fn hami_share(pod: &Pod, chip: &Chip) -> Option<Share> {
    let name = chip.other_names.hami_memory.as_ref()?;
    let limit = pod.containers.iter().find_map(|container| Pair::find(&container.limits, name))?;
    chip.sized_share(Spanned::nowhere(parse_size(&limit.value)?.checked_mul(MIB)?), Allocation::Hami).ok()
}
