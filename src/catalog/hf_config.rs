//! Reads a Hugging Face config.json, and counts the parameters of the architectures whose layers are known.

use super::Precision;
use super::model::{Model, Quantized, Window};
use crate::base::data::Data;

/// Decoders whose MLP has three matrices, and which differ from Llama in no way that the count would notice.
const GATED: [&str; 15] = [
    "llama",
    "mistral",
    "ministral",
    "mixtral",
    "qwen2",
    "qwen2_moe",
    "qwen3",
    "qwen3_moe",
    "phi3",
    "gemma",
    "gemma2",
    "gemma3_text",
    "olmo2",
    "granite",
    "smollm3",
];
/// Decoders whose MLP has two matrices, and whose layers have biases.
const PLAIN: [&str; 3] = ["gpt2", "gpt_neox", "phi"];

/// The error completes a sentence that starts with the file's name.
pub fn read(text: &str) -> Result<Model, String> {
    // Python writes these for infinite limits, which JSON has no word for.
    let text = text.replace("-Infinity", "null").replace("Infinity", "null").replace(": NaN", ": null");
    let whole: Data = serde_json::from_str(&text).map_err(|error| format!("is not JSON: {error}"))?;
    let nested = ["text_config", "llm_config", "language_config"].map(|key| whole.get(key));
    let config = Config { text: nested.into_iter().find(|nested| !nested.is_empty()).unwrap_or(&whole), whole: &whole };
    let architecture = config.get("model_type").text().ok_or("has no `model_type`")?;
    // A vision-language model's decoder is named after its family.
    let family = ["_5_vl_text", "_5_vl", "_vl_text", "_vl"]
        .iter()
        .find_map(|end| architecture.strip_suffix(end))
        .unwrap_or(architecture);

    let mut model = Model::default();
    model.layers = config.count(&["num_hidden_layers", "n_layer", "num_layers"]);
    model.hidden = config.count(&["hidden_size", "n_embd", "d_model"]);
    model.heads = config.count(&["num_attention_heads", "n_head", "num_heads"]);
    model.kv_heads = config.count(&["num_key_value_heads"]);
    model.head_dim = config.count(&["head_dim"]);
    model.context = config.context();
    model.window = model.layers.and_then(|layers| config.window(family, layers));
    model.precision = match config.get("torch_dtype").text().or(config.get("dtype").text()) {
        Some("float16") => Precision::Fp16,
        Some("float32") => Precision::Fp32,
        _ => Precision::Bf16,
    };
    let counted =
        (GATED.contains(&family) || PLAIN.contains(&family)).then(|| config.parameters(&model, family)).flatten();
    let quantization = config.get("quantization_config");
    match (counted, quantized_bits(quantization)) {
        (None, _) => model.uncovered = Some(architecture.into()),
        (_, None) if !quantization.is_empty() => {
            model.uncovered = Some(format!("{architecture}, quantized in an unknown way").into())
        }
        (Some((all, kept_parameters)), bits) => {
            model.parameters = Some(all);
            model.quantized = bits.map(|bits| Quantized { bits, kept_parameters });
        }
    }
    Ok(model)
}

struct Config<'c> {
    /// The language model's part.
    text: &'c Data,
    whole: &'c Data,
}

impl Config<'_> {
    fn get(&self, key: &str) -> &Data {
        Some(self.text.get(key)).filter(|value| !value.is_empty()).unwrap_or(self.whole.get(key))
    }

    fn count(&self, keys: &[&str]) -> Option<u64> {
        keys.iter().find_map(|key| self.text.get(key).count()).filter(|count| (1..=i32::MAX as u64).contains(count))
    }

    fn flag(&self, key: &str) -> Option<bool> {
        if let Data::Bool(flag) = self.get(key) { Some(*flag) } else { None }
    }

    /// The longest sequence, stretched by RoPE scaling where vLLM stretches it.
    fn context(&self) -> Option<u64> {
        let declared = self.count(&["max_position_embeddings", "n_positions"])?;
        let scaling = Some(self.text.get("rope_scaling"))
            .filter(|scaling| !scaling.is_empty())
            .unwrap_or(self.text.get("rope_parameters"));
        let factor = scaling.get("factor").scalar().and_then(|factor| factor.parse::<f64>().ok()).unwrap_or(1.0);
        let is_gemma = self.get("model_type").text().is_some_and(|name| name.starts_with("gemma3"));
        let base = match scaling.get("rope_type").text().or(scaling.get("type").text()) {
            Some("yarn") => scaling.get("original_max_position_embeddings").count().unwrap_or(declared),
            Some("linear" | "dynamic") if !is_gemma => declared,
            _ => return Some(declared),
        };
        Some(((base as f64 * factor) as u64).clamp(1, i32::MAX as u64))
    }

    fn window(&self, family: &str, layers: u64) -> Option<Window> {
        let tokens = self.count(&["sliding_window"]).filter(|_| self.flag("use_sliding_window") != Some(false))?;
        let layers = match (self.text.get("layer_types").items(), family) {
            ([], "gemma2") => layers / 2,
            ([], "gemma3_text") => layers - layers / self.count(&["sliding_window_pattern"]).unwrap_or(6),
            ([], _) => layers,
            (kinds, _) => kinds.iter().filter(|kind| kind.text() == Some("sliding_attention")).count() as u64,
        };
        Some(Window { layers, tokens })
    }

    /// All parameters of the language model, and those of its embeddings.
    fn parameters(&self, model: &Model, family: &str) -> Option<(u64, u64)> {
        let figure = |keys: &[&str]| self.count(keys).map(|count| count as f64);
        let (layers, hidden, heads, vocab) =
            (model.layers? as f64, model.hidden? as f64, model.heads? as f64, figure(&["vocab_size"])?);
        let head_dim = model.head_dim.map_or(hidden / heads, |width| width as f64);
        let attention = 2.0 * hidden * head_dim * (heads + model.kv_heads.map_or(heads, |kv_heads| kv_heads as f64));

        let is_plain = PLAIN.contains(&family);
        let width = figure(&["intermediate_size", "n_inner"]).or((family == "gpt2").then_some(4.0 * hidden))?;
        let mlp =
            |width: f64| if is_plain { 2.0 * hidden * width + width + 7.0 * hidden } else { 3.0 * hidden * width };
        let mlps = match figure(&["num_local_experts", "num_experts"]) {
            None => layers * mlp(width),
            Some(experts) => {
                let expert = mlp(figure(&["moe_intermediate_size"]).unwrap_or(width)) + hidden;
                let shared = figure(&["shared_expert_intermediate_size"]).map_or(0.0, mlp);
                let sparse = (layers / figure(&["decoder_sparse_step"]).unwrap_or(1.0)).floor()
                    - self.text.get("mlp_only_layers").items().len() as f64;
                sparse.max(0.0) * (experts * expert + shared) + (layers - sparse.max(0.0)) * mlp(width)
            }
        };
        let is_tied = self
            .flag("tie_word_embeddings")
            .unwrap_or(family == "gpt2" || family == "smollm3" || family.starts_with("gemma"));
        let positions = if family == "gpt2" { figure(&["n_positions"])? } else { 0.0 };
        let embeddings = (vocab * if is_tied { 1.0 } else { 2.0 } + positions) * hidden;
        Some(((embeddings + layers * (attention + 2.0 * hidden) + mlps + hidden) as u64, embeddings as u64))
    }
}

fn quantized_bits(quantization: &Data) -> Option<f64> {
    let groups = quantization
        .get("config_groups")
        .entries()
        .iter()
        .filter_map(|(_, group)| group.at("weights.num_bits").count());
    let is_on = |key: &str| *quantization.get(key) == Data::Bool(true);
    let bits = match quantization.get("quant_method").text() {
        _ if is_on("load_in_4bit") => Some(4),
        _ if is_on("load_in_8bit") => Some(8),
        Some("fp8" | "fbgemm_fp8") => Some(8),
        Some("mxfp4") => Some(4),
        _ => quantization.get("bits").count().or(quantization.get("w_bit").count()).or(groups.min()),
    };
    bits.filter(|bits| (1..=16).contains(bits)).map(|bits| bits as f64)
}
