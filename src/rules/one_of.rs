use super::{Check, Rule};
use crate::kube::schema::Fault;
use crate::plan::Language;

pub static RULE: Rule = Rule {
    name: "one-of",
    doc: "Some fields exclude each other: the sources of a volume, the handlers of a probe, and a variable's `value` \
        and `valueFrom`. Kubernetes refuses an object that has two. A `patch` merges, so it must set the old one to \
        `null`.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Schema(&[Fault::Exclusive]),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", image = "example.com/a:1"
  patch = { pod = { volumes = [{ name = "shm", hostPath = { path = "/dev/shm" }«|, emptyDir = null» }] } }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  volumes: [{name: data, emptyDir: {}«, hostPath: {path: /data}|»}]
  containers:
    - name: a
      image: example.com/a:1"#;
