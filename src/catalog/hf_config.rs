//! Reads a Hugging Face config.json, and counts the parameters of the architectures whose layers are known.

use super::{Model, Precision, Quantization, Quantized, QuantizedPart};
use crate::base::data::Data;
use crate::base::text::{Text, text};
use crate::lang::schema::INT32;

/// Decoders whose MLP has three matrices.
const GATED: [&str; 25] = [
    "llama",
    "llama4",
    "mistral",
    "ministral",
    "mixtral",
    "qwen2",
    "qwen2_moe",
    "qwen3",
    "qwen3_moe",
    "qwen3_5",
    "qwen3_5_moe",
    "qwen3_next",
    "phi3",
    "gemma",
    "gemma2",
    "gemma3",
    "olmo2",
    "granite",
    "smollm3",
    "deepseek_v2",
    "deepseek_v3",
    "deepseek_v32",
    "kimi_k2",
    "gpt_oss",
    "glm4_moe",
];
/// Decoders whose MLP has two matrices, and whose layers have biases.
const PLAIN: [&str; 3] = ["gpt2", "gpt_neox", "phi"];

pub struct Config {
    /// The language model's part.
    text: Data,
    whole: Data,
    architecture: Text,
    family: Text,
}

impl Config {
    /// The error completes a sentence that starts with the file's name.
    pub fn parse(text: &str) -> Result<Self, String> {
        // Python writes these for infinite limits, which JSON has no word for.
        let text = text.replace("-Infinity", "null").replace("Infinity", "null").replace(": NaN", ": null");
        let whole: Data = serde_json::from_str(&text).map_err(|error| format!("is not JSON: {error}"))?;
        let nested = ["text_config", "llm_config", "language_config"].map(|key| whole.get(key));
        let text = nested.into_iter().find(|nested| !nested.is_empty()).unwrap_or(&whole).clone();
        let architecture: Text =
            text.get("model_type").text().or(whole.get("model_type").text()).ok_or("has no `model_type`")?.into();
        // A vision-language model's decoder is named after its family.
        let family = architecture.trim_end_matches("_text").replace("_5_vl", "").replace("_vl", "").into();
        Ok(Self { text, whole, architecture, family })
    }

    fn get(&self, key: &str) -> &Data {
        Some(self.text.get(key)).filter(|value| !value.is_empty()).unwrap_or(self.whole.get(key))
    }

    fn number(&self, keys: &[&str]) -> Option<u64> {
        keys.iter().find_map(|key| self.text.get(key).count()).filter(|count| (1..=INT32).contains(count))
    }

    fn figure(&self, key: &str) -> Option<f64> {
        self.number(&[key]).map(|count| count as f64)
    }

    fn flag(&self, key: &str) -> Option<bool> {
        if let Data::Bool(flag) = self.get(key) { Some(*flag) } else { None }
    }

    fn layers_of_type(&self, wanted: &str) -> Option<u64> {
        let types = self.text.get("layer_types").items();
        (!types.is_empty()).then(|| types.iter().filter(|kind| kind.text() == Some(wanted)).count() as u64)
    }

    /// All but the count of its parameters.
    pub fn shape(&self) -> Model {
        let family = self.family.as_str();
        // Gemma 3's configs leave out what has the default of its class.
        let of_gemma = |default: u64| (family == "gemma3").then_some(default);
        let layers = self.number(&["num_hidden_layers", "n_layer", "num_layers"]);
        let mut model = Model {
            layers,
            hidden: self.number(&["hidden_size", "n_embd", "d_model"]),
            heads: self.number(&["num_attention_heads", "n_head", "num_heads"]).or(of_gemma(8)),
            kv_heads: self.number(&["num_key_value_heads"]).or(of_gemma(4)),
            head_dim: self.number(&["head_dim"]).or(of_gemma(256)),
            context: self.context().or(of_gemma(131_072)),
            vocab: self.number(&["vocab_size"]).or(of_gemma(262_208)),
            intermediate: self.number(&["intermediate_size", "n_inner"]),
            is_tied: self
                .flag("tie_word_embeddings")
                .unwrap_or(matches!(family, "gpt2" | "smollm3") || family.starts_with("gemma")),
            precision: match self.get("torch_dtype").text().or(self.get("dtype").text()) {
                Some("float16") => Precision::Fp16,
                Some("float32") => Precision::Fp32,
                _ => Precision::Bf16,
            },
            quantized: quantized(self.get("quantization_config")),
            vision_parameters: vision_parameters(self.whole.get("vision_config")),
            ..Model::default()
        };
        if let Some([latent, rope, plain, value]) = self.latent_widths() {
            (model.latent, model.head_dim) =
                (Some((latent + rope) as u64), Some(((rope + plain + value) / 2.0) as u64));
        }
        self.add_attention_layers(&mut model, layers.unwrap_or(0));
        self.add_experts(&mut model, layers.unwrap_or(0));
        model
    }

    fn latent_widths(&self) -> Option<[f64; 4]> {
        let [latent, rope, plain, value] =
            ["kv_lora_rank", "qk_rope_head_dim", "qk_nope_head_dim", "v_head_dim"].map(|key| self.figure(key));
        Some([latent?, rope?, plain?, value?])
    }

    /// The longest sequence, stretched by RoPE scaling where vLLM stretches it.
    fn context(&self) -> Option<u64> {
        let declared = self.number(&["max_position_embeddings", "n_positions"])?;
        let scaling = Some(self.text.get("rope_scaling"))
            .filter(|scaling| !scaling.is_empty())
            .unwrap_or(self.text.get("rope_parameters"));
        let factor = scaling.get("factor").scalar().and_then(|factor| factor.parse::<f64>().ok()).unwrap_or(1.0);
        let base = match scaling.get("rope_type").text().or(scaling.get("type").text()) {
            Some("yarn") => scaling.get("original_max_position_embeddings").count().unwrap_or(declared),
            Some("linear" | "dynamic") if self.family != "gemma3" => declared,
            _ => return Some(declared),
        };
        Some(((base as f64 * factor) as u64).clamp(1, INT32))
    }

    fn add_attention_layers(&self, model: &mut Model, layers: u64) {
        let all_but_one_in = |key: &str, usual: u64| layers - layers / self.number(&[key]).unwrap_or(usual);
        let is_hybrid = self.number(&["linear_num_value_heads"]).is_some();
        model.linear_layers = is_hybrid
            .then(|| self.layers_of_type("linear_attention").unwrap_or(all_but_one_in("full_attention_interval", 4)));
        model.window = self
            .number(&["attention_chunk_size", "sliding_window"])
            .filter(|_| self.flag("use_sliding_window") != Some(false));
        model.window_layers = match self.family.as_str() {
            "llama4" => Some(all_but_one_in("no_rope_layer_interval", 4)),
            "gemma2" => Some(layers / 2),
            "gemma3" => {
                Some(self.layers_of_type("sliding_attention").unwrap_or(all_but_one_in("sliding_window_pattern", 6)))
            }
            _ => self.layers_of_type("sliding_attention"),
        };
    }

    fn add_experts(&self, model: &mut Model, layers: u64) {
        model.experts = self.number(&["num_local_experts", "num_experts", "n_routed_experts"]);
        if model.experts.is_none() {
            return;
        }
        model.active_experts = self.number(&["num_experts_per_tok", "experts_per_token"]);
        model.intermediate = self.number(&["moe_intermediate_size"]).or(model.intermediate);
        let shared = self.number(&["n_shared_experts"]).or((self.family == "llama4").then_some(1));
        model.shared_intermediate = self
            .number(&["shared_expert_intermediate_size"])
            .or(shared.zip(model.intermediate).map(|(count, width)| count * width));
        let step = self.number(&["decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_freq"]).unwrap_or(1);
        let listed = self.text.get("mlp_only_layers").items().len() as u64
            + self.number(&["first_k_dense_replace"]).unwrap_or(0);
        model.dense_layers = Some(layers - (layers / step).saturating_sub(listed));
    }

    /// Sets the parameters of a model that has this config's shape, or the user's changes to it.
    pub fn count(&self, model: &mut Model) {
        let is_covered = GATED.contains(&self.family.as_str()) || PLAIN.contains(&self.family.as_str());
        match self.parameters(model).filter(|_| is_covered) {
            None => model.uncovered = Some(self.architecture.clone()),
            Some(_) if model.quantized.is_none() && !self.get("quantization_config").is_empty() => {
                model.uncovered = Some(text!("{}, quantized in an unknown way", self.architecture));
            }
            Some(parameters) => model.parameters = Some(parameters as u64),
        }
    }

    fn parameters(&self, model: &Model) -> Option<f64> {
        let layers = model.layers? as f64;
        let hidden = model.hidden? as f64;
        let is_plain = PLAIN.contains(&self.family.as_str());
        let width = model.intermediate.map(|width| width as f64).or((self.family == "gpt2").then_some(4.0 * hidden))?;
        let mlp =
            |width: f64| if is_plain { 2.0 * hidden * width + width + 7.0 * hidden } else { 3.0 * hidden * width };
        let mlps = match model.experts.filter(|&experts| experts > 0) {
            None => layers * mlp(width),
            Some(experts) => {
                let dense = layers.min(model.dense_layers.unwrap_or(0) as f64);
                let dense_width = self.number(&["intermediate_size_mlp", "intermediate_size"]).unwrap_or(0) as f64;
                let sparse =
                    experts as f64 * (mlp(width) + hidden) + mlp(model.shared_intermediate.unwrap_or(0) as f64);
                (layers - dense) * sparse + dense * mlp(dense_width)
            }
        };
        let linear = layers.min(model.linear_layers.unwrap_or(0) as f64);
        let attention = (layers - linear) * self.attention(model)?
            + if linear > 0.0 { linear * self.linear_attention(hidden)? } else { 0.0 };
        let positions = if self.family == "gpt2" { self.figure("n_positions")? } else { 0.0 };
        let embeddings = (model.vocab? as f64 * if model.is_tied { 1.0 } else { 2.0 } + positions) * hidden;
        Some(embeddings + attention + mlps + (2.0 * layers + 1.0) * hidden)
    }

    /// The parameters of one layer's attention.
    fn attention(&self, model: &Model) -> Option<f64> {
        let hidden = model.hidden? as f64;
        let heads = model.heads? as f64;
        if self.family.starts_with("deepseek") || self.family.starts_with("kimi") {
            let [latent, rope, plain, value] = self.latent_widths()?;
            let all_queries = heads * (plain + rope);
            let queries = self.figure("q_lora_rank").map_or(hidden * all_queries, |rank| rank * (hidden + all_queries));
            return Some(
                queries + hidden * (latent + rope) + latent * heads * (plain + value) + heads * value * hidden,
            );
        }
        let head = model.head_dim.map_or(hidden / heads, |width| width as f64);
        let gate = if self.flag("attn_output_gate").unwrap_or(model.linear_layers.is_some()) { heads } else { 0.0 };
        Some(hidden * head * (2.0 * (heads + model.kv_heads.map_or(heads, |kv_heads| kv_heads as f64)) + gate))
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
}

/// A vision tower is a plain transformer. Its small embedding and projector are left out.
fn vision_parameters(tower: &Data) -> Option<u64> {
    let figure =
        |key: &str| tower.get(key).count().or(tower.get(&format!("vt_{key}")).count()).map(|count| count as f64);
    let hidden = figure("hidden_size")?;
    let layers = figure("num_hidden_layers").or(figure("depth"))?;
    Some((layers * hidden * (4.0 * hidden + 2.0 * figure("intermediate_size")?)) as u64)
}

fn quantized(settings: &Data) -> Option<Quantized> {
    let groups = settings.get("config_groups").entries().iter().map(|(_, group)| group.get("weights"));
    let narrowest = groups.min_by_key(|weights| weights.get("num_bits").count()).unwrap_or(&Data::Null);
    let is_on = |key: &str| *settings.get(key) == Data::Bool(true);
    let method = settings.get("quant_method").text().unwrap_or_default();
    let algorithm = settings.get("quant_algo").text().unwrap_or_default();
    let bits = match method {
        _ if is_on("load_in_4bit") || algorithm.contains('4') => 4,
        _ if is_on("load_in_8bit") || algorithm.contains('8') => 8,
        "fp8" | "fbgemm_fp8" => 8,
        "mxfp4" => 4,
        _ => settings.get("bits").count().or(settings.get("w_bit").count()).or(narrowest.get("num_bits").count())?,
    };
    let is_float = method.ends_with("fp8") || algorithm == "FP8" || narrowest.get("type").text() == Some("float");
    let format = match bits {
        4 if method == "mxfp4" => Quantization::Mxfp4,
        1..=4 => Quantization::Int4,
        8 if is_float => Quantization::Fp8,
        5..=16 => Quantization::Int8,
        _ => return None,
    };
    let kept: Vec<&str> = ["modules_to_not_convert", "ignore"]
        .iter()
        .flat_map(|key| settings.get(key).items())
        .filter_map(Data::text)
        .collect();
    let keeps_attention = kept
        .iter()
        .any(|name| name.trim_end_matches(['.', '*']).ends_with("self_attn") || name.ends_with("self_attn.o_proj"));
    let part = match (keeps_attention, kept.iter().any(|name| name.contains("shared_expert"))) {
        (true, true) => Some(QuantizedPart::Experts),
        (true, false) if format != Quantization::Mxfp4 => Some(QuantizedPart::Mlp),
        _ => None,
    };
    let group = settings.get("group_size").count().or(narrowest.get("group_size").count()).filter(|&group| group > 0);
    Some(Quantized { bits: bits as f64, group, ..Quantized::new(format, part) })
}
