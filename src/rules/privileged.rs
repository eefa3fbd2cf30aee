use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::names::INSTANCE_TYPE_LABEL;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "privileged",
    doc: "A privileged container sees every chip of its node, also those that other pods were given.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", image = "example.com/a:1", «privileged = true|capabilities = ["IPC_LOCK"]» }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {nvidia.com/gpu: 1}}
      securityContext: {privileged: «true|false»}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    if set.pod.running().all(|container| container.privileged.is_none()) {
        return;
    }
    let Some(chips) = &set.chips else { return };
    let Some(asked) = set.asked() else { return };
    let node_size = match (set.hardware, set.machine()) {
        (Some(hardware), _) => hardware.node_size(),
        (None, Some(machine)) => machine.chips,
        // The size of a machine type that is not known may be just this.
        (None, None) if set.pod.accepted(INSTANCE_TYPE_LABEL).next().is_some() => return,
        (None, None) => chips.nearest().node_size(),
    };
    // Vendors' own manifests run privileged on whole nodes, where there is no other pod to harm.
    if chips.family.torus.is_some() || asked.value >= node_size {
        return;
    }
    for span in set.chip_devices().filter_map(|device| device.container.privileged).filter(|span| span.is_written()) {
        let message = "a privileged container sees every chip of its node, also those of other pods";
        found.push(
            Diagnostic::new(Code::Privileged, span, message)
                .help("remove `privileged`, and add only what is needed with `capabilities`"),
        );
    }
}
