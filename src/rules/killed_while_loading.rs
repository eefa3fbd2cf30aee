use super::{Check, Findings, Rule, Surroundings};
use crate::base::data::Data;
use crate::base::diagnostic::{Change, Code, Diagnostic};
use crate::base::value::Value;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "killed-while-loading",
    doc: "A model takes minutes to download and load. A liveness probe that starts sooner kills the server each time, \
        unless a startup probe holds it back.",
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
      livenessProbe: {httpGet: {path: /health, port: 8000}}«|
      startupProbe: {httpGet: {path: /health, port: 8000}, failureThreshold: 360}»"#;

/// Even a small model takes about this long to download, load and compile.
const LEAST_SECONDS: u64 = 120;
/// What a fast disk or network gives.
const BYTES_A_SECOND: f64 = 1e9;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(written) = set.whole_template() else { return };
    for (container, started) in set.started() {
        let Some(text) = written.text_of(container) else { continue };
        let mut probes = ["startupProbe", "livenessProbe"].into_iter();
        let Some((name, entry)) = probes.find_map(|name| text.as_map()?.get_key_value(name)) else { continue };
        let Some(seconds) = patience(&entry.value).filter(|&seconds| seconds < least_seconds(set)) else { continue };
        let Some((handler, action)) = entry.value.entries().find(|(key, _)| *key == "httpGet" || *key == "tcpSocket")
        else {
            continue;
        };
        let mut probe = Data::Map(vec![(handler.clone(), action.value.to_data().unwrap_or_default())]);
        probe.set("periodSeconds", 10);
        probe.set("failureThreshold", 360);
        let title = started.engine.title;
        let message = format!("this {name} kills {title} after {seconds} s, and a model seldom loads so soon");
        let warning = Diagnostic::new(Code::Doubtful, entry.key, message)
            .help("give it a `startupProbe` that allows up to an hour");
        found.push(warning.safe_fix([Change::insert(text, "startupProbe", probe)]));
    }
}

/// The seconds after which a probe that never succeeds kills its container.
fn patience(probe: &Value) -> Option<u64> {
    let delay = probe.get("initialDelaySeconds").map_or(Some(0), Value::as_amount)?;
    let period = probe.get("periodSeconds").map_or(Some(10), Value::as_amount)?;
    let failures = probe.get("failureThreshold").map_or(Some(3), Value::as_amount)?;
    Some(delay.saturating_add(period.saturating_mul(failures)))
}

fn least_seconds(set: &PodSet<'_>) -> u64 {
    let bytes = set.served.as_deref().and_then(|served| served.inference()?.weight_bytes().ok());
    LEAST_SECONDS.max((bytes.unwrap_or(0.0) / BYTES_A_SECOND) as u64)
}
