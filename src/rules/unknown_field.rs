use super::{Check, Rule};
use crate::kube::schema::Fault;
use crate::plan::Language;

pub static RULE: Rule = Rule {
    name: "unknown-field",
    doc: "kubectl refuses an object with a field that its kind does not have. Other clients drop the field, and a \
          pod then runs without its chips or its selector. A field that is neither misspelt nor misplaced may be a \
          newer one, and is only a warning.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Schema(&[Fault::UnknownField]),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {«limit|limits»: {nvidia.com/gpu: 1}}"#;
