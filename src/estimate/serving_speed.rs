//! The speed of an engine. A step of decoding is bound by the bytes that it reads, and a prefill by its FLOPs.

use super::weights::{Figures, Weights};
use super::{Devices, Estimated, Inference, Parallel, TCP_BYTES_PER_SECOND};
use crate::catalog::Quantization;

// The parts of the peaks that an engine reaches, and its fixed costs. They were fitted to published runs.
const BANDWIDTH_REACHED: f64 = 0.75;
const FLOPS_REACHED: f64 = 0.55;
const EXPERTS: f64 = 0.45;
const FP8: f64 = 1.4;
/// Unpacking integers of four bits takes as long as reading this many times their bytes.
const UNPACKING: f64 = 1.4;
const SECONDS_OF_A_LAYER: f64 = 60e-6;
const SECONDS_OF_A_SEQUENCE: f64 = 40e-6;
/// The wait for one sum over the devices, however small: inside a node, over a fabric, and over TCP.
const SUM_SECONDS: [f64; 3] = [25e-6, 50e-6, 250e-6];

/// The requests that one replica has at once.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub input: u64,
    pub output: u64,
    pub concurrency: u64,
}

impl Load {
    pub const USUAL: Self = Self { input: 1_000, output: 200, concurrency: 64 };
}

impl Inference<'_> {
    /// Of one replica's output.
    pub fn tokens_per_second(&self, devices: &Devices, load: Load) -> Estimated<f64> {
        let shape = Figures::of(self.model)?;
        let stored = self.stored(false)?;
        let bandwidth = devices.bandwidth.ok_or("the chip's `bandwidth`")? * BANDWIDTH_REACHED;
        let input = load.input as f64;
        let output = load.output as f64;
        let Parallel { tensor, pipeline, data, expert_shards } = self.parallel;
        let cache_of = |tokens: f64| self.cache_of(tokens, 0.0).ok_or("the model's cache");

        // Each copy runs as many requests as its cache holds, and a pipeline deals those out among its stages.
        let room =
            (self.peak(devices)?.kv_cache / cache_of(input + output)?).floor().clamp(1.0, self.most_sequences(devices));
        let copies = data.min(load.concurrency) as f64;
        let running = room.min(load.concurrency as f64 / copies);
        let busy_stages = running.min(pipeline as f64);
        let batch = running / busy_stages;

        let format = self.quantized.map(|quantized| quantized.format);
        let in_fp8 = format == Some(Quantization::Fp8) && devices.has_faster_fp8;
        let factors = if shape.has_experts() { EXPERTS } else { 1.0 } * if in_fp8 { FP8 } else { 1.0 };
        let rate = devices.flops.ok_or("the chip's `tflops`")? * tensor as f64 * FLOPS_REACHED * factors;
        let flops = 2.0 * shape.active(Weights::of(self.model)?);

        let sharing_experts = batch * (expert_shards / tensor) as f64;
        let experts_read =
            stored.routed * (1.0 - (1.0 - shape.active_part).powf(sharing_experts)) / expert_shards as f64;
        let unpacking = if format == Some(Quantization::Int4) { UNPACKING } else { 1.0 };
        let head = stored.embeddings / if self.model.is_tied { 1.0 } else { 2.0 };
        let weights_read = (stored.rest / tensor as f64 + experts_read) * unpacking + head / tensor as f64;
        let read = weights_read + batch * cache_of(input + output / 2.0)? * pipeline as f64;

        let group = if shape.has_experts() { expert_shards } else { tensor };
        let of_token = flops / rate + devices.layer_sum_seconds(4.0 * shape.layers * shape.hidden * 2.0, group);
        let fixed = shape.layers * (SECONDS_OF_A_LAYER + 2.0 * sum_seconds(devices, group));
        let step = read / bandwidth + batch * (of_token + SECONDS_OF_A_SEQUENCE) + fixed;
        let prefill = batch * input * (of_token + shape.attention_flops(self.model, input) / rate);
        Ok(copies * running * output / (output * step + prefill))
    }
}

fn sum_seconds(devices: &Devices, size: u64) -> f64 {
    let [inside, over_fabric, over_tcp] = SUM_SECONDS;
    match devices.network.filter(|_| size > devices.per_node) {
        _ if size == 1 => 0.0,
        None => inside,
        Some(rate) if rate <= TCP_BYTES_PER_SECOND => over_tcp,
        Some(_) => over_fabric,
    }
}
