use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "pool-taint",
    doc: "A pod stays off the nodes of an inventory's pool unless it tolerates each of their taints.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
cluster "c" { inventory = "nodes.json" } # its nodes have the taint `team`
job "a" {
  accelerator = "cpu", image = "example.com/a:1"
  tolerations = [«|{ key = "team", operator = "Exists" }»]
}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(hardware) = set.hardware else { return };
    let Some(pool) = set.pool() else { return };
    let mut taints = pool
        .observed
        .iter()
        .filter_map(|observed| observed.all.get(*observed.own.first()?))
        .flat_map(|node| &node.taints);
    if let Some(taint) = taints.find(|taint| !set.pod.tolerates(taint)) {
        let key = taint.get("key").scalar().unwrap_or_default();
        let message = format!("pool `{}` has the taint {}", pool.name, shown(&key));
        let help =
            format!("if the pool is meant for you, add tolerations = [{{ key = \"{key}\", operator = \"Exists\" }}]");
        found.push(Diagnostic::new(Code::PoolMismatch, hardware.request.all_accelerators, message).help(help));
    }
}
