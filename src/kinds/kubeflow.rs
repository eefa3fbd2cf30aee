//! What the operators that are built on Kubeflow's common code share.

use crate::base::text::{Text, text};
use crate::kube::names;
use crate::plan::{Derived, Framework, Member, Paths, WorkloadObject};

/// What torchrun needs.
pub const TORCHRUN: &[&str] =
    &["PET_NNODES", "PET_NPROC_PER_NODE", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT"];

/// What PyTorch needs without torchrun.
pub const PROCESS_GROUP: &[&str] = &["MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE"];

pub const PATHS: Paths = Paths {
    deadline: "spec.runPolicy.activeDeadlineSeconds",
    keep: "spec.runPolicy.ttlSecondsAfterFinished",
    ..Paths::PLAIN
};

/// They name pods after their role, and make a Service of the same name.
pub fn longest_suffix(member: Member<'_>) -> Text {
    match member.framework {
        Framework::MindSpore => "-scheduler-0".into(),
        _ if member.nodes > 1 => text!("-worker-{}", member.nodes - 2),
        _ => "-master-0".into(),
    }
}

pub fn derives(object: WorkloadObject<'_>) -> Vec<Derived> {
    let name = &object.owner.name;
    let group = object.lead;
    let nodes = group.hardware.shape.nodes;
    let roles = match group.framework.value {
        Framework::MindSpore => [("scheduler", u64::from(group.driver.is_some())), ("worker", nodes)],
        _ => [("master", 1), ("worker", nodes - 1)],
    };
    let of_role =
        |(role, count)| [names::POD, names::SERVICE].map(|kind| Derived::numbered(kind, text!("{name}-{role}"), count));
    roles.into_iter().flat_map(of_role).collect()
}
