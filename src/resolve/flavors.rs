//! Keeps a pod that waits in Kueue off the flavors of other pools.
//!
//! Kueue holds a flavor against only those of a pod's constraints whose keys that flavor has, and then adds the
//! flavor's labels to the pod. So a flavor that has none of the pod's keys suits any pod, which then stays Pending.

use crate::base::data::lookup;
use crate::base::text::Text;
use crate::kube::names::is_selected_for_hardware;
use crate::kube::{Pair, Pod, Relation, Requirement};
use crate::plan::Context;

pub fn rule_out_others(pod: &mut Pod, Context { workload, hardware, .. }: &Context<'_>) {
    let (Some(cluster), Some(own)) = (&workload.cluster, &hardware.pool) else { return };
    if workload.kueue_queue().is_none() || cluster.queues.is_empty() {
        return;
    }
    let own_labels = own.flavor_labels(cluster, hardware.share.as_ref(), true);
    for other in cluster.pools.iter().filter(|other| other.name != own.name && !other.is_queued_resource) {
        if other.selector(cluster, other.share.as_ref()).resource != hardware.resource {
            continue;
        }
        let labels = other.flavor_labels(cluster, other.share.as_ref(), true);
        // Of the labels that tell the two apart, one about hardware is the least likely to be on our own nodes too.
        let telling = labels.iter().filter(|(key, value)| {
            lookup(&own_labels, key) != Some(value) && pod.accepted(key).all(|accepted| accepted.value != *value)
        });
        let telling = telling.min_by_key(|(key, _)| !is_selected_for_hardware(key));
        if let Some((key, value)) = telling.filter(|_| suits(pod, &labels)) {
            pod.require(&Requirement::new(key.clone(), Relation::NotIn, vec![value.clone()]));
        }
    }
}

/// Whether Kueue would give the pod a flavor with these labels.
fn suits(pod: &Pod, labels: &[(Text, Text)]) -> bool {
    let agrees = |pair: &Pair| lookup(labels, &pair.key).is_none_or(|value| *value == pair.value.value);
    let holds = |rule: &Requirement| lookup(labels, &rule.key).is_none_or(|value| rule.allows(Some(value)));
    pod.node_selector.iter().all(agrees)
        && (pod.terms.is_empty() || pod.terms.iter().any(|term| term.iter().all(holds)))
}
