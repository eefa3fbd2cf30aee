use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::and_list;
use crate::kube::Pair;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "policy-label",
    doc: "A policy's `labels` must be on every workload, or on its pods.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
policy { labels = ["team"] }
job "a" { accelerator = "l4", image = "example.com/a:1"«|, labels = { team = "speech" }» }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    // An object that only overrides a part of another's pods is judged with that other.
    if !set.is_whole && set.written.is_none() {
        return;
    }
    let of_object = set.written.as_ref().and_then(|written| written.object.at("metadata.labels"));
    let mut missing = Vec::new();
    for key in &around.policy.labels {
        if Pair::find(&set.pod.labels, key).is_none() && of_object.and_then(|labels| labels.get(key)).is_none() {
            missing.push(format!("`{key}`"));
        }
    }
    if !missing.is_empty() {
        let span = set.name.as_ref().map_or(set.origin, |name| name.span);
        let error = Diagnostic::new(Code::Policy, span, format!("the policy asks for a label {}", and_list(missing)));
        found.push(error.help(set.wording.choose("add it to `labels`", "add it to `metadata.labels`")));
    }
}
