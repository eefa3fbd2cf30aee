//! A cluster's own side: device plugins, Kueue's queues, and GKE's node pools.

mod gke;
mod kueue;
mod plugins;

use indexmap::IndexSet;

use crate::base::diagnostic::Reporter;
use crate::base::text::Text;
use crate::catalog::{Cluster, Share};
use crate::plan::{Fragment, PodSet};
use crate::vendors::ascend;

/// What the workloads that were placed in a cluster need of it.
#[derive(Debug, Default)]
pub struct Demands {
    /// Every resource that they request.
    resources: IndexSet<Text>,
    /// The parts of chips that they use, by pool.
    shares: Vec<(Text, Share)>,
    needs_volcano: bool,
}

impl Demands {
    pub fn add(&mut self, sets: &[PodSet<'_>]) {
        for set in sets {
            self.resources.extend(set.pod.demands().into_keys().map(Text::new));
            let Some(hardware) = set.hardware() else { continue };
            let share = hardware.pool.as_ref().map(|pool| pool.name.clone()).zip(hardware.share.clone());
            self.shares.extend(share.filter(|share| !self.shares.contains(share)));
            self.needs_volcano |= ascend::is_placed_by_volcano(&hardware.chip, set.pod.settings.scheduler.as_deref());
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
