//! The fields of jobs and services. Those of an inner block stand beside the code that reads it.

use super::Framework;
use crate::base::choice::choices;
use crate::base::text::Text;
use crate::base::units::Topology;
use crate::base::value::Value;
use crate::catalog::{Allocation, Platform, Precision, Quantization};
use crate::lang::schema::{FieldName, Form, INT32, List, Map, Type, keys};

keys! {
    pub static HARDWARE_FIELDS;
    ACCELERATOR: List = "accelerator", Form::one_or_more(&Type::Text),
        "A chip, a TPU slice name, an Ascend server type, or \"cpu\". A list is a choice, in order of preference.",
        ToPlacement;
    MACHINE_TYPE: Text = "machine_type", Form::TEXT,
        "A cloud's machine. It gives the platform, the chip, the size of a node, the fabric and the price.",
        ToPlacement;
    NETWORK: Text = "network", Form::TEXT,
        "\"auto\" for the machine's own fabric, \"tcp\" for none, or a fabric's name. By default the pool's, or \
         \"auto\" beside `machine_type`.";
    ALLOCATION: Allocation = "allocation", Form::CHOICE,
        "How the chips are handed out. By default as in the pool, or \"plugin\".", ToPlacement;
    CHIPS: u64 = "chips", Form::COUNT,
        "Chips in all, in one slice. By default the smallest legal count. Above one node's, it means whole nodes.",
        ToPlacement;
    NODES: u64 = "nodes", Form::COUNT, "Pods. Given alone, it means whole nodes.", ToPlacement;
    CHIPS_PER_NODE: u64 = "chips_per_node", Form::COUNT, "Chips in each pod.", ToPlacement;
    TOPOLOGY: Topology = "topology", Form::TOPOLOGY,
        "The shape of a TPU slice. Without it, `chips` picks the most compact one.", ToPlacement;
    SHARE: Text = "share", Form { ty: Type::Scalar, ..Form::TEXT },
        "Part of one chip: a MIG profile such as \"1g.10gb\", or an Ascend vNPU template such as \"vir02\". With HAMi, \
         a size of each chip.", ToPlacement, OnKubernetes;
    DISK: u64 = "disk", Form::SIZE, "Local disk for each node, as request and limit.";
    SHM: u64 = "shm", Form::SIZE, "A cap on /dev/shm, which is always memory-backed on an accelerator.", OnKubernetes;
    RESOURCES: Map = "resources", Form::map(&Type::Quantity),
        "Further resources for each node, such as { \"rdma/hca\" = 1 }.", OnKubernetes;
    LIMITS: Map = "limits", Form::map(&Type::Quantity),
        "Limits that differ from the request, such as { cpu = 16 }.", OnKubernetes;
    SPOT: bool = "spot", Form::FLAG, "Use spot capacity. `false` also keeps it out of spot pools.";
    FLEX_START: bool = "flex_start", Form::FLAG,
        "Use GKE's flex-start capacity, which comes when it can and stays for at most a week.", OnKubernetes;
    RESERVATION: Text = "reservation", Form::TEXT, "The reservation to use.";
    PLATFORM: Platform = "platform", Platform::FORM,
        "Whose node labels to select by. Unset, the pods accept any platform's.", OnKubernetes;
}

keys! {
    pub static SLICES_FIELDS;
    SLICES: u64 = "slices", Form::COUNT, "How many TPU slices work together. Default 1.", ToPlacement;
}

keys! {
    pub static PROGRAM_FIELDS;
    IMAGE: Text = "image", Form::TEXT,
        "The container image. Required on Kubernetes; in `init` and `sidecar` it defaults to the workload's.";
    COMMAND: Value = "command", Form::raw(Type::Command),
        "A list, or a string split into words as a shell would split it. No shell runs.";
    ARGS: List = "args", Form::TEXTS,
        "Words after `command`, or for the image's own entry point. A `script` sees them from $1.";
    SCRIPT: Text = "script", Form::TEXT, "Shell text, in place of `command`. It reaches the shell byte for byte.";
    ENV: Map = "env", Form::map(&Type::Variable),
        "Variables, in written order. `null` removes one that is inherited or that accelc would set.";
    SHELL: Shell = "shell", Form::CHOICE, "What runs `script`: `bash -e -o pipefail -c` (default) or `sh -e -c`.";
    ENV_FROM: List = "env_from", Form::list(&Type::Reference),
        "Whole Secrets and ConfigMaps to take variables from.", OnKubernetes;
    FILES: Map = "files", Form::TEXT_MAP,
        "Files to mount, by absolute path. They travel in a ConfigMap named by its content.";
    WORKDIR: Text = "workdir", Form::TEXT, "The working directory. With `code` it may be relative to that.";
    PORTS: List = "ports", Form::list(&Type::Int(1, 65_535)), "The ports that the program listens on.";
    PULL_POLICY: Text = "pull_policy", Form::word(|| vec!["Always", "IfNotPresent", "Never"]),
        "When to pull the image.", OnKubernetes;
    PULL_SECRETS: List = "pull_secrets", Form::one_or_more(&Type::Text),
        "The Secrets that give access to the image's registry.", OnKubernetes;
    CPU: u64 = "cpu", Form::CORES, "Cores to request on each node. `500m` is half a core.";
    CAPABILITIES: List = "capabilities", Form::TEXTS,
        "Linux capabilities to add to this container, beside those of its chip and its fabric.", OnKubernetes;
    MEMORY: u64 = "memory", Form::SIZE, "Host memory on each node, as request and limit.";
}

keys! {
    pub static POD_FIELDS;
    FRAMEWORK: Framework = "framework", Form::CHOICE,
        "The launcher whose peers are set up. By default jax on TPUs, none on CPUs, else pytorch.";
    TASKS: Tasks = "tasks", Form::CHOICE,
        "\"per-chip\" starts the program once for each chip, with RANK and WORLD_SIZE. Default \"per-node\".";
    INSTALL: Text = "install", Form::TEXT,
        "Shell text that runs before the program, in the same environment and in the folder of `code`.";
    PASS_SIGNAL: bool = "pass_signal", Form::FLAG,
        "Whether a small `sh` script passes SIGTERM on to the program. By default, where it would not get there.";
    COLOCATE: Closeness = "colocate", Form::CHOICE,
        "Have Kueue keep the pods close to each other in the network. It needs `queue`.", OnKubernetes;
    LABELS: Map = "labels", Form::TEXT_MAP, "Labels for the objects and their pods.";
    ANNOTATIONS: Map = "annotations", Form::TEXT_MAP, "Annotations for the objects and their pods.", OnKubernetes;
    POD_LABELS: Map = "pod_labels", Form::TEXT_MAP, "Labels for the pods alone.", OnKubernetes;
    POD_ANNOTATIONS: Map = "pod_annotations", Form::TEXT_MAP, "Annotations for the pods alone.", OnKubernetes;
    PRIORITY: Text = "priority", Form::TEXT, "The priority class, or the Slurm QOS.";
    GRACE: u64 = "grace", Form::DURATION, "The time to save a checkpoint when it is stopped.";
    SERVICE_ACCOUNT: Text = "service_account", Form::TEXT, "The pods' service account.", OnKubernetes;
    SCHEDULER_NAME: Text = "scheduler_name", Form::TEXT, "The scheduler that places the pods.", OnKubernetes;
    NODE_SELECTOR: Map = "node_selector", Form::TEXT_MAP,
        "Node labels to select by, beside the chip's. For the same key yours wins, and `null` drops it.", OnKubernetes;
    TOLERATIONS: List = "tolerations", Form::MAPS,
        "Taints to tolerate, beside the chip's: maps of key, operator, value, effect and tolerationSeconds.",
        OnKubernetes;
    HOST_NETWORK: bool = "host_network", Form::FLAG, "Use the node's network.";
    HOST_IPC: bool = "host_ipc", Form::FLAG, "Use the node's IPC namespace.";
    PRIVILEGED: bool = "privileged", Form::FLAG, "Run the main container privileged.", OnKubernetes;
    SECURITY: Text = "security", Form::word(|| vec!["restricted"]),
        "Meet this level of Pod Security in every container.", OnKubernetes;
    RUN_AS: u64 = "run_as", Form::AMOUNT,
        "The user that the containers run as. With `security` the default is 1000.", OnKubernetes;
    GROUPS: List = "groups", Form::one_or_more(&Type::Int(0, INT32)),
        "Further groups of that user, by number.", OnKubernetes;
    AUTOMOUNT_TOKEN: bool = "automount_token", Form::FLAG,
        "`false` keeps the service account's token out of the pods.", OnKubernetes;
    PATCH: Map = "patch", Form::map(&Type::Map(&Type::Any)),
        "Raw Kubernetes fields, merged into `object`, each `pod`, the main `container` or the `service`.", OnKubernetes;
}

keys! {
    pub static WORKLOAD_FIELDS;
    ADDITIONS: bool = "additions", Form::FLAG,
        "`false` writes only what the block says, without accelc's own labels, variables, mounts, tolerations and \
         settings. `import` sets it.", OnKubernetes, ToWholeJob;
    NAMESPACE: Text = "namespace", Form::TEXT, "The namespace. Unset, none is written.";
    CLUSTER: Text = "cluster", Form::TEXT,
        "The cluster to run in. Unset, the best one in scope is chosen.", ToPlacement;
    QUEUE: Text = "queue", Form::TEXT, "The queue of Kueue, Volcano or KAI, or the Slurm partition.", ToWholeJob;
    OBJECTS: List = "objects", Form::MAPS,
        "Further Kubernetes objects, which are emitted before the workload and in its namespace.",
        ToWholeJob, OnKubernetes;
}

keys! {
    pub static RUNNING_FIELDS;
    RETRIES: u64 = "retries", Form::integer(0, INT32 - 1), "Restarts of the whole job. Default 0.", ToWholeJob;
    KEEP: u64 = "keep", Form::DURATION, "How long the job is kept after it ends.", ToWholeJob, OnKubernetes;
    RESUME: bool = "resume", Form::FLAG,
        "The program continues from its checkpoints, so a preemption or Slurm's time limit restarts it without using \
         `retries`.", ToWholeJob;
    SCHEDULE: Text = "schedule", Form::TEXT,
        "When it runs, in cron's five fields, such as \"0 2 * * *\". Runs never overlap.", ToWholeJob, OnKubernetes;
    TIME_ZONE: Text = "time_zone", Form::TEXT,
        "The zone of `schedule`, such as \"Europe/Paris\". By default the cluster's.", ToWholeJob, OnKubernetes;
    ARRAY: u64 = "array", Form::COUNT,
        "So many independent runs of one node each. ACCEL_ARRAY_INDEX tells them apart, from 0.", ToWholeJob;
    ARRAY_LIMIT: u64 = "array_limit", Form::COUNT, "How many of those run at once, at most.", ToWholeJob;
}

keys! {
    pub static BATCH_FIELDS;
    TIMEOUT: u64 = "timeout", Form::DURATION, "The deadline of one attempt. A service can have one only on Slurm.",
        ToWholeJob;
    ACCOUNT: Text = "account", Form::TEXT,
        "On Slurm, the account, which wins over the cluster's. Kubernetes ignores it.", ToWholeJob;
    SRUN: Map = "srun", Form::map(&Type::Any),
        "On Slurm, further options of srun, such as { \"cpu-bind\" = \"cores\" }. Kubernetes ignores them.",
        ToWholeJob;
    SETUP: Text = "setup", Form::TEXT,
        "On Slurm, shell text that runs once before the program, such as `module load`. Kubernetes ignores it.",
        ToWholeJob;
    SBATCH: Map = "sbatch", Form::map(&Type::Any),
        "On Slurm, further directives, such as { constraint = \"ib\", exclusive = true }. Kubernetes ignores them.",
        ToWholeJob;
}

keys! {
    pub static SERVING_FIELDS;
    REPLICAS: Value = "replicas", Form::raw(Type::Replicas),
        "How many copies run. Default 1; \"auto\" leaves it to an autoscaler.";
    PORT: u64 = "port", Form::PORT, "The port that it serves on. Default 8000.";
    SERVICE_PORT: u64 = "service_port", Form::PORT, "The Service's port. By default `port`.", OnKubernetes;
    SELECTOR: Map = "selector", Form::TEXT_MAP,
        "The labels by which a Deployment selects its pods, which get them too. A running one cannot change these.",
        OnKubernetes;
    SURGE: bool = "surge", Form::FLAG,
        "A rollout starts the new replica before it stops an old one, which needs spare chips.", OnKubernetes;
    DRAIN: u64 = "drain", Form::DURATION, "How long a stopping replica may take to finish its requests.", OnKubernetes;
    HEALTH: Text = "health", Form::TEXT,
        "A path, or \"tcp\". It gives probes that allow an hour for the model to load.";
    EXPOSE: Exposure = "expose", Form::CHOICE, "The type of its Service. Default \"ClusterIP\".", OnKubernetes;
}

keys! {
    pub static SERVED_MODEL_FIELDS;
    MODEL: Text = "model", Form::TEXT,
        "A known model or Hugging Face id, whose fit is checked; or any other id or path, whose fit is not.";
    WEIGHTS: Text = "weights", Form::TEXT, "A path to load the model from.", ToModel;
    TENSOR_PARALLEL: u64 = "tensor_parallel", Form::COUNT,
        "Devices that share each layer. By default those of one node with vLLM, and all with SGLang.", ToModel;
    PIPELINE_PARALLEL: u64 = "pipeline_parallel", Form::COUNT,
        "Stages that the layers are split into. By default the nodes.", ToModel;
    DATA_PARALLEL: u64 = "data_parallel", Form::COUNT,
        "Copies of the model in one replica, which share its experts. Default 1.", ToModel;
    EXPERT_PARALLEL: bool = "expert_parallel", Form::FLAG,
        "Give each device whole experts, rather than a part of every one.", ToModel;
    QUANTIZATION: Quantization = "quantization", Form::CHOICE,
        "How the checkpoint's weights are stored, where the model does not say. It converts nothing.", ToModel;
    KV_PRECISION: Text = "kv_precision", Form::word(|| vec!["fp8"]), "Keep the KV cache in 8 bits.", ToModel;
    MEMORY_FRACTION: f64 = "memory_fraction", Form::NUMBER,
        "The part of each device's memory that the engine may use. Default 0.9.", ToModel;
    CONTEXT: u64 = "context", Form::COUNT, "The longest sequence, in tokens. By default the model's own.", ToModel;
    PRECISION: Precision = "precision", Form::among(Precision::served_in),
        "By default the model's own, or fp16 where the chip lacks bf16.", ToModel;
    CHECK_MEMORY: bool = "check_memory", Form::FLAG, "`false` turns off the errors and warnings about the model's fit.";
}

keys! {
    pub static SIDECAR_FIELDS;
    READY_FILE: Text = "ready_file", Form::TEXT,
        "A file that it makes once it is ready. The containers after it wait for that.";
}

/// The field that names an engine. Its key is declared where the engines are known.
pub const ENGINE_NAME: FieldName = FieldName("engine");

pub const AUTOSCALE_KEYWORD: &str = "autoscale";
pub const DEFAULT_PORT: u64 = 8_000;

choices! { pub enum Tasks { PerNode = "per-node", PerChip = "per-chip" } }
choices! { pub enum Shell { Bash = "bash", Sh = "sh" } }

impl Shell {
    /// The words that stand before a script.
    pub fn words(self) -> &'static [&'static str] {
        match self {
            Self::Bash => &["bash", "-e", "-o", "pipefail", "-c"],
            Self::Sh => &["sh", "-e", "-c"],
        }
    }
}

choices! {
    pub enum Exposure { ClusterIp = "ClusterIP", NodePort = "NodePort", LoadBalancer = "LoadBalancer", None = "none" }
}

keys! {
    pub static ORDER_FIELDS;
    AFTER: List = "after", Form::one_or_more(&Type::Text),
        "The earlier roles that must have succeeded. With any `after`, the job succeeds when all roles have.";
}

choices! { pub enum Closeness { Preferred = "preferred", Required = "required" } }
