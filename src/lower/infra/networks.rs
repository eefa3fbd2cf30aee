//! What a cluster needs for the fabrics of its pools: GKE's network objects, and installers that only its owner can
//! add.

use indexmap::IndexSet;

use super::Demands;
use crate::base::data::{Data, variables};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::text::{Text, and_list, text};
use crate::catalog::{Allocation, Cluster, Fabric, Pool};
use crate::plan::Fragment;

/// The further networks of a GKE node, in the order of its interfaces. Their VPCs are named after the cluster.
pub fn of_pool(cluster: &Cluster, pool: &Pool, fabric: &Fabric) -> Vec<Data> {
    let Some(first) = fabric.first_interface.filter(|_| !fabric.attachments.is_empty()) else { return Vec::new() };
    let network = |name: &Text, rdma: bool| {
        // One VPC holds the subnets of all RDMA cards.
        let vpc = if rdma { text!("{}-rdma", cluster.name) } else { text!("{}-{name}", cluster.name) };
        variables! { "name" => name, "vpc" => vpc, "subnet" => text!("{}-{name}-subnet", cluster.name), "rdma" => rdma }
    };
    let plain = (1..first).map(|number| network(&text!("gvnic-{number}"), false));
    plain.chain(fabric.networks(pool.shape.chips_per_node).iter().map(|name| network(name, fabric.is_rdma))).collect()
}

pub fn of_cluster(cluster: &Cluster, demands: &Demands, report: &Reporter) -> Option<Fragment> {
    let mut all: Vec<Data> = Vec::new();
    for pool in cluster.pools.iter().filter(|pool| pool.observed.is_none()) {
        let fabric = demands.wiring(pool).fabric;
        let networks = fabric.as_ref().map(|fabric| of_pool(cluster, pool, fabric)).unwrap_or_default();
        report.extend(installers(pool, fabric.as_deref(), &networks));
        all.extend(networks.into_iter().filter(|network| !all.contains(network)).collect::<Vec<_>>());
    }
    (!all.is_empty()).then(|| Fragment::new("infra/networks", variables! { "networks" => all }))
}

fn installers(pool: &Pool, fabric: Option<&Fabric>, networks: &[Data]) -> Option<Diagnostic> {
    let mut steps: Vec<String> = fabric.iter().flat_map(|fabric| &fabric.installers).map(Text::to_string).collect();
    if fabric.is_some_and(|fabric| fabric.first_interface.is_some()) {
        steps = vec![format!("{}, from GoogleCloudPlatform/container-engine-accelerators", and_list(steps))];
    }
    if !networks.is_empty() {
        let vpcs: IndexSet<&str> = networks.iter().filter_map(|network| network.get("vpc").text()).collect();
        steps.push(format!(
            "the VPCs {}, with the subnets that networks.yaml names (`infra -o` writes it)",
            and_list(vpcs)
        ));
        steps.push("Dataplane V2 and multi-networking, which are chosen when the cluster is made".into());
    }
    match pool.allocation {
        Some(Allocation::Hami) if !pool.chip.is_cpu() => steps.push("HAMi".into()),
        Some(Allocation::Dra) => {
            steps.extend(pool.chip.other_names.device_class.iter().map(|name| format!("the DRA driver {name}")))
        }
        _ => {}
    }
    steps.extend(pool.chip.linked_nodes.map(|_| "NVIDIA's DRA driver, for ComputeDomains".into()));
    let message = format!("pool `{}` needs what accelc does not write: {}", pool.name, steps.join("; "));
    (!steps.is_empty()).then(|| {
        Diagnostic::general(Code::ClusterSetup, message)
            .topic(Topic::ClusterSetup)
            .at_any(pool.span)
            .help("docs/networks.md says more")
    })
}
