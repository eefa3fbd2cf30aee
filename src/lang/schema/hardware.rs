//! The fields of accelerators and models, in which the standard library is written.

use super::Type::{
    self, Any, Bool, Choice, Cpu, Int, List, Map, Number, OneOrMore, Quantity, Scalar, Size, Text, Topology,
};
use super::workload::MOUNT;
use super::{BlockSpec, COUNT, FieldSpec, INT32, PLATFORMS, TEXT_MAP, TEXTS, TOLERATIONS, field};

const COUNTS: Type = OneOrMore(&Int(1, 4_096));
const ALIASES: FieldSpec = field("aliases", TEXTS, "Other names for it. They are not inherited.");
const SOURCES: FieldSpec = field("sources", TEXT_MAP, "Where the figures come from, by field or subject.");

static TORUS: BlockSpec = BlockSpec {
    keyword: "torus",
    name: None,
    doc: "Marks a TPU: its chips come in slices of fixed shapes.",
    fields: &[&[
        field("topologies", List(&Topology), "The shapes that are listed one by one. Required."),
        field("max_chips", Int(1, 1_000_000), "Up to this size, shapes of whole 4x4x4 cubes are legal too."),
        field("slice_name", Text, "What Google's slice names start with."),
        field("cores_per_chip", Int(1, 64), "The number in a slice name is the chips times this. Default 1."),
        field("zones", TEXTS, "The zones where GKE offers it."),
        field("api_type", Text, "Its type in the Cloud TPU API, if that has it."),
        field("runtime", Text, "Its runtime version in the Cloud TPU API."),
        field("needs_policy", Bool, "A multi-host pool is made with a workload policy, which pods select."),
    ]],
    blocks: &[],
};

static MACHINE: BlockSpec = BlockSpec {
    keyword: "machine",
    name: Some("type"),
    doc: "A GKE machine type that holds this chip.",
    fields: &[&[
        field("chips", COUNT, "Its chips. Required."),
        field("cpu", Cpu, "Its cores."),
        field("memory", Size, "Its memory."),
    ]],
    blocks: &[],
};

static VOLCANO: BlockSpec = BlockSpec {
    keyword: "volcano",
    name: None,
    doc: "Marks an Ascend chip: what Huawei's plugin for Volcano must be told.",
    fields: &[&[
        field("ring", Text, "The value of the label ring-controller.atlas. Required."),
        field("policy", Text, "The value of the annotation huawei.com/schedule_policy."),
        field("super_pod", Bool, "Jobs need the annotation sp-block."),
        field("rank_table", Bool, "Its chips have addresses, and find each other through a rank table."),
    ]],
    blocks: &[],
};

static VLLM: BlockSpec = BlockSpec {
    keyword: "vllm",
    name: None,
    doc: "How vLLM runs on this chip.",
    fields: &[&[
        field("image", Text, "The vendor's image."),
        field("parallel_env", TEXT_MAP, "Variables for a replica of more than one device."),
        field("multi_node_env", TEXT_MAP, "Variables for a replica of more than one node."),
        field("ray", Bool, "Its nodes are joined by Ray, not by vLLM's own flags."),
        field("offload_image", Text, "The image for the accelerator's side of `cpu_offload`."),
        field("offload_program", Text, "The program in that image. Default \"vllm\"."),
        field("offload_privileged", Bool, "That side runs privileged."),
    ]],
    blocks: &[],
};

pub static ACCELERATOR: BlockSpec = BlockSpec {
    keyword: "accelerator",
    name: Some("name"),
    doc: "A chip. One that extends another is also accepted where a workload asks for that other.",
    fields: &[&[
        field("vendor", Text, "Who makes it, as `self.vendor` gives it. Required."),
        field("resource", Text, "The Kubernetes resource that its device plugin offers. Required."),
        field("chips_per_node", COUNTS, "The counts that one pod may ask for. The greatest is a whole node. Required."),
        field("memory", Size, "The memory of one chip. Without it, fit is not checked."),
        field("node_selector", TEXT_MAP, "Node labels that select it on every platform."),
        field(
            "node_labels",
            Map(&List(&Map(&OneOrMore(&Scalar)))),
            "Labels that tell its model, by platform: a list of alternatives, each a map from key to values. `generic` serves platforms without their own.",
        ),
        field("platforms", List(&Choice(PLATFORMS)), "The platforms that have it. By default all."),
        field("description", Text, "A few words for `accelc chips`."),
        ALIASES,
        field(
            "variant",
            Bool,
            "It stands for several chips or for a server type, so `recommend` leaves it out. Not inherited.",
        ),
        field("unsupported", Text, "Why accelc knows the name and refuses it."),
        field("least_memory", Size, "The memory of the smallest chip that goes by this name, if they differ."),
        field("tflops", Number, "Dense peak TFLOPS in bf16, or fp16 where it has no bf16."),
        field("bandwidth", Number, "Peak memory bandwidth in GB/s."),
        field("price", Number, "The list price in US dollars for one chip-hour."),
        field("price_date", Text, "The day of that price."),
        field("ecosystem", Number, "An opinion of its software, from 0 to 1."),
        field(
            "precisions",
            List(&Choice(&["bf16", "fp16", "fp32", "fp8"])),
            "The precisions that it has. Unset, none is refused.",
        ),
        field("frameworks", TEXTS, "The frameworks known to run on it. Unset, any."),
        field("multi_node_chips", COUNTS, "The counts that each pod of several may ask for, if they differ."),
        field("processes_per_chip", Int(1, 64), "The devices that a program sees in one chip. Default 1."),
        field("one_pod_per_node", Bool, "The pods of one job must not share a node."),
        field("tolerations", TOLERATIONS, "Taints to tolerate, beside the one named after the resource."),
        field("env", TEXT_MAP, "Variables that every pod needs."),
        field("owned_env", TEXTS, "Variables that its device plugin sets, and a workload must not."),
        field("resources", Map(&Quantity), "Further resources that every pod needs."),
        field("host_memory", Size, "The `memory` of a workload that gives none."),
        field("host_ipc", Bool, "Pods need the node's IPC namespace."),
        field("capabilities", TEXTS, "Capabilities that pods need."),
        field("multi_node_env", TEXT_MAP, "Variables for pods on several nodes."),
        field("multi_node_resources", Map(&Quantity), "Resources for pods on several nodes."),
        field("share_kind", Text, "What a part of it is called, such as \"MIG profile\"."),
        field(
            "shares",
            Map(&Map(&Any)),
            "Its parts by name, each with `resource` and, where known, `memory` and `per_chip`.",
        ),
        field("gres", Text, "Its usual name as a Slurm resource."),
        field("apptainer_flag", Text, "The flag with which Apptainer passes it in."),
        field(
            "device_plugin",
            Choice(&["nvidia", "amd", "gaudi", "ascend", "neuron", "cambricon", "hygon", "enflame", "iluvatar"]),
            "The device plugin that `infra` emits for it.",
        ),
        field("unconfirmed", TEXTS, "The fields whose figures have not been checked against a primary source."),
        SOURCES,
    ]],
    blocks: &[&MOUNT, &TORUS, &MACHINE, &VOLCANO, &VLLM],
};

pub static MODEL: BlockSpec = BlockSpec {
    keyword: "model",
    name: Some("name"),
    doc: "A transformer's shape, for the checks of memory and parallelism. Fields win over what `config` gives.",
    fields: &[&[
        field("config", Text, "The path of a Hugging Face config.json to take the figures from."),
        field("parameters", Int(1, 1 << 53), "All weights, every expert included. Required without `config`."),
        field("layers", COUNT, "Its layers."),
        field("hidden", COUNT, "Its width."),
        field("heads", COUNT, "Attention heads."),
        field("kv_heads", COUNT, "Key and value heads. By default `heads`."),
        field("head_dim", COUNT, "The width of a head. By default `hidden` / `heads`."),
        field("context", COUNT, "The longest sequence, in tokens."),
        field("intermediate", COUNT, "The width of the MLP, or of one expert."),
        field("vocab", COUNT, "The size of its vocabulary."),
        field("experts", Int(0, INT32), "Its experts; 0 for a dense model."),
        field("precision", Choice(&["bf16", "fp16", "fp32"]), "What it is published in. Default \"bf16\"."),
        field(
            "hf_id",
            Text,
            "Its id on Hugging Face, which vLLM downloads. It is also a name for the model, and is not inherited as one.",
        ),
        SOURCES,
    ]],
    blocks: &[],
};
