use super::{Findings, Rule, Surroundings};
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, count};
use crate::base::units::GIB;
use crate::catalog::{Chip, Identified};
use crate::kube::names::INSTANCE_TYPE_LABEL;
use crate::kube::{Pair, resources};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "machine-size",
    doc: "A pod that asks for more chips, cores, memory or network devices than its machine has stays Pending.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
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
    let (Some(Identified { chip, .. }), Some(asked)) = (set.chip(), set.asked()) else { return };
    let decider = || {
        let mut keys = chip.label_keys().map(Text::as_str).chain([INSTANCE_TYPE_LABEL]);
        let label = keys.find_map(|key| set.pod.accepted(key).next()).map(|label| label.span);
        set.hardware().map(|hardware| hardware.request.all_accelerators).or(label)
    };
    let Some(machine) = set.machine() else { return found.extend(on_any_machine(set, chip, asked)) };
    if asked.value > machine.chips && set.hardware().is_none_or(|hardware| hardware.shape.chips_per_node != asked.value)
    {
        let message = format!("a {} machine has {}, not {}", machine.name, count(machine.chips, "chip"), asked.value);
        found.push(
            Diagnostic::new(Code::ChipCount, asked.span, message).help("ask for fewer, or select a larger machine"),
        );
    }
    let of_containers =
        set.pod.all_containers().flat_map(|container| container.requests.iter().chain(&container.limits));
    let is_limited = |request: &Pair| machine.whole(&request.key).is_some();
    if !of_containers.chain(&set.pod.requests).any(is_limited) {
        return;
    }
    let is_named =
        set.hardware().and_then(|hardware| hardware.machine.as_ref()).is_some_and(|machine| machine.span.is_written());
    for (resource, asks) in set.pod.demands() {
        let Some(whole) = machine.whole(resource) else { continue };
        // Where nothing is published, a core and a tenth of the memory are taken to be the system's.
        let guess = if resource == resources::CPU { whole.saturating_sub(1000) } else { whole / 10 * 9 / GIB * GIB };
        let safe = machine.for_pods(resource).filter(|_| chip.torus.is_none()).unwrap_or(guess);
        if asks.value <= safe || set.pool().is_some_and(|pool| pool.most(resource).is_some()) {
            continue;
        }
        let is_exact = machine.for_pods(resource).is_some() && !machine.is_unconfirmed("allocatable");
        let is_certain = asks.value > whole || (is_named && (is_exact || asks.value == whole));
        let show = |amount: u64| {
            if resource.contains('/') {
                format!("{amount} of `{resource}`")
            } else {
                resources::describe(resource, amount)
            }
        };
        let message = match (asks.value > whole, is_certain) {
            (true, _) => {
                format!("{} are more than the {} of a {} machine", show(asks.value), show(whole), machine.name)
            }
            (_, true) => format!("{} are more than pods can have of a {} machine", show(asks.value), machine.name),
            (_, false) => {
                format!("{} are nearly all of the {} of a {} machine", show(asks.value), show(whole), machine.name)
            }
        };
        let why = if safe < whole { ", and the system needs some" } else { "" };
        let finding = Diagnostic::new(if is_certain { Code::MachineSize } else { Code::MayWait }, asks.span, message);
        found.push(
            finding
                .label(decider().unwrap_or_default(), "this decides the machine")
                .help(format!("this is for each node{why}: ask for {} or less", show(safe))),
        );
    }
}

/// What none of the platform's machines can give.
fn on_any_machine(set: &PodSet<'_>, chip: &Chip, asked: Spanned<u64>) -> Option<Diagnostic> {
    let platform = set.platform().filter(|_| set.pool().is_none_or(|pool| pool.observed.is_none()))?;
    let too_many = |code, most: u64| {
        let message = format!("no node of \"{platform}\" has more than {most} {} chips", chip.name);
        (asked.value > most)
            .then(|| Diagnostic::new(code, asked.span, message).help(format!("use {most} or fewer in each pod")))
    };
    if let Some(&most) = lookup(&chip.most_per_node, platform.name()) {
        return too_many(Code::ChipCount, most);
    }
    let machines = chip.machines.iter().filter(|machine| machine.platform == platform);
    if let Some(finding) = too_many(Code::MayWait, machines.clone().map(|machine| machine.chips).max()?) {
        return Some(finding);
    }
    set.pod.demands().into_iter().find_map(|(resource, asks)| {
        let most = machines
            .clone()
            .map(|machine| machine.whole(resource).unwrap_or(u64::MAX))
            .max()
            .filter(|&most| most < asks.value)?;
        let message = format!(
            "no known machine of \"{platform}\" with {} has more than {} of `{resource}`",
            chip.name,
            resources::describe(resource, most)
        );
        Some(
            Diagnostic::new(Code::MayWait, asks.span, message)
                .help(format!("`accelc machines {}` lists them", chip.name)),
        )
    })
}
