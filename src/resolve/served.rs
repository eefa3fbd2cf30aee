//! The model of a service. Its fields and the flags in its `args` become one set of settings.

use std::fmt::Display;

use super::checker::Checker;
use super::keys::ENGINE;
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::Spanned;
use crate::catalog::Precision;
use crate::engines;
use crate::estimate::{Load, nearest_precision};
use crate::kube::Container;
use crate::lang::schema::{BlockSpec, FieldName, Form, Key, Record, keys};
use crate::plan::{Context, Language, Serve, Served, Wording, fields};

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
    let (engine, flags) = match engines::find(main) {
        Some(found) if launcher.is_none() => found,
        _ => {
            let engine = launcher.unwrap_or(engines::ALL[0]);
            let own = Container { args: main.args.clone(), env: main.env.clone(), ..Container::default() };
            (engine, (engine.parse)(&own.command_lines().concat()))
        }
    };
    let given = settings(record, flags, report);
    let nodes = hardware.shape.nodes;
    let per_node = hardware.processes_per_node();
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
        wording: Wording::of(Language::Accel),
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
                .topic(Topic::LongRequest)
                .help("the engine would refuse it: raise `context`"),
        );
    }
    load
}

/// A flag is what will run, so it wins over its field.
fn settings(record: &Record, flags: Serve, report: &Reporter) -> Serve {
    let both = FlagsAndFields { record, report };
    let mut fraction = both.winner(flags.memory_fraction, fields::MEMORY_FRACTION);
    if let Some(wrong) = fraction.take_if(|fraction| fraction.value <= 0.0 || fraction.value > 1.0) {
        let message = "the part of the memory must be above 0, and at most 1";
        report.push(Diagnostic::new(Code::InvalidValue, wrong.span, message).help("write 90% as 0.9"));
    }
    let in_fp8 = record.span(fields::KV_PRECISION).map(|span| Spanned::new(true, span));
    Serve {
        port: both.winner(flags.port, fields::PORT).and(flags.port),
        tensor: both.winner(flags.tensor, fields::TENSOR_PARALLEL),
        pipeline: both.winner(flags.pipeline, fields::PIPELINE_PARALLEL),
        data: both.winner(flags.data, fields::DATA_PARALLEL),
        context: both.winner(flags.context, fields::CONTEXT),
        expert_parallel: both.winner(flags.expert_parallel, fields::EXPERT_PARALLEL),
        has_fp8_cache: both.compare(flags.has_fp8_cache, in_fp8, fields::KV_PRECISION.name),
        quantization: both.winner(flags.quantization, fields::QUANTIZATION),
        precision: both.precision(&flags),
        memory_fraction: fraction,
        ..flags
    }
}

struct FlagsAndFields<'r> {
    record: &'r Record,
    report: &'r Reporter,
}

impl FlagsAndFields<'_> {
    fn winner<T: PartialEq + Display>(&self, flag: Option<Spanned<T>>, key: Key<T>) -> Option<Spanned<T>> {
        self.compare(flag, self.record.get(key), key.name)
    }

    fn compare<T: PartialEq + Display>(
        &self,
        flag: Option<Spanned<T>>,
        field: Option<Spanned<T>>,
        name: FieldName,
    ) -> Option<Spanned<T>> {
        if let Some(flag) = &flag
            && let Some(field) = &field
            && flag.value != field.value
        {
            let message = format!("this flag gives {}, and wins over `{name}`, which is {}", flag.value, field.value);
            let warning = Diagnostic::new(Code::Doubtful, flag.span, message).topic(Topic::UnusedField);
            self.report.push(warning.label(field.span, "not used").help("keep one of the two"));
        }
        flag.or(field)
    }

    /// Weights in fp8 are still computed with in the type that a flag names, so those two do not contradict.
    fn precision(&self, flags: &Serve) -> Option<Spanned<Precision>> {
        let field = self.record.get(fields::PRECISION);
        let keeps_weights = flags.quantization.is_none() && flags.changes_weights.is_none();
        if keeps_weights && field.is_some_and(|field| field.value == Precision::Fp8) {
            return field;
        }
        if flags.precision.is_some_and(|flag| flag.value == Precision::Fp8) {
            return flags.precision;
        }
        self.winner(flags.precision, fields::PRECISION)
    }
}
