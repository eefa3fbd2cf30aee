use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::count;
use crate::engines::flags::CommandLine;
use crate::plan::{BatchScript, Language};

pub static RULE: Rule = Rule {
    name: "few-cores",
    doc: "Slurm gives each task one core unless the job asks for more or the site has a default. A data loader \
          then starves its GPU.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#SBATCH --gpus-per-node=1«| --cpus-per-task=8»
python train.py"#;

const WAYS_TO_ASK: [&str; 5] = ["cpus-per-task", "cpus-per-gpu", "exclusive", "mincpus", "tres-per-task"];
const OF_LOADERS: [&str; 4] = ["--num-workers", "--dataloader-num-workers", "--data.num-workers", "--workers"];

fn check(script: &BatchScript, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(gpus) = script.size.gpus_per_node.filter(|gpus| gpus.value > 0) else { return };
    for call in script.calls.iter().filter(|call| call.is_known_work()) {
        let size = script.size_of(call);
        // Many tasks are an old way to ask for many cores.
        let has_few = script.size.tasks_per_node.is_some_and(|tasks| tasks.value <= gpus.value);
        if has_few && !script.options.is_open && !script.options.has_any(&WAYS_TO_ASK) {
            let message = "no cores are asked for, so each task gets one, unless the site has a default for a GPU";
            let help = "add `#SBATCH --cpus-per-task=N`, with the GPUs' share of a node's cores";
            return found.push(Diagnostic::new(Code::Slow, gpus.span, message).help(help));
        }
        let has_one_task = call.step.is_some() || script.size.tasks_per_node.is_some_and(|tasks| tasks.value == 1);
        if let Some(cores) = size.cores_per_task.filter(|_| has_one_task)
            && let Some(workers) =
                CommandLine::new(&call.words).count(&OF_LOADERS).filter(|workers| workers.value > cores.value)
        {
            let message = format!("{} loaders share {}", workers.value, count(cores.value, "core"));
            let warning = Diagnostic::new(Code::Slow, workers.span, message).label(cores.span, "the cores");
            found.push(warning.help("raise `--cpus-per-task`, or start fewer"));
        }
    }
}
