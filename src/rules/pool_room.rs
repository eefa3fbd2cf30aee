use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::count;
use crate::plan::{Hardware, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "pool-room",
    doc: "All pods of a workload, with its other roles and replicas, must have room in their pool at once.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
cluster "c" { pool "p" { accelerator = "l4", nodes = 2 } }
job "a" { accelerator = "l4", nodes = «3|2», image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let (Some((_, group)), Some(pool)) = (set.planned, set.pool()) else { return };
    let Some(room) = room(set) else { return };
    let in_pool = around.earlier.iter().filter(|other| other.pool().is_some_and(|theirs| std::ptr::eq(theirs, pool)));
    let taken: f64 = in_pool
        .filter_map(|other| Some(other.planned?.1.pods() as f64 / self::room(other)? as f64))
        .filter(|part| *part <= 1.0)
        .sum();
    if taken + group.pods() as f64 / room as f64 <= 1.0 + 1e-9 {
        return;
    }
    let Hardware { chip, shape, request, .. } = &group.hardware;
    let needs = if chip.is_cpu() {
        count(group.pods(), "such pod")
    } else {
        format!("{} of {}", count(group.pods(), "pod"), count(shape.chips_per_node, "chip"))
    };
    let beside = if taken > 0.0 { " beside the other roles" } else { "" };
    let message = format!("pool `{}` has {}, too little for {needs}{beside}", pool.name, pool.describe());
    let span = request.slices.map_or(request.size(), |slices| slices.span);
    found.push(
        Diagnostic::new(Code::FitsNowhere, span, message).help(format!("it has room for {}", count(room, "such pod"))),
    );
}

/// How many such pods the pool holds. `None` if one is too large for a node, which another rule reports.
fn room(set: &PodSet<'_>) -> Option<u64> {
    let (hardware, pool) = (set.hardware()?, set.pool()?);
    let is_alone = set.kind.is_none() || (hardware.chip.one_pod_per_node && hardware.shape.nodes > 1);
    let mut by_host = if is_alone { 1 } else { u64::from(u32::MAX) };
    for resource in set.pod.resources() {
        let times = pool.allocatable(resource).and_then(|has| has.checked_div(set.pod.demand(resource).value));
        by_host = by_host.min(times.unwrap_or(by_host));
    }
    let asked = set.asked().map_or(0, |asked| asked.value);
    let on_node = |units: u64| units.checked_div(asked).map_or(by_host, |times| times.min(by_host));
    let partial: u64 =
        pool.observed.iter().flat_map(|observed| &observed.partial_nodes).map(|&units| on_node(units)).sum();
    let whole = pool.shape.pods().saturating_mul(on_node(pool.units_per_node(hardware.share.as_ref())));
    (by_host > 0).then(|| whole.saturating_add(partial))
}
