//! The `training` block: its settings, and the files that hold them.

use super::checker::Checker;
use super::part::Part;
use crate::base::data::{Data, map};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::Text;
use crate::catalog::{Chip, Precision};
use crate::estimate::{LoraTargets, Loss, Method, Offloaded, Recompute, Split, Trainer, Training, nearest_precision};
use crate::kube::{Content, Needs, Pair};
use crate::lang::schema::{BlockSpec, Form, Record, keys};
use crate::plan::{CONFIG_FOLDER, Context, Hardware, Trained};
use crate::vendors;

keys! {
    static FIELDS;
    MODEL: Text = "model", Form::TEXT, "A model of the standard library or of a `model` block. Required.";
    METHOD: Method = "method", Form::CHOICE,
        "Train every weight (default), or adapters on frozen ones, which \"qlora\" keeps in 4 bits.";
    LORA_RANK: u64 = "lora_rank", Form::integer(1, 65_536), "The rank of the adapters. Default 16.";
    LORA_TARGETS: LoraTargets = "lora_targets", Form::CHOICE, "The matrices that get adapters. Default \"all\".";
    TRAINER: Trainer = "trainer", Form::CHOICE,
        "Whose memory layout and speed are estimated. Only the default, \"deepspeed\", gets deepspeed.json.";
    SEQUENCE: u64 = "sequence", Form::COUNT,
        "The tokens of a sample. Without it, only the floor of the memory is known.";
    TOKENS: u64 = "tokens", Form::integer(1, 1 << 53),
        "The tokens of the whole run, which give its time and cost. By default they follow from `max_steps`.";
    TENSOR_PARALLEL: u64 = "tensor_parallel", Form::COUNT, "Devices that share each layer. Default 1.";
    PIPELINE_PARALLEL: u64 = "pipeline_parallel", Form::COUNT, "Stages that the layers are split into. Default 1.";
    CONTEXT_PARALLEL: u64 = "context_parallel", Form::COUNT, "Devices that share each sequence. Default 1.";
    EXPERT_PARALLEL: u64 = "expert_parallel", Form::COUNT, "Devices among which the experts are dealt out. Default 1.";
    RECOMPUTE: Recompute = "recompute", Form::CHOICE,
        "Which activations are computed again rather than saved. Default \"none\".";
    MASTER_WEIGHTS: bool = "master_weights", Form::FLAG, "`false` keeps all states in 16 bits.";
    COMPILE: bool = "compile", Form::FLAG, "The model is compiled, which fuses its kernels.";
    LOSS: Loss = "loss", Form::CHOICE,
        "How the loss is computed, which decides the memory of the logits. Default \"eager\".";
    PRECISION: Precision = "precision", Form::CHOICE, "By default bf16, or fp16 where the chip lacks it.";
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
    doc: "Checks that the model fits, estimates the run, and writes deepspeed.json and training.json to the folder \
        that ACCEL_CONFIG names.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

/// DeepSpeed's configuration, and the script's own.
const FILES: [&str; 2] = ["deepspeed.json", "training.json"];

pub fn read(checker: &Checker<'_, '_>, block: &Record, part: &Part<'_>) -> Option<Trained> {
    let report = checker.report();
    block.require(MODEL, "\"llama-3.1-8b\"", report);
    let offload = block.value(OFFLOAD).unwrap_or_default();
    let zero = block.value(ZERO).unwrap_or(0);
    let is_consistent = !block.has_failure() && report.ok(check_offload(block, offload, zero)).is_some();
    let name = block.get(MODEL)?;
    let Some(model) = checker.catalog.model(checker.module, &name) else {
        let help = "describe it in a `model` block, with `parameters` or a Hugging Face `config`";
        report.push(checker.catalog.unknown(checker.module, "model", &name, Code::Model, help));
        return None;
    };
    if !is_consistent {
        return None;
    }
    let chip = &part.assignment?.chip;
    let usual =
        Training::new(model?, block.value(PRECISION).unwrap_or_else(|| nearest_precision(chip, Precision::Bf16)));
    let sizes = [TENSOR_PARALLEL, PIPELINE_PARALLEL, CONTEXT_PARALLEL, EXPERT_PARALLEL];
    let [tensor, pipeline, context, expert] = sizes.map(|key| block.value(key).unwrap_or(1));
    let setup = Training {
        method: block.value(METHOD).unwrap_or_default(),
        lora_rank: block.value(LORA_RANK).unwrap_or(usual.lora_rank),
        lora_targets: block.value(LORA_TARGETS).unwrap_or_default(),
        master_weights: block.value(MASTER_WEIGHTS) != Some(false),
        trainer: block.value(TRAINER).unwrap_or_default(),
        zero,
        offload,
        split: Split { tensor, pipeline, context, expert },
        recompute: block.value(RECOMPUTE).unwrap_or_default(),
        is_compiled: block.is_on(COMPILE),
        loss: block.value(LOSS).unwrap_or_default(),
        sequence: block.value(SEQUENCE),
        micro_batch: block.value(MICRO_BATCH).unwrap_or(1),
        accumulation: block.value(ACCUMULATION).unwrap_or(1),
        ..usual
    };
    Some(Trained {
        setup,
        model: name.span,
        precision: block.at(PRECISION),
        offload: block.at(OFFLOAD),
        split: sizes.map(|key| block.span(key).unwrap_or_default()),
        tokens: block.value(TOKENS),
        max_steps: block.value(MAX_STEPS),
        checks_memory: block.value(CHECK_MEMORY) != Some(false),
    })
}

pub fn needs(Trained { setup, .. }: &Trained, Context { record, hardware, outline, role, .. }: &Context<'_>) -> Needs {
    let block = record.block(&BLOCK).unwrap_or(record);
    let contents = [
        (setup.trainer == Trainer::DeepSpeed).then(|| deepspeed(setup, hardware)),
        Some(settings(setup, block, &hardware.chip)),
    ];
    let mut needs = Needs::default();
    for (name, content) in FILES.into_iter().zip(contents) {
        if let Some(content) = content {
            needs.files.push(Pair::at(format!("{CONFIG_FOLDER}/{name}"), content.to_json(), block.name.span));
        }
    }
    let folder = match role {
        _ if outline.binds_files() => CONFIG_FOLDER.into(),
        Some(role) => format!("$(ACCEL_FILES)/{role}"),
        None => "$(ACCEL_FILES)".into(),
    };
    needs.env.set("ACCEL_CONFIG", Content::text(folder));
    needs
}

fn deepspeed(training: &Training, hardware: &Hardware) -> Data {
    let processes = training.split.copies(hardware.processes_per_node() * hardware.shape.pods());
    let on_host = map! { "device" => "cpu", "pin_memory" => true };
    map! {
        "train_batch_size" => (training.micro_batch * training.accumulation).saturating_mul(processes),
        "train_micro_batch_size_per_gpu" => training.micro_batch,
        "gradient_accumulation_steps" => training.accumulation,
        "tensor_parallel" => map! { "autotp_size" => Some(training.split.tensor).filter(|&size| size > 1) },
        "bf16" => map! { "enabled" => training.precision.dtype() == Precision::Bf16.dtype() },
        "fp16" => map! { "enabled" => training.precision == Precision::Fp16 },
        "zero_optimization" => map! {
            "stage" => training.zero,
            "offload_optimizer" => (training.offload >= Offloaded::Optimizer).then(|| on_host.clone()),
            "offload_param" => (training.offload >= Offloaded::All).then(|| on_host.clone()),
        },
    }
}

fn settings(training: &Training, block: &Record, chip: &Chip) -> Data {
    let model = &training.model;
    let mut settings = map! {
        "model" => map! {
            "name" => model.hf_id.as_ref().unwrap_or(&model.name),
            "dtype" => training.precision.dtype(),
        },
        "training" => map! {
            "batch_size" => training.micro_batch,
            "gradient_accumulation_steps" => training.accumulation,
            "learning_rate" => block.value(LEARNING_RATE),
            "warmup_steps" => block.value(WARMUP_STEPS),
            "max_steps" => block.value(MAX_STEPS),
        },
    };
    // What the estimate assumes is told to the script too, which must make it true.
    let assumed = [
        SEQUENCE.name,
        TOKENS.name,
        LORA_RANK.name,
        LORA_TARGETS.name,
        TENSOR_PARALLEL.name,
        PIPELINE_PARALLEL.name,
        CONTEXT_PARALLEL.name,
        EXPERT_PARALLEL.name,
        RECOMPUTE.name,
        MASTER_WEIGHTS.name,
        COMPILE.name,
        LOSS.name,
    ];
    if let Some(section) = settings.at_mut("training") {
        for (name, value) in assumed.into_iter().filter_map(|name| Some((name, block.raw(name)?.to_data().ok()?))) {
            section.set(name.0, value);
        }
    }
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
