use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::value::Value;
use crate::plan::{Language, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "retyped-text",
    doc: "Kubernetes reads YAML 1.1, in which an unquoted `yes` is a boolean and `1020` a number. It refuses those \
        where it takes only a string.",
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
      env: [{name: DEBUG, value: «yes|"yes"»}]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(PodTemplate { object, spec, .. }) = &set.written else { return };
    let containers = spec.items_at("containers").iter().chain(spec.items_at("initContainers"));
    let variables =
        containers.flat_map(|container| container.items_at("env")).filter_map(|variable| variable.get("value"));
    let maps = [spec.get("nodeSelector"), object.at("metadata.labels"), object.at("metadata.annotations")];
    let labels = maps.into_iter().flatten().flat_map(Value::entries).map(|(_, entry)| &entry.value);
    for value in variables.chain(labels).filter(|value| value.as_flag().is_some() || value.as_number().is_some()) {
        let message = format!("Kubernetes reads this as {}, and takes only a string here", value.describe());
        found.push(Diagnostic::new(Code::Yaml, value.span, message).help("put it in quotes"));
    }
}
