use super::{Check, Findings, Rule, Surroundings};
use crate::plan::{BatchScript, Flaw, Language};

pub static RULE: Rule = Rule {
    name: "hosts-in-one-element",
    doc: "`scontrol show hostnames` prints a name on each line. In quotes, all of them become one element of an \
          array, so the first host has every name and there is no second one.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#SBATCH --nodes=2
names=$(scontrol show hostnames)
hosts=(«"$names"|$names»)
srun --nodes=1 --ntasks=1 --nodelist="${hosts[0]}" python head.py"#;

fn check(script: &BatchScript, _: &Surroundings<'_, '_>, found: &mut Findings) {
    found.extend(script.flaws_of(Flaw::HostsInOneElement));
}
