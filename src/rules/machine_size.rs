use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::units::GIB;
use crate::catalog::Identified;
use crate::kube::resources;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "machine-size",
    doc: "A pod that asks for more cores or memory than its machine has stays Pending.",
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
    let Some(machine) = chip.machine(asked.value) else { return };
    let label = chip.label_keys().find_map(|key| set.pod.accepted(key).next());
    let decider = set.hardware().map(|hardware| hardware.request.all_accelerators).or(label.map(|label| label.span));
    // What the system keeps for itself is not published; a core and a tenth of the memory are estimates.
    let of_cpu = machine.millicores.map(|has| (resources::CPU, has, has.saturating_sub(1000)));
    let of_memory = machine.memory.map(|has| (resources::MEMORY, has, has / 10 * 9 / GIB * GIB));
    for (resource, has, safe) in of_cpu.into_iter().chain(of_memory) {
        let asks = set.pod.demand(resource);
        if asks.value <= safe || set.pool().is_some_and(|pool| pool.most(resource).is_some()) {
            continue;
        }
        let (code, verdict) =
            if asks.value > has { (Code::MachineSize, "more than") } else { (Code::MayWait, "nearly all of") };
        let show = |amount: u64| resources::describe(resource, amount);
        let message = format!("{} are {verdict} the {} of a {} machine", show(asks.value), show(has), machine.name);
        let help = format!("this is for each node, and the system needs some: ask for {} or less", show(safe));
        found.push(
            Diagnostic::new(code, asks.span, message)
                .label(decider.unwrap_or_default(), "this decides the machine")
                .help(help),
        );
    }
}
