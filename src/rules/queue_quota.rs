use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::count;
use crate::kube::resources;
use crate::plan::{Language, PodSet, Queueing};

pub static RULE: Rule = Rule {
    name: "queue-quota",
    doc: "Kueue never admits a workload that needs more than its queue's quota. It admits the replicas of a service \
        one by one, so those beyond the quota wait for ever.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
cluster "c" { platform = "generic", pool "p" { accelerator = "l4" }, queue "q" { quota = { p = 4 } } }
job "a" { accelerator = "l4", chips = «8|4», queue = "q", image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(running) = set.running else { return };
    let Some(pool) = set.pool() else { return };
    let Some(name) = running.declared_queue() else { return };
    let Some(queue) = set.cluster.and_then(|cluster| cluster.queue(name)) else { return };
    // Without a quota, `infra` gives Kueue's queue all chips of the pool. What one group alone needs of those is the
    // matter of `pool-room`.
    let is_several = around.earlier.iter().any(|earlier| earlier.is_in(pool)) || running.array.is_some();
    let has_default = is_several && running.queue_of(Queueing::Kueue).is_some() && !pool.chip.is_cpu();
    let Some(quota) = queue.quota_of(pool).or(has_default.then(|| pool.total_chips())) else { return };

    let in_pool = around.earlier.iter().copied().chain([set]).filter(|other| other.is_in(pool));
    let of_run = in_pool.filter_map(thousandths_held).fold(0, u64::saturating_add);
    let of_replica = of_run.saturating_mul(running.array.map_or(1, |array| array.at_once));
    let needs = of_replica.div_ceil(1000);
    let all = of_replica.saturating_mul(set.replicas).div_ceil(1000);
    if quota >= needs.max(all) {
        return;
    }
    let has = format!("queue `{}` has a quota of {quota} in pool `{}`", queue.name, pool.name);
    let finding = if quota < needs {
        let less = if running.array.is_some() { "lower `array_limit`" } else { "ask for less" };
        let steps = if set.is_step { ", since Kueue reserves all steps at once" } else { "" };
        Diagnostic::new(Code::Queue, name.span, format!("{has}, and this needs {needs}{steps}"))
            .help(format!("Kueue would never admit it: {less}, or raise the quota"))
    } else {
        let message = format!("{has}, and {} need {all}", count(set.replicas, "replica"));
        let help = format!("only {} will run: ask for fewer, or raise the quota", quota * 1000 / of_replica);
        Diagnostic::new(Code::MayWait, name.span, message).help(help)
    };
    found.push(finding.label(queue.span, "the queue"));
}

/// What one replica holds of its pool's chips or cores, in thousandths, since a pod can have part of either.
fn thousandths_held(set: &PodSet<'_>) -> Option<u64> {
    let hardware = set.hardware?;
    let parts = hardware.share.as_ref().map_or(Some(1), |share| share.per_chip)?;
    let each =
        if hardware.chip.is_cpu() { set.pod.demand(resources::CPU).value } else { set.asked()?.value * 1000 / parts };
    Some(each.saturating_mul(set.pods_of_role() / set.replicas.max(1)))
}
