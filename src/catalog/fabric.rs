//! The `fabric` block: a fast network between nodes, and what a pod needs to use it.

use super::mount::{self};
use super::{Machine, Network, Platform};
use crate::base::data::{Data, lookup, map, override_all, upsert};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::text::{Text, is_identifier, shown, text};
use crate::kube::names::{self, check_key};
use crate::kube::{Claim, Needs, Overrides, Source, Variables, capability, quote};
use crate::lang::schema::{BlockSpec, Form, Key, List, Map, Record, Type, keys};

const UCX: &str = "UCX";
const NO_TRANSPORT: &str = "none";

keys! {
    static FIELDS;
    DESCRIPTION: Text = "description", Form::TEXT, "A few words about it.";
    RESOURCES: Map = "resources", Form::map(&Type::Quantity),
        "Resources for each pod. `null` removes an inherited one.";
    CHIP_RESOURCES: Map = "chip_resources", Form::map(&Type::Int(1, 64)),
        "Resources for each chip of a pod, up to what its machine is known to have.";
    DEVICES: Text = "devices", Form::TEXT, "A resource of which each pod takes all that its machine has.";
    CLAIMS: Map = "claims", Form::map(&Type::Int(1, 32)), "Devices that each pod claims, by device class.";
    ATTACHMENTS: List = "attachments", Form::TEXTS,
        "The networks that a pod joins: Multus attachments or, with `first_interface`, GKE's networks.";
    FIRST_INTERFACE: u64 = "first_interface", Form::integer(1, 64),
        "Marks a fabric of GKE's: the number of the pod's first further interface.";
    RDMA: bool = "rdma", Form::FLAG, "GKE's networks for it are in RDMA mode.";
    GBPS: f64 = "gbps", Form::NUMBER, "Gigabits a second for one node. By default the machine's.";
    CAPABILITIES: List = "capabilities", Form::TEXTS, "Linux capabilities for the main container.";
    HOST_NETWORK: bool = "host_network", Form::FLAG, "Pods must use their node's network.";
    PRIVILEGED: bool = "privileged", Form::FLAG, "The main container must be privileged to open its devices.";
    ANNOTATIONS: Map = "annotations", Form::TEXT_MAP, "Annotations for each pod.";
    PLATFORMS: List = "platforms", Form::list(&Type::Choice(Platform::names)),
        "The platforms that have it. By default all.";
    WHOLE_NODES: bool = "whole_nodes", Form::FLAG, "Only a pod that has all chips of its node can use it.";
    DIVISIBLE: bool = "divisible", Form::FLAG,
        "A service's pod on part of a node can use it all the same, with its chips' share of the `devices`.";
    TRANSPORT: Text = "transport", Form::word(|| vec![UCX, "LIBFABRIC", NO_TRANSPORT]),
        "The backend by which NIXL sends a KV cache over it. Default \"UCX\".";
    INSTALLERS: List = "installers", Form::TEXTS, "What the cluster's owner must install, which `infra` names.";
    IMAGE_NEEDS: Text = "image_needs", Form::TEXT,
        "What the image must bring, because the node does not. Its `source` is then the image's too.";
    NETWORK_PROFILE: Text = "network_profile", Form::TEXT, "The accelerator network profile of a GKE node pool.";
    NODE_LABELS: Map = "node_labels", Form::TEXT_MAP, "Labels that a GKE node pool needs for it.";
    HUGE_PAGES: u64 = "huge_pages", Form::COUNT, "The pages of 2 MiB that each node of a GKE node pool needs for it.";
    SOURCES: Map = "sources", Form::TEXT_MAP, "Where all this comes from.";
}

keys! {
    static PROGRAM_FIELDS;
    ENV: Map = "env", Form::TEXT_MAP, "Variables for the program.";
    SOURCE: Text = "source", Form::TEXT, "A script that bash sources before the program starts.";
    LIBRARY_PATH: Text = "library_path", Form::TEXT,
        "A folder that is put in front of the image's own `LD_LIBRARY_PATH`.";
}

static SLURM: BlockSpec = BlockSpec {
    keyword: "slurm",
    doc: "What the fabric gives a job on Slurm, in place of its own variables, mounts and script.",
    fields: &[PROGRAM_FIELDS],
    blocks: &[&mount::BLOCK],
    ..BlockSpec::EMPTY
};

/// `sidecar` is the block that workloads have too.
pub fn block(sidecar: &'static BlockSpec) -> BlockSpec {
    BlockSpec {
        keyword: "fabric",
        name: Some("name"),
        doc: "A fast network between nodes, which `network` can name. Only the main container gets its mounts.",
        fields: vec![FIELDS, PROGRAM_FIELDS].leak(),
        blocks: vec![&mount::BLOCK, sidecar, &SLURM].leak(),
        ..BlockSpec::EMPTY
    }
}

#[derive(Debug)]
pub struct Fabric {
    pub name: Text,
    /// The fabrics that it extends, and last itself.
    pub lineage: Vec<Text>,
    pub description: Text,
    pub platforms: Vec<Platform>,
    pub whole_nodes: bool,
    pub is_divisible: bool,
    transport: Text,
    pub gbps: Option<f64>,
    pub attachments: Vec<Text>,
    pub first_interface: Option<u64>,
    pub is_rdma: bool,
    pub installers: Vec<Text>,
    pub image_needs: Option<Text>,
    pub network_profile: Option<Text>,
    pub node_labels: Vec<(Text, Text)>,
    pub huge_pages: Option<u64>,
    pub sources: Vec<(Text, Text)>,
    devices: Option<Text>,
    resources: Overrides,
    chip_resources: Vec<(Text, u64)>,
    claims: Vec<(Text, u64)>,
    /// What does not depend on the machine.
    on_kubernetes: Needs,
    pub on_slurm: Needs,
}

impl Fabric {
    /// `parts` is what its `mount` and `sidecar` blocks give.
    pub(super) fn read(record: &Record, lineage: Vec<Text>, parts: Needs, report: &Reporter) -> Self {
        if Network::is_reserved(&record.name) {
            let message = format!("a fabric cannot be called {}: `network` has that word already", shown(&record.name));
            report.push(Diagnostic::new(Code::InvalidName, record.name.span, message).help("give it another name"));
        }
        for (name, entry) in
            record.entries(RESOURCES).chain(record.entries(CHIP_RESOURCES)).chain(record.entries(ANNOTATIONS))
        {
            report.check(check_key(name, entry.key, "a resource or an annotation"));
        }
        for name in record.texts_at(ATTACHMENTS).filter(|name| name.is_empty() || name.contains([',', ' ', '"'])) {
            let error =
                Diagnostic::new(Code::InvalidName, name.span, format!("{} is no name for a network", shown(&name)));
            report.push(error.help("give each name as an item of its own"));
        }
        let counts = |key: Key<Map>| -> Vec<(Text, u64)> {
            record.entries(key).filter_map(|(name, entry)| Some((name.clone(), entry.value.as_amount()?))).collect()
        };
        let mut on_kubernetes = for_program(record, report);
        on_kubernetes.add(&parts);
        on_kubernetes.host_network = record.is_on(HOST_NETWORK);
        on_kubernetes.is_privileged = record.is_on(PRIVILEGED);
        on_kubernetes.on_pod.annotations = record.text_map(ANNOTATIONS);
        on_kubernetes.capabilities =
            record.texts_at(CAPABILITIES).filter_map(|name| report.ok(capability(&name))).collect();
        let on_slurm = match record.block(&SLURM) {
            Some(block) => Needs { mounts: mount::of_hosts(block, report), ..for_program(block, report) },
            None => {
                let of_hosts = parts.own_mounts.into_iter().filter(|mount| matches!(mount.source, Source::Host(_)));
                Needs { mounts: of_hosts.collect(), ..for_program(record, report) }
            }
        };
        Self {
            name: record.name.value.clone(),
            lineage,
            description: record.value(DESCRIPTION).unwrap_or_default(),
            platforms: record.texts(PLATFORMS).iter().filter_map(|name| Platform::named(name)).collect(),
            whole_nodes: record.is_on(WHOLE_NODES),
            is_divisible: record.is_on(DIVISIBLE),
            transport: record.value(TRANSPORT).unwrap_or(UCX.into()),
            gbps: record.value(GBPS).filter(|&gbps| gbps > 0.0),
            attachments: record.texts(ATTACHMENTS),
            first_interface: record.value(FIRST_INTERFACE),
            is_rdma: record.is_on(RDMA),
            installers: record.texts(INSTALLERS),
            image_needs: record.value(IMAGE_NEEDS),
            network_profile: record.value(NETWORK_PROFILE),
            node_labels: record.text_map(NODE_LABELS),
            huge_pages: record.value(HUGE_PAGES),
            sources: record.text_map(SOURCES),
            devices: record.value(DEVICES),
            resources: record
                .entries(RESOURCES)
                .map(|(name, entry)| (name.clone(), entry.value.as_text().cloned()))
                .collect(),
            chip_resources: counts(CHIP_RESOURCES),
            claims: counts(CLAIMS),
            on_kubernetes,
            on_slurm,
        }
    }

    /// Whether the two are one network, one or both of them adjusted.
    pub fn is_kin_of(&self, other: &Self) -> bool {
        self.lineage.iter().any(|name| other.lineage.contains(name))
    }

    /// Whether NIXL can use it at all. Some are made only for NCCL.
    pub fn carries_caches(&self) -> bool {
        self.transport != NO_TRANSPORT
    }

    /// The backend that NIXL must be told to use, where its default would not do.
    pub fn nixl_backend(&self) -> Option<&Text> {
        Some(&self.transport).filter(|name| self.carries_caches() && *name != UCX)
    }

    /// The resource whose count only a machine can tell.
    pub fn counted_device(&self) -> Option<&Text> {
        self.devices.as_ref().filter(|name| lookup(&self.resources, name).is_none())
    }

    /// The networks of a node with this many chips. One of GKE's has at most one for each chip.
    pub fn networks(&self, chips: u64) -> &[Text] {
        let most = if self.first_interface.is_some() { chips as usize } else { usize::MAX };
        &self.attachments[..self.attachments.len().min(most)]
    }

    /// What a pod with this many chips needs on Kubernetes. One that has its node's own network joins no other.
    pub fn needs(&self, chips: u64, machine: Option<&Machine>, has_host_network: bool) -> Needs {
        let mut needs = self.on_kubernetes.clone();
        let share = |name: &Text| {
            let all = machine?.for_pods(name)?;
            let part = all.saturating_mul(chips).checked_div(machine?.chips).filter(|_| self.is_divisible);
            Some((name.clone(), part.unwrap_or(all).max(1).min(all)))
        };
        let counted = self.counted_device().and_then(share);
        let most = |name: &str| machine.and_then(|machine| machine.for_pods(name)).unwrap_or(u64::MAX);
        let of_chips = self.chip_resources.iter().map(|(name, each)| (name.clone(), most(name).min(each * chips)));
        needs.resources = counted.into_iter().chain(of_chips).map(|(name, count)| (name, text!("{count}"))).collect();
        override_all(&mut needs.resources, self.resources.iter().cloned());
        for (index, (class, count)) in self.claims.iter().enumerate() {
            needs.claims.push(Claim::of_class(text!("fabric-{index}"), class.clone(), *count));
        }
        let networks = if has_host_network { &[] } else { self.networks(chips) };
        let annotations = &mut needs.on_pod.annotations;
        match self.first_interface {
            _ if networks.is_empty() => {}
            None => upsert(annotations, names::ATTACHMENTS.into(), networks.join(",").into()),
            Some(first) => {
                let interface = |(number, network): (u64, &Text)| {
                    let name = format!("eth{number}");
                    map! { "interfaceName" => name, "network" => network }
                };
                let all: Data = [(0, &Text::new_static("default"))]
                    .into_iter()
                    .chain((first..).zip(networks))
                    .map(interface)
                    .collect();
                upsert(annotations, "networking.gke.io/default-interface".into(), "eth0".into());
                upsert(
                    annotations,
                    names::GKE_INTERFACES.into(),
                    serde_json::to_string(&all).unwrap_or_default().into(),
                );
            }
        }
        needs
    }
}

/// Its variables, and the shell text that must run before the program.
fn for_program(record: &Record, report: &Reporter) -> Needs {
    for (name, entry) in record.entries(ENV).filter(|(name, _)| !is_identifier(name)) {
        report.push(Diagnostic::new(
            Code::InvalidName,
            entry.key,
            format!("{} is not a valid name for a variable", shown(name)),
        ));
    }
    let quoted = |key: Key<Text>| record.value(key).map(|path| quote::word(&path));
    let library = quoted(LIBRARY_PATH)
        .map(|folder| format!("export LD_LIBRARY_PATH={folder}\"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\"\n"));
    // Without the node's script the program would run over TCP. An image may have its settings in another form.
    let source = quoted(SOURCE).map(|path| match record.may_have(IMAGE_NEEDS) {
        true => format!("if : <{path}; then source {path}; fi\n"),
        false => format!(": <{path} || exit\nsource {path}\n"),
    });
    let prelude: String = library.into_iter().chain(source).collect();
    Needs {
        env: Variables::of(&record.text_map(ENV)),
        prelude: (!prelude.is_empty()).then(|| prelude.into()),
        ..Needs::default()
    }
}
