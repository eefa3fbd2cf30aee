//! What a pod asks of a node, as the scheduler counts it.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Container, Pair, PairIndex, Pod, Stage, names};
use crate::base::data::lookup;
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::base::units::{cpu_text, gib, parse_millicores, parse_size};

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const DISK: &str = "ephemeral-storage";
pub const PODS: &str = "pods";
pub const HUGE_PAGES: &str = "hugepages-";

/// By resource.
type Amounts<'p> = IndexMap<&'p str, Spanned<u64>, FxBuildHasher>;

/// Whether a limit of this resource may be above its request.
pub fn can_overcommit(resource: &str) -> bool {
    matches!(resource, CPU | MEMORY | DISK)
}

pub fn is_bytes(resource: &str) -> bool {
    matches!(resource, MEMORY | DISK) || resource.starts_with(HUGE_PAGES)
}

/// Whether the name of a resource, such as `gpu.intel.com/xe`, is that of an accelerator.
pub fn is_accelerator(resource: &str) -> bool {
    let signs = include_str!("../../stdlib/accelerator-words.txt").split_whitespace();
    let name = resource.to_lowercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    let is_sign = |word: &str| signs.clone().any(|sign| word.starts_with(sign) || word.ends_with(sign));
    name.contains("/mig-") || (name.contains('/') && words.any(is_sign))
}

/// Thousandths of a core, bytes, or a count. A placeholder is no amount.
pub fn amount(resource: &str, quantity: &str) -> Option<u64> {
    if resource == CPU { parse_millicores(quantity) } else { parse_size(quantity) }
}

/// An amount as people read it.
pub fn describe(resource: &str, amount: u64) -> String {
    match resource {
        CPU => format!("{} cores", cpu_text(amount)),
        _ if is_bytes(resource) => gib(amount as f64),
        _ => amount.to_string(),
    }
}

/// What one container asks for of a resource that a device plugin offers, or of a class of devices.
#[derive(Clone, Copy)]
pub struct Device<'p> {
    pub container: &'p Container,
    pub resource: &'p Spanned<Text>,
    pub count: Spanned<u64>,
}

impl Container {
    /// A limit without a request is the request too.
    pub fn requested(&self) -> impl Iterator<Item = &Pair> + Clone {
        with_missing(&self.requests, &self.limits)
    }

    /// A device's request must equal its limit, so where they differ the limit is what was meant.
    fn devices(&self) -> impl Iterator<Item = Device<'_>> + Clone {
        with_missing(&self.limits, &self.requests)
            .filter(|pair| pair.key.contains('/'))
            .filter_map(|pair| self.device_in(pair))
    }

    pub fn device(&self, resource: &Text) -> Option<Device<'_>> {
        self.device_in(self.limits.iter().chain(&self.requests).find(|pair| pair.key.value == *resource)?)
    }

    fn device_in<'p>(&'p self, pair: &'p Pair) -> Option<Device<'p>> {
        let count = parse_size(&pair.value).filter(|&count| count > 0)?.min(u32::MAX.into());
        Some(Device { container: self, resource: &pair.key, count: Spanned::new(count, pair.value.span) })
    }
}

/// The pairs, and then those others whose keys they lack.
fn with_missing<'p>(pairs: &'p [Pair], others: &'p [Pair]) -> impl Iterator<Item = &'p Pair> + Clone {
    let index = PairIndex::of(pairs);
    pairs.iter().chain(others.iter().filter(move |other| index.find(&other.key).is_none()))
}

impl Pod {
    pub fn devices(&self) -> impl Iterator<Item = Device<'_>> + Clone {
        self.running().flat_map(Container::devices)
    }

    /// The most that it holds of each resource at any time, and the place of the largest part of that. An init
    /// container runs beside the sidecars that started before it.
    pub fn demands(&self) -> Amounts<'_> {
        let mut sums: IndexMap<&str, (Sum, Sum), FxBuildHasher> = IndexMap::default();
        for container in self.helpers.iter().chain(&self.containers) {
            for (resource, part) in amounts(&container.requests, &container.limits) {
                let (running, peak) = sums.entry(resource).or_default();
                let with_it = running.plus(part);
                if with_it.total > peak.total {
                    *peak = with_it;
                }
                if container.stage != Stage::Init {
                    *running = with_it;
                }
            }
        }
        let mut demands: Amounts<'_> = sums
            .into_iter()
            .map(|(resource, (_, peak))| (resource, Spanned::new(peak.total, peak.largest.span)))
            .collect();
        demands.extend(amounts(&self.requests, &[]));
        demands
    }

    /// The chips that one of its containers gets through claims.
    pub fn claimed_by<'p>(&'p self, container: &'p Container) -> Option<Device<'p>> {
        let own = self.claims.iter().filter(|claim| container.claims.contains(&claim.name));
        let mut all = own.filter_map(|claim| claim.chips.as_ref());
        let first = all.next()?;
        let count = all.fold(first.count.value, |sum, chips| sum.saturating_add(chips.count.value));
        Some(Device { container, resource: &first.class, count: Spanned::new(count, first.count.span) })
    }

    /// The sum of its running containers' limits.
    pub fn limit(&self, resource: &str) -> u64 {
        let limits = self.running().filter_map(|container| Pair::find(&container.limits, resource));
        limits.filter_map(|limit| amount(resource, &limit.value)).fold(0, u64::saturating_add)
    }

    pub fn demand(&self, resource: &str) -> Spanned<u64> {
        self.demands().get(resource).copied().unwrap_or_default()
    }

    /// Whether it has been given some network beside the cluster's own.
    pub fn has_fast_network(&self) -> bool {
        const MARKS: [&str; 11] = [
            "rdma",
            "efa",
            "hostdev",
            "roce",
            "sriov",
            "mlnx",
            "mellanox",
            "nic",
            "rail",
            "networking.gke.io",
            "infiniband",
        ];
        let is_card =
            |name: &str| MARKS.iter().any(|mark| name.contains(mark)) || name.contains("/ib") || name.ends_with("_ib");
        let is_attached =
            [names::ATTACHMENTS, names::GKE_INTERFACES].iter().any(|key| lookup(&self.annotations, key).is_some());
        let mounts = self.containers.iter().flat_map(|container| self.mounts_of(container));
        let sees_cards = self.containers.iter().any(|container| container.privileged.is_some())
            || mounts.into_iter().any(|mount| is_card(&mount.path));
        let is_claimed = self.claims.iter().any(|claim| claim.chips.as_ref().is_none_or(|chips| !chips.are_alone));
        is_attached
            || is_claimed
            || sees_cards
            || self.settings.host_network
            || self.devices().any(|device| is_card(device.resource))
    }

    /// A port of the node itself that it listens on, so that no other such pod can share that node.
    pub fn host_port(&self) -> Option<Spanned<u64>> {
        let mut ports = self.running().flat_map(|container| &container.ports);
        ports.find_map(|port| port.on_host.or(self.settings.host_network.then_some(port.number)))
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    total: u64,
    largest: Spanned<u64>,
}

impl Sum {
    fn plus(self, part: Spanned<u64>) -> Self {
        let largest = if part.value >= self.largest.value { part } else { self.largest };
        Self { total: self.total.saturating_add(part.value), largest }
    }
}

/// A limit without a request is the request too.
fn amounts<'p>(requests: &'p [Pair], limits: &'p [Pair]) -> Amounts<'p> {
    let read =
        |pair: &'p Pair| Some((pair.key.as_str(), Spanned::new(amount(&pair.key, &pair.value)?, pair.value.span)));
    limits.iter().chain(requests).filter_map(read).collect()
}
