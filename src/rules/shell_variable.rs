use std::cell::LazyCell;

use rustc_hash::FxHashSet;

use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::{Container, Variable};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "shell-variable",
    doc: "No shell reads the value of a variable or the words of a command, so `$NAME` there stays as text. For `PATH` \
        that also hides the image's own value.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", image = "example.com/a:1"
  «env = { PATH = "/x:$PATH" }|script = 'PATH=/x:$PATH train'»
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      env: [{name: PATH, value: "/x:«$PATH|/usr/bin:/bin»"}]"#;

/// Variables that images and shells set, and that people expect to be able to extend.
const OF_IMAGES: [&str; 5] = ["PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "LD_PRELOAD", "CPATH"];

/// These give none of their words to a shell, and neither does an engine.
const WITHOUT_A_SHELL: [&str; 3] = ["python", "torchrun", "accelerate"];
/// Variables that get their values only in a running pod.
const OF_OPERATORS: [&str; 5] =
    ["RANK", "MASTER_ADDR", "JOB_COMPLETION_INDEX", "LWS_WORKER_INDEX", "LWS_LEADER_ADDRESS"];

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    for container in set.pod.all_containers() {
        found.extend(in_words(set, container));
        let defined: LazyCell<FxHashSet<&str>, _> =
            LazyCell::new(|| container.env.0.iter().map(|variable| variable.name.as_str()).collect());
        for Variable { name, content } in &container.env.0 {
            let Some(value) = content.as_text().filter(|value| value.span.is_written()) else { continue };
            let is_path = OF_IMAGES.contains(&name.as_str())
                || value.starts_with(['$', '/']) && !value.contains(char::is_whitespace);
            // Without a pod there is a home, and a site's own variables.
            let is_on_host = set.kind.is_none() && set.is_final;
            if is_on_host && value.starts_with("~/") {
                let message = format!("`~` stays as text in `{}`: no shell reads it", name.value);
                let help = "add HOME = host_env(\"HOME\") before it, and write `$(HOME)`";
                found.push(Diagnostic::new(Code::UndefinedVariable, value.span, message).help(help));
            }
            let meant = shell_variables(value).take(8).find(|used| {
                if !set.is_final {
                    // Any other `${NAME}` may be a placeholder that envsubst fills in.
                    return *used == name.value && OF_IMAGES.contains(used);
                }
                *used == name.value
                    || is_path && (is_always_set(used) || defined.contains(used) || is_on_host && is_upper_case(used))
            });
            let Some(used) = meant else { continue };
            let help = if used != name.value && defined.contains(used) {
                format!("write `$({used})`")
            } else if is_on_host && used != name.value {
                format!("add {used} = host_env(\"{used}\") before it, and write `$({used})`")
            } else {
                "write the whole value, or set it in a script".into()
            };
            let message = format!("`${used}` stays as text in `{}`: no shell reads it", name.value);
            found.push(Diagnostic::new(Code::UndefinedVariable, value.span, message).help(help));
        }
    }
}

/// A program that is started without a shell gets `$RANK` as those five characters.
fn in_words(set: &PodSet<'_>, container: &Container) -> Option<Diagnostic> {
    let program = container.command.first()?.rsplit('/').next()?;
    let is_engine = set.engines.iter().any(|started| started.engine.name == program);
    if set.kind.is_none() || !(is_engine || WITHOUT_A_SHELL.iter().any(|name| program.starts_with(name))) {
        return None;
    }
    // A variable whose own value is still to be filled in may be a placeholder in both places.
    let is_set = |name: &str| {
        OF_OPERATORS.contains(&name)
            || container.env.has(name) && container.env.text_of(name).is_none_or(|value| !set.is_open(value))
    };
    let plain = container.words().filter(|word| word.span.is_written() && !word.contains(char::is_whitespace));
    let (word, used) =
        plain.flat_map(|word| shell_variables(word).map(move |used| (word, used))).find(|(_, used)| is_set(used))?;
    let message = format!("`${used}` stays as text: no shell reads the words of this command");
    Some(Diagnostic::new(Code::UndefinedVariable, word.span, message).help(format!("write `$({used})`")))
}

fn is_upper_case(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase()) && !name.contains(|c: char| c.is_ascii_lowercase())
}

fn is_always_set(name: &str) -> bool {
    name == "HOME" || OF_IMAGES.contains(&name) || name.starts_with("ACCEL_")
}

/// The names in each `$NAME` and `${NAME}`.
fn shell_variables(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split('$').skip(1).map(|rest| rest.strip_prefix('{').unwrap_or(rest));
    names
        .filter_map(|rest| rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next())
        .filter(|name| !name.is_empty())
}
