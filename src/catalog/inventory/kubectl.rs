//! Reads the nodes and pods of a kubectl listing. Each is cut down as it is read: a listing can be hundreds of MiB.

use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::{sharing, slices};
use crate::base::data::{Data, lookup, upsert};
use crate::base::limits;
use crate::base::text::Text;
use crate::base::units;
use crate::catalog::{Allocation, Node};
use crate::kube::{names, resources};

#[derive(Default)]
pub struct Dump {
    pub nodes: Vec<ListedNode>,
    pub pods: Vec<BoundPod>,
}

pub struct ListedNode {
    pub name: Text,
    pub offers: Node,
    pub is_ready: bool,
    pub is_cordoned: bool,

    pub devices: Vec<Offered>,
}

#[derive(Default)]
pub struct Offered {
    pub resource: Text,
    pub capacity: u64,
    pub allocatable: u64,
    pub allocation: Option<Allocation>,
    /// How many pods take turns on each chip, if it is time-sliced.
    pub time_slices: Option<u64>,
    /// For a DRA driver, whose name is the `resource`: the product with hyphens for spaces, and the profile of a part.
    pub product: Option<Text>,
    pub profile: Option<Text>,
}

/// A pod that holds devices on a node.
pub struct BoundPod {
    /// Its namespace and name, by which it is known if it is listed twice.
    pub identity: Option<(Text, Text)>,
    pub node: Text,
    pub devices: Vec<(Text, u64)>,
}

/// Extended resources that are no chips, or that count the same chips again.
const NOT_CHIPS: [&str; 16] = [
    "gpumem",
    "gpucores",
    "rdma",
    "vpc.amazonaws.com",
    "networking.gke.io",
    "devices.kubevirt.io",
    "smarter-devices",
    "sriov",
    "hostdev",
    "mlnx",
    "scheduling.",
    "kubernetes.io/",
    "neuroncore",
    "neurondevice",
    "npu-core",
    "memory",
];

fn is_device(resource: &str) -> bool {
    resource.contains('/') && !NOT_CHIPS.iter().any(|part| resource.contains(part))
}

pub fn parse(text: &str) -> Result<Dump, String> {
    let documents: Vec<Listed> = if text.trim_start().starts_with('{') {
        serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(|error| error.to_string())?
    } else {
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_events: usize::MAX,
                max_nodes: usize::MAX,
                max_total_scalar_bytes: limits::INVENTORY_BYTES,
                max_documents: usize::MAX
            },
            with_snippet: false,
        };
        serde_saphyr::from_multiple_with_options(text, options)
            .map_err(|error| error.to_string().lines().next().unwrap_or_default().to_owned())?
    };
    let mut objects = Dump::default();
    let mut is_listing = false;
    let mut slices = Vec::new();
    let mut claimed = Vec::new();
    let mut pending: Vec<Listed> = documents.into_iter().rev().collect();
    while let Some(object) = pending.pop() {
        is_listing |= !matches!(object, Listed::Other);
        match object {
            Listed::List(items) => pending.extend(items.into_iter().rev()),
            Listed::Node(node) => objects.nodes.push(*node),
            Listed::Pod(pod) => objects.pods.extend(pod.map(|pod| *pod)),
            Listed::Slice(slice) => slices.push(*slice),
            Listed::Claim(results) => claimed.extend(results),
            Listed::Other => {}
        }
    }
    // Listings that were joined may have a node twice.
    let mut names = FxHashSet::default();
    objects.nodes.retain(|node| node.name.is_empty() || names.insert(node.name.clone()));
    slices::add(&mut objects, &slices, &claimed);
    if is_listing { Ok(objects) } else { Err("it has no nodes or pods".into()) }
}

#[derive(Deserialize)]
#[serde(from = "RawObject")]
enum Listed {
    List(Vec<Listed>),
    Node(Box<ListedNode>),
    Pod(Option<Box<BoundPod>>),
    Slice(Box<slices::DeviceList>),
    /// The devices that a claim was given.
    Claim(Vec<Data>),
    Other,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct RawObject {
    kind: Option<Text>,
    items: Option<Vec<Listed>>,
    metadata: Option<Metadata>,
    spec: Option<Spec>,
    status: Option<Status>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Metadata {
    name: Option<Text>,
    namespace: Option<Text>,
    labels: Data,
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "hami.io/node-nvidia-register")]
    hami_devices: Option<Text>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    unschedulable: Option<bool>,
    taints: Option<Vec<Data>>,
    node_name: Option<Text>,
    containers: Option<Vec<RawContainer>>,
    init_containers: Option<Vec<RawContainer>>,
    driver: Option<Text>,
    pool: Data,
    devices: Data,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct RawContainer {
    resources: Data,
    restart_policy: Option<Text>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Status {
    capacity: Data,
    allocatable: Data,
    conditions: Option<Vec<Condition>>,
    phase: Option<Text>,
    allocation: Data,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Condition {
    r#type: Option<Text>,
    status: Data,
}

impl From<RawObject> for Listed {
    fn from(raw: RawObject) -> Self {
        let metadata = raw.metadata.unwrap_or_default();
        let spec = raw.spec.unwrap_or_default();
        let status = raw.status.unwrap_or_default();
        // The items of the API's own NodeList and PodList have no kind.
        match (raw.items, raw.kind.as_deref()) {
            (Some(items), _) => Self::List(items),
            (None, Some(names::POD) | None) if spec.containers.is_some() => {
                Self::Pod(pod(metadata, spec, &status).map(Box::new))
            }
            (None, Some("ResourceSlice") | None) if spec.driver.is_some() => {
                Self::Slice(Box::new(slices::DeviceList {
                    driver: spec.driver.unwrap_or_default(),
                    node: spec.node_name.unwrap_or_default(),
                    pool: spec.pool,
                    devices: spec.devices,
                }))
            }
            (None, Some("ResourceClaim")) => Self::Claim(status.allocation.at("devices.results").items().to_vec()),
            (None, Some("Node")) => Self::Node(Box::new(node(metadata, spec, &status))),
            (None, kind) if !status.allocatable.is_empty() || (kind.is_none() && !status.capacity.is_empty()) => {
                Self::Node(Box::new(node(metadata, spec, &status)))
            }
            _ => Self::Other,
        }
    }
}

fn amount(quantity: &Data) -> Option<u64> {
    units::parse_size(&quantity.scalar()?)
}

fn node(metadata: Metadata, spec: Spec, status: &Status) -> ListedNode {
    let allocatable = if status.allocatable.is_empty() { &status.capacity } else { &status.allocatable };
    let capacity = if status.capacity.is_empty() { allocatable } else { &status.capacity };
    let devices =
        capacity.entries().iter().filter(|(resource, _)| is_device(resource)).filter_map(|(resource, quantity)| {
            let capacity = amount(quantity).filter(|capacity| (1..=1_000_000).contains(capacity))?;
            Some(Offered {
                resource: resource.clone(),
                capacity,
                allocatable: amount(allocatable.get(resource)).unwrap_or(0).min(capacity),
                ..Offered::default()
            })
        });
    let labels = metadata.labels.entries().iter().filter_map(|(key, value)| Some((key.clone(), value.scalar()?)));
    let quantity = |(resource, quantity): &(Text, Data)| {
        Some((resource.clone(), resources::amount(resource, &quantity.scalar()?)?))
    };
    let mut taints = spec.taints.unwrap_or_default();
    taints.retain(|taint| taint.get("effect").text() != Some("PreferNoSchedule"));
    for taint in &mut taints {
        taint.remove("timeAdded");
    }
    let is_tainted = |key: &str| taints.iter().any(|taint| taint.get("key").text() == Some(key));
    let ready = status.conditions.iter().flatten().find(|condition| condition.r#type.as_deref() == Some("Ready"));
    let mut node = ListedNode {
        name: metadata.name.unwrap_or_default(),
        is_ready: ready
            .is_none_or(|ready| ready.status.scalar().is_some_and(|status| status.eq_ignore_ascii_case("true"))),
        is_cordoned: spec.unschedulable == Some(true) || is_tainted("node.kubernetes.io/unschedulable"),
        devices: devices.collect(),
        offers: Node {
            labels: labels.collect(),
            taints,
            resources: allocatable.entries().iter().filter_map(quantity).collect(),
            is_listed: true,
        },
    };
    sharing::count_real_chips(&mut node, metadata.annotations.hami_devices.as_deref());
    node
}

/// The devices that the scheduler counts for a pod: those of its containers and sidecars, or of its largest init
/// container.
fn pod(metadata: Metadata, spec: Spec, status: &Status) -> Option<BoundPod> {
    let node = spec.node_name.filter(|_| !matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")))?;
    let (sidecars, inits): (Vec<_>, Vec<_>) =
        spec.init_containers.into_iter().flatten().partition(|init| init.restart_policy.as_deref() == Some("Always"));
    let mut devices: Vec<(Text, u64)> = Vec::new();
    let together = spec.containers.into_iter().flatten().chain(sidecars).map(|container| (container, true));
    for (container, adds) in together.chain(inits.into_iter().map(|init| (init, false))) {
        let limits = container.resources.get("limits");
        let requests = container.resources.get("requests");
        let only_requested = requests.entries().iter().filter(|(resource, _)| limits.get(resource).is_empty());
        for (resource, quantity) in
            limits.entries().iter().chain(only_requested).filter(|(resource, _)| is_device(resource))
        {
            let so_far = lookup(&devices, resource).copied().unwrap_or(0);
            let count = amount(quantity).unwrap_or(0).min(1_000_000);
            upsert(&mut devices, resource.clone(), if adds { so_far + count } else { so_far.max(count) });
        }
    }
    let identity = metadata.name.map(|name| (metadata.namespace.unwrap_or_default(), name));
    (!devices.is_empty()).then_some(BoundPod { identity, node, devices })
}
