//! The model of a service. Its fields and the flags in its `args` become one set of settings.

use std::fmt::Display;

use super::checker::Checker;
use super::keys::ENGINE;
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::Spanned;
use crate::catalog::{Model, Precision};
use crate::engines::{self, demands::Choice};
use crate::estimate::{Load, Traffic};
use crate::kube::Container;
use crate::lang::schema::{BlockSpec, FieldName, Form, Key, Record, keys};
use crate::plan::{Context, Language, Serve, Served, Side, Transfer, Wording, fields};

keys! {
    static LOAD_FIELDS;
    INPUT: u64 = "input", Form::COUNT, "The tokens of a request. Default 1000.";
    OUTPUT: u64 = "output", Form::COUNT, "The tokens of its answer. Default 200.";
    CONCURRENCY: u64 = "concurrency", Form::COUNT, "The requests that one replica has at once. Default 64.";
    RATE: f64 = "rate", Form::NUMBER,
        "Requests a second for the whole service, in place of `concurrency`. `plan` gives the replicas for it.";
    TTFT: f64 = "ttft", Form::LATENCY, "The goal for the mean time to the first token, such as 800ms.";
    TPOT: f64 = "tpot", Form::LATENCY, "The goal for the mean time between tokens.";
}

pub static LOAD: BlockSpec = BlockSpec {
    keyword: "load",
    doc: "The traffic for which `plan` estimates the speed, the latency, and the cost of a million tokens.",
    fields: &[LOAD_FIELDS],
    alternatives: &[&[CONCURRENCY.name, RATE.name]],
    ..BlockSpec::EMPTY
};

/// Without an engine the model is still checked, for a command of the user's own that loads it.
pub fn read(
    checker: &Checker<'_, '_>,
    Context { record, hardware, side, report, .. }: &Context<'_>,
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
    let mut given = settings(record, flags, report);
    let nodes = hardware.shape.nodes;
    let per_node = hardware.processes_per_node();
    let parallel = if launcher.is_some() {
        meet_demands(&mut given, model.as_deref(), *side);
        let setup = hardware.chip.engine(engine.name);
        Choice { engine, setup, model: model.as_deref(), nodes, per_node }.split(&mut given)
    } else {
        (engine.split)(&given, nodes, per_node)
    };
    let usual = engines::precision_on(&hardware.chip, model.as_deref());
    let context = given.context.map(|tokens| tokens.value).or(model.as_ref().and_then(|model| model.context));
    let loads_by_id = launcher.is_some() && !record.may_have(fields::WEIGHTS);
    Some(Served {
        engine,
        name,
        is_as_published: loads_by_id && model.as_ref().is_some_and(|model| model.is_builtin),
        model,
        draft: engines::draft(&given, checker.catalog, checker.module),
        side: *side,
        precision: given.precision.map_or(usual, |precision| precision.value),
        parallel,
        given,
        devices: nodes * per_node,
        nodes,
        load: record.block(&LOAD).map(|block| Spanned::new(load(block, context, report), block.name.span)),
        is_launched: launcher.is_some(),
        wording: Wording::of(Language::Accel),
        budget: (engine.budget)(Some(record)),
        checks_memory: record.value(fields::CHECK_MEMORY) != Some(false),
    })
}

/// Adds what the model and the side need, where the user has not spoken.
fn meet_demands(given: &mut Serve, model: Option<&Model>, side: Side) {
    if side.is_half() {
        given.transfer.get_or_insert(Transfer { side: Spanned::nowhere(side), connector: "nixl".into() });
    }
    let Some(model) = model else { return };
    if model.short_context.is_some() && !given.fits_context {
        given.context = given.context.or(model.context.map(Spanned::nowhere));
    }
    if model.needs_fp8_cache {
        given.has_fp8_cache.get_or_insert(Spanned::nowhere(true));
    }
}

fn load(block: &Record, context: Option<u64>, report: &Reporter) -> Load {
    let above_zero = |key: Key<f64>| {
        let figure = block.get(key)?;
        if figure.value == 0.0 {
            report.push(Diagnostic::new(
                Code::InvalidValue,
                figure.span,
                format!("`{}` must be more than zero", key.name),
            ));
        }
        Some(figure.value).filter(|&figure| figure > 0.0)
    };
    let traffic = above_zero(RATE).map(Traffic::Rate).or(block.value(CONCURRENCY).map(Traffic::Concurrency));
    let load = Load {
        input: block.value(INPUT).unwrap_or(Load::USUAL.input),
        output: block.value(OUTPUT).unwrap_or(Load::USUAL.output),
        traffic: traffic.unwrap_or(Load::USUAL.traffic),
        ttft: above_zero(TTFT),
        tpot: above_zero(TPOT),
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
    if let Some(error) = fraction.and_then(Serve::wrong_fraction) {
        report.push(error);
        fraction = None;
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
