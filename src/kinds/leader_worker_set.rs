//! LeaderWorkerSet: a service whose replicas span nodes.

use crate::base::text::text;
use crate::kube::{Marks, names};
use crate::plan::{Abilities, Derived, Kind, Paths, Rendezvous, Size, Usage, WorkloadObject};

const GROUP_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-key";
const LEADER: &str = "spec.leaderWorkerTemplate.leaderTemplate";

pub static KIND: Kind = Kind {
    name: "LeaderWorkerSet",
    api_version: "leaderworkerset.x-k8s.io/v1",
    object: "LeaderWorkerSet",
    usage: Usage::Service,
    template: "kinds/leader-worker-set",
    restart_policy: None,
    can: Abilities { span_tpu_hosts: true, ..Abilities::PLAIN },
    rendezvous: Rendezvous {
        coordinator: |_, _| "$(LWS_LEADER_ADDRESS)".into(),
        rank: "metadata.labels['leaderworkerset.sigs.k8s.io/worker-index']",
        leader_label: Some(("leaderworkerset.sigs.k8s.io/worker-index", "0")),
        replica_label: Some(GROUP_LABEL),
        describes_itself: true,
        sets_first: &["LWS_LEADER_ADDRESS", "LWS_GROUP_SIZE", "LWS_WORKER_INDEX"],
        ..Rendezvous::PLAIN
    },
    paths: Paths {
        pods: &[LEADER, "spec.leaderWorkerTemplate.workerTemplate"],
        size: Size::InObject("spec.leaderWorkerTemplate.size"),
        slice_size: "spec.leaderWorkerTemplate.subGroupPolicy.subGroupSize",
        leader: LEADER,
        ..Paths::PLAIN
    },
    // Each group's StatefulSet labels its pods with its own name and a hash of ten characters.
    longest_suffix: |member| text!("-{}-xxxxxxxxxx", member.copies.max(1) - 1),
    derives,
    pod_suffix: "-[0-9]+(-[0-9]+)?",
    marks,
    ..Kind::PLAIN
};

fn derives(object: WorkloadObject<'_>) -> Vec<Derived> {
    let name = &object.owner.name;
    vec![
        Derived::one(names::SERVICE, name.clone()),
        Derived::numbered(names::POD, name.clone(), object.lead.replicas()),
    ]
}

fn marks(object: WorkloadObject<'_>) -> Marks {
    let annotation = |label: &str| ("leaderworkerset.sigs.k8s.io/exclusive-topology".into(), label.into());
    Marks { annotations: object.lead.exclusive_to.map(annotation).into_iter().collect(), ..Marks::default() }
}
