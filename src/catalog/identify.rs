//! The way back: which chip a resource and some node labels mean. Inventories and existing manifests need it.

use std::sync::Arc;

use super::{Chip, Platform, Share};
use crate::base::text::Text;
use crate::kube::Pod;
use crate::kube::names::{GKE_PARTITION_LABEL, INSTANCE_TYPE_LABEL};

#[derive(Debug, Clone)]
pub struct Identified {
    pub chip: Arc<Chip>,
    pub share: Option<Share>,
    /// The labels that told it.
    pub keys: Vec<Text>,
    /// The platform that those labels belong to.
    pub platform: Option<Platform>,
}

/// The chips that agree best with the labels. Several mean that the labels do not tell; none, an unknown resource.
///
/// `values` gives what a label may be, and nothing for one that is absent.
pub fn identify(chips: &[Arc<Chip>], resource: &str, values: &dyn Fn(&str) -> Vec<Text>) -> Vec<Identified> {
    let mut found: Vec<Identified> = chips.iter().filter_map(|chip| agreement(chip, resource, values)).collect();
    // More labels tell more, and of two chips that take the same labels, the one that takes fewer others is meant.
    let exactness = |candidate: &Identified| {
        let takes = |key: &Text| candidate.chip.label_values(key).cloned().collect::<Vec<_>>();
        let takes_all =
            candidate.keys.iter().all(|key| values(key).iter().all(|value| takes(key).contains(&model_of(value))));
        let breadth: usize = candidate.keys.iter().map(|key| takes(key).len()).sum();
        (candidate.keys.len(), takes_all, std::cmp::Reverse(if takes_all { breadth } else { 0 }))
    };
    if found.len() > 1 {
        let best = found.iter().map(exactness).max();
        found.retain(|candidate| Some(exactness(candidate)) == best);
    }
    // Labels that do not tell a family's members apart mean the family.
    match found.iter().find(|family| found.iter().all(|member| member.chip.is_a(&family.chip))) {
        Some(family) => vec![family.clone()],
        None => found,
    }
}

/// The chips of a resource that agree best with what a pod selects.
pub fn candidates(pod: &Pod, chips: &[Arc<Chip>], resource: &str) -> Vec<Identified> {
    identify(chips, resource, &|key| pod.accepted(key).map(|value| value.value.clone()).collect())
}

fn agreement(chip: &Arc<Chip>, resource: &str, values: &dyn Fn(&str) -> Vec<Text>) -> Option<Identified> {
    let mut share = chip.shares.iter().find(|share| share.resource == resource);
    if chip.resource != resource && share.is_none() {
        return None;
    }
    let mut keys = Vec::new();
    for (key, wanted) in chip.node_selector.iter().chain(&chip.node_hints) {
        match values(key) {
            given if given.contains(wanted) => keys.push(key.clone()),
            given if given.is_empty() => {}
            _ => return None,
        }
    }

    let holds = |(key, wanted): &(Text, Vec<Text>)| values(key).iter().any(|value| wanted.contains(&model_of(value)));
    let mut terms =
        chip.node_labels.iter().flat_map(|(platform, terms)| terms.iter().map(move |term| (platform, term)));
    let term = terms.find(|(_, term)| term.iter().all(holds));
    // A plain node group has no label for the model, but every node has its machine type.
    let mut model_keys = chip.label_keys().filter(|key| *key != INSTANCE_TYPE_LABEL);
    let has_other_label = model_keys.any(|key| !keys.contains(key) && !values(key).is_empty());
    let mut machine = None;
    if term.is_none() && !has_other_label {
        machine = chip.machines.iter().find(|machine| values(&machine.platform.machine_label).contains(&machine.name));
    }
    keys.extend(machine.map(|machine| machine.platform.machine_label.clone()));
    let is_hinted = chip.node_hints.iter().any(|(key, _)| keys.contains(key));
    let is_open = !keys.is_empty() && chip.label_keys().all(|key| keys.contains(key) || values(key).is_empty());
    if term.is_none() && !chip.node_labels.is_empty() && !is_hinted && !is_open && machine.is_none() {
        return None;
    }
    keys.extend(term.iter().flat_map(|(_, term)| term.iter().map(|(key, _)| key.clone())));
    let partitions = values(GKE_PARTITION_LABEL);
    let products: Vec<Text> = keys.iter().flat_map(|key| values(key)).collect();
    let is_named = |share: &&Share| {
        partitions.contains(&share.name)
            || products.iter().any(|product| product.ends_with(&format!("-MIG-{}", share.name)))
    };
    share = share.or_else(|| chip.shares.iter().find(is_named));
    Some(Identified {
        chip: chip.clone(),
        share: share.cloned(),
        keys,
        platform: term.map(|(platform, _)| *platform).or(machine.map(|machine| machine.platform)),
    })
}

/// NVIDIA's product label gains a suffix when the GPU is split or time-sliced.
fn model_of(label: &Text) -> Text {
    Text::new(label.split("-MIG-").next().unwrap_or(label).trim_end_matches("-SHARED"))
}

/// The chip that a Slurm site means by a gres type or some features, such as `nvidia_a100-sxm4-80gb`.
pub fn chip_of_words<'c, 'w>(chips: &'c [Arc<Chip>], words: impl Iterator<Item = &'w str>) -> Option<&'c Arc<Chip>> {
    let parts: Vec<&str> = words.flat_map(|word| word.split(['_', '-', ':', '&'])).take(64).collect();
    // A MIG profile, such as 1g.10gb, is no whole chip.
    if parts.iter().any(|part| part.contains("g.")) {
        return None;
    }
    let named = |name: &str| chips.iter().find(|chip| !chip.is_cpu() && chip.memory.is_some() && chip.is_called(name));
    for length in [3, 2, 1] {
        for start in parts.windows(length).map(|window| window.concat()) {
            let exact = parts.iter().flat_map(|part| [format!("{start}{part}"), format!("{start}{part}b")]);
            if let Some(chip) = exact.filter_map(|name| named(&name)).next().or(named(&start)) {
                return Some(chip);
            }
        }
    }
    None
}

/// The chips that a gres type such as `a100` may mean, which differ in their memory. The least comes first.
pub fn sizes_of<'c>(chips: &'c [Arc<Chip>], model: &str) -> Vec<&'c Arc<Chip>> {
    let is_one = |chip: &&Arc<Chip>| {
        let family = chip.name.rsplit_once('-').filter(|(_, size)| size.ends_with("gb"));
        family.is_some_and(|(family, _)| model.split(['_', '-']).any(|part| part.eq_ignore_ascii_case(family)))
    };
    let mut all: Vec<_> = chips.iter().filter(is_one).collect();
    all.sort_by_key(|chip| chip.memory);
    all
}
