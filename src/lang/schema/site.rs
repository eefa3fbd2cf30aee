//! The fields of clusters.

use super::Type::{Bool, Choice, Cpu, Int, Map, Number, OneOrMore, Size, Text, Topology};
use super::{BlockSpec, COUNT, FieldSpec, INT32, PLATFORMS, TEXT_MAP, TOLERATIONS, field};

const DEFAULTS: FieldSpec = field("defaults", Text, "A template whose fields lie beneath those of whatever runs here.");

static POOL: BlockSpec = BlockSpec {
    keyword: "pool",
    name: Some("name"),
    doc: "Nodes that are alike.",
    fields: &[&[
        field("accelerator", Text, "Their chip, or a TPU slice name. Required."),
        field("nodes", COUNT, "How many nodes there are, or can be. For TPUs, the hosts of one slice. Default 1."),
        field("chips", COUNT, "The chips of all nodes, in place of `nodes`."),
        field("chips_per_node", COUNT, "The chips of each node. By default the most that the chip's servers hold."),
        field("topology", Topology, "The shape of each TPU slice."),
        field("slices", COUNT, "How many such slices there are. Default 1."),
        field("share", Text, "The MIG profile or vNPU template that every chip is split into."),
        field("cpu", Cpu, "The cores that pods can have on each node."),
        field("memory", Size, "The memory that pods can have on each node."),
        field("price", Number, "US dollars for one chip-hour; for a CPU pool, one node-hour."),
        field("spot", Bool, "They are spot capacity."),
        field("reservation", Text, "The reservation that they belong to."),
        field("resource", Text, "The site's own name for the chip's resource."),
        field(
            "node_selector",
            TEXT_MAP,
            "The site's own labels for these nodes, in place of those that tell the chip's model.",
        ),
        field("tolerations", TOLERATIONS, "What pods must tolerate to run here."),
        field("queue", Text, "The Slurm partition."),
        field("gres", Text, "The Slurm resource, without its count, such as \"gpu:a100\"."),
        field(
            "provision",
            Choice(&["node-pool", "queued-resource"]),
            "What `infra` makes of a TPU pool. Queued resources are VMs outside GKE, and take no jobs.",
        ),
        field("autoscale", Bool, "On GKE, grow from `min_nodes` to the pool's size on demand."),
        field(
            "min_nodes",
            Int(0, INT32),
            "The least that an autoscaled pool keeps. Default 0. It implies `autoscale`.",
        ),
        field("machine_type", Text, "The GKE machine type, where the standard library has none or you want another."),
        field("placement_policy", Text, "The workload policy of a multi-host tpu7x pool."),
        field(
            "mig_strategy",
            Choice(&["none", "single", "mixed"]),
            "How NVIDIA's plugin offers MIG devices. By default mixed if anything uses `share`.",
        ),
        DEFAULTS,
    ]],
    blocks: &[],
};

static QUEUE: BlockSpec = BlockSpec {
    keyword: "queue",
    name: Some("name"),
    doc: "A Kueue queue.",
    fields: &[&[
        field("namespace", Text, "The namespace whose workloads may use it. Default \"default\"."),
        field(
            "quota",
            Map(&Int(0, INT32)),
            "Chips that it may hold at once, by pool; for a CPU pool, cores. By default all of every pool.",
        ),
    ]],
    blocks: &[],
};

pub static CLUSTER: BlockSpec = BlockSpec {
    keyword: "cluster",
    name: Some("name"),
    doc: "A place where workloads can run. With any in scope, each workload must fit a pool.",
    fields: &[&[
        field("scheduler", Choice(&["kubernetes", "slurm"]), "Default \"kubernetes\"."),
        field("platform", Choice(PLATFORMS), "Whose node labels it has."),
        field("project", Text, "The Google Cloud project, for `infra`."),
        field("zone", Text, "The Google Cloud zone of its nodes, for `infra`."),
        field("location", Text, "The region of a regional GKE cluster. By default `zone`."),
        field("region", Text, "A name of your choice, for `placement`."),
        field("datasets", OneOrMore(&Text), "The datasets that it holds, for `placement`."),
        field("account", Text, "The Slurm account."),
        field(
            "container",
            Choice(&["none", "apptainer", "pyxis"]),
            "How Slurm runs an image. Default \"none\": it does not.",
        ),
        field("inventory", Text, "A file of `kubectl get nodes,pods -A -o json`, to read pools from."),
        field(
            "volcano",
            Bool,
            "Volcano schedules its Ascend chips, so `infra` sets the device plugin up for that. By default, if a workload needs it.",
        ),
        DEFAULTS,
    ]],
    blocks: &[&POOL, &QUEUE],
};
