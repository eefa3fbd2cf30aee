//! Pods that are alike, with the object that holds them.

use std::sync::Arc;

use super::fields::Exposure;
use super::{Hardware, Kind, Member, Served};
use crate::base::choice::{Named, choices};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::estimate::Training;
use crate::kube::{Companion, Marks, Patch, Pod};

/// Where a container finds the files of `training`.
pub const CONFIG_FOLDER: &str = "/etc/accel";
/// Where a pod finds the snapshot of `code`, and the container that unpacks it there.
pub const CODE_FOLDER: &str = "/accel/code";
pub const UNPACKER: &str = "accel-code";
/// The seconds between SIGTERM and SIGKILL on Kubernetes, unless `grace` gives others.
pub const USUAL_GRACE: u64 = 30;

/// The Kubernetes object that holds a group's pods. The roles of a job share one.
#[derive(Debug, Clone)]
pub struct Owner {
    pub kind: &'static Kind,
    pub name: Text,
    pub patch: Option<Arc<Patch>>,
    pub service_patch: Option<Arc<Patch>>,
}

choices! {
    /// What a group does for its service. Behind a router, `Engine` does both halves of the work.
    pub enum Side { Whole = "whole", Engine = "engine", Prefill = "prefill", Decode = "decode", Router = "router" }
}

impl Side {
    /// Whether it is a server of its own that the service's router sends requests to.
    pub fn is_behind_router(self) -> bool {
        matches!(self, Self::Engine | Self::Prefill | Self::Decode)
    }

    pub fn is_half(self) -> bool {
        matches!(self, Self::Prefill | Self::Decode)
    }
}

#[derive(Debug)]
pub struct Group {
    pub role: Option<Text>,
    pub side: Side,
    /// A group on Slurm has none.
    pub owner: Option<Owner>,
    pub hardware: Hardware,
    /// The framework has a place if the user named it.
    pub framework: Spanned<Framework>,
    /// The place of `tasks`, if the program is started once for each chip.
    pub per_chip: Option<Span>,
    pub pod: Box<Pod>,
    /// The pod of each node of a replica but the first.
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

choices! {
    pub enum Framework {
        PyTorch = "pytorch",
        Jax = "jax",
        MindSpore = "mindspore",
        Mpi = "mpi",
        Ray = "ray",
        None = "none",
    }
}

#[derive(Debug)]
pub struct Server {
    /// `None` leaves it to an autoscaler.
    pub replicas: Option<u64>,
    pub port: Spanned<u64>,
    /// On Slurm, where jobs share the ports of a node, it listens on `ACCEL_PORT` instead.
    pub takes_port_of_job: bool,
    pub service_port: Option<u64>,
    pub health: Option<Text>,
    pub exposure: Exposure,
    /// Every pod of a replica takes requests, and not only its first.
    pub all_pods_serve: bool,
    pub autoscale: Option<Autoscale>,
    /// The place of `surge`, if a rollout starts a new replica first.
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
    /// The places of tensor, pipeline, context and expert parallelism.
    pub split: [Span; 4],
    pub tokens: Option<u64>,
    pub max_steps: Option<u64>,
    pub checks_memory: bool,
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
    pub fn kind(&self) -> Option<&'static Kind> {
        self.owner.as_ref().map(|owner| owner.kind)
    }

    /// What tells it from the other groups of its workload.
    pub fn label(&self) -> Option<Text> {
        self.role.clone().or((self.side != Side::Whole).then(|| self.side.name().into()))
    }

    pub fn patches(&self) -> impl Iterator<Item = &Patch> {
        let of_owner = self.owner.iter().flat_map(|owner| [&owner.patch, &owner.service_patch]);
        [&self.pod.containers[0].patch, &self.pod.patch].into_iter().chain(of_owner).filter_map(Option::as_deref)
    }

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
        let role = self.role.as_deref().unwrap_or(kind.default_role);
        let shape = self.hardware.shape;
        Member { role, nodes: shape.nodes, copies: shape.slices * self.replicas(), framework: self.framework.value }
    }
}
