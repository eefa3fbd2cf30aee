//! The speed of training: its FLOPs at the rate of the cores, and its bytes at the rates of the memory and the links.

use super::factors::Factor;
use super::weights::{Figures, Weights};
use super::{Devices, Estimated, Method, Offloaded, Recompute, Split, Trainer, Training};
use crate::catalog::Precision;

/// The stages that a usual schedule interleaves on one device, which shortens the pipeline's idle start and end.
const INTERLEAVED_STAGES: f64 = 4.0;
/// Between a device and its host, for what is offloaded: PCIe 4.
const HOST_BYTES_PER_SECOND: f64 = 25e9;
/// Adam reads a weight, its gradient and two moments, and writes all but the gradient.
const BYTES_OF_AN_UPDATE: f64 = 28.0;
/// Assumed for a chip whose bandwidth is not known: that of an H100 for each FLOP.
const USUAL_FLOPS_PER_BYTE: f64 = 300.0;

/// One micro-batch on one device.
struct Step<'s> {
    setup: &'s Training,
    devices: &'s Devices,
    shape: Figures,
    weights: Weights,
    tokens: f64,
}

impl Training {
    /// Of the whole job.
    pub fn tokens_per_second(&self, devices: &Devices) -> Estimated<f64> {
        let shape = Figures::of(&self.model)?;
        let step = Step { setup: self, devices, shape, weights: Weights::of(&self.model)?, tokens: self.tokens()? };
        let Split { pipeline, context, .. } = self.split;
        let stages = pipeline as f64;
        // What overlaps the arithmetic costs little while it is the shorter, and nearly all once it is longer.
        let seconds = (step.computing()?.hypot(step.launching()) + step.blocking()).hypot(step.overlapping());
        let interleaved = (shape.layers / stages).clamp(1.0, INTERLEAVED_STAGES);
        let idle = (stages - 1.0) / (self.accumulation as f64 * interleaved);
        Ok(step.tokens * context as f64 * self.split.copies(devices.count) as f64 / (seconds * (1.0 + idle)))
    }

    fn has_tuned_kernels(&self) -> bool {
        matches!(self.trainer, Trainer::Megatron | Trainer::MaxText)
    }
}

impl Step<'_> {
    /// The part of the forward pass that is run again. MaxText moves activations to the host instead.
    fn repeated(&self) -> f64 {
        match self.setup.recompute {
            _ if self.setup.trainer == Trainer::MaxText => 0.0,
            Recompute::None => 0.0,
            Recompute::Selective => 0.25,
            Recompute::Full => 1.0,
        }
    }

    /// The tokens that go through the whole model in the time of a step, for each device.
    fn share_of_tokens(&self) -> f64 {
        self.tokens / (self.setup.split.tensor as f64 * self.setup.split.pipeline as f64)
    }

    fn computing(&self) -> Estimated<f64> {
        let Self { setup, devices, shape, weights, .. } = self;
        let peak = devices.flops.ok_or("the chip's `tflops`")?;
        // Backward is twice forward, or once where the weights are frozen.
        let passes = if setup.method == Method::Full { 3.0 } else { 2.0 };
        let narrow = devices.speedup(setup.precision);
        let wide = narrow.min(1.0);
        let dense = 2.0 * weights.rest / narrow;
        let routed = 2.0 * weights.routed * shape.active_part / narrow;
        let head = 2.0 * shape.vocab * shape.hidden * passes / wide;
        let attention = shape.attention_flops(&setup.model, setup.sequence.unwrap_or(0) as f64) / wide;
        if let Some(utilization) = devices.utilization {
            return Ok(self.share_of_tokens() * ((dense + routed) * passes + head + 3.0 * attention)
                / peak
                / utilization);
        }
        let reached = |factor: Factor| (devices.factor(factor) * devices.maturity.training).min(1.0);
        let in_layers = (dense + routed / devices.factor(Factor::TrainingExperts)) * (passes + self.repeated());
        let flops = (in_layers + head) / reached(Factor::TrainingMatrices)
            + attention * (3.0 + self.repeated()) / reached(Factor::TrainingAttention);
        let bandwidth = devices.bandwidth.unwrap_or(peak / USUAL_FLOPS_PER_BYTE) * devices.maturity.training.min(1.0);
        let tiles = self.share_of_tokens() * (in_layers + head) * devices.factor(Factor::TileBytes);
        Ok(self.share_of_tokens() * flops / peak + (tiles + self.bytes_through_memory()) / bandwidth)
    }

    /// Beside the matrix products: activations, logits, the weights themselves, and the optimizer.
    fn bytes_through_memory(&self) -> f64 {
        let Self { setup, devices, shape, weights, .. } = self;
        let unless = |is_so: bool, factor: Factor| if is_so { 0.0 } else { devices.factor(factor) };
        let crossings = devices.factor(Factor::TunedPasses)
            + unless(setup.has_tuned_kernels(), Factor::CompiledPasses)
            + unless(setup.is_fused(), Factor::EagerPasses);
        let activations = shape.layers * shape.activations() * setup.value_bytes() * crossings;
        let of_token = activations * (1.0 + self.repeated() / 3.0) + 2.0 * shape.vocab * setup.logit_bytes();
        let local = setup.local(*weights, devices.count);
        let (of_weights, updated) = match setup.method {
            // Each is read twice, and its gradient is added to the sum of the earlier ones.
            Method::Full if setup.zero > 0 => (4.0, weights.total() / devices.count as f64),
            Method::Full => (4.0, local),
            Method::Lora => (2.0, 0.0),
            // Each pass unpacks it into memory first.
            Method::Qlora => (4.5, 0.0),
        };
        self.share_of_tokens() * of_token
            + local * setup.value_bytes() * (of_weights + self.repeated())
            + updated * BYTES_OF_AN_UPDATE / setup.accumulation as f64
    }

    /// The host's time, which a fast chip with a small batch waits for. XLA launches a whole step at once.
    fn launching(&self) -> f64 {
        if self.setup.trainer == Trainer::MaxText {
            return 0.0;
        }
        let layers = (self.shape.layers + self.shape.expert_layers) / self.setup.split.pipeline as f64;
        let eager = if self.setup.is_fused() { 0.0 } else { self.devices.factor(Factor::EagerLayer) };
        layers * (self.devices.factor(Factor::TrainingLayer) + eager) * (1.0 + self.repeated() / 3.0)
    }

    /// The bytes of one value for each token, in each pass through one layer.
    fn bytes_of_a_layer(&self) -> f64 {
        let passes = if self.repeated() == 1.0 { 3.0 } else { 2.0 };
        passes * self.tokens * self.setup.value_bytes() / self.setup.split.pipeline as f64
    }

    /// Tensor parallelism sums a layer's output twice, and a sum goes round the ring twice.
    fn sums(&self) -> f64 {
        let bytes = 4.0 * self.bytes_of_a_layer() * self.shape.layers * self.shape.hidden;
        self.devices.layer_sum_seconds(bytes, self.setup.split.tensor)
    }

    /// Tokens go to their experts, and come back.
    fn exchange(&self) -> f64 {
        let Split { tensor, expert, .. } = self.setup.split;
        let bytes = 2.0 * self.bytes_of_a_layer() * self.shape.expert_layers * self.shape.hidden / tensor as f64;
        self.devices.exchange_seconds(bytes, expert, self.shape.active_experts)
    }

    fn exposed_sums(&self) -> f64 {
        if self.setup.has_tuned_kernels() { self.devices.factor(Factor::ExposedSums) } else { 1.0 }
    }

    /// The traffic for which the arithmetic waits.
    fn blocking(&self) -> f64 {
        let (gradients, stored) = self.gradients_and_weights(self.weights);
        let steps = self.setup.accumulation as f64;
        let offloaded = match self.setup.offload {
            Offloaded::Nothing => 0.0,
            Offloaded::Optimizer => 2.0 * gradients / steps,
            Offloaded::All => 2.0 * (gradients / steps + stored),
        };
        offloaded / self.sharers() as f64 / HOST_BYTES_PER_SECOND
            + self.sums() * self.exposed_sums()
            + self.exchange() * self.devices.factor(Factor::ExposedExchange)
    }

    /// The traffic that runs beside the arithmetic.
    fn overlapping(&self) -> f64 {
        let Self { setup, devices, shape, weights, .. } = self;
        let Split { tensor, pipeline, context, .. } = setup.split;
        let keys = setup.model.latent.map_or(2.0 * shape.keys / tensor as f64, |latent| latent as f64);
        let of_context =
            devices.ring_seconds(self.bytes_of_a_layer() * shape.layers * keys * context as f64, context, tensor);
        let to_next_stage = 2.0 * self.tokens * setup.value_bytes() * shape.hidden / tensor as f64;
        let of_stages = devices.ring_seconds(2.0 * to_next_stage, pipeline.min(2), (devices.count / pipeline).max(1));
        let shards = setup.split.expert_shards(devices.count);
        let routed = Weights { embeddings: 0.0, rest: 0.0, ..*weights };
        let of_data = devices.ring_seconds(self.shared(Weights { routed: 0.0, ..*weights }), self.sharers(), tensor)
            + devices.ring_seconds(self.shared(routed), (devices.count / pipeline / shards).max(1), shards);
        let hidden = self.sums() * (1.0 - self.exposed_sums())
            + self.exchange() * (1.0 - devices.factor(Factor::ExposedExchange));
        of_data + of_context + of_stages + hidden
    }

    /// The devices that hold the same weights.
    fn sharers(&self) -> u64 {
        self.setup.split.copies(self.devices.count) * self.setup.split.context
    }

    /// The bytes of one device's part of some weights: of their gradients, and as they are stored.
    fn gradients_and_weights(&self, weights: Weights) -> (f64, f64) {
        let Self { setup, devices, shape, .. } = self;
        let all = setup.local(weights, devices.count) * setup.value_bytes();
        match setup.method {
            Method::Full => (all, all),
            _ => {
                let adapters = if weights.rest > 0.0 { setup.adapters(shape) } else { 0.0 };
                (adapters * setup.value_bytes(), setup.local(setup.frozen(weights, false), devices.count))
            }
        }
    }

    /// What data parallelism moves of some weights in one step.
    fn shared(&self, weights: Weights) -> f64 {
        let (gradients, stored) = self.gradients_and_weights(weights);
        let steps = self.setup.accumulation as f64;
        let gathered = if self.setup.precision == Precision::Fp8 { stored / 2.0 } else { stored };
        match self.setup.zero {
            3 if self.setup.split.pipeline == 1 => 2.0 * gathered + gradients,
            2 => gradients + gradients / steps,
            _ => 2.0 * gradients / steps,
        }
    }
}
