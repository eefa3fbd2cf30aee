use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::value::Value;
use crate::kube::Pair;
use crate::kube::names::JOB_NAME_LABEL;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "owned-label",
    doc: "Kubernetes labels the pods of a Job with that Job's name and id. It refuses a Job whose pods have other \
        values there.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", labels = { "«job-name|experiment»" = "x" }, image = "example.com/a:1" }"#;

const IN_YAML: &str = r#"
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec:
  template:
    metadata: {labels: {«job-name|experiment»: x}}
    spec: {restartPolicy: Never, containers: [{name: a, image: example.com/a:1}]}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(kind) = set.kind.filter(|kind| kind.runs_as_jobs) else { return };
    let object = set.written.as_ref().map(|written| written.object);
    let name = object.and_then(|object| object.text_at("metadata.name")).or(set.name.as_deref());
    if object.is_some_and(|object| object.at("spec.manualSelector").and_then(Value::as_flag) == Some(true)) {
        return;
    }
    for Pair { key, value } in &set.pod.labels {
        let is_refused = match key.strip_prefix("batch.kubernetes.io/").unwrap_or(key) {
            JOB_NAME_LABEL => kind.paths.indexed.is_none() || name != Some(&value.value),
            // A Job that was read back from a cluster has its own id there.
            "controller-uid" => object.is_none_or(|object| object.at("metadata.uid").is_none()),
            _ => false,
        };
        if is_refused {
            let error = Diagnostic::new(
                Code::InvalidName,
                key.span,
                format!("the label `{}` belongs to Kubernetes' Jobs", key.value),
            );
            found.push(error.help("give yours another key"));
        }
    }
}
