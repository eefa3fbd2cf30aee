use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::catalog::Launcher;
use crate::plan::{BatchScript, Language};

pub static RULE: Rule = Rule {
    name: "ray-cores",
    doc: "Ray counts all the cores of its machine, and not those that Slurm gave the job. It then starts a worker \
          for each of them on the job's few, and hangs or runs out of memory.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#SBATCH --gpus-per-node=1 --cpus-per-task=8
ray start --head --block«| --num-cpus="$SLURM_CPUS_PER_TASK"»"#;

fn check(script: &BatchScript, _: &Surroundings<'_, '_>, found: &mut Findings) {
    if script.options.is_open || script.options.has_any(&["exclusive"]) {
        return;
    }
    for call in &script.calls {
        let is_ray = Launcher::find(&call.words).is_some_and(|launch| launch.launcher.name == "ray");
        let may_be_told = call.words.iter().any(|word| word.starts_with("--num-cpus"))
            || call.words.last().is_some_and(|word| word.starts_with('$'))
                && !call.words.iter().rev().nth(1).is_some_and(|flag| flag.starts_with("--") && !flag.contains('='));
        if is_ray && !may_be_told {
            let message = "Ray takes all cores of this node for its own, and the job has only some of them";
            found.push(
                Diagnostic::new(Code::Doubtful, call.words[0].span, message)
                    .help("add `--num-cpus=\"$SLURM_CPUS_PER_TASK\"`"),
            );
        }
    }
}
