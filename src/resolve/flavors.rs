//! Keeps a pod that waits in Kueue off the flavors of other pools.
//!
//! Kueue holds a flavor against only those of a pod's constraints whose keys that flavor has, and then adds the
//! flavor's labels to the pod. So a flavor that has none of the pod's keys suits any pod, which then stays Pending.

use indexmap::IndexSet;

use crate::base::data::lookup;
use crate::base::text::Text;
use crate::catalog::Cluster;
use crate::kube::names::is_selected_for_hardware;
use crate::kube::{Pod, Relation, Requirement};
use crate::plan::{Hardware, Queueing, Workload};

/// This looks at every pool, so it is done only for the place that was chosen.
pub fn rule_out_others(workload: &mut Workload) {
    let Some(cluster) = &workload.outline.cluster else { return };
    if workload.running.queue_of(Queueing::Kueue).is_none() || cluster.queues.is_empty() {
        return;
    }
    for group in &mut workload.groups {
        // MindSpore's scheduler runs on the workers' nodes, and a kind's own driver on any.
        let has_own_driver = group.kind().is_some_and(|kind| kind.driver.is_some());
        for (key, value) in labels_to_avoid(&group.pod, &group.hardware, cluster) {
            let requirement = Requirement::new(key, Relation::NotIn, vec![value]);
            group.pod.require(&requirement);
            if let Some(worker) = &mut group.worker {
                worker.require(&requirement);
            }
            if !has_own_driver && let Some(scheduler) = &mut group.driver {
                scheduler.require(&requirement);
            }
        }
    }
}

fn labels_to_avoid(pod: &Pod, hardware: &Hardware, cluster: &Cluster) -> IndexSet<(Text, Text)> {
    let mut avoided = IndexSet::new();
    let Some(own) = &hardware.pool else { return avoided };
    let own_labels = own.flavor_labels(cluster, hardware.share.as_ref(), true);
    for other in cluster.pools.iter().filter(|other| other.name != own.name && !other.is_queued_resource) {
        if other.selector(cluster, other.share.as_ref()).resource != hardware.resource {
            continue;
        }
        let labels = other.flavor_labels(cluster, other.share.as_ref(), true);
        if !suits(pod, &labels) || labels.iter().any(|label| avoided.contains(label)) {
            continue;
        }
        // Of the labels that tell the two apart, one about hardware is the least likely to be on our own nodes too.
        let telling = labels.into_iter().filter(|(key, value)| {
            lookup(&own_labels, key) != Some(value) && pod.accepted(key).all(|accepted| accepted.value != *value)
        });
        avoided.extend(telling.min_by_key(|(key, _)| !is_selected_for_hardware(key)));
    }
    avoided
}

/// Whether Kueue would give the pod a flavor with these labels.
fn suits(pod: &Pod, labels: &[(Text, Text)]) -> bool {
    let mut selected = pod.node_selector.iter();
    selected.all(|pair| lookup(labels, &pair.key).is_none_or(|value| *value == pair.value.value))
        && (pod.terms.is_empty() || pod.terms.iter().any(|term| allows(term, labels)))
}

fn allows(term: &[Requirement], labels: &[(Text, Text)]) -> bool {
    term.iter().all(|rule| lookup(labels, &rule.key).is_none_or(|value| rule.allows(Some(value))))
}
