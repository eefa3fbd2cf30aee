use super::{Check, Findings, Rule, Surroundings};
use crate::base::choice::Named;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::or_list;
use crate::plan::{Framework, Hardware, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "framework",
    doc: "A framework runs only on the chips that it has been ported to, and torchrun does not join one TPU slice to \
        another.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "gaudi2", framework = "«jax|pytorch»", image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Hardware { chip, shape, .. }) = set.hardware else { return };
    let Some(framework) = set.framework.filter(|framework| framework.span.is_written()) else { return };
    // A kind that cannot carry it has an error of its own.
    if !set.kind.is_some_and(|kind| kind.can.frameworks.is_empty() || kind.can.frameworks.contains(&framework)) {
        return;
    }
    if !chip.runs(framework.name()) {
        let message = format!("{} is not known to run on {}", framework.value, chip.name);
        found.push(
            Diagnostic::new(Code::Doubtful, framework.span, message)
                .help(format!("it runs {}", or_list(&chip.frameworks))),
        );
    } else if framework.value == Framework::PyTorch && shape.slices > 1 {
        let message = "torchrun will join the hosts of each slice, but not the slices";
        found.push(
            Diagnostic::new(Code::Doubtful, framework.span, message)
                .help("use framework \"jax\", or join them in the program"),
        );
    }
}
