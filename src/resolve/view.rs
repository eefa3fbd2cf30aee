//! A workload as rules see it.

use std::borrow::Cow;

use crate::base::source::Spanned;
use crate::catalog::Identified;
use crate::plan::{Chips, Group, Hardware, PodSet, Workload};

/// One for each group, which borrows the very pod that will be written.
pub fn pod_sets(workload: &Workload) -> Vec<PodSet<'_>> {
    workload.groups.iter().map(|group| pod_set(workload, group)).collect()
}

fn pod_set<'w>(workload: &'w Workload, group: &'w Group) -> PodSet<'w> {
    let Hardware { chip, shape, share, platform, resource, request, .. } = &group.hardware;
    let known = || Identified { chip: chip.clone(), share: share.clone(), keys: Vec::new(), platform: *platform };
    let peers = Some(Spanned::new(shape.nodes, request.size()));
    PodSet {
        origin: workload.name.span,
        kind: group.kind(),
        pod: Cow::Borrowed(&group.pod),
        is_whole: true,
        peers,
        on_one_slice: peers,
        chips: (!chip.is_cpu()).then(|| Chips {
            resource: resource.clone(),
            family: chip.clone(),
            candidates: vec![known()],
        }),
        served: group.served.as_deref().map(Cow::Borrowed),
        written: None,
        planned: Some((workload, group)),
    }
}
