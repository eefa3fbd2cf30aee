//! A transformer's shape, as far as memory depends on it.

use super::hf_config;
use crate::base::choice::{Named, choices};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::text::{Text, same_name};
use crate::lang::eval::Evaluator;
use crate::lang::schema::{BlockSpec, Form, Map, Record, keys};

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
    EXPERTS: u64 = "experts", Form::AMOUNT, "Its experts; 0 for a dense model.";
    PRECISION: Precision = "precision", Form::among(Precision::computed_in),
        "What it is published in. Default \"bf16\".";
    HF_ID: Text = "hf_id", Form::TEXT,
        "Its id on Hugging Face, which vLLM downloads. It is also a name for the model, and is not inherited as \
         one.";
    SOURCES: Map = "sources", Form::TEXT_MAP, "Where the figures come from, by field or subject.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "model",
    name: Some("name"),
    doc: "A transformer's shape, for the checks of memory and parallelism. Fields win over what `config` gives.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

choices! { pub enum Precision { Bf16 = "bf16", Fp16 = "fp16", Fp32 = "fp32", Fp8 = "fp8" } }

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

#[derive(Debug, Default)]
pub struct Model {
    pub name: Text,
    pub hf_id: Option<Text>,
    /// `hf_id` is also a name for it, rather than inherited from the model that has that name.
    pub owns_id: bool,
    /// Unknown for an architecture that the formulas do not cover.
    pub parameters: Option<u64>,
    pub layers: Option<u64>,
    pub hidden: Option<u64>,
    pub heads: Option<u64>,
    pub kv_heads: Option<u64>,
    pub head_dim: Option<u64>,
    pub context: Option<u64>,
    /// The width of the MLP, or of one expert.
    pub intermediate: Option<u64>,
    pub vocab: Option<u64>,
    pub experts: Option<u64>,
    pub sources: Vec<(Text, Text)>,
    pub precision: Precision,
    pub quantized: Option<Quantized>,
    pub window: Option<Window>,
    /// The config's architecture, if the formulas do not cover it.
    pub uncovered: Option<Text>,
}

#[derive(Debug, Clone, Copy)]
pub struct Quantized {
    pub bits: f64,
    /// The embeddings, which stay in full precision.
    pub kept_parameters: u64,
}

/// Sliding-window attention: some layers keep only the last tokens.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    pub layers: u64,
    pub tokens: u64,
}

impl Model {
    pub(super) fn read(record: &Record, block: Span, evaluator: &Evaluator<'_>) -> Option<Self> {
        let report = evaluator.report;
        let mut model = match record.get(CONFIG) {
            Some(path) => {
                let (name, text) = report.ok(evaluator.read_beside(&path, path.span, limits::SOURCE_BYTES))?;
                report.ok(Self::from_config(&name, &text, path.span))?
            }
            None if record.may_have(CONFIG) => return None,
            None => {
                record.require(PARAMETERS, "7e9", report);
                Self::default()
            }
        };
        model.name = record.name.value.clone();
        model.hf_id = record.value(HF_ID);
        model.owns_id = record.field(HF_ID).is_some_and(|id| block.contains(id.key));
        model.precision = record.value(PRECISION).unwrap_or(model.precision);
        model.sources = record.text_map(SOURCES);
        for (figure, key) in [
            (&mut model.parameters, PARAMETERS),
            (&mut model.layers, LAYERS),
            (&mut model.hidden, HIDDEN),
            (&mut model.heads, HEADS),
            (&mut model.kv_heads, KV_HEADS),
            (&mut model.head_dim, HEAD_DIM),
            (&mut model.context, CONTEXT),
            (&mut model.intermediate, INTERMEDIATE),
            (&mut model.vocab, VOCAB),
            (&mut model.experts, EXPERTS),
        ] {
            *figure = record.value(key).or(*figure);
        }
        if let Some((heads, kv_heads)) =
            model.heads.zip(record.get(KV_HEADS)).filter(|(heads, kv_heads)| !heads.is_multiple_of(**kv_heads))
        {
            let message = format!("{} KV heads cannot serve {heads} heads evenly", *kv_heads);
            report
                .push(Diagnostic::new(Code::Model, kv_heads.span, message).help("`heads` is a multiple of `kv_heads`"));
        }
        Some(model)
    }

    /// The model of a Hugging Face config.json, which is called `name` and was named at `span`.
    pub fn from_config(name: &str, text: &str, span: Span) -> Result<Self, Diagnostic> {
        let refuse = |problem| {
            Diagnostic::new(Code::Model, span, format!("`{name}` {problem}"))
                .help("name the config.json of a Hugging Face model")
        };
        Ok(Self { name: name.into(), ..hf_config::read(text).map_err(refuse)? })
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.owns_id && self.hf_id.as_ref().is_some_and(|own| same_name(own, id))
    }

    /// The bytes of the weights as they are loaded.
    pub fn weight_bytes(&self, precision: Precision) -> Option<f64> {
        let parameters = self.parameters? as f64;
        Some(self.quantized.map_or(parameters * precision.bytes(), |quantized| {
            let kept = parameters.min(quantized.kept_parameters as f64);
            (parameters - kept) * quantized.bits / 8.0 + kept * 2.0
        }))
    }

    /// The bytes of KV cache for one sequence, over all layers, on each of `tensor_parallel` devices.
    pub fn kv_bytes(&self, tokens: u64, bytes_per_value: f64, tensor_parallel: u64) -> Option<f64> {
        let (layers, heads) = (self.layers.filter(|_| self.uncovered.is_none())?, self.heads?);
        let head_dim = self.head_dim.or(self.hidden.map(|hidden| hidden / heads))?;
        let kv_heads = (self.kv_heads.unwrap_or(heads) as f64 / tensor_parallel as f64).max(1.0);
        let (sliding, window) =
            self.window.map_or((0, 0), |window| (window.layers.min(layers), window.tokens.min(tokens)));
        let layer_tokens = (layers - sliding) as f64 * tokens as f64 + sliding as f64 * window as f64;
        Some(2.0 * layer_tokens * kv_heads * head_dim as f64 * bytes_per_value)
    }

    /// Whether vLLM can split the attention heads among this many devices.
    pub fn splits_over(&self, devices: u64) -> bool {
        let kv_heads = self.kv_heads.filter(|_| self.uncovered.is_none());
        self.heads.is_none_or(|heads| heads.is_multiple_of(devices))
            && kv_heads.is_none_or(|kv_heads| kv_heads.is_multiple_of(devices) || devices.is_multiple_of(kv_heads))
    }
}
