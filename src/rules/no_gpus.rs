use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{BatchScript, Language, Program};

pub static RULE: Rule = Rule {
    name: "no-gpus",
    doc: "Slurm gives a job no GPU unless it asks for one, also in a partition that has them. A job of whole \
          nodes, with `--exclusive`, gets them at many sites.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#SBATCH --cpus-per-task=32«| --gpus-per-node=4»
torchrun --standalone --nproc-per-node=4 train.py"#;

const WAYS_TO_ASK: [&str; 9] = [
    "gres",
    "gpus",
    "gpus-per-node",
    "gpus-per-task",
    "gpus-per-socket",
    "tres-per-task",
    "exclusive",
    "constraint",
    "ntasks-per-gpu",
];

fn check(script: &BatchScript, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let options = &script.options;
    let partition = options.text("partition").map(|partition| partition.value);
    let mut sites = around.inventoried.iter().filter_map(|cluster| cluster.slurm.as_deref());
    let needs_no_request = sites.any(|site| {
        let name = partition.or(site.default_partition()).unwrap_or_default();
        site.partition(name).is_some_and(|own| own.is_exclusive)
            || site.nodes_in(name).iter().all(|node| node.gres.is_empty())
    });
    if options.is_open || options.has_any(&WAYS_TO_ASK) || needs_no_request {
        return;
    }
    for (call, set) in script.calls.iter().filter(|call| call.is_judged()).zip(around.sets) {
        let is_on_cpus = call.words.iter().any(|word| {
            ["gloo", "--cpu", "=cpu", "num-gpus=0"].iter().any(|sign| word.ends_with(sign)) || word.value == "cpu"
        });
        let is_plain_ray =
            call.words.iter().any(|word| word.value == "start") && call.words.iter().all(|word| !word.contains("gpus"));
        if (call.program == Program::Launcher || !set.engines.is_empty()) && !is_on_cpus && !is_plain_ray {
            let warning =
                Diagnostic::new(Code::Doubtful, call.words[0].span, "this needs GPUs, and no directive asks for any");
            return found.push(
                warning.help("add `#SBATCH --gpus-per-node=N`, or `--gres=gpu:N`, unless sbatch's own line has it"),
            );
        }
    }
}
