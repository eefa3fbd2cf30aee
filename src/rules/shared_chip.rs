use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::{Device, Pod};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "shared-chip",
    doc: "A time-sliced chip is offered several times over. Its pods take turns, and nothing keeps one from taking all \
        of the memory. Two such units are no faster than one.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {nvidia.com/gpu.shared: «2|1»}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    if let Some((pool, slices)) = set.pool().and_then(|pool| Some((pool, pool.observed.as_ref()?.time_slices?))) {
        let message = format!(
            "the chips of pool `{}` are time-sliced, so up to {slices} pods share the time and the memory of one",
            pool.name
        );
        found.push(
            Diagnostic::new(Code::OutsidePool, set.size(), message)
                .help(format!("keep to 1/{slices} of the memory, or use a pool of whole chips")),
        );
    }
    for Device { resource, count, .. } in set.pod.devices() {
        let is_shared = resource.ends_with(".shared") || (resource.ends_with("/gpu") && selects_shared(&set.pod));
        if count.value > 1 && is_shared {
            let message =
                format!("{} time-sliced units may all be one chip, and some nodes refuse more than one", count.value);
            found.push(Diagnostic::new(Code::Doubtful, count.span, message).help("ask for one, or use whole chips"));
        }
    }
}

fn selects_shared(pod: &Pod) -> bool {
    const MARKS: [(&str, &str); 3] = [
        ("nvidia.com/gpu.product", "-SHARED"),
        ("nvidia.com/gpu.sharing-strategy", "time-slicing"),
        ("cloud.google.com/gke-gpu-sharing-strategy", "time-sharing"),
    ];
    MARKS
        .iter()
        .any(|(key, mark)| pod.accepted(key).next().is_some() && pod.accepted(key).all(|own| own.ends_with(mark)))
}
