use super::{Findings, Rule, Surroundings, launches};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::value::Value;
use crate::kube::{Pair, Pod, names};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "wrong-port",
    doc: "A probe or a Service that aims at another port than the engine's never reaches it.",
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
      command: [vllm, serve, Qwen/Qwen3-4B, --port=9000]
      readinessProbe: {httpGet: {path: /health, port: «8000|9000»}}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    // With more containers, another may be the one that listens.
    let Some(written) = set.yaml().filter(|_| set.pod.running().count() == 1) else { return };
    for (container, engine, given) in launches::engines(set) {
        let is_alone = container.command_lines().len() == 1 && !container.env.has(engine.port_variable);
        let Some(text) =
            written.text_of(container).filter(|_| is_alone && !given.is_opaque && given.headless.is_none())
        else {
            continue;
        };
        let own = given.port.map_or(engine.default_port, |port| port.value);
        let number = |port: &Value| {
            port.as_amount().or_else(|| {
                Some(container.ports.iter().find(|known| known.name.as_ref() == port.as_text())?.number.value)
            })
        };
        let warn = |span: Span, what: &str, port: u64| {
            let message = format!("{what} aims at port {port}, and {} listens on {own}", engine.title);
            Diagnostic::new(Code::Doubtful, span, message)
                .label(given.port.map(|port| port.span).unwrap_or_default(), "its port")
                .help("make the two agree")
        };
        for probe in ["startupProbe", "readinessProbe", "livenessProbe"] {
            let port = text.get(probe).and_then(|probe| probe.at("httpGet.port").or(probe.at("tcpSocket.port")));
            found.extend(
                port.and_then(|port| Some(warn(port.span, "this probe", number(port).filter(|&port| port != own)?))),
            );
        }
        for service in around.objects.all().iter().filter(|object| selects(object, &set.pod)) {
            let targets: Vec<&Value> = service
                .items_at("spec.ports")
                .iter()
                .filter_map(|port| port.get("targetPort").or(port.get("port")))
                .collect();
            if let [only] = targets[..] {
                found
                    .extend(number(only).filter(|&port| port != own).map(|port| warn(only.span, "this Service", port)));
            }
        }
    }
}

fn selects(object: &Value, pod: &Pod) -> bool {
    let has = |wanted: Pair| {
        Pair::find(&pod.labels, &wanted.key).is_some_and(|label| label.value.value == wanted.value.value)
    };
    let is_service = object.text_at("kind").is_some_and(|kind| kind == names::SERVICE)
        && object.text_at("spec.clusterIP").is_none_or(|address| address != "None");
    is_service
        && object.at("spec.selector").is_some_and(|selector| {
            selector.entries().next().is_some() && selector.entries().filter_map(Pair::of).all(has)
        })
}
