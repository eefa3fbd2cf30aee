use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::value::Value;
use crate::catalog::toleration;
use crate::kube::names::{check_image, check_pod_field, has_placeholder, may_be_filled_in};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "invalid-value",
    doc: "A pod does not start with a malformed image name, port, toleration or `fieldRef`.",
    examples: &[(Language::Yaml, IN_YAML)],
    lenient_in: Some(Language::Yaml),
    check,
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec: {containers: [{name: a, image: example.com/«Train|train»:1}]}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(written) = set.yaml() else { return };
    for container in set.pod.all_containers() {
        let image = container.image.as_ref().filter(|image| !may_be_filled_in(image));
        found.extend(image.and_then(|image| check_image(image).err()));
        for port in container.ports.iter().filter(|port| port.number.value > u16::MAX.into()) {
            let message = format!("there is no port {}", port.number.value);
            found.push(Diagnostic::new(Code::InvalidValue, port.number.span, message).help("use one up to 65535"));
        }
    }
    let containers = written.spec.items_at("initContainers").iter().chain(written.containers());
    for variable in containers.flat_map(|container| container.items_at("env")) {
        let path = variable.at("valueFrom.fieldRef.fieldPath").and_then(Value::spanned_text);
        found.extend(path.filter(|path| !has_placeholder(path)).and_then(|path| check_pod_field(&path).err()));
    }
    for item in written.spec.items_at("tolerations").iter().filter(|item| can_be_judged(item)) {
        // A misspelt key has a rule of its own.
        found.extend(toleration(item).err().filter(|error| error.code != Code::UnknownField));
    }
}

/// Newer clusters can also compare a taint's value as a number, which the language does not offer.
fn can_be_judged(toleration: &Value) -> bool {
    let is_open = |value: &Value| value.is_null() || value.as_text().is_some_and(|text| has_placeholder(text));
    let compares = toleration.text_at("operator").is_some_and(|operator| operator == "Lt" || operator == "Gt");
    toleration.as_map().is_some() && !compares && !toleration.entries().any(|(_, entry)| is_open(&entry.value))
}
