//! What a cluster says about a run, as its state and as the reason why it waits, failed or is slow. Nothing here asks
//! the cluster: it is handed statuses, events and logs.

mod finding;
mod log;
pub mod pods;
pub mod queue;
mod run;
pub mod symptom;
mod verdict;

pub use finding::{Finding, Origin};
pub use log::{Reading, tame};
pub use run::{Purpose, Run, State, Ticket};
pub use verdict::Known;
