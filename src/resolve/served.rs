//! The model of a service. Its fields and the flags in its `args` become one set of settings.

use std::fmt::Display;

use super::checker::Checker;
use super::keys::ENGINE;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Spanned;
use crate::catalog::Precision;
use crate::engines;
use crate::estimate::{Load, nearest_precision};
use crate::kube::Container;
use crate::lang::schema::{BlockSpec, FieldName, Form, Key, Record, keys};
use crate::plan::{Context, Serve, Served, fields};

keys! {
    static LOAD_FIELDS;
    INPUT: u64 = "input", Form::COUNT, "The tokens of a request. Default 1000.";
    OUTPUT: u64 = "output", Form::COUNT, "The tokens of its answer. Default 200.";
    CONCURRENCY: u64 = "concurrency", Form::COUNT, "The requests that one replica has at once. Default 64.";
}

pub static LOAD: BlockSpec = BlockSpec {
    keyword: "load",
    doc: "The traffic for which `plan` estimates the speed, and the cost of a million tokens.",
    fields: &[LOAD_FIELDS],
    ..BlockSpec::EMPTY
};

/// Without an engine the model is still checked, for a command of the user's own that loads it.
pub fn read(
    checker: &Checker<'_, '_>,
    Context { record, hardware, report, .. }: &Context<'_>,
    main: &Container,
) -> Option<Served> {
    if record.has_failure() {
        return None;
    }
    let name = record.get(fields::MODEL)?;
    let model = match checker.catalog.model(checker.module, &name) {
        Some(known) => Some(known?),
        None => None,
    };
    let launcher = record.value(ENGINE);
    let engine = launcher.unwrap_or(engines::ALL[0]);
    let args =
        Container { args: main.args.clone(), env: main.env.clone(), ..Container::default() }.command_lines().concat();
    let given = settings(record, (engine.parse)(&args), report);
    let (nodes, per_node) = (hardware.shape.nodes, hardware.processes_per_node());
    let usual = nearest_precision(&hardware.chip, engines::usual_precision(model.as_deref()));
    let context = given.context.map(|tokens| tokens.value).or(model.as_ref().and_then(|model| model.context));
    Some(Served {
        engine,
        name,
        model,
        precision: given.precision.map_or(usual, |precision| precision.value),
        parallel: (engine.split)(&given, nodes, per_node),
        given,
        devices: nodes * per_node,
        nodes,
        load: record.block(&LOAD).map(|block| load(block, context, report)),
        is_launched: launcher.is_some(),
        budget: (engine.budget)(Some(record)),
        checks_memory: record.value(fields::CHECK_MEMORY) != Some(false),
    })
}

fn load(block: &Record, context: Option<u64>, report: &Reporter) -> Load {
    let load = Load {
        input: block.value(INPUT).unwrap_or(Load::USUAL.input),
        output: block.value(OUTPUT).unwrap_or(Load::USUAL.output),
        concurrency: block.value(CONCURRENCY).unwrap_or(Load::USUAL.concurrency),
    };
    if let Some(context) = context.filter(|&context| context < load.input + load.output) {
        let message =
            format!("a request of {} tokens is longer than the context of {context}", load.input + load.output);
        report.push(
            Diagnostic::new(Code::Doubtful, block.name.span, message)
                .help("the engine would refuse it: raise `context`"),
        );
    }
    load
}

/// A flag is what will run, so it wins over its field.
fn settings(record: &Record, flags: Serve, report: &Reporter) -> Serve {
    fn either<T: PartialEq + Display>(
        flag: Option<Spanned<T>>,
        field: Option<Spanned<T>>,
        name: FieldName,
        report: &Reporter,
    ) -> Option<Spanned<T>> {
        if let Some((flag, field)) = flag.as_ref().zip(field.as_ref()).filter(|(flag, field)| flag.value != field.value)
        {
            let message = format!("this flag gives {}, and wins over `{name}`, which is {}", flag.value, field.value);
            report.push(
                Diagnostic::new(Code::Doubtful, flag.span, message)
                    .label(field.span, "not used")
                    .help("keep one of the two"),
            );
        }
        flag.or(field)
    }
    let count = |flag: Option<Spanned<u64>>, key: Key<u64>| either(flag, record.get(key), key.name, report);
    let fraction =
        either(flags.memory_fraction, record.get(fields::MEMORY_FRACTION), fields::MEMORY_FRACTION.name, report);
    let is_fraction = |fraction: &Spanned<f64>| fraction.value > 0.0 && fraction.value <= 1.0;
    if let Some(wrong) = fraction.filter(|fraction| !is_fraction(fraction)) {
        report.push(
            Diagnostic::new(Code::InvalidValue, wrong.span, "the part of the memory must be above 0, and at most 1")
                .help("write 90% as 0.9"),
        );
    }
    let in_fp8 = record.span(fields::KV_PRECISION).map(|span| Spanned::new(true, span));
    // Weights in fp8 are still computed with in the type that a flag names.
    let of_field = record.get(fields::PRECISION);
    let precision = of_field.filter(|precision| {
        precision.value == Precision::Fp8 && flags.quantization.is_none() && flags.changes_weights.is_none()
    });
    Serve {
        port: count(flags.port, fields::PORT).and(flags.port),
        tensor: count(flags.tensor, fields::TENSOR_PARALLEL),
        pipeline: count(flags.pipeline, fields::PIPELINE_PARALLEL),
        data: count(flags.data, fields::DATA_PARALLEL),
        context: count(flags.context, fields::CONTEXT),
        expert_parallel: either(
            flags.expert_parallel,
            record.get(fields::EXPERT_PARALLEL),
            fields::EXPERT_PARALLEL.name,
            report,
        ),
        has_fp8_cache: either(flags.has_fp8_cache, in_fp8, fields::KV_PRECISION.name, report),
        quantization: either(flags.quantization, record.get(fields::QUANTIZATION), fields::QUANTIZATION.name, report),
        precision: precision.or_else(|| match flags.precision {
            Some(flag) if flag.value == Precision::Fp8 => Some(flag),
            flag => either(flag, of_field, fields::PRECISION.name, report),
        }),
        memory_fraction: fraction.filter(is_fraction),
        ..flags
    }
}
