//! From `network` to a fabric, and to the machine that has it.

use std::sync::Arc;

use indexmap::IndexSet;

use super::{Catalog, Chip, Fabric, Machine, Platform};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::library;
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, or_list, shown};
use crate::lang::eval::{Declaration, Module};
use crate::lang::schema::Record;

const AUTO: &str = "auto";
const TCP: &str = "tcp";

#[derive(Clone, Debug)]
pub enum Network {
    /// The machine's own fabric.
    Auto,
    /// None, on purpose.
    Tcp,
    Named(Arc<Fabric>),
}

impl Network {
    pub const WORDS: [&str; 2] = [AUTO, TCP];

    pub(super) fn is_reserved(name: &str) -> bool {
        Self::WORDS.contains(&name)
    }
}

/// The nodes that a network is to join.
#[derive(Clone, Copy)]
pub struct Hosts<'h> {
    pub chip: &'h Chip,
    /// The chips that are used of each.
    pub chips: u64,
    pub machine: Option<&'h Arc<Machine>>,
    pub platform: Option<Platform>,
    /// They are a site's own, so no machine of a cloud may be taken for them.
    pub is_own_site: bool,
    pub is_slurm: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Wiring {
    pub machine: Option<Arc<Machine>>,
    pub fabric: Option<Arc<Fabric>>,
}

impl<'a> Catalog<'_, 'a> {
    fn fabric_of(&self, declaration: &Declaration<'a>) -> Option<Arc<Fabric>> {
        let build = |record: &Record, lineage| {
            Some(Arc::new(Fabric::read(record, lineage, (self.hooks.pod_parts)(record, self.report()), self.report())))
        };
        self.read(&self.fabrics, declaration, build)
    }

    pub(super) fn read_fabric(&self, declaration: &Declaration<'a>) {
        self.fabric_of(declaration);
    }

    pub fn fabrics(&self, module: &Module<'a>) -> Vec<Arc<Fabric>> {
        self.every(module, "fabric").iter().filter_map(|declaration| self.fabric_of(declaration)).collect()
    }

    /// What a value of `network` means. If it means nothing, that is reported.
    pub fn network(&self, module: &Module<'a>, name: &Spanned<Text>) -> Option<Network> {
        match name.as_str() {
            AUTO => Some(Network::Auto),
            TCP => Some(Network::Tcp),
            _ => self.fabric(module, name).map(Network::Named),
        }
    }

    fn fabric(&self, module: &Module<'a>, name: &Spanned<Text>) -> Option<Arc<Fabric>> {
        if let Some(declaration) = self.find(module, "fabric", name, |_| false) {
            return self.fabric_of(&declaration);
        }
        if !module.may_have_defined(name) {
            let all = self.every(module, "fabric");
            let known = Network::WORDS.into_iter().chain(all.iter().map(|declaration| declaration.name.as_str()));
            self.report().push(
                Diagnostic::new(Code::Network, name.span, format!("unknown network {}", shown(name)))
                    .suggest_string(name, known),
            );
        }
        None
    }

    pub fn wire(
        &self,
        module: &Module<'a>,
        network: &Spanned<Network>,
        hosts: Hosts<'_>,
    ) -> Result<Wiring, Diagnostic> {
        let own_fabric = |machine: &Machine| self.fabric(module, machine.fabric.as_ref()?);
        match &network.value {
            Network::Tcp => Ok(Wiring { machine: hosts.machine.cloned(), fabric: None }),
            Network::Auto => {
                let machine = match hosts.machine {
                    Some(machine) => Some(machine.clone()),
                    None => only_machine(hosts, network.span)?,
                };
                Ok(Wiring { fabric: machine.as_deref().and_then(own_fabric), machine })
            }
            Network::Named(fabric) => {
                let has_it = |machine: &Machine| own_fabric(machine).filter(|own| own.is_kin_of(fabric));
                let machine = machine_for(fabric, hosts, &|machine| has_it(machine).is_some(), network.span)?;
                // A machine may have a form of its own of the fabric that is named.
                let own = machine.as_deref().and_then(has_it).filter(|own| own.lineage.contains(&fabric.name));
                Ok(Wiring { machine, fabric: own.or(Some(fabric.clone())) })
            }
        }
    }
}

impl<'h> Hosts<'h> {
    /// Their platform, if it does not have the fabric.
    pub fn platform_without(self, fabric: &Fabric) -> Option<Platform> {
        self.platform
            .filter(|own| !self.is_slurm && !fabric.platforms.is_empty() && !fabric.platforms.contains(&own.base()))
    }
    /// The platform's smallest machines that pass a test and hold the chips.
    fn machines(self, test: &dyn Fn(&Machine) -> bool) -> Vec<&'h Arc<Machine>> {
        let all =
            self.chip.machines.iter().filter(|machine| {
                machine.is_candidate_on(self.platform) && machine.chips >= self.chips && test(machine)
            });
        let least = all.clone().map(|machine| machine.chips).min();
        all.filter(|machine| Some(machine.chips) == least).collect()
    }

    fn several(self, machines: &[&Arc<Machine>], span: Span) -> Diagnostic {
        let message = format!("several machines hold {} of {}, and their networks differ", self.chips, self.chip.name);
        let help = format!(
            "set `machine_type` to {}",
            or_list(machines.iter().map(|machine| format!("\"{}\"", machine.name)))
        );
        Diagnostic::new(Code::Network, span, message).help(help)
    }
}

fn only_machine(hosts: Hosts<'_>, span: Span) -> Result<Option<Arc<Machine>>, Diagnostic> {
    let machines = if hosts.is_own_site { Vec::new() } else { hosts.machines(&|_| true) };
    match machines[..] {
        [] if hosts.chip.is_sold_with_fabric => {
            let message = format!(
                "no machine is known for these {} nodes, so \"auto\" cannot tell their fabric",
                hosts.chip.name
            );
            Err(Diagnostic::new(Code::Network, span, message)
                .help("set `machine_type`, or name the fabric, as in `network = \"rdma\"`"))
        }
        _ if machines.iter().all(|machine| machine.fabric.is_none()) => Ok(None),
        [only] => Ok(Some(only.clone())),
        _ => Err(hosts.several(&machines, span)),
    }
}

/// The machine on which a named fabric is used, if that matters.
fn machine_for(
    fabric: &Fabric,
    hosts: Hosts<'_>,
    has_it: &dyn Fn(&Machine) -> bool,
    span: Span,
) -> Result<Option<Arc<Machine>>, Diagnostic> {
    let refuse = |what: String, others: Vec<&Arc<Machine>>| {
        let names: IndexSet<&str> =
            others.iter().filter_map(|machine| Some(machine.fabric.as_ref()?.as_str())).collect();
        let help = format!("use network {}", or_list(names.into_iter().chain([TCP]).map(|name| format!("\"{name}\""))));
        Err(Diagnostic::new(Code::Network, span, format!("{what} has no fabric \"{}\"", fabric.name)).help(help))
    };
    let comes_with_machines = library::MACHINES.iter().any(|row| fabric.lineage.iter().any(|name| name == row.fabric));
    if let Some(machine) = hosts.machine.filter(|machine| comes_with_machines && !has_it(machine)) {
        return refuse(machine.name.to_string(), vec![machine]);
    }
    if let Some(platform) = hosts.platform_without(fabric) {
        return refuse(
            format!("platform \"{platform}\""),
            if hosts.is_own_site { Vec::new() } else { hosts.machines(&|_| true) },
        );
    }
    let needs_count = fabric.counted_device().is_some() && !hosts.is_slurm;
    let is_in_tables = hosts
        .chip
        .machines
        .iter()
        .any(|machine| machine.platform.machines_by_default || Some(machine.platform) == hosts.platform);
    if hosts.machine.is_some() || !comes_with_machines || !is_in_tables || (hosts.is_own_site && !needs_count) {
        return Ok(hosts.machine.cloned());
    }
    let machines = hosts.machines(has_it);
    let counts: IndexSet<Option<u64>> =
        machines.iter().map(|machine| machine.for_pods(fabric.counted_device()?)).collect();
    match machines[..] {
        [] => refuse(format!("a machine with {} of {}", hosts.chips, hosts.chip.name), hosts.machines(&|_| true)),
        [only] => Ok(Some(only.clone())),
        // The pod is the same on all of them. Only on GKE must one be chosen, and there they share their label.
        [first, ..] if counts.len() == 1 && first.platform.selects_by_chip => Ok(Some(first.clone())),
        _ if !needs_count => Ok(None),
        _ => Err(hosts.several(&machines, span)),
    }
}
