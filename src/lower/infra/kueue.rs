//! Kueue's objects for a cluster's queues: a flavor for each pool, and quota for whatever workloads request.
//!
//! Kueue leaves a workload pending if it requests a resource that the queue does not cover. Quota is counted in
//! chips, so everything else is covered by one flavor that selects no nodes and has no practical limit.

use indexmap::IndexMap;

use super::Demands;
use crate::base::data::{Data, map};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::text::{Text, text};
use crate::catalog::{Cluster, Pool, Queue, Share};
use crate::kube::names::CHIP_COUNT_LABEL;
use crate::kube::resources;
use crate::plan::Fragment;

const ANY_NODE: &str = "any-node";
const MOST_LABELS: usize = 8;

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
    let mut by_resource: IndexMap<&Text, Vec<&Flavor<'_>>> = IndexMap::new();
    for flavor in &flavors {
        by_resource.entry(&flavor.resource).or_default().push(flavor);
    }

    let of_chips = cluster
        .pools
        .iter()
        .flat_map(|pool| pool.chip.needs.resources.iter().chain(&pool.chip.multi_node_needs.resources))
        .map(|(name, _)| name.as_str());
    let all = ["cpu", "memory", "ephemeral-storage"]
        .into_iter()
        .chain(of_chips)
        .chain(demands.resources.iter().map(Text::as_str));
    let others: indexmap::IndexSet<&str> =
        all.filter(|resource| by_resource.keys().all(|chips| chips != resource)).collect();

    let group = |resources: Data, flavors: Data| map! { "resources" => resources, "flavors" => flavors };
    let queue = |queue: &Queue| {
        let quota = |resource: &&str| map! { "name" => *resource, "nominalQuota" => unlimited(resource) };
        let any_node = map! { "name" => ANY_NODE, "quotas" => others.iter().map(quota).collect::<Data>() };
        let mut groups = vec![group(others.iter().copied().collect(), vec![any_node].into())];
        for (resource, flavors) in &by_resource {
            groups.push(group(vec![*resource].into(), flavors.iter().map(|flavor| flavor.quota(queue)).collect()));
        }
        let namespace = queue.namespace.as_deref().unwrap_or("default");
        map! { "name" => &queue.name, "namespace" => namespace, "groups" => groups }
    };
    let described =
        flavors.iter().map(|flavor| flavor.describe(cluster, by_resource[&flavor.resource].len() > 1, report));
    let described: Data = std::iter::once(map! { "name" => ANY_NODE }).chain(described).collect();
    Fragment::new(
        "infra/kueue",
        map! { "flavors" => described, "queues" => cluster.queues.iter().map(queue).collect::<Data>() },
    )
}

fn unlimited(resource: &str) -> Data {
    if resources::is_bytes(resource) { "1000Pi".into() } else { 100_000_000.into() }
}

impl Flavor<'_> {
    fn quota(&self, queue: &Queue) -> Data {
        let parts = self.pool.units_per_node(self.share) / self.pool.shape.chips_per_node.max(1);
        let amount = queue.quota_of(self.pool).unwrap_or(self.pool.total_chips()) * parts;
        map! { "name" => &self.name, "quotas" => vec![map! { "name" => &self.resource, "nominalQuota" => amount }] }
    }

    /// A flavor has one value for each label. `is_ambiguous` says that other flavors have the same resource.
    fn describe(&self, cluster: &Cluster, is_ambiguous: bool, report: &Reporter) -> Data {
        let selector = self.pool.selector(cluster, self.share);
        let mut labels = selector.labels;
        if let Some(term) = selector.terms.first().filter(|_| is_ambiguous) {
            labels.extend(term.iter().map(|(key, values)| (key.clone(), values[0].clone())));
            let guess = crate::base::text::and_list(term.iter().map(|(key, values)| format!("{key}={}", values[0])));
            let warning = Diagnostic::general(
                Code::Doubtful,
                format!("{} has several possible labels, and its Kueue flavor takes {guess}", self.pool.chip.name),
            );
            report.push(
                warning.at_any(self.pool.span).help("give the pool the `node_selector` that its nodes really have"),
            );
        }
        labels.sort_by_key(|(key, _)| key == CHIP_COUNT_LABEL);
        labels.truncate(MOST_LABELS);
        map! { "name" => &self.name, "labels" => Data::from_pairs(&labels) }
    }
}
