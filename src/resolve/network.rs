//! Decides how a group's pods reach their peers, and on which machine.

use super::Checker;
use super::assemble::Resolved;
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::catalog::{Cluster, Fabric, Hosts, Network, Wiring};
use crate::plan::{Connection, Hardware, fields};

impl Checker<'_, '_> {
    /// Sets the connection of some hardware, and the machine and the platform where those follow from it.
    pub(super) fn connect(&self, hardware: &mut Hardware, part: &Resolved<'_>, has_peers: bool) -> Option<()> {
        let (record, report) = (&part.record, self.report());
        let asked = match record.get(fields::NETWORK) {
            Some(name) => Some(Spanned::new(self.catalog.network(self.module, &name)?, name.span)),
            None => None,
        };
        let named_machine = hardware.machine.as_ref().map(|machine| machine.span).filter(|span| span.is_written());
        let of_pool = hardware.pool.as_ref().and_then(|pool| pool.network.clone());
        let is_asked = asked.is_some();
        let default = || {
            of_pool
                .clone()
                .or(named_machine.map(|_| Network::Auto))
                .map(|network| Spanned::new(network, hardware.request.size()))
        };
        let chosen = match (asked, &of_pool) {
            // The pool's may be a site's own form of the machine's fabric.
            (Some(Spanned { value: Network::Auto, span }), Some(own @ Network::Named(_))) => {
                Some(Spanned::new(own.clone(), span))
            }
            (asked, _) => asked.or_else(default),
        };
        // TPU slices, CPUs and pods without peers need no fabric. One that is named must still be possible.
        let can_have_fabric = hardware.chip.torus.is_none() && !hardware.chip.is_cpu();
        let is_named = matches!(chosen.as_deref(), Some(Network::Named(_)));
        hardware.connection = if has_peers { Connection::Unstated } else { Connection::Alone };
        let Some(network) =
            chosen.filter(|_| (has_peers && can_have_fabric) || (is_named && is_asked && !hardware.chip.is_cpu()))
        else {
            return Some(());
        };
        let is_slurm = part.cluster.is_some_and(Cluster::is_slurm);
        let hosts = Hosts {
            chip: &hardware.chip,
            chips: hardware.pool.as_ref().map_or(hardware.shape.chips_per_node, |pool| pool.shape.chips_per_node),
            machine: hardware.machine.as_deref(),
            platform: hardware.platform.filter(|_| !is_slurm),
            is_own_site: is_slurm || hardware.platform.is_some_and(|platform| platform.is_own_site),
            is_slurm,
        };
        let is_lacking = matches!(&network.value, Network::Named(fabric) if hosts.platform_without(fabric).is_some());
        if !has_peers && hosts.machine.is_none() && !is_lacking {
            return Some(());
        }
        let Wiring { machine, fabric } = report.ok(self.catalog.wire(self.module, &network, hosts))?;
        if !has_peers {
            return Some(());
        }
        if hardware.machine.is_none() {
            hardware.platform = hardware.platform.or(machine.as_ref().map(|machine| machine.platform));
            hardware.machine = machine.map(Spanned::nowhere);
        }
        hardware.connection = Connection::Tcp;
        let Some(fabric) = fabric else { return Some(()) };
        if fabric.whole_nodes && !hardware.has_whole_nodes() && !is_slurm {
            report.push(part_of_a_node(&fabric, hardware, is_asked.then_some(network.span)));
            return Some(());
        }
        let count = |device: &&Text| hardware.machine.as_ref().and_then(|machine| machine.for_pods(device));
        let is_given = |device: &&Text| {
            lookup(&hardware.chip.multi_node_needs.resources, device).is_some()
                || record.entries(fields::RESOURCES).any(|(name, _)| name == *device)
        };
        if let Some(device) =
            fabric.counted_device().filter(|device| !is_slurm && count(device).is_none() && !is_given(device))
        {
            let error = Diagnostic::new(
                Code::Network,
                network.span,
                format!("how many `{device}` these nodes have is not known"),
            );
            report.push(error.help(format!("add resources = {{ \"{device}\" = N }}, or set `network = \"tcp\"`")));
        }
        hardware.connection = Connection::Fabric(fabric);
        Some(())
    }
}

/// `asked` is where `network` asks for the fabric, if it does.
fn part_of_a_node(fabric: &Fabric, hardware: &Hardware, asked: Option<Span>) -> Diagnostic {
    let (size, each) = (hardware.node_size(), hardware.shape.chips_per_node);
    let message = format!("the fabric \"{}\" needs all {size} chips of a node, and each pod has {each}", fabric.name);
    let help = format!("use `chips_per_node = {size}`, or set `network = \"tcp\"`");
    match asked {
        Some(span) => {
            Diagnostic::new(Code::Network, span, message).label(hardware.request.node_size(), "its size").help(help)
        }
        None => Diagnostic::new(Code::Slow, hardware.request.node_size(), message + ", so they will talk over TCP")
            .help(help),
    }
}
