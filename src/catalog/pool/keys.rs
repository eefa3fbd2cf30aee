//! The fields of a `pool` block.

use crate::base::choice::choices;
use crate::base::text::Text;
use crate::base::units::Topology;
use crate::catalog::Allocation;
use crate::lang::schema::{BlockSpec, Form, List, Map, Type, keys};

keys! {
    pub static FIELDS;
    ACCELERATOR: Text = "accelerator", Form::TEXT,
        "Their chip, or a TPU slice name. Required without a known `machine_type`.";
    NODES: u64 = "nodes", Form::COUNT,
        "How many nodes there are, or can be. For TPUs, the hosts of one slice. Default 1.";
    CHIPS: u64 = "chips", Form::COUNT, "The chips of all nodes, in place of `nodes`.";
    CHIPS_PER_NODE: u64 = "chips_per_node", Form::COUNT,
        "The chips of each node. By default the most that the chip's servers hold.";
    TOPOLOGY: Topology = "topology", Form::TOPOLOGY, "The shape of each TPU slice.";
    SLICES: u64 = "slices", Form::COUNT, "How many such slices there are. Default 1.";
    SHARE: Text = "share", Form::TEXT, "The MIG profile or vNPU template that every chip is split into.", OnKubernetes;
    CPU: u64 = "cpu", Form::CORES, "The cores that pods can have on each node.";
    MEMORY: u64 = "memory", Form::SIZE, "The memory that pods can have on each node.";
    PRICE: f64 = "price", Form::NUMBER, "US dollars for one chip-hour; for a CPU pool, one node-hour.";
    SPOT: bool = "spot", Form::FLAG, "They are spot capacity.", OnKubernetes;
    FLEX_START: bool = "flex_start", Form::FLAG,
        "They are GKE's flex-start capacity. It implies `autoscale`.", OnKubernetes;
    RESERVATION: Text = "reservation", Form::TEXT, "The reservation that they belong to.";
    RESOURCE: Text = "resource", Form::TEXT, "The site's own name for the chip's resource.", OnKubernetes;
    NODE_SELECTOR: Map = "node_selector", Form::TEXT_MAP,
        "The site's own labels for these nodes, in place of those that tell the chip's model.", OnKubernetes;
    TOLERATIONS: List = "tolerations", Form::MAPS, "What pods must tolerate to run here.", OnKubernetes;
    QUEUE: Text = "queue", Form::TEXT, "The Slurm partition.", OnSlurm;
    GRES: Text = "gres", Form { ty: Type::Scalar, ..Form::TEXT },
        "The Slurm resource, without its count, such as \"gpu:a100\". `false` says that the site hands out whole \
         nodes, and wants no `--gres`.", OnSlurm;
    MAX_TIME: u64 = "max_time", Form::DURATION,
        "The partition's time limit. A longer job is an error, or with `resume` runs in pieces.", OnSlurm;
    PROVISION: Provision = "provision", Form::CHOICE,
        "What `infra` makes of a TPU pool. Queued resources are VMs outside GKE, and take no jobs.";
    AUTOSCALE: bool = "autoscale", Form::FLAG,
        "On GKE, grow from `min_nodes` to the pool's size on demand.", OnKubernetes;
    MIN_NODES: u64 = "min_nodes", Form::AMOUNT,
        "The least that an autoscaled pool keeps. Default 0. It implies `autoscale`.", OnKubernetes;
    MACHINE_TYPE: Text = "machine_type", Form::TEXT,
        "Their machine, which gives the chip, the size of a node and the price. Beside `accelerator` it may be one \
         that is not known.";
    NETWORK: Text = "network", Form::TEXT, "The `network` of whatever runs here, unless that names its own.";
    ALLOCATION: Allocation = "allocation", Form::CHOICE,
        "How their chips are handed out. By default as in the cluster.", OnKubernetes;
    PLACEMENT_POLICY: Text = "placement_policy", Form::TEXT, "The workload policy of a multi-host tpu7x pool.";
    MIG_STRATEGY: MigStrategy = "mig_strategy", Form::CHOICE,
        "How NVIDIA's plugin offers MIG devices. By default mixed if anything uses `share`.";
    DEFAULTS: Text = "defaults", Form::TEXT, "A template whose fields lie beneath those of whatever runs here.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "pool",
    name: Some("name"),
    doc: "Nodes that are alike.",
    fields: &[FIELDS],
    alternatives: &[&[CHIPS.name, NODES.name, TOPOLOGY.name]],
    ..BlockSpec::EMPTY
};

choices! { pub enum Provision { NodePool = "node-pool", QueuedResource = "queued-resource" } }

choices! { pub enum MigStrategy { None = "none", Single = "single", Mixed = "mixed" } }
