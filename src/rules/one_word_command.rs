use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "one-word-command",
    doc: "The first item of a `command` list is the name of the program, with all its spaces. No shell splits it.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", image = "example.com/a:1", command = «["python train.py"]|"python train.py"» }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers: [{name: a, image: example.com/a:1, command: [python«|,» train.py]}]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    // KubeRay joins a container's words into shell text, as the operator of an unknown kind may.
    let is_joined = set.hardware.is_none() && set.kind.is_some_and(|kind| !kind.paths.hosts.is_empty());
    if is_joined || !set.is_whole {
        return;
    }
    for program in set.pod.all_containers().filter_map(|container| container.command.first()) {
        let Some((first, rest)) = program.trim().split_once(char::is_whitespace) else { continue };
        // A path may have a space in it.
        let is_sure = !first.contains('/');
        if set.is_open(program) || !(is_sure || rest.contains(" -") || rest.starts_with(['-', '/'])) {
            continue;
        }
        let message = format!("{} is one word, so a program of that whole name is looked for", shown(program));
        let help = set.wording.choose(
            "write `command` as one string without brackets, which is split at its spaces",
            "split it into one item for each word, or give it to a shell with `-c`",
        );
        let error = Diagnostic::new(Code::NeedsShell, program.span, message).help(help);
        found.push(if is_sure { error } else { error.into_warning() });
    }
}
