//! The device plugin of each vendor in a cluster. The objects themselves are in stdlib/templates/vendors.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Demands;
use crate::base::choice::Named;
use crate::base::data::{Data, lookup, variables};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::Span;
use crate::base::text::{Text, text};
use crate::catalog::{Allocation, Cluster, MigStrategy, Platform, Pool};
use crate::plan::Fragment;

pub fn of_cluster(cluster: &Cluster, demands: &Demands, report: &Reporter) -> Vec<(Text, Fragment)> {
    let mut by_plugin: IndexMap<&Text, Vec<&Pool>> = IndexMap::new();
    // GKE runs its own plugins, for GPUs and TPUs alike.
    let needs_plugin = |pool: &&Pool| {
        let way = pool.allocation.filter(|way| pool.chip.check_allocation(*way, Span::NOWHERE).is_ok());
        way.is_none_or(|way| way == Allocation::Plugin)
            && !pool.chip.is_cpu()
            && pool.chip.torus.is_none()
            && !(cluster.platform == Some(Platform::gke()) && pool.chip.habits.comes_with_gke)
    };
    for pool in cluster.pools.iter().map(Arc::as_ref).filter(needs_plugin) {
        match &pool.chip.device_plugin {
            Some(plugin) => by_plugin.entry(plugin).or_default().push(pool),
            None => {
                let note =
                    Diagnostic::general(Code::Unchecked, format!("no device plugin is known for {}", pool.chip.name))
                        .topic(Topic::ClusterSetup)
                        .help("install the vendor's own");
                report.push(note.at_any(pool.span));
            }
        }
    }
    let manifest = |(plugin, pools): (&Text, Vec<&Pool>)| {
        let fragment = Fragment::new(text!("vendors/{plugin}"), fields(cluster, &pools, demands));
        (text!("{plugin}-device-plugin"), fragment)
    };
    by_plugin.into_iter().map(manifest).collect()
}

fn fields(cluster: &Cluster, pools: &[&Pool], demands: &Demands) -> Data {
    fn distinct(items: impl Iterator<Item = Data>) -> Data {
        items
            .fold(Vec::new(), |mut seen, item| {
                seen.extend((!seen.contains(&item)).then_some(item));
                seen
            })
            .into()
    }
    let selectors: Vec<_> = pools.iter().map(|pool| pool.selector(cluster, None)).collect();
    let is_split =
        pools.iter().any(|pool| pool.share.is_some() || demands.shares.iter().any(|(name, _)| *name == pool.name));
    let strategy = pools.iter().find_map(|pool| pool.mig_strategy).unwrap_or(if is_split {
        MigStrategy::Mixed
    } else {
        MigStrategy::None
    });
    let values = |key: &str| {
        let of_terms =
            selectors.iter().flat_map(|selector| &selector.terms).filter_map(|term| lookup(term, key)).flatten();
        distinct(selectors.iter().filter_map(|selector| lookup(&selector.labels, key)).chain(of_terms).map(Data::from))
    };
    let selects_by_labeller =
        |pool: &&&Pool| !pool.chip.node_labels.is_empty() && pool.machine.is_none() && pool.node_selector.is_empty();
    let labelled_by_platform = |pool: &&Pool| {
        cluster.platform.is_some_and(|platform| {
            !platform.is_own_site
                && (pool.chip.labels_on(platform).is_some()
                    || pool.chip.machines.iter().any(|machine| machine.platform == platform))
        })
    };
    variables! {
        "tolerations" => distinct(selectors.iter().flat_map(|selector| selector.tolerations.iter().cloned())),
        "needs_labeller" => pools.iter().filter(selects_by_labeller).any(|pool| !labelled_by_platform(pool)),
        "mig_strategy" => strategy.name(),
        "families" => values("accelerator"),
        "instance_types" => values("node.kubernetes.io/instance-type"),
        "volcano" => cluster.volcano.unwrap_or(demands.needs_volcano),
        "resources" => distinct(selectors.iter().map(|selector| Data::from(&selector.resource))),
        "resource" => &selectors[0].resource,
    }
}
