use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, and_list};
use crate::kube::Pair;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "policy-label",
    doc: "A policy's `labels` must be on every workload, or on its pods.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
policy { labels = ["team"] }
job "a" { accelerator = "l4", image = "example.com/a:1"«|, labels = { team = "speech" }» }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let of_object = set.written.as_ref().and_then(|written| written.object.at("metadata.labels"));
    let lacks = |key: &&Text| {
        Pair::find(&set.pod.labels, key).is_none() && of_object.and_then(|labels| labels.get(key)).is_none()
    };
    let missing: Vec<String> = around.policy.labels.iter().filter(lacks).map(|key| format!("`{key}`")).collect();
    if !missing.is_empty() && (set.planned.is_some() || set.written.is_some()) {
        let origin = set.planned.map_or(set.origin, |(workload, _)| workload.name.span);
        let error = Diagnostic::new(Code::Policy, origin, format!("the policy asks for a label {}", and_list(missing)));
        found.push(error.help(set.either("add it to `labels`", "add it to `metadata.labels`")));
    }
}
