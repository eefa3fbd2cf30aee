use super::nodes;
use super::{Check, Findings, Rule, Surroundings};
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::{Text, and_list, or_list, shown};
use crate::catalog::Pool;
use crate::plan::{Language, PodSet};
use std::collections::BTreeSet;

pub static RULE: Rule = Rule {
    name: "pool-label",
    doc: "A pod runs only on nodes that have the labels that it selects. An inventory shows all labels of its nodes, \
        and a declared pool those of its `node_selector`.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
cluster "c" { pool "p" { accelerator = "l4", node_selector = { rack = "a" } } }
job "a" { accelerator = "l4", node_selector = { rack = "«b|a»" }, image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(pool) = set.pool() else { return };
    let mut left = pool.nodes();
    for pair in &set.pod.node_selector {
        let values: BTreeSet<Text> = left.iter().filter_map(|node| lookup(&node.labels, &pair.key).cloned()).collect();
        left.retain(|node| node.may_have(&pair.key, |value| value == Some(&pair.value.value)));
        if left.is_empty() {
            let message =
                format!("pool `{}` has no node whose `{}` is {}", pool.name, pair.key.value, shown(&pair.value));
            let help = if values.is_empty() {
                "its nodes lack that label".into()
            } else {
                format!("its nodes have {}", or_list(values.iter().map(|value| shown(value))))
            };
            return found.push(Diagnostic::new(code(pool), pair.value.span, message).help(help));
        }
    }
    if !left.iter().any(|node| nodes::meets_affinity(&set.pod, node)) {
        let keys: BTreeSet<&str> = set.pod.terms.iter().flatten().map(|rule| rule.key.as_str()).collect();
        let span = set.pod.terms.iter().flatten().map(|rule| rule.key.span).fold(Span::NOWHERE, Span::or);
        let message = format!("pool `{}` has no node that meets this pod's affinity", pool.name);
        found.push(Diagnostic::new(code(pool), span, message).help(format!("it asks about {}", and_list(keys))));
    }
}

/// A cluster may have nodes that none of its declared pools describes.
fn code(pool: &Pool) -> Code {
    if pool.observed.is_some() { Code::PoolMismatch } else { Code::OutsidePool }
}
