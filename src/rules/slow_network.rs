use std::sync::Arc;

use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic, Severity};
use crate::base::text::or_list;
use crate::catalog::{Identified, Machine};
use crate::plan::{Connection, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "slow-network",
    doc: "Pods on several nodes talk over TCP unless they are given the nodes' fast network. Nothing fails, and the \
        job is several times slower.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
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
    let (Some(Identified { chip, .. }), Some(peers)) = (set.chip(), set.peers) else { return };
    let is_unstated = match set.hardware() {
        Some(hardware) => matches!(hardware.connection, Connection::Unstated),
        None => peers.value > 1 && set.is_whole,
    };
    if !is_unstated || !around.is_sound || !chip.is_sold_with_fabric || set.kind.is_none() || set.pod.has_fast_network()
    {
        return;
    }
    let cloud = set.platform().filter(|platform| !platform.is_own_site);
    let is_possible =
        |machine: &&Arc<Machine>| set.machine().map_or(Some(machine.platform) == cloud, |own| own.name == machine.name);
    let machines: Vec<&Arc<Machine>> = chip
        .machines
        .iter()
        .filter(is_possible)
        .filter(|machine| machine.fabric.is_some() && machine.chips > 1)
        .collect();
    if machines.is_empty() && (cloud.is_some() || set.machine().is_some()) {
        return;
    }
    let message =
        format!("these {} nodes have no fast network, so they will talk over TCP{}", chip.name, loss(set, &machines));
    let finding = Diagnostic::new(Code::Slow, peers.span, message).help(remedy(set, &machines));
    let is_known = set.either(set.platform().is_some(), !machines.is_empty());
    found.push(if is_known { finding } else { finding.with_severity(Severity::Note) });
}

fn loss(set: &PodSet<'_>, machines: &[&Arc<Machine>]) -> String {
    if let Some(factor) = set.planned.and_then(|(_, group)| group.slowdown_over_tcp()) {
        return format!(", and take about {factor:.1} times as long");
    }
    let fastest = machines.iter().filter_map(|machine| machine.gbps).reduce(f64::max);
    fastest.map_or(": a few GB/s in place of hundreds".into(), |gbps| {
        format!(": a few GB/s in place of up to {:.0}", gbps / 8.0)
    })
}

fn remedy(set: &PodSet<'_>, machines: &[&Arc<Machine>]) -> String {
    if set.planned.is_none() {
        let fabric = machines.first().and_then(|machine| machine.fabric.as_deref());
        let what = fabric.map_or("the nodes' RDMA devices".into(), |name| format!("the fabric \"{name}\""));
        return format!("give the pods {what}: docs/networks.md lists what each needs");
    }
    let is_partial = set.asked().zip(machines.first()).is_some_and(|(asked, machine)| asked.value < machine.chips);
    let line = match machines {
        [] if set.platform().is_some() => "`network = \"rdma\"`, or the name of your site's own fabric".into(),
        [] => "the `machine_type`, or `network` with the name of the fabric".into(),
        [_] => "`network = \"auto\"`".into(),
        _ => or_list(machines.iter().map(|machine| format!("`machine_type = \"{}\"`", machine.name))),
    };
    format!(
        "{}add {line}; `network = \"tcp\"` says that this is meant",
        if is_partial { "use whole nodes, and " } else { "" }
    )
}
