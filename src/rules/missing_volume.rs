use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, shown};
use crate::plan::{Language, PodSet, PodTemplate, Usage};
use indexmap::IndexSet;

pub static RULE: Rule = Rule {
    name: "missing-volume",
    doc: "Kubernetes refuses a container that mounts a volume which its pod does not have.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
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

/// Each claim that is made from one of these is a volume of the same name.
const CLAIM_TEMPLATES: [&str; 2] = ["spec.volumeClaimTemplates", "spec.leaderWorkerTemplate.volumeClaimTemplates"];

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(PodTemplate { spec, kind, object, .. }) = set.whole_template() else { return };
    // Someone else's object that uses such a template may bring volumes of its own.
    if kind.usage == Usage::Part && !set.is_final {
        return;
    }
    let of_policies =
        object.items_at("spec.volumeClaimPolicies").iter().flat_map(|policy| policy.items_at("templates"));
    let claims = CLAIM_TEMPLATES.iter().flat_map(|path| object.items_at(path)).chain(of_policies);
    let names = spec.items_at("volumes").iter().filter_map(|volume| volume.text_at("name"));
    let names = names.chain(claims.filter_map(|claim| claim.text_at("metadata.name")));
    let volumes: IndexSet<&str> = names.map(Text::as_str).collect();
    if volumes.iter().any(|name| set.is_open(name)) || spec.get("volumes").is_some_and(|all| all.as_list().is_none()) {
        return;
    }
    let is_there = |name: &str| volumes.contains(name) || kind.added_volumes.iter().any(|end| name.ends_with(end));
    for mount in set.pod.all_containers().flat_map(|container| &container.mounts) {
        if let Some(name) = mount.name.as_ref().filter(|name| !is_there(name) && !set.is_open(name)) {
            let error = Diagnostic::new(
                Code::UnknownName,
                mount.path.span,
                format!("this pod has no volume {} to mount", shown(name)),
            );
            found.push(error.suggest_name(name, volumes.iter().copied()).without_fix());
        }
    }
}
