//! A workload that has passed every check. Later phases can be handed nothing else.

pub mod fields;

use std::sync::Arc;

use crate::base::choice::choices;
use crate::base::data::Data;
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::base::value::Reference;
use crate::catalog::{Chip, Platform, Precision, Runtime, Selector, Shape, Share};
use crate::estimate::{Fit, Training};
use crate::resolve::kinds::KindSpec;

pub type Pairs = Vec<(Text, Text)>;
/// Entries that are set, or with `None` removed from what accelc would write.
pub type Overrides = Vec<(Text, Option<Text>)>;

#[derive(Debug)]
pub struct Workload {
    pub name: Spanned<Text>,
    /// The name with the suffix of `--run`.
    pub object_name: Text,
    pub namespace: Option<Text>,
    pub kind: &'static KindSpec,
    pub labels: Overrides,
    pub annotations: Overrides,
    pub queue: Option<Text>,
    pub retries: u64,
    pub timeout: Option<u64>,
    pub keep: Option<u64>,
    pub object_patch: Option<Spanned<Data>>,
    pub service_patch: Option<Spanned<Data>>,
    /// One for each role, or one without a role.
    pub groups: Vec<Group>,
    pub serving: Option<Box<Serving>>,
    pub batch: Option<Box<Batch>>,
    pub placed: Option<Placed>,
}

#[derive(Debug, Clone)]
pub struct Placed {
    pub cluster: Text,
    pub why: String,
}

/// Pods that are alike.
#[derive(Debug)]
pub struct Group {
    pub role: Option<Text>,
    pub hardware: Hardware,
    pub framework: Framework,
    pub main: Program,
    /// Init containers and sidecars, in the order in which they start.
    pub helpers: Vec<Helper>,
    pub mounts: Vec<Mount>,
    pub pod: PodSettings,
    pub training: Option<Box<Training>>,
    pub rank_table: Vec<Server>,
    /// The chips of one logical super-pod.
    pub super_pod_block: Option<u64>,
    pub fit: Option<Fit>,
}

#[derive(Debug)]
pub struct Hardware {
    pub chip: Arc<Chip>,
    pub shape: Shape,
    pub share: Option<Share>,
    pub platform: Option<Platform>,
    pub selector: Selector,
    pub requests: Pairs,
    pub limits: Pairs,
    pub pool: Option<Text>,
    pub price: Option<Price>,
}

/// Dollars an hour for all of a group's hardware.
#[derive(Debug, Clone)]
pub struct Price {
    pub per_hour: f64,
    /// The day of a list price. A site's own price has none.
    pub date: Option<Text>,
    pub is_unconfirmed: bool,
}

choices! { pub enum Framework { PyTorch = "pytorch", Jax = "jax", MindSpore = "mindspore", None = "none" } }

/// What one container runs. In its words and variables, `$(NAME)` is still as the user wrote it.
#[derive(Debug, Clone, Default)]
pub struct Program {
    pub image: Option<Text>,
    pub launch: Launch,
    pub args: Vec<Spanned<Text>>,
    pub env: Vec<(Text, Option<Variable>)>,
    pub env_from: Vec<Reference>,
    pub files: Pairs,
    pub workdir: Option<Text>,
    pub ports: Vec<u64>,
    pub pull_policy: Option<Text>,
    pub pull_secrets: Vec<Text>,
    pub millicores: Option<u64>,
    pub memory: Option<u64>,
}

#[derive(Debug, Clone, Default)]
pub enum Launch {
    #[default]
    EntryPoint,
    Command(Vec<Spanned<Text>>),
    Script {
        text: Spanned<Text>,
        is_posix: bool,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Variable {
    Text(Spanned<Text>),
    Reference(Reference),
}

#[derive(Debug)]
pub struct Helper {
    pub name: Text,
    pub is_sidecar: bool,
    pub program: Program,
}

#[derive(Debug, Clone)]
pub struct Mount {
    pub path: Text,
    pub source: Source,
    pub name: Option<Text>,
    pub read_only: bool,
    pub sub_path: Option<Text>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Claim(Text),
    Host(Text),
    Secret(Text),
    ConfigMap(Text),
    Nfs { server: Text, path: Text },
    Bucket { name: Text, options: Vec<Text> },
    Scratch(u64),
    SharedMemory(Option<u64>),
}

#[derive(Debug, Default)]
pub struct PodSettings {
    pub labels: Overrides,
    pub annotations: Overrides,
    pub priority: Option<Text>,
    pub grace: Option<u64>,
    pub service_account: Option<Text>,
    pub scheduler: Option<Text>,
    pub host_network: bool,
    pub host_ipc: Option<bool>,
    pub privileged: bool,
    pub capabilities: Vec<Text>,
    pub pod_patch: Option<Spanned<Data>>,
    pub container_patch: Option<Spanned<Data>>,
}

/// One server of a rank table: its address, and each device's number and address.
#[derive(Debug)]
pub struct Server {
    pub address: Text,
    pub devices: Vec<(u64, Text)>,
}

#[derive(Debug)]
pub struct Serving {
    /// `None` leaves it to an autoscaler.
    pub replicas: Option<u64>,
    pub port: u64,
    pub health: Option<Text>,
    /// The type of its Service, if it has one.
    pub expose: Option<Text>,
    pub engine: Option<Engine>,
}

/// How vLLM is started.
#[derive(Debug)]
pub struct Engine {
    /// An id to download, or a path.
    pub source: Text,
    pub served_name: Option<Text>,
    pub tensor_parallel: u64,
    pub pipeline_parallel: u64,
    pub context: Option<u64>,
    /// `None` leaves it to the model.
    pub precision: Option<Precision>,
    /// `None` when the user's `args` give it.
    pub memory_fraction: Option<f64>,
    pub offload: Option<Offload>,
}

#[derive(Debug)]
pub struct Offload {
    pub conductor_image: Text,
    pub conductor_root: Text,
    pub cpu_image: Text,
    pub threads: u64,
    pub cores: Text,
    pub memory: Option<u64>,
    pub max_batch: u64,
    pub auto: bool,
    pub request_timeout: u64,
    pub quantize: Option<Text>,
    pub nrc: Option<u64>,
    pub block_size: u64,
}

/// What only Slurm needs to know.
#[derive(Debug)]
pub struct Batch {
    pub container: Runtime,
    /// Every `#SBATCH` line, as an option and its value. All are safe to write as they are.
    pub directives: Vec<(Text, Option<Text>)>,
    pub setup: Option<Text>,
}

impl Workload {
    /// How many copies of each group run at once.
    pub fn replicas(&self) -> u64 {
        self.serving.as_ref().map_or(1, |serving| serving.replicas.unwrap_or(1))
    }

    pub fn engine(&self) -> Option<&Engine> {
        self.serving.as_ref()?.engine.as_ref()
    }

    pub fn has_roles(&self) -> bool {
        self.groups[0].role.is_some()
    }
}

impl Hardware {
    /// The processes that a launcher starts on each node.
    pub fn processes_per_node(&self) -> u64 {
        (self.shape.chips_per_node * self.chip.processes_per_chip).max(1)
    }
}
