//! What is known about one node.

use crate::base::data::{Data, lookup};
use crate::base::text::Text;

#[derive(Debug, Clone, Default)]
pub struct Node {
    pub labels: Vec<(Text, Text)>,
    /// Those that keep pods away.
    pub taints: Vec<Data>,
    pub resources: Vec<(Text, u64)>,
    /// It comes from a listing of real nodes, so what it does not show it does not have.
    pub is_listed: bool,
}

impl Node {
    /// What pods can have of a resource, if that is known.
    pub fn allocatable(&self, resource: &str) -> Option<u64> {
        // Every real node lists Kubernetes' own resources, and none lists the parts of chips that HAMi hands out.
        let is_device =
            resource.split_once('/').is_some_and(|(_, name)| !name.contains("mem") && !name.contains("cores"));
        lookup(&self.resources, resource).copied().or((self.is_listed && is_device).then_some(0))
    }

    /// Whether a label, or its absence, passes a test or is not known.
    pub fn may_have(&self, key: &str, passes: impl Fn(Option<&Text>) -> bool) -> bool {
        match lookup(&self.labels, key) {
            // Every real node has these, so a listing that lacks one has been cut down.
            None if !self.is_listed || key.starts_with("kubernetes.io/") => true,
            value => passes(value),
        }
    }
}
