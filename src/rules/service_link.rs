use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Change, Code, Diagnostic};
use crate::base::value::Value;
use crate::kube::names;
use crate::plan::{Language, PodSet, PodTemplate, Started};

pub static RULE: Rule = Rule {
    name: "service-link",
    doc: "Kubernetes gives every pod a variable NAME_PORT for each Service of its namespace. With a Service named \
        after the engine, that engine finds an address where it expects its port, and stops.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Service
metadata: {name: vllm}
spec: {selector: {app: a}, ports: [{port: 8000}]}
---
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:«|
  enableServiceLinks: false»
  containers: [{name: a, image: example.com/a:1, command: [vllm, serve, Qwen/Qwen3-4B]}]"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    const FIELD: &str = "enableServiceLinks";
    let Some(PodTemplate { object, spec, .. }) = set.whole_template() else { return };
    if spec.get(FIELD).and_then(Value::as_flag) == Some(false) {
        return;
    }
    for (container, Started { engine, .. }) in set.started() {
        let Some(service) = around.objects.beside(object, names::SERVICE, engine.name) else { continue };
        let is_headless = service.text_at("spec.clusterIP").is_some_and(|address| address == "None");
        if is_headless || container.env.has(engine.port_variable) {
            continue;
        }
        let message = format!(
            "the Service `{}` makes Kubernetes set {} to a tcp:// address, on which {} stops",
            engine.name, engine.port_variable, engine.title
        );
        let warning = Diagnostic::new(Code::Doubtful, set.origin, message)
            .label(service.at("metadata.name").unwrap_or(service).span, "the Service")
            .help(format!("set `{FIELD}: false` in the pod, or rename the Service"));
        found.push(warning.safe_fix([Change::insert(spec, FIELD, false)]));
    }
}
