use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::base::value::Value;
use crate::kube::Container;
use crate::plan::{Engine, Language, PodSet, Started};

pub static RULE: Rule = Rule {
    name: "probe-path",
    doc: "A probe never succeeds at a path that the engine lacks, or at one that needs its API key. It is a warning, \
        since an image may add paths.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      command: [vllm, serve, Qwen/Qwen3-4B]
      readinessProbe: {httpGet: {path: «/healthz|/health», port: 8000}}"#;

#[derive(Deserialize)]
struct Paths {
    open: Vec<String>,
    keyed: Vec<String>,
    key_flag: String,
    key_variable: Option<String>,
    unless: Vec<String>,
}

static PATHS: LazyLock<BTreeMap<String, Paths>> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("../../stdlib/probe-paths.yaml")).expect("tests read this file")
});

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(written) = &set.written else { return };
    for (container, Started { engine, given, .. }) in set.started() {
        let Some(text) = written.text_of(container).filter(|_| given.headless.is_none()) else { continue };
        // An operator may give the engine another port than its usual one.
        let usual = set.is_whole.then_some(engine.default_port);
        let Some(port) = given.port.map(|port| port.value).or(usual) else { continue };
        for probe in super::wrong_port::PROBES.into_iter().filter_map(|key| text.get(key)?.get("httpGet")) {
            // At another port, something else answers.
            if probe.get("port").and_then(|aim| super::wrong_port::number_of(aim, container)) == Some(port) {
                found.extend(refusal(set, container, engine, probe));
            }
        }
    }
}

fn refusal(set: &PodSet<'_>, container: &Container, engine: &Engine, probe: &Value) -> Option<Diagnostic> {
    let paths = PATHS.get(engine.name)?;
    let written = probe.get("path")?.spanned_text().filter(|path| !set.is_open(path) && !path.contains(['$', '{']))?;
    let path = format!("/{}", written.split('?').next()?.trim_matches('/'));
    let has_flag = |flag: &String| container.words().any(|word| word.replace('_', "-").contains(flag));
    let has_key = has_flag(&paths.key_flag) || paths.key_variable.as_ref().is_some_and(|name| container.env.has(name));
    let message = if paths.open.contains(&path) || paths.unless.iter().any(has_flag) {
        return None;
    } else if !paths.keyed.contains(&path) {
        format!("{} has no path {}, so this probe never succeeds", engine.title, shown(&written))
    } else if has_key && probe.get("httpHeaders").is_none() {
        format!("{} wants its API key at {}, and this probe sends none", engine.title, shown(&written))
    } else {
        return None;
    };
    Some(Diagnostic::new(Code::Doubtful, written.span, message).help(format!("use `{}`", engine.health)))
}
