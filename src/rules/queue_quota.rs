use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::count;
use crate::kube::resources;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "queue-quota",
    doc: "Kueue never admits a workload that needs more than its queue's quota. It admits the replicas of a service \
        one by one, so those beyond the quota wait for ever.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
cluster "c" { platform = "generic", pool "p" { accelerator = "l4" }, queue "q" { quota = { p = 4 } } }
job "a" { accelerator = "l4", chips = «8|4», queue = "q", image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let (Some((workload, group)), Some(pool)) = (set.planned, set.pool()) else { return };
    let Some(name) = workload.running.declared_queue() else { return };
    let Some(queue) = workload.cluster.as_ref().and_then(|cluster| cluster.queue(name)) else { return };
    // Without a quota, `infra` gives Kueue's queue all chips of the pool. What one group alone needs of those is the
    // matter of `pool-room`.
    let is_several =
        around.earlier.iter().any(|earlier| earlier.pool().is_some_and(|theirs| std::ptr::eq(theirs, pool)))
            || workload.running.array.is_some();
    let has_default =
        is_several && workload.running.queue_of(crate::plan::Queueing::Kueue).is_some() && !pool.chip.is_cpu();
    let Some(quota) = queue.quota_of(pool).or(has_default.then(|| pool.total_chips())) else { return };
    // In thousandths, since a pod can have part of a core or of a chip.
    let held = |set: &PodSet<'_>| {
        let hardware = set.hardware().filter(|_| set.pool().is_some_and(|theirs| std::ptr::eq(theirs, pool)))?;
        let parts = hardware.share.as_ref().map_or(Some(1), |share| share.per_chip)?;
        let each =
            if pool.chip.is_cpu() { set.pod.demand(resources::CPU).value } else { set.asked()?.value * 1000 / parts };
        Some(each.saturating_mul(hardware.shape.pods()))
    };
    let one = around.earlier.iter().copied().chain([set]).filter_map(held).fold(0, u64::saturating_add);
    let one = one.saturating_mul(workload.running.array.map_or(1, |array| array.at_once));
    let (needs, all) = (one.div_ceil(1000), one.saturating_mul(group.replicas()).div_ceil(1000));
    if quota >= needs.max(all) {
        return;
    }
    let has = format!("queue `{}` has a quota of {quota} in pool `{}`", queue.name, pool.name);
    let finding = if quota < needs {
        let less = if workload.running.array.is_some() { "lower `array_limit`" } else { "ask for less" };
        let steps = if workload.is_pipeline() { ", since Kueue reserves all steps at once" } else { "" };
        Diagnostic::new(Code::Queue, name.span, format!("{has}, and this needs {needs}{steps}"))
            .help(format!("Kueue would never admit it: {less}, or raise the quota"))
    } else {
        let help = format!("only {} will run: ask for fewer, or raise the quota", quota * 1000 / one);
        Diagnostic::new(
            Code::MayWait,
            name.span,
            format!("{has}, and {} need {all}", count(group.replicas(), "replica")),
        )
        .help(help)
    };
    found.push(finding.label(queue.span, "the queue"));
}
