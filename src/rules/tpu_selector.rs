use std::sync::Arc;

use super::{Check, Findings, Rule, Surroundings, slice};
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, or_list, shown};
use crate::catalog::Chip;
use crate::kube::names::{TPU_ACCELERATOR_LABEL, TPU_TOPOLOGY_LABEL};
use crate::plan::{Language, PodSet, PodTemplate, Queueing};

pub static RULE: Rule = Rule {
    name: "tpu-selector",
    doc: "GKE gives TPUs only to a pod that selects their generation and the slice's topology by label.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "v5e-4", image = "example.com/a:1"
  node_selector = { «"cloud.google.com/gke-tpu-topology" = null|» }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  nodeSelector:
    cloud.google.com/gke-tpu-accelerator: «v5e-4|tpu-v5-lite-podslice»
    cloud.google.com/gke-tpu-topology: 2x2
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {google.com/tpu: 4}}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(device) = set.chip_devices().next() else { return };
    if !slice::must_select_slice(set) {
        return;
    }
    // A chip of the user's own may be selected by other labels.
    if set.hardware.is_some_and(|hardware| lookup(&hardware.chip.node_selector, TPU_ACCELERATOR_LABEL).is_none()) {
        return;
    }
    for (key, example) in [(TPU_ACCELERATOR_LABEL, "tpu-v5-lite-podslice"), (TPU_TOPOLOGY_LABEL, "2x2")] {
        if set.pod.accepted(key).next().is_none() {
            let selector = set.written.as_ref().and_then(|written| written.spec.as_map()?.get("nodeSelector"));
            let span = selector.map_or(device.resource.span, |selector| selector.key.or(device.resource.span));
            if is_queued(set) {
                let message =
                    format!("this pod does not select `{key}`, and whether its Kueue flavor does is not checked");
                found.push(Diagnostic::new(Code::Unchecked, span, message));
                continue;
            }
            let help = set
                .wording
                .choose("do not set it to null", format!("add it to `nodeSelector`, with a value such as {example}"));
            found
                .push(Diagnostic::new(Code::Selector, span, format!("a pod with TPUs must select `{key}`")).help(help));
        }
    }
    if let Some(label) = slice::plain_label(set, TPU_ACCELERATOR_LABEL)
        && !label.starts_with("tpu-v3")
        && (set.chip().is_none() || !set.is_steered_by_hardware())
    {
        let chips = around.catalog.chips(around.module);
        if !chips.iter().any(|chip| chip.label_values(TPU_ACCELERATOR_LABEL).any(|known| *known == label.value)) {
            found.push(wrong_label(label, &chips));
        }
    }
}

/// Kueue adds its flavor's labels to what a pod selects.
fn is_queued(set: &PodSet<'_>) -> bool {
    set.written.as_ref().and_then(PodTemplate::queue).is_some()
        || set.running.is_some_and(|running| running.queue_of(Queueing::Kueue).is_some())
}

fn wrong_label(label: &Spanned<Text>, chips: &[Arc<Chip>]) -> Diagnostic {
    let generation = label
        .rsplit_once('-')
        .filter(|(_, size)| size.parse::<u64>().is_ok())
        .map_or(label.as_str(), |(generation, _)| generation);
    let mut meant = chips
        .iter()
        .filter(|chip| chip.is_called(generation) || chip.machines.iter().any(|machine| machine.name == label.value));
    let error =
        Diagnostic::new(Code::Selector, label.span, format!("no node has the TPU accelerator label {}", shown(label)));
    error.help(match meant.find_map(label_of) {
        Some(right) => format!(
            "the label names the generation, not the slice: write {right}, and give the slice's shape as the topology"
        ),
        None => format!("use {}", or_list(chips.iter().filter_map(label_of))),
    })
}

fn label_of(chip: &Arc<Chip>) -> Option<&Text> {
    lookup(&chip.node_selector, TPU_ACCELERATOR_LABEL)
}
