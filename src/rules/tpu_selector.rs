use std::sync::Arc;

use super::{Findings, Rule, Surroundings, slice};
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, or_list, shown};
use crate::catalog::Chip;
use crate::kube::names::{TPU_ACCELERATOR_LABEL, TPU_TOPOLOGY_LABEL};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "tpu-selector",
    doc: "GKE gives TPUs only to a pod that selects their generation and the slice's topology by label.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: Some(Language::Accel),
    check,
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
    let Some(device) = set.chip_devices().next().filter(|_| slice::must_select_slice(set)) else { return };
    // A chip of the user's own may be selected by other labels.
    if set.hardware().is_some_and(|hardware| lookup(&hardware.chip.node_selector, TPU_ACCELERATOR_LABEL).is_none()) {
        return;
    }
    for (key, example) in [(TPU_ACCELERATOR_LABEL, "tpu-v5-lite-podslice"), (TPU_TOPOLOGY_LABEL, "2x2")] {
        if set.pod.accepted(key).next().is_none() {
            let selector = set.written.as_ref().and_then(|written| written.spec.as_map()?.get("nodeSelector"));
            let span = selector.filter(|_| set.planned.is_none()).map_or(device.resource.span, |selector| selector.key);
            let help = set.either(
                "do not set it to null".into(),
                format!("add it to `nodeSelector`, with a value such as {example}"),
            );
            found
                .push(Diagnostic::new(Code::Selector, span, format!("a pod with TPUs must select `{key}`")).help(help));
        }
    }
    let label = slice::plain_label(set, TPU_ACCELERATOR_LABEL).filter(|label| !label.starts_with("tpu-v3"));
    if let Some(label) = label.filter(|_| set.chip().is_none()) {
        found.push(wrong_label(label, &around.catalog.chips(around.module)));
    }
}

fn wrong_label(label: &Spanned<Text>, chips: &[Arc<Chip>]) -> Diagnostic {
    let label_of = |chip: &Arc<Chip>| lookup(&chip.node_selector, TPU_ACCELERATOR_LABEL).cloned();
    let generation = label
        .rsplit_once('-')
        .filter(|(_, size)| size.parse::<u64>().is_ok())
        .map_or(label.as_str(), |(generation, _)| generation);
    let is_meant = |chip: &&Arc<Chip>| {
        chip.is_called(generation) || chip.machines.iter().any(|machine| machine.name == label.value)
    };
    let error =
        Diagnostic::new(Code::Selector, label.span, format!("no node has the TPU accelerator label {}", shown(label)));
    error.help(match chips.iter().filter(is_meant).find_map(label_of) {
        Some(right) => format!(
            "the label names the generation, not the slice: write {right}, and give the slice's shape as the topology"
        ),
        None => format!("use {}", or_list(chips.iter().filter_map(label_of))),
    })
}
