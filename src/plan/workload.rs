//! A job or a service, with all that is added to its pods merged in.

use std::sync::Arc;

use super::fields::Exposure;
use super::{Kind, Member, Retries, Served};
use crate::base::choice::choices;
use crate::base::data::Data;
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::catalog::{Allocation, Chip, Cluster, Fabric, Machine, Platform, Pool, Runtime, Shape, ShapeRequest, Share};
use crate::estimate::Training;
use crate::kube::{Companion, Marks, Overrides, Pair, Patch, Pod};

#[derive(Debug)]
pub struct Workload {
    pub name: Spanned<Text>,
    /// The name with the suffix of `--run`.
    pub object_name: Text,
    pub target: Target,
    /// Those of its objects, with the user's on top.
    pub labels: Vec<Pair>,
    pub annotations: Overrides,
    pub running: Running,
    /// The user's further objects.
    pub objects: Vec<Data>,
    pub object_patch: Option<Arc<Patch>>,
    pub service_patch: Option<Arc<Patch>>,
    /// One for each role, or one without a role.
    pub groups: Vec<Group>,
    pub cluster: Option<Arc<Cluster>>,
    /// Why placement chose that cluster.
    pub why_there: Option<String>,
}

#[derive(Debug)]
pub enum Target {
    Kubernetes { kind: &'static Kind, namespace: Option<Text> },
    Slurm(Box<Batch>),
}

/// What only Slurm needs to know.
#[derive(Debug)]
pub struct Batch {
    pub runtime: Runtime,
    /// Every `#SBATCH` line, as an option and its value. All are safe to write as they are.
    pub directives: Vec<(Text, Option<Text>)>,
    pub setup: Option<Text>,
    /// How many seconds before its time limit the program may be told to stop.
    pub warning: u64,
}

/// A batch script has these before it sets the program's, which may therefore name them.
pub const SLURM_VARIABLES: &[&str] =
    &["SLURM_NODEID", "SLURM_ARRAY_TASK_ID", "SLURM_JOB_ID", "ACCEL_COORDINATOR", "ACCEL_PORT", "ACCEL_FILES"];

/// Where a container finds the files of `training`.
pub const CONFIG_FOLDER: &str = "/etc/accel";

#[derive(Debug)]
pub struct Running {
    pub queue: Option<Spanned<Text>>,
    pub queueing: Queueing,
    pub retries: u64,
    pub timeout: Option<u64>,
    pub timeout_at: Span,
    /// Where it is said that the program continues from its checkpoints.
    pub resumes: Option<Span>,
    pub schedule: Option<Schedule>,
    pub array: Option<Array>,
    pub keep: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct Schedule {
    pub times: Spanned<Text>,
    pub zone: Option<Text>,
}

/// Independent runs of one job.
#[derive(Debug, Clone, Copy)]
pub struct Array {
    pub runs: Spanned<u64>,
    pub at_once: u64,
}

impl Array {
    /// How many runs follow each other.
    pub fn turns(self) -> u64 {
        self.runs.value.div_ceil(self.at_once.max(1))
    }
}

/// Whose queue `queue` is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Queueing {
    Kueue,
    Volcano,
    Kai,
    Slurm,
}

/// Pods that are alike.
#[derive(Debug)]
pub struct Group {
    pub role: Option<Text>,
    /// There a job shares the network of its nodes.
    pub is_on_slurm: bool,
    pub hardware: Hardware,
    /// It has a place if the user named it.
    pub framework: Spanned<Framework>,
    pub pod: Box<Pod>,
    /// What a server's pods but the first run.
    pub worker: Option<Box<Pod>>,
    /// A pod without chips that directs the others: MindSpore's scheduler, Ray's head or MPI's launcher.
    pub driver: Option<Box<Pod>>,
    /// The roles that it waits for.
    pub after: Vec<Text>,
    pub is_colocated: bool,
    /// What its pods need on the object that owns them, and beside it.
    pub on_owner: Marks,
    pub exclusive_to: Option<&'static str>,
    pub companions: Vec<Companion>,
    pub server: Option<Server>,
    pub served: Option<Box<Served>>,
    pub trained: Option<Box<Trained>>,
}

#[derive(Debug)]
pub struct Hardware {
    pub chip: Arc<Chip>,
    pub shape: Shape,
    pub share: Option<Share>,
    pub platform: Option<Platform>,
    /// What its chips are asked for by. It is empty without an accelerator.
    pub resource: Text,
    pub pool: Option<Arc<Pool>>,
    /// It has a place if the workload names it.
    pub machine: Option<Spanned<Arc<Machine>>>,
    pub allocation: Allocation,
    pub connection: Connection,
    pub price: Option<Price>,
    /// The fields that asked for it.
    pub request: ShapeRequest,
}

/// How pods reach their peers on other nodes.
#[derive(Clone, Debug)]
pub enum Connection {
    /// They have none.
    Alone,
    /// Nothing was said, so it is whatever the chip or the user's own fields bring.
    Unstated,
    Tcp,
    Fabric(Arc<Fabric>),
}

/// Dollars an hour for all of a group's hardware.
#[derive(Debug, Clone)]
pub struct Price {
    pub per_hour: f64,
    /// The day of a list price. A site's own price has none.
    pub date: Option<Text>,
    pub is_unconfirmed: bool,
}

choices! { pub enum Framework { PyTorch = "pytorch", Jax = "jax", MindSpore = "mindspore", Mpi = "mpi",
None = "none" } }

#[derive(Debug)]
pub struct Server {
    /// `None` leaves it to an autoscaler.
    pub replicas: Option<u64>,
    pub port: Spanned<u64>,
    pub service_port: Option<u64>,
    pub health: Option<Text>,
    pub exposure: Exposure,
    /// Every pod of a replica takes requests, and not only its first.
    pub all_pods_serve: bool,
    pub autoscale: Option<Autoscale>,
    /// Where it is asked for.
    pub surge: Option<Span>,
}

/// An `autoscale` block.
#[derive(Debug)]
pub struct Autoscale {
    pub least: u64,
    pub most: u64,
    /// The value of the metric that one replica should have.
    pub target: f64,
    pub metric: Text,
    pub prometheus: Option<Text>,
}

/// A `training` block, with the places that messages about it point at.
#[derive(Debug)]
pub struct Trained {
    pub setup: Training,
    pub model: Span,
    pub precision: Span,
    pub offload: Span,
    /// Those of tensor, pipeline, context and expert parallelism.
    pub split: [Span; 4],
    pub tokens: Option<u64>,
    pub max_steps: Option<u64>,
    pub checks_memory: bool,
}

impl Workload {
    /// On Slurm there is none.
    pub fn kind(&self) -> Option<&'static Kind> {
        if let Target::Kubernetes { kind, .. } = self.target { Some(kind) } else { None }
    }

    pub fn has_container(&self) -> bool {
        !matches!(&self.target, Target::Slurm(batch) if batch.runtime == Runtime::None)
    }

    pub fn namespace(&self) -> Option<&Text> {
        if let Target::Kubernetes { namespace, .. } = &self.target { namespace.as_ref() } else { None }
    }

    /// Its queue, if that is one of Kueue's.
    pub fn kueue_queue(&self) -> Option<&Spanned<Text>> {
        self.running.queue.as_ref().filter(|_| self.running.queueing == Queueing::Kueue)
    }

    /// Its queue, if that is of the sort that a cluster declares: Kueue's, or a Slurm partition.
    pub fn declared_queue(&self) -> Option<&Spanned<Text>> {
        if self.kind().is_some() { self.kueue_queue() } else { self.running.queue.as_ref() }
    }

    pub fn patches(&self) -> impl Iterator<Item = &Patch> {
        let of_pods = self.groups.iter().flat_map(|group| [&group.pod.containers[0].patch, &group.pod.patch]);
        of_pods.chain([&self.object_patch, &self.service_patch]).filter_map(Option::as_deref)
    }

    pub fn is_patched(&self) -> bool {
        self.patches().next().is_some()
    }

    pub fn has_roles(&self) -> bool {
        self.groups[0].role.is_some()
    }

    pub fn is_pipeline(&self) -> bool {
        self.groups.iter().any(|group| !group.after.is_empty())
    }

    /// The deadline that goes on the object. Where that would span several attempts, or there is none, it goes on the
    /// pods.
    pub fn deadline(&self) -> Option<u64> {
        let (can, running) = (&self.kind()?.can, &self.running);
        running.timeout.filter(|_| {
            can.time_out && running.array.is_none() && (running.retries == 0 || can.retry == Retries::WholeJob)
        })
    }

    /// Whether a Service is emitted for it: one that serves, or a headless one through which its pods find each other.
    pub fn has_service(&self) -> bool {
        let first = &self.groups[0];
        first.server.as_ref().map_or(first.pod.subdomain.is_some(), |server| server.exposure != Exposure::None)
    }
}

impl Price {
    /// The list price of one chip. On a machine that has none, that of the same chip elsewhere would mislead.
    pub fn of_one(chip: &Chip, machine: Option<&Machine>, is_spot: bool) -> Option<Self> {
        let Some(machine) =
            machine.filter(|machine| chip.torus.is_none() && (machine.price.is_some() || machine.price_date.is_some()))
        else {
            return Some(Self {
                per_hour: chip.price?,
                date: chip.price_date.clone(),
                is_unconfirmed: chip.is_unconfirmed("price"),
            });
        };
        let spot = machine.spot_price.filter(|_| is_spot);
        Some(Self {
            per_hour: spot.or(machine.price)? / machine.chips as f64,
            date: machine.price_date.clone(),
            is_unconfirmed: machine.is_unconfirmed(if spot.is_some() { "spot" } else { "price" }),
        })
    }
}

impl Server {
    /// How many copies run at once, at most. With an autoscaler that accelc does not know, that is taken to be one.
    pub fn copies(server: Option<&Self>) -> u64 {
        server
            .and_then(|server| server.autoscale.as_ref().map(|autoscale| autoscale.most).or(server.replicas))
            .unwrap_or(1)
    }
}

impl Group {
    /// The name of a file in the folder of `training`. Without a container, that folder is a private one.
    pub fn config_name<'p>(&self, path: &'p str) -> Option<&'p str> {
        self.trained.as_ref()?;
        path.strip_prefix(CONFIG_FOLDER)?.strip_prefix('/')
    }

    pub fn replicas(&self) -> u64 {
        Server::copies(self.server.as_ref())
    }

    /// All its pods, in every slice and replica. A service that is scaled to zero must still have room for one.
    pub fn pods(&self) -> u64 {
        self.hardware.shape.pods().saturating_mul(self.replicas().max(1))
    }

    pub fn member<'g>(&'g self, kind: &Kind) -> Member<'g> {
        let (role, shape) = (self.role.as_deref().unwrap_or(kind.default_role), self.hardware.shape);
        Member { role, nodes: shape.nodes, copies: shape.slices * self.replicas(), framework: self.framework.value }
    }
}

impl Hardware {
    /// Whether each pod has all chips of its node.
    pub fn has_whole_nodes(&self) -> bool {
        self.share.is_none() && self.shape.chips_per_node >= self.node_size()
    }

    pub fn node_size(&self) -> u64 {
        let of_pool = self.pool.as_ref().map(|pool| pool.shape.chips_per_node);
        self.machine.as_ref().map(|machine| machine.chips).or(of_pool).unwrap_or(self.chip.node_size())
    }

    /// Whether the pods get what their chip lists for several nodes. A fabric among that needs whole ones.
    pub fn takes_multi_node_needs(&self) -> bool {
        let is_plain = matches!(self.connection, Connection::Tcp) || !self.has_whole_nodes();
        self.shape.nodes > 1 && !(is_plain && self.chip.built_in_fabric().is_some())
    }

    /// The name of the fabric that accelc adds, if it adds one.
    pub fn fabric_name(&self) -> Option<&Text> {
        match &self.connection {
            Connection::Fabric(fabric) => Some(&fabric.name),
            _ => self.chip.built_in_fabric().filter(|_| self.takes_multi_node_needs()),
        }
    }
    /// The processes that a launcher starts on each node.
    pub fn processes_per_node(&self) -> u64 {
        (self.shape.chips_per_node * self.chip.processes_per_chip).max(1)
    }
}
