use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::names::PLACEMENT_POLICY_LABEL;
use crate::plan::{Hardware, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "placement-policy",
    doc: "GKE makes some TPU slices of several hosts with a workload policy, and documents that their pods must select \
        it.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "tpu7x-16", image = "example.com/a:1"
  node_selector = { «|"cloud.google.com/placement-policy-name" = "ours"» }
}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Hardware { chip, shape, request, .. }) = set.hardware else { return };
    let needs_policy = shape.nodes > 1 && chip.torus.as_ref().is_some_and(|torus| torus.needs_policy);
    if needs_policy && set.pod.accepted(PLACEMENT_POLICY_LABEL).next().is_none() {
        let message =
            format!("GKE documents that a {} slice of several hosts must select its workload policy", chip.name);
        let help = format!(
            "give the pool's `placement_policy`, or add node_selector = {{ \"{PLACEMENT_POLICY_LABEL}\" = \"…\" }}"
        );
        found.push(Diagnostic::new(Code::MayWait, request.all_accelerators, message).help(help));
    }
}
