use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::Container;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "nested-srun",
    doc: "On Slurm the program already runs under srun, on every node. A second srun waits for the resources that the \
          first one holds, until the job's time is up.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
cluster "c" { scheduler = "slurm", pool "p" { accelerator = "h100", cpu = 64 } }
job "a" { accelerator = "h100", script = "«srun |»torchrun train.py" }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    if set.kind.is_some() {
        return;
    }
    for line in set.pod.containers.iter().flat_map(Container::command_lines) {
        let Some(srun) = line.first().filter(|program| program.value == "srun") else { continue };
        if line.iter().all(|word| !word.starts_with("--overlap")) {
            let message = "the program already runs under srun, so this srun waits until the time is up";
            let help = set.wording.choose(
                "remove it: `tasks = \"per-chip\"` starts a task for each chip, and `srun = { … }` takes its options",
                "remove one of the two",
            );
            found.push(Diagnostic::new(Code::Doubtful, srun.span, message).help(help));
        }
    }
}
