//! The `training` block: its settings, and whether the model's states fit.

use super::assemble::Resolved;
use super::schema::Form;
use super::{Assignment, BlockSpec, Checker};
use crate::base::choice::choices;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, or_list};
use crate::base::units::gib;
use crate::catalog::Precision;
use crate::estimate::{self, Fit, Offloaded, Training};
use crate::lang::schema::{Record, keys};
use crate::plan::fields;

keys! {
    static FIELDS;
    MODEL: Text = "model", Form::TEXT, "A model of the standard library or of a `model` block. Required.";
    METHOD: Method = "method", Form::CHOICE, "Train every weight (default), or adapters on frozen ones.";
    PRECISION: Precision = "precision", Form::among(Precision::computed_in),
        "By default bf16, or fp16 where the chip lacks it.";
    ZERO: u64 = "zero", Form::integer(0, 3), "The ZeRO stage. Default 0. FSDP shards like 3.";
    OFFLOAD: Offloaded = "offload", Form::CHOICE, "What is kept in host memory. Default \"none\".";
    MICRO_BATCH: u64 = "micro_batch", Form::COUNT, "Samples in one step of one process. Default 1.";
    ACCUMULATION: u64 = "accumulation", Form::COUNT, "Steps between updates. Default 1.";
    LEARNING_RATE: f64 = "learning_rate", Form::NUMBER, "Written to training.json.";
    WARMUP_STEPS: u64 = "warmup_steps", Form::AMOUNT, "Written to training.json.";
    MAX_STEPS: u64 = "max_steps", Form::COUNT, "Written to training.json.";
    CHECK_MEMORY: bool = "check_memory", Form::FLAG, "`false` turns off the errors and warnings about the model's fit.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "training",
    doc: "Checks that the model's states fit, and mounts /etc/accel/deepspeed.json and /etc/accel/training.json.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

choices! { pub enum Method { Full = "full", Lora = "lora" } }

/// DeepSpeed's configuration, and the script's own.
pub const FILES: [&str; 2] = ["/etc/accel/deepspeed.json", "/etc/accel/training.json"];

pub fn read<'a>(checker: &Checker<'_, 'a>, block: &Record, part: &Resolved<'_>) -> Option<(Training, Option<Fit>)> {
    let (catalog, report) = (checker.catalog, checker.report());
    block.require(MODEL, "\"llama-3.1-8b\"", report);
    let offload = block.value(OFFLOAD).unwrap_or_default();
    let zero = block.value(ZERO).unwrap_or(0);
    let is_consistent = block.has_failure() || report.ok(check_offload(block, offload, zero)).is_some();
    let name = block.get(MODEL)?;
    let model = catalog.model(checker.module, &name).unwrap_or_else(|| {
        report.push(catalog.unknown(
            checker.module,
            "model",
            &name,
            Code::Model,
            "describe it in a `model` block, with `parameters` or a Hugging Face `config`",
        ));
        None
    })?;
    let assignment = part.assignment.filter(|_| is_consistent && !block.has_failure())?;
    let precision = block.value(PRECISION);
    precision.into_iter().for_each(|precision| {
        report.check(estimate::check_precision(&assignment.chip, precision, block.at(PRECISION)))
    });
    let training = Training {
        model,
        is_lora: block.value(METHOD) == Some(Method::Lora),
        precision: precision.unwrap_or_else(|| estimate::nearest_precision(&assignment.chip, Precision::Bf16)),
        zero,
        offload,
        micro_batch: block.value(MICRO_BATCH).unwrap_or(1),
        accumulation: block.value(ACCUMULATION).unwrap_or(1),
        learning_rate: block.value(LEARNING_RATE),
        warmup_steps: block.value(WARMUP_STEPS),
        max_steps: block.value(MAX_STEPS),
    };
    let fit = training.fit(&assignment.chip, assignment.shape, assignment.share.as_ref());
    if block.value(CHECK_MEMORY) != Some(false) {
        let found = match &fit {
            None => Some(estimate::unchecked(&training.model, &assignment.chip, name.span)),
            Some(fit) if fit.is_possible() => host_memory(&training, part, block)
                .or_else(|| fit.warning(&training.model, &assignment.chip, name.span)),
            Some(fit) => Some(too_large(&training, fit, assignment).at(name.span).label(
                part.early.place(&[
                    fields::TOPOLOGY.name,
                    fields::CHIPS.name,
                    fields::NODES.name,
                    fields::ACCELERATOR.name,
                ]),
                "on these chips",
            )),
        };
        found.into_iter().for_each(|diagnostic| report.push(diagnostic));
    }
    Some((training, fit))
}

fn check_offload(block: &Record, offload: Offloaded, zero: u64) -> Result<(), Diagnostic> {
    let (what, needs) = match offload {
        Offloaded::All if zero < 3 => ("the weights", "`zero = 3`"),
        Offloaded::Optimizer if zero == 0 => ("the optimizer", "`zero` of 1, 2 or 3"),
        _ => return Ok(()),
    };
    let error = Diagnostic::new(
        Code::Conflict,
        block.at(OFFLOAD),
        format!("DeepSpeed offloads {what} only with {needs}, and this is stage {zero}"),
    );
    Err(error.label(block.place(&[ZERO.name, OFFLOAD.name]), "the stage").help(format!("set {needs}, or offload less")))
}

fn too_large(training: &Training, fit: &Fit, Assignment { chip, shape, share, .. }: &Assignment<'_>) -> Diagnostic {
    let fits =
        |training: &Training, shape| training.fit(chip, shape, share.as_ref()).is_some_and(|fit| fit.is_possible());
    let at_stage = |zero| Training { zero, ..training.clone() };
    let smallest = |training: &Training| {
        chip.ladder()
            .into_iter()
            .filter(|_| share.is_none())
            .find(|larger| fits(training, crate::catalog::Shape { slices: shape.slices, ..*larger }))
    };
    let stage = (training.zero + 1..=3).find(|&zero| fits(&at_stage(zero), *shape));
    let mut ways: Vec<String> = stage.iter().map(|zero| format!("`zero = {zero}`")).collect();
    match smallest(training) {
        Some(larger) => ways.push(format!("`{}`", larger.as_field())),
        None if stage.is_none() => {
            ways.extend(smallest(&at_stage(3)).map(|larger| format!("`zero = 3` with `{}`", larger.as_field())))
        }
        None => {}
    }
    let offloading = Training { offload: Offloaded::Optimizer, zero: training.zero.max(1), ..training.clone() };
    ways.extend((training.zero > 0 && fits(&offloading, *shape)).then(|| "`offload = \"optimizer\"`".into()));
    let help = if ways.is_empty() {
        "use a chip with more memory".into()
    } else {
        format!("the least that can fit is {}", or_list(ways))
    };
    let message = format!(
        "{} does not fit: each device needs at least {}, and has {} ({})",
        training.model.name,
        fit.sum(),
        gib(fit.available),
        chip.name
    );
    Diagnostic::general(Code::OutOfMemory, message).help(help)
}

/// Offloaded states must fit the memory that the pod is limited to.
fn host_memory(training: &Training, part: &Resolved<'_>, block: &Record) -> Option<Diagnostic> {
    let (assignment, limits) = (part.assignment?, part.record.raw(fields::LIMITS));
    if limits.is_some_and(|limits| limits.entries().any(|(name, _)| name == "memory")) {
        return None;
    }
    let of_machine = assignment.chip.machine(assignment.shape.chips_per_node).and_then(|machine| machine.memory);
    let has = super::resources::memory(part).or(assignment.pool.and_then(|pool| pool.memory)).or(of_machine)? as f64;
    let needs = training.per_host(assignment.shape.pods()).filter(|&needs| needs > has)?;
    let message = format!("offloading puts at least {} in the memory of each node, which has {}", gib(needs), gib(has));
    let error =
        Diagnostic::new(Code::OutOfMemory, part.record.span(fields::MEMORY).unwrap_or(block.at(OFFLOAD)), message);
    Some(error.label(block.at(OFFLOAD), "offloaded here").help("raise `memory`, or use more nodes"))
}
