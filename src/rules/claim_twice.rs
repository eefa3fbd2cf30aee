use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, shown};
use crate::kube::{Mount, Source};
use crate::plan::{Language, PodSet};
use rustc_hash::FxHashMap;

pub static RULE: Rule = Rule {
    name: "claim-twice",
    doc: "A pod that has one claim as two volumes stays in ContainerCreating with many storage drivers. One volume can \
        be mounted at several paths.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", image = "example.com/a:1"
  mount "/a" { pvc = "data", name = "one" }
  mount "/b" { pvc = "data", name = "«two|one»" }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  volumes:
  - {name: one, persistentVolumeClaim: {claimName: data}}
  - {name: two, persistentVolumeClaim: {claimName: «data|more»}}
  containers:
    - name: a
      image: example.com/a:1
      volumeMounts: [{name: one, mountPath: /a}, {name: two, mountPath: /b}]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let mut first_use: FxHashMap<&Text, &Mount> = FxHashMap::default();
    let all = set.pod.mounts.iter().chain(set.pod.all_containers().flat_map(|container| &container.mounts));
    for mount in all.filter(|mount| mount.name.is_some()) {
        let Source::Claim(claim) = &mount.source else { continue };
        let first = *first_use.entry(claim).or_insert(mount);
        if first.name != mount.name {
            let message =
                format!("the claim {} is two volumes of this pod, on which the kubelet can hang", shown(claim));
            let warning = Diagnostic::new(Code::MayWait, mount.path.span, message).label(first.path.span, "the first");
            found.push(warning.help("give both mounts the name of one volume"));
        }
    }
}
