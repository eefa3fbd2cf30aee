use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::plan::{Language, PodSet, PodTemplate, Usage};
use indexmap::IndexSet;

pub static RULE: Rule = Rule {
    name: "missing-volume",
    doc: "Kubernetes refuses a container that mounts a volume which its pod does not have.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: Some(Language::Yaml),
    check,
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", image = "example.com/a:1"
  patch = { container = { volumeMounts = [{ name = "«data|shm»", mountPath = "/data" }] } }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  volumes: [{name: data, emptyDir: {}}]
  containers:
    - name: a
      image: example.com/a:1
      volumeMounts: [{name: «dta|data», mountPath: /data}]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(PodTemplate { spec, kind, .. }) = &set.written else { return };
    // The object that uses such a template may bring volumes of its own.
    if matches!(kind.usage, Usage::Part | Usage::Other) && set.planned.is_none() {
        return;
    }
    let volumes: IndexSet<&str> =
        spec.items_at("volumes").iter().filter_map(|volume| Some(volume.text_at("name")?.as_str())).collect();
    for mount in set.pod.all_containers().flat_map(|container| &container.mounts) {
        if let Some(name) = mount.name.as_ref().filter(|name| !volumes.contains(name.as_str())) {
            let error = Diagnostic::new(
                Code::UnknownName,
                mount.path.span,
                format!("this pod has no volume {} to mount", shown(name)),
            );
            found.push(error.suggest_name(name, volumes.iter().copied()).without_fix());
        }
    }
}
