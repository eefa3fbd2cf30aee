use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::Text;
use crate::base::value::Value;
use crate::plan::{Language, PodSet, PodTemplate, Usage};

pub static RULE: Rule = Rule {
    name: "renamed-object",
    doc: "accelc writes a workload's name into its Service and into its pods' addresses, and puts all of its objects \
        in one namespace. A `patch` that changes either leaves those behind.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "«a|b»" {
  accelerator = "l4", nodes = 2, image = "example.com/a:1"
  patch = { object = { metadata = { name = "b" } } }
}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(PodTemplate { object, kind, .. }) = &set.written else { return };
    let Some(own_name) = &set.name else { return };
    let Some(last) = around.made_together.last() else { return };
    if set.hardware.is_none() {
        return;
    }
    // Pods that are in a runtime belong to the object after it, which is the one that is patched.
    let patched = if kind.usage == Usage::Part { last } else { object };
    let prefix = format!("{}-", own_name.value);
    let variables = set.pod.containers.iter().flat_map(|container| &container.env.0);
    let added = variables.filter(|variable| !variable.name.span.is_written());
    let is_in_addresses = added.filter_map(|variable| variable.content.as_text()).any(|text| text.starts_with(&prefix));
    if let Some(name) = patched.at("metadata.name")
        && is_in_addresses
        && name.as_text() != Some(own_name)
    {
        let message = format!("with another name, the pods of this {} cannot find each other", kind.name);
        let error = Diagnostic::new(Code::Patch, name.span, message);
        found.push(error.help("rename the block itself, or add a suffix with --run"));
    }

    let namespace = patched.at("metadata.namespace");
    let wanted = namespace.and_then(Value::as_text);
    let Some(other) = around.made_together.iter().find(|other| other.text_at("metadata.namespace") != wanted) else {
        return;
    };
    let left = other.text_at("kind").map_or("object", Text::as_str);
    let message = format!("the {left} of this workload is not in the namespace that this patch gives");
    let span = namespace.map_or(Span::NOWHERE, |given| given.span);
    let error = Diagnostic::new(Code::Patch, span, message).help("set the field `namespace`");
    // Objects without a namespace go to the one that kubectl is told, which may be the same.
    found.push(if other.at("metadata.namespace").is_some() { error } else { error.into_warning() });
}
