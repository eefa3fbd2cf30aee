use super::{Check, Findings, Rule, Surroundings};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "operator-default",
    doc: "Some defaults of the operators cost much on accelerators. A RayJob's cluster and an MPIJob's workers stay \
        after the end, an MPIJob has one slot on each worker, and the runs of a CronJob overlap.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: batch/v1
kind: CronJob
metadata: {name: a}
spec:
  schedule: 0 2 * * *«|
  concurrencyPolicy: Forbid»
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: a, image: example.com/a:1, resources: {limits: {nvidia.com/gpu: 1}}}]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    if let Some(written) = set.whole_template() {
        found.extend((written.kind.audit)(set));
    }
}
