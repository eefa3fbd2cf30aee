use std::sync::Arc;

use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{nearest, shown};
use crate::catalog::Chip;
use crate::kube::Device;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "misspelt-resource",
    doc: "A resource that no device plugin offers is accepted, and the pod then stays Pending. This finds names that \
        are nearly a chip's.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "cpu", image = "example.com/a:1"«, resources = { "nvidia.com/gpus" = 1 }|» }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {nvidia.com/«gpus|gpu»: 1}}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    for Device { resource, .. } in set.other_devices() {
        if around.catalog.chip_with_resource(around.module, resource).is_some() {
            continue;
        }
        let chips = around.catalog.chips(around.module);
        if chips.iter().any(|chip| chip.other_names.hami_memory.as_ref() == Some(resource)) {
            continue;
        }
        if let Some(near) = meant(resource, &chips) {
            let message = format!("no vendor's own device plugin offers {}", shown(resource));
            found.push(Diagnostic::new(Code::Doubtful, resource.span, message).help(format!("did you mean `{near}`?")));
        }
    }
}

/// The resource of which this is a slip.
pub(super) fn meant<'c>(resource: &str, chips: &'c [Arc<Chip>]) -> Option<&'c str> {
    let near = nearest(resource, chips.iter().map(|chip| chip.resource.as_str()))?;
    // Vendors name a virtual, shared or passed-through chip with one more letter, as in `vgpu`.
    let is_part = ["/v", "/s", "/p"].iter().any(|mark| near.replace('/', mark) == resource);
    (strsim::osa_distance(near, resource) <= 2 && !is_part).then_some(near)
}
