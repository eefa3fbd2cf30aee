//! The memory of an engine. It starts only if one request of the full context fits beside all else that it holds.

use super::weights::{Figures, Weights};
use super::{Devices, Estimated, Fit, Peak};
use crate::base::units::GIB;
use crate::catalog::{Model, Precision, Quantization, Quantized};

/// Bytes that the sampler holds for each word of the vocabulary and each sequence.
const SAMPLER_BYTES: f64 = 14.5;
/// What CUDA holds outside PyTorch, and what NCCL adds to that for tensor parallelism.
const RUNTIME_BYTES: f64 = 0.25 * GIB as f64;
const COLLECTIVE_BYTES: f64 = 1.85 * GIB as f64;
const GRAPH_BYTES: f64 = GIB as f64;

/// How a replica is split among its devices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parallel {
    pub tensor: u64,
    pub pipeline: u64,
    /// Copies of all but the experts.
    pub data: u64,
    /// The devices of one stage among which the experts are spread.
    pub expert_shards: u64,
}

impl Parallel {
    /// As vLLM splits it: the experts are spread over data and tensor parallelism alike.
    pub fn new(tensor: u64, pipeline: u64, data: u64) -> Self {
        Self { tensor, pipeline, data, expert_shards: tensor.saturating_mul(data) }
    }
}

/// What guesses tokens ahead of the model.
#[derive(Clone, Copy, Debug)]
pub enum Draft<'m> {
    Model(&'m Model),
    /// The further layer that some checkpoints bring for this.
    OwnLayer,
}

/// The room for LoRA adapters that an engine reserves at its start.
#[derive(Clone, Copy, Debug)]
pub struct Adapters {
    pub slots: u64,
    pub rank: u64,
}

/// A model as an engine holds it.
#[derive(Clone, Copy, Debug)]
pub struct Inference<'m> {
    pub model: &'m Model,
    pub parallel: Parallel,
    pub precision: Precision,
    pub quantized: Option<Quantized>,
    /// The bytes of one value in the KV cache.
    pub cache_bytes: f64,
    /// `None` takes whatever fits.
    pub context: Option<u64>,
    pub memory_fraction: f64,
    /// The most sequences and tokens in one step, where they are not the engine's defaults.
    pub batch_sequences: Option<u64>,
    pub batch_tokens: Option<u64>,
    /// The devices among which the tokens of one sequence's cache are dealt out.
    pub cache_shards: u64,
    pub draft: Option<Draft<'m>>,
    pub adapters: Option<Adapters>,
}

impl<'m> Inference<'m> {
    /// With every default.
    pub fn new(model: &'m Model, precision: Precision, parallel: Parallel, memory_fraction: f64) -> Self {
        let in_fp8 = (precision == Precision::Fp8).then(|| Quantized::new(Quantization::Fp8, None));
        Self {
            model,
            parallel,
            precision,
            quantized: model.quantized.or(in_fp8),
            cache_bytes: if model.needs_fp8_cache { 1.0 } else { precision.bytes().max(2.0) },
            context: model.context,
            memory_fraction,
            batch_sequences: None,
            batch_tokens: None,
            cache_shards: 1,
            draft: None,
            adapters: None,
        }
    }

    /// The bytes of all weights, as they are loaded.
    pub(super) fn stored(&self, is_floor: bool) -> Estimated<Weights> {
        Ok(Weights::of(self.model)?.stored(self.model, self.quantized, self.precision.bytes().max(2.0), is_floor))
    }

    pub fn weight_bytes(&self) -> Estimated<f64> {
        self.stored(true).map(Weights::total)
    }

    fn on_one_device(&self, stored: Weights) -> f64 {
        let Parallel { tensor, pipeline, expert_shards, .. } = self.parallel;
        ((stored.embeddings + stored.rest) / tensor as f64 + stored.routed / expert_shards as f64) / pipeline as f64
    }

    fn of_draft(&self) -> f64 {
        let bytes = match self.draft {
            None => return 0.0,
            Some(Draft::OwnLayer) => self.stored(true).map(|stored| {
                self.on_one_device(Weights { embeddings: 0.0, ..stored }) / self.model.layers.unwrap_or(u64::MAX) as f64
            }),
            Some(Draft::Model(model)) => Inference::new(model, Precision::Bf16, self.parallel, 1.0)
                .stored(true)
                .map(|all| self.on_one_device(all)),
        };
        bytes.unwrap_or(0.0)
    }

    fn of_adapters(&self) -> f64 {
        let (Some(Adapters { slots, rank }), Ok(shape)) = (self.adapters, Figures::of(self.model)) else { return 0.0 };
        let devices = self.parallel.tensor as f64 * self.parallel.pipeline as f64;
        slots as f64 * rank as f64 * shape.edges() * shape.layers * 2.0 / devices
    }

    /// The bytes that one device caches for a token, in a layer that sees all tokens or in one with a window. Every
    /// device of a tensor-parallel group holds the whole of a latent cache.
    pub(super) fn entry_bytes(&self, is_full: bool) -> Option<f64> {
        let of_heads = || {
            let (heads, width) = self.model.kv_shape(is_full)?;
            Some(2 * width * heads.div_ceil(self.parallel.tensor))
        };
        Some(self.model.latent.or_else(of_heads)? as f64 * self.cache_bytes / self.cache_shards as f64)
    }

    /// What the layers with linear attention keep of one sequence, on one device of each stage.
    pub(super) fn state_bytes(&self) -> f64 {
        let values = self.model.linear_layers.unwrap_or(0) as f64 * self.model.linear_state.unwrap_or(0) as f64;
        values * 2.0 / self.parallel.tensor as f64
    }

    /// The cache of one sequence on one device. A layer with a window keeps `in_flight` tokens beyond it.
    pub(super) fn cache_of(&self, tokens: f64, in_flight: f64) -> Option<f64> {
        let model = self.model;
        let _ = model.layers.filter(|_| model.uncovered.is_none() && !model.is_encoder)?;
        let (full, windowed) = model.attention_layers();
        let entry = self.entry_bytes(true)? + model.index_bytes.unwrap_or(0) as f64;
        let bytes = full * tokens / model.compression.unwrap_or(1.0) * entry
            + windowed * tokens.min(model.window.unwrap_or(0) as f64 + in_flight) * self.entry_bytes(false)?;
        Some((bytes + self.state_bytes()) / self.parallel.pipeline as f64)
    }

    pub fn floor(&self, devices: &Devices) -> Option<Fit> {
        let parts = [
            ("weights", self.on_one_device(self.stored(true).ok()?)),
            ("draft model", self.of_draft()),
            ("LoRA slots", self.of_adapters()),
            ("KV cache", self.context.and_then(|tokens| self.cache_of(tokens as f64, 0.0)).unwrap_or(0.0)),
        ];
        Fit::on(devices, self.memory_fraction, &parts)
    }

    /// The most sequences and tokens in a step. vLLM's defaults follow the size of the chip.
    pub(super) fn batch(&self, devices: &Devices) -> (f64, f64) {
        let memory = devices.memory.map_or(0.0, |(most, _)| most / GIB as f64);
        // It leaves the A100 out, which is the one large chip without fp8.
        let (sequences, tokens) = match memory {
            160.0.. => (1_024, 16_384),
            70.0.. if devices.has_faster_fp8() => (1_024, 8_192),
            _ => (256, 2_048),
        };
        let tokens = self.batch_tokens.unwrap_or(tokens);
        (self.batch_sequences.unwrap_or(sequences).min(tokens) as f64, tokens as f64)
    }

    /// With the cache of one request of the full context.
    pub fn least_peak(&self, devices: &Devices) -> Estimated<Peak> {
        let shape = Figures::of(self.model)?;
        let stored = self.stored(false)?;
        let model = self.model;
        let tensor = self.parallel.tensor as f64;
        let stages = self.parallel.pipeline as f64;
        let (sequences, tokens) = self.batch(devices);
        let plain = self.precision.bytes().max(2.0);
        // The stages at both ends hold a whole embedding.
        let embedding =
            if stages > 1.0 { (shape.vocab * shape.hidden * plain - stored.embeddings / stages).max(0.0) } else { 0.0 };
        let tower = model.vision_parameters.unwrap_or(0) as f64 * plain;
        let rotary = model.context.unwrap_or(0) as f64 * model.head_dim.unwrap_or(128) as f64 * plain;
        let routers = shape.layers / stages * shape.hidden * model.experts.unwrap_or(0) as f64 * plain;
        let logits = if model.is_encoder { 0.0 } else { SAMPLER_BYTES * sequences * shape.vocab };
        let sampling = logits + 3.0 * tokens * shape.hidden;
        Ok(Peak {
            weights: self.on_one_device(stored)
                + (embedding + tower) / tensor
                + self.of_draft()
                + self.of_adapters()
                + rotary
                + routers * (1.0 - 1.0 / tensor),
            activations: sampling.max(tokens * (6.0 * shape.mlp / tensor + 8.0 * shape.hidden)) - logits,
            logits,
            kv_cache: self.context.and_then(|context| self.cache_of(context as f64, 2.0 * tokens)).unwrap_or(0.0),
            overhead: RUNTIME_BYTES
                + GRAPH_BYTES
                + if self.parallel.expert_shards > 1 && (tensor > 1.0 || shape.has_experts()) {
                    COLLECTIVE_BYTES
                } else {
                    0.0
                },
            ..Peak::default()
        })
    }

    pub fn budget(&self, devices: &Devices) -> Estimated<f64> {
        Ok(devices.usable_memory()? * self.memory_fraction)
    }

    /// With all that is left as its cache, which is what an engine takes.
    pub fn peak(&self, devices: &Devices) -> Estimated<Peak> {
        let least = self.least_peak(devices)?;
        Ok(Peak { kv_cache: (least.kv_cache + self.budget(devices)? - least.total()).max(0.0), ..least })
    }

    /// Where there is no estimate, that goes by the floor.
    pub fn is_likely_to_start(&self, devices: &Devices) -> bool {
        match (self.least_peak(devices), devices.usable_memory()) {
            (Ok(peak), Ok(memory)) => peak.total() <= memory * self.memory_fraction,
            _ => self.floor(devices).is_some_and(|fit| fit.is_comfortable()),
        }
    }
}
