//! The speed of training: its FLOPs at the rate that such runs reach, and its bytes at the rate of the links.

use super::weights::{Figures, Weights};
use super::{Devices, Estimated, Method, Offloaded, Recompute, Split, Trainer, Training};
use crate::catalog::Precision;

// How much faster each makes the arithmetic than a compiled run in bf16. They were fitted to published runs.
const TUNED_KERNELS: f64 = 1.35;
const FP8: f64 = 1.35;
const NOT_COMPILED: f64 = 0.85;
const RECOMPUTING: f64 = 0.85;
/// With adapters, the pass that is repeated is a greater part of the whole.
const RECOMPUTING_ADAPTERS: f64 = 0.75;
/// Experts are small matrices, which costs most on a chip that is hard to keep busy.
const EXPERTS_IF_WELL_FED: f64 = 0.8;
const EXPERTS_OTHERWISE: f64 = 0.65;
/// fp32 runs in TF32, at half the peak.
const FP32: f64 = 0.5;

/// The stages that a usual schedule interleaves on one device, which shortens the pipeline's idle start and end.
const INTERLEAVED_STAGES: f64 = 4.0;
/// Between a device and its host, for what is offloaded: PCIe 4.
const HOST_BYTES_PER_SECOND: f64 = 25e9;

impl Training {
    /// Of the whole job.
    pub fn tokens_per_second(&self, devices: &Devices) -> Estimated<f64> {
        let shape = Figures::of(&self.model)?;
        let weights = Weights::of(&self.model)?;
        let tokens = self.tokens()?;
        let Split { tensor, pipeline, context, .. } = self.split;
        let computing = tokens * self.seconds_of_a_token(&shape, weights, devices)? / (tensor as f64 * pipeline as f64);
        let (blocking, overlapping) = self.seconds_of_traffic(&shape, weights, devices, tokens);
        // Traffic that overlaps the arithmetic costs little while it is the shorter, and nearly all of itself once it
        // is the longer.
        let step = (computing + blocking).hypot(overlapping);
        let idle = (pipeline - 1) as f64 / (self.accumulation as f64 * INTERLEAVED_STAGES);
        Ok(tokens * context as f64 * self.split.copies(devices.count) as f64 / (step * (1.0 + idle)))
    }

    /// On one device that had all of the model.
    fn seconds_of_a_token(&self, shape: &Figures, weights: Weights, devices: &Devices) -> Estimated<f64> {
        let is_full = self.method == Method::Full;
        let when = |applies: bool, factor: f64| if applies { factor } else { 1.0 };
        let is_well_fed = devices.utilization > 0.5 || self.trainer == Trainer::MaxText;
        let rate = devices.flops.ok_or("the chip's `tflops`")?
            * devices.utilization
            * when(self.trainer == Trainer::Megatron && !shape.has_experts(), TUNED_KERNELS)
            * when(!self.is_fused(), NOT_COMPILED)
            * when(self.precision == Precision::Fp32, FP32)
            * when(shape.has_experts(), if is_well_fed { EXPERTS_IF_WELL_FED } else { EXPERTS_OTHERWISE })
            * when(
                self.recompute == Recompute::Full && self.trainer != Trainer::MaxText,
                if is_full { RECOMPUTING } else { RECOMPUTING_ADAPTERS },
            );
        // Backward is twice forward, or once where the weights are frozen.
        let matrices = (shape.active(weights) + shape.vocab * shape.hidden) * if is_full { 6.0 } else { 4.0 };
        let attention = 3.0 * shape.attention_flops(&self.model, self.sequence.unwrap_or(0) as f64);
        let in_fp8 = self.precision == Precision::Fp8 && devices.has_faster_fp8 && !shape.has_experts();
        Ok((matrices / when(in_fp8, FP8) + attention) / rate)
    }

    /// For one step: the seconds for which the arithmetic waits, and those of traffic that runs beside it.
    fn seconds_of_traffic(&self, shape: &Figures, weights: Weights, devices: &Devices, tokens: f64) -> (f64, f64) {
        let Split { tensor, pipeline, context, expert } = self.split;
        let passes = if self.recompute == Recompute::Full { 3.0 } else { 2.0 };
        let of_layers = tokens * self.value_bytes() * shape.layers / pipeline as f64;
        // Each pass sums a layer's output twice, and a sum goes round the ring twice.
        let of_tensor = devices.layer_sum_seconds(4.0 * passes * of_layers * shape.hidden, tensor);
        let of_context = devices.ring_seconds(
            2.0 * passes * of_layers * shape.keys * context as f64 / tensor as f64,
            context,
            tensor,
        );
        // A token is sent once to a node, however many of its experts are there.
        let targets = shape.active_experts.min(expert.div_ceil(devices.per_node) as f64);
        let of_experts =
            devices.exchange_seconds(2.0 * passes * of_layers * shape.hidden * targets / tensor as f64, expert);
        let to_next_stage = 2.0 * tokens * self.value_bytes() * shape.hidden / tensor as f64;
        let of_stages =
            if pipeline > 1 { devices.ring_seconds(2.0 * to_next_stage, 2, devices.count / pipeline) } else { 0.0 };

        let sharers = self.split.copies(devices.count) * context;
        let steps = self.accumulation as f64;
        let all = self.local(weights, devices.count) * self.value_bytes();
        let (gradients, stored) = match self.method {
            Method::Full => (all, all),
            _ => (self.adapters(shape) * self.value_bytes(), self.local(self.frozen(weights, false), devices.count)),
        };
        let shared = match self.zero {
            3 if pipeline == 1 => 2.0 * stored + gradients,
            2 => gradients + gradients / steps,
            _ => 2.0 * gradients / steps,
        };
        let of_data = devices.ring_seconds(shared, sharers, tensor);
        let offloaded = match self.offload {
            Offloaded::Nothing => 0.0,
            Offloaded::Optimizer => 2.0 * gradients / steps,
            Offloaded::All => 2.0 * (gradients / steps + stored),
        };
        let of_host = offloaded / sharers as f64 / HOST_BYTES_PER_SECOND;
        let beside = of_data + of_context + of_experts + of_stages;
        // Megatron overlaps tensor parallelism's sums with its matrix products.
        if self.trainer == Trainer::Megatron { (of_host, beside + of_tensor) } else { (of_host + of_tensor, beside) }
    }
}
