//! The Training Operator's PyTorchJob: one Master, and Workers.

use super::kubeflow::{self, PROCESS_GROUP, TORCHRUN};
use crate::base::text::text;
use crate::plan::{Abilities, Framework, Kind, Paths, Rendezvous, Retries, Size, Tells};

pub static KIND: Kind = Kind {
    name: "PyTorchJob",
    api_version: "kubeflow.org/v1",
    object: "PyTorchJob",
    template: "kinds/pytorch-job",
    container: "pytorch",
    restart_policy: None,
    can: Abilities {
        frameworks: &[Framework::PyTorch, Framework::None],
        retry: Retries::OneContainer,
        // The operator looks at its own deadline only when something else happens to the job.
        time_out: false,
        ..Abilities::PLAIN
    },
    rendezvous: Rendezvous {
        coordinator: |name, _| text!("{name}-master-0"),
        // No field of a pod holds its rank, since the Master and the first Worker both have the index 0.
        tells: Tells::Coordinator,
        port: Some(("pytorchjob-port", 23_456)),
        sets_last: &[(Framework::PyTorch, TORCHRUN), (Framework::PyTorch, PROCESS_GROUP)],
        launches: Some(Framework::PyTorch),
        ..Rendezvous::PLAIN
    },
    paths: Paths {
        pods: &["spec.pytorchReplicaSpecs.*.template"],
        size: Size::OfAllRoles("spec.pytorchReplicaSpecs"),
        processes: &["spec.nprocPerNode", "spec.elasticPolicy.nProcPerNode"],
        retries: Some(("spec.runPolicy.backoffLimit", 1)),
        ..kubeflow::PATHS
    },
    kueue_integration: Some("kubeflow.org/pytorchjob"),
    longest_suffix: kubeflow::longest_suffix,
    derives: kubeflow::derives,
    ..Kind::PLAIN
};
