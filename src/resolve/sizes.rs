//! Whether a machine or a pool can give a group what it asks for.

use super::assemble::Resolved;
use super::offload;
use super::schema::FieldName;
use crate::base::data::{lookup, upsert};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, count, shown};
use crate::base::units::{GIB, cpu_text, gib, parse_size};
use crate::catalog::{Chip, Pool, tolerates};
use crate::lang::schema::Record;
use crate::plan::{Group, Workload, fields};

/// The thousandths of a core and the bytes that the scheduler counts for one pod of a group.
pub fn pod_size(workload: &Workload, group: &Group) -> (u64, u64) {
    let offload = workload.engine().and_then(|engine| engine.offload.as_ref());
    let total = |main: Option<u64>, of: fn(&crate::plan::Program) -> Option<u64>, extra: Option<u64>| {
        let helpers = |sidecars: bool| {
            group
                .helpers
                .iter()
                .filter(move |helper| helper.is_sidecar == sidecars)
                .filter_map(|helper| of(&helper.program))
        };
        helpers(true).chain(main).chain(extra).fold(0, u64::saturating_add).max(helpers(false).max().unwrap_or(0))
    };
    let memory = lookup(&group.hardware.requests, "memory").and_then(|quantity| parse_size(quantity));
    (
        total(group.main.millicores, |program| program.millicores, offload.map(|offload| offload.threads * 1000)),
        total(memory, |program| program.memory, offload.and_then(|offload| offload.memory)),
    )
}

/// Holds every group against its machine and its pool, and the workload against its queue.
pub fn check_sizes(workload: &Workload, whole: &Record, parts: &[Resolved<'_>], report: &Reporter) {
    // For each pool, the part of it that the roles before this one take.
    let mut taken: Vec<(Text, f64)> = Vec::new();
    for (group, part) in workload.groups.iter().zip(parts) {
        let (record, hardware) = (&part.record, &group.hardware);
        let at = |field: FieldName| {
            record.block(&offload::BLOCK).and_then(|offload| offload.span(field)).unwrap_or(record.at(field))
        };
        let (millicores, memory) = pod_size(workload, group);
        let (millicores, memory) =
            (Spanned::new(millicores, at(fields::CPU.name)), Spanned::new(memory, at(fields::MEMORY.name)));
        let pool = part.assignment.and_then(|assignment| assignment.pool);
        let unknown = |has: Option<u64>, asks: Spanned<u64>| Some(asks).filter(|_| has.is_none());
        let (unknown_cpu, unknown_memory) = (
            unknown(pool.and_then(|pool| pool.millicores), millicores),
            unknown(pool.and_then(|pool| pool.memory), memory),
        );
        check_machine(
            &hardware.chip,
            hardware.shape.chips_per_node,
            unknown_cpu,
            unknown_memory,
            part.early.at(fields::ACCELERATOR),
            report,
        );
        let Some(pool) = pool else { continue };
        let before = lookup(&taken, &pool.name).copied().unwrap_or(0.0);
        let share_of_pool = report.ok(check_pool(workload, group, pool, (millicores, memory), before, part.early));
        upsert(&mut taken, pool.name.clone(), before + share_of_pool.unwrap_or(0.0));
    }
    super::queue::check(workload, whole, parts, report);
}

/// Holds a pod's requests against the machine type that has its chips, where the tables know one.
pub fn check_machine(
    chip: &Chip,
    chips: u64,
    millicores: Option<Spanned<u64>>,
    memory: Option<Spanned<u64>>,
    accelerator: Span,
    report: &Reporter,
) {
    let Some(machine) = chip.machine(chips) else { return };
    let cores: fn(u64) -> String = |amount| format!("{} cores", cpu_text(amount));
    let bytes: fn(u64) -> String = |amount| gib(amount as f64);
    // What the system keeps for itself is not published; a core and a tenth of the memory are estimates.
    let of_cpu = machine.millicores.map(|has| (has, has.saturating_sub(1000)));
    let of_memory = machine.memory.map(|has| (has, has / 10 * 9 / GIB * GIB));
    for (asks, sizes, show) in [(millicores, of_cpu, cores), (memory, of_memory, bytes)] {
        let Some((asks, (has, safe))) = asks.zip(sizes) else { continue };
        let (code, verdict) = match asks.value {
            amount if amount > has => (Code::MachineSize, "more than"),
            amount if amount > safe => (Code::MayWait, "nearly all of"),
            _ => continue,
        };
        let message = format!("{} are {verdict} the {} of a {} machine", show(asks.value), show(has), machine.name);
        let help = format!("this is for each node, and the system needs some: ask for {} or less", show(safe));
        report
            .push(Diagnostic::new(code, asks.span, message).label(accelerator, "this decides the machine").help(help));
    }
}

/// The part of a pool that a group takes, if it fits beside the part that is `taken`.
fn check_pool(
    workload: &Workload,
    group: &Group,
    pool: &Pool,
    (millicores, memory): (Spanned<u64>, Spanned<u64>),
    taken: f64,
    early: &Record,
) -> Result<f64, Diagnostic> {
    let (hardware, name) = (&group.hardware, &pool.name);
    let too_large = |span, asks: String, has: String| {
        Diagnostic::new(
            Code::MachineSize,
            span,
            format!("a node of pool `{name}` has {has}, less than the {asks} asked for"),
        )
        .help(format!("ask for {has} or less"))
    };
    if let Some(has) = pool.millicores.filter(|&has| has < millicores.value) {
        return Err(too_large(millicores.span, cpu_text(millicores.value).into(), format!("{} cores", cpu_text(has))));
    }
    if let Some(has) = pool.memory.filter(|&has| has < memory.value) {
        return Err(too_large(memory.span, gib(memory.value as f64), gib(has as f64)));
    }
    let mut taints = pool.observed.iter().flat_map(|observed| &observed.taints);
    if let Some(taint) =
        taints.find(|taint| !hardware.selector.tolerations.iter().any(|toleration| tolerates(toleration, taint)))
    {
        let key = taint.get("key").scalar().unwrap_or_default();
        let error = Diagnostic::new(
            Code::PoolMismatch,
            early.at(fields::ACCELERATOR),
            format!("pool `{name}` has the taint {}", shown(&key)),
        );
        return Err(error.help(format!(
            "if the pool is meant for you, add tolerations = [{{ key = \"{key}\", operator = \"Exists\" }}]"
        )));
    }
    let shape = hardware.shape;
    let alone = workload.batch.is_some() || (hardware.chip.one_pod_per_node && shape.nodes > 1);
    let times = |has: Option<u64>, asks: u64| has.and_then(|has| has.checked_div(asks)).unwrap_or(u64::from(u32::MAX));
    let by_host = times(pool.millicores, millicores.value).min(times(pool.memory, memory.value)).min(if alone {
        1
    } else {
        u64::MAX
    });
    let on_node = |units: u64| times(Some(units), shape.chips_per_node).min(by_host);
    let partial: u64 =
        pool.observed.iter().flat_map(|observed| &observed.partial_nodes).map(|&units| on_node(units)).sum();
    let room =
        pool.shape.pods().saturating_mul(on_node(pool.units_per_node(hardware.share.as_ref()))).saturating_add(partial);
    let pods = shape.pods().saturating_mul(workload.replicas().max(1));
    let share_of_pool = pods as f64 / room as f64;
    if taken + share_of_pool <= 1.0 + 1e-9 {
        return Ok(share_of_pool);
    }
    let beside = if taken > 0.0 { " beside the other roles" } else { "" };
    let needs = if hardware.chip.is_cpu() {
        count(pods, "such pod")
    } else {
        format!("{} of {}", count(pods, "pod"), count(shape.chips_per_node, "chip"))
    };
    let error = Diagnostic::new(
        Code::FitsNowhere,
        early.place(&[
            fields::SLICES.name,
            fields::TOPOLOGY.name,
            fields::CHIPS.name,
            fields::NODES.name,
            fields::ACCELERATOR.name,
        ]),
        format!("pool `{name}` has {}, too little for {needs}{beside}", pool.describe()),
    );
    Err(error.help(format!("it has room for {}", count(room, "such pod"))))
}
