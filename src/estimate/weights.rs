//! A model's parameters by what they are for, and the bytes in which they are stored.

use super::Estimated;
use crate::catalog::{Model, Quantization, Quantized, QuantizedPart};

/// Scales and zero points, in bytes for each group of weights, and the usual size of a group.
const SCALE_BYTES: f64 = 2.25;
const USUAL_GROUP: u64 = 128;
/// MXFP4 has one scale byte for 32 weights, and its kernels pad the matrices by 7%.
const MXFP4_BYTES: f64 = 17.0 / 32.0 * 1.07;
/// NVFP4 has one for 16.
const NVFP4_BYTES: f64 = 9.0 / 16.0;

/// Counts of parameters, or their bytes.
#[derive(Clone, Copy, Debug)]
pub struct Weights {
    pub embeddings: f64,
    /// The experts among which a router chooses.
    pub routed: f64,
    pub rest: f64,
}

impl Weights {
    /// What the model does not tell counts as `rest`.
    pub fn of(model: &Model) -> Estimated<Self> {
        let all = model.parameters.ok_or("the model's `parameters`")? as f64;
        let size = |figure: Option<u64>| figure.unwrap_or(0) as f64;
        let embeddings = all.min(size(model.vocab) * size(model.hidden) * if model.is_tied { 1.0 } else { 2.0 });
        let sparse_layers = (size(model.layers) - size(model.dense_layers)).max(0.0);
        let usual = sparse_layers * size(model.experts) * 3.0 * size(model.hidden) * size(model.intermediate);
        let routed = (all - embeddings).min(model.expert_parameters.map_or(usual, |count| count as f64));
        Ok(Self { embeddings, routed, rest: all - embeddings - routed })
    }

    pub fn total(self) -> f64 {
        self.embeddings + self.routed + self.rest
    }

    /// Its bytes, where what is not quantized has `plain` bytes a parameter. A floor leaves out scales and padding.
    pub fn stored(self, model: &Model, quantized: Option<Quantized>, plain: f64, is_floor: bool) -> Self {
        let Some(Quantized { format, bits, group, part, .. }) = quantized else {
            return Self { embeddings: self.embeddings * plain, routed: self.routed * plain, rest: self.rest * plain };
        };
        let packed = match format {
            Quantization::Mxfp4 if !is_floor => MXFP4_BYTES,
            Quantization::Nvfp4 if !is_floor => NVFP4_BYTES,
            Quantization::Int4 if !is_floor => bits / 8.0 + SCALE_BYTES / group.unwrap_or(USUAL_GROUP) as f64,
            _ => bits / 8.0,
        };
        let kept = match (part, Figures::of(model)) {
            (QuantizedPart::Experts, _) if self.routed > 0.0 => self.rest,
            (QuantizedPart::Mlp, Ok(figures)) => self.rest.min(figures.layers * figures.attention_parameters()),
            _ => 0.0,
        };
        Self {
            embeddings: self.embeddings * plain,
            routed: self.routed * packed,
            rest: kept * plain + (self.rest - kept) * packed,
        }
    }
}

/// The shape of a model that tells all of it.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    pub layers: f64,
    pub expert_layers: f64,
    pub hidden: f64,
    /// The width of all query heads together, and of all key heads.
    pub queries: f64,
    pub keys: f64,
    /// The width of the MLPs that one token passes through in a layer.
    pub mlp: f64,
    pub vocab: f64,
    /// For a dense model, 0 and 1.
    pub active_experts: f64,
    pub active_part: f64,
}

impl Figures {
    pub fn of(model: &Model) -> Estimated<Self> {
        let needed = |figure: Option<u64>, name: &'static str| figure.map(|count| count as f64).ok_or(name);
        let layers = needed(model.layers, "the model's `layers`")?;
        let hidden = needed(model.hidden, "the model's `hidden`")?;
        let heads = needed(model.heads, "the model's `heads`")?;
        let head = model.head_dim.map_or(hidden / heads, |width| width as f64);
        let width = needed(model.intermediate, "the model's `intermediate`")?;
        let experts = model.experts.filter(|&experts| experts > 0).map(|experts| experts as f64);
        let active = experts
            .map(|all| needed(model.active_experts, "the model's `active_experts`").map(|active| active.min(all)))
            .transpose()?;
        Ok(Self {
            layers,
            expert_layers: experts.map_or(0.0, |_| (layers - model.dense_layers.unwrap_or(0) as f64).max(0.0)),
            hidden,
            queries: heads * head,
            keys: model.kv_heads.map_or(heads, |kv_heads| kv_heads as f64) * head,
            mlp: width * active.unwrap_or(1.0) + model.shared_intermediate.unwrap_or(0) as f64,
            vocab: needed(model.vocab, "the model's `vocab`")?,
            active_experts: active.unwrap_or(0.0),
            active_part: active.zip(experts).map_or(1.0, |(active, all)| active / all),
        })
    }

    pub fn has_experts(&self) -> bool {
        self.active_experts > 0.0
    }

    /// Of one layer.
    pub fn attention_parameters(&self) -> f64 {
        2.0 * self.hidden * (self.queries + self.keys)
    }

    /// The values that one token leaves in a layer whose kernels are fused.
    pub fn activations(&self) -> f64 {
        (4.0 + 2.0 * self.active_experts) * self.hidden + 2.0 * (self.queries + self.keys) + 3.0 * self.mlp
    }

    /// The inputs and outputs of all matrices of a layer, of which an adapter has its rank times as many.
    pub fn edges(&self) -> f64 {
        2.0 * (2.0 * self.hidden + self.queries + self.keys) + 3.0 * (self.hidden + self.mlp)
    }

    /// The FLOPs of attention for one token of a sequence, going forward. Causal attention does half of the square.
    pub fn attention_flops(&self, model: &Model, sequence: f64) -> f64 {
        4.0 * self.queries * seen(model, sequence / 2.0)
    }
}

/// The tokens that a token looks at when so many are before it, summed over the layers.
pub fn seen(model: &Model, before: f64) -> f64 {
    let (full, windowed) = model.attention_layers();
    let entries = before / model.compression.unwrap_or(1.0);
    full * entries.min(model.attended.map_or(entries, |most| most as f64))
        + windowed * before.min(model.window.unwrap_or(0) as f64)
}
