//! A cluster's own side: device plugins, Kueue's queues, and GKE's node pools.

mod gke;
mod kueue;
mod networks;
mod plugins;

use indexmap::IndexSet;

use crate::base::data::{lookup, upsert};
use crate::base::diagnostic::Reporter;
use crate::base::text::Text;
use crate::catalog::{Cluster, Network, Pool, Share, Wiring};
use crate::plan::{Connection, Fragment, PodSet, Workload};
use crate::vendors::ascend;

/// What the workloads that were placed in a cluster need of it.
#[derive(Debug, Default)]
pub struct Demands {
    /// Every resource that they request.
    resources: IndexSet<Text>,
    /// The parts of chips that they use, by pool.
    shares: Vec<(Text, Share)>,
    /// The fabrics that they use, by pool.
    fabrics: Vec<(Text, Wiring)>,
    needs_volcano: bool,
    /// Some workload asks Kueue to keep its pods close.
    colocates: bool,
}

impl Demands {
    /// A pool's own machine and fabric, or else those that its workloads took it to have.
    fn wiring(&self, pool: &Pool) -> Wiring {
        let used = lookup(&self.fabrics, &pool.name).cloned().unwrap_or_default();
        let own = if let Some(Network::Named(fabric)) = &pool.network { Some(fabric.clone()) } else { None };
        Wiring { machine: pool.machine.clone().or(used.machine), fabric: own.or(used.fabric) }
    }

    fn has_topology(&self, cluster: &Cluster) -> bool {
        self.colocates || !cluster.levels.is_empty()
    }

    /// Kueue places by topology only on nodes that exist, so for a pool that starts empty it must ask for them first.
    fn is_provisioned_by_kueue(&self, pool: &Pool, cluster: &Cluster) -> bool {
        self.has_topology(cluster) && !cluster.queues.is_empty() && pool.min_nodes == Some(0)
    }

    pub fn add(&mut self, workload: &Workload, sets: &[PodSet<'_>]) {
        self.colocates |= workload.groups.iter().any(|group| group.is_colocated);
        for set in sets {
            self.resources.extend(set.pod.demands().into_keys().map(Text::new));
            self.resources
                .extend(set.pod.claims.iter().map(|claim| claim.class.clone()).filter(|class| !class.is_empty()));
            let Some(hardware) = set.hardware else { continue };
            let share = hardware.pool.as_ref().map(|pool| pool.name.clone()).zip(hardware.share.clone());
            self.shares.extend(share.filter(|share| !share.1.is_sized && !self.shares.contains(share)));
            if let (Some(pool), Connection::Fabric(fabric)) = (&hardware.pool, &hardware.connection) {
                let wiring = Wiring { machine: hardware.machine.as_deref().cloned(), fabric: Some(fabric.clone()) };
                upsert(&mut self.fabrics, pool.name.clone(), wiring);
            }
            self.needs_volcano |= ascend::is_placed_by_volcano(&hardware.chip, set.pod.settings.scheduler.as_deref());
        }
    }
}

pub struct Infrastructure {
    /// What is applied to the cluster, by the name of its file. A fragment may hold several documents.
    pub manifests: Vec<(Text, Fragment)>,
    /// GKE's network objects. They are applied apart, since they can come only after the VPCs that they name.
    pub networks: Option<Fragment>,
    /// REST bodies for Google's APIs, by the name of their file.
    pub bodies: Vec<(Text, Fragment)>,
    /// A script that does what the bodies do.
    pub script: Option<Fragment>,
}

pub fn lower(cluster: &Cluster, demands: &Demands, report: &Reporter) -> Infrastructure {
    let (bodies, script) = gke::requests(cluster, demands, report);
    let mut manifests = Vec::new();
    let mut networks = None;
    if !cluster.is_slurm() {
        manifests.extend(plugins::of_cluster(cluster, demands, report));
        networks = networks::of_cluster(cluster, demands, report);
        manifests
            .extend((!cluster.queues.is_empty()).then(|| ("kueue".into(), kueue::objects(cluster, demands, report))));
    }
    Infrastructure { manifests, networks, bodies, script }
}
