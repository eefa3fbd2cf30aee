use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{BatchScript, Language};

pub static RULE: Rule = Rule {
    name: "memory-unit",
    doc: "Slurm reads a size without a unit as megabytes, so `--mem=128` ends a job as soon as Python has started.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#SBATCH --mem=128«|G»
python prepare.py"#;

/// Below so many megabytes, gigabytes were meant.
const LEAST: [(&str, u64); 3] = [("mem", 1_000), ("mem-per-gpu", 1_000), ("mem-per-cpu", 64)];

fn check(script: &BatchScript, _: &Surroundings<'_, '_>, found: &mut Findings) {
    for (name, least) in LEAST {
        if let Some(size) = script.options.count(name).filter(|size| (1..least).contains(&size.value)) {
            let message = format!("`--{name}` without a unit is in megabytes, so this is {} MB of memory", size.value);
            let help = format!("write {0}G, or {0}M if that is meant", size.value);
            found.push(Diagnostic::new(Code::Doubtful, size.span, message).help(help));
        }
    }
}
