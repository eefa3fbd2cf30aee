//! What Kubernetes itself says: its names, the parts of a pod, and how its YAML is read, merged and written.

mod claim;
mod container;
mod edit;
pub mod expansion;
pub mod fix;
pub mod merge;
mod mount;
pub mod names;
mod needs;
mod pod;
pub mod quote;
pub mod read;
pub mod resources;
mod scalar;
pub mod schedule;
pub mod schema;
pub mod shell;
mod stream;
mod variables;
pub mod wrapper;
pub mod write;

pub use claim::{Claim, ClaimedChips};
pub use container::{Container, Port, Stage, capability};
pub use merge::Patch;
pub use mount::{Mount, SHARED_MEMORY, Source};
pub use needs::{Companion, Marks, Needs};
pub use pod::{Overrides, Pair, PairIndex, Pairs, Pod, PodSettings, Relation, Requirement};
pub use resources::Device;
pub use variables::{Content, Variable, Variables};
