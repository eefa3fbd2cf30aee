//! A cluster's own side: device plugins, Kueue's queues, and GKE's node pools.

mod gke;
mod kueue;
mod plugins;

use super::Fragment;
use crate::base::diagnostic::Reporter;
use crate::base::text::Text;
use crate::catalog::{Cluster, Share};
use crate::plan::Workload;

/// What the workloads that were placed in a cluster need of it.
#[derive(Debug, Default)]
pub struct Demands {
    /// Every resource that they request.
    resources: Vec<Text>,
    /// The parts of chips that they use, by pool.
    shares: Vec<(Text, Share)>,
    needs_volcano: bool,
}

impl Demands {
    pub fn add(&mut self, workload: &Workload) {
        for group in &workload.groups {
            let hardware = &group.hardware;
            for (resource, _) in hardware.requests.iter().chain(&hardware.limits) {
                self.resources.extend((!self.resources.contains(resource)).then(|| resource.clone()));
            }
            let share = hardware.pool.clone().zip(hardware.share.clone());
            self.shares.extend(share.filter(|share| !self.shares.contains(share)));
            self.needs_volcano |= super::launcher::is_volcano_ascend(workload, group);
        }
    }
}

pub struct Infrastructure {
    /// What is applied to the cluster, by the name of its file. A fragment may hold several documents.
    pub manifests: Vec<(Text, Fragment)>,
    /// REST bodies for Google's APIs, by the name of their file.
    pub bodies: Vec<(Text, Fragment)>,
    /// A script that does what the bodies do.
    pub script: Option<Fragment>,
}

pub fn lower(cluster: &Cluster, demands: &Demands, report: &Reporter) -> Infrastructure {
    let (bodies, script) = gke::requests(cluster, report);
    let mut manifests = Vec::new();
    if !cluster.is_slurm() {
        manifests.extend(plugins::of_cluster(cluster, demands, report));
        manifests
            .extend((!cluster.queues.is_empty()).then(|| ("kueue".into(), kueue::objects(cluster, demands, report))));
    }
    Infrastructure { manifests, bodies, script }
}
