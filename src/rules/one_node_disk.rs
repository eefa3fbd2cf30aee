use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::kube::Source;
use crate::kube::names::VOLUME_CLAIM;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "one-node-disk",
    doc: "A ReadWriteOnce disk is attached to one node at a time. Pods on other nodes stay in ContainerCreating.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [«ReadWriteOnce|ReadWriteMany»], resources: {requests: {storage: 1Ti}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec:
  parallelism: 24
  template:
    spec:
      restartPolicy: Never
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      containers:
        - name: a
          image: example.com/a:1
          volumeMounts: [{name: data, mountPath: /data}]
          resources: {limits: {nvidia.com/gpu: 1}}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(written) = set.whole_template() else { return };
    let Some(asked) = set.asked().filter(|_| set.pods > 1) else { return };
    let Some(chips) = &set.chips else { return };
    let node = set.machine().map_or(chips.nearest().node_size(), |machine| machine.chips);
    let needs_nodes = asked.saturating_mul(set.pods) > node;
    for mount in set.pod.all_containers().flat_map(|container| &container.mounts) {
        let Source::Claim(name) = &mount.source else { continue };
        let Some(claim) = around.objects.beside(written.object, VOLUME_CLAIM, name) else { continue };
        let [mode] = claim.items_at("spec.accessModes") else { continue };
        let holder = match mode.as_text().map(|mode| mode.as_str()) {
            Some("ReadWriteOnce") if needs_nodes => "one node",
            Some("ReadWriteOncePod") => "one pod",
            _ => continue,
        };
        let message = format!(
            "the claim {} is {}, so only {holder} can have it, and not all of these {} pods",
            shown(name),
            mode.scalar_text().unwrap_or_default(),
            set.pods
        );
        let warning = Diagnostic::new(Code::MayWait, mount.path.span, message).label(mode.span, "its mode");
        return found.push(warning.help("use ReadOnlyMany or ReadWriteMany, or give each pod a disk of its own"));
    }
}
