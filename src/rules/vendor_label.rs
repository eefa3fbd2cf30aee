use super::{Check, Findings, Rule, Surroundings};
use crate::plan::{Language, PodSet};
use crate::vendors;

pub static RULE: Rule = Rule {
    name: "vendor-label",
    doc: "A vendor's scheduler reads labels of its own. Huawei's plugin for Volcano, for one, holds a job to the rules \
        of the server that `ring-controller.atlas` names.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a, labels: {ring-controller.atlas: «ascend-910|ascend-910b»}}
spec:
  nodeSelector: {accelerator-type: module-910b-8}
  containers: [{name: a, image: example.com/a:1, resources: {limits: {huawei.com/Ascend910: 1}}}]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    found.extend(vendors::ALL.iter().filter_map(|vendor| (vendor.audit)(set)));
}
