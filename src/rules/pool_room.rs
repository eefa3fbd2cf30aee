use super::nodes;
use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::count;
use crate::catalog::Node;
use crate::kube::resources;
use crate::plan::{Hardware, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "pool-room",
    doc: "All pods of a workload, with its other roles and replicas, must have room in their pool at once. A node \
        holds only so many pods, and only one that listens on a port of the node itself.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
cluster "c" { pool "p" { accelerator = "l4", nodes = 2 } }
job "a" { accelerator = "l4", nodes = «3|2», image = "example.com/a:1" }"#;

/// The kubelet's own limit, which a cluster's owner can raise.
const USUAL_PODS_PER_NODE: u64 = 110;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let (Some((workload, group)), Some(pool)) = (set.planned, set.pool()) else { return };
    // The steps of a pipeline can take turns.
    let beside = if workload.is_pipeline() { &[] } else { around.earlier };
    let in_pool = beside.iter().filter(|other| other.pool().is_some_and(|theirs| std::ptr::eq(theirs, pool)));
    let part_of = |other: &&PodSet<'_>| Some(other.planned?.1.pods() as f64 / room(other, u64::MAX)? as f64);
    let taken: f64 = in_pool.filter_map(part_of).filter(|part| *part <= 1.0).sum();
    let Some(room) = room(set, if taken > 0.0 { u64::MAX } else { group.pods() }) else { return };
    let Hardware { chip, shape, request, .. } = &group.hardware;
    let span = request.slices.map_or(request.size(), |slices| slices.span);
    if taken + group.pods() as f64 / room as f64 <= 1.0 + 1e-9 {
        let with_spare = group.pods().saturating_add(shape.pods());
        if let Some(surge) = group
            .server
            .as_ref()
            .and_then(|server| server.surge)
            .filter(|_| self::room(set, with_spare) < Some(with_spare))
        {
            let message =
                format!("pool `{}` has no room for one more replica, so a rollout would wait for ever", pool.name);
            found.push(Diagnostic::new(Code::MayWait, surge, message).help("remove `surge`, or run one replica fewer"));
        }
        if pool.observed.is_none() && group.pods() > pool.shape.pods().saturating_mul(USUAL_PODS_PER_NODE) {
            let message = format!(
                "pool `{}` has {}, and a node usually holds at most {USUAL_PODS_PER_NODE} pods",
                pool.name,
                pool.describe()
            );
            found.push(Diagnostic::new(Code::MayWait, span, message).help("use fewer pods, or more nodes"));
        }
        return;
    }
    let needs = if chip.is_cpu() {
        count(group.pods(), "such pod")
    } else {
        format!("{} of {}", count(group.pods(), "pod"), count(shape.chips_per_node, "chip"))
    };
    let beside = if taken > 0.0 { " beside the other roles" } else { "" };
    let why = set
        .pod
        .host_port()
        .map(|port| format!(", since each takes port {} of its node", port.value))
        .unwrap_or_default();
    let message = format!("pool `{}` has {}, too little for {needs}{beside}{why}", pool.name, pool.describe());
    found.push(
        Diagnostic::new(Code::FitsNowhere, span, message).help(format!("it has room for {}", count(room, "such pod"))),
    );
}

/// How many such pods there is room for, counted until that is `enough`. `None` if no node of the pool takes one, which
/// another rule reports.
fn room(set: &PodSet<'_>, enough: u64) -> Option<u64> {
    let (hardware, pool, pod) = (set.hardware()?, set.pool()?, &*set.pod);
    let is_spread = hardware.chip.one_pod_per_node && hardware.shape.nodes > 1;
    let most = if set.kind.is_none() || is_spread || pod.host_port().is_some() { 1 } else { u64::from(u32::MAX) };
    let demands = nodes::demands(pod);
    let of_hami = hardware.share.as_ref().filter(|share| share.is_sized).and_then(|share| share.per_chip);
    let tenants = of_hami.or(pool.observed.as_ref().and_then(|observed| observed.time_slices)).unwrap_or(1);
    let on_node = |node: &Node| {
        let times = demands.iter().filter_map(|(resource, asks)| {
            let times = node.allocatable(resource)?.checked_div(asks.value)?;
            Some(if *resource == hardware.resource { times.saturating_mul(tenants) } else { times })
        });
        times.chain(node.allocatable(resources::PODS)).fold(most, u64::min)
    };
    let Some(listed) = pool.observed.as_ref().filter(|observed| !observed.counts_only) else {
        let by_host = Some(on_node(pool.nodes().first()?)).filter(|&pods| pods > 0)?;
        let with_chips = |units: u64| {
            units.checked_div(set.asked().map_or(0, |asked| asked.value)).map_or(by_host, |times| times.min(by_host))
        };
        let partial: u64 =
            pool.observed.iter().flat_map(|observed| &observed.partial_nodes).map(|&units| with_chips(units)).sum();
        return Some(
            pool.shape
                .pods()
                .saturating_mul(with_chips(pool.units_per_node(hardware.share.as_ref())))
                .saturating_add(partial),
        );
    };
    let takes = |node: &Node| if nodes::is_open_to(pod, node) { on_node(node) } else { 0 };
    listed.own.iter().find(|&&index| takes(&listed.all[index]) > 0)?;
    // The hosts of a slice work only together. Any other pod may also land on the nodes of another pool.
    if hardware.shape.topology.is_some() && hardware.shape.nodes > 1 {
        return Some(listed.own.iter().map(|&index| takes(&listed.all[index])).sum::<u64>().min(pool.shape.pods()));
    }
    let (before, from_own) = listed.all.split_at(listed.own[0]);
    let mut room = 0;
    for node in from_own.iter().chain(before) {
        room += takes(node);
        if room >= enough {
            break;
        }
    }
    Some(room)
}
