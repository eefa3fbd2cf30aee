use super::{Check, Findings, Rule, Surroundings, nodes};
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::catalog::Node;
use crate::kube::{Pair, Pod, resources};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "pending",
    doc: "With `--inventory`, this says why a pod of a manifest would stay Pending: for each pool, the label, the \
        taint or the resource that is short.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
# accelc lint --inventory nodes.json, whose nodes have the taint `team`
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  tolerations: [«|{key: team, operator: Exists}»]
  containers: [{name: a, image: example.com/a:1}]"#;

const MOST_LISTED: usize = 12;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let pod = &*set.pod;
    // A pod that has a pool is held against that by the rules about pools.
    if set.pool().is_some() || pod.node_selector.iter().any(|label| set.is_open(&label.value)) {
        return;
    }
    let mut reasons = Vec::new();
    let mut room = 0;
    for pool in around.inventoried.iter().flat_map(|cluster| &cluster.pools) {
        let mut obstacles = Vec::new();
        for node in &pool.nodes() {
            match obstacle(pod, node) {
                Some(obstacle) => obstacles.push(obstacle),
                None => room += room_on(pod, node),
            }
        }
        reasons.extend(obstacles.into_iter().max_by_key(|obstacle| obstacle.nearness).map(|nearest| (pool, nearest)));
    }
    reasons.sort_by_key(|(_, obstacle)| std::cmp::Reverse(obstacle.nearness));
    if room == 0 {
        let mut each = reasons.iter().map(|(pool, obstacle)| format!("pool `{}` {}", pool.name, obstacle.text));
        let Some(nearest) = each.next() else { return };
        let error =
            Diagnostic::new(Code::FitsNowhere, reasons[0].1.span, format!("this pod would stay Pending: {nearest}"));
        let others: Vec<String> = each.take(MOST_LISTED).collect();
        found.push(if others.is_empty() { error } else { error.help(others.join("; ")) });
    } else if let Some(peers) = set.peers.filter(|peers| peers.value > room) {
        let message =
            format!("the cluster has room for {room} of these {} pods, so the rest would stay Pending", peers.value);
        found.push(Diagnostic::new(Code::FitsNowhere, peers.span, message));
    } else if set.pods_of_role() > room {
        let chips = set.chips.as_ref().map(|chips| format!(" with `{}`", chips.resource)).unwrap_or_default();
        let message = format!(
            "the cluster has room for {room} of the {} pods{chips} of these replicas, so the rest would stay Pending",
            set.pods_of_role()
        );
        found.push(
            Diagnostic::new(Code::MayWait, set.size(), message).help("run fewer replicas, or ask for less in each"),
        );
    }
}

/// How many such pods a node holds.
fn room_on(pod: &Pod, node: &Node) -> u64 {
    const UNLIMITED: u64 = u32::MAX as u64;
    if !node.is_listed {
        return UNLIMITED;
    }
    let demands = nodes::demands(pod);
    let times = demands.iter().filter_map(|(resource, asks)| node.allocatable(resource)?.checked_div(asks.value));
    times.min().unwrap_or(UNLIMITED)
}

struct Obstacle {
    span: Span,
    text: String,
    /// The later a node fails, the more likely it is the one that was meant.
    nearness: u8,
}

fn obstacle(pod: &Pod, node: &Node) -> Option<Obstacle> {
    let demands = nodes::demands(pod);
    for (resource, asks) in &demands {
        if asks.value > 0 && node.allocatable(resource) == Some(0) {
            return Some(Obstacle { nearness: 0, span: asks.span, text: format!("has no `{resource}`") });
        }
    }
    for Pair { key, value } in &pod.node_selector {
        if !node.may_have(key, |own| own == Some(&value.value)) {
            let text = match lookup(&node.labels, key) {
                Some(own) => format!("has {}={own}, not {}", key.value, value.value),
                None => format!("lacks the label `{}`", key.value),
            };
            return Some(Obstacle { nearness: 1, span: value.span, text });
        }
    }
    if let Some(rule) = pod.terms.iter().flatten().next()
        && !nodes::meets_affinity(pod, node)
    {
        let text = format!("does not meet its affinity for `{}`", rule.key.value);
        return Some(Obstacle { nearness: 1, span: rule.key.span, text });
    }
    for taint in &node.taints {
        let key = taint.get("key").text().unwrap_or_default();
        // GKE and other clouds add the toleration for a device that a pod asks for.
        if !pod.tolerates(taint) && demands.iter().all(|(resource, _)| *resource != key) {
            let text = format!("has the taint `{key}`, which it does not tolerate");
            return Some(Obstacle { nearness: 2, span: Span::NOWHERE, text });
        }
    }
    for (resource, asks) in &demands {
        if let Some(has) = node.allocatable(resource).filter(|&has| has < asks.value) {
            let [has, needs] = [has, asks.value].map(|amount| resources::describe(resource, amount));
            let text = format!("has {has} of `{resource}` on a node, less than {needs}");
            return Some(Obstacle { nearness: 3, span: asks.span, text });
        }
    }
    None
}
