//! The fields of an `accelerator` block, in which the standard library is written.

use crate::base::choice::Named;
use crate::base::library;
use crate::base::text::Text;
use crate::catalog::{Platform, Precision, machine, mount, torus, volcano};
use crate::lang::schema::{BlockSpec, Form, List, Map, Type, keys};

keys! {
    pub static FIELDS;
    VENDOR: Text = "vendor", Form::TEXT, "Who makes it, as `self.vendor` gives it. Required.";
    RESOURCE: Text = "resource", Form::TEXT, "The Kubernetes resource that its device plugin offers. Required.";
    CHIPS_PER_NODE: List = "chips_per_node", Form::one_or_more(&Type::Int(1, 4_096)),
        "The counts that one pod may ask for. The greatest is a whole node. Required.";
    MEMORY: u64 = "memory", Form::SIZE, "The memory of one chip. Without it, fit is not checked.";
    NODE_SELECTOR: Map = "node_selector", Form::TEXT_MAP, "Node labels that select it on every platform.";
    NODE_LABELS: Map = "node_labels", Form::map(&Type::List(&Type::Map(&Type::OneOrMore(&Type::Scalar)))),
        "Labels that tell its model, by platform: a list of alternatives, each a map from key to values. `generic` \
         serves platforms without their own.";
    NODE_HINTS: Map = "node_hints", Form::TEXT_MAP,
        "Labels that tell it on the nodes that have them. Since not all do, pods never select them.";
    PLATFORMS: List = "platforms", Form::list(&Type::Choice(Platform::names)),
        "The platforms that have it. By default all.";
    DESCRIPTION: Text = "description", Form::TEXT, "A few words for `accelc chips`.";
    ALIASES: List = "aliases", Form::TEXTS, "Other names for it. They are not inherited.";
    VARIANT: bool = "variant", Form::FLAG,
        "It stands for several chips or for a server type, so `recommend` leaves it out. Not inherited.";
    UNSUPPORTED: Text = "unsupported", Form::TEXT, "Why accelc knows the name and refuses it.";
    LEAST_MEMORY: u64 = "least_memory", Form::SIZE,
        "The memory of the smallest chip that goes by this name, if they differ.";
    TFLOPS: f64 = "tflops", Form::NUMBER, "Dense peak TFLOPS in bf16, or fp16 where it has no bf16.";
    FP8_TFLOPS: f64 = "fp8_tflops", Form::NUMBER, "Dense peak TFLOPS in fp8.";
    FP4_TFLOPS: f64 = "fp4_tflops", Form::NUMBER, "Dense peak TFLOPS in floats of four bits.";
    UTILIZATION: f64 = "utilization", Form::NUMBER,
        "The part of `tflops` that your own training reaches. Unset, it follows from the model and the kernels.";
    INFERENCE_ONLY: bool = "inference_only", Form::FLAG, "`recommend` does not offer it for training.";
    LINK: f64 = "link", Form::NUMBER, "GB/s in one direction from one chip to the others of its node or slice.";
    LINKED_NODES: u64 = "linked_nodes", Form::COUNT, "How many nodes that link joins, if it leaves the node.";
    CAPABILITY: f64 = "capability", Form::NUMBER, "NVIDIA's compute capability.";
    ARCHITECTURE: Text = "architecture", Form::word(|| vec!["amd64", "arm64"]), "The CPU of its nodes.";
    SOLD_WITH_FABRIC: bool = "sold_with_fabric", Form::FLAG,
        "Its nodes usually have a fast network, so a job of several is warned when it has none.";
    OWN_NETWORK: bool = "own_network", Form::FLAG,
        "The chips have network ports of their own, so a job of several nodes needs no fabric beside them.";
    MOST_PER_NODE: Map = "most_per_node", Form::map(&Type::Int(1, 4_096)),
        "The most chips on one node, for each platform that allows fewer than others.";
    LISTED_AS: Text = "listed_as", Form::TEXT, "The alias under which `accelc chips` shows it. Not inherited.";
    DEVICE_CLASS: Text = "device_class", Form::TEXT, "Its DRA driver, which is also its device class.";
    SHARE_CLASS: Text = "share_class", Form::TEXT, "The device class of its parts.";
    DEVICE_MODEL: Text = "device_model", Form::TEXT,
        "The attribute in which that driver names the product, as its node label does.";
    DEVICE_GROUP: Text = "device_group", Form::TEXT,
        "The attribute that connected devices share, with N for their number.";
    HAMI_RESOURCE: Text = "hami_resource", Form::TEXT, "Its resource under HAMi, if that is not `resource`.";
    HAMI_MEMORY: Text = "hami_memory", Form::TEXT, "The resource under which HAMi hands out its memory, in MiB.";
    RAY_RESOURCE: Text = "ray_resource", Form::TEXT, "Ray's name for it, where KubeRay does not tell Ray by itself.";
    BANDWIDTH: f64 = "bandwidth", Form::NUMBER, "Peak memory bandwidth in GB/s.";
    PRICE: f64 = "price", Form::NUMBER, "The list price in US dollars for one chip-hour.";
    PRICE_DATE: Text = "price_date", Form::TEXT, "The day of that price.";
    ECOSYSTEM: f64 = "ecosystem", Form::NUMBER, "An opinion of its software, from 0 to 1.";
    PRECISIONS: List = "precisions", Form::list(&Type::Choice(Precision::names)),
        "The precisions that it has. Unset, none is refused.";
    FRAMEWORKS: List = "frameworks", Form::TEXTS, "The frameworks known to run on it. Unset, any.";
    MULTI_NODE_CHIPS: List = "multi_node_chips", Form::one_or_more(&Type::Int(1, 4_096)),
        "The counts that each pod of several may ask for, if they differ.";
    PROCESSES_PER_CHIP: u64 = "processes_per_chip", Form::integer(1, 64),
        "The devices that a program sees in one chip. Default 1.";
    ONE_POD_PER_NODE: bool = "one_pod_per_node", Form::FLAG, "The pods of one job must not share a node.";
    TOLERATIONS: List = "tolerations", Form::MAPS, "Taints to tolerate, beside the one named after the resource.";
    ENV: Map = "env", Form::TEXT_MAP, "Variables that every pod needs.";
    OWNED_ENV: List = "owned_env", Form::TEXTS, "Variables that its device plugin sets, and a workload must not.";
    RESOURCES: Map = "resources", Form::map(&Type::Quantity), "Further resources that every pod needs.";
    HOST_MEMORY: u64 = "host_memory", Form::SIZE, "The `memory` of a workload that gives none.";
    HOST_IPC: bool = "host_ipc", Form::FLAG, "Pods need the node's IPC namespace.";
    CAPABILITIES: List = "capabilities", Form::TEXTS, "Capabilities that pods need.";
    MULTI_NODE_ENV: Map = "multi_node_env", Form::TEXT_MAP, "Variables for pods on several nodes.";
    MULTI_NODE_RESOURCES: Map = "multi_node_resources", Form::map(&Type::Quantity),
        "Resources for pods on several nodes.";
    SHARE_KIND: Text = "share_kind", Form::TEXT, "What a part of it is called, such as \"MIG profile\".";
    SHARES: Map = "shares", Form::map(&Type::Map(&Type::Any)),
        "Its parts by name, each with `resource` and, where known, `memory` and `per_chip`.";
    GRES: Text = "gres", Form::TEXT, "Its usual name as a Slurm resource.";
    APPTAINER_FLAG: Text = "apptainer_flag", Form::TEXT, "The flag with which Apptainer passes it in.";
    USER_GROUP: Text = "user_group", Form::TEXT, "The node's group that a user other than root needs to open it.";
    DEVICE_PLUGIN: Text = "device_plugin", Form::word(library::device_plugins),
        "The device plugin that `infra` emits for it.";
    UNCONFIRMED: List = "unconfirmed", Form::TEXTS,
        "The fields whose figures have not been checked against a primary source.";
    SOURCES: Map = "sources", Form::TEXT_MAP, "Where the figures come from, by field or subject.";
}

/// `engines` are the blocks that say how each engine runs on a chip.
pub fn block(engines: impl Iterator<Item = &'static BlockSpec>) -> BlockSpec {
    let own = [&mount::BLOCK, &torus::BLOCK, &machine::BLOCK, &volcano::BLOCK];
    BlockSpec {
        keyword: "accelerator",
        name: Some("name"),
        doc: "A chip. One that extends another is also accepted where a workload asks for that other.",
        fields: vec![FIELDS].leak(),
        blocks: own.into_iter().chain(engines).collect::<Vec<_>>().leak(),
        ..BlockSpec::EMPTY
    }
}
