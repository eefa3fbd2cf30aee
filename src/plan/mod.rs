//! The types that the phases hand each other, and that kinds, vendors and engines fill in.

mod batch;
mod engine;
pub mod fields;
mod forecast;
mod fragment;
mod group;
mod hardware;
mod kind;
mod pod_set;
mod pod_template;
mod running;
mod script;
mod vendor;
mod workload;

pub use batch::{Batch, Directive, Request, SLURM_VARIABLES, role_variable};
pub use engine::{Engine, Headroom, MemoryBudget, Release, Replica, Serve, Served, Started};
pub use forecast::Forecast;
pub use fragment::Fragment;
pub use group::{
    Autoscale, CODE_FOLDER, CONFIG_FOLDER, Framework, Group, Owner, Server, Trained, UNPACKER, USUAL_GRACE,
};
pub use hardware::{Connection, Hardware, Price};
pub use kind::{
    Abilities, Derived, Driver, Holder, Kind, Member, OwnSize, Paths, PeerService, Rendezvous, Retries, SCHEDULER_ROLE,
    Size, Tells, Usage,
};
pub use pod_set::{Chips, Language, PodSet, Wording};
pub use pod_template::PodTemplate;
pub use running::{Array, Queueing, Running, Schedule};
pub use script::{BatchScript, Call, Flaw, GivenOption, JobSize, OWN_HOST, Program, SlurmOptions, Step};
pub use vendor::{Context, Vendor};
pub use workload::{Outline, Submission, Target, Workload, WorkloadObject};
