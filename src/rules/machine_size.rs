use super::{Check, Findings, Rule, Surroundings};
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, count};
use crate::base::units::GIB;
use crate::catalog::{Chip, Identified, Machine};
use crate::kube::names::INSTANCE_TYPE_LABEL;
use crate::kube::resources;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "machine-size",
    doc: "A pod that asks for more chips, cores, memory or network devices than its machine has stays Pending.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "v5e-4", memory = «256Gi|128Gi», image = "example.com/a:1" }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  nodeSelector:
    cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice
    cloud.google.com/gke-tpu-topology: 2x2
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {google.com/tpu: 4, memory: «256Gi|128Gi»}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Identified { chip, .. }) = set.chip() else { return };
    let Some(asked) = set.asked() else { return };
    let Some(machine) = set.machine() else { return found.extend(on_any_machine(set, chip, asked)) };
    let is_resolved = set.hardware.is_some_and(|hardware| hardware.shape.chips_per_node == asked.value);
    if asked.value > machine.chips && !is_resolved {
        let message = format!("a {} machine has {}, not {}", machine.name, count(machine.chips, "chip"), asked.value);
        let error = Diagnostic::new(Code::ChipCount, asked.span, message);
        found.push(error.help("ask for fewer, or select a larger machine"));
    }
    for (resource, asks) in set.pod.demands() {
        // A pool's own figures win over the table's.
        if set.pool().is_none_or(|pool| pool.most(resource).is_none())
            && let Some(finding) = too_much(set, chip, machine, resource, asks)
        {
            found.push(finding.label(decider(set, chip), "this decides the machine"));
        }
    }
}

fn too_much(
    set: &PodSet<'_>,
    chip: &Chip,
    machine: &Machine,
    resource: &str,
    asks: Spanned<u64>,
) -> Option<Diagnostic> {
    let whole = machine.whole(resource)?;
    let published = machine.for_pods(resource);
    let safe = match published {
        Some(amount) if chip.torus.is_none() => amount,
        // Where nothing is published, a core and a tenth of the memory are taken to be the system's.
        _ if resource == resources::CPU => whole.saturating_sub(1000),
        _ => whole / 10 * 9 / GIB * GIB,
    };
    if asks.value <= safe {
        return None;
    }
    let is_named = set.hardware.and_then(|hardware| hardware.machine.as_ref()).is_some_and(|own| own.span.is_written())
        || set.pod.accepted(&machine.platform.machine_label).next().is_some_and(|name| name.span.is_written())
            && !set.is_steered_by_hardware();
    let is_exact = published.is_some() && !machine.is_unconfirmed("allocatable");
    let amount = show(resource, asks.value);
    let name = &machine.name;
    let (code, message) = if asks.value > whole {
        (Code::MachineSize, format!("{amount} are more than the {} of a {name} machine", show(resource, whole)))
    } else if is_named && (is_exact || asks.value == whole) {
        (Code::MachineSize, format!("{amount} are more than pods can have of a {name} machine"))
    } else {
        (Code::MayWait, format!("{amount} are nearly all of the {} of a {name} machine", show(resource, whole)))
    };
    let why = if safe < whole { ", and the system needs some" } else { "" };
    let help = format!("this is for each node{why}: ask for {} or less", show(resource, safe));
    Some(Diagnostic::new(code, asks.span, message).help(help))
}

fn show(resource: &str, amount: u64) -> String {
    if resource.contains('/') { format!("{amount} of `{resource}`") } else { resources::describe(resource, amount) }
}

/// The place of what decides the machine.
fn decider(set: &PodSet<'_>, chip: &Chip) -> Span {
    if let Some(hardware) = set.hardware {
        return hardware.request.all_accelerators;
    }
    let mut keys = chip.label_keys().map(Text::as_str).chain([INSTANCE_TYPE_LABEL]);
    keys.find_map(|key| set.pod.accepted(key).next()).map_or(Span::NOWHERE, |label| label.span)
}

/// What none of the platform's machines can give.
fn on_any_machine(set: &PodSet<'_>, chip: &Chip, asked: Spanned<u64>) -> Option<Diagnostic> {
    if set.pool().is_some_and(|pool| pool.observed.is_some()) {
        return None;
    }
    let platform = set.platform()?;
    let machines = chip.machines.iter().filter(|machine| machine.platform == platform);
    let (code, most) = match lookup(&chip.most_per_node, platform.name()) {
        Some(&most) => (Code::ChipCount, most),
        None => (Code::MayWait, machines.clone().map(|machine| machine.chips).max()?),
    };
    if asked.value > most {
        let message = format!("no node of \"{platform}\" has more than {most} {} chips", chip.name);
        return Some(Diagnostic::new(code, asked.span, message).help(format!("use {most} or fewer in each pod")));
    }
    if code == Code::ChipCount {
        return None;
    }
    for (resource, asks) in set.pod.demands() {
        let most = machines.clone().map(|machine| machine.whole(resource).unwrap_or(u64::MAX)).max()?;
        if most < asks.value {
            let has = resources::describe(resource, most);
            let message =
                format!("no known machine of \"{platform}\" with {} has more than {has} of `{resource}`", chip.name);
            let help = format!("`accelc machines {}` lists them", chip.name);
            return Some(Diagnostic::new(Code::MayWait, asks.span, message).help(help));
        }
    }
    None
}
