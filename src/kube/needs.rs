//! Whatever a launcher, a chip, a vendor or an engine adds to a pod.

use super::{Claim, Container, Mount, Pair, Pairs, Variables};
use crate::base::data::{Data, upsert_all};
use crate::base::text::Text;

/// Labels and annotations.
#[derive(Debug, Clone, Default)]
pub struct Marks {
    pub labels: Pairs,
    pub annotations: Pairs,
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.annotations.is_empty()
    }

    pub fn add(&mut self, more: &Self) {
        upsert_all(&mut self.labels, &more.labels);
        upsert_all(&mut self.annotations, &more.annotations);
    }
}

/// An object that is emitted before the workload's own.
#[derive(Debug, Clone)]
pub struct Companion {
    pub kind: &'static str,
    pub name: Text,
    pub labels: Pairs,
    pub template: &'static str,
    /// What its template takes, but for the metadata.
    pub fields: Data,
}

#[derive(Debug, Clone, Default)]
pub struct Needs {
    pub env: Variables,
    /// Each is a request and a limit.
    pub resources: Pairs,
    pub mounts: Vec<Mount>,
    /// Those that only the main container gets.
    pub own_mounts: Vec<Mount>,
    pub files: Vec<Pair>,
    pub helpers: Vec<Container>,
    pub prelude: Option<Text>,
    pub claims: Vec<Claim>,
    /// Terms of a required affinity to other pods.
    pub together: Vec<Data>,
    pub capabilities: Vec<Text>,
    pub host_ipc: bool,
    pub host_network: bool,
    pub is_privileged: bool,
    /// The cap on /dev/shm, where the user gives none.
    pub shared_memory: Option<u64>,
    /// Its labels win over the user's, and its annotations lose.
    pub on_pod: Marks,
    pub on_owner: Marks,
    /// The pods that work together need all nodes with one value of this label to themselves.
    pub exclusive_to: Option<&'static str>,
    /// Its files tell the processes of each other, so MindSpore's launcher is not needed.
    pub lists_peers: bool,
    pub objects: Vec<Companion>,
}

impl Needs {
    /// Adds more on top: for one name, the later wins.
    pub fn add(&mut self, more: &Self) {
        self.env.put_all(&more.env);
        upsert_all(&mut self.resources, &more.resources);
        self.mounts.extend_from_slice(&more.mounts);
        self.files.extend_from_slice(&more.files);
        self.capabilities.extend_from_slice(&more.capabilities);
        self.own_mounts.extend_from_slice(&more.own_mounts);
        self.helpers.extend_from_slice(&more.helpers);
        self.prelude = more.prelude.clone().or(self.prelude.take());
        self.claims.extend_from_slice(&more.claims);
        self.together.extend_from_slice(&more.together);
        self.host_ipc |= more.host_ipc;
        self.host_network |= more.host_network;
        self.is_privileged |= more.is_privileged;
        self.shared_memory = more.shared_memory.or(self.shared_memory);
        self.on_pod.add(&more.on_pod);
        self.on_owner.add(&more.on_owner);
        self.exclusive_to = more.exclusive_to.or(self.exclusive_to);
        self.lists_peers |= more.lists_peers;
        self.objects.extend_from_slice(&more.objects);
    }
}
