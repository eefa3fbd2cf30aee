//! Who runs a Kubernetes cluster, and so which labels its nodes have.

use crate::base::choice::choices;

choices! { pub enum Platform { Gke = "gke", Eks = "eks", Aks = "aks", Generic = "generic" } }
