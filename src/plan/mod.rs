//! The types that the phases hand each other, and that kinds, vendors and engines fill in.

mod engine;
pub mod fields;
mod forecast;
mod fragment;
mod kind;
mod pod_set;
mod vendor;
mod workload;

pub use engine::{Engine, Headroom, MemoryBudget, Replica, Serve, Served};
pub use forecast::Forecast;
pub use fragment::Fragment;
pub use kind::{
    Abilities, Derived, Driver, Holder, Kind, Member, OwnSize, Paths, PeerService, Rendezvous, Retries, SCHEDULER_ROLE,
    Size, Usage,
};
pub use pod_set::{Chips, Language, PodSet, PodTemplate};
pub use vendor::{Context, Vendor};
pub use workload::{
    Array, Autoscale, Batch, CONFIG_FOLDER, Connection, Framework, Group, Hardware, Price, Queueing, Running,
    SLURM_VARIABLES, Schedule, Server, Target, Trained, Workload,
};
