//! Reads each job and service, places it, and merges all that is added to its pods into a `Workload`.
//!
//! What only a source can get wrong, such as a missing field or two fields that contradict, is reported here. What is
//! wrong with the pods that result is a rule. No two files here import each other.

mod assemble;
mod assignment;
pub mod blocks;
mod buckets;
mod checker;
mod code;
mod defaults;
mod draft;
mod driver;
mod flavors;
mod group;
mod hardware;
mod keys;
mod kind;
mod launch_flags;
mod mounts;
mod network;
mod objects;
mod outline;
mod own_options;
mod part;
mod patch;
mod peers;
mod placement;
mod pod;
mod preferences;
mod program;
mod rehearsal;
mod request;
mod requests;
mod rounds;
mod router;
mod running;
mod served;
mod serving;
pub mod shorthands;
mod slurm;
mod training;
mod trial;
mod view;
mod words;
mod workload;
mod wrappers;

pub use checker::{Checker, Flags};
pub use keys::SIDECAR;
pub use program::pod_parts;
pub use rehearsal::{Rehearsal, rehearsal};
pub use serving::SECONDS_AROUND_A_DRAIN;
pub use view::pod_sets;
pub use workload::{check_unused_template, workload};
