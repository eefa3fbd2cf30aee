//! Huawei's AscendJob, for PyTorch or MindSpore under Volcano.

use super::kubeflow::{self, PROCESS_GROUP};
use crate::base::choice::Named;
use crate::base::text::text;
use crate::kube::Marks;
use crate::plan::{Abilities, Framework, Kind, Paths, Rendezvous, Size, WorkloadObject};

const FRAMEWORK_LABEL: &str = "framework";
const OF_MINDSPORE: &[&str] =
    &["MS_SCHED_HOST", "MS_SCHED_PORT", "MS_ROLE", "MS_NODE_RANK", "MS_WORKER_NUM", "MS_LOCAL_WORKER", "MS_SERVER_NUM"];

pub static KIND: Kind = Kind {
    name: "AscendJob",
    api_version: "mindxdl.gitee.com/v1",
    object: "AscendJob",
    template: "kinds/ascend-job",
    container: "ascend",
    restart_policy: None,
    uses_volcano: true,
    can: Abilities {
        most_nodes: 20_000,
        frameworks: &[Framework::PyTorch, Framework::MindSpore],
        run_on: |chip| if chip.volcano.is_some() { Ok(()) } else { Err("Ascend chips") },
        have_sidecars: false,
        time_out: false,
        ..Abilities::PLAIN
    },
    rendezvous: Rendezvous {
        coordinator: |name, member| match member.framework {
            Framework::MindSpore => text!("{name}-scheduler-0"),
            _ => text!("{name}-master-0"),
        },
        rank: "metadata.annotations['hccl/rankIndex']",
        port: Some(("ascendjob-port", 2_222)),
        sets_last: &[
            (Framework::PyTorch, PROCESS_GROUP),
            (Framework::PyTorch, &["LOCAL_WORLD_SIZE", "LOCAL_RANK"]),
            (Framework::MindSpore, OF_MINDSPORE),
        ],
        launches: Some(Framework::MindSpore),
        leader_has_service: true,
        has_scheduler_pod: true,
        ..Rendezvous::PLAIN
    },
    paths: Paths {
        pods: &["spec.replicaSpecs.*.template"],
        size: Size::OfAllRoles("spec.replicaSpecs"),
        queue: "spec.runPolicy.schedulingPolicy.queue",
        default_queue: Some("default"),
        framework_label: FRAMEWORK_LABEL,
        ..kubeflow::PATHS
    },
    longest_suffix: kubeflow::longest_suffix,
    derives: kubeflow::derives,
    marks,
    ..Kind::PLAIN
};

fn marks(object: WorkloadObject<'_>) -> Marks {
    Marks { labels: vec![(FRAMEWORK_LABEL.into(), object.lead.framework.name().into())], ..Marks::default() }
}
