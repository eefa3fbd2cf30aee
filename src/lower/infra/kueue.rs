//! Kueue's objects for a cluster's queues: a flavor for each pool, and quota for whatever workloads request.
//!
//! Kueue leaves a workload pending if it requests a resource that the queue does not cover. Quota is counted in
//! chips, so everything else is covered by one flavor that selects no nodes and has no practical limit. Only a quota
//! for a pool of CPUs needs more.
//!
//! With a topology, a pod must get all that it requests from one flavor. Then every flavor covers every resource.

use indexmap::IndexMap;

use super::Demands;
use crate::base::data::{Data, variables};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::text::{Text, and_list, text};
use crate::catalog::{Capacity, Cluster, Pool, Queue, Share, Wiring};
use crate::kube::names::{HOSTNAME_LABEL, LONGEST_LABEL, to_dns_label};
use crate::kube::resources;
use crate::plan::Fragment;

const ANY_NODE: &str = "any-node";

/// One pool, or the parts that its chips are split into.
struct Flavor<'f> {
    name: Text,
    pool: &'f Pool,
    share: Option<&'f Share>,
    resource: Text,
}

pub fn objects(cluster: &Cluster, demands: &Demands, report: &Reporter) -> Fragment {
    let mut flavors: Vec<Flavor<'_>> = Vec::new();
    for pool in cluster.pools.iter().filter(|pool| !pool.chip.is_cpu() && !pool.is_queued_resource) {
        let used = demands
            .shares
            .iter()
            .filter(|(name, share)| *name == pool.name && pool.share.as_ref() != Some(share))
            .map(|(_, share)| Some(share));
        for share in std::iter::once(pool.share.as_ref()).chain(used) {
            let part = share
                .filter(|share| pool.share.as_ref() != Some(share))
                .map(|share| text!("{}-{}", pool.name, share.name.replace('_', "-")));
            flavors.push(Flavor {
                name: part.unwrap_or(pool.name.clone()),
                pool,
                share,
                resource: pool.selector(cluster, share).resource,
            });
        }
    }
    // A pod cannot rule out a flavor that only lacks one of its labels, so those with more labels are tried first.
    flavors.sort_by_cached_key(|flavor| {
        let is_part = flavor.share != flavor.pool.share.as_ref();
        (is_part, std::cmp::Reverse(flavor.pool.capacity != Capacity::OnDemand))
    });
    let mut by_resource: IndexMap<&Text, Vec<&Flavor<'_>>> = IndexMap::new();
    for flavor in &flavors {
        by_resource.entry(&flavor.resource).or_default().push(flavor);
    }

    let of_fabrics: Vec<Text> = cluster.pools.iter().flat_map(|pool| fabric_resources(pool, demands)).collect();
    let of_chips = cluster
        .pools
        .iter()
        .flat_map(|pool| pool.chip.needs.resources.iter().chain(&pool.chip.multi_node_needs.resources))
        .map(|(name, _)| name.as_str());
    let all = ["cpu", "memory", "ephemeral-storage"]
        .into_iter()
        .chain(of_chips)
        .chain(demands.resources.iter().chain(&of_fabrics).map(Text::as_str));
    let others: indexmap::IndexSet<&str> =
        all.filter(|resource| by_resource.keys().all(|chips| chips != resource)).collect();

    let group = |resources: Data, flavors: Data| variables! { "resources" => resources, "flavors" => flavors };
    let cpu_pools = || cluster.pools.iter().filter(|pool| pool.chip.is_cpu());
    let limits_cores = |queue: &Queue| cpu_pools().any(|pool| queue.quota_of(pool).is_some());
    let taints: indexmap::IndexSet<&Text> = flavors.iter().map(|flavor| &flavor.pool.chip.resource).collect();
    let beside = |resource: &Text| text!("beside-{}", to_dns_label(resource, LONGEST_LABEL));
    let has_topology = demands.has_topology(cluster);
    let of_hosts = |cores: Option<u64>| {
        let amount =
            move |resource: &str| cores.filter(|_| resource == resources::CPU).map_or(unlimited(resource), Data::from);
        others.iter().map(move |resource| variables! { "name" => *resource, "nominalQuota" => amount(resource) })
    };
    let in_one_group = |queue: &Queue| {
        let entry = |name: &Text, own: Option<&Flavor<'_>>, cores: Option<u64>| {
            let chips =
                |resource: &Text| own.filter(|own| own.resource == *resource).map_or(0, |own| own.amount(queue));
            let of_chips = by_resource
                .keys()
                .map(|resource| variables! { "name" => *resource, "nominalQuota" => chips(resource) });
            variables! { "name" => name, "quotas" => of_chips.chain(of_hosts(cores)).collect::<Data>() }
        };
        // Those without chips come first, so that pods without chips take them.
        let mut entries: Vec<Data> = match limits_cores(queue) {
            true => cpu_pools().map(|pool| entry(&pool.name, None, queue.quota_of(pool))).collect(),
            false => vec![entry(&ANY_NODE.into(), None, None)],
        };
        entries.extend(flavors.iter().map(|flavor| entry(&flavor.name, Some(flavor), None)));
        vec![group(
            by_resource.keys().map(|resource| resource.as_str()).chain(others.iter().copied()).collect(),
            entries.into(),
        )]
    };
    let by_kind = |queue: &Queue| {
        let of_host = |name: Text, cores: Option<u64>| {
            let quotas: Data = of_hosts(cores).collect();
            variables! { "name" => name, "quotas" => quotas }
        };
        // Only pods with chips tolerate the taints of the first flavors, so all others come under their pool's quota.
        let of_hosts: Data = if limits_cores(queue) {
            let with_chips = taints.iter().map(|resource| of_host(beside(resource), None));
            with_chips.chain(cpu_pools().map(|pool| of_host(pool.name.clone(), queue.quota_of(pool)))).collect()
        } else {
            vec![of_host(ANY_NODE.into(), None)].into()
        };
        let mut groups = vec![group(others.iter().copied().collect(), of_hosts)];
        for (resource, flavors) in &by_resource {
            groups.push(group(vec![*resource].into(), flavors.iter().map(|flavor| flavor.quota(queue)).collect()));
        }
        groups
    };
    let queue = |queue: &Queue| {
        let groups = if has_topology { in_one_group(queue) } else { by_kind(queue) };
        let namespace = queue.namespace.as_deref().unwrap_or("default");
        variables! { "name" => &queue.name, "namespace" => namespace, "groups" => groups }
    };
    let described =
        flavors.iter().map(|flavor| flavor.describe(cluster, by_resource[&flavor.resource].len() > 1, report));
    let mut described: Vec<Data> = std::iter::once(flavor(ANY_NODE, &[], None)).chain(described).collect();
    if cluster.queues.iter().any(limits_cores) {
        described.extend(
            taints.iter().filter(|_| !has_topology).map(|resource| flavor(&beside(resource), &[], Some(resource))),
        );
        for pool in cpu_pools() {
            described.push(flavor(&pool.name, &pool.flavor_labels(cluster, None, true), None));
        }
    }
    Fragment::new(
        "infra/kueue",
        variables! {
            "topology" => &cluster.name,
            "levels" => has_topology.then(|| [cluster.network_levels(), vec![HOSTNAME_LABEL.into()]].concat()),
            "flavors" => described,
            "checks" => provisioning_checks(&flavors, cluster, demands),
            "queues" => cluster.queues.iter().map(queue).collect::<Data>(),
        },
    )
}

/// One admission check for the flex-start pools, and one for the other pools that start empty.
fn provisioning_checks(flavors: &[Flavor<'_>], cluster: &Cluster, demands: &Demands) -> Data {
    let check = |is_flex: bool| {
        let empty = flavors.iter().filter(|flavor| demands.is_provisioned_by_kueue(flavor.pool, cluster));
        let own: Vec<_> = empty.filter(|flavor| (flavor.pool.capacity == Capacity::FlexStart) == is_flex).collect();
        let resources: indexmap::IndexSet<&Text> = own.iter().map(|flavor| &flavor.resource).collect();
        (!own.is_empty()).then(|| {
            variables! {
                "name" => text!("{}-{}", cluster.name, if is_flex { "flex-start" } else { "scale-up" }),
                "is_flex" => is_flex,
                "flavors" => own.iter().map(|flavor| &flavor.name).collect::<Data>(),
                "resources" => resources.into_iter().collect::<Data>(),
            }
        })
    };
    [true, false].into_iter().filter_map(check).collect()
}

fn flavor(name: &str, labels: &[(Text, Text)], taint: Option<&Text>) -> Data {
    variables! { "name" => name, "labels" => Data::from_pairs(labels), "taint" => taint }
}

fn fabric_resources(pool: &Pool, demands: &Demands) -> Vec<Text> {
    let Wiring { machine, fabric: Some(fabric) } = demands.wiring(pool) else { return Vec::new() };
    let chips = pool.shape.chips_per_node;
    let mut names: Vec<Text> =
        fabric.needs(chips, machine.as_deref(), false).resources.into_iter().map(|(name, _)| name).collect();
    // GKE turns each of a pod's networks into requests.
    for network in fabric.networks(chips).iter().filter(|_| fabric.first_interface.is_some()) {
        names.extend(["", ".IP"].map(|end| text!("networking.gke.io.networks/{network}{end}")));
    }
    names
}

fn unlimited(resource: &str) -> Data {
    if resources::is_bytes(resource) { "1000Pi".into() } else { 100_000_000.into() }
}

impl Flavor<'_> {
    fn amount(&self, queue: &Queue) -> u64 {
        let parts = self.pool.units_per_node(self.share) / self.pool.shape.chips_per_node.max(1);
        queue.quota_of(self.pool).unwrap_or(self.pool.total_chips()) * parts
    }

    fn quota(&self, queue: &Queue) -> Data {
        variables! {
            "name" => &self.name,
            "quotas" => vec![variables! { "name" => &self.resource, "nominalQuota" => self.amount(queue) }],
        }
    }

    /// `is_ambiguous` says that other flavors have the same resource.
    fn describe(&self, cluster: &Cluster, is_ambiguous: bool, report: &Reporter) -> Data {
        let selector = self.pool.selector(cluster, self.share);

        if let Some(term) = selector.terms.first().filter(|_| is_ambiguous) {
            let guess = and_list(term.iter().map(|(key, values)| format!("{key}={}", values[0])));
            let warning = Diagnostic::general(
                Code::Doubtful,
                format!("{} has several possible labels, and its Kueue flavor takes {guess}", self.pool.chip.name),
            )
            .topic(Topic::ClusterSetup);
            report.push(
                warning.at_any(self.pool.span).help("give the pool the `node_selector` that its nodes really have"),
            );
        }
        let labels = self.pool.flavor_labels(cluster, self.share, is_ambiguous);
        flavor(&self.name, &labels, None)
    }
}
