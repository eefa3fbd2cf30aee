use super::{Check, Rule};
use crate::kube::schema::Fault;
use crate::plan::Language;

pub static RULE: Rule = Rule {
    name: "invalid-name",
    doc: "Kubernetes refuses a name or a label with characters that it does not allow, such as the `/` of a model's \
        id, and two containers of one name.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Schema(&[Fault::Name]),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a, labels: {model: «Qwen/Qwen3-8B|Qwen3-8B»}}
spec: {containers: [{name: a, image: example.com/a:1}]}"#;
