use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "fabric-script",
    doc: "Some fabrics are set up by a script of the node's, which must run before the program. accelc cannot put it \
        in front of an entry point that only the image knows.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
job "a" { machine_type = "a3-ultragpu-8g", nodes = 2, image = "example.com/a:1"«|, command = "torchrun a.py"» }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    for container in set.pod.containers.iter().filter(|container| container.prelude.is_some() && around.is_sound) {
        let patched = container.command.iter().find(|word| word.span.is_written()).filter(|_| {
            set.planned.is_some_and(|(_, group)| {
                container
                    .command
                    .iter()
                    .map(|word| &word.value)
                    .ne(group.pod.containers[0].command.iter().map(|word| &word.value))
            })
        });
        if container.command.is_empty() || patched.is_some() {
            let message = "the fabric's script is not sourced, so the program may not find the fast network";
            let warning = Diagnostic::new(Code::Slow, patched.map_or(set.origin, |word| word.span), message);
            found.push(warning.help("give the program in `command` or `script`"));
        }
    }
}
