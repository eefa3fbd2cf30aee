//! The way back: which chip a resource and some node labels mean. Inventories and existing manifests need it.

use std::sync::Arc;

use super::{Chip, Platform, Share};
use crate::base::text::Text;
use crate::kube::names::GKE_PARTITION_LABEL;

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
    let most = found.iter().map(|candidate| candidate.keys.len()).max().unwrap_or(0);
    found.retain(|candidate| candidate.keys.len() == most);
    // Labels that do not tell a family's members apart mean the family.
    match found.iter().find(|family| found.iter().all(|member| member.chip.is_a(&family.chip))) {
        Some(family) => vec![family.clone()],
        None => found,
    }
}

fn agreement(chip: &Arc<Chip>, resource: &str, values: &dyn Fn(&str) -> Vec<Text>) -> Option<Identified> {
    let mut share = chip.shares.iter().find(|share| share.resource == resource);
    if chip.resource != resource && share.is_none() {
        return None;
    }
    let mut keys = Vec::new();
    for (key, wanted) in &chip.node_selector {
        match values(key) {
            given if given.contains(wanted) => keys.push(key.clone()),
            given if given.is_empty() => {}
            _ => return None,
        }
    }
    // NVIDIA's product label gains a suffix when the GPU is split or time-sliced.
    let model = |value: &Text| Text::new(value.split("-MIG-").next().unwrap_or(value).trim_end_matches("-SHARED"));
    let holds = |(key, wanted): &(Text, Vec<Text>)| values(key).iter().any(|value| wanted.contains(&model(value)));
    let mut terms =
        chip.node_labels.iter().flat_map(|(platform, terms)| terms.iter().map(move |term| (platform, term)));
    let term = terms.find(|(_, term)| term.iter().all(holds));
    if term.is_none() && !chip.node_labels.is_empty() {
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
    Some(Identified { chip: chip.clone(), share: share.cloned(), keys, platform: term.map(|(platform, _)| *platform) })
}
