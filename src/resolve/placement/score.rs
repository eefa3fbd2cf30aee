//! How good a place is for a workload that fits there.

use super::attempt::Attempt;
use crate::base::text::Text;
use crate::catalog::Pool;
use crate::kube::resources;
use crate::plan::Group;

/// PCM counts a cluster as roomy when it has this many times the need free, and weighs memory above the rest.
const AMPLE: f64 = 1.5;
const MEMORY_WEIGHT: f64 = 1.2;

/// What `prefer` compares.
pub struct Score {
    /// Dollars an hour; infinite where a price is unknown.
    pub cost: f64,
    pub speed: f64,
    /// The least, over its resources, of what is free divided by what is needed; and their weighted mean.
    least_room: f64,
    pub mean_room: f64,
    pub datasets: usize,
}

/// PCM's three levels, the best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    Ample,
    Enough,
    TooLittle,
}

/// What is free of one resource, divided by what is needed.
struct Ratio {
    times: f64,
    weight: f64,
}

impl Score {
    pub fn of(attempt: &Attempt<'_>, datasets: &[Text]) -> Self {
        let mut cost = 0.0;
        let mut speed = 0.0;
        let mut ratios = Vec::new();
        for (group, pool) in attempt.workload.iter().flat_map(|workload| &workload.groups).zip(attempt.pools()) {
            let hardware = &group.hardware;
            let chip = &hardware.chip;
            cost += match &hardware.price {
                Some(price) => price.per_hour,
                None if chip.is_cpu() => 0.0,
                None => f64::INFINITY,
            };
            let of_one = if group.server.is_some() { chip.bandwidth } else { chip.tflops };
            speed += of_one.unwrap_or(0.0) * hardware.shape.all_chips() as f64;
            ratios.extend(ratios_in(pool, group));
        }
        Self {
            cost,
            speed,
            least_room: ratios.iter().map(|ratio| ratio.times).fold(f64::INFINITY, f64::min),
            mean_room: ratios.iter().map(|ratio| ratio.times * ratio.weight).sum::<f64>() / ratios.len().max(1) as f64,
            datasets: datasets.iter().filter(|dataset| attempt.cluster.datasets.contains(dataset)).count(),
        }
    }

    pub fn room(&self) -> Room {
        if self.least_room < 1.0 {
            Room::TooLittle
        } else if self.least_room < AMPLE {
            Room::Enough
        } else {
            Room::Ample
        }
    }
}

fn ratios_in(pool: &Pool, group: &Group) -> Vec<Ratio> {
    let hardware = &group.hardware;
    let observed = pool.observed.as_ref();
    let parts = pool.units_per_node(hardware.share.as_ref()) / pool.shape.chips_per_node.max(1);
    let free_cores = observed.and_then(|observed| observed.free_millicores).or_else(|| total(pool, resources::CPU));
    let free_memory = observed.and_then(|observed| observed.free_memory).or_else(|| total(pool, resources::MEMORY));
    let supplies = [
        (Some(pool.free_chips() * parts), hardware.shape.chips_per_node, 1.0),
        (free_cores, group.pod.demand(resources::CPU).value, 1.0),
        (free_memory, group.pod.demand(resources::MEMORY).value, MEMORY_WEIGHT),
    ];
    let mut ratios = Vec::new();
    for (free, of_one_pod, weight) in supplies {
        if let Some(free) = free
            && of_one_pod > 0
        {
            ratios.push(Ratio { times: free as f64 / (of_one_pod as f64 * group.pods() as f64), weight });
        }
    }
    ratios
}

/// What all nodes of a pool have of a resource, if that is known.
fn total(pool: &Pool, resource: &str) -> Option<u64> {
    if pool.observed.as_ref().is_some_and(|observed| !observed.counts_only) {
        return pool.nodes().iter().try_fold(0u64, |sum, node| Some(sum.saturating_add(node.allocatable(resource)?)));
    }
    pool.most(resource).map(|each| each.saturating_mul(pool.shape.pods()))
}
