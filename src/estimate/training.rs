//! The memory of training: states, gathered weights, saved activations, one layer's work, and logits.

use std::sync::Arc;

use super::weights::{Figures, Weights};
use super::{Devices, Estimated, Fit, Peak};
use crate::base::choice::choices;
use crate::base::units::GIB;
use crate::catalog::{Model, Precision, Quantization, Quantized};

choices! {
    /// What is kept in host memory. Each keeps all that the one before it does.
    pub enum Offloaded { Nothing = "none", Optimizer = "optimizer", All = "all" }
}

choices! {
    pub enum Method { Full = "full", Lora = "lora", Qlora = "qlora" }
}

choices! {
    pub enum LoraTargets { All = "all", Qkvo = "qkvo", Qkv = "qkv", Qv = "qv" }
}

choices! {
    pub enum Recompute { None = "none", Selective = "selective", Full = "full" }
}

choices! {
    pub enum Loss { Eager = "eager", Compiled = "compiled", Chunked = "chunked" }
}

choices! {
    pub enum Trainer {
        DeepSpeed = "deepspeed", Transformers = "transformers", Torchtitan = "torchtitan",
        Torchtune = "torchtune", Megatron = "megatron", MaxText = "maxtext",
    }
}

/// CUDA's context, NCCL's buffers and the libraries' workspaces.
const RUNTIME_BYTES: f64 = 1.5 * GIB as f64;

/// How one copy of the model is split. Data parallelism is what is left.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    pub tensor: u64,
    pub pipeline: u64,
    pub context: u64,
    pub expert: u64,
}

impl Split {
    pub const NONE: Self = Self { tensor: 1, pipeline: 1, context: 1, expert: 1 };

    /// The devices that work on one sequence.
    pub fn size(self) -> u64 {
        self.tensor.saturating_mul(self.pipeline).saturating_mul(self.context)
    }

    /// The devices of a stage among which one copy of the experts is spread.
    pub(super) fn expert_shards(self, devices: u64) -> u64 {
        self.tensor.saturating_mul(self.expert).min(devices / self.pipeline).max(1)
    }

    pub fn copies(self, devices: u64) -> u64 {
        (devices / self.size()).max(1)
    }
}

/// The fields are those of a `training` block.
#[derive(Clone, Debug)]
pub struct Training {
    pub model: Arc<Model>,
    pub method: Method,
    pub lora_rank: u64,
    pub lora_targets: LoraTargets,
    pub precision: Precision,
    pub master_weights: bool,
    pub trainer: Trainer,
    pub zero: u64,
    pub offload: Offloaded,
    pub split: Split,
    pub recompute: Recompute,
    pub is_compiled: bool,
    pub loss: Loss,
    pub sequence: Option<u64>,
    pub micro_batch: u64,
    pub accumulation: u64,
}

impl Training {
    /// With every default.
    pub fn new(model: Arc<Model>, precision: Precision) -> Self {
        Self {
            model,
            method: Method::Full,
            lora_rank: 16,
            lora_targets: LoraTargets::All,
            precision,
            master_weights: true,
            trainer: Trainer::DeepSpeed,
            zero: 0,
            offload: Offloaded::Nothing,
            split: Split::NONE,
            recompute: Recompute::None,
            is_compiled: false,
            loss: Loss::Eager,
            sequence: None,
            micro_batch: 1,
            accumulation: 1,
        }
    }

    /// Megatron's and MaxText's kernels are fused, whatever `compile` says.
    pub fn is_fused(&self) -> bool {
        self.is_compiled || matches!(self.trainer, Trainer::Megatron | Trainer::MaxText)
    }

    /// The bytes of one value as it is computed with.
    pub(super) fn value_bytes(&self) -> f64 {
        self.precision.bytes().max(2.0)
    }

    /// The bytes of a trained parameter's weight, gradient and Adam state (arXiv 1910.02054).
    ///
    /// Only DeepSpeed must hold all gradients at once. Others can apply each as soon as it is known.
    fn state_bytes(&self, is_floor: bool) -> [f64; 3] {
        let [weight, gradient, optimizer] = match self.trainer {
            _ if self.precision == Precision::Fp32 => [4.0, 4.0, 8.0],
            _ if !self.master_weights => [2.0, 2.0, 4.0],
            Trainer::DeepSpeed | Trainer::Transformers => [2.0, 2.0, 12.0],
            Trainer::Megatron => [2.0, 4.0, 12.0],
            Trainer::Torchtitan | Trainer::Torchtune | Trainer::MaxText => [4.0, 4.0, 8.0],
        };
        [weight, if is_floor && self.trainer != Trainer::DeepSpeed { 0.0 } else { gradient }, optimizer]
    }

    /// The bytes of the weights that adapters are trained on top of.
    pub(super) fn frozen(&self, weights: Weights, is_floor: bool) -> Weights {
        let quantized = if self.method == Method::Qlora {
            Some(Quantized::new(Quantization::Int4, None))
        } else {
            self.model.quantized
        };
        weights.stored(&self.model, quantized, self.value_bytes(), is_floor)
    }

    /// The parameters of all adapters: the rank times the inputs and outputs of each matrix.
    pub(super) fn adapters(&self, shape: &Figures) -> f64 {
        let wide = shape.hidden + shape.queries;
        let narrow = shape.hidden + shape.keys;
        let of_layer = match self.lora_targets {
            LoraTargets::Qv => wide + narrow,
            LoraTargets::Qkv => wide + 2.0 * narrow,
            LoraTargets::Qkvo => 2.0 * (wide + narrow),
            LoraTargets::All => shape.edges(),
        };
        self.lora_rank as f64 * of_layer * shape.layers
    }

    /// The part of some weights that one device works on, before ZeRO shards it.
    pub(super) fn local(&self, weights: Weights, devices: u64) -> f64 {
        let Split { tensor, pipeline, .. } = self.split;
        let of_experts = self.split.expert_shards(devices);
        ((weights.embeddings + weights.rest) / tensor as f64 + weights.routed / of_experts as f64) / pipeline as f64
    }

    /// Stage 1 shards the optimizer, 2 also the gradients, and 3 also the weights.
    fn held(&self, all: Weights, devices: u64, sharded_from: u64, offloaded_by: Offloaded) -> f64 {
        match self.zero >= sharded_from {
            true if self.offload >= offloaded_by => 0.0,
            true => all.total() / devices as f64,
            false => self.local(all, devices),
        }
    }

    fn states(&self, devices: u64, is_floor: bool) -> Estimated<Peak> {
        let weights = Weights::of(&self.model)?;
        let mut peak = Peak::default();
        let mut trained = weights;
        if self.method != Method::Full {
            peak.weights = self.held(self.frozen(weights, is_floor), devices, 3, Offloaded::All);
            trained = Weights {
                embeddings: 0.0,
                routed: 0.0,
                rest: if is_floor { 0.0 } else { self.adapters(&Figures::of(&self.model)?) },
            };
        }
        let [weight, gradient, optimizer] = self.state_bytes(is_floor);
        peak.weights += weight * self.held(trained, devices, 3, Offloaded::All);
        peak.gradients = gradient * self.held(trained, devices, 2, Offloaded::Optimizer);
        peak.optimizer = optimizer * self.held(trained, devices, 1, Offloaded::Optimizer);
        Ok(peak)
    }

    pub fn floor(&self, devices: &Devices) -> Option<Fit> {
        let Peak { weights, gradients, optimizer, .. } = self.states(devices.count, true).ok()?;
        Fit::on(devices, 1.0, &[("weights", weights), ("gradients", gradients), ("optimizer", optimizer)])
    }

    /// The least that offloading puts in the host memory of each node.
    pub fn per_host(&self, nodes: u64) -> Option<f64> {
        let all = Self { zero: 0, split: Split::NONE, ..self.clone() }.states(1, true).ok()?;
        let when = |offloaded: Offloaded, bytes: f64| if self.offload >= offloaded { bytes } else { 0.0 };
        Some((when(Offloaded::Optimizer, all.optimizer) + when(Offloaded::All, all.weights)) / nodes as f64)
    }

    /// The tokens of one step on one device.
    pub(super) fn tokens(&self) -> Estimated<f64> {
        Ok(self.micro_batch as f64 * self.sequence.ok_or("the training's `sequence`")? as f64
            / self.split.context as f64)
    }

    pub fn peak(&self, devices: &Devices) -> Estimated<Peak> {
        let tokens = self.tokens()?;
        let shape = Figures::of(&self.model)?;
        let states = self.states(devices.count, false)?;
        let weights = Weights::of(&self.model)?;
        let tensor = self.split.tensor as f64;
        let has_stages = self.split.pipeline > 1;
        let (whole_layer, saved_of_layer) = self.layer_bytes(&shape);
        // The first stage holds a batch for each stage, so a pipeline saves no activations.
        let saved = tokens * shape.layers * saved_of_layer / tensor;
        let gathered_input = if tensor > 1.0 { 4.0 * shape.hidden } else { 0.0 };
        let work =
            if self.recompute == Recompute::None { 0.0 } else { tokens * (whole_layer / tensor + gathered_input) };
        let logits = if has_stages { 0.0 } else { tokens * shape.vocab / tensor * self.logit_bytes() };
        // The logits are freed before the backward pass needs twice a layer's work. The allocator keeps both.
        let live = logits.max(2.0 * work);
        let mut peak = Peak {
            activations: saved + live - logits,
            logits,
            overhead: RUNTIME_BYTES + (logits + work - live).max(0.0),
            ..states
        };
        if self.zero == 3 && (devices.count > 1 || self.offload == Offloaded::All) {
            self.add_gathered(&mut peak, weights, &shape, devices.count);
        }
        if self.trainer == Trainer::Transformers && self.method == Method::Full && !self.master_weights {
            // Its gradients come only as activations go, and its optimizer's step makes one more copy of the weights.
            let stepping = Peak { optimizer: states.optimizer + states.gradients, overhead: peak.overhead, ..states };
            let computing = Peak { gradients: 0.0, ..peak };
            return Ok(if stepping.total() > computing.total() { stepping } else { computing });
        }
        Ok(peak)
    }

    /// For one token: all activations of a layer, and those of them that are saved. Flash attention is assumed.
    fn layer_bytes(&self, shape: &Figures) -> (f64, f64) {
        let Figures { hidden, queries, keys, mlp, .. } = *shape;
        let whole = shape.activations() + if self.is_fused() { 0.0 } else { 4.0 * hidden + mlp };
        let saved = match self.recompute {
            Recompute::None => whole,
            Recompute::Selective => 2.0 * (hidden + queries) + keys + if shape.has_experts() { 0.0 } else { mlp },
            Recompute::Full => hidden,
        };
        (whole * self.value_bytes(), saved * self.value_bytes())
    }

    /// A plain loss holds the logits in 16 bits, and three copies in 32. Compiling fuses two of those away, and
    /// chunking all.
    pub(super) fn logit_bytes(&self) -> f64 {
        match self.loss {
            Loss::Eager if !matches!(self.trainer, Trainer::Megatron | Trainer::MaxText) => 14.0,
            Loss::Eager | Loss::Compiled => 6.0,
            Loss::Chunked => 2.0,
        }
    }

    /// What stage 3 holds whole for a while: two layers and the embeddings or, in a pipeline, all of its stage.
    fn add_gathered(&self, peak: &mut Peak, weights: Weights, shape: &Figures, devices: u64) {
        const GRADIENT_BYTES: f64 = 4.0;
        let is_full = self.method == Method::Full;
        let stored = if is_full {
            weights.stored(&self.model, None, self.value_bytes(), false)
        } else {
            self.frozen(weights, false)
        };
        let layers = |all: Weights, count: f64| match self.split.pipeline {
            1 => self.local(Weights { embeddings: 0.0, ..all }, devices) / shape.layers * count,
            _ => self.local(all, devices),
        };
        let embeddings = if self.split.pipeline == 1 { stored.embeddings / self.split.tensor as f64 } else { 0.0 };
        peak.weights += layers(stored, 2.0) + embeddings;
        peak.gradients += if is_full { layers(weights, 1.0) * GRADIENT_BYTES } else { 0.0 };
    }
}
