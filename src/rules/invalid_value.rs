use super::{Check, Rule};
use crate::kube::schema::Fault;
use crate::plan::Language;

pub static RULE: Rule = Rule {
    name: "invalid-value",
    doc: "Kubernetes refuses a value of the wrong type, a number out of its range, and a word that is none of a \
          field's choices. A pod also does not start with a malformed image name.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Schema(&[Fault::WrongType, Fault::Value]),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec: {containers: [{name: a, image: example.com/«Train|train»:1}]}"#;
