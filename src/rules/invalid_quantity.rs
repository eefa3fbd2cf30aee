use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::base::units::parse_millicores;
use crate::kube::schema::Fault;
use crate::kube::{Pair, resources};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "invalid-quantity",
    doc: "Kubernetes has no unit `GB`, reads `m` as a thousandth, and hands out devices only whole.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::SchemaAndPods(&[Fault::Quantity], check),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {memory: «16GB|16G»}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    for container in set.pod.all_containers() {
        for Pair { key, value } in container.requests.iter().chain(&container.limits) {
            if parse_millicores(value).is_none_or(|thousandths| thousandths.is_multiple_of(1_000)) {
                continue;
            }
            if resources::is_bytes(key) && value.ends_with('m') {
                let message = format!("{} is so many thousandths of a byte", shown(value));
                found.push(Diagnostic::new(Code::Doubtful, value.span, message).help("write `Mi` for mebibytes"));
            } else if key.contains('/') && !key.contains("kubernetes.io/") {
                let message = format!("`{}` can only be a whole number", key.value);
                let help = "for part of a chip, use a MIG profile, time-slicing or HAMi";
                found.push(Diagnostic::new(Code::InvalidValue, value.span, message).help(help));
            }
        }
    }
}
