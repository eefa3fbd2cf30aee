//! Clusters as they really are: from `kubectl get nodes,pods`, from scontrol, or from PCM's list.

mod kubectl;
mod nodes;
mod partitions;
mod pcm;
mod scontrol;
mod sharing;
mod slices;

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::{Chip, Cluster};
use crate::base::data::Data;
use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::text::{Text, and_list, count};
use crate::kube::names::{LONGEST_LABEL, to_dns_label};

pub use pcm::same_region;
pub use scontrol::{Gres, SlurmNode, SlurmSite};

/// One inventory file.
pub enum Listing {
    Kubernetes { name: Text, objects: kubectl::Dump },
    Pcm(Vec<Data>),
    Slurm { name: Text, site: SlurmSite },
}

/// One cluster of an inventory.
pub struct Site {
    pub cluster: Cluster,
    pub stock: Vec<Stock>,
}

/// The chips of one model in one cluster.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Stock {
    /// The chip's standard name or, if it is not known, what the inventory calls it.
    pub model: String,
    pub known: bool,
    /// Unknown where the inventory does not count nodes.
    pub nodes: Option<u64>,
    pub total: u64,
    pub in_use: u64,
    pub unhealthy: u64,
    /// Working and unused, but on nodes that take no new pods.
    pub cordoned: u64,
    pub free: u64,
}

impl Listing {
    pub fn parse(file: &str, text: &str) -> Result<Self, Diagnostic> {
        let refuse = |problem: String| {
            Diagnostic::about(Code::Inventory, file, format!("`{file}` is not an inventory: {problem}")).help(
                "give what `kubectl get nodes,pods -A -o json` or `scontrol show node` prints, or PCM's ClusterDetail",
            )
        };
        if pcm::is_pcm(text) {
            return pcm::parse(text).map(Self::Pcm).map_err(refuse);
        }
        let stem = Path::new(file).file_stem().map(|stem| to_dns_label(&stem.to_string_lossy(), LONGEST_LABEL));
        let name = stem.filter(|stem| !stem.is_empty()).unwrap_or("cluster".into()).into();
        if scontrol::is_of_scontrol(text) {
            return Ok(Self::Slurm { name, site: scontrol::parse(text) });
        }
        Ok(Self::Kubernetes { name, objects: kubectl::parse(text).map_err(refuse)? })
    }
}

/// The clusters of some files. A file of pods or of partitions alone belongs to the nodes of the others.
pub fn sites(listings: Vec<Listing>, chips: &[Arc<Chip>]) -> Vec<Site> {
    let of_slurm = || {
        listings.iter().filter_map(|listing| match listing {
            Listing::Slurm { site, .. } => Some(site),
            _ => None,
        })
    };
    let has_slurm_nodes = of_slurm().any(|site| !site.nodes.is_empty());
    let only_pods = listings.iter().filter_map(|listing| match listing {
        Listing::Kubernetes { objects, .. } if objects.nodes.is_empty() => Some(&objects.pods),
        _ => None,
    });
    let loose: Vec<&kubectl::BoundPod> = only_pods.flatten().collect();
    let sites = listings.iter().flat_map(|listing| match listing {
        Listing::Kubernetes { objects, .. } if objects.nodes.is_empty() => Vec::new(),
        Listing::Kubernetes { name, objects } => {
            vec![nodes::site(name, &objects.nodes, objects.pods.iter().chain(loose.iter().copied()), chips)]
        }
        Listing::Slurm { site, .. } if site.nodes.is_empty() && has_slurm_nodes => Vec::new(),
        Listing::Slurm { name, site } => {
            let loose = of_slurm().filter(|other| other.nodes.is_empty() && site.partitions.is_empty());
            let all = std::iter::once(site).chain(loose).flat_map(|other| other.partitions.clone());
            vec![partitions::site(name, SlurmSite { nodes: site.nodes.clone(), partitions: all.collect() }, chips)]
        }
        Listing::Pcm(details) => details.iter().map(|detail| pcm::site(detail, chips)).collect(),
    });
    sites.collect()
}

impl Site {
    pub fn unknown_chips(&self) -> impl Iterator<Item = Diagnostic> {
        let unknown: Vec<String> = self
            .stock
            .iter()
            .filter(|stock| !stock.known)
            .map(|stock| format!("{} of {}", count(stock.total, "chip"), stock.model))
            .collect();
        let message = format!("`{}` has chips whose model is not known: {}", self.cluster.name, and_list(&unknown));
        let warning = Diagnostic::general(Code::UnknownChip, message)
            .topic(Topic::UnknownChip)
            .help("an `accelerator` block with their resource and labels makes them usable by name");
        (!unknown.is_empty()).then_some(warning).into_iter()
    }

    fn add_stock(&mut self, more: Stock) {
        let Some(stock) = self.stock.iter_mut().find(|stock| stock.model == more.model) else {
            return self.stock.push(more);
        };
        stock.nodes = stock.nodes.zip(more.nodes).map(|(a, b)| a + b);
        stock.total += more.total;
        stock.in_use += more.in_use;
        stock.unhealthy += more.unhealthy;
        stock.cordoned += more.cordoned;
        stock.free += more.free;
    }

    /// A name for a pool that no other of this cluster has.
    fn pool_name(&self, wanted: &str) -> Text {
        let base = to_dns_label(wanted, LONGEST_LABEL - 8);
        let alike = self.cluster.pools.iter().filter(|pool| pool.name.starts_with(&base)).count();
        let is_free = |name: &String| self.cluster.pools.iter().all(|pool| pool.name != *name);
        std::iter::once(base.clone())
            .chain((alike + 1..).map(|number| format!("{base}-{number}")))
            .find(is_free)
            .unwrap_or(base)
            .into()
    }
}
