//! How much memory a model needs on each device. These are lower bounds: they leave out activations and buffers, so
//! they can prove that something does not fit, and never that it does.

use std::sync::Arc;

use crate::base::choice::choices;
use crate::base::units::gib;
use crate::catalog::{Chip, Model, Precision, Shape, Share};

/// How one copy of a model is split among devices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parallel {
    pub tensor: u64,
    pub pipeline: u64,
}

/// Past this part of the memory, what the bounds leave out is likely to be too much.
const TIGHT: f64 = 0.9;

/// Bytes on one device.
#[derive(Debug, Clone)]
pub struct Fit {
    /// What is needed, by what for.
    pub parts: Vec<(&'static str, f64)>,
    /// What may be used of the largest and the smallest chip that goes by this name.
    pub available: f64,
    pub least_available: f64,
}

impl Fit {
    /// `None` where the chip's memory is not known. `fraction` is the part of it that may be used.
    fn on(chip: &Chip, share: Option<&Share>, fraction: f64, mut parts: Vec<(&'static str, f64)>) -> Option<Self> {
        let per_device = |bytes: u64| bytes as f64 * fraction / chip.processes_per_chip as f64;
        let (most, least) = match share.and_then(|share| share.memory) {
            // Where only the size in its name is known, that can be more than the whole chip has.
            Some(bytes) => (bytes.min(chip.memory.unwrap_or(bytes)), bytes.min(chip.memory.unwrap_or(bytes))),
            None => (chip.memory?, chip.least_memory.or(chip.memory)?),
        };
        parts.retain(|(_, bytes)| *bytes > 0.0);
        Some(Self { parts, available: per_device(most), least_available: per_device(least) })
    }

    pub fn needed(&self) -> f64 {
        self.parts.iter().fold(0.0, |sum, (_, bytes)| sum + bytes)
    }

    pub fn is_possible(&self) -> bool {
        self.needed() <= self.available
    }

    pub fn is_comfortable(&self) -> bool {
        self.needed() <= self.least_available * TIGHT
    }

    /// "weights 15 GiB + KV cache 16 GiB = 31 GiB".
    pub fn sum(&self) -> String {
        let terms: Vec<String> = self.parts.iter().map(|(name, bytes)| format!("{name} {}", gib(*bytes))).collect();
        if terms.len() > 1 { format!("{} = {}", terms.join(" + "), gib(self.needed())) } else { terms.concat() }
    }
}

choices! {
    /// What is kept in host memory. Each keeps all that the one before it does.
    pub enum Offloaded { Nothing = "none", Optimizer = "optimizer", All = "all" }
}

#[derive(Debug, Clone, Default)]
pub struct Training {
    pub model: Arc<Model>,
    pub is_lora: bool,
    pub precision: Precision,
    pub zero: u64,
    pub offload: Offloaded,
    pub micro_batch: u64,
    pub accumulation: u64,
    pub learning_rate: Option<f64>,
    pub warmup_steps: Option<u64>,
    pub max_steps: Option<u64>,
}

impl Training {
    /// The bytes of all weights, gradients and Adam state, as in the ZeRO paper (arXiv 1910.02054).
    fn states(&self) -> Option<[f64; 3]> {
        if self.is_lora {
            // The adapters' own states depend on a rank that is not known here, and are small.
            return Some([self.model.weight_bytes(self.precision)?, 0.0, 0.0]);
        }
        let (parameters, bytes) = (self.model.parameters? as f64, self.precision.bytes());
        // Adam keeps two moments in fp32 and, in mixed precision, an fp32 copy of the weights.
        let optimizer = if self.precision == Precision::Fp32 { 8.0 } else { 12.0 };
        Some([bytes, bytes, optimizer].map(|each| each * parameters))
    }

    /// What each of `devices` holds: stage 1 shards the optimizer, 2 also the gradients, and 3 also the weights.
    pub fn per_device(&self, devices: u64) -> Option<Vec<(&'static str, f64)>> {
        let [weights, gradients, optimizer] = self.states()?;
        let kept = |bytes: f64, sharded_from: u64, offloaded_by: Offloaded| match self.zero >= sharded_from {
            true if self.offload >= offloaded_by => 0.0,
            true => bytes / devices as f64,
            false => bytes,
        };
        Some(vec![
            ("weights", kept(weights, 3, Offloaded::All)),
            ("gradients", kept(gradients, 2, Offloaded::Optimizer)),
            ("optimizer", kept(optimizer, 1, Offloaded::Optimizer)),
        ])
    }

    /// The least that offloading puts in the host memory of each node.
    pub fn per_host(&self, nodes: u64) -> Option<f64> {
        let [weights, _, optimizer] = self.states()?;
        let when = |offloaded: Offloaded, bytes: f64| if self.offload >= offloaded { bytes } else { 0.0 };
        Some((when(Offloaded::Optimizer, optimizer) + when(Offloaded::All, weights)) / nodes as f64)
    }

    pub fn fit(&self, chip: &Chip, shape: Shape, share: Option<&Share>) -> Option<Fit> {
        Fit::on(chip, share, 1.0, self.per_device(shape.all_chips().max(1) * chip.processes_per_chip)?)
    }
}

/// A model as vLLM holds it.
#[derive(Debug, Clone, Copy)]
pub struct Inference<'m> {
    pub model: &'m Model,
    pub precision: Precision,
    /// The bytes of one value in the KV cache.
    pub cache_bytes: f64,
    pub context: Option<u64>,
    pub memory_fraction: f64,
}

impl Inference<'_> {
    /// vLLM does not start unless one sequence of the full context fits beside the weights.
    pub fn fit(&self, chip: &Chip, share: Option<&Share>, parallel: Parallel) -> Option<Fit> {
        let Parallel { tensor, pipeline } = parallel;
        let weights = self.model.weight_bytes(self.precision)? / (tensor * pipeline) as f64;
        let cache =
            self.context.and_then(|tokens| self.model.kv_bytes(tokens, self.cache_bytes, tensor)).unwrap_or(0.0);
        Fit::on(chip, share, self.memory_fraction, vec![("weights", weights), ("KV cache", cache / pipeline as f64)])
    }

    /// The fit with the default parallelism; `None` also where the model cannot be split that way.
    pub fn default_fit(&self, chip: &Chip, shape: Shape) -> Option<Fit> {
        let devices = shape.chips_per_node * chip.processes_per_chip;
        let can_split = devices > 0
            && self.model.splits_over(devices)
            && self.model.layers.is_none_or(|layers| shape.nodes <= layers);
        can_split.then(|| self.fit(chip, None, Parallel { tensor: devices, pipeline: shape.nodes }))?
    }
}

/// A precision that a chip has: the wanted one if it can, else the other of 16 bits.
pub fn nearest_precision(chip: &Chip, wanted: Precision) -> Precision {
    [wanted, Precision::Bf16, Precision::Fp16].into_iter().find(|precision| chip.has(*precision)).unwrap_or(wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zero_stages_give_the_papers_figures() {
        let model = Arc::new(Model { parameters: Some(7_500_000_000), ..Model::default() });
        let gigabytes = [0, 1, 2, 3].map(|zero| {
            let parts = Training { model: model.clone(), zero, ..Training::default() }.per_device(64).unwrap();
            format!("{:.1}", parts.iter().map(|(_, bytes)| bytes).sum::<f64>() / 1e9)
        });
        assert_eq!(gigabytes, ["120.0", "31.4", "16.6", "1.9"]);
    }
}
