use super::{Check, Findings, Rule, Surroundings};
use crate::plan::{BatchScript, Flaw, Language};

pub static RULE: Rule = Rule {
    name: "slurm-option",
    doc: "sbatch and srun refuse an option that they do not have, a value of the wrong form, and options that \
          exclude each other. accelc knows those of Slurm 22.05 to 26.05, and of the usual plugins.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#SBATCH --«cpus_per_task|cpus-per-task»=8
python prepare.py"#;

fn check(script: &BatchScript, _: &Surroundings<'_, '_>, found: &mut Findings) {
    found.extend(script.flaws_of(Flaw::RefusedOption));
}
