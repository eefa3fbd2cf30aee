use super::{Findings, Rule, Surroundings};
use crate::kube::fields::{Misfit, misfits};
use crate::plan::{Language, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "unknown-field",
    doc: "kubectl refuses a pod with a field that Kubernetes does not have. Other clients drop the field, and the pod \
        then runs without its chips or its selector.",
    examples: &[(Language::Yaml, IN_YAML)],
    lenient_in: Some(Language::Yaml),
    check,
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

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(PodTemplate { spec, .. }) = set.yaml() else { return };
    // A value of the wrong type may be a placeholder, so only keys are judged.
    for Misfit { error, unknown_key } in misfits(spec, "PodSpec", "spec") {
        if unknown_key.is_some_and(|key| !key.contains('$')) {
            found.push(error);
        }
    }
}
