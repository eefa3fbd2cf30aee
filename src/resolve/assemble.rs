//! With the hardware decided, reads the rest of a workload.

use std::rc::Rc;
use std::sync::Arc;

use super::assignment::{Assignment, Demand};
use super::checker::Checker;
use super::draft::Draft;
use super::part::Part;
use super::{blocks, defaults, group, keys, kind, outline, patch, rounds, router, running, slurm};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, text};
use crate::base::value::ValueKind;
use crate::catalog::Cluster;
use crate::kube::names::check_dns_label;
use crate::lang::eval::{Stack, This};
use crate::lang::schema::{Applies, FieldName, Record, Wanted};
use crate::plan::{Group, Owner, Side, Target, Workload, fields};

/// Where a job runs, which its roles share.
const PLACE: &[FieldName] = &[fields::NAMESPACE.name, fields::CLUSTER.name];

/// A workload with a failed value is still given, so that the rest of it can be judged.
pub fn workload<'a>(
    checker: &Checker<'_, 'a>,
    draft: &Draft<'_, 'a>,
    cluster: Option<&Arc<Cluster>>,
    assignments: &[Option<Assignment<'_>>],
) -> Option<Workload> {
    let report = checker.report();
    let reader = checker.catalog.reader;
    let name = &draft.declaration.name;
    let site = cluster.map(Arc::as_ref);
    let first = assignments.first()?.as_ref();
    let stack = defaults::beneath(checker, draft, site, first);
    let mut this = Rc::new(this_of(checker, name, draft.demands.first()?, first, site));
    let namespace = namespace(checker, draft, &stack, &this);
    Rc::make_mut(&mut this).set("namespace", namespace.clone());

    let mut parts = Vec::new();
    for (demand, assignment) in draft.demands.iter().zip(assignments.iter().map(Option::as_ref)) {
        let record = match demand.role {
            None => reader.read(&stack, draft.spec, name, &this, Wanted::Except(&rounds::BEFORE_THE_REST)),
            Some(_) => read_role(checker, draft, demand, assignment, site, &namespace)?,
        };
        let role = demand.role.filter(|_| draft.has_roles()).map(|_| demand.early.name.value.clone());
        let side = side_of(draft, demand, &record);
        parts.push(Part { early: &demand.early, record, role, side, assignment, cluster: site });
    }
    let router = router_record(&parts, report);
    let router_demand = router.as_ref().and_then(|record| router::demand(checker, record));
    let router_assignment = router_demand.as_ref().and_then(|demand| demand.by_the_tables(report));
    if let Some((record, demand)) = router.zip(router_demand.as_ref()) {
        let assignment = router_assignment.as_ref();
        parts.push(Part { early: &demand.early, record, role: None, side: Side::Router, assignment, cluster: site });
    }
    let of_job =
        draft.has_roles().then(|| reader.read(&stack, draft.spec, name, &this, Wanted::Only(&rounds::OF_WHOLE_JOB)));
    let whole = of_job.as_ref().unwrap_or(&parts[0].record);
    if whole.is_partial || parts.iter().any(|part| part.record.is_partial) {
        return None;
    }
    if let Some(job) = &of_job {
        for part in &parts {
            refuse_whole_job_fields(job, &part.record, report);
        }
    }

    if keys::is_service(whole) && !parts[0].may_be_on_slurm(checker) {
        // A cluster's defaults may give every job a deadline, and are not the service's own.
        let own = reader.read(&draft.stack, draft.spec, name, &this, Wanted::Only(&[fields::TIMEOUT.name]));
        report.extend(own.field(fields::TIMEOUT).map(|timeout| endless_service(timeout.key)));
    }
    if parts[0].side != Side::Whole && parts[0].is_on_slurm() {
        return None;
    }
    let namespace = namespace.at(name.span);
    let (outline, owner) = outline::read(checker, whole, &parts, namespace.as_text(), cluster)?;
    let read_group = |part: &Part<'_>| {
        let own = owner.as_ref().map(|owner| owner_of_side(owner, part));
        group::read(checker, part, &parts, &outline, own.as_ref())
    };
    let groups: Vec<_> = parts.iter().map(read_group).collect();
    let mut groups: Vec<Group> = groups.into_iter().collect::<Option<_>>()?;
    if let Some((router, engines)) = groups.split_last_mut().filter(|(last, _)| last.side == Side::Router) {
        router::connect(router, engines, report);
    }
    let workload = Workload::new(outline, groups);
    check_as_a_whole(&workload, whole, &parts, report);
    if namespace.is_failed() || whole.has_failure() || parts.iter().any(|part| part.record.has_failure()) {
        report.note_failure();
    }
    Some(workload)
}

fn side_of(draft: &Draft<'_, '_>, demand: &Demand, record: &Record) -> Side {
    match demand.role {
        _ if !keys::is_service(record) => Side::Whole,
        Some(_) => Side::Prefill,
        None if draft.demands.len() > 1 => Side::Decode,
        None if record.block(&router::BLOCK).is_some() => Side::Engine,
        None => Side::Whole,
    }
}

/// The fields of the router, if the service has one and can have it.
fn router_record(parts: &[Part<'_>], report: &Reporter) -> Option<Record> {
    let service = parts.first().filter(|first| first.side.is_behind_router())?;
    let span = parts.get(1).map(|prefill| &prefill.record).or(service.record.block(&router::BLOCK))?.name.span;
    if service.is_on_slurm() {
        let message = "a router finds its replicas through Kubernetes, so Slurm can run neither it nor `prefill`";
        report.push(Diagnostic::new(Code::Unsupported, span, message).help("remove this, or use another cluster"));
        return None;
    }
    router::record(&service.record, span, report)
}

/// Each side of a service has an object of its own. The router's has the service's name, and the only Service.
fn owner_of_side(whole: &Owner, part: &Part<'_>) -> Owner {
    if part.side == Side::Whole {
        return whole.clone();
    }
    let kind = kind::choose(&part.record, part);
    match part.side {
        Side::Router => Owner { kind, patch: None, ..whole.clone() },
        side => Owner { kind, name: text!("{}-{side}", whole.name), service_patch: None, ..whole.clone() },
    }
}

fn read_role<'a>(
    checker: &Checker<'_, 'a>,
    draft: &Draft<'_, 'a>,
    demand: &Demand,
    assignment: Option<&Assignment<'_>>,
    cluster: Option<&Cluster>,
    namespace: &ValueKind,
) -> Option<Record> {
    let reader = checker.catalog.reader;
    let name = &demand.early.name;
    let mut this = this_of(checker, name, demand, assignment, cluster);
    this.set("namespace", namespace.clone());
    let this = Rc::new(this);
    let of_job = defaults::beneath(checker, draft, cluster, assignment);
    let (_, own) = reader.heirs(&of_job, draft.spec, &this)?.into_iter().nth(demand.role?)?;

    let own_place = reader.read(&own, draft.spec, name, &this, Wanted::Only(PLACE));
    let place = reader.read(&of_job, draft.spec, name, &this, Wanted::Only(PLACE));
    warn_of_own_place(&place, &own_place, checker.report());
    let spec = if draft.has_roles() { &blocks::ROLE_OF_JOB } else { draft.spec };
    Some(reader.read(&own, spec, name, &this, Wanted::Except(&rounds::BEFORE_THE_REST)))
}

fn endless_service(timeout: Span) -> Diagnostic {
    Diagnostic::new(
        Code::Unsupported,
        timeout,
        "on Kubernetes a service runs until it is removed, and has no `timeout`",
    )
    .help("remove it, or set it only for Slurm, with `if self.cluster == \"…\" { … }`")
}

fn check_as_a_whole(workload: &Workload, whole: &Record, parts: &[Part<'_>], report: &Reporter) {
    if let Some(array) = workload.running.array {
        for group in &workload.groups {
            running::check_array(array, group, report);
        }
    }
    if let Target::Slurm(batch) = &workload.target {
        slurm::check_groups(workload, batch, report);
    }
    if whole.field(keys::KIND).is_none_or(|kind| !kind.value.is_failed()) {
        kind::check(workload, whole, parts, report);
    }
}

/// The value of `self.namespace`.
fn namespace<'a>(checker: &Checker<'_, 'a>, draft: &Draft<'_, 'a>, stack: &Stack<'a>, this: &Rc<This>) -> ValueKind {
    let wanted = Wanted::Only(&[fields::NAMESPACE.name]);
    let record = checker.catalog.reader.read(stack, draft.spec, &draft.declaration.name, this, wanted);
    if let Some(of_flag) = &checker.flags.namespace {
        return ValueKind::Text(of_flag.clone());
    }
    match record.get(fields::NAMESPACE) {
        Some(namespace) => match checker.report().ok(check_dns_label(&namespace, "a namespace")) {
            Some(()) => ValueKind::Text(namespace.value),
            None => ValueKind::Failed,
        },
        None if record.may_have(fields::NAMESPACE) => ValueKind::Failed,
        None => ValueKind::Null,
    }
}

/// A role can come by these only through a template.
fn refuse_whole_job_fields(job: &Record, role: &Record, report: &Reporter) {
    for field in role.fields_that(Applies::ToWholeJob) {
        if job.field(field.name).is_none_or(|of_job| of_job.key != field.key) {
            let message = format!("a role cannot set `{}`: all roles share it", field.name);
            let error = Diagnostic::new(Code::UnknownField, field.key, message);
            report.push(error.label(role.name.span, "in this role").help("set it in the job"));
        }
    }
    patch::refuse_in_role(job, role, report);
}

/// A role can come by these only through a template.
fn warn_of_own_place(job: &Record, role: &Record, report: &Reporter) {
    for field in &role.fields {
        if job.raw(field.name).is_none_or(|of_job| !of_job.equals(&field.value)) {
            let message = format!("a role's own `{}` is not used: all roles share the job's", field.name);
            let warning = Diagnostic::new(Code::Doubtful, field.key, message).topic(Topic::UnusedField);
            report.push(warning.label(role.name.span, "in this role").help("set it in the job"));
        }
    }
}

/// `self` with everything but its namespace.
fn this_of(
    checker: &Checker<'_, '_>,
    name: &Spanned<Text>,
    demand: &Demand,
    assignment: Option<&Assignment<'_>>,
    cluster: Option<&Cluster>,
) -> This {
    let Some(Assignment { alternative, chip, shape, .. }) = assignment else {
        let mut this = This::unknown();
        this.set("name", ValueKind::Text(name.value.clone()));
        return this;
    };
    let mut this = This::named(name);
    this.set("accelerator", ValueKind::Text(demand.alternatives[*alternative].choice.chip.name.clone()));
    this.set("vendor", ValueKind::Text(chip.vendor.clone()));
    this.set("chips", ValueKind::count(shape.chips()));
    this.set("nodes", ValueKind::count(shape.nodes));
    this.set("chips_per_node", ValueKind::count(shape.chips_per_node));
    this.set("topology", shape.topology.map_or(ValueKind::Null, ValueKind::Topology));
    this.set("run", ValueKind::Text(checker.flags.run.clone().unwrap_or_default()));
    this.set("slices", ValueKind::count(shape.slices));
    this.set("cluster", cluster.map_or(ValueKind::Null, |cluster| ValueKind::Text(cluster.name.clone())));
    this
}
