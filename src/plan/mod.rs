//! The types that the phases hand each other, and that kinds, vendors and engines fill in.

mod batch;
mod engine;
pub mod fields;
mod flag_table;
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
pub use engine::{
    Engine, Headroom, MemoryBudget, Release, Replica, Router, Serve, Served, Speculation, Started, Transfer,
};
pub use flag_table::{FlagTable, KnownFlag};
pub use forecast::{Forecast, Work};
pub use fragment::Fragment;
pub use group::{
    Autoscale, CODE_FOLDER, CONFIG_FOLDER, Framework, Group, Owner, Server, Side, Trained, UNPACKER, USUAL_GRACE,
};
pub use hardware::{Connection, Hardware, Price};
pub use kind::{
    Abilities, Derived, Driver, Holder, Kind, Member, OwnSize, Paths, PeerService, Rendezvous, Retries, SCHEDULER_ROLE,
    Size, Tells, Usage,
};
pub use pod_set::{Chips, Language, Operated, PodSet, Wording};
pub use pod_template::PodTemplate;
pub use running::{Array, Queueing, Running, Schedule};
pub use script::{BatchScript, Call, Flaw, GivenOption, JobSize, OWN_HOST, Program, SlurmOptions, Step};
pub use vendor::{Context, Vendor};
pub use workload::{Outline, Submission, Target, Workload, WorkloadObject};
