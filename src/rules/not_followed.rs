use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::plan::{BatchScript, Flaw, Language, Program};

pub static RULE: Rule = Rule {
    name: "not-followed",
    doc: "`lint` runs nothing and opens no other file, so it does not know what another script does, or what a \
          variable from elsewhere holds. This note says so, lest silence be taken for approval.",
    examples: &[(Language::Batch, IN_SCRIPT)],
    check: Check::Script(check),
};

const IN_SCRIPT: &str = r#"
#!/bin/bash
#SBATCH --gpus=1 --cpus-per-task=8
srun «./train.sh|python train.py»"#;

fn check(script: &BatchScript, _: &Surroundings<'_, '_>, found: &mut Findings) {
    if let Some(note) = script.flaws_of(Flaw::NotFollowed).next() {
        return found.push(note);
    }
    let has_known_work = script.calls.iter().any(|call| call.is_known_work());
    let mut hidden = script.calls.iter().filter(|call| {
        matches!(call.program, Program::Opaque | Program::Spreader) && (call.step.is_some() || !has_known_work)
    });
    let Some(first) = hidden.next_back().and_then(|call| call.words.first()) else { return };
    let what = if first.starts_with('$') { "this command".into() } else { shown(first) };
    let message = format!("what {what} runs is not known, so it is not held against the directives");
    found.push(Diagnostic::new(Code::Unchecked, first.span, message));
}
