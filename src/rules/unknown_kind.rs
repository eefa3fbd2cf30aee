use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, or_list, shown};
use crate::base::value::Value;
use crate::kinds;
use crate::kube::names::has_placeholder;
use crate::plan::{Kind, Language, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "unknown-kind",
    doc: "Kubernetes refuses an object whose kind is misspelt, or stands in the wrong API group.",
    examples: &[(Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
};

const IN_YAML: &str = r#"
apiVersion: batch/v1
kind: «job|Job»
metadata: {name: a}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: example.com/a:1}]}}}"#;

/// Kubernetes' own kinds that can hold a pod's template, and have no file in `kinds`.
const OTHERS_WITH_PODS: [&str; 3] = ["ControllerRevision", "PodTemplate", "ReplicationController"];

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(PodTemplate { object, .. }) = set.written.as_ref().filter(|written| written.kind.is(&kinds::UNKNOWN))
    else {
        return;
    };
    let Some((name, version)) =
        object.get("kind").and_then(Value::spanned_text).zip(object.get("apiVersion").and_then(Value::spanned_text))
    else {
        return;
    };
    let group = |version: &str| Text::new(version.rsplit_once('/').map_or("", |(group, _)| group));
    // Others may well have a kind of that name, but only in a group with a domain.
    let is_builtin = !version.contains('.') && !has_placeholder(&version);
    let is_near = |kind: &&&Kind| {
        strsim::osa_distance(&kind.object.to_lowercase(), &name.to_lowercase())
            <= kind.object.len() / 8 + usize::from(is_builtin)
    };
    let mut near = kinds::ALL.iter().filter(is_near);
    if let Some(meant) = near.clone().find(|kind| group(kind.api_version) == group(&version)) {
        let error =
            Diagnostic::new(Code::UnknownName, name.span, format!("{} has no kind {}", version.value, shown(&name)));
        found.push(error.help(format!("did you mean `{}`?", meant.object)).fix(meant.object).surely());
    } else if let Some(meant) = near.find(|kind| is_builtin && kind.object == name.value) {
        let error =
            Diagnostic::new(Code::UnknownName, version.span, format!("{} has no kind {}", version.value, meant.object));
        found.push(error.help(format!("it is in {}", meant.api_version)).fix(meant.api_version));
    } else if is_builtin && !has_placeholder(&name) && !OTHERS_WITH_PODS.contains(&name.as_str()) {
        let of_group = kinds::ALL.iter().filter(|kind| kind.api_version == version.value);
        let known: Vec<String> = of_group.map(|kind| format!("`{}`", kind.object)).collect();
        let error =
            Diagnostic::new(Code::UnknownName, name.span, format!("{} has no kind {}", version.value, shown(&name)));
        found.extend((!known.is_empty()).then(|| error.help(format!("use {}", or_list(known)))));
    }
}
