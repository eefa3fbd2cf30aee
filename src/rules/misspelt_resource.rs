use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{nearest, shown};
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
        let near = nearest(resource, chips.iter().map(|chip| chip.resource.as_str()));
        // Vendors name a virtual, shared or passed-through chip with one more letter, as in `vgpu`.
        if let Some(near) = near
            && strsim::osa_distance(near, resource) <= 2
            && ["/v", "/s", "/p"].iter().all(|mark| near.replace('/', mark) != resource.value)
        {
            let message = format!("no vendor's own device plugin offers {}", shown(resource));
            found.push(Diagnostic::new(Code::Doubtful, resource.span, message).help(format!("did you mean `{near}`?")));
        }
    }
}
