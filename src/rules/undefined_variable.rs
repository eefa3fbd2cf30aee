use rustc_hash::FxHashSet;

use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, nearest};
use crate::kube::{Container, Stage, Variable, expansion};
use crate::plan::{Language, PodSet, SLURM_VARIABLES, role_variable};

pub static RULE: Rule = Rule {
    name: "undefined-variable",
    doc: "`$(NAME)` expands only a variable that is set before it, and otherwise stays as text. In a script it runs a \
        command of that name.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", image = "example.com/a:1", args = ["$(«ACCEL_RANK|ACCEL_NODE_RANK»)"] }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      env: [{name: MODEL, value: ours}]
      args: ["$(«MODLE|MODEL»)"]"#;

/// Each warning looks through all variables for a near name, and a pod with more has been told enough.
const MOST_WARNINGS: usize = 100;

const INDEX: &str = "JOB_COMPLETION_INDEX";

/// How the variables start that the kubelet, the clouds' webhooks and the operators may add to a pod.
const ADDED_BY_OTHERS: [&str; 14] = [
    "KUBERNETES_",
    INDEX,
    "TPU_",
    "MEGASCALE_",
    "AWS_",
    "RAY_",
    "FQ_RAY_IP",
    "KUBERAY_",
    "VC_",
    "VK_",
    "OMPI_",
    "I_MPI_",
    "K_MPI_",
    "HOSTNAME",
];

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    if !around.is_sound || !set.is_whole {
        return;
    }
    for container in set.pod.all_containers() {
        let texts = container.env.0.iter().filter_map(|variable| variable.content.as_text());
        if texts.chain(container.words()).any(|text| text.span.is_written() && text.contains("$(")) {
            check_container(set, container, found);
        }
        found.extend(missing_index(set, container));
    }
}

/// Only the pods of an indexed Job are told their index.
fn missing_index(set: &PodSet<'_>, container: &Container) -> Option<Diagnostic> {
    let written = set.written.as_ref()?;
    let (path, mode) = written.kind.paths.indexed?;
    let is_indexed = written.object.text_at(path).is_some_and(|given| given == mode || set.is_open(given));
    if is_indexed || container.env.has(INDEX) || !container.env_from.is_empty() {
        return None;
    }
    let values = container.env.0.iter().filter_map(|variable| variable.content.as_text());
    let uses = [format!("${INDEX}"), format!("${{{INDEX}}}"), format!("$({INDEX})")];
    let text = values.chain(container.words()).find(|text| uses.iter().any(|form| text.contains(form)))?;
    let message = format!("nothing defines `{INDEX}`, since this Job is not indexed");
    Some(Diagnostic::new(Code::UndefinedVariable, text.span, message).help("set `completionMode: Indexed`"))
}

fn check_container(set: &PodSet<'_>, container: &Container, found: &mut Findings) {
    let roles: Vec<Text> = set.roles_of_script.iter().map(|role| role_variable(role)).collect();
    let mut defined = FxHashSet::default();
    defined.extend(set.kind.map_or(SLURM_VARIABLES, |kind| kind.rendezvous.sets_first));
    defined.extend(roles.iter().map(Text::as_str));
    for Variable { name, content } in &container.env.0 {
        if let Some(text) = content.as_text() {
            check_text(set, container, text, &defined, found);
        }
        defined.insert(name);
    }
    if let Some(kind) = set.kind
        && container.stage == Stage::Main
    {
        for (framework, names) in kind.rendezvous.sets_last {
            if set.framework.is_none_or(|own| own.value == *framework) {
                defined.extend(*names);
            }
        }
    }
    for word in container.words() {
        check_text(set, container, word, &defined, found);
    }
    if let Some(script) = container.script()
        && let Some(name) = expansion::escaped(script).find(|name| defined.contains(name))
    {
        let message = format!("in a script, `$({name})` runs a command named `{name}`");
        let warning = Diagnostic::new(Code::UndefinedVariable, script.span, message);
        found.push(warning.help(format!("for the variable, write `${name}`")));
    }
}

fn check_text(
    set: &PodSet<'_>,
    container: &Container,
    text: &Spanned<Text>,
    defined: &FxHashSet<&str>,
    found: &mut Findings,
) {
    // What `env_from` brings is not known here.
    if !text.span.is_written() || !container.env_from.is_empty() || found.len() >= MOST_WARNINGS {
        return;
    }
    let is_script = container.script().is_some_and(|script| std::ptr::eq(script, text));
    let mut undefined = expansion::variables(text).filter(|name| !defined.contains(name));
    let Some(name) = undefined.find(|name| !may_be_meant(name, is_script, set)) else { return };
    let help = match nearest(name, defined.iter().copied()) {
        _ if container.env.has(name) => "a variable can expand only those that are written before it".into(),
        Some(near) => format!("did you mean `$({near})`?"),
        None if name.starts_with("ACCEL_") => "docs/running.md lists the variables that each kind can give".into(),
        None => set.wording.choose(
            format!("set it in `env`; write `$$({name})` for the text; or use `script` to run a command"),
            format!("set it in `env`, or write `$$({name})` for the text"),
        ),
    };
    let effect = if is_script { "the shell runs it as a command" } else { "it stays as text" };
    let message = format!("nothing defines `$({name})`, so {effect}");
    found.push(Diagnostic::new(Code::UndefinedVariable, text.span, message).help(help));
}

/// Whether a name may be a command of a script, or a variable that someone else adds.
fn may_be_meant(name: &str, is_script: bool, set: &PodSet<'_>) -> bool {
    let is_command = name.contains(|c: char| c.is_ascii_lowercase());
    let is_of_service = name.contains("_SERVICE_");
    (is_script && is_command)
        || (!set.is_final && (is_of_service || ADDED_BY_OTHERS.iter().any(|start| name.starts_with(start))))
}
