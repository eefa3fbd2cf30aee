//! What the rules about pools share: a pod held against a node, as the scheduler does it.

use crate::base::source::Spanned;
use crate::catalog::Node;
use crate::kube::Pod;

pub fn meets_affinity(pod: &Pod, node: &Node) -> bool {
    let mut terms = pod.terms.iter();
    pod.terms.is_empty()
        || terms.any(|term| term.iter().all(|rule| node.may_have(&rule.key, |value| rule.allows(value))))
}

pub fn is_selected(pod: &Pod, node: &Node) -> bool {
    let mut labels = pod.node_selector.iter();
    labels.all(|pair| node.may_have(&pair.key, |value| value == Some(&pair.value.value))) && meets_affinity(pod, node)
}

/// Whether labels and taints let the pod on. Where only a declared pool's labels are known, they do not keep it off.
pub fn is_open_to(pod: &Pod, node: &Node) -> bool {
    !node.is_listed || (is_selected(pod, node) && node.taints.iter().all(|taint| pod.tolerates(taint)))
}

/// Each resource that the pod asks for, and how much of it.
pub fn demands(pod: &Pod) -> Vec<(&str, Spanned<u64>)> {
    // An inventory counts a driver's devices under its name.
    let claimed = pod.claims.iter().map(|claim| (claim.class.as_str(), Spanned::nowhere(claim.count)));
    pod.demands().into_iter().chain(claimed).collect()
}
