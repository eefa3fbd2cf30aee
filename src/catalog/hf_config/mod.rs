//! Reads a Hugging Face config.json.

mod count;
mod quantization;

use super::{Model, Precision};
use crate::base::data::Data;
use crate::base::text::Text;
use crate::lang::schema::INT32;

/// vLLM refuses these in fp16, in which their activations overflow.
const UNSTABLE_IN_FP16: [&str; 3] = ["gemma2", "gemma3", "glm4"];
const ENCODERS: [&str; 3] = ["bert", "roberta", "xlm-roberta"];
/// An indexer keeps its keys in fp8, each with a scale.
const BYTES_OF_A_SCALE: u64 = 4;

pub struct Config {
    /// The language model's part.
    text: Data,
    whole: Data,
    quantization: Data,
    architecture: Text,
    family: Text,
}

/// The error completes a sentence that starts with the file's name.
fn json(text: &str) -> Result<Data, String> {
    // Python writes these for infinite limits, which JSON has no word for.
    let text = text.replace("-Infinity", "null").replace("Infinity", "null").replace(": NaN", ": null");
    serde_json::from_str(&text).map_err(|error| format!("is not JSON: {error}"))
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, String> {
        let whole = json(text)?;
        let nested = ["text_config", "llm_config", "language_config"].map(|key| whole.get(key));
        let text = nested.into_iter().find(|nested| !nested.is_empty()).unwrap_or(&whole).clone();
        let architecture: Text =
            text.get("model_type").text().or(whole.get("model_type").text()).ok_or("has no `model_type`")?.into();
        // A vision-language model's decoder is named after its family.
        let family = architecture.trim_end_matches("_text").replace("_5_vl", "").replace("_vl", "").into();
        let mut config = Self { text, whole, quantization: Data::Null, architecture, family };
        config.quantization = config.get("quantization_config").clone();
        Ok(config)
    }

    /// Takes the format from the text of a hf_quant_config.json, if the config names none.
    pub fn add_modelopt(&mut self, text: &str) -> Result<(), String> {
        if self.quantization.is_empty() {
            self.quantization = json(text)?.get("quantization").clone();
        }
        Ok(())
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

    /// How often a list with an item for each layer has this one.
    fn count_in(&self, key: &str, wanted: &str) -> Option<u64> {
        let items = Some(self.text.get(key)).filter(|list| matches!(list, Data::List(_)))?.items();
        let is_wanted = |item: &&Data| item.scalar().is_some_and(|item| item == wanted);
        (!items.is_empty()).then(|| items.iter().filter(is_wanted).count() as u64)
    }

    fn layers_of_type(&self, wanted: &str) -> Option<u64> {
        self.count_in("layer_types", wanted)
    }

    /// Nemotron-H's layers each do one thing, which it lists by letter or by name.
    fn blocks(&self, letter: char, name: &str) -> u64 {
        let pattern = self.text.get("hybrid_override_pattern").text();
        let by_letter = pattern.map(|pattern| pattern.matches(letter).count() as u64);
        by_letter.or(self.count_in("layers_block_type", name)).unwrap_or(0)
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
            short_context: self.short_context(),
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
            unstable_in: UNSTABLE_IN_FP16.contains(&family).then_some(Precision::Fp16),
            quantized: quantization::read(&self.quantization),
            vision_parameters: count::vision_parameters(self.whole.get("vision_config")),
            ..Model::default()
        };
        if ENCODERS.contains(&family) {
            (model.is_encoder, model.is_tied) = (true, true);
        }
        self.add_heads(&mut model);
        self.add_attention_layers(&mut model, layers.unwrap_or(0));
        self.add_sparse_attention(&mut model, layers.unwrap_or(1));
        self.add_experts(&mut model, layers.unwrap_or(0));
        if family == "nemotron_h" {
            self.add_state_spaces(&mut model);
        }
        model
    }

    fn latent_widths(&self) -> Option<[f64; 4]> {
        let [latent, rope, plain, value] =
            ["kv_lora_rank", "qk_rope_head_dim", "qk_nope_head_dim", "v_head_dim"].map(|key| self.figure(key));
        Some([latent?, rope?, plain?, value?])
    }

    /// Where keys and values differ in width, `head_dim` is their mean.
    fn add_heads(&self, model: &mut Model) {
        if let Some([latent, rope, plain, value]) = self.latent_widths() {
            model.latent = Some((latent + rope) as u64);
            model.head_dim = Some(((rope + plain + value) / 2.0) as u64);
        } else if let Some((key, value)) = model.head_dim.zip(self.number(&["v_head_dim"])) {
            model.head_dim = Some((key + value) / 2);
        }
        model.full_head_dim = self.number(&["global_head_dim"]);
        model.full_kv_heads = self.number(&["num_global_key_value_heads"]);
        if let Some(in_window) = self.number(&["swa_num_key_value_heads"]) {
            model.full_kv_heads = model.kv_heads.replace(in_window);
        }
    }

    fn rope_scaling(&self) -> (Option<&str>, &Data) {
        let scaling = Some(self.text.get("rope_scaling")).filter(|scaling| !scaling.is_empty());
        let scaling = scaling.unwrap_or(self.text.get("rope_parameters"));
        (scaling.get("rope_type").text().or(scaling.get("type").text()), scaling)
    }

    /// The longest sequence, stretched by RoPE scaling where vLLM stretches it.
    fn context(&self) -> Option<u64> {
        let declared = self.number(&["max_position_embeddings", "n_positions", "model_max_length"])?;
        let (method, scaling) = self.rope_scaling();
        let factor = scaling.get("factor").scalar().and_then(|factor| factor.parse::<f64>().ok()).unwrap_or(1.0);
        let base = match method {
            Some("yarn") => scaling.get("original_max_position_embeddings").count().unwrap_or(declared),
            Some("linear" | "dynamic") if self.family != "gemma3" => declared,
            _ => return Some(declared),
        };
        Some(((base as f64 * factor) as u64).clamp(1, INT32))
    }

    fn short_context(&self) -> Option<u64> {
        self.number(&["original_max_position_embeddings"])
            .filter(|_| matches!(self.rope_scaling().0, Some("longrope" | "su")))
    }

    fn add_attention_layers(&self, model: &mut Model, layers: u64) {
        let all_but_one_in = |key: &str, usual: u64| layers - layers / self.number(&[key]).unwrap_or(usual);
        let state =
            ["linear_num_value_heads", "linear_key_head_dim", "linear_value_head_dim"].map(|key| self.number(&[key]));
        if state[0].is_some() {
            model.linear_layers =
                Some(self.layers_of_type("linear_attention").unwrap_or(all_but_one_in("full_attention_interval", 4)));
            model.linear_state = state.into_iter().try_fold(1u64, |product, size| product.checked_mul(size?));
        }
        model.window = self
            .number(&["attention_chunk_size", "sliding_window"])
            .filter(|_| self.flag("use_sliding_window") != Some(false));
        model.window_layers = match self.family.as_str() {
            "llama4" => Some(all_but_one_in("no_rope_layer_interval", 4)),
            "gemma2" => Some(layers / 2),
            "gemma3" => {
                Some(self.layers_of_type("sliding_attention").unwrap_or(all_but_one_in("sliding_window_pattern", 6)))
            }
            _ => self.layers_of_type("sliding_attention").or(self.count_in("hybrid_layer_pattern", "1")),
        };
    }

    /// The layers that have an indexer of their own.
    fn indexers(&self, layers: u64) -> u64 {
        self.count_in("indexer_types", "full").unwrap_or(layers)
    }

    fn add_sparse_attention(&self, model: &mut Model, layers: u64) {
        let of_blocks = |key: &str| self.text.get("sparse_attention_config").get(key).count();
        let in_blocks = || of_blocks("sparse_topk_blocks")?.checked_mul(of_blocks("sparse_block_size")?);
        model.attended = self.number(&["index_topk"]).or_else(in_blocks);
        model.index_bytes =
            self.number(&["index_head_dim"]).map(|width| (width + BYTES_OF_A_SCALE) * self.indexers(layers) / layers);
    }

    fn add_experts(&self, model: &mut Model, layers: u64) {
        model.experts = self.number(&["num_local_experts", "num_experts", "n_routed_experts"]);
        if model.experts.is_none() {
            return;
        }
        model.active_experts =
            self.number(&["num_experts_per_tok", "experts_per_token", "num_experts_per_token", "top_k_experts"]);
        model.dense_intermediate =
            self.number(&["intermediate_size_mlp", "dense_intermediate_size", "intermediate_size"]);
        model.intermediate = self.number(&["moe_intermediate_size"]).or(model.intermediate);
        let shared =
            self.number(&["n_shared_experts", "num_shared_experts"]).or((self.family == "llama4").then_some(1));
        model.shared_intermediate = self
            .number(&["shared_expert_intermediate_size", "moe_shared_expert_intermediate_size"])
            .or(shared.zip(model.intermediate).map(|(count, width)| count * width))
            // Gemma 4 keeps the plain MLP beside its experts.
            .or(model.dense_intermediate.filter(|_| self.family == "gemma4"));
        let step = self.number(&["decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_freq"]).unwrap_or(1);
        let first = self.number(&["first_k_dense_replace"]).or(self.count_in("moe_layer_freq", "0"));
        let listed = self.text.get("mlp_only_layers").items().len() as u64
            + first.or(self.count_in("mlp_layer_types", "dense")).unwrap_or(0);
        model.dense_layers = Some(layers - (layers / step).saturating_sub(listed));
    }

    /// A layer is counted for each mixer, with the MLP or the experts that follow it.
    fn add_state_spaces(&self, model: &mut Model) {
        let state_spaces = self.blocks('M', "mamba");
        let layers = state_spaces + self.blocks('*', "attention");
        model.layers = Some(layers).filter(|&layers| layers > 0);
        model.linear_layers = Some(state_spaces);
        let state = ["mamba_num_heads", "mamba_head_dim", "ssm_state_size"].map(|key| self.number(&[key]));
        model.linear_state = state.into_iter().try_fold(1u64, |product, size| product.checked_mul(size?));
        model.dense_layers = model.experts.map(|_| layers.saturating_sub(self.blocks('E', "moe")));
        model.dense_intermediate = None;
        model.expert_parameters = self.routed_of_state_spaces(model).map(|count| count as u64);
    }
}
