//! What Kubernetes itself says: its names, the parts of a pod, and how its YAML is read, merged and written.

pub mod expansion;
pub mod merge;
pub mod names;
pub mod read;
pub mod scalar;
pub mod write;
