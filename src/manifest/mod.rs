//! Existing Kubernetes manifests: read as Kubernetes reads them, and held against the hardware tables.

mod check;
mod pods;
mod tpu;

pub use check::check;
pub use pods::{PodGroup, kind_of};
