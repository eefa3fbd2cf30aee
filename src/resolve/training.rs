//! The `training` block: its settings, and the files that hold them.

use super::Checker;
use super::assemble::Resolved;
use crate::base::choice::choices;
use crate::base::data::{Data, map};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::Text;
use crate::catalog::{Chip, Precision};
use crate::estimate::{Offloaded, Training, nearest_precision};
use crate::kube::{Needs, Pair};
use crate::lang::schema::{BlockSpec, Form, Record, keys};
use crate::plan::{Context, Hardware, Trained};
use crate::vendors;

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
const FILES: [&str; 2] = ["/etc/accel/deepspeed.json", "/etc/accel/training.json"];

impl Checker<'_, '_> {
    pub(super) fn trained(&self, block: &Record, part: &Resolved<'_>) -> Option<Trained> {
        let report = self.report();
        block.require(MODEL, "\"llama-3.1-8b\"", report);
        let (offload, zero) = (block.value(OFFLOAD).unwrap_or_default(), block.value(ZERO).unwrap_or(0));
        let is_consistent = !block.has_failure() && report.ok(check_offload(block, offload, zero)).is_some();
        let name = block.get(MODEL)?;
        let Some(model) = self.catalog.model(self.module, &name) else {
            let help = "describe it in a `model` block, with `parameters` or a Hugging Face `config`";
            report.push(self.catalog.unknown(self.module, "model", &name, Code::Model, help));
            return None;
        };
        let chip = &part.assignment.filter(|_| is_consistent)?.chip;
        let setup = Training {
            model: model?,
            is_lora: block.value(METHOD) == Some(Method::Lora),
            precision: block.value(PRECISION).unwrap_or_else(|| nearest_precision(chip, Precision::Bf16)),
            zero,
            offload,
            micro_batch: block.value(MICRO_BATCH).unwrap_or(1),
            accumulation: block.value(ACCUMULATION).unwrap_or(1),
            learning_rate: block.value(LEARNING_RATE),
            warmup_steps: block.value(WARMUP_STEPS),
            max_steps: block.value(MAX_STEPS),
        };
        Some(Trained {
            setup,
            model: name.span,
            precision: block.at(PRECISION),
            offload: block.at(OFFLOAD),
            checks_memory: block.value(CHECK_MEMORY) != Some(false),
        })
    }
}

pub fn needs(training: &Training, Context { record, hardware, .. }: &Context<'_>) -> Needs {
    let span = record.block(&BLOCK).unwrap_or(record).name.span;
    let files = FILES.into_iter().zip([deepspeed(training, hardware), settings(training, &hardware.chip)]);
    Needs { files: files.map(|(path, content)| Pair::at(path, content.to_json(), span)).collect(), ..Needs::default() }
}

fn deepspeed(training: &Training, hardware: &Hardware) -> Data {
    let processes = hardware.processes_per_node() * hardware.shape.pods();
    let to_host = |offloaded: Offloaded| {
        (training.offload >= offloaded).then(|| map! { "device" => "cpu", "pin_memory" => true })
    };
    map! {
        "train_batch_size" => (training.micro_batch * training.accumulation).saturating_mul(processes),
        "train_micro_batch_size_per_gpu" => training.micro_batch,
        "gradient_accumulation_steps" => training.accumulation,
        "bf16" => map! { "enabled" => training.precision == Precision::Bf16 },
        "fp16" => map! { "enabled" => training.precision == Precision::Fp16 },
        "zero_optimization" => map! {
            "stage" => training.zero,
            "offload_optimizer" => to_host(Offloaded::Optimizer),
            "offload_param" => to_host(Offloaded::All),
        },
    }
}

fn settings(training: &Training, chip: &Chip) -> Data {
    let model = &training.model;
    let mut settings = map! {
        "model" => map! {
            "name" => model.hf_id.as_ref().unwrap_or(&model.name),
            "dtype" => training.precision.dtype(),
        },
        "training" => map! {
            "batch_size" => training.micro_batch,
            "gradient_accumulation_steps" => training.accumulation,
            "learning_rate" => training.learning_rate,
            "warmup_steps" => training.warmup_steps,
            "max_steps" => training.max_steps,
        },
    };
    for (name, section) in vendors::ALL.iter().filter_map(|vendor| (vendor.training_section)(chip)) {
        settings.set(name, section);
    }
    settings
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
