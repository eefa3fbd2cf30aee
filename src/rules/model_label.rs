use std::collections::BTreeSet;

use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, same_name, shown};
use crate::plan::{Chips, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "model-label",
    doc: "The label that tells a chip's model has the driver's own spelling. A pod that selects another stays Pending.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "h100", image = "example.com/a:1"
  node_selector = { "nvidia.com/gpu.product" = "«H100|NVIDIA-H100-80GB-HBM3»" }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  nodeSelector: {nvidia.com/gpu.product: «H100|NVIDIA-H100-80GB-HBM3»}
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {nvidia.com/gpu: 1}}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Chips { resource, candidates, .. }) = &set.chips else { return };
    if set.is_steered_by_hardware() {
        return;
    }
    let chips = around.catalog.chips(around.module);
    let related = chips.iter().filter(|chip| chip.resource == *resource && chip.torus.is_none());
    let keys: BTreeSet<&Text> = related.clone().flat_map(|chip| chip.label_keys()).collect();
    for key in keys.into_iter().filter(|key| candidates.iter().all(|candidate| !candidate.keys.contains(key))) {
        let mut known = related.clone().flat_map(|chip| chip.label_values(key));
        let Some(value) =
            set.pod.accepted(key).next().filter(|value| !known.clone().any(|right| *right == value.value))
        else {
            continue;
        };
        let by_name = related.clone().find(|chip| chip.is_called(value)).and_then(|chip| chip.label_values(key).next());
        if let Some(meant) = by_name.or_else(|| known.find(|right| same_name(right, value))) {
            let message = format!("nodes are not known to have `{key}` of {}", shown(value));
            found.push(Diagnostic::new(Code::MayWait, value.span, message).help(format!("did you mean {meant}?")));
        }
    }
}
