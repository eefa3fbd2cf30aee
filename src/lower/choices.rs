//! The annotations that record what the user has chosen, so that `lint` does not object to it in the output.

use crate::base::text::Text;
use crate::kube::Pairs;
use crate::kube::names::{IGNORE_ANNOTATION, NETWORK_ANNOTATION};
use crate::plan::{Connection, Group, WorkloadObject};

pub fn of(object: WorkloadObject<'_>) -> Pairs {
    let mut annotations = Pairs::new();
    if let Some(name) = object.groups.iter().find_map(unseen_network) {
        annotations.push((NETWORK_ANNOTATION.into(), name));
    }
    annotations.extend(silenced(object.outline.silenced.clone()));
    annotations
}

pub fn silenced(mut rules: Vec<&'static str>) -> Option<(Text, Text)> {
    rules.sort_unstable();
    rules.dedup();
    (!rules.is_empty()).then(|| (IGNORE_ANNOTATION.into(), rules.join(",").into()))
}

/// The name of a network that was chosen, and that nothing in the pod shows.
fn unseen_network(group: &Group) -> Option<Text> {
    match &group.hardware.connection {
        Connection::Tcp if group.hardware.chip.is_sold_with_fabric => Some("tcp".into()),
        Connection::Fabric(fabric) if !group.pod.has_fast_network() => Some(fabric.name.clone()),
        _ => None,
    }
}
