use super::{Check, Rule};
use crate::kube::schema::Fault;
use crate::plan::Language;

pub static RULE: Rule = Rule {
    name: "missing-part",
    doc: "Kubernetes refuses an object that lacks a field which it requires, such as a container without an image or \
          a Deployment without a selector. If the file is a patch, list it in its kustomization.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Schema(&[Fault::Missing]),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec: {containers: [{name: a«|, image: example.com/a:1»}]}"#;
