use super::nodes;
use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::count;
use crate::catalog::{Node, Pool};
use crate::kube::{Pod, resources};
use crate::plan::{Hardware, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "pool-room",
    doc: "All pods of a workload, with its other roles and replicas, must have room in their pool at once. A node \
        holds only so many pods, and only one that listens on a port of the node itself.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
cluster "c" { pool "p" { accelerator = "l4", nodes = 2 } }
job "a" { accelerator = "l4", nodes = «3|2», image = "example.com/a:1" }"#;

/// The kubelet's own limit, which a cluster's owner can raise.
const USUAL_PODS_PER_NODE: u64 = 110;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Hardware { chip, shape, request, .. }) = set.hardware else { return };
    let Some(pool) = set.pool() else { return };
    let pods = set.pods_of_role();
    let taken = taken_by_others(set, pool, around);
    let Some(room) = room(set, if taken > 0.0 { u64::MAX } else { pods }) else { return };
    let span = request.slices.map_or(set.peers.map_or(request.size(), |peers| peers.span), |slices| slices.span);
    if taken + pods as f64 / room as f64 <= 1.0 + 1e-9 {
        let with_spare = pods.saturating_add(shape.pods());
        if let Some(surge) = set.server.and_then(|server| server.surge)
            && self::room(set, with_spare) < Some(with_spare)
        {
            let message =
                format!("pool `{}` has no room for one more replica, so a rollout would wait for ever", pool.name);
            found.push(Diagnostic::new(Code::MayWait, surge, message).help("remove `surge`, or run one replica fewer"));
        }
        if pool.observed.is_none() && pods > pool.shape.pods().saturating_mul(USUAL_PODS_PER_NODE) {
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
        count(pods, "such pod")
    } else {
        format!(
            "{} of {}",
            count(pods, "pod"),
            count(set.asked().map_or(shape.chips_per_node, |asked| asked.value), "chip")
        )
    };
    let beside = if taken > 0.0 { " beside the other roles" } else { "" };
    let why = match set.pod.host_port() {
        Some(port) => format!(", since each takes port {} of its node", port.value),
        None => String::new(),
    };
    let message = format!("pool `{}` has {}, too little for {needs}{beside}{why}", pool.name, pool.describe());
    let help = format!("it has room for {}", count(room, "such pod"));
    found.push(Diagnostic::new(Code::FitsNowhere, span, message).help(help));
}

/// The part of the pool that the workload's earlier roles take. The steps of a pipeline can take turns.
fn taken_by_others(set: &PodSet<'_>, pool: &Pool, around: &Surroundings<'_, '_>) -> f64 {
    if set.is_step {
        return 0.0;
    }
    let others = around.earlier.iter().filter(|other| other.is_in(pool));
    let parts = others.filter_map(|other| Some(other.pods_of_role() as f64 / room(other, u64::MAX)? as f64));
    parts.filter(|part| *part <= 1.0).sum()
}

/// How many such pods there is room for, counted until that is `enough`. `None` if no node of the pool takes one, which
/// another rule reports.
fn room(set: &PodSet<'_>, enough: u64) -> Option<u64> {
    let hardware = set.hardware?;
    let pool = set.pool()?;
    let holder = Holder::new(set, hardware, pool);
    let Some(listed) = pool.observed.as_ref().filter(|observed| !observed.counts_only) else {
        let by_host = Some(holder.pods_on(pool.nodes().first()?)).filter(|&pods| pods > 0)?;
        let asked = set.asked().map_or(0, |asked| asked.value);
        let whole = within(by_host, pool.units_per_node(hardware.share.as_ref()), asked);
        let partial = pool.observed.iter().flat_map(|observed| &observed.partial_nodes);
        let partial: u64 = partial.map(|&units| within(by_host, units, asked)).sum();
        return Some(pool.shape.pods().saturating_mul(whole).saturating_add(partial));
    };
    let mut own = listed.own.iter().map(|&index| holder.pods_on_listed(&listed.all[index]));
    // The hosts of a slice work only together. Any other pod may also land on the nodes of another pool.
    if hardware.shape.topology.is_some() && hardware.shape.nodes > 1 {
        return Some(own.sum::<u64>().min(pool.shape.pods())).filter(|&pods| pods > 0);
    }
    own.find(|&pods| pods > 0)?;
    let (before, from_own) = listed.all.split_at(listed.own[0]);
    let mut room = 0;
    for node in from_own.iter().chain(before) {
        room += holder.pods_on_listed(node);
        if room >= enough {
            break;
        }
    }
    Some(room)
}

/// At most `pods`, and no more than some units hold if each pod asks for so many.
fn within(pods: u64, units: u64, asked: u64) -> u64 {
    units.checked_div(asked).map_or(pods, |times| times.min(pods))
}

/// Counts how many of one pod a node holds.
struct Holder<'h> {
    pod: &'h Pod,
    demands: Vec<(&'h str, Spanned<u64>)>,
    chips: &'h str,
    /// How many pods may share one chip.
    tenants: u64,
    most: u64,
}

impl<'h> Holder<'h> {
    fn new(set: &'h PodSet<'_>, hardware: &'h Hardware, pool: &Pool) -> Self {
        let pod = &*set.pod;
        let is_spread = hardware.chip.one_pod_per_node && hardware.shape.nodes > 1;
        let is_alone = set.kind.is_none() || is_spread || pod.host_port().is_some();
        let of_hami = hardware.share.as_ref().filter(|share| share.is_sized).and_then(|share| share.per_chip);
        Self {
            pod,
            demands: nodes::demands(pod),
            chips: &hardware.resource,
            tenants: of_hami.or(pool.observed.as_ref().and_then(|observed| observed.time_slices)).unwrap_or(1),
            most: if is_alone { 1 } else { u64::from(u32::MAX) },
        }
    }

    fn pods_on(&self, node: &Node) -> u64 {
        let mut pods = node.allocatable(resources::PODS).map_or(self.most, |limit| limit.min(self.most));
        for (resource, asks) in &self.demands {
            if let Some(times) = node.allocatable(resource).and_then(|has| has.checked_div(asks.value)) {
                pods = pods.min(if *resource == self.chips { times.saturating_mul(self.tenants) } else { times });
            }
        }
        pods
    }

    fn pods_on_listed(&self, node: &Node) -> u64 {
        if nodes::is_open_to(self.pod, node) { self.pods_on(node) } else { 0 }
    }
}
