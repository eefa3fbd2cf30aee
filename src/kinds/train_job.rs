//! Kubeflow Trainer's TrainJob, and the TrainingRuntime that holds its pods.

use super::kubeflow::TORCHRUN;
use crate::base::text::text;
use crate::kube::names;
use crate::plan::{
    Abilities, Derived, Framework, Holder, Kind, OwnSize, Paths, Rendezvous, Retries, Size, Usage, WorkloadObject,
};

const API_VERSION: &str = "trainer.kubeflow.org/v1alpha1";
/// Trainer looks for a replicated job and a container of this name.
const NODE: &str = "node";

pub static KIND: Kind = Kind {
    name: "TrainJob",
    api_version: API_VERSION,
    object: "TrainJob",
    template: "kinds/train-job",
    container: NODE,
    can: Abilities { span_tpu_hosts: true, expire: false, retry: Retries::WholeJob, ..Abilities::PLAIN },
    rendezvous: Rendezvous {
        coordinator: |name, _| text!("{name}-{NODE}-0-0.{name}"),
        sets_last: &[(Framework::PyTorch, TORCHRUN)],
        launches: Some(Framework::PyTorch),
        ..Rendezvous::PLAIN
    },
    paths: Paths { pods: &[], processes: &["spec.trainer.numProcPerNode"], ..Paths::PLAIN },
    holder: Some(Holder {
        kind: &RUNTIME,
        name: "spec.runtimeRef.name",
        own: OwnSize { path: "spec.trainer", resources: "resourcesPerNode", nodes: "numNodes" },
    }),
    longest_suffix: |member| text!("-{NODE}-0-{}-xxxxx", member.nodes - 1),
    runs_as_jobs: true,
    derives,
    ..Kind::PLAIN
};

pub static RUNTIME: Kind = Kind {
    name: "TrainingRuntime",
    api_version: API_VERSION,
    object: "TrainingRuntime",
    usage: Usage::Part,
    runs_as_jobs: true,
    template: "kinds/training-runtime",
    container: NODE,
    paths: Paths {
        pods: &["spec.template.spec.replicatedJobs.*.template.spec.template"],
        size: Size::InObject("spec.mlPolicy.numNodes"),
        retries: Some(("spec.template.spec.failurePolicy.maxRestarts", 0)),
        deadline: "spec.template.spec.replicatedJobs.0.template.spec.activeDeadlineSeconds",
        launches_pytorch: "spec.mlPolicy.torch",
        ..Paths::PLAIN
    },
    ..Kind::PLAIN
};

fn derives(object: WorkloadObject<'_>) -> Vec<Derived> {
    let name = &object.owner.name;
    vec![
        Derived::one(names::SERVICE, name.clone()),
        Derived::one(super::job_set::KIND.name, name.clone()),
        Derived::numbered(super::job::KIND.name, text!("{name}-{NODE}"), 1),
    ]
}
