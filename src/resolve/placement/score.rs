//! How good a place is for a workload that fits there.

use super::Attempt;
use crate::base::text::Text;
use crate::kube::resources;

/// PCM counts a cluster as roomy when it has this many times the need free.
const ROOMY: f64 = 1.5;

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

impl Score {
    pub fn of(attempt: &Attempt<'_>, datasets: &[Text]) -> Self {
        const MEMORY_WEIGHT: f64 = 1.2;
        let (mut cost, mut speed, mut rooms) = (0.0, 0.0, Vec::new());
        for (group, pool) in attempt.trial.workload.iter().flat_map(|workload| &workload.groups).zip(attempt.pools()) {
            let (hardware, chip) = (&group.hardware, &group.hardware.chip);
            cost +=
                hardware.price.as_ref().map_or(if chip.is_cpu() { 0.0 } else { f64::INFINITY }, |price| price.per_hour);
            speed += if group.server.is_some() { chip.bandwidth } else { chip.tflops }.unwrap_or(0.0)
                * hardware.shape.all_chips() as f64;
            let pods = (hardware.shape.pods() * group.replicas().max(1)) as f64;
            let [millicores, memory] =
                [resources::CPU, resources::MEMORY].map(|resource| group.pod.demand(resource).value);
            let observed = pool.observed.as_ref();
            let in_all = |resource: &str| match observed.filter(|observed| !observed.counts_only) {
                Some(_) => pool
                    .nodes()
                    .iter()
                    .try_fold(0u64, |sum, node| Some(sum.saturating_add(node.allocatable(resource)?))),
                None => pool.most(resource).map(|each| each.saturating_mul(pool.shape.pods())),
            };
            let parts = pool.units_per_node(hardware.share.as_ref()) / pool.shape.chips_per_node.max(1);
            let resources = [
                (Some(pool.free_chips() * parts), hardware.shape.chips_per_node, 1.0),
                (
                    observed.and_then(|observed| observed.free_millicores).or_else(|| in_all(resources::CPU)),
                    millicores,
                    1.0,
                ),
                (
                    observed.and_then(|observed| observed.free_memory).or_else(|| in_all(resources::MEMORY)),
                    memory,
                    MEMORY_WEIGHT,
                ),
            ];
            rooms.extend(
                resources
                    .into_iter()
                    .filter(|(_, each, _)| *each > 0)
                    .filter_map(|(free, each, weight)| Some((free? as f64 / (each as f64 * pods), weight))),
            );
        }
        Self {
            cost,
            speed,
            least_room: rooms.iter().map(|(room, _)| *room).fold(f64::INFINITY, f64::min),
            mean_room: rooms.iter().map(|(room, weight)| room * weight).sum::<f64>() / rooms.len().max(1) as f64,
            datasets: datasets.iter().filter(|dataset| attempt.cluster.datasets.contains(dataset)).count(),
        }
    }

    /// PCM's levels: 1 is roomy, 2 is enough, and 3 must wait.
    pub fn level(&self) -> u8 {
        1 + u8::from(self.least_room < ROOMY) + u8::from(self.least_room < 1.0)
    }
}
