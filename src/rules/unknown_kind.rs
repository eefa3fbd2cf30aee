use super::{Check, Findings, Object, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{or_list, shown};
use crate::base::value::Value;
use crate::kinds;
use crate::kube::names::has_placeholder;
use crate::kube::schema;
use crate::plan::Language;

pub static RULE: Rule = Rule {
    name: "unknown-kind",
    doc: "Kubernetes refuses an object whose kind is misspelt, or stands in the wrong API group.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Object(check),
};

const IN_YAML: &str = r#"
apiVersion: batch/v1
kind: «job|Job»
metadata: {name: a}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: example.com/a:1}]}}}"#;

fn check(object: &Object<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(name) = object.value.get("kind").and_then(Value::spanned_text) else { return };
    let Some(version) = object.value.get("apiVersion").and_then(Value::spanned_text) else { return };
    let known = schema::served_kinds().chain(kinds::ALL.iter().map(|kind| (kind.api_version, kind.object)));
    if has_placeholder(&name) || has_placeholder(&version) || known.clone().any(|kind| kind == (&version, &name)) {
        return;
    }
    // Others may well have a kind of a known name, but only in a group with a domain.
    let is_builtin = !group(&version).contains('.');
    let has_pods = around.sets.iter().flat_map(|set| &set.written).any(|own| std::ptr::eq(own.object, object.value));
    let mut near = known.clone().filter(|(_, kind)| {
        strsim::osa_distance(&kind.to_lowercase(), &name.to_lowercase()) <= kind.len() / 8 + usize::from(is_builtin)
    });
    let message = format!("{} has no kind {}", version.value, shown(&name));
    if let Some((right, kind)) = near.clone().find(|(own, _)| group(own) == group(&version)) {
        if kind != name.value {
            let error = Diagnostic::new(Code::UnknownName, name.span, message);
            found.push(error.help(format!("did you mean `{kind}`?")).fix(kind).surely());
        } else if is_builtin && version.value != ALSO_SERVED {
            found.push(
                Diagnostic::new(Code::UnknownName, version.span, message).help(format!("it is in {right}")).fix(right),
            );
        }
    } else if let Some((right, _)) = near.find(|(_, kind)| is_builtin && *kind == name.value) {
        found.push(
            Diagnostic::new(Code::UnknownName, version.span, message).help(format!("it is in {right}")).fix(right),
        );
    } else if is_builtin && has_pods {
        let of_version = kinds::ALL.iter().filter(|kind| kind.api_version == version.value);
        let names: Vec<String> = of_version.map(|kind| format!("`{}`", kind.object)).collect();
        if !names.is_empty() {
            found.push(Diagnostic::new(Code::UnknownName, name.span, message).help(format!("use {}", or_list(names))));
        }
    }
}

/// The one group without a domain that Kubernetes serves in two versions.
const ALSO_SERVED: &str = "autoscaling/v1";

fn group(version: &str) -> &str {
    version.rsplit_once('/').map_or("", |(group, _)| group)
}
