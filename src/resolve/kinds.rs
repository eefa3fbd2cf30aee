//! What each kind of object is like. A new kind is a row here and a template in stdlib/templates/kinds.
//!
//! The rows follow the operators' source, which their schemas do not show; docs/kinds.md names the files.

use super::blocks;
use crate::base::text::{Text, text};
use crate::plan::Framework::{self, Jax, MindSpore, PyTorch};

#[derive(Debug)]
pub struct KindSpec {
    /// As the `kind` field spells it.
    pub name: &'static str,
    pub api_version: &'static str,
    /// As the object spells it.
    pub object: &'static str,
    pub template: &'static str,
    /// Where its pod templates are. `*` is every item or key.
    pub pod_paths: &'static [&'static str],
    pub container: &'static str,
    /// The name and number of the port through which the operator's pods meet.
    pub port: Option<(&'static str, u64)>,
    /// What the longest name that is derived from the object's adds to it.
    pub longest_suffix: fn(Member<'_>) -> Text,
    /// The host name of rank 0.
    pub coordinator: fn(&str, Member<'_>) -> Text,
    /// The field of the pod that holds its rank.
    pub rank: &'static str,
    /// The program gets the `ACCEL_` variables. The other kinds leave that to their operator.
    pub describes_itself: bool,
    /// The frameworks that it can carry, the default first. None listed means any.
    pub frameworks: &'static [Framework],
    /// For each framework, the variables that the operator sets.
    pub injected: &'static [(Framework, &'static [&'static str])],
    /// The operator sets all that the launcher of this framework needs.
    pub launches: Option<Framework>,
    /// Rank 0 must be reached through a Service of its own, at the operator's port.
    pub leader_has_service: bool,
    /// With MindSpore, a further pod without chips schedules the others.
    pub has_scheduler_pod: bool,
    pub only_for_ascend: bool,
    pub most_nodes: u64,
    /// Its pods have the index and subdomain from which GKE tells a TPU slice's hosts about each other.
    pub spans_tpu_hosts: bool,
    pub has_slices: bool,
    pub has_roles: bool,
    pub has_sidecars: bool,
    pub has_pod_metadata: bool,
    pub has_keep: bool,
    pub retries: Retries,
    /// The object has a deadline of its own. Otherwise it goes on the pods.
    pub has_deadline: bool,
    /// It takes a headless Service that accelc must emit.
    pub needs_service: bool,
    /// The `restartPolicy` of its pods, unless the operator sets one.
    pub restart_policy: Option<&'static str>,
    /// Volcano schedules it, and `queue` is Volcano's.
    pub uses_volcano: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retries {
    Never,
    /// It restarts pods one by one, which is the whole job only when there is one.
    OnePod,
    /// The same, but within the pod, so that a deadline covers all attempts together.
    OneContainer,
    WholeJob,
}

/// One group of pods, as far as names depend on it.
#[derive(Clone, Copy)]
pub struct Member<'m> {
    pub role: Option<&'m str>,
    pub nodes: u64,
    /// Slices or replicas.
    pub copies: u64,
    pub framework: Framework,
}

impl Member<'_> {
    /// The name of its replicated job in a JobSet.
    pub fn replicated_job(&self) -> &str {
        self.role.unwrap_or("main")
    }

    /// The name of its task in a Volcano job.
    pub fn task(&self) -> &str {
        self.role.unwrap_or("worker")
    }

    /// Kubeflow-style operators name pods after their role, and make a Service of the same name.
    fn replica_suffix(self) -> Text {
        match self.framework {
            MindSpore => "-scheduler-0".into(),
            _ if self.nodes > 1 => text!("-worker-{}", self.nodes - 2),
            _ => "-master-0".into(),
        }
    }
}

pub const SLICE_VARIABLE: &str = "ACCEL_SLICE_INDEX";
const COMPLETION_INDEX: &str = "metadata.annotations['batch.kubernetes.io/job-completion-index']";
const TORCHRUN: &[&str] = &["PET_NNODES", "PET_NPROC_PER_NODE", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT"];

const PLAIN: KindSpec = KindSpec {
    name: "Job",
    api_version: "batch/v1",
    object: "Job",
    template: "kinds/job",
    pod_paths: &["spec.template"],
    container: "main",
    port: None,
    longest_suffix: |member| if member.nodes > 1 { text!("-{}", member.nodes - 1) } else { Text::default() },
    coordinator: |name, _| text!("{name}-0.{name}"),
    rank: COMPLETION_INDEX,
    describes_itself: true,
    frameworks: &[],
    injected: &[],
    launches: None,
    leader_has_service: false,
    has_scheduler_pod: false,
    only_for_ascend: false,
    most_nodes: crate::base::limits::NODES,
    spans_tpu_hosts: false,
    has_slices: false,
    has_roles: false,
    has_sidecars: true,
    has_pod_metadata: true,
    has_keep: true,
    retries: Retries::Never,
    has_deadline: true,
    needs_service: false,
    restart_policy: Some("Never"),
    uses_volcano: false,
};

pub static JOB: KindSpec = KindSpec { spans_tpu_hosts: true, retries: Retries::OnePod, needs_service: true, ..PLAIN };

static POD: KindSpec = KindSpec {
    name: "Pod",
    api_version: "v1",
    object: "Pod",
    template: "kinds/pod",
    pod_paths: &[""],
    most_nodes: 1,
    has_keep: false,
    has_deadline: false,
    ..PLAIN
};

pub static JOB_SET: KindSpec = KindSpec {
    name: "JobSet",
    api_version: "jobset.x-k8s.io/v1alpha2",
    object: "JobSet",
    template: "kinds/job-set",
    pod_paths: &["spec.replicatedJobs.*.template.spec.template"],
    longest_suffix: |member| text!("-{}-{}-{}-xxxxx", member.replicated_job(), member.copies - 1, member.nodes - 1),
    coordinator: |name, member| match member.copies {
        1 => text!("{name}-{}-0-0.{name}", member.replicated_job()),
        _ => text!("{name}-{}-$({SLICE_VARIABLE})-0.{name}", member.replicated_job()),
    },
    spans_tpu_hosts: true,
    has_slices: true,
    has_roles: true,
    retries: Retries::WholeJob,
    ..PLAIN
};

static PYTORCH_JOB: KindSpec = KindSpec {
    name: "PyTorchJob",
    api_version: "kubeflow.org/v1",
    object: "PyTorchJob",
    template: "kinds/pytorch-job",
    pod_paths: &["spec.pytorchReplicaSpecs.*.template"],
    container: "pytorch",
    port: Some(("pytorchjob-port", 23_456)),
    longest_suffix: |member| member.replica_suffix(),
    describes_itself: false,
    frameworks: &[PyTorch, Framework::None],
    injected: &[(PyTorch, TORCHRUN), (PyTorch, &["MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE"])],
    launches: Some(PyTorch),
    retries: Retries::OneContainer,
    restart_policy: None,
    ..PLAIN
};

static TRAIN_JOB: KindSpec = KindSpec {
    name: "TrainJob",
    api_version: "trainer.kubeflow.org/v1alpha1",
    object: "TrainJob",
    template: "kinds/train-job",
    pod_paths: &[],
    container: "node",
    longest_suffix: |member| text!("-node-0-{}-xxxxx", member.nodes - 1),
    coordinator: |name, _| text!("{name}-node-0-0.{name}"),
    describes_itself: false,
    injected: &[(PyTorch, TORCHRUN)],
    launches: Some(PyTorch),
    spans_tpu_hosts: true,
    has_keep: false,
    retries: Retries::WholeJob,
    ..PLAIN
};

/// What holds a TrainJob's pods. No `kind` names it.
pub static TRAINING_RUNTIME: KindSpec = KindSpec {
    name: "TrainingRuntime",
    api_version: "trainer.kubeflow.org/v1alpha1",
    object: "TrainingRuntime",
    template: "kinds/training-runtime",
    pod_paths: &["spec.template.spec.replicatedJobs.*.template.spec.template"],
    container: "node",
    ..PLAIN
};

static VOLCANO_JOB: KindSpec = KindSpec {
    name: "VolcanoJob",
    api_version: "batch.volcano.sh/v1alpha1",
    template: "kinds/volcano-job",
    pod_paths: &["spec.tasks.*.template"],
    longest_suffix: |member| text!("-{}-{}", member.task(), member.nodes - 1),
    coordinator: |name, member| text!("{name}-{}-0.{name}", member.task()),
    rank: "metadata.annotations['volcano.sh/task-index']",
    describes_itself: false,
    has_roles: true,
    retries: Retries::WholeJob,
    has_deadline: false,
    uses_volcano: true,
    ..PLAIN
};

static MS_JOB: KindSpec = KindSpec {
    name: "MSJob",
    api_version: "mindspore.gitee.com/v1",
    object: "MSJob",
    template: "kinds/ms-job",
    pod_paths: &["spec.msReplicaSpecs.*.template"],
    container: "mindspore",
    port: Some(("msjob-port", 2_222)),
    longest_suffix: |member| member.replica_suffix(),
    describes_itself: false,
    frameworks: &[MindSpore],
    injected: &[(
        MindSpore,
        &["MS_SCHED_HOST", "MS_SCHED_PORT", "MS_ROLE", "MS_NODE_ID", "MS_SERVER_NUM", "MS_WORKER_NUM"],
    )],
    launches: Some(MindSpore),
    has_scheduler_pod: true,
    has_sidecars: false,
    has_pod_metadata: false,
    restart_policy: None,
    ..PLAIN
};

static ASCEND_JOB: KindSpec = KindSpec {
    name: "AscendJob",
    api_version: "mindxdl.gitee.com/v1",
    object: "AscendJob",
    template: "kinds/ascend-job",
    pod_paths: &["spec.replicaSpecs.*.template"],
    container: "ascend",
    port: Some(("ascendjob-port", 2_222)),
    longest_suffix: |member| member.replica_suffix(),
    coordinator: |name, _| text!("{name}-master-0"),
    rank: "metadata.annotations['hccl/rankIndex']",
    describes_itself: false,
    frameworks: &[PyTorch, MindSpore],
    injected: &[
        (PyTorch, &["MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "LOCAL_RANK"]),
        (
            MindSpore,
            &[
                "MS_SCHED_HOST",
                "MS_SCHED_PORT",
                "MS_ROLE",
                "MS_NODE_RANK",
                "MS_WORKER_NUM",
                "MS_LOCAL_WORKER",
                "MS_SERVER_NUM",
            ],
        ),
    ],
    launches: Some(MindSpore),
    leader_has_service: true,
    has_scheduler_pod: true,
    only_for_ascend: true,
    most_nodes: 20_000,
    has_sidecars: false,
    has_deadline: false,
    restart_policy: None,
    uses_volcano: true,
    ..PLAIN
};

pub static DEPLOYMENT: KindSpec = KindSpec {
    name: "Deployment",
    api_version: "apps/v1",
    object: "Deployment",
    template: "kinds/deployment",
    describes_itself: false,
    restart_policy: None,
    ..PLAIN
};

pub static LEADER_WORKER_SET: KindSpec = KindSpec {
    name: "LeaderWorkerSet",
    api_version: "leaderworkerset.x-k8s.io/v1",
    object: "LeaderWorkerSet",
    template: "kinds/leader-worker-set",
    pod_paths: &["spec.leaderWorkerTemplate.leaderTemplate", "spec.leaderWorkerTemplate.workerTemplate"],
    // Each group's StatefulSet labels its pods with its own name and a hash of ten characters.
    longest_suffix: |member| text!("-{}-xxxxxxxxxx", member.copies.max(1) - 1),
    coordinator: |_, _| "$(LWS_LEADER_ADDRESS)".into(),
    rank: "metadata.labels['leaderworkerset.sigs.k8s.io/worker-index']",
    injected: &[
        (PyTorch, LWS_VARIABLES),
        (Jax, LWS_VARIABLES),
        (MindSpore, LWS_VARIABLES),
        (Framework::None, LWS_VARIABLES),
    ],
    spans_tpu_hosts: true,
    restart_policy: None,
    ..PLAIN
};

const LWS_VARIABLES: &[&str] = &["LWS_LEADER_ADDRESS", "LWS_GROUP_SIZE", "LWS_WORKER_INDEX"];

pub static SLURM: KindSpec = KindSpec {
    name: "Slurm",
    api_version: "",
    object: "",
    template: "slurm/job.sh",
    pod_paths: &[],
    longest_suffix: |_| Text::default(),
    coordinator: |_, _| "$(ACCEL_COORDINATOR)".into(),
    retries: Retries::WholeJob,
    ..PLAIN
};

/// Every kind of Kubernetes object that holds pods. The first eight are those that `kind` can name.
pub static ALL: [&KindSpec; 11] = [
    &JOB,
    &POD,
    &JOB_SET,
    &PYTORCH_JOB,
    &TRAIN_JOB,
    &VOLCANO_JOB,
    &MS_JOB,
    &ASCEND_JOB,
    &DEPLOYMENT,
    &LEADER_WORKER_SET,
    &TRAINING_RUNTIME,
];

pub fn named(name: &str) -> Option<&'static KindSpec> {
    ALL.iter().find(|kind| kind.name == name).copied()
}

/// The kinds that a job can name and that pass a test, in quotes.
pub fn names_where(test: impl Fn(&KindSpec) -> bool) -> String {
    let kinds = blocks::KINDS.iter().filter(|name| named(name).is_some_and(&test));
    crate::base::text::or_list(kinds.map(|name| format!("\"{name}\"")))
}

impl KindSpec {
    pub fn is(&self, other: &Self) -> bool {
        self.name == other.name
    }

    pub fn injects(&self, framework: Framework) -> impl Iterator<Item = &'static str> + use<> {
        self.injected.iter().filter(move |(with, _)| *with == framework).flat_map(|(_, names)| names.iter().copied())
    }
}
