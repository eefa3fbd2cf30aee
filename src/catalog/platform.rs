//! Who runs a Kubernetes cluster, and so which labels its nodes have.

use crate::base::choice::choices;

choices! { pub enum Platform { Gke = "gke", Eks = "eks", Aks = "aks", Generic = "generic" } }

impl Platform {
    /// The labels that tell where in its network a node is, widest first. Sources are in docs/kinds.md.
    pub fn levels(self) -> &'static [&'static str] {
        match self {
            Self::Gke => &[
                "cloud.google.com/gce-topology-block",
                "cloud.google.com/gce-topology-subblock",
                "cloud.google.com/gce-topology-host",
            ],
            Self::Eks => &[
                "topology.k8s.aws/network-node-layer-1",
                "topology.k8s.aws/network-node-layer-2",
                "topology.k8s.aws/network-node-layer-3",
            ],
            Self::Aks | Self::Generic => &[],
        }
    }
}
