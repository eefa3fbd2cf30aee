use super::nodes;
use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::resources;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "pool-size",
    doc: "A pod must fit one node of its pool. It is counted as the scheduler counts it: a limit without a request is \
        the request, and an init container runs beside the sidecars that started before it.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
cluster "c" { pool "p" { accelerator = "l4", cpu = 48 } }
job "a" { accelerator = "l4", cpu = «64|32», image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(pool) = set.pool() else { return };
    let mut left = pool.nodes();
    left.retain(|node| nodes::is_open_to(&set.pod, node));
    let mut is_narrowed = false;
    for (resource, asks) in nodes::demands(&set.pod) {
        let Some(most) = left.iter().map(|node| node.allocatable(resource).unwrap_or(u64::MAX)).max() else { return };
        if most < asks.value {
            let has = resources::describe(resource, most);
            let amount = resources::describe(resource, asks.value);
            let of = if resource == resources::CPU { String::new() } else { format!(" of `{resource}`") };
            let which = if is_narrowed { " that has enough of the rest" } else { "" };
            let message = format!(
                "a node of pool `{}`{which} has {has}{of}, less than the {} asked for",
                pool.name,
                amount.trim_end_matches(" cores")
            );
            let help = if most == 0 {
                format!("install what offers it, or leave it out with resources = {{ \"{resource}\" = null }}")
            } else {
                format!("ask for {has} or less")
            };
            return found.push(Diagnostic::new(Code::MachineSize, asks.span, message).help(help));
        }
        let before = left.len();
        left.retain(|node| node.allocatable(resource).is_none_or(|has| has >= asks.value));
        is_narrowed |= left.len() < before;
    }
}
