//! A transformer's shape, as far as memory and speed depend on it.

use super::Version;
use super::hf_config::Config;
use crate::base::choice::{Named, choices};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::limits;
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, same_name};
use crate::lang::eval::Evaluator;
use crate::lang::schema::{BlockSpec, FieldName, Form, List, Map, Record, keys};

keys! {
    static FIELDS;
    CONFIG: Text = "config", Form::TEXT, "The path of a Hugging Face config.json to take the figures from.";
    PARAMETERS: u64 = "parameters", Form::integer(1, 1 << 53),
        "All weights, every expert included. Required without `config`.";
    LAYERS: u64 = "layers", Form::COUNT, "Its layers.";
    HIDDEN: u64 = "hidden", Form::COUNT, "Its width.";
    HEADS: u64 = "heads", Form::COUNT, "Attention heads.";
    KV_HEADS: u64 = "kv_heads", Form::COUNT, "Key and value heads. By default `heads`.";
    HEAD_DIM: u64 = "head_dim", Form::COUNT, "The width of a head. By default `hidden` / `heads`.";
    CONTEXT: u64 = "context", Form::COUNT, "The longest sequence, in tokens.";
    INTERMEDIATE: u64 = "intermediate", Form::COUNT, "The width of the MLP, or of one expert.";
    VOCAB: u64 = "vocab", Form::COUNT, "The size of its vocabulary.";
    TIED: bool = "tied", Form::FLAG, "Its input and output share one embedding.";
    EXPERTS: u64 = "experts", Form::AMOUNT, "Its experts; 0 for a dense model.";
    ACTIVE_EXPERTS: u64 = "active_experts", Form::COUNT, "The experts that one token passes through.";
    SHARED_INTERMEDIATE: u64 = "shared_intermediate", Form::AMOUNT,
        "The width of the experts that every token passes through.";
    DENSE_LAYERS: u64 = "dense_layers", Form::AMOUNT, "The layers that have no experts.";
    DENSE_INTERMEDIATE: u64 = "dense_intermediate", Form::COUNT, "The width of the MLP in those layers.";
    EXPERT_PARAMETERS: u64 = "expert_parameters", Form::integer(1, 1 << 53),
        "The weights of all routed experts. By default each has three matrices of `hidden` × `intermediate`.";
    LATENT: u64 = "latent", Form::COUNT,
        "With latent attention, the values that are cached for one token in one layer.";
    WINDOW: u64 = "window", Form::COUNT, "The tokens that a layer with a sliding window keeps.";
    WINDOW_LAYERS: u64 = "window_layers", Form::AMOUNT, "The layers that have that window. By default all.";
    FULL_KV_HEADS: u64 = "full_kv_heads", Form::COUNT, "The `kv_heads` of the layers without a window, if they differ.";
    FULL_HEAD_DIM: u64 = "full_head_dim", Form::COUNT, "The `head_dim` of those layers, if it differs.";
    LINEAR_LAYERS: u64 = "linear_layers", Form::AMOUNT,
        "The layers with linear attention or a state space, which have no cache.";
    LINEAR_STATE: u64 = "linear_state", Form::COUNT, "The values that such a layer keeps for each sequence instead.";
    ATTENDED: u64 = "attended", Form::COUNT, "With sparse attention, the most tokens that one token looks at.";
    INDEX_BYTES: u64 = "index_bytes", Form::COUNT, "The bytes by which a layer finds them, for each cached token.";
    COMPRESSION: f64 = "compression", Form::NUMBER, "The tokens that share one entry of the cache, on average.";
    ENCODER: bool = "encoder", Form::FLAG, "It reads its input once and generates nothing, so it has no cache.";
    VISION_PARAMETERS: u64 = "vision_parameters", Form::integer(0, 1 << 53),
        "The weights of a vision tower, which an engine loads too.";
    PRECISION: Precision = "precision", Form::among(Precision::computed_in),
        "What it is published in. Default \"bf16\".";
    QUANTIZATION: Quantization = "quantization", Form::CHOICE, "How its checkpoint stores the weights.";
    QUANTIZED_PART: QuantizedPart = "quantized_part", Form::CHOICE,
        "Which weights that is. By default all but the embeddings.";
    PACKING: Packing = "packing", Form::CHOICE, "The method that packed them, if it needs a loader of its own.";
    WEIGHT_BLOCK: u64 = "weight_block", Form::COUNT,
        "The weights of a row that share one scale. Each device's part of a matrix must be whole blocks.";
    UNSTABLE_IN: Precision = "unstable_in", Form::among(Precision::computed_in), "A type in which engines refuse it.";
    KV_PRECISION: Text = "kv_precision", Form::word(|| vec!["fp8"]), "Its cache exists only in this type.";
    SHORT_CONTEXT: u64 = "short_context", Form::COUNT, "The context that vLLM gives it unless told, if that is less.";
    REMOTE_CODE: bool = "remote_code", Form::FLAG, "It loads only with the Python code of its own repository.";
    LEAST_VERSIONS: Map = "least_versions", Form::TEXT_MAP,
        "The first release of each engine that serves it, such as { vllm = \"0.19.1\" }.";
    HF_ID: Text = "hf_id", Form::TEXT,
        "Its id on Hugging Face, which an engine downloads. It is also a name for the model, and is not inherited as \
         one.";
    ALIASES: List = "aliases", Form::TEXTS, "The ids of other checkpoints of the same shape. They are not inherited.";
    GATED: bool = "gated", Form::FLAG, "Downloading it needs a token.";
    SOURCES: Map = "sources", Form::TEXT_MAP, "Where the figures come from, by field or subject.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "model",
    name: Some("name"),
    doc: "A transformer's shape, for the checks and estimates. Fields win over what `config` gives.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

choices! {
    pub enum Precision { Bf16 = "bf16", Fp16 = "fp16", Fp32 = "fp32", Fp8 = "fp8", Nvfp4 = "nvfp4" }
}

choices! {
    pub enum Quantization { Fp8 = "fp8", Int8 = "int8", Int4 = "int4", Mxfp4 = "mxfp4", Nvfp4 = "nvfp4" }
}

choices! {
    pub enum Packing { Awq = "awq", Gptq = "gptq", Bitsandbytes = "bitsandbytes" }
}

choices! {
    pub enum QuantizedPart { All = "all", Mlp = "mlp", Experts = "experts" }
}

impl Precision {
    /// The names of those that a whole model can be held in.
    pub fn computed_in() -> Vec<&'static str> {
        [Self::Bf16, Self::Fp16, Self::Fp32].map(Self::name).to_vec()
    }

    /// Those that an engine can be asked for. It makes nvfp4 only from a checkpoint that has it.
    pub fn served_in() -> Vec<&'static str> {
        [Self::Bf16, Self::Fp16, Self::Fp32, Self::Fp8].map(Self::name).to_vec()
    }

    pub fn bytes(self) -> f64 {
        match self {
            Self::Fp32 => 4.0,
            Self::Bf16 | Self::Fp16 => 2.0,
            Self::Fp8 => 1.0,
            Self::Nvfp4 => 0.5,
        }
    }

    /// PyTorch's name for the type that is computed in. Narrower weights are still computed with in 16 bits.
    pub fn dtype(self) -> &'static str {
        match self {
            Self::Bf16 | Self::Fp8 | Self::Nvfp4 => "bfloat16",
            Self::Fp16 => "float16",
            Self::Fp32 => "float32",
        }
    }
}

/// The fields are those of a `model` block.
#[derive(Clone, Debug, Default)]
pub struct Model {
    pub name: Text,
    pub hf_id: Option<Text>,
    /// The standard library has it, so `lint` knows it without the user's files.
    pub is_builtin: bool,
    /// The ids that are names for it: its own `hf_id`, and its aliases.
    pub ids: Vec<Text>,
    /// Unknown for an architecture that the formulas do not cover.
    pub parameters: Option<u64>,
    pub layers: Option<u64>,
    pub hidden: Option<u64>,
    pub heads: Option<u64>,
    pub kv_heads: Option<u64>,
    pub head_dim: Option<u64>,
    pub context: Option<u64>,
    pub intermediate: Option<u64>,
    pub vocab: Option<u64>,
    pub is_tied: bool,
    pub experts: Option<u64>,
    pub active_experts: Option<u64>,
    pub shared_intermediate: Option<u64>,
    pub dense_layers: Option<u64>,
    pub dense_intermediate: Option<u64>,
    pub expert_parameters: Option<u64>,
    pub latent: Option<u64>,
    pub window: Option<u64>,
    pub window_layers: Option<u64>,
    pub full_kv_heads: Option<u64>,
    pub full_head_dim: Option<u64>,
    pub linear_layers: Option<u64>,
    pub linear_state: Option<u64>,
    pub attended: Option<u64>,
    pub index_bytes: Option<u64>,
    pub compression: Option<f64>,
    pub is_encoder: bool,
    pub vision_parameters: Option<u64>,
    pub precision: Precision,
    pub quantized: Option<Quantized>,
    pub unstable_in: Option<Precision>,
    pub needs_fp8_cache: bool,
    pub short_context: Option<u64>,
    pub has_remote_code: bool,
    pub least_versions: Vec<(Text, Version)>,
    pub is_gated: bool,
    pub sources: Vec<(Text, Text)>,
    /// The config's architecture, if the formulas do not cover it.
    pub uncovered: Option<Text>,
}

#[derive(Clone, Copy, Debug)]
pub struct Quantized {
    pub format: Quantization,
    pub bits: f64,
    /// How many weights share one scale.
    pub group: Option<u64>,
    pub part: QuantizedPart,
    pub packing: Option<Packing>,
}

impl Quantized {
    /// `part` is the usual one where it is not given. Only experts are stored in MXFP4.
    pub fn new(format: Quantization, part: Option<QuantizedPart>) -> Self {
        let bits = if matches!(format, Quantization::Fp8 | Quantization::Int8) { 8.0 } else { 4.0 };
        let usual = if format == Quantization::Mxfp4 { QuantizedPart::Experts } else { QuantizedPart::All };
        Self { format, bits, group: None, part: part.unwrap_or(usual), packing: None }
    }

    /// What an engine's `formats` call it.
    pub fn loader(self) -> &'static str {
        self.packing.map_or(self.format.name(), Named::name)
    }
}

impl Model {
    pub(super) fn read(record: &Record, block: Span, evaluator: &Evaluator<'_>) -> Option<Self> {
        let report = evaluator.report;
        let config = match record.get(CONFIG) {
            Some(path) => Some(report.ok(read_config(&path, evaluator))?),
            None if record.may_have(CONFIG) => return None,
            None => {
                record.require(PARAMETERS, "7e9", report);
                None
            }
        };
        let mut model = config.as_ref().map(Config::shape).unwrap_or_default();
        let is_own = |name: FieldName| record.field(name).is_some_and(|field| block.contains(field.key));
        model.name = record.name.value.clone();
        model.hf_id = record.value(HF_ID);
        model.ids.extend(model.hf_id.clone().filter(|_| is_own(HF_ID.name)));
        model.ids.extend(record.texts(ALIASES).into_iter().filter(|_| is_own(ALIASES.name)));
        model.precision = record.value(PRECISION).unwrap_or(model.precision);
        model.is_tied = record.value(TIED).unwrap_or(model.is_tied);
        // Another's checkpoint of the same shape need not be gated.
        model.is_builtin = evaluator.sources.get(block.file).is_builtin();
        model.is_gated = record.is_on(GATED) && (is_own(GATED.name) || model.is_builtin);
        let stated = record.value(QUANTIZATION).map(|format| Quantized::new(format, record.value(QUANTIZED_PART)));
        model.quantized = stated.or(model.quantized);
        if let Some(quantized) = &mut model.quantized {
            quantized.packing = record.value(PACKING).or(quantized.packing);
            quantized.group = record.value(WEIGHT_BLOCK).or(quantized.group);
        }
        model.compression = record.value(COMPRESSION).filter(|&tokens| tokens >= 1.0);
        model.is_encoder = record.value(ENCODER).unwrap_or(model.is_encoder);
        model.unstable_in = record.value(UNSTABLE_IN).or(model.unstable_in);
        model.needs_fp8_cache = record.may_have(KV_PRECISION);
        model.has_remote_code = record.is_on(REMOTE_CODE);
        model.least_versions = least_versions(record, report);
        model.sources = record.text_map(SOURCES);
        for (figure, key) in [
            (&mut model.layers, LAYERS),
            (&mut model.hidden, HIDDEN),
            (&mut model.heads, HEADS),
            (&mut model.kv_heads, KV_HEADS),
            (&mut model.head_dim, HEAD_DIM),
            (&mut model.context, CONTEXT),
            (&mut model.intermediate, INTERMEDIATE),
            (&mut model.vocab, VOCAB),
            (&mut model.experts, EXPERTS),
            (&mut model.active_experts, ACTIVE_EXPERTS),
            (&mut model.shared_intermediate, SHARED_INTERMEDIATE),
            (&mut model.dense_layers, DENSE_LAYERS),
            (&mut model.dense_intermediate, DENSE_INTERMEDIATE),
            (&mut model.expert_parameters, EXPERT_PARAMETERS),
            (&mut model.full_kv_heads, FULL_KV_HEADS),
            (&mut model.full_head_dim, FULL_HEAD_DIM),
            (&mut model.linear_state, LINEAR_STATE),
            (&mut model.attended, ATTENDED),
            (&mut model.index_bytes, INDEX_BYTES),
            (&mut model.short_context, SHORT_CONTEXT),
            (&mut model.latent, LATENT),
            (&mut model.window, WINDOW),
            (&mut model.window_layers, WINDOW_LAYERS),
            (&mut model.linear_layers, LINEAR_LAYERS),
            (&mut model.vision_parameters, VISION_PARAMETERS),
        ] {
            *figure = record.value(key).or(*figure);
        }
        if let Some(config) = &config {
            config.count(&mut model);
        }
        model.parameters = record.value(PARAMETERS).or(model.parameters);
        if let Some((heads, kv_heads)) =
            model.heads.zip(record.get(KV_HEADS)).filter(|(heads, kv_heads)| !heads.is_multiple_of(**kv_heads))
        {
            let message = format!("{} KV heads cannot serve {heads} heads evenly", *kv_heads);
            report
                .push(Diagnostic::new(Code::Model, kv_heads.span, message).help("`heads` is a multiple of `kv_heads`"));
        }
        report.ok(model.check_size(record.name.span)).map(|()| model)
    }

    /// The model of a Hugging Face config.json, which is called `name` and was named at `span`.
    pub fn from_config(name: &str, text: &str, span: Span) -> Result<Self, Diagnostic> {
        let config = parse_config(name, text, span)?;
        let mut model = Self { name: name.into(), ..config.shape() };
        config.count(&mut model);
        model.check_size(span).map(|()| model)
    }

    fn check_size(&self, span: Span) -> Result<(), Diagnostic> {
        if self.parameters.is_none_or(|parameters| parameters <= 1 << 53) {
            return Ok(());
        }
        Err(Diagnostic::new(Code::Limit, span, "this model has more parameters than the limit of 2^53")
            .help("check its figures"))
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.ids.iter().any(|own| same_name(own, id))
    }

    pub fn has_experts(&self) -> bool {
        self.experts > Some(0)
    }

    /// How many layers see all tokens, and how many a window of them.
    pub fn attention_layers(&self) -> (f64, f64) {
        let with_cache = self.layers.unwrap_or(0).saturating_sub(self.linear_layers.unwrap_or(0));
        let windowed = self.window.map_or(0, |_| self.window_layers.unwrap_or(with_cache).min(with_cache));
        ((with_cache - windowed) as f64, windowed as f64)
    }

    /// The number and the width of the KV heads of a layer that sees all tokens, or of one with a window.
    pub fn kv_shape(&self, is_full: bool) -> Option<(u64, u64)> {
        let heads = self.full_kv_heads.filter(|_| is_full).or(self.kv_heads).or(self.heads)?;
        let width = self.full_head_dim.filter(|_| is_full).or(self.head_dim);
        Some((heads, width.or_else(|| Some(self.hidden? / self.heads?))?))
    }

    /// Whether an engine can split the attention heads among this many devices.
    pub fn splits_over(&self, devices: u64) -> bool {
        let kv_heads = self.kv_heads.filter(|_| self.uncovered.is_none() && self.latent.is_none());
        self.heads.is_none_or(|heads| heads.is_multiple_of(devices))
            && kv_heads.is_none_or(|kv_heads| kv_heads.is_multiple_of(devices) || devices.is_multiple_of(kv_heads))
    }
}

fn least_versions(record: &Record, report: &Reporter) -> Vec<(Text, Version)> {
    let mut versions = Vec::new();
    for (engine, entry) in record.entries(LEAST_VERSIONS) {
        let Some(text) = entry.value.as_text() else { continue };
        match Version::parse(text) {
            Some(version) => versions.push((engine.clone(), version)),
            None => {
                let error = Diagnostic::new(Code::InvalidValue, entry.value.span, "this is not a version");
                report.push(error.help("write it as \"0.19.1\""));
            }
        }
    }
    versions
}

/// ModelOpt keeps a checkpoint's format in a file of its own, beside the config.
fn read_config(path: &Spanned<Text>, evaluator: &Evaluator<'_>) -> Result<Config, Diagnostic> {
    let (name, text) = evaluator.read_beside(path, path.span, limits::SOURCE_BYTES)?;
    let mut config = parse_config(&name, &text, path.span)?;
    if let Some(start) = path.strip_suffix("config.json")
        && let Ok((name, text)) =
            evaluator.read_beside(&format!("{start}hf_quant_config.json"), path.span, limits::SOURCE_BYTES)
    {
        let refuse = |problem| Diagnostic::new(Code::Model, path.span, format!("`{name}` {problem}"));
        config.add_modelopt(&text).map_err(refuse)?;
    }
    Ok(config)
}

fn parse_config(name: &str, text: &str, span: Span) -> Result<Config, Diagnostic> {
    let refuse = |problem| {
        Diagnostic::new(Code::Model, span, format!("`{name}` {problem}"))
            .help("name the config.json of a Hugging Face model")
    };
    Config::parse(text).map_err(refuse)
}
