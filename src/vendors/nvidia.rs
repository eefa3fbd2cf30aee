//! NVIDIA's GPUs.

use crate::base::data::map;
use crate::base::text::text;
use crate::catalog::Habits;
use crate::kube::{Claim, Companion, Needs};
use crate::plan::{Connection, Context, Usage, Vendor};

pub static VENDOR: Vendor = Vendor {
    name: "nvidia",
    habits: Habits { labels_its_shares: true, comes_with_gke: true, shares_cache_with_cpu: true },
    needs,
    ..Vendor::PLAIN
};

const CHANNEL_CLASS: &str = "compute-domain-default-channel.nvidia.com";
const DOMAIN_LABEL: &str = "accelc/domain";

/// Where NVLink joins nodes, the pods may use it only through a ComputeDomain.
fn needs(Context { outline, owner, hardware, roles, .. }: &Context<'_>) -> Option<Needs> {
    let rack = hardware.chip.linked_nodes?;
    let kind = owner.as_ref()?.kind;
    if matches!(hardware.connection, Connection::Alone) {
        return None;
    }
    let nodes: u64 = roles.iter().filter(|(chip, _)| chip.linked_nodes.is_some()).map(|(_, shape)| shape.nodes).sum();
    // A domain cannot be changed, so its size is in its name. A service's pods come and go, for which the size is 0.
    let size = if kind.usage == Usage::Service { 0 } else { nodes };
    let name = text!("{}-nvlink-{size}", outline.object_name);
    let fields = map! { "nodes" => size, "channel" => &name };
    let mut needs = Needs {
        claims: vec![Claim {
            template: Some(name.clone()),
            ..Claim::of_class("nvlink".into(), CHANNEL_CLASS.into(), 0)
        }],
        objects: vec![Companion {
            kind: "ComputeDomain",
            name,
            labels: Vec::new(),
            template: "compute-domain",
            fields,
        }],
        ..Needs::default()
    };
    // The sides of a service come and go apart from each other, so only each replica's own nodes stay together.
    let together = if kind.usage == Usage::Service { hardware.shape.nodes } else { nodes };
    if (2..=rack).contains(&together) {
        needs.on_pod.labels.push((DOMAIN_LABEL.into(), outline.object_name.clone()));
        needs.together.push(map! {
            "topologyKey" => "nvidia.com/gpu.clique",
            "labelSelector" => map! { "matchLabels" => map! { DOMAIN_LABEL => &outline.object_name } },
            "matchLabelKeys" => kind.rendezvous.replica_label.map(|label| vec![label]),
        });
    }
    Some(needs)
}
