use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::resources;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "queue-quota",
    doc: "Kueue never admits a workload that needs more than its queue's quota.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
cluster "c" { platform = "generic", pool "p" { accelerator = "l4" }, queue "q" { quota = { p = 4 } } }
job "a" { accelerator = "l4", chips = «8|4», queue = "q", image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let (Some((workload, _)), Some(pool)) = (set.planned, set.pool()) else { return };
    let Some(name) = &workload.running.queue else { return };
    let Some(queue) = workload.cluster.as_ref().and_then(|cluster| cluster.queue(name)) else { return };
    let held = |set: &PodSet<'_>| {
        let (_, group) = set.planned.filter(|(_, group)| {
            group.hardware.share.is_none() && set.pool().is_some_and(|theirs| std::ptr::eq(theirs, pool))
        })?;
        let each = if pool.chip.is_cpu() { set.pod.demand(resources::CPU).div_ceil(1000) } else { set.asked()?.value };
        Some(each.saturating_mul(group.hardware.shape.pods()))
    };
    let needs = around.earlier.iter().copied().chain([set]).filter_map(held).fold(0, u64::saturating_add);
    if let Some(quota) = queue.quota_of(pool).filter(|&quota| quota < needs) {
        let message =
            format!("queue `{}` has a quota of {quota} in pool `{}`, and this needs {needs}", queue.name, pool.name);
        let error = Diagnostic::new(Code::Queue, name.span, message).label(queue.span, "the queue");
        found.push(error.help("Kueue would never admit it: ask for less, or raise the quota"));
    }
}
