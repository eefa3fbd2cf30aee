use std::sync::Arc;

use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic, Severity};
use crate::base::text::or_list;
use crate::catalog::{Identified, Machine};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "slow-network",
    doc: "Pods on several nodes talk over TCP unless they are given the nodes' fast network. Nothing fails, and the \
        job is several times slower.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "h100", nodes = 4, platform = "eks"«|, network = "auto"», image = "example.com/a:1" }"#;

const IN_YAML: &str = r#"
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {node.kubernetes.io/instance-type: p5.48xlarge}
      volumes: [{name: shm, emptyDir: {medium: Memory}}]
      containers:
        - name: a
          image: example.com/a:1
          resources: {limits: {nvidia.com/gpu: 8«|, vpc.amazonaws.com/efa: 32»}}
          volumeMounts: [{name: shm, mountPath: /dev/shm}]"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Identified { chip, .. }) = set.chip() else { return };
    let Some(peers) = set.peers else { return };
    // The roles of a job are peers too, which only its hardware tells.
    let has_peers = peers.value > 1 || set.hardware.is_some();
    let is_settled = set.has_chosen_network || set.kind.is_none() || set.pod.has_fast_network();
    if !has_peers || is_settled || !set.is_whole || !around.is_sound || !chip.is_sold_with_fabric {
        return;
    }
    let cloud = set.platform().filter(|platform| !platform.is_own_site);
    let mut machines: Vec<&Arc<Machine>> = Vec::new();
    for machine in chip.machines.iter().filter(|machine| machine.fabric.is_some() && machine.chips > 1) {
        if set.machine().map_or(Some(machine.platform) == cloud, |own| own.name == machine.name) {
            machines.push(machine);
        }
    }
    if machines.is_empty() && (cloud.is_some() || set.machine().is_some()) {
        return;
    }
    let message =
        format!("these {} nodes have no fast network, so they will talk over TCP{}", chip.name, loss(set, &machines));
    let help = set.wording.choose(in_fields(set, &machines), in_words(&machines));
    let finding = Diagnostic::new(Code::Slow, peers.span, message).help(help);
    let is_site_known = !machines.is_empty() || set.hardware.is_some_and(|hardware| hardware.platform.is_some());
    found.push(if is_site_known { finding } else { finding.with_severity(Severity::Note) });
}

fn loss(set: &PodSet<'_>, machines: &[&Arc<Machine>]) -> String {
    if let Some(factor) = set.work().and_then(|work| work.slowdown_over_tcp()) {
        return format!(", and take about {factor:.1} times as long");
    }
    match machines.iter().filter_map(|machine| machine.gbps).reduce(f64::max) {
        Some(gbps) => format!(": a few GB/s in place of up to {:.0}", gbps / 8.0),
        None => ": a few GB/s in place of hundreds".into(),
    }
}

fn in_words(machines: &[&Arc<Machine>]) -> String {
    let fabric = machines.first().and_then(|machine| machine.fabric.as_deref());
    let what = fabric.map_or("the nodes' RDMA devices".into(), |name| format!("the fabric \"{name}\""));
    format!("give the pods {what}: docs/networks.md lists what each needs")
}

fn in_fields(set: &PodSet<'_>, machines: &[&Arc<Machine>]) -> String {
    let is_partial = set.asked().zip(machines.first()).is_some_and(|(asked, machine)| asked.value < machine.chips);
    let first = if is_partial { "use whole nodes, and " } else { "" };
    let line = match machines {
        [] if set.platform().is_some() => "`network = \"rdma\"`, or the name of your site's own fabric".into(),
        [] => "the `machine_type`, or `network` with the name of the fabric".into(),
        [_] => "`network = \"auto\"`".into(),
        _ => or_list(machines.iter().map(|machine| format!("`machine_type = \"{}\"`", machine.name))),
    };
    format!("{first}add {line}; `network = \"tcp\"` says that this is meant")
}
