use super::{Check, Rule};
use crate::kube::schema::Fault;
use crate::plan::Language;

pub static RULE: Rule = Rule {
    name: "retyped-text",
    doc: "Kubernetes reads YAML 1.1, in which an unquoted `yes` is a boolean and `1020` a number. It refuses those \
        where it takes only a string.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Schema(&[Fault::Retyped]),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      env: [{name: DEBUG, value: «yes|"yes"»}]"#;
