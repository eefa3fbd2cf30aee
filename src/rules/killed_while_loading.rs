use super::{Findings, Rule, Surroundings, launches};
use crate::base::data::Data;
use crate::base::diagnostic::{Change, Code, Diagnostic};
use crate::base::value::Value;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "killed-while-loading",
    doc: "A model takes minutes to download and load. A liveness probe that starts sooner kills the server each time, \
        unless a startup probe holds it back.",
    examples: &[(Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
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
      livenessProbe: {httpGet: {path: /health, port: 8000}}«|
      startupProbe: {httpGet: {path: /health, port: 8000}, failureThreshold: 360}»"#;

/// Even a small model takes about this long to download, load and compile.
const LEAST_SECONDS: u64 = 120;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(written) = set.yaml() else { return };
    for (container, engine, _) in launches::engines(set) {
        let Some(text) = written.text_of(container) else { continue };
        let Some((name, entry)) =
            ["startupProbe", "livenessProbe"].into_iter().find_map(|name| text.as_map()?.get_key_value(name))
        else {
            continue;
        };
        let number = |key: &str, default: u64| entry.value.get(key).map_or(Some(default), Value::as_amount);
        let patience = || {
            Some(
                number("initialDelaySeconds", 0)?
                    .saturating_add(number("periodSeconds", 10)?.saturating_mul(number("failureThreshold", 3)?)),
            )
        };
        let action = entry.value.entries().find(|(key, _)| *key == "httpGet" || *key == "tcpSocket");
        let (Some(seconds), Some((handler, action))) = (patience().filter(|&seconds| seconds < LEAST_SECONDS), action)
        else {
            continue;
        };
        let mut probe = Data::Map(vec![(handler.clone(), action.value.to_data().unwrap_or_default())]);
        probe.set("periodSeconds", 10);
        probe.set("failureThreshold", 360);
        let message = format!("this {name} kills {} after {seconds} s, and a model seldom loads so soon", engine.title);
        let warning = Diagnostic::new(Code::Doubtful, entry.key, message)
            .help("give it a `startupProbe` that allows up to an hour");
        found.push(warning.safe_fix([Change::insert(text, "startupProbe", probe)]));
    }
}
