//! MindSpore's MSJob: a Scheduler, and Workers.

use super::kubeflow;
use crate::plan::{Abilities, Framework, Kind, Paths, Rendezvous, Size, Tells};

const VARIABLES: &[&str] =
    &["MS_SCHED_HOST", "MS_SCHED_PORT", "MS_ROLE", "MS_NODE_ID", "MS_SERVER_NUM", "MS_WORKER_NUM"];

pub static KIND: Kind = Kind {
    name: "MSJob",
    api_version: "mindspore.gitee.com/v1",
    object: "MSJob",
    template: "kinds/ms-job",
    container: "mindspore",
    restart_policy: None,
    can: Abilities {
        frameworks: &[Framework::MindSpore],
        have_sidecars: false,
        mark_pods: false,
        time_out: false,
        ..Abilities::PLAIN
    },
    rendezvous: Rendezvous {
        tells: Tells::Size,
        port: Some(("msjob-port", 2_222)),
        sets_last: &[(Framework::MindSpore, VARIABLES)],
        launches: Some(Framework::MindSpore),
        has_scheduler_pod: true,
        ..Rendezvous::PLAIN
    },
    paths: Paths {
        pods: &["spec.msReplicaSpecs.*.template"],
        size: Size::OfAllRoles("spec.msReplicaSpecs"),
        ..kubeflow::PATHS
    },
    longest_suffix: kubeflow::longest_suffix,
    derives: kubeflow::derives,
    ..Kind::PLAIN
};
