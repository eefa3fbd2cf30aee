use std::sync::Arc;

use super::{Findings, Rule, Surroundings, nodes};
use crate::base::data::{Data, lookup};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::catalog::{Node, Pool};
use crate::kube::names::has_placeholder;
use crate::kube::{Pair, Pod, resources};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "pending",
    doc: "With `--inventory`, this says why a pod of a manifest would stay Pending: for each pool, the label, the \
        taint or the resource that is short.",
    examples: &[(Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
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
    let pools: Vec<&Pool> = around.inventoried.iter().flat_map(|cluster| &cluster.pools).map(Arc::as_ref).collect();
    let (pod, mut reasons, mut room) = (&*set.pod, Vec::new(), 0);
    if set.planned.is_some() || pools.is_empty() || pod.node_selector.iter().any(|label| has_placeholder(&label.value))
    {
        return;
    }
    for pool in &pools {
        let nodes = pool.nodes();
        let obstacles: Vec<Option<Obstacle>> = nodes.iter().map(|node| obstacle(pod, node)).collect();
        for (node, _) in nodes.iter().zip(&obstacles).filter(|(_, obstacle)| obstacle.is_none()) {
            let times = nodes::demands(pod)
                .into_iter()
                .filter_map(|(resource, asks)| node.allocatable(resource)?.checked_div(asks.value))
                .min();
            room += times.filter(|_| node.is_listed).unwrap_or(u64::from(u32::MAX));
        }
        reasons.extend(
            obstacles
                .into_iter()
                .flatten()
                .max_by_key(|obstacle| obstacle.nearness)
                .map(|obstacle| (&pool.name, obstacle)),
        );
    }
    reasons.sort_by_key(|(_, obstacle)| std::cmp::Reverse(obstacle.nearness));
    if let Some((pool, nearest)) = reasons.first().filter(|_| room == 0) {
        let each: Vec<String> = reasons
            .iter()
            .skip(1)
            .take(MOST_LISTED)
            .map(|(pool, obstacle)| format!("pool `{pool}` {}", obstacle.text))
            .collect();
        let error = Diagnostic::new(
            Code::FitsNowhere,
            nearest.span,
            format!("this pod would stay Pending: pool `{pool}` {}", nearest.text),
        );
        found.push(if each.is_empty() { error } else { error.help(each.join("; ")) });
    } else if let Some(peers) = set.peers.filter(|peers| peers.value > room) {
        found.push(Diagnostic::new(
            Code::FitsNowhere,
            peers.span,
            format!("the cluster has room for {room} of these {} pods, so the rest would stay Pending", peers.value),
        ));
    }
}

struct Obstacle {
    span: Span,
    text: String,
    /// The later a node fails, the more likely it is the one that was meant.
    nearness: u8,
}

fn obstacle(pod: &Pod, node: &Node) -> Option<Obstacle> {
    let found = |nearness: u8, span: Span, text: String| Some(Obstacle { span, text, nearness });
    let demands = nodes::demands(pod);
    if let Some((resource, asks)) =
        demands.iter().find(|(resource, asks)| asks.value > 0 && node.allocatable(resource) == Some(0))
    {
        return found(0, asks.span, format!("has no `{resource}`"));
    }
    if let Some(Pair { key, value }) =
        pod.node_selector.iter().find(|pair| !node.may_have(&pair.key, |value| value == Some(&pair.value.value)))
    {
        let has = lookup(&node.labels, key).map_or(format!("lacks the label `{}`", key.value), |own| {
            format!("has {}={own}, not {}", key.value, value.value)
        });
        return found(1, value.span, has);
    }
    if let Some(rule) = pod.terms.iter().flatten().next().filter(|_| !nodes::meets_affinity(pod, node)) {
        return found(1, rule.key.span, format!("does not meet its affinity for `{}`", rule.key.value));
    }
    // GKE and other clouds add the toleration for a device that a pod asks for.
    let is_of_device = |taint: &Data| demands.iter().any(|(resource, _)| taint.get("key").text() == Some(resource));
    if let Some(taint) = node.taints.iter().find(|taint| !pod.tolerates(taint) && !is_of_device(taint)) {
        return found(
            2,
            Span::NOWHERE,
            format!("has the taint `{}`, which it does not tolerate", taint.get("key").text()?),
        );
    }
    let (resource, asks, has) = demands.iter().find_map(|(resource, asks)| {
        Some((resource, asks, node.allocatable(resource).filter(|&has| has < asks.value)?))
    })?;
    found(
        3,
        asks.span,
        format!(
            "has {} of `{resource}` on a node, less than {}",
            resources::describe(resource, has),
            resources::describe(resource, asks.value)
        ),
    )
}
