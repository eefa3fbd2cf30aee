//! Decides how a group's pods reach their peers, and on which machine.

use super::checker::Checker;
use super::keys;
use super::part::Part;
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::source::{Span, Spanned};
use crate::catalog::{Fabric, Hosts, Network, Wiring};
use crate::lang::schema::Record;
use crate::plan::{Connection, Hardware, Side, fields};

/// Sets the connection of some hardware, and the machine and the platform where those follow from it.
pub fn connect(checker: &Checker<'_, '_>, hardware: &mut Hardware, part: &Part<'_>, has_peers: bool) -> Option<()> {
    let report = checker.report();
    let asked = match part.record.get(fields::NETWORK) {
        Some(name) => Some(Spanned::new(checker.catalog.network(checker.module, &name)?, name.span)),
        None => None,
    };
    // The peers of a service may be another service's pods, so a fabric that it names is given to it where it can be.
    let is_named = asked.as_ref().is_some_and(|network| matches!(network.value, Network::Named(_)));
    if !has_peers && is_named && keys::is_service(&part.record) && !part.is_on_slurm() && !hardware.chip.is_cpu() {
        let mut joined = hardware.clone();
        let (_, found) = report.capture(|| join(checker, &mut joined, part, asked.clone(), true));
        let Some(why) = found.into_iter().next() else {
            *hardware = joined;
            return Some(());
        };
        join(checker, hardware, part, asked, false)?;
        let message = format!("this service gets no fabric: {}", why.message);
        let warning = Diagnostic::new(Code::Slow, part.record.at(fields::NETWORK), message).topic(Topic::FabricOnPart);
        report
            .push(warning.help("remove `network` if it has no peers, or else name a machine and use all of its chips"));
        return Some(());
    }
    join(checker, hardware, part, asked, has_peers)
}

fn join(
    checker: &Checker<'_, '_>,
    hardware: &mut Hardware,
    part: &Part<'_>,
    asked: Option<Spanned<Network>>,
    has_peers: bool,
) -> Option<()> {
    let report = checker.report();
    let asked_at = asked.as_ref().map(|network| network.span);
    hardware.connection = if has_peers { Connection::Unstated } else { Connection::Alone };
    let Some(network) = choose(asked, hardware) else { return Some(()) };

    // TPU slices, CPUs and pods without peers need no fabric. One that is named must still be possible.
    let needs_fabric = has_peers && hardware.chip.torus.is_none();
    let is_named = asked_at.is_some() && matches!(network.value, Network::Named(_));
    if hardware.chip.is_cpu() || !(needs_fabric || is_named) {
        return Some(());
    }
    let is_slurm = part.is_on_slurm();
    let hosts = hosts(hardware, is_slurm);
    let is_lacking = matches!(&network.value, Network::Named(fabric) if hosts.platform_without(fabric).is_some());
    if !has_peers && hosts.machine.is_none() && !is_lacking {
        return Some(());
    }
    let Wiring { machine, fabric } = report.ok(checker.catalog.wire(checker.module, &network, hosts))?;
    if !has_peers {
        return Some(());
    }

    if hardware.machine.is_none() {
        hardware.platform = hardware.platform.or(machine.as_ref().map(|machine| machine.platform));
        hardware.machine = machine.map(Spanned::nowhere);
    }
    hardware.connection = Connection::Tcp;
    let Some(fabric) = fabric else { return Some(()) };
    if !is_slurm {
        let may_divide = fabric.is_divisible && keys::is_service(&part.record) && hardware.shape.nodes == 1;
        if fabric.whole_nodes && !may_divide && !hardware.has_whole_nodes() {
            let needed_at = asked_at.or(part.side.is_half().then_some(network.span));
            report.push(part_of_a_node(&fabric, hardware, needed_at));
            return Some(());
        }
        if part.side == Side::Decode && !fabric.carries_caches() {
            let message = format!("only NCCL can use the fabric \"{}\", so the KV cache will cross TCP", fabric.name);
            let warning = Diagnostic::new(Code::Slow, network.span, message).topic(Topic::FabricOnPart);
            report.push(warning.help("use machines with RDMA, or do without `prefill`"));
        }
        report.check(check_count(&fabric, hardware, &part.record, network.span));
    }
    hardware.connection = Connection::Fabric(fabric);
    Some(())
}

/// The workload's own network, or else its pool's, or else that of the machine that it names.
fn choose(asked: Option<Spanned<Network>>, hardware: &Hardware) -> Option<Spanned<Network>> {
    let of_pool = hardware.pool.as_ref().and_then(|pool| pool.network.clone());
    let names_machine = hardware.machine.as_ref().is_some_and(|machine| machine.span.is_written());
    match (asked, of_pool) {
        // The pool's may be a site's own form of the machine's fabric.
        (Some(Spanned { value: Network::Auto, span }), Some(own @ Network::Named(_))) => Some(Spanned::new(own, span)),
        (Some(asked), _) => Some(asked),
        (None, Some(of_pool)) => Some(Spanned::new(of_pool, hardware.request.size())),
        (None, None) => names_machine.then(|| Spanned::new(Network::Auto, hardware.request.size())),
    }
}

fn hosts(hardware: &Hardware, is_slurm: bool) -> Hosts<'_> {
    Hosts {
        chip: &hardware.chip,
        chips: hardware.pool.as_ref().map_or(hardware.shape.chips_per_node, |pool| pool.shape.chips_per_node),
        machine: hardware.machine.as_deref(),
        platform: if is_slurm { None } else { hardware.platform },
        is_own_site: is_slurm || hardware.platform.is_some_and(|platform| platform.is_own_site),
        is_slurm,
    }
}

/// A pod takes all of some fabrics' devices, so something must tell how many those are.
fn check_count(fabric: &Fabric, hardware: &Hardware, record: &Record, span: Span) -> Result<(), Diagnostic> {
    let Some(device) = fabric.counted_device() else { return Ok(()) };
    let is_known = hardware.machine.as_ref().is_some_and(|machine| machine.for_pods(device).is_some())
        || lookup(&hardware.chip.multi_node_needs.resources, device).is_some()
        || record.entries(fields::RESOURCES).any(|(name, _)| name == device);
    if is_known {
        return Ok(());
    }
    let error = Diagnostic::new(Code::Network, span, format!("how many `{device}` these nodes have is not known"));
    Err(error.help(format!("add resources = {{ \"{device}\" = N }}, or set `network = \"tcp\"`")))
}

/// `asked` is where `network` asks for the fabric, if it does.
fn part_of_a_node(fabric: &Fabric, hardware: &Hardware, asked: Option<Span>) -> Diagnostic {
    let size = hardware.node_size();
    let each = hardware.shape.chips_per_node;
    let message = format!("the fabric \"{}\" needs all {size} chips of a node, and each pod has {each}", fabric.name);
    let help = format!("use `chips_per_node = {size}`, or set `network = \"tcp\"`");
    match asked {
        Some(span) => {
            Diagnostic::new(Code::Network, span, message).label(hardware.request.node_size(), "its size").help(help)
        }
        None => Diagnostic::new(Code::Slow, hardware.request.node_size(), message + ", so they will talk over TCP")
            .topic(Topic::FabricOnPart)
            .help(help),
    }
}
