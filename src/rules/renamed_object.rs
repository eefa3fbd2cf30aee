use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::Text;
use crate::base::value::Value;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "renamed-object",
    doc: "accelc writes a workload's name into its Service and into its pods' addresses, and puts all of its objects \
        in one namespace. A `patch` that changes either leaves those behind.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
job "«a|b»" {
  accelerator = "l4", nodes = 2, image = "example.com/a:1"
  patch = { object = { metadata = { name = "b" } } }
}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let (Some((workload, _)), Some(kind)) = (set.planned, set.kind) else { return };
    let Some(object) =
        around.objects.all().last().filter(|_| workload.own_objects().any(|own| own.owner.patch.is_some()))
    else {
        return;
    };
    let name = object.at("metadata.name");
    let prefix = format!("{}-", workload.object_name);
    let variables = set
        .pod
        .containers
        .iter()
        .flat_map(|container| &container.env.0)
        .filter(|variable| !variable.name.span.is_written());
    let is_in_addresses =
        variables.filter_map(|variable| variable.content.as_text()).any(|text| text.starts_with(&prefix));
    if is_in_addresses && name.and_then(Value::as_text) != Some(&workload.object_name) {
        let message = format!("with another name, the pods of this {} cannot find each other", kind.name);
        let error = Diagnostic::new(Code::Patch, name.map_or(Span::NOWHERE, |name| name.span), message);
        found.push(error.help("rename the block itself, or add a suffix with --run"));
    }
    let namespace = object.at("metadata.namespace");
    let is_left_behind = |other: &&Value| {
        other.text_at("metadata.namespace").is_some_and(|theirs| Some(theirs) != namespace.and_then(Value::as_text))
    };
    let others = &around.objects.all()[workload.objects.len()..around.objects.all().len() - 1];
    // Objects without a namespace go to the one that kubectl is told, which may be the same.
    let may_be_left = others.iter().find(|other| namespace.is_some() && other.at("metadata.namespace").is_none());
    if let Some(other) = others.iter().find(is_left_behind).or(may_be_left) {
        let message = format!(
            "the {} of this workload is not in the namespace that this patch gives",
            other.text_at("kind").map_or("object", Text::as_str)
        );
        let error = Diagnostic::new(Code::Patch, namespace.map_or(Span::NOWHERE, |given| given.span), message)
            .help("set the field `namespace`");
        found.push(if is_left_behind(&other) { error } else { error.lenient() });
    }
}
