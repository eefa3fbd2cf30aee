use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::kube::resources;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "huge-pages",
    doc: "Kubernetes refuses a container that asks for huge pages and for neither cores nor memory. Pages also come in \
        only a few sizes.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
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
    for container in set.pod.all_containers().filter(|_| around.is_sound && set.kind.is_some()) {
        let names = container.requested().map(|pair| &pair.key);
        for (name, size) in names.clone().filter_map(|name| Some((name, name.strip_prefix(resources::HUGE_PAGES)?))) {
            if !PAGE_SIZES.contains(&size) {
                let error = Diagnostic::new(
                    Code::InvalidName,
                    name.span,
                    format!("no node has huge pages of size {}", shown(size)),
                );
                found.push(error.help("use `hugepages-2Mi` or `hugepages-1Gi`"));
            }
        }
        let is_sized = names.clone().any(|name| [resources::CPU, resources::MEMORY].contains(&name.as_str()));
        if let Some(pages) = names.clone().find(|name| name.starts_with(resources::HUGE_PAGES)).filter(|_| !is_sized) {
            let message = "Kubernetes refuses huge pages without `cpu` or `memory`";
            found.push(Diagnostic::new(Code::MissingField, pages.span, message).help("add `memory`"));
        }
    }
}
