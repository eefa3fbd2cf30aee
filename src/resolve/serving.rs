//! A service's own fields, and whether vLLM can hold its model.

use super::assemble::Resolved;
use super::schema::FieldName;
use super::{Checker, blocks, offload};
use crate::base::choice::Named;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, count, or_list, shown};
use crate::base::units::gib;
use crate::base::value::Value;
use crate::catalog::{Model, Precision};
use crate::estimate::{self, Fit, Inference, VLLM_MEMORY_FRACTION};
use crate::lang::schema::Record;
use crate::plan::{Engine, Group, Serving, fields};

/// Fields that mean nothing without an engine, or at least a model to check.
const OF_ENGINE: [FieldName; 5] = [
    fields::WEIGHTS.name,
    fields::TENSOR_PARALLEL.name,
    fields::PIPELINE_PARALLEL.name,
    fields::CONTEXT.name,
    fields::PRECISION.name,
];

impl<'a> Checker<'_, 'a> {
    /// Also gives the group its engine's image, and its fit.
    pub(super) fn serving(&self, part: &Resolved<'_>, group: &mut Group) -> Serving {
        let (record, report) = (&part.record, self.report());
        if let Some(health) =
            record.get(fields::HEALTH).filter(|health| health.value != "tcp" && !health.starts_with('/'))
        {
            let error = Diagnostic::new(Code::InvalidValue, health.span, "`health` is a path or \"tcp\"");
            report.push(error.help(format!("write \"/{}\"", health.value)).fix(format!("\"/{}\"", health.value)));
        }
        if !record.may_have(blocks::ENGINE) {
            let offload = record.block(&offload::BLOCK).map(|block| ("cpu_offload", block.name.span));
            for (name, span) in OF_ENGINE
                .iter()
                .filter_map(|name| Some((name.0, record.field(*name)?.key)))
                .filter(|_| !record.may_have(fields::MODEL))
                .chain(offload)
            {
                report.push(
                    Diagnostic::new(Code::Unsupported, span, format!("`{name}` does nothing without an engine"))
                        .help("add `engine = \"vllm\"`, or pass it to your own command"),
                );
            }
        }
        let port = record.value(fields::PORT).unwrap_or(8_000);
        let has_engine = record.raw(blocks::ENGINE).is_some();
        if has_engine {
            self.prepare_for_engine(record, group);
        }
        // Without an engine the model is still checked, for a command of the user's own that loads it.
        let engine = record
            .get(fields::MODEL)
            .filter(|_| !record.has_failure())
            .and_then(|name| self.engine(&name, part, group, port));
        Serving {
            replicas: record
                .raw(fields::REPLICAS)
                .and_then(Value::as_amount)
                .or(record.raw(fields::REPLICAS).is_none().then_some(1)),
            port,
            health: record.value(fields::HEALTH).or(has_engine.then(|| "/health".into())),
            expose: Some(record.value(fields::EXPOSE).unwrap_or_default().name().into())
                .filter(|expose| expose != "none"),
            engine: engine.filter(|_| has_engine),
        }
    }

    fn prepare_for_engine(&self, record: &Record, group: &mut Group) {
        let (report, chip) = (self.report(), &group.hardware.chip);
        record.require(fields::MODEL, "\"llama-3.1-8b\"", report);
        for field in [fields::COMMAND.name, fields::SCRIPT.name].into_iter().filter_map(|name| record.field(name)) {
            let error = Diagnostic::new(
                Code::Conflict,
                field.key,
                format!("the engine supplies the command, so there can be no `{}`", field.name),
            );
            report.push(
                error
                    .label(record.at(blocks::ENGINE), "the engine")
                    .help(format!("pass further flags in `args`; `{} = null` drops an inherited one", field.name)),
            );
        }
        let offloads = record.block(&offload::BLOCK).is_some();
        group.main.image = group.main.image.take().or_else(|| {
            if offloads { chip.engine("vllm")?.offload_image.clone() } else { chip.engine("vllm")?.image.clone() }
        });
        if group.main.image.is_none() && !record.may_have(fields::IMAGE) && !offloads {
            let error = Diagnostic::new(
                Code::MissingField,
                record.at(blocks::ENGINE),
                format!("no vLLM image is known for {}", chip.name),
            );
            report.push(error.help("add the `image` of a vLLM that runs on it"));
        }
    }

    fn engine(&self, name: &Spanned<Text>, part: &Resolved<'_>, group: &mut Group, port: u64) -> Option<Engine> {
        let (record, report, chip) = (&part.record, self.report(), group.hardware.chip.clone());
        let model = match self.catalog.model(self.module, name) {
            Some(known) => Some(known?),
            None => self.note_unknown_model(name),
        };
        let args = Arguments(&group.main.args);
        let asked = record.value(fields::PRECISION);
        asked.into_iter().for_each(|precision| {
            report.check(estimate::check_precision(&chip, precision, record.at(fields::PRECISION)))
        });
        // vLLM serves a model published in fp32 in 16 bits, unless it is told otherwise.
        let own = model.as_ref().map(|model| model.precision).filter(|own| *own != Precision::Fp32).unwrap_or_default();
        let precision = asked.unwrap_or_else(|| estimate::nearest_precision(&chip, own));
        let (tensor_parallel, pipeline_parallel) = report.ok(parallelism(part, group, model.as_deref()))?;
        let context = record
            .get(fields::CONTEXT)
            .or_else(|| args.value("max-model-len").and_then(|text| Some(Spanned::new(text.parse().ok()?, text.span))));
        let is_stretched = args.value("hf-overrides").is_some() || args.value("rope-scaling").is_some();
        if let Some((context, most)) = context
            .zip(model.as_ref().and_then(|model| model.context))
            .filter(|(context, most)| context.value > *most && !is_stretched)
        {
            let error = Diagnostic::new(
                Code::Context,
                context.span,
                format!("a context of {} tokens is more than the {most} of {}", *context, name.value),
            );
            report.push(error.label(name.span, "the model").help(format!("use {most} or less")));
            return None;
        }
        let offload = record
            .block(&offload::BLOCK)
            .and_then(|block| offload::read(block, part, group, model.as_deref(), port, report));
        let args = Arguments(&group.main.args);
        let own_fraction = args
            .value("gpu-memory-utilization")
            .and_then(|text| text.parse::<f64>().ok())
            .filter(|fraction| (0.0..=1.0).contains(fraction));
        let memory_fraction =
            own_fraction.unwrap_or(if offload.is_some() { offload::MEMORY_FRACTION } else { VLLM_MEMORY_FRACTION });
        let source = record
            .value(fields::WEIGHTS)
            .or_else(|| model.as_ref().map_or(Some(name.value.clone()), |model| model.hf_id.clone()));
        if source.is_none() && record.raw(blocks::ENGINE).is_some() {
            let warning = Diagnostic::new(
                Code::Doubtful,
                name.span,
                format!("vLLM will look for {} on Hugging Face, since nothing says where its weights are", shown(name)),
            );
            report.push(warning.help("add `weights = \"/path\"`, or give the model an `hf_id`"));
        }
        if let Some(model) = &model {
            let cache_bytes = if args.value("kv-cache-dtype").is_some_and(|dtype| dtype.starts_with("fp8")) {
                1.0
            } else {
                precision.bytes().max(2.0)
            };
            let inference = Inference {
                model,
                precision,
                cache_bytes,
                context: context.map(|context| context.value).or(model.context),
                memory_fraction,
            };
            let changes_weights =
                ["quantization", "cpu-offload-gb"].into_iter().find_map(|flag| Some((flag, args.value(flag)?.span)));
            group.fit = inference
                .fit(&chip, group.hardware.share.as_ref(), tensor_parallel, pipeline_parallel)
                .filter(|_| changes_weights.is_none());
            let found = match (&group.fit, changes_weights) {
                _ if record.value(fields::CHECK_MEMORY) == Some(false) => None,
                (_, Some((flag, span))) => Some(Diagnostic::new(
                    Code::Unchecked,
                    span,
                    format!("the fit of {} is not checked: `--{flag}` changes what is loaded", model.name),
                )),
                (None, _) => Some(estimate::unchecked(model, &chip, name.span)),
                (Some(fit), _) if !fit.is_possible() => {
                    Some(too_large(&inference, fit, group, (tensor_parallel, pipeline_parallel), name.span))
                }
                (Some(fit), _) => offload
                    .as_ref()
                    .and_then(|_| offload::check_headroom(fit, name.span))
                    .or_else(|| fit.warning(model, &chip, name.span)),
            };
            found.into_iter().for_each(|found| {
                report.push(found.label(
                    part.early.place(&[
                        fields::TOPOLOGY.name,
                        fields::CHIPS.name,
                        fields::NODES.name,
                        fields::ACCELERATOR.name,
                    ]),
                    "on these chips",
                ))
            });
        }
        let id = model.as_ref().and_then(|model| model.hf_id.clone()).unwrap_or(name.value.clone());
        Some(Engine {
            served_name: Some(id.clone()).filter(|id| {
                source.as_ref().is_some_and(|source| source != id) && args.value("served-model-name").is_none()
            }),
            source: source.unwrap_or(id),
            tensor_parallel,
            pipeline_parallel,
            context: record.value(fields::CONTEXT),
            precision: Some(precision).filter(|precision| asked.is_some() || *precision != own),
            memory_fraction: own_fraction.is_none().then_some(memory_fraction),
            offload,
        })
    }

    fn note_unknown_model(&self, name: &Spanned<Text>) -> Option<std::sync::Arc<Model>> {
        let help = match self.catalog.similar(self.module, "model", name).first() {
            // An instruction-tuned model is no slip for its base, though it has the same shape.
            Some(near) => format!(
                "did you mean \"{near}\"? For another model of that shape, add: model \"mine\" extends \"{near}\" {{ hf_id = {} }}",
                crate::lang::syntax::quote(name)
            ),
            None => "describe it in a `model` block, with its Hugging Face `config`, to have them checked".into(),
        };
        let note = Diagnostic::new(
            Code::Unchecked,
            name.span,
            format!("the model {} is not known, so its fit and parallelism are not checked", shown(name)),
        );
        self.report().push(note.help(help));
        None
    }
}

/// The user's own flags for vLLM, some of which change what it needs.
struct Arguments<'w>(&'w [Spanned<Text>]);

impl<'w> Arguments<'w> {
    /// The value of the last `--flag value` or `--flag=value`. vLLM takes `_` for `-`.
    fn value(&self, flag: &str) -> Option<Spanned<&'w str>> {
        self.0.iter().enumerate().rev().find_map(|(index, word)| {
            let (name, attached) =
                word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
            let value = attached.or_else(|| self.0.get(index + 1).map(|next| next.as_str()))?;
            (name.strip_prefix("--")?.replace('_', "-") == flag).then_some(Spanned::new(value, word.span))
        })
    }
}

/// Tensor and pipeline parallelism, which together must use each device once.
fn parallelism(part: &Resolved<'_>, group: &Group, model: Option<&Model>) -> Result<(u64, u64), Diagnostic> {
    let (record, hardware, args) = (&part.record, &group.hardware, Arguments(&group.main.args));
    let (per_node, chip) = (hardware.processes_per_node(), &hardware.chip);
    let devices = per_node * hardware.shape.nodes;
    let flag = |flag: &str| {
        args.value(flag).and_then(|text| {
            Some(Spanned::new(u64::from(text.parse::<u32>().ok().filter(|&size| size > 0)?), text.span))
        })
    };
    let tensor = flag("tensor-parallel-size").or(record.get(fields::TENSOR_PARALLEL));
    let pipeline = flag("pipeline-parallel-size").or(record.get(fields::PIPELINE_PARALLEL));
    // With data parallelism, each copy of the model has its own devices.
    let devices = (devices / flag("data-parallel-size").map_or(1, |copies| copies.value)).max(1);
    let (tensor_parallel, pipeline_parallel) = match (tensor, pipeline) {
        (None, None) => (per_node.min(devices), (devices / per_node).max(1)),
        (Some(tensor), None) => (tensor.value, (devices / tensor.value).max(1)),
        (None, Some(pipeline)) => ((devices / pipeline.value).max(1), pipeline.value),
        (Some(tensor), Some(pipeline)) => (tensor.value, pipeline.value),
    };
    let size = part.early.place(&[
        fields::TOPOLOGY.name,
        fields::CHIPS_PER_NODE.name,
        fields::CHIPS.name,
        fields::NODES.name,
        fields::ACCELERATOR.name,
    ]);
    let at = |given: Option<Spanned<u64>>| given.map_or(size, |given| given.span);
    if tensor_parallel * pipeline_parallel != devices && !chip.is_cpu() {
        let cores = if chip.processes_per_chip > 1 {
            format!(" ({} to a chip)", chip.processes_per_chip)
        } else {
            String::new()
        };
        let message = format!(
            "tensor parallelism {tensor_parallel} × pipeline parallelism {pipeline_parallel} is not this replica's {}{cores}",
            count(devices, "device")
        );
        return Err(Diagnostic::new(Code::Parallelism, at(tensor.or(pipeline)), message)
            .label(size, "its size")
            .help("leave both out, or make their product the number of devices"));
    }
    let Some(model) = model else { return Ok((tensor_parallel, pipeline_parallel)) };
    if !model.splits_over(tensor_parallel) {
        let kv_heads = model.kv_heads.map(|kv_heads| format!(" and {kv_heads} KV heads")).unwrap_or_default();
        let message = format!(
            "the {} attention heads{kv_heads} of {} cannot be split among {tensor_parallel} devices",
            model.heads.unwrap_or(0),
            model.name
        );
        let sizes = (1..=(2 * devices).min(256)).filter(|&size| model.splits_over(size));
        let split = (1..tensor_parallel.min(256))
            .rev()
            .find(|&size| devices.is_multiple_of(size) && model.splits_over(size))
            .unwrap_or(1);
        let help = format!(
            "tensor parallelism can be {}: use as many devices, or keep these with `tensor_parallel = {split}`",
            or_list(sizes)
        );
        return Err(Diagnostic::new(Code::Parallelism, at(tensor), message)
            .label(record.at(fields::MODEL), "the model")
            .help(help));
    }
    match model.layers.filter(|&layers| layers < pipeline_parallel) {
        Some(layers) => Err(Diagnostic::new(
            Code::Parallelism,
            at(pipeline),
            format!("the {layers} layers of {} cannot fill {pipeline_parallel} pipeline stages", model.name),
        )
        .help("use fewer nodes")),
        None => Ok((tensor_parallel, pipeline_parallel)),
    }
}

fn too_large(
    inference: &Inference<'_>,
    fit: &Fit,
    group: &Group,
    (tensor_parallel, pipeline_parallel): (u64, u64),
    span: Span,
) -> Diagnostic {
    let (chip, share) = (&group.hardware.chip, group.hardware.share.as_ref());
    let fits_with = |context: u64| {
        Inference { context: Some(context), ..*inference }
            .fit(chip, share, tensor_parallel, pipeline_parallel)
            .is_some_and(|fit| fit.is_comfortable())
    };
    let shorter =
        (9..31).rev().map(|power| 1 << power).find(|&context| Some(context) < inference.context && fits_with(context));
    let larger = chip
        .ladder()
        .into_iter()
        .find(|shape| inference.default_fit(chip, *shape).is_some_and(|fit| fit.is_possible()));
    let whole = if share.is_some() { " without `share`" } else { "" };
    let ways: Vec<String> = shorter
        .map(|context| format!("`context = {context}`"))
        .into_iter()
        .chain(larger.map(|shape| format!("`{}`{whole}", shape.as_field())))
        .collect();
    let help = if ways.is_empty() {
        "use a chip with more memory".into()
    } else {
        format!("it can fit with {}", or_list(ways))
    };
    let context = inference.context.map(|tokens| format!(" with a context of {tokens}")).unwrap_or_default();
    let has = format!("{} of its {}", gib(fit.available), gib(fit.available / inference.memory_fraction));
    let message = format!(
        "{}{context} does not fit: each device needs at least {}, and vLLM may use {has} ({})",
        inference.model.name,
        fit.sum(),
        chip.name
    );
    Diagnostic::new(Code::OutOfMemory, span, message).help(help)
}
