//! One group of pods: the user's fields on top of what its launcher, chip, vendor and engine need.

use super::assemble::Resolved;
use super::program::Programs;
use super::{Checker, blocks, driver, launch_flags, launcher, mounts, pod, running, serving, training};
use crate::base::source::Spanned;
use crate::base::text::text;
use crate::base::units::MIB;
use crate::catalog::{Allocation, Chip, Cluster, Runtime};
use crate::kube::{Content, Needs, Pod};
use crate::lang::schema::Record;
use crate::plan::{Connection, Context, Framework, Group, Hardware, Kind, Served, Server, Trained, Workload, fields};
use crate::vendors;

impl<'a> Checker<'_, 'a> {
    /// Without hardware there is no group, but all that does not depend on it is still checked.
    pub(super) fn group(&self, part: &Resolved<'_>, parts: &[Resolved<'_>], workload: &Workload) -> Option<Group> {
        let (record, report, kind) = (&part.record, self.report(), workload.kind());
        let runs_bare = |cluster: &Cluster| cluster.is_slurm() && cluster.container == Runtime::None;
        if !record.may_have(blocks::ENGINE) && !part.cluster.map_or_else(|| self.may_be_slurm(part), runs_bare) {
            record.require(fields::IMAGE, "\"example.com/team/train:1.0\"", report);
        }
        let platform = self.platform(part).map(|platform| platform.value);
        let mut programs = Programs::read(record, kind, platform, report);
        let own_mounts = mounts::read(record, platform, report);
        // Every helper gets a copy of every mount.
        let copies = programs.helpers.len() as u64 * (own_mounts.len() + programs.main.container.files.len()) as u64;
        self.catalog.evaluator.copy(copies * 1_024, record.name.span).then_some(())?;
        let trained = record.block(&training::BLOCK).and_then(|block| self.trained(block, part));
        let mut server = record.is(&blocks::SERVICE).then(|| serving::server(record, report));
        let mut pod = Box::new(pod::declared(part, workload, &programs, report));
        let after = running::after(part, parts, report);
        let Some((hardware, selector)) = self.hardware(part, parts) else {
            self.requests(part, &Needs::default());
            return None;
        };

        let framework = framework(record, &hardware.chip, kind);
        let scheduler = pod.settings.scheduler.clone();
        let roles: Vec<_> =
            parts.iter().filter_map(|part| part.assignment).map(|given| (&*given.chip, given.shape)).collect();
        let context =
            Context { record, workload, hardware: &hardware, roles: &roles, scheduler: scheduler.as_deref(), report };
        let engine = record.value(blocks::ENGINE);
        if let Some(engine) = engine.filter(|_| !record.may_have(fields::IMAGE)) {
            programs.main.container.image = (engine.image)(&context).map(Spanned::nowhere);
        }
        let served = self.served(&context, &programs.main.container);
        let launched = served.as_ref().filter(|_| engine.is_some());

        let peers = launcher::Peers::new(&context, part, framework.value, Server::copies(server.as_ref()));
        let description = peers.description(parts);
        let mut needs = needs(&context, &peers, trained.as_ref(), launched);
        let closeness = running::closeness(&context);
        needs.on_pod.annotations.extend(closeness.clone());
        let of_kind = kind.and_then(|kind| kind.driver.as_ref()).filter(|_| std::ptr::eq(part, &parts[0]));
        let driver = of_kind
            .map(|driver| driver::plain(driver, Pod::clone(&pod), programs.clone(), own_mounts.clone(), &context));
        (programs.main.container.requests, programs.main.container.limits) = self.requests(part, &needs);
        pod::select(&mut pod, selector, &context);
        pod.mounts = mounts::merge(record, &hardware.chip, &needs, own_mounts);
        pod::add_programs(&mut pod, programs, description, &needs, &context);
        pod::add_marks(&mut pod, &needs, &context);
        if let Some(nodes) = peers.of_torch() {
            launch_flags::for_nodes(&mut pod, &nodes);
        }

        let needs_scheduler = framework.value == Framework::MindSpore
            && hardware.shape.all_chips().max(hardware.shape.nodes) > 1
            && kind.is_some_and(|kind| kind.rendezvous.has_scheduler_pod);
        let driver = driver.or_else(|| needs_scheduler.then(|| driver::beside(&pod, &hardware.chip)));
        let mut worker = None;
        if let Some(server) = &mut server {
            let replica = serving::serve(&context, server, launched, *pod);
            (*pod, worker) = (replica.leader, replica.worker.map(Box::new));
        }
        Some(Group {
            role: part.role.clone(),
            is_on_slurm: kind.is_none(),
            hardware,
            framework,
            pod,
            worker,
            driver: driver.map(Box::new),
            after,
            is_colocated: closeness.is_some(),
            on_owner: needs.on_owner,
            exclusive_to: needs.exclusive_to,
            companions: needs.objects,
            server,
            served: served.map(Box::new),
            trained: trained.map(Box::new),
        })
    }
}

/// All that is added to the pod, in the order in which it is merged.
fn needs(
    context: &Context<'_>,
    peers: &launcher::Peers<'_>,
    trained: Option<&Trained>,
    served: Option<&Served>,
) -> Needs {
    let Context { record, workload, hardware, .. } = *context;
    let Hardware { chip, shape, share, machine, .. } = hardware;
    let of_vendors: Vec<Needs> = vendors::ALL.iter().filter_map(|vendor| (vendor.needs)(context)).collect();
    let mut needs = peers.needs(of_vendors.iter().any(|needs| needs.lists_peers));
    needs.add(&chip.needs);
    match hardware.allocation {
        Allocation::Plugin => {}
        Allocation::Dra => needs.claims.extend(chip.claim(shape.chips_per_node, share.as_ref())),
        Allocation::Hami => {
            let mebibytes = share.as_ref().and_then(|share| share.memory).map(|bytes| text!("{}", bytes / MIB));
            needs.resources.extend(chip.other_names.hami_memory.clone().zip(mebibytes));
        }
    }
    if hardware.takes_multi_node_needs() {
        needs.add(&chip.multi_node_needs);
    }
    match &hardware.connection {
        Connection::Fabric(fabric) if workload.kind().is_none() => needs.add(&fabric.on_slurm),
        Connection::Fabric(fabric) => {
            let machine = machine.as_ref().map(|machine| &*machine.value);
            needs.add(&fabric.needs(shape.chips_per_node, machine, record.is_on(fields::HOST_NETWORK)));
        }
        _ => {}
    }
    if let Some(trained) = trained {
        needs.add(&training::needs(trained, context));
    }
    for of_vendor in &of_vendors {
        needs.add(of_vendor);
    }
    if let Some(served) = served {
        needs.add(&(served.engine.needs)(context, served));
        // The images run as root, and another user has neither a home for the caches nor a name.
        if record.may_have(fields::SECURITY) || record.value(fields::RUN_AS).is_some_and(|user| user > 0) {
            needs.env.set("HOME", Content::text("/tmp"));
            needs.env.set("USER", Content::text("accel"));
        }
    }
    needs
}

fn framework(record: &Record, chip: &Chip, kind: Option<&Kind>) -> Spanned<Framework> {
    let usual = if record.may_have(blocks::ENGINE) || chip.is_cpu() {
        Framework::None
    } else if chip.torus.is_some() {
        Framework::Jax
    } else {
        Framework::PyTorch
    };
    let carried = kind.map_or(&[][..], |kind| kind.can.frameworks);
    let default = carried.first().copied().filter(|_| !carried.contains(&usual)).unwrap_or(usual);
    record.get(fields::FRAMEWORK).unwrap_or(Spanned::nowhere(default))
}
