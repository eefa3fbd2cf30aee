//! One pass of an engine through its model. Each part of it is bound by the bytes that it reads or by its FLOPs.

use super::factors::Factor;
use super::weights::{self, Figures, Weights};
use super::{Devices, Estimated, Inference, Parallel, Reach};
use crate::catalog::{Precision, Quantization, QuantizedPart};

/// How much longer a small sum takes than within a node: over a fabric, and over TCP.
const SUM_OVER_FABRIC: f64 = 2.5;
const SUM_OVER_TCP: f64 = 12.0;

/// A part of a pass on one device.
#[derive(Clone, Copy)]
struct Kernel {
    /// The seconds in which it reads its bytes, and those of its FLOPs for one token.
    reading: f64,
    of_token: f64,
}

impl Kernel {
    /// Reading and arithmetic overlap, though not perfectly where they take about as long.
    fn seconds(self, part_read: f64, tokens: f64) -> f64 {
        (self.reading * part_read).hypot(self.of_token * tokens)
    }
}

/// All figures are for one copy of the attention, through all stages.
#[derive(Clone, Copy)]
pub struct Pass {
    dense: Kernel,
    head: Kernel,
    experts: Kernel,
    active_part: f64,
    /// The copies whose tokens reach the same experts.
    sharing: f64,
    /// The seconds for one token: of its attention as it is decoded and as it is prefilled, and of all else that moves
    /// it through memory and over links.
    decoding: f64,
    prefilling: f64,
    moving: f64,
    fixed: f64,
    /// The host's seconds for a pass that has no graph.
    launching: f64,
}

impl Pass {
    /// For prompts of `input` tokens, and sequences of `context` on average.
    pub fn new(inference: &Inference<'_>, devices: &Devices, input: f64, context: f64) -> Estimated<Self> {
        let model = inference.model;
        let shape = Figures::of(model)?;
        let counts = Weights::of(model)?;
        let stored = inference.stored(false)?;
        let Parallel { tensor, expert_shards, .. } = inference.parallel;
        let reached = |factor: Factor| (devices.factor(factor) * devices.maturity.serving).min(1.0);
        let peak = devices.flops.ok_or("the chip's `tflops`")? * devices.speedup(inference.precision).min(1.0);
        let bandwidth = devices.bandwidth.ok_or("the chip's `bandwidth`")?;

        let (reading, speedup) = effect_of_format(inference, devices);
        let kernel = |bytes: f64, parameters: f64, shards: u64, is_quantized: bool| {
            let (reading, speedup) = if is_quantized { (reading, speedup) } else { (1.0, 1.0) };
            Kernel {
                reading: bytes / shards as f64 / (bandwidth * reached(Factor::Weights) * reading),
                of_token: 2.0 * parameters / shards as f64 / (peak * reached(Factor::ServingMatrices) * speedup),
            }
        };
        let keeps_dense = shape.has_experts() && inference.quantized.is_some_and(|own| own.part != QuantizedPart::All);
        let head = shape.vocab * shape.hidden;
        let routed = counts.routed * shape.active_part / devices.factor(Factor::ServingExperts);

        let attention_rate = peak * reached(Factor::ServingAttention) * tensor as f64;
        // Latent attention decodes in the width of its cache.
        let width = model.latent.zip(model.heads).map_or(shape.queries, |(latent, heads)| (latent * heads) as f64);
        let cache = cache_read(inference, context).ok_or("the model's cache")? / (bandwidth * reached(Factor::Cache));
        let fixed_costs = devices.maturity.fixed_costs;
        let (waiting, sending) = collectives(inference.parallel, &shape, devices);
        let of_layers = shape.layers * devices.factor(Factor::ServingLayer)
            + shape.expert_layers * devices.factor(Factor::ExpertLayer);
        Ok(Self {
            dense: kernel(stored.rest, counts.rest, tensor, !keeps_dense),
            head: kernel(head * inference.precision.bytes().max(2.0), head, tensor, false),
            experts: kernel(stored.routed, routed, expert_shards, true),
            active_part: shape.active_part,
            sharing: (expert_shards / tensor).max(1) as f64,
            decoding: cache.hypot(4.0 * width * weights::seen(model, context) / attention_rate)
                + devices.factor(Factor::Sequence) * fixed_costs,
            prefilling: shape.attention_flops(model, input) / attention_rate,
            moving: sending + shape.layers * shape.hidden * 2.0 * devices.factor(Factor::ServingPasses) / bandwidth,
            fixed: (of_layers + waiting) * fixed_costs,
            launching: (shape.layers + shape.expert_layers) * devices.factor(Factor::PrefillLayer) * fixed_costs,
        })
    }

    /// With so many sequences that get a token, and so many tokens of prompts.
    pub fn seconds(&self, sequences: f64, prompt_tokens: f64) -> f64 {
        let tokens = sequences + prompt_tokens;
        let routed = tokens * self.sharing;
        let seconds = self.dense.seconds(1.0, tokens)
            + self.head.seconds(1.0, sequences)
            + self.experts.seconds(1.0 - (1.0 - self.active_part).powf(routed), routed)
            + sequences * self.decoding
            + prompt_tokens * self.prefilling
            + tokens * self.moving
            + self.fixed;
        if prompt_tokens > 0.0 { seconds.hypot(self.launching) } else { seconds }
    }
}

/// How fast quantized weights are read and multiplied, against plain ones.
fn effect_of_format(inference: &Inference<'_>, devices: &Devices) -> (f64, f64) {
    match inference.quantized.map(|quantized| quantized.format) {
        None | Some(Quantization::Int8) => (1.0, 1.0),
        Some(Quantization::Fp8) => (1.0, devices.speedup(Precision::Fp8)),
        Some(Quantization::Nvfp4) if devices.multiplies_fp4() => (1.0, devices.speedup(Precision::Nvfp4)),
        // Its activations have eight bits.
        Some(Quantization::Mxfp4) if devices.multiplies_fp4() => (1.0, devices.speedup(Precision::Fp8)),
        Some(_) => (devices.factor(Factor::Unpacked), 1.0),
    }
}

/// The bytes that one device of each stage moves to give a sequence its next token.
fn cache_read(inference: &Inference<'_>, context: f64) -> Option<f64> {
    let model = inference.model;
    let _ = inference.cache_of(context, 0.0)?;
    let (full, windowed) = model.attention_layers();
    let in_windows = windowed * context.min(model.window.unwrap_or(0) as f64);
    let index = full * context / model.compression.unwrap_or(1.0) * model.index_bytes.unwrap_or(0) as f64;
    let entries = (weights::seen(model, context) - in_windows) * inference.entry_bytes(true)?
        + in_windows * inference.entry_bytes(false)?;
    Some(entries + index + 2.0 * inference.state_bytes())
}

/// The seconds that the sums and exchanges of a pass take however small they are, and those for each token.
fn collectives(parallel: Parallel, shape: &Figures, devices: &Devices) -> (f64, f64) {
    let Parallel { tensor, expert_shards, .. } = parallel;
    let wait = |size: u64| {
        devices.factor(Factor::Sum)
            * match devices.reach {
                _ if size == 1 => 0.0,
                _ if size <= devices.linked => 1.0,
                Reach::Fabric(_) => SUM_OVER_FABRIC,
                Reach::Tcp => SUM_OVER_TCP,
            }
    };
    // Copies that share experts send their tokens there and back, in place of the MLP's sum.
    let exchanges = if expert_shards > tensor { shape.expert_layers } else { 0.0 };
    let sums = 2.0 * shape.layers - exchanges;
    let token = shape.hidden * 2.0;
    let sending = devices.layer_sum_seconds(2.0 * sums * token, tensor)
        + devices.exchange_seconds(2.0 * exchanges * token / tensor as f64, expert_shards, shape.active_experts);
    (sums * wait(tensor) + 2.0 * exchanges * wait(expert_shards), sending)
}
