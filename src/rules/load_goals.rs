use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::count;
use crate::base::units::latency_text;
use crate::estimate::{Load, Quantity};
use crate::plan::{Language, PodSet, Side, Work};

pub static RULE: Rule = Rule {
    name: "load-goals",
    doc: "A service should be able to answer the `rate` of its `load`, within its `ttft` and `tpot`. The figures are \
        estimates, so this warns only where even the good end of their range falls short.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
service "a" { accelerator = "h100", engine = "vllm", model = "qwen3-8b", replicas = «1|12», load { rate = 100 } }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(served) = set.served.as_deref() else { return };
    let Some(load) = served.load.filter(|load| load.rate().or(load.ttft).or(load.tpot).is_some()) else { return };
    let is_prefill = |other: &&PodSet<'_>| other.served.as_ref().is_some_and(|own| own.side == Side::Prefill);
    let Some(work) = set.work() else { return };
    let work = work.with_prefill(around.sets.iter().find(is_prefill).and_then(PodSet::work));
    // With an autoscaler that accelc does not know, the replicas are open.
    let is_open = set.server.is_some_and(|server| server.replicas.is_none() && server.autoscale.is_none());
    if !work.fit().is_none_or(|fit| fit.is_possible()) {
        return;
    }
    let of_rate = too_few(&work, load.value, served.side, set.replicas).filter(|_| !is_open);
    let missed = of_rate.or_else(|| too_slow(&work, load.value, is_open).filter(|_| served.side != Side::Prefill));
    found.extend(missed.map(|(message, help)| Diagnostic::new(Code::Doubtful, load.span, message).help(help)));
}

fn too_few(work: &Work<'_>, load: Load, side: Side, replicas: u64) -> Option<(String, String)> {
    let rate = load.rate()?;
    let each = match side {
        Side::Prefill => work.as_prefill().ok()?.requests_per_second,
        // Too few for `prefill` are told of there.
        _ => work.serving().ok()?.with_ample_prefill().capacity(),
    };
    let most = each * replicas as f64;
    if rate <= Quantity::Serving.range(most)[1] {
        return None;
    }
    let whose = if side == Side::Prefill { " of `prefill`" } else { "" };
    let message = format!(
        "{rate} requests a second need more replicas{whose}: the estimate for {} is {most:.1}",
        count(replicas, "replica")
    );
    let help = work.replicas_needed().map(|needed| format!("use about `replicas = {needed}`"));
    Some((message, help.unwrap_or("add replicas, and ease `ttft` or `tpot`".into())))
}

fn too_slow(work: &Work<'_>, load: Load, is_open: bool) -> Option<(String, String)> {
    let serving = work.serving().ok()?;
    let alone = serving.unloaded();
    let speed = if is_open && load.rate().is_some() { alone } else { serving.speed() };
    let goals = [
        ("`tpot`", "between tokens", Quantity::Tpot, load.tpot, speed.tpot, alone.tpot),
        ("`ttft`", "to the first token", Quantity::Ttft, load.ttft, speed.ttft, alone.ttft),
    ];
    goals.into_iter().find_map(|(name, what, quantity, goal, loaded, alone)| {
        let is_missed = |estimate: f64| goal.is_some_and(|goal| quantity.range(estimate)[0] > goal);
        let estimate = if loaded.is_finite() { loaded } else { alone };
        let goal = latency_text(goal.filter(|_| is_missed(estimate))?);
        let message = format!("a {name} of {goal} is out of reach: the estimate is {} {what}", latency_text(estimate));
        let help = match work.replicas_needed() {
            _ if is_missed(alone) => {
                format!("one request alone takes {}: use more or faster chips", latency_text(alone))
            }
            Some(needed) if needed > serving.replicas => format!("use about `replicas = {needed}`"),
            _ => "give each replica fewer requests at once, or more chips".into(),
        };
        Some((message, help))
    })
}
