//! Counts the parameters of the architectures whose layers are known.

use super::Config;
use crate::base::data::Data;
use crate::base::text::text;
use crate::catalog::Model;

/// Decoders whose MLP has three matrices.
const GATED: &str = "llama llama4 mistral ministral ministral3 mistral4 mixtral qwen2 qwen2_moe qwen3 qwen3_moe \
    qwen3_5 qwen3_5_moe qwen3_next phi3 gemma gemma2 gemma3 gemma4 olmo2 olmo3 granite smollm3 deepseek_v2 \
    deepseek_v3 deepseek_v32 kimi_k2 gpt_oss glm glm4 glm4_moe glm4_moe_lite glm_moe_dsa minimax_m2 minimax_m3 mimo \
    mimo_v2_flash seed_oss hy_v3 mellum step3p7";
/// Models whose MLP has two matrices, and whose layers have biases.
const PLAIN: &str = "gpt2 gpt_neox phi bert roberta xlm-roberta";

impl Config {
    fn is_among(&self, families: &str) -> bool {
        families.split_whitespace().any(|family| family == self.family)
    }

    /// Sets the parameters of a model that has this config's shape, or the user's changes to it.
    pub fn count(&self, model: &mut Model) {
        let layers = match self.family.as_str() {
            "nemotron_h" => self.state_space_layers(model),
            // The small forms of Gemma 4 have an embedding for each layer, and share their caches.
            _ if self.number(&["hidden_size_per_layer_input"]).is_some() => None,
            _ if self.is_among(GATED) || self.is_among(PLAIN) => self.layers(model),
            _ => None,
        };
        match layers.zip(self.embeddings(model)) {
            None => model.uncovered = Some(self.architecture.clone()),
            Some(_) if model.quantized.is_none() && !self.quantization.is_empty() => {
                model.uncovered = Some(text!("{}, quantized in an unknown way", self.architecture));
            }
            Some((layers, embeddings)) => model.parameters = Some((layers + embeddings) as u64),
        }
    }

    /// With the last norm.
    fn embeddings(&self, model: &Model) -> Option<f64> {
        let has_positions = self.family == "gpt2" || model.is_encoder;
        let positions = if has_positions { self.number(&["n_positions", "max_position_embeddings"])? } else { 0 };
        let rows = model.vocab? as f64 * if model.is_tied { 1.0 } else { 2.0 } + positions as f64;
        Some((rows + 1.0) * model.hidden? as f64)
    }

    fn layers(&self, model: &Model) -> Option<f64> {
        let layers = model.layers? as f64;
        let hidden = model.hidden? as f64;
        let is_plain = self.is_among(PLAIN);
        let width = model.intermediate.map(|width| width as f64).or((self.family == "gpt2").then_some(4.0 * hidden))?;
        let mlp =
            |width: f64| if is_plain { 2.0 * hidden * width + width + 7.0 * hidden } else { 3.0 * hidden * width };
        let mlps = match model.experts.filter(|&experts| experts > 0) {
            None => layers * mlp(width),
            Some(experts) => {
                let dense = layers.min(model.dense_layers.unwrap_or(0) as f64);
                let sparse =
                    experts as f64 * (mlp(width) + hidden) + mlp(model.shared_intermediate.unwrap_or(0) as f64);
                (layers - dense) * sparse + dense * mlp(model.dense_intermediate.unwrap_or(0) as f64)
            }
        };
        let (full, windowed) = model.attention_layers();
        let linear = layers - full - windowed;
        let attention = full * self.attention(model, true)?
            + windowed * self.attention(model, false)?
            + if linear > 0.0 { linear * self.linear_attention(hidden)? } else { 0.0 };
        let indexers = self.indexers(model.layers?) as f64 * self.indexer(hidden).unwrap_or(0.0);
        Some(attention + indexers + mlps + 2.0 * layers * hidden)
    }

    /// The parameters of one layer's attention, with a window or without.
    fn attention(&self, model: &Model, is_full: bool) -> Option<f64> {
        let hidden = model.hidden? as f64;
        let heads = model.heads? as f64;
        if let Some([latent, rope, plain, value]) = self.latent_widths() {
            let all_queries = heads * (plain + rope);
            let queries = self.figure("q_lora_rank").map_or(hidden * all_queries, |rank| rank * (hidden + all_queries));
            return Some(
                queries + hidden * (latent + rope) + latent * heads * (plain + value) + heads * value * hidden,
            );
        }
        let (kv_heads, head) = model.kv_shape(is_full)?;
        let has_gate = self.flag("attn_output_gate").unwrap_or(self.number(&["linear_num_value_heads"]).is_some());
        let keys_are_values = is_full && self.flag("attention_k_eq_v") == Some(true);
        let queries = heads * if has_gate { 3.0 } else { 2.0 };
        Some(hidden * head as f64 * (queries + kv_heads as f64 * if keys_are_values { 1.0 } else { 2.0 }))
    }

    /// The parameters with which sparse attention picks its tokens.
    fn indexer(&self, hidden: f64) -> Option<f64> {
        let heads = self.figure("index_n_heads")?;
        let width = self.figure("index_head_dim")?;
        Some(self.figure("q_lora_rank")? * heads * width + hidden * (width + heads))
    }

    /// The parameters of one gated delta layer.
    fn linear_attention(&self, hidden: f64) -> Option<f64> {
        let value_heads = self.figure("linear_num_value_heads")?;
        let keys = self.figure("linear_num_key_heads")? * self.figure("linear_key_head_dim")?;
        let values = value_heads * self.figure("linear_value_head_dim")?;
        Some(
            hidden * (2.0 * (keys + values + value_heads) + values)
                + self.figure("linear_conv_kernel_dim")? * (2.0 * keys + values),
        )
    }

    /// Nemotron-H's experts have two matrices, and may work in a space that is narrower than the model.
    pub(super) fn routed_of_state_spaces(&self, model: &Model) -> Option<f64> {
        let input = self.number(&["moe_latent_size"]).or(model.hidden)? as f64;
        Some(self.blocks('E', "moe") as f64 * model.experts? as f64 * 2.0 * input * model.intermediate? as f64)
    }

    fn state_space_layers(&self, model: &Model) -> Option<f64> {
        let hidden = model.hidden? as f64;
        let heads = self.figure("mamba_num_heads")?;
        let inner = heads * self.figure("mamba_head_dim")?;
        let convolved = inner + 2.0 * self.figure("n_groups")? * self.figure("ssm_state_size")?;
        let mixer =
            hidden * (2.0 * inner + convolved + heads) + convolved * (self.figure("conv_kernel")? + 1.0) + inner;
        let beside_experts = model.experts.unwrap_or(0)
            + 2 * (model.shared_intermediate.unwrap_or(0) + self.number(&["moe_latent_size"]).unwrap_or(0));
        let blocks = [
            (self.blocks('M', "mamba"), mixer),
            (self.blocks('*', "attention"), self.attention(model, true)?),
            (self.blocks('-', "mlp"), 2.0 * hidden * self.figure("intermediate_size")?),
            (self.blocks('E', "moe"), hidden * beside_experts as f64),
        ];
        let all: f64 = blocks.iter().map(|(count, each)| *count as f64 * (each + hidden)).sum();
        Some(all + self.routed_of_state_spaces(model).unwrap_or(0.0))
    }
}

/// A vision tower is a plain transformer. Its small embedding and projector are left out.
pub fn vision_parameters(tower: &Data) -> Option<u64> {
    let figure =
        |key: &str| tower.get(key).count().or(tower.get(&format!("vt_{key}")).count()).map(|count| count as f64);
    let hidden = figure("hidden_size")?;
    let layers = figure("num_hidden_layers").or(figure("depth"))?;
    Some((layers * hidden * (4.0 * hidden + 2.0 * figure("intermediate_size")?)) as u64)
}
