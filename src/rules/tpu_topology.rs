use super::slice::OnSlice;
use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{count, or_list, shown};
use crate::base::units::Topology;
use crate::catalog::Torus;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "tpu-topology",
    doc: "Each generation of TPUs has a fixed list of slices, and a pod asks for all the chips of one of its slice's \
        hosts.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "v5e-16", image = "example.com/a:1"
  node_selector = { "cloud.google.com/gke-tpu-topology" = "«3x3|4x4»" }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  nodeSelector:
    cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice
    cloud.google.com/gke-tpu-topology: «3x3|2x2»
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {google.com/tpu: 4}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(slice) = OnSlice::in_doubt(set) else { return found.extend(above_every_host(set)) };
    if slice.shape().is_some() {
        return;
    }
    let OnSlice { chip, torus, label, asked } = slice;
    found.push(match (Topology::parse(label), slice.topology()) {
        (None, _) => Diagnostic::new(Code::Topology, label.span, format!("{} is no topology", shown(label)))
            .help("topologies look like 4x4 or 2x2x4"),
        (Some(topology), None) => torus.illegal_topology(chip, Spanned::new(topology, label.span)),
        (_, Some(topology)) => {
            let sizes = or_list(Torus::forms(chip, topology).map(|form| form.chips_per_node));
            let whole = if asked.value == topology.chips() { ", not those of the whole slice" } else { "" };
            let message = format!("no host of a {topology} slice has {}", count(asked.value, "chip"));
            let error = Diagnostic::new(Code::ChipCount, asked.span, message).label(label.span, "the slice");
            error.help(format!("a pod asks for all the chips of one host{whole}: write {sizes}"))
        }
    });
}

/// What is wrong whichever slice the pod gets.
fn above_every_host(set: &PodSet<'_>) -> Option<Diagnostic> {
    const MOST_ON_A_HOST: u64 = 8;
    set.chips.as_ref().filter(|chips| chips.family.torus.is_some())?;
    let resolved = set.hardware.map_or(0, |hardware| hardware.shape.chips_per_node);
    let asked = set.asked().filter(|asked| asked.value > MOST_ON_A_HOST.max(resolved))?;
    let error = Diagnostic::new(Code::ChipCount, asked.span, format!("no TPU host has {} chips", asked.value));
    Some(error.help("a pod asks for all the chips of one host, which most often are 4"))
}
