use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Change, Code, Diagnostic};
use crate::base::value::Value;
use crate::kube::names::REQUIRED_TERMS;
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
    let Some(written) = &set.written else { return };
    let mut retyped = meant_as_text(written);
    retyped.retain(|value| value.as_flag().is_some() || value.as_number().is_some());
    for value in retyped {
        let message = format!("Kubernetes reads this as {}, and takes only a string here", value.describe());
        let error = Diagnostic::new(Code::Yaml, value.span, message).help("put it in quotes");
        found.push(error.safe_fix([Change::quote(value)]));
    }
}

/// The values that must be strings, and that people write as numbers or booleans.
fn meant_as_text<'v>(written: &PodTemplate<'v>) -> Vec<&'v Value> {
    let PodTemplate { object, kind, spec, .. } = *written;
    let mut values: Vec<&Value> =
        ["metadata.name", "metadata.namespace"].into_iter().filter_map(|path| object.at(path)).collect();
    let mut named: Vec<&Value> = spec.items_at("volumes").iter().collect();
    for container in spec.items_at("containers").iter().chain(spec.items_at("initContainers")) {
        values.extend(container.items_at("command").iter().chain(container.items_at("args")));
        values.extend(container.items_at("env").iter().filter_map(|variable| variable.get("value")));
        named.push(container);
        named.extend(["env", "ports", "volumeMounts"].into_iter().flat_map(|list| container.items_at(list)));
    }
    values.extend(named.into_iter().filter_map(|item| item.get("name")));
    values.extend(spec.items_at("tolerations").iter().filter_map(|toleration| toleration.get("value")));
    let preferred = spec.items_at("affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution");
    let preferences = preferred.iter().filter_map(|item| item.get("preference"));
    for term in spec.items_at(REQUIRED_TERMS).iter().chain(preferences) {
        values.extend(term.items_at("matchExpressions").iter().flat_map(|rule| rule.items_at("values")));
    }
    let selector = object.at(kind.paths.selector).filter(|_| !kind.paths.selector.is_empty());
    let marks = written.metadata("labels").chain(written.metadata("annotations"));
    let maps = marks.chain(spec.get("nodeSelector")).chain(selector);
    values.extend(maps.flat_map(Value::entries).map(|(_, entry)| &entry.value));
    values
}
