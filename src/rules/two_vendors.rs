use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::Device;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "two-vendors",
    doc: "All of a pod runs on one node, and no node has the chips of two vendors.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", image = "example.com/a:1"«, resources = { "amd.com/gpu" = 1 }|» }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {nvidia.com/gpu: 1«, amd.com/gpu: 1|»}}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(chips) = &set.chips else { return };
    let foreign = set.other_devices().find(|device| {
        let chip = around.catalog.chip_with_resource(around.module, device.resource);
        chip.is_some_and(|chip| chip.vendor != chips.family.vendor)
    });
    if let Some(Device { resource, .. }) = foreign
        && let Some(first) = set.chip_devices().next()
    {
        let message = format!(
            "one pod asks for both `{}` and `{}`, so it needs a node with two vendors' chips",
            chips.resource, resource.value
        );
        let help = set.wording.choose("give each vendor a `role` of its own", "give each vendor pods of its own");
        found.push(
            Diagnostic::new(Code::TwoVendors, resource.span, message)
                .label(first.resource.span, "the other")
                .help(help),
        );
    }
}
