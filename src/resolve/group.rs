//! One group of pods: the user's fields on top of what its launcher, chip, vendor and engine need.

use super::checker::Checker;
use super::part::Part;
use super::peers::Peers;
use super::program::Programs;
use super::{
    code, driver, hardware, keys, launch_flags, mounts, patch, pod, requests, running, served, serving, slurm,
    training, wrappers,
};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::text;
use crate::base::units::MIB;
use crate::catalog::{Allocation, Chip, Runtime};
use crate::kube::{Content, Mount, Needs, Variables};
use crate::lang::schema::Record;
use crate::plan::{Connection, Context, Framework, Group, Hardware, Kind, Outline, Owner, Served, Trained, fields};
use crate::vendors;

/// What a copy of a mount counts for against the limit on memory.
const BYTES_OF_A_MOUNT: u64 = 1_024;

/// Without hardware there is no group, but all that does not depend on it is still checked.
pub fn read(
    checker: &Checker<'_, '_>,
    part: &Part<'_>,
    parts: &[Part<'_>],
    outline: &Outline,
    owner: Option<&Owner>,
) -> Option<Group> {
    let record = &part.record;
    let report = checker.report();
    let kind = owner.map(|owner| owner.kind);
    require_image(checker, part);
    if !checker.flags.trusts_patches {
        patch::check_types(record, kind, report);
    }
    let platform = hardware::platform(checker, part).map(|platform| platform.value);
    let mut programs = Programs::read(record, kind, platform, report);
    if let Some(submission) = &outline.submission {
        programs.append(&submission.words, record.raw(fields::SCRIPT).is_some());
    }
    if !part.may_be_on_slurm(checker) {
        slurm::refuse_elsewhere(record, report);
    }
    let own_mounts = mounts::read(record, platform, report);
    if !can_copy_mounts(checker, record, &programs, &own_mounts) {
        return None;
    }
    let trained = record.block(&training::BLOCK).and_then(|block| training::read(checker, block, part));
    let mut server = keys::is_service(record).then(|| serving::server(record, part.side, report));
    let mut pod = pod::declared(record, outline, kind, &programs, report);
    let after = running::after(part, parts, report);
    let Some((hardware, selector)) = hardware::read(checker, part, parts) else {
        requests::read(checker, part, &Needs::default(), false);
        return None;
    };

    let framework = framework(record, &hardware.chip, kind, outline.adds);
    let scheduler = pod.settings.scheduler.clone();
    let roles: Vec<_> =
        parts.iter().filter_map(|part| part.assignment).map(|given| (&*given.chip, given.shape)).collect();
    let role = part.role.as_deref();
    let scheduler = scheduler.as_deref();
    let context = Context {
        record,
        role,
        side: part.side,
        outline,
        owner,
        hardware: &hardware,
        roles: &roles,
        scheduler,
        report,
    };
    if let Some(engine) = record.value(keys::ENGINE)
        && !record.may_have(fields::IMAGE)
    {
        programs.main.container.image = (engine.image)(&context).map(Spanned::nowhere);
    }
    let served = served::read(checker, &context, &programs.main.container);
    let launched = served.as_ref().filter(|served| served.is_launched);
    let per_chip = wrappers::per_chip(&context, framework.value, &programs.main.container);
    let peers = Peers::new(&context, parts, framework.value, server.as_ref(), launched);
    let (mut needs, description) = if outline.adds {
        let mut needs = needs(&context, &peers, trained.as_ref(), launched);
        needs.env.put_all(&peers.for_launchers(&programs.main.container, per_chip.is_some()));
        (needs, peers.description())
    } else {
        refuse_what_needs_additions(&context);
        (of_allocation(&hardware), Variables::default())
    };
    let closeness = running::closeness(&context);
    needs.on_pod.annotations.extend(closeness.clone());
    if server.is_none() {
        code::note_if_nothing_lasts(&context, &own_mounts);
    }

    // All roles share one driver, which runs the program of the first.
    let mut driver = None;
    if let Some(of_kind) = kind.and_then(|kind| kind.driver.as_ref())
        && std::ptr::eq(part, &parts[0])
    {
        let description = description.clone();
        driver = Some(driver::plain(of_kind, pod.clone(), programs.clone(), description, own_mounts.clone(), &context));
    }
    (programs.main.container.requests, programs.main.container.limits) =
        requests::read(checker, part, &needs, outline.adds);
    pod::select(&mut pod, selector, &context);
    pod.mounts = mounts::merge(&context, &needs, own_mounts);
    pod::add_programs(&mut pod, programs, description, &needs, &context);
    pod::add_marks(&mut pod, &needs, &context);
    if served.is_none() {
        mounts::check_shared_memory(&pod, report);
    }
    if let Some(nodes) = peers.of_torch().filter(|_| outline.adds) {
        launch_flags::for_nodes(&mut pod, &nodes);
    }

    let mut worker = None;
    if let Some(server) = &mut server {
        let replica = serving::serve(&context, server, launched, pod);
        pod = replica.leader;
        worker = replica.worker;
    }
    let pieces = code::pieces(&context);
    for pod in [&mut pod].into_iter().chain(&mut worker).chain(&mut driver) {
        code::add_to(pod, &pieces);
        wrappers::add(pod, &context, framework.value, parts, launched.is_some());
    }
    needs.objects.extend(pieces);
    if driver.is_none() && outline.adds && needs_scheduler_pod(&context, framework.value) {
        driver = Some(driver::beside(&pod, &hardware.chip));
    }
    Some(Group {
        role: part.role.clone(),
        side: part.side,
        owner: owner.cloned(),
        hardware,
        framework,
        per_chip,
        pod: Box::new(pod),
        worker: worker.map(Box::new),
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

fn require_image(checker: &Checker<'_, '_>, part: &Part<'_>) {
    let may_run_bare = part.may_be_on_slurm(checker) && part.cluster.is_none_or(|site| site.container == Runtime::None);
    if !may_run_bare && !part.record.may_have(keys::ENGINE) {
        part.record.require(fields::IMAGE, "\"example.com/team/train:1.0\"", checker.report());
    }
}

/// Every helper gets a copy of every mount, which the limit on memory must allow.
fn can_copy_mounts(checker: &Checker<'_, '_>, record: &Record, programs: &Programs, mounts: &[Mount]) -> bool {
    let copies = programs.helpers.len() as u64 * (mounts.len() + programs.main.container.files.len()) as u64;
    checker.catalog.evaluator.copy(copies * BYTES_OF_A_MOUNT, record.name.span)
}

fn needs_scheduler_pod(context: &Context<'_>, framework: Framework) -> bool {
    let shape = context.hardware.shape;
    framework == Framework::MindSpore
        && shape.all_chips().max(shape.nodes) > 1
        && context.kind().is_some_and(|kind| kind.rendezvous.has_scheduler_pod)
}

/// All that is added to the pod, in the order in which it is merged.
fn needs(context: &Context<'_>, peers: &Peers<'_>, trained: Option<&Trained>, served: Option<&Served>) -> Needs {
    let Context { record, hardware, .. } = *context;
    let Hardware { chip, shape, machine, .. } = hardware;
    let of_vendors: Vec<Needs> = vendors::ALL.iter().filter_map(|vendor| (vendor.needs)(context)).collect();
    let mut needs = peers.needs(of_vendors.iter().any(|needs| needs.lists_peers));
    needs.add(&chip.needs);
    needs.add(&of_allocation(hardware));
    if hardware.takes_multi_node_needs() {
        needs.add(&chip.multi_node_needs);
    }
    match &hardware.connection {
        Connection::Fabric(fabric) if context.kind().is_none() => needs.add(&fabric.on_slurm),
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

/// What asks for the chips, where no resource does that alone.
fn of_allocation(hardware: &Hardware) -> Needs {
    let Hardware { chip, shape, share, .. } = hardware;
    let mut needs = Needs::default();
    match hardware.allocation {
        Allocation::Plugin => {}
        Allocation::Dra => {
            let count = Spanned::new(shape.chips_per_node, hardware.request.node_size());
            needs.claims.extend(chip.claim(count, share.as_ref()));
        }
        Allocation::Hami => {
            let mebibytes = share.as_ref().and_then(|share| share.memory).map(|bytes| text!("{}", bytes / MIB));
            needs.resources.extend(chip.other_names.hami_memory.clone().zip(mebibytes));
        }
    }
    needs
}

/// These work only through the variables, files and mounts that accelc adds.
fn refuse_what_needs_additions(Context { record, report, .. }: &Context<'_>) {
    let names = [fields::ENGINE_NAME, fields::TASKS.name, fields::NETWORK.name];
    let of_fields = names.into_iter().filter_map(|name| Some((name.0, record.field(name)?.key)));
    let blocks = [&training::BLOCK, &code::BLOCK].into_iter().filter_map(|spec| record.block(spec));
    for (name, span) in of_fields.chain(blocks.map(|block| (block.spec.keyword, block.name.span))) {
        let error = Diagnostic::new(Code::Conflict, span, format!("`{name}` needs what accelc adds to a pod"));
        report.push(error.label(record.at(fields::ADDITIONS), "turned off here").help("remove `additions = false`"));
    }
}

fn framework(record: &Record, chip: &Chip, kind: Option<&Kind>, adds: bool) -> Spanned<Framework> {
    let usual = if record.may_have(keys::ENGINE) || chip.is_cpu() || !adds {
        Framework::None
    } else if chip.torus.is_some() {
        Framework::Jax
    } else {
        Framework::PyTorch
    };
    let carried = kind.map_or(&[][..], |kind| kind.can.frameworks);
    let default = if carried.is_empty() || carried.contains(&usual) { usual } else { carried[0] };
    record.get(fields::FRAMEWORK).unwrap_or(Spanned::nowhere(default))
}
