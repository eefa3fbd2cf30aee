use rustc_hash::FxHashSet;

use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, nearest};
use crate::kube::{Container, Stage, Variable, expansion};
use crate::plan::{Language, PodSet, SLURM_VARIABLES};

pub static RULE: Rule = Rule {
    name: "undefined-variable",
    doc: "`$(NAME)` expands only a variable that is set before it, and otherwise stays as text. In a script it runs a \
        command of that name.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: Some(Language::Yaml),
    check,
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

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    if !around.is_sound || !set.is_whole {
        return;
    }
    for container in set.pod.all_containers() {
        let texts = container.env.0.iter().filter_map(|variable| variable.content.as_text());
        if texts.chain(container.words()).any(|text| text.span.is_written() && text.contains("$(")) {
            let (first, last) = if container.stage == Stage::Main { set_by_others(set) } else { Default::default() };
            check_container(set, container, first, &last, found);
        }
    }
}

/// The variables that are set before and after a main container's own.
fn set_by_others(set: &PodSet<'_>) -> (&'static [&'static str], Vec<&'static str>) {
    match (set.kind, set.planned) {
        (None, _) => (SLURM_VARIABLES, Vec::new()),
        (Some(kind), Some((_, group))) => (kind.rendezvous.sets_first, kind.injects(group.framework.value).collect()),
        // What operators and webhooks add to a pod of YAML is not known, so only a near miss is a finding there.
        (Some(kind), None) => (kind.rendezvous.sets_first, Vec::new()),
    }
}
fn check_container(set: &PodSet<'_>, container: &Container, first: &[&str], last: &[&str], found: &mut Findings) {
    let mut look_at = |text: &Spanned<Text>, defined: &FxHashSet<&str>| {
        // What `env_from` brings is not known here.
        let is_open = text.span.is_written() && container.env_from.is_empty() && found.len() < MOST_WARNINGS;
        let name = expansion::variables(text).find(|name| !defined.contains(name)).filter(|_| is_open);
        found.extend(name.and_then(|name| undefined(set, container, Spanned::new(name, text.span), defined)));
    };
    let mut defined: FxHashSet<&str> = first.iter().copied().collect();
    for Variable { name, content } in &container.env.0 {
        if let Some(text) = content.as_text() {
            look_at(text, &defined);
        }
        defined.insert(name);
    }
    defined.extend(last);
    let script = container.script();
    for word in
        container.words().filter(|word| set.either(true, script.is_none_or(|script| !std::ptr::eq(*word, script))))
    {
        look_at(word, &defined);
    }
    if let Some(script) = script
        && let Some(name) = expansion::escaped(script).find(|name| defined.contains(name))
    {
        let warning = Diagnostic::new(
            Code::UndefinedVariable,
            script.span,
            format!("in a script, `$({name})` runs a command named `{name}`"),
        );
        found.push(warning.help(format!("for the variable, write `${name}`")));
    }
}

fn undefined(
    set: &PodSet<'_>,
    container: &Container,
    name: Spanned<&str>,
    defined: &FxHashSet<&str>,
) -> Option<Diagnostic> {
    let Spanned { value: name, span } = name;
    let help = match nearest(name, defined.iter().copied()) {
        _ if container.env.has(name) => "a variable can expand only those that are written before it".into(),
        Some(near) => format!("did you mean `$({near})`?"),
        None if set.planned.is_none() => return None,
        None if name.starts_with("ACCEL_") => {
            "this kind leaves the rank and the size to its operator's variables".into()
        }
        None => format!("set it in `env`; write `$$({name})` for the text; or use `script` to run a command"),
    };
    Some(
        Diagnostic::new(Code::UndefinedVariable, span, format!("nothing defines `$({name})`, so it stays as text"))
            .help(help),
    )
}
