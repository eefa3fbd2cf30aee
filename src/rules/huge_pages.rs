use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::kube::{Pair, resources};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "huge-pages",
    doc: "Kubernetes refuses a container that asks for huge pages and for neither cores nor memory. Pages also come in \
        only a few sizes.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", resources = { "hugepages-2Mi" = 1Gi }«|, memory = 8Gi», image = "example.com/a:1" }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {hugepages-2Mi: 1Gi«|, memory: 8Gi»}}"#;

/// Those of x86 first, then those of other processors.
const PAGE_SIZES: [&str; 9] = ["2Mi", "1Gi", "64Ki", "1Mi", "16Mi", "32Mi", "512Mi", "2Gi", "16Gi"];

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    if !around.is_sound || set.kind.is_none() {
        return;
    }
    for container in set.pod.all_containers() {
        let is_sized =
            container.requested().any(|pair| [resources::CPU, resources::MEMORY].contains(&pair.key.as_str()));
        for Pair { key: name, .. } in container.requested() {
            let Some(size) = name.strip_prefix(resources::HUGE_PAGES) else { continue };
            if !PAGE_SIZES.contains(&size) {
                let message = format!("no node has huge pages of size {}", shown(size));
                let error = Diagnostic::new(Code::InvalidName, name.span, message);
                found.push(error.help("use `hugepages-2Mi` or `hugepages-1Gi`"));
            }
            if !is_sized {
                let message = "Kubernetes refuses huge pages without `cpu` or `memory`";
                found.push(Diagnostic::new(Code::MissingField, name.span, message).help("add `memory`"));
            }
        }
    }
}
