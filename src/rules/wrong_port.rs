use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::value::Value;
use crate::kube::{Container, Pair, Pod, names};
use crate::plan::{Language, PodSet, Started};

pub static RULE: Rule = Rule {
    name: "wrong-port",
    doc: "A probe or a Service that aims at another port than the engine's never reaches it.",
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
      command: [vllm, serve, Qwen/Qwen3-4B, --port=9000]
      readinessProbe: {httpGet: {path: /health, port: «8000|9000»}}"#;

pub(super) const PROBES: [&str; 3] = ["startupProbe", "readinessProbe", "livenessProbe"];

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(written) = set.whole_template() else { return };
    // With more containers, another may be the one that listens.
    if set.pod.running().count() > 1 {
        return;
    }
    for (container, Started { engine, given, .. }) in set.started() {
        let is_alone = container.command_lines().len() == 1 && !container.env.has(engine.port_variable);
        let Some(text) = written.text_of(container) else { continue };
        if !is_alone || given.is_opaque || given.headless.is_some() {
            continue;
        }
        let own = given.port.unwrap_or(Spanned::nowhere(engine.default_port));
        let mut aims = Vec::new();
        for probe in PROBES.into_iter().filter_map(|key| text.get(key)) {
            aims.extend(probe.at("httpGet.port").or(probe.at("tcpSocket.port")).map(|port| ("probe", port)));
        }
        for object in around.objects.all() {
            aims.extend(only_target(object, &set.pod));
        }
        for (what, port) in aims {
            if let Some(number) = number_of(port, container).filter(|&number| number != own.value) {
                let message = format!("a {what} aims at port {number}, and {} listens on {}", engine.title, own.value);
                let warning = Diagnostic::new(Code::Doubtful, port.span.or(own.span), message);
                found.push(warning.label(own.span, "its port").help("make the two agree"));
            }
        }
    }
}

pub(super) fn number_of(port: &Value, container: &Container) -> Option<u64> {
    let named = container.ports.iter().find(|known| known.name.as_ref() == port.as_text());
    port.as_amount().or(named.map(|known| known.number.value))
}

/// The port at which a Service or an InferencePool reaches the pod, if it selects it and has just one.
fn only_target<'o>(object: &'o Value, pod: &Pod) -> Option<(&'static str, &'o Value)> {
    let (what, selector, ports) = match object.text_at("kind")?.as_str() {
        names::SERVICE if object.text_at("spec.clusterIP").is_none_or(|address| address != "None") => {
            (names::SERVICE, "spec.selector", "spec.ports")
        }
        "InferencePool" => ("pool", "spec.selector.matchLabels", "spec.targetPorts"),
        _ => return None,
    };
    let [port] = object.items_at(ports) else { return None };
    let mut wanted = object.at(selector)?.entries().filter_map(Pair::of).peekable();
    wanted.peek()?;
    if !wanted
        .all(|wanted| Pair::find(&pod.labels, &wanted.key).is_some_and(|own| own.value.value == wanted.value.value))
    {
        return None;
    }
    Some((what, port.get("targetPort").or(port.get("port")).or(port.get("number"))?))
}
