//! The fields of jobs and services.

use super::Type::{
    Any, Bool, Choice, Command, Cpu, Duration, Int, List, Map, Number, OneOrMore, Quantity, Reference, Replicas, Size,
    Text, Topology, Variable,
};
use super::{BlockSpec, COUNT, FieldSpec, INT32, PLATFORMS, PORT, TEXT_MAP, TEXTS, TOLERATIONS, field};

pub const KINDS: &[&str] = &["Job", "Pod", "JobSet", "PyTorchJob", "TrainJob", "VolcanoJob", "MSJob", "AscendJob"];

/// What a job's roles share, and a role cannot set.
pub const WHOLE_JOB: &[&str] = &["kind", "queue", "retries", "timeout", "keep", "setup", "sbatch"];

static HARDWARE: &[FieldSpec] = &[
    field(
        "accelerator",
        OneOrMore(&Text),
        "A chip, a TPU slice name, an Ascend server type, or \"cpu\". A list is a choice, in order of preference.",
    ),
    field(
        "chips",
        COUNT,
        "Chips in all, in one slice. By default the smallest legal count. Above one node's, it means whole nodes.",
    ),
    field("nodes", COUNT, "Pods. Given alone, it means whole nodes."),
    field("chips_per_node", COUNT, "Chips in each pod."),
    field("topology", Topology, "The shape of a TPU slice. Without it, `chips` picks the most compact one."),
    field(
        "share",
        Text,
        "Part of one chip: a MIG profile such as \"1g.10gb\", or an Ascend vNPU template such as \"vir02\".",
    ),
    field("disk", Size, "Local disk for each node, as request and limit."),
    field("shm", Size, "A cap on /dev/shm, which is always memory-backed on an accelerator."),
    field("resources", Map(&Quantity), "Further resources for each node, such as { \"rdma/hca\" = 1 }."),
    field("limits", Map(&Quantity), "Limits that differ from the request, such as { cpu = 16 }."),
    field("spot", Bool, "Use spot capacity. `false` also keeps it out of spot pools."),
    field("reservation", Text, "The reservation to use."),
    field("platform", Choice(PLATFORMS), "Whose node labels to select by. Unset, the pods accept any platform's."),
];

static SLICES: &[FieldSpec] = &[field("slices", COUNT, "How many TPU slices work together. Default 1.")];

static PROGRAM: &[FieldSpec] = &[
    field(
        "image",
        Text,
        "The container image. Required on Kubernetes; in `init` and `sidecar` it defaults to the workload's.",
    ),
    field("command", Command, "A list, or a string split into words as a shell would split it. No shell runs."),
    field("args", TEXTS, "Words after `command`, or for the image's own entry point. A `script` sees them from $1."),
    field("script", Text, "Shell text, in place of `command`. It reaches the shell byte for byte."),
    field(
        "env",
        Map(&Variable),
        "Variables, in written order. `null` removes one that is inherited or that accelc would set.",
    ),
    field("shell", Choice(&["bash", "sh"]), "What runs `script`: `bash -e -o pipefail -c` (default) or `sh -e -c`."),
    field("env_from", List(&Reference), "Whole Secrets and ConfigMaps to take variables from."),
    field("files", TEXT_MAP, "Files to mount, by absolute path. They travel in a ConfigMap named by its content."),
    field("workdir", Text, "The working directory."),
    field("ports", List(&PORT), "The ports that the program listens on."),
    field("pull_policy", Choice(&["Always", "IfNotPresent", "Never"]), "When to pull the image."),
    field("pull_secrets", OneOrMore(&Text), "The Secrets that give access to the image's registry."),
    field("cpu", Cpu, "Cores to request on each node. `500m` is half a core."),
    field("memory", Size, "Host memory on each node, as request and limit."),
];

static POD: &[FieldSpec] = &[
    field(
        "framework",
        Choice(&["pytorch", "jax", "mindspore", "none"]),
        "The launcher whose peers are set up. By default jax on TPUs, none on CPUs, else pytorch.",
    ),
    field("labels", TEXT_MAP, "Labels for the objects and their pods."),
    field("annotations", TEXT_MAP, "Annotations for the objects and their pods."),
    field("priority", Text, "The priority class, or the Slurm QOS."),
    field("grace", Duration, "The time to save a checkpoint when it is stopped."),
    field("service_account", Text, "The pods' service account."),
    field("scheduler_name", Text, "The scheduler that places the pods."),
    field(
        "node_selector",
        TEXT_MAP,
        "Node labels to select by, beside the chip's. For the same key yours wins, and `null` drops it.",
    ),
    field(
        "tolerations",
        TOLERATIONS,
        "Taints to tolerate, beside the chip's: maps of key, operator, value, effect and tolerationSeconds.",
    ),
    field("host_network", Bool, "Use the node's network."),
    field("host_ipc", Bool, "Use the node's IPC namespace."),
    field("privileged", Bool, "Run the main container privileged."),
    field("capabilities", TEXTS, "Linux capabilities to add, beside the chip's."),
    field(
        "patch",
        Map(&Map(&Any)),
        "Raw Kubernetes fields, merged into `object`, each `pod`, the main `container` or the `service`.",
    ),
];

static WORKLOAD: &[FieldSpec] = &[
    field("namespace", Text, "The namespace. Unset, none is written."),
    field("cluster", Text, "The cluster to run in. Unset, the best one in scope is chosen."),
    field("queue", Text, "The Kueue queue, Volcano queue or Slurm partition."),
];

static RUNNING: &[FieldSpec] = &[
    field(
        "kind",
        Choice(KINDS),
        "The object to emit. By default a Job, or a JobSet with slices, roles, or retries on several nodes.",
    ),
    field("retries", Int(0, INT32 - 1), "Restarts of the whole job. Default 0."),
    field("timeout", Duration, "The deadline of one attempt."),
    field("keep", Duration, "How long the job is kept after it ends."),
    field(
        "setup",
        Text,
        "On Slurm, shell text that runs once before the program, such as `module load`. Kubernetes ignores it.",
    ),
    field(
        "sbatch",
        Map(&Any),
        "On Slurm, further directives, such as { constraint = \"ib\", exclusive = true }. Kubernetes ignores them.",
    ),
];

static SERVING: &[FieldSpec] = &[
    field("replicas", Replicas, "How many copies run. Default 1; \"auto\" leaves it to an autoscaler."),
    field("port", PORT, "The port that it serves on. Default 8000."),
    field("health", Text, "A path, or \"tcp\". It gives probes that allow an hour for the model to load."),
    field(
        "expose",
        Choice(&["ClusterIP", "NodePort", "LoadBalancer", "none"]),
        "The type of its Service. Default \"ClusterIP\".",
    ),
    field("engine", Choice(&["vllm"]), "Supplies the vendor's image, the command and `health`. `args` are appended."),
    field(
        "model",
        Text,
        "A known model or Hugging Face id, whose fit is checked; or any other id or path, whose fit is not.",
    ),
    field("weights", Text, "A path to load the model from."),
    field("tensor_parallel", COUNT, "Devices that share each layer. By default those of one node."),
    field("pipeline_parallel", COUNT, "Stages that the layers are split into. By default the nodes."),
    field("context", COUNT, "The longest sequence, in tokens. By default the model's own."),
    field(
        "precision",
        Choice(&["bf16", "fp16", "fp32", "fp8"]),
        "By default the model's own, or fp16 where the chip lacks bf16.",
    ),
    CHECK_MEMORY,
];

const CHECK_MEMORY: FieldSpec =
    field("check_memory", Bool, "`false` turns off the errors and warnings about the model's fit.");

pub static MOUNT: BlockSpec = BlockSpec {
    keyword: "mount",
    name: Some("path"),
    doc: "A volume at this path, from exactly one source. Init containers and sidecars see it too.",
    fields: &[&[
        field("pvc", Text, "A PersistentVolumeClaim."),
        field("host", Text, "A path on the node."),
        field("secret", Text, "A Secret."),
        field("config_map", Text, "A ConfigMap."),
        field("nfs", Text, "An NFS export, as \"server:/path\"."),
        field("bucket", Text, "A Cloud Storage bucket, as \"gs://name\", through GKE's FUSE driver."),
        field("scratch", Size, "An empty folder of at most this size."),
        field("read_only", Bool, "Mount it read-only."),
        field("sub_path", Text, "Mount only this part of the source."),
        field(
            "options",
            OneOrMore(&Text),
            "Mount options. Only a bucket has them in a pod; a claim's belong to its PersistentVolume.",
        ),
        field("name", Text, "The volume's name, for `patch`."),
    ]],
    blocks: &[],
};

static INIT: BlockSpec = BlockSpec {
    keyword: "init",
    name: Some("name"),
    doc: "A container that runs to its end before the program starts.",
    fields: &[PROGRAM],
    blocks: &[],
};

static SIDECAR: BlockSpec = BlockSpec {
    keyword: "sidecar",
    name: Some("name"),
    doc: "A container that runs beside the program, and ends with it.",
    fields: &[PROGRAM],
    blocks: &[],
};

static TRAINING: BlockSpec = BlockSpec {
    keyword: "training",
    name: None,
    doc: "Checks that the model's states fit, and mounts /etc/accel/deepspeed.json and /etc/accel/training.json.",
    fields: &[&[
        field("model", Text, "A model of the standard library or of a `model` block. Required."),
        field("method", Choice(&["full", "lora"]), "Train every weight (default), or adapters on frozen ones."),
        field("precision", Choice(&["bf16", "fp16", "fp32"]), "By default bf16, or fp16 where the chip lacks it."),
        field("zero", Int(0, 3), "The ZeRO stage. Default 0. FSDP shards like 3."),
        field("offload", Choice(&["none", "optimizer", "all"]), "What is kept in host memory. Default \"none\"."),
        field("micro_batch", COUNT, "Samples in one step of one process. Default 1."),
        field("accumulation", COUNT, "Steps between updates. Default 1."),
        field("learning_rate", Number, "Written to training.json."),
        field("warmup_steps", Int(0, INT32), "Written to training.json."),
        field("max_steps", COUNT, "Written to training.json."),
        CHECK_MEMORY,
    ]],
    blocks: &[],
};

static SERVER: BlockSpec = BlockSpec {
    keyword: "server",
    name: Some("address"),
    doc: "One server of a rank table, named by its IP address. Servers are ranked in written order.",
    fields: &[&[
        field("device_ips", TEXTS, "The address of each chip's own port, from device 0."),
        field(
            "hccn",
            Text,
            "The text of the server's /etc/hccn.conf, in place of `device_ips`: file(\"node1/hccn.conf\").",
        ),
    ]],
    blocks: &[],
};

static RANK_TABLE: BlockSpec = BlockSpec {
    keyword: "rank_table",
    name: None,
    doc: "An HCCL rank table from given addresses, for Ascend without an operator that fills one in.",
    fields: &[],
    blocks: &[&SERVER],
};

static PLACEMENT: BlockSpec = BlockSpec {
    keyword: "placement",
    name: None,
    doc: "How to choose among the clusters that fit.",
    fields: &[&[
        field("regions", OneOrMore(&Text), "Regions in order of preference. Others come last."),
        field("datasets", OneOrMore(&Text), "The datasets that it reads. A cluster that holds them is preferred."),
        field(
            "prefer",
            Choice(&["headroom", "cost", "performance"]),
            "What decides after the accelerator and the region. Default \"headroom\".",
        ),
    ]],
    blocks: &[],
};

static CPU_OFFLOAD: BlockSpec = BlockSpec {
    keyword: "cpu_offload",
    name: None,
    doc: "sysHAX: prefill on the accelerator, decode on the CPU, behind a conductor in the same pod.",
    fields: &[&[
        field("conductor_image", Text, "An image that holds the sysHAX source. Required, as none is published."),
        field("conductor_root", Text, "Where that source is in the image. Default \"/opt/sysHAX\"."),
        field("cpu_image", Text, "The CPU vLLM's image. By default sysHAX's own."),
        field("cpu", Cpu, "Whole cores for the CPU vLLM, which runs a thread on each. Required."),
        field("memory", Size, "Memory for the CPU vLLM."),
        field("max_batch", Int(0, INT32), "Requests that the CPU runs at once. Default 5."),
        field("auto", Bool, "Prefill every request on the accelerator. Default true."),
        field("request_timeout", Duration, "Default 1h."),
        field(
            "cores",
            Text,
            "The host's cores to pin the threads to, such as \"0-79,96-175\". By default the first `cpu`.",
        ),
        field("quantize", Choice(&["q4_0", "q8_0"]), "Quantize the weights on the CPU."),
        field("nrc", Int(2, 4), "2 or 4: sysHAX's NRC setting, for CPUs with i8mm."),
        field("block_size", Int(8, 16), "8 or 16 (default): the tokens in a KV-cache block, on both sides."),
    ]],
    blocks: &[],
};

static ROLE: BlockSpec = BlockSpec {
    keyword: "role",
    name: Some("name"),
    doc: "Pods of their own within a job, which inherit the job's fields. The job succeeds when the first role does.",
    fields: &[HARDWARE, SLICES, PROGRAM, POD],
    blocks: &[&MOUNT, &INIT, &SIDECAR, &TRAINING, &RANK_TABLE],
};

pub static JOB: BlockSpec = BlockSpec {
    keyword: "job",
    name: Some("name"),
    doc: "Work that runs to its end.",
    fields: &[HARDWARE, PROGRAM, WORKLOAD, POD, RUNNING, SLICES],
    blocks: &[&MOUNT, &INIT, &SIDECAR, &ROLE, &TRAINING, &RANK_TABLE, &PLACEMENT],
};

pub static SERVICE: BlockSpec = BlockSpec {
    keyword: "service",
    name: Some("name"),
    doc: "A server that keeps running: a Deployment, or a LeaderWorkerSet when one replica spans nodes.",
    fields: &[HARDWARE, PROGRAM, WORKLOAD, POD, SERVING],
    blocks: &[&MOUNT, &INIT, &SIDECAR, &RANK_TABLE, &PLACEMENT, &CPU_OFFLOAD],
};
