use super::{Check, Findings, Rule, Surroundings};
use crate::plan::{BatchScript, Flaw, Language};

pub static RULE: Rule = Rule {
    name: "ignored-directive",
    doc: "sbatch reads only lines that start with `#SBATCH` and stand before the first command, and it expands \
          neither variables nor `~` in them. It says nothing about the others, and the job runs with the defaults.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#«SABTCH|SBATCH» --time=4:00:00
python prepare.py"#;

fn check(script: &BatchScript, _: &Surroundings<'_, '_>, found: &mut Findings) {
    found.extend(script.flaws_of(Flaw::IgnoredDirective));
}
