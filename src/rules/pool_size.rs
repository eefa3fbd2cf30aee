use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::resources;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "pool-size",
    doc: "A pod must fit one node of its pool. It is counted as the scheduler counts it: a limit without a request \
          is the request, and an init container runs beside the sidecars that started before it.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
cluster "c" { pool "p" { accelerator = "l4", cpu = 48 } }
job "a" { accelerator = "l4", cpu = «64|32», image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(pool) = set.pool() else { return };
    for resource in set.pod.resources() {
        let asks = set.pod.demand(resource);
        if let Some(has) = pool.allocatable(resource).filter(|&has| has < asks.value) {
            let (has, amount) = (resources::describe(resource, has), resources::describe(resource, asks.value));
            let message = format!(
                "a node of pool `{}` has {has}, less than the {} asked for",
                pool.name,
                amount.trim_end_matches(" cores")
            );
            return found
                .push(Diagnostic::new(Code::MachineSize, asks.span, message).help(format!("ask for {has} or less")));
        }
    }
}
