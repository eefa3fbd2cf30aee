use super::{Findings, Rule, Surroundings, launches};
use crate::base::diagnostic::{Change, Code, Diagnostic};
use crate::base::value::Value;
use crate::kube::names;
use crate::plan::{Language, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "service-link",
    doc: "Kubernetes gives every pod a variable NAME_PORT for each Service of its namespace. With a Service named \
        after the engine, that engine finds an address where it expects its port, and stops.",
    examples: &[(Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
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
    let Some(PodTemplate { object, spec, .. }) =
        set.yaml().filter(|written| written.spec.get(FIELD).and_then(Value::as_flag) != Some(false))
    else {
        return;
    };
    for (_, engine, _) in
        launches::engines(set).into_iter().filter(|(container, engine, _)| !container.env.has(engine.port_variable))
    {
        let has_address = |service: &&Value| service.text_at("spec.clusterIP").is_none_or(|address| address != "None");
        let Some(service) = around.objects.beside(object, names::SERVICE, engine.name).filter(has_address) else {
            continue;
        };
        let message = format!(
            "the Service `{}` makes Kubernetes set {} to a tcp:// address, on which {} stops",
            engine.name, engine.port_variable, engine.title
        );
        let warning = Diagnostic::new(Code::Doubtful, set.origin, message)
            .label(service.at("metadata.name").unwrap_or(service).span, "the Service");
        found.push(
            warning
                .help(format!("set `{FIELD}: false` in the pod, or rename the Service"))
                .safe_fix([Change::insert(spec, FIELD, false)]),
        );
    }
}
