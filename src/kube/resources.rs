//! What a pod asks of a node, as the scheduler counts it.

use indexmap::IndexSet;

use super::{Container, Pair, Pod, Stage};
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::base::units::{cpu_text, gib, parse_millicores, parse_size};

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const DISK: &str = "ephemeral-storage";
pub const HUGE_PAGES: &str = "hugepages-";

/// Whether a limit of this resource may be above its request.
pub fn can_overcommit(resource: &str) -> bool {
    matches!(resource, CPU | MEMORY | DISK)
}

pub fn is_bytes(resource: &str) -> bool {
    matches!(resource, MEMORY | DISK) || resource.starts_with(HUGE_PAGES)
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

/// What one container asks for of a resource that a device plugin offers.
#[derive(Clone, Copy)]
pub struct Device<'p> {
    pub container: &'p Container,
    pub resource: &'p Spanned<Text>,
    pub count: Spanned<u64>,
}

impl Container {
    /// A limit without a request is the request too.
    pub fn requested(&self) -> impl Iterator<Item = &Pair> + Clone {
        let alone = self.limits.iter().filter(|limit| Pair::find(&self.requests, &limit.key).is_none());
        self.requests.iter().chain(alone)
    }

    pub fn request(&self, resource: &str) -> Option<Spanned<u64>> {
        let pair = Pair::find(&self.requests, resource).or_else(|| Pair::find(&self.limits, resource))?;
        Some(Spanned::new(amount(resource, &pair.value)?, pair.value.span))
    }

    /// A device's request must equal its limit, so where they differ the limit is what was meant.
    fn devices(&self) -> impl Iterator<Item = Device<'_>> + Clone {
        let alone = self.requests.iter().filter(|request| Pair::find(&self.limits, &request.key).is_none());
        self.limits.iter().chain(alone).filter(|pair| pair.key.contains('/')).filter_map(|pair| {
            let count = parse_size(&pair.value).filter(|&count| count > 0)?.min(u32::MAX.into());
            Some(Device { container: self, resource: &pair.key, count: Spanned::new(count, pair.value.span) })
        })
    }
}

impl Pod {
    pub fn devices(&self) -> impl Iterator<Item = Device<'_>> + Clone {
        self.running().flat_map(Container::devices)
    }

    /// Every resource that some container asks for, each once.
    pub fn resources(&self) -> IndexSet<&str> {
        self.all_containers().flat_map(Container::requested).map(|pair| pair.key.as_str()).collect()
    }

    /// The most that it holds at any time, and the place of the largest part of that. An init container runs beside the
    /// sidecars that started before it.
    pub fn demand(&self, resource: &str) -> Spanned<u64> {
        let (mut running, mut peak) = (Sum::default(), Sum::default());
        for container in self.helpers.iter().chain(&self.containers) {
            let with_it = running.plus(container.request(resource).unwrap_or_default());
            if with_it.total > peak.total {
                peak = with_it;
            }
            if container.stage != Stage::Init {
                running = with_it;
            }
        }
        Spanned::new(peak.total, peak.largest.span)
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
