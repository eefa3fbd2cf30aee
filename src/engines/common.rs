//! What the engines have in common: the flags that they spell alike, and where the model comes from.

use std::fmt::Display;
use std::num::NonZeroU16;

use super::flags::{self, CommandLine, Flag};
use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::source::Spanned;
use crate::base::text::{Text, shown, text};
use crate::catalog::{Precision, Quantization};
use crate::kube::{Needs, Variables};
use crate::plan::{Connection, Context, Engine, Hardware, Serve, Served, Side, fields};

const DTYPES: [(&str, Precision); 5] = [
    ("half", Precision::Fp16),
    ("bfloat16", Precision::Bf16),
    ("float32", Precision::Fp32),
    ("float16", Precision::Fp16),
    ("float", Precision::Fp32),
];

/// The methods after which the size of the weights is known.
const METHODS: [(&str, Quantization); 11] = [
    ("gptq", Quantization::Int4),
    ("gptq_marlin", Quantization::Int4),
    ("modelopt_fp4", Quantization::Nvfp4),
    ("fp8", Quantization::Fp8),
    ("fbgemm_fp8", Quantization::Fp8),
    ("experts_int8", Quantization::Int8),
    ("w8a8_int8", Quantization::Int8),
    ("awq", Quantization::Int4),
    ("awq_marlin", Quantization::Int4),
    ("bitsandbytes", Quantization::Int4),
    ("mxfp4", Quantization::Mxfp4),
];

/// Those of them that also work on a checkpoint of 16 bits.
const QUANTIZING: [&str; 4] = ["fp8", "experts_int8", "bitsandbytes", "mxfp4"];

/// The settings of the flags that all engines share.
pub fn parse(line: &CommandLine<'_>) -> Serve {
    let method = line.text(flags::QUANTIZATION);
    let quantization = method.as_ref().and_then(|method| named(&METHODS, method));
    let quantizes = method.as_ref().is_some_and(|method| QUANTIZING.contains(&method.as_str()));
    let in_fp8 =
        method.as_ref().filter(|method| method.value == "fp8").map(|method| Spanned::new(Precision::Fp8, method.span));
    let unknown = method.filter(|_| quantization.is_none()).map(|method| Spanned::new("quantization", method.span));
    let offloaded = line
        .text(&["--cpu-offload-gb"])
        .filter(|size| size.value != "0")
        .map(|size| Spanned::new("cpu-offload-gb", size.span));
    Serve {
        served_name: line.text(flags::SERVED_NAME),
        host: line.text(flags::HOST),
        port: line
            .text(flags::PORT)
            .and_then(|port| Some(Spanned::new(port.parse::<NonZeroU16>().ok()?.get().into(), port.span))),
        precision: in_fp8.or_else(|| named(&DTYPES, &line.text(flags::DTYPE)?)),
        quantization,
        has_fp8_cache: line.text(flags::CACHE_DTYPE).map(|dtype| Spanned::new(dtype.starts_with("fp8"), dtype.span)),
        changes_weights: unknown.or(offloaded),
        quantizes,
        flags: line.long_flags(),
        attention_backend: line.text(&["--attention-backend"]),
        trusts_remote_code: line.place(&["--trust-remote-code"]).is_some(),
        has_tls: line.place(&["--ssl-certfile"]).is_some(),
        ..Serve::default()
    }
}

fn named<T: Copy>(table: &[(&str, T)], name: &Spanned<Text>) -> Option<Spanned<T>> {
    table.iter().find(|(known, _)| *known == name.value).map(|(_, value)| Spanned::new(*value, name.span))
}

/// The chip's image of an engine. Where there is none, that is reported.
pub fn image(engine: &Engine, Context { record, hardware, report, .. }: &Context<'_>) -> Option<Text> {
    let image = hardware.chip.engine(engine.name).and_then(|setup| setup.image.clone());
    if image.is_none() {
        let message = format!("no {} image is known for {}", engine.title, hardware.chip.name);
        let error = Diagnostic::new(Code::MissingField, record.at(fields::ENGINE_NAME), message);
        report.push(error.help(format!("add the `image` of a {} that runs on it", engine.title)));
    }
    image
}

/// The variables that the chip's block of an engine lists.
pub fn needs(Context { record, hardware, report, .. }: &Context<'_>, served: &Served) -> Needs {
    let mut needs = Needs::default();
    let Hardware { chip, request, shape, .. } = hardware;
    let Some(setup) = chip.engine(served.engine.name) else { return needs };
    if served.side == Side::Decode && !setup.has_nixl && !record.may_have(fields::IMAGE) && writes_transfer(served) {
        let message = format!("the {} image for {} has no NIXL, which `prefill` needs", served.engine.title, chip.name);
        let error = Diagnostic::new(Code::Unsupported, request.all_accelerators, message);
        report.push(
            error.help("give an `image` that has it, or name the vendor's own connector in `args` on both sides"),
        );
    }
    if setup.lacks_pipeline && served.parallel.pipeline > 1 && !record.may_have(fields::IMAGE) {
        let message = format!("the {} image for {} has no pipeline parallelism", served.engine.title, chip.name);
        let error = Diagnostic::new(
            Code::Parallelism,
            served.given.pipeline.map_or(request.size(), |stages| stages.span),
            message,
        );
        report.push(error.help("keep a replica on one node, or give an `image` that has it"));
    }
    if served.parallel.tensor > 1 {
        needs.env.put_all(&Variables::of(&setup.parallel_env));
    }
    if shape.nodes > 1 {
        needs.env.put_all(&Variables::of(&setup.multi_node_env));
    }
    needs
}

/// Whether it is accelc that tells the engine to hand over its cache.
pub fn writes_transfer(served: &Served) -> bool {
    served.given.transfer.as_ref().is_some_and(|transfer| !transfer.side.span.is_written())
}

/// The backend that NIXL needs for the pods' fabric, if that is not its default.
pub fn nixl_backend<'c>(context: &Context<'c>) -> Option<&'c Text> {
    if let Connection::Fabric(fabric) = &context.hardware.connection { fabric.nixl_backend() } else { None }
}

/// Which model is loaded, and in what form.
pub struct Loading {
    pub source: Text,
    served_name: Option<Text>,
    context: Option<u64>,
    /// `None` leaves it to the model.
    pub computed_in: Option<Precision>,
    pub has_fp8_weights: bool,
}

impl Loading {
    pub fn new(Context { record, hardware, report, .. }: &Context<'_>, served: &Served) -> Self {
        let name = &served.name;
        let model = served.model.as_deref();
        let id = model.map_or(Some(name.value.clone()), |model| model.hf_id.clone());
        let source = record.value(fields::WEIGHTS).or(id.clone());
        if source.is_none() {
            let message = format!(
                "{} will look for {} on Hugging Face, since nothing says where its weights are",
                served.engine.title,
                shown(name)
            );
            let help = "add `weights = \"/path\"`, or give the model an `hf_id`";
            report.push(Diagnostic::new(Code::Doubtful, name.span, message).topic(Topic::NoWeights).help(help));
        }
        let id = id.unwrap_or(name.value.clone());
        let source = source.unwrap_or(id.clone());
        let is_usual = served.given.precision.is_none() && served.precision == super::usual_precision(model);
        let has_fp8_weights = !is_usual && served.precision == Precision::Fp8;
        let without_bf16 = (!hardware.chip.has(Precision::Bf16)).then(|| super::precision_on(&hardware.chip, model));
        Self {
            served_name: (source != id).then_some(id),
            source,
            context: served.given.context.map(|tokens| tokens.value),
            computed_in: if has_fp8_weights { without_bf16 } else { (!is_usual).then_some(served.precision) },
            has_fp8_weights,
        }
    }

    /// `context` is the engine's flag for the longest sequence.
    pub fn settings(&self, port: &str, context: Flag) -> [(Flag, Option<Text>); 5] {
        let dtype = DTYPES.iter().find(|(_, precision)| Some(*precision) == self.computed_in);
        [
            (flags::PORT, Some(port.into())),
            (flags::SERVED_NAME, self.served_name.clone()),
            (context, self.context.and_then(number)),
            (flags::DTYPE, dtype.map(|(name, _)| Text::new(name))),
            (flags::QUANTIZATION, self.has_fp8_weights.then(|| "fp8".into())),
        ]
    }
}

/// The words for the size of a replica, a node's rank in it, and its first host.
pub fn place_in_replica(context: &Context<'_>) -> [&'static str; 3] {
    match context.owner {
        Some(_) => ["$(LWS_GROUP_SIZE)", "$(LWS_WORKER_INDEX)", "$(LWS_LEADER_ADDRESS)"],
        None => ["$(ACCEL_NUM_NODES)", "$(ACCEL_NODE_RANK)", "$(ACCEL_COORDINATOR)"],
    }
}

pub fn number(value: impl Display) -> Option<Text> {
    Some(text!("{value}"))
}

/// A size whose default is 1.
pub fn above_one(size: u64) -> Option<Text> {
    number(size).filter(|_| size > 1)
}

/// The value of a flag that takes none.
pub fn switch(is_on: bool) -> Option<Text> {
    is_on.then(Text::default)
}
