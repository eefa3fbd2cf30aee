//! A workload as rules see it.

use std::borrow::Cow;

use crate::base::source::Spanned;
use crate::catalog::Identified;
use crate::plan::{Chips, Connection, Group, Hardware, Language, PodSet, Side, Wording, Workload};

/// One for each group, which borrows the very pod that will be written. Its engines are still to be found.
pub fn pod_sets(workload: &Workload) -> Vec<PodSet<'_>> {
    workload.groups.iter().enumerate().map(|(position, group)| pod_set(workload, group, position)).collect()
}

fn pod_set<'w>(workload: &'w Workload, group: &'w Group, position: usize) -> PodSet<'w> {
    let hardware = &group.hardware;
    let peers = Some(Spanned::new(hardware.shape.nodes, hardware.request.size()));
    let name = group.owner.as_ref().map_or(&workload.object_name, |owner| &owner.name);
    let roles = workload.groups.iter().filter_map(|group| group.role.as_ref());
    PodSet {
        origin: workload.name.span,
        name: Some(Spanned::new(name.clone(), workload.name.span)),
        namespace: workload.namespace().cloned(),
        kind: group.kind(),
        pod: Cow::Borrowed(&group.pod),
        is_whole: true,
        is_final: true,
        peers,
        on_one_slice: peers,
        replicas: group.replicas(),
        pods: group.pods().saturating_mul(workload.running.array.map_or(1, |array| array.at_once)),
        role: Some(position),
        roles_of_script: roles.filter(|_| workload.is_on_slurm() && !workload.is_pipeline()).collect(),
        is_step: workload.is_pipeline(),
        chips: chips(hardware),
        has_chosen_network: !matches!(hardware.connection, Connection::Unstated),
        engines: Vec::new(),
        served: group.served.as_deref().map(Cow::Borrowed),
        trained: group.trained.as_deref(),
        framework: Some(group.framework),
        tasks: group.per_chip.map(|span| Spanned::new(hardware.processes_per_node(), span)),
        server: group.server.as_ref(),
        running: (group.side != Side::Router).then_some(&workload.running),
        hardware: Some(hardware),
        cluster: workload.cluster.as_deref(),
        written: None,
        operated: None,
        wording: Wording::of(Language::Accel),
    }
}

fn chips(Hardware { chip, share, platform, resource, .. }: &Hardware) -> Option<Chips> {
    if chip.is_cpu() {
        return None;
    }
    let known = Identified { chip: chip.clone(), share: share.clone(), keys: Vec::new(), platform: *platform };
    Some(Chips { resource: resource.clone(), family: chip.clone(), candidates: vec![known] })
}
