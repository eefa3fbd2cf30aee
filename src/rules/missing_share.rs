use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, or_list, shown};
use crate::catalog::{Chip, Identified, candidates};
use crate::kube::Device;
use crate::kube::names::GKE_PARTITION_LABEL;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "missing-share",
    doc: "Each model of GPU has MIG profiles of its own, and some have none. A pod that selects one model and asks for \
        another's profile stays Pending.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {nvidia.com/mig-«1g.5gb|1g.10gb»: 1}}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    if !set.is_whole || set.hardware.is_some_and(|hardware| hardware.share.is_some()) {
        return;
    }
    for device in set.pod.devices() {
        let is_whole_chip = set.hardware.is_some_and(|hardware| hardware.chip.resource == device.resource.value);
        if is_whole_chip && set.pod.accepted(GKE_PARTITION_LABEL).next().is_none() {
            continue;
        }
        let chips = around.catalog.chips(around.module);
        let Some((family, name)) = chips.iter().find_map(|chip| Some((chip, asked_share(set, &device, chip)?))) else {
            continue;
        };
        let selected = candidates(&set.pod, &chips, &family.resource);
        let [Identified { chip, .. }] = selected.as_slice() else { continue };
        // A profile's name may have more around it, as in `1g.10gb.me` and `1c.3g.40gb`.
        let has_it = chip.shares.iter().any(|share| name.contains(share.name.as_str()));
        if has_it || chip.is_variant || set.is_open(&name) {
            continue;
        }
        let kind = family.share_kind.as_deref().unwrap_or("share");
        let message = format!("the selected {} is not known to have the {kind} {}", chip.name, shown(&name));
        let help = match chip.shares.as_slice() {
            [] => "ask for a whole chip, or select a model that can be split".into(),
            shares => format!("use {}", or_list(shares.iter().map(|share| &share.name))),
        };
        found.push(Diagnostic::new(Code::MayWait, name.span, message).help(help));
    }
}

/// The name of the share that a device asks for, if it is written as those of this chip are.
fn asked_share(set: &PodSet<'_>, device: &Device<'_>, chip: &Chip) -> Option<Spanned<Text>> {
    let example = chip.shares.first()?;
    let start = example.resource.strip_suffix(example.name.as_str())?;
    if device.resource.value == chip.resource {
        return set.pod.accepted(GKE_PARTITION_LABEL).next().cloned();
    }
    Some(Spanned::new(device.resource.strip_prefix(start)?.into(), device.resource.span))
}
