//! A transformer's shape, as far as memory and speed depend on it.

use super::hf_config::Config;
use crate::base::choice::{Named, choices};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::limits;
use crate::base::source::Span;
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
    LATENT: u64 = "latent", Form::COUNT,
        "With latent attention, the values that are cached for one token in one layer.";
    WINDOW: u64 = "window", Form::COUNT, "The tokens that a layer with a sliding window keeps.";
    WINDOW_LAYERS: u64 = "window_layers", Form::AMOUNT, "The layers that have that window. By default all.";
    LINEAR_LAYERS: u64 = "linear_layers", Form::AMOUNT, "The layers with linear attention, which have no cache.";
    VISION_PARAMETERS: u64 = "vision_parameters", Form::integer(0, 1 << 53),
        "The weights of a vision tower, which an engine loads too.";
    PRECISION: Precision = "precision", Form::among(Precision::computed_in),
        "What it is published in. Default \"bf16\".";
    QUANTIZATION: Quantization = "quantization", Form::CHOICE, "How its checkpoint stores the weights.";
    QUANTIZED_PART: QuantizedPart = "quantized_part", Form::CHOICE,
        "Which weights that is. By default all but the embeddings.";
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
    pub enum Precision { Bf16 = "bf16", Fp16 = "fp16", Fp32 = "fp32", Fp8 = "fp8" }
}

choices! {
    pub enum Quantization { Fp8 = "fp8", Int8 = "int8", Int4 = "int4", Mxfp4 = "mxfp4" }
}

choices! {
    pub enum QuantizedPart { All = "all", Mlp = "mlp", Experts = "experts" }
}

impl Precision {
    /// The names of those that a whole model can be held in.
    pub fn computed_in() -> Vec<&'static str> {
        [Self::Bf16, Self::Fp16, Self::Fp32].map(Self::name).to_vec()
    }

    pub fn bytes(self) -> f64 {
        match self {
            Self::Fp32 => 4.0,
            Self::Bf16 | Self::Fp16 => 2.0,
            Self::Fp8 => 1.0,
        }
    }

    /// PyTorch's name for the type that is computed in. Weights in fp8 are still computed with in 16 bits.
    pub fn dtype(self) -> &'static str {
        match self {
            Self::Bf16 | Self::Fp8 => "bfloat16",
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
    pub latent: Option<u64>,
    pub window: Option<u64>,
    pub window_layers: Option<u64>,
    pub linear_layers: Option<u64>,
    pub vision_parameters: Option<u64>,
    pub precision: Precision,
    pub quantized: Option<Quantized>,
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
}

impl Quantized {
    /// `part` is the usual one where it is not given. Only experts are stored in MXFP4.
    pub fn new(format: Quantization, part: Option<QuantizedPart>) -> Self {
        let bits = if matches!(format, Quantization::Fp8 | Quantization::Int8) { 8.0 } else { 4.0 };
        let usual = if format == Quantization::Mxfp4 { QuantizedPart::Experts } else { QuantizedPart::All };
        Self { format, bits, group: None, part: part.unwrap_or(usual) }
    }
}

impl Model {
    pub(super) fn read(record: &Record, block: Span, evaluator: &Evaluator<'_>) -> Option<Self> {
        let report = evaluator.report;
        let config = match record.get(CONFIG) {
            Some(path) => {
                let (name, text) = report.ok(evaluator.read_beside(&path, path.span, limits::SOURCE_BYTES))?;
                Some(report.ok(parse_config(&name, &text, path.span))?)
            }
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

    /// Whether an engine can split the attention heads among this many devices.
    pub fn splits_over(&self, devices: u64) -> bool {
        let kv_heads = self.kv_heads.filter(|_| self.uncovered.is_none() && self.latent.is_none());
        self.heads.is_none_or(|heads| heads.is_multiple_of(devices))
            && kv_heads.is_none_or(|kv_heads| kv_heads.is_multiple_of(devices) || devices.is_multiple_of(kv_heads))
    }
}

fn parse_config(name: &str, text: &str, span: Span) -> Result<Config, Diagnostic> {
    let refuse = |problem| {
        Diagnostic::new(Code::Model, span, format!("`{name}` {problem}"))
            .help("name the config.json of a Hugging Face model")
    };
    Config::parse(text).map_err(refuse)
}
