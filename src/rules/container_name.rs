use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "container-name",
    doc: "Kubeflow-style operators look for a container of a fixed name, and refuse a job that has none.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", kind = "PyTorchJob", image = "example.com/a:1"
  patch = { container = { name = "«train|pytorch»" } }
}"#;

const IN_YAML: &str = r#"
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: a}
spec:
  pytorchReplicaSpecs:
    Master: {template: {spec: {containers: [{name: «train|pytorch», image: example.com/a:1}]}}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(kind) = set.kind.filter(|kind| kind.rendezvous.port.is_some()) else { return };
    let wanted = kind.container;
    if let Some(first) = set.pod.containers.first()
        && set.pod.containers.iter().all(|container| container.name.value != wanted)
    {
        let message = format!("the {} operator looks for a container named `{wanted}`", kind.name);
        let error = Diagnostic::new(Code::InvalidName, first.name.span, message);
        found.push(error.help(format!("name this one {wanted}")));
    }
}
