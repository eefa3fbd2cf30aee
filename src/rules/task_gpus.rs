use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{BatchScript, Call, Language, Program, Step};

pub static RULE: Rule = Rule {
    name: "task-gpus",
    doc: "With `--gpus-per-task` each task sees only its own GPU, as device 0. A program that picks its device by \
          its local rank then fails, and NCCL cannot use NVLink. With one task for several GPUs, Lightning and JAX \
          use only one of them, or wait for ever.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#SBATCH --nodes=1 --ntasks-per-node=4 «--gpus-per-task=1|--gpus-per-node=4» --cpus-per-task=8
srun python train.py"#;

fn check(script: &BatchScript, _: &Surroundings<'_, '_>, found: &mut Findings) {
    for call in script.calls.iter().filter(|call| call.program == Program::Worker) {
        if let Some(step) = &call.step {
            found.extend(confined(script, step).or_else(|| one_for_several(call, step)));
        }
    }
}

fn confined(script: &BatchScript, step: &Step) -> Option<Diagnostic> {
    let text = |name: &str| step.options.text(name).or(script.options.text(name));
    let binding = text("gpu-bind");
    let is_shared = binding.is_some_and(|binding| binding.ends_with("none"))
        || text("gres-flags").is_some_and(|flags| flags.contains("allow-task-sharing"));
    let option = binding.or(text("gpus-per-task")).filter(|_| !is_shared && !step.options.is_open)?;
    let tasks = step.size.tasks_per_node.filter(|tasks| tasks.value > 1)?;
    let message = format!("each of the {} tasks of a node sees only its own GPUs, numbered from 0", tasks.value);
    let help = "unless the program allows for that, use `--gpus-per-node` in place of `--gpus-per-task`, or add \
`--gpu-bind=none`";
    Some(Diagnostic::new(Code::Habit, option.span, message).help(help))
}

fn one_for_several(call: &Call, step: &Step) -> Option<Diagnostic> {
    let gpus = step.size.gpus_per_node.filter(|gpus| gpus.value > 1)?;
    step.size.tasks_per_node.filter(|tasks| tasks.value == 1)?;
    let names_devices =
        call.words.iter().any(|word| word.split('=').next().is_some_and(|name| name.ends_with("devices")));
    let is_jax =
        step.size.several_nodes().is_some() && call.words.iter().any(|word| word.to_lowercase().contains("jax"));
    let is_other_work = call.words.iter().any(|word| word.value == "-c" || word.value == "--version")
        || crate::engines::ALL.iter().any(|engine| call.words.iter().any(|word| word.contains(engine.name)));
    let code = match names_devices || is_jax {
        _ if is_other_work => return None,
        true => Code::Doubtful,
        false => step.size.several_nodes().map(|_| Code::Habit)?,
    };
    let message = format!("this starts one task for a node's {} GPUs, and no launcher", gpus.value);
    let help = format!(
        "Lightning and JAX expect one task for each GPU: give `--ntasks-per-node={}`, unless the program starts its \
         own processes",
        gpus.value
    );
    Some(Diagnostic::new(code, call.words[0].span, message).label(gpus.span, "the GPUs").help(help))
}
