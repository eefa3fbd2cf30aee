//! With the hardware decided, reads the rest of a workload.

use std::rc::Rc;
use std::sync::Arc;

use super::{
    Assignment, BEFORE_THE_REST, Checker, Draft, EARLY, Part, blocks, kind, objects, patch, pod, running, slurm,
};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::base::value::ValueKind;
use crate::catalog::Cluster;
use crate::kube::names::{self, check_dns_label, check_label_value};
use crate::lang::eval::{Stack, This};
use crate::lang::schema::{FieldName, Given, INT32, Record, Wanted};
use crate::plan::{Group, Queueing, Running, Target, Workload, fields};

/// What a job's roles share, and a role cannot set.
const WHOLE_JOB: &[FieldName] = &[
    blocks::KIND.name,
    fields::QUEUE.name,
    fields::RETRIES.name,
    fields::TIMEOUT.name,
    fields::KEEP.name,
    fields::RESUME.name,
    fields::SCHEDULE.name,
    fields::TIME_ZONE.name,
    fields::ARRAY.name,
    fields::ARRAY_LIMIT.name,
    fields::SETUP.name,
    fields::SBATCH.name,
    fields::OBJECTS.name,
];

/// Where a job runs. Its roles share that too.
const PLACE: &[FieldName] = &[fields::NAMESPACE.name, fields::CLUSTER.name];

/// One part with all its fields read.
pub struct Resolved<'r> {
    pub early: &'r Record,
    pub record: Record,
    pub role: Option<Text>,
    pub assignment: Option<&'r Assignment<'r>>,
    pub cluster: Option<&'r Cluster>,
}

impl<'a> Checker<'_, 'a> {
    /// A workload with a failed value is still given, so that the rest of it can be judged.
    pub(super) fn assemble(
        &self,
        draft: &Draft<'_, 'a>,
        cluster: Option<&Arc<Cluster>>,
        assignments: &[Option<Assignment<'_>>],
    ) -> Option<Workload> {
        let (report, name, site) = (self.report(), &draft.declaration.name, cluster.map(Arc::as_ref));
        let first = assignments[0].as_ref();
        let stack = self.with_defaults(draft, site, first);
        let mut this = Rc::new(this_of(name, &draft.parts[0], first, site));
        let namespace = self.namespace(draft, &stack, &this);
        let has_namespace = !matches!(namespace, ValueKind::Failed);
        Rc::make_mut(&mut this).set("namespace", namespace.clone());
        let read = |stack: &Stack<'a>, name, this: &Rc<This>, wanted| {
            self.catalog.reader.read(stack, draft.spec, name, this, wanted)
        };

        let mut parts = Vec::with_capacity(draft.parts.len());
        for (part, assignment) in draft.parts.iter().zip(assignments.iter().map(Option::as_ref)) {
            let name = &part.early.name;
            let record = match part.role {
                None => read(&stack, name, &this, Wanted::Except(BEFORE_THE_REST)),
                Some(index) => {
                    let mut this = this_of(name, part, assignment, site);
                    this.set("namespace", namespace.clone());
                    let this = Rc::new(this);
                    let of_job = self.with_defaults(draft, site, assignment);
                    let roles = self.catalog.reader.heirs(&of_job, draft.spec, &this)?;
                    let own = &roles.get(index)?.1;
                    let [own_place, place] = [own, &of_job].map(|stack| read(stack, name, &this, Wanted::Only(PLACE)));
                    warn_of_own_place(&place, &own_place, report);
                    self.catalog.reader.read(own, &blocks::ROLE_OF_JOB, name, &this, Wanted::Except(BEFORE_THE_REST))
                }
            };
            let role = part.role.map(|_| name.value.clone());
            parts.push(Resolved { early: &part.early, record, role, assignment, cluster: site });
        }
        let own = draft.own.as_ref().map(|_| {
            let of_whole_job =
                [WHOLE_JOB, &[fields::LABELS.name, fields::ANNOTATIONS.name, fields::PATCH.name]].concat();
            self.catalog.reader.read(&stack, draft.spec, name, &this, Wanted::Only(&of_whole_job))
        });
        let whole = own.as_ref().unwrap_or(&parts[0].record);
        if whole.is_partial || parts.iter().any(|part| part.record.is_partial) {
            return None;
        }
        if let Some(own) = &own {
            for part in &parts {
                self.refuse_whole_job_fields(own, &part.record);
            }
        }

        let mut workload = self.outline(whole, &parts, namespace.at(name.span).as_text(), cluster)?;
        let mut groups: Vec<Group> = Vec::with_capacity(parts.len());
        for part in &parts {
            groups.extend(self.group(part, &parts, &workload));
        }
        if groups.len() < parts.len() {
            return None;
        }
        workload.groups = groups;
        if let Some(array) = workload.running.array {
            running::check_array(array, &workload.groups[0], report);
        }
        match &workload.target {
            Target::Slurm(batch) => slurm::check_files(&workload, batch, report),
            Target::Kubernetes { kind, .. } if whole.field(blocks::KIND).is_none_or(|kind| !kind.value.is_failed()) => {
                kind::check(&workload, kind, whole, &parts, report)
            }
            Target::Kubernetes { .. } => {}
        }
        if !has_namespace || whole.has_failure() || parts.iter().any(|part| part.record.has_failure()) {
            report.note_failure();
        }
        Some(workload)
    }

    /// The workload without its groups.
    fn outline(
        &self,
        whole: &Record,
        parts: &[Resolved<'_>],
        namespace: Option<&Text>,
        cluster: Option<&Arc<Cluster>>,
    ) -> Option<Workload> {
        let (report, name) = (self.report(), &whole.name);
        // A CronJob is changed in place. Under a new name, the old one would go on running beside it.
        let is_one_run = whole.is(&blocks::JOB) && !whole.may_have(fields::SCHEDULE);
        let run = if is_one_run { self.flags.run.as_ref() } else { None };
        let object_name = run.map_or(name.value.clone(), |run| text!("{}-{run}", name.value));
        let is_label = |queue: &Spanned<Text>| {
            self.may_be_slurm(&parts[0]) || report.ok(check_label_value(queue, queue.span)).is_some()
        };
        let slurm = cluster.filter(|cluster| cluster.is_slurm());
        let kind = kind::choose(whole, parts);
        let queueing = if slurm.is_some() {
            Queueing::Slurm
        } else if kind.uses_volcano {
            Queueing::Volcano
        } else if parts[0].record.value(fields::SCHEDULER_NAME).is_some_and(|name| name == names::KAI_SCHEDULER) {
            Queueing::Kai
        } else {
            Queueing::Kueue
        };
        let running = Running {
            queueing,
            queue: whole.get(fields::QUEUE).filter(is_label),
            retries: whole.value(fields::RETRIES).unwrap_or(0),
            timeout: whole.value(fields::TIMEOUT),
            timeout_at: whole.at(fields::TIMEOUT),
            resumes: whole.span(fields::RESUME).filter(|_| whole.is_on(fields::RESUME)),
            schedule: running::schedule(whole, report),
            array: running::array(whole, report),
            keep: whole.value(fields::KEEP),
        };
        check_durations(whole, report);
        let target = match slurm {
            Some(cluster) => Target::Slurm(Box::new(slurm::batch(&object_name, &running, &parts[0], cluster, report)?)),
            None => Target::Kubernetes { kind, namespace: namespace.cloned() },
        };
        let (object_patch, service_patch) = patch::of_workload(whole, &target, report);
        Some(Workload {
            name: name.clone(),
            object_name,
            target,
            labels: pod::labels(name, whole, report),
            annotations: pod::annotations(whole, report),
            running,
            objects: objects::read(whole, report),
            object_patch,
            service_patch,
            groups: Vec::new(),
            cluster: cluster.cloned(),
            why_there: None,
        })
    }

    /// Without hardware the cluster is not known either, so any in scope may be the one.
    pub(super) fn may_be_slurm(&self, part: &Resolved<'_>) -> bool {
        let any_is = || self.clusters.is_none_or(|clusters| clusters.iter().any(|cluster| cluster.is_slurm()));
        part.cluster.map_or_else(|| part.assignment.is_none() && any_is(), Cluster::is_slurm)
    }

    /// The workload's layers on top of its cluster's and pool's defaults.
    fn with_defaults(
        &self,
        draft: &Draft<'_, 'a>,
        cluster: Option<&Cluster>,
        assignment: Option<&Assignment<'_>>,
    ) -> Stack<'a> {
        let evaluator = self.catalog.evaluator;
        let of_pool = assignment.and_then(|assignment| assignment.pool?.defaults);
        let mut stack = Stack { layers: Vec::new(), is_partial: draft.stack.is_partial };
        for defaults in cluster.and_then(|cluster| cluster.defaults).into_iter().chain(of_pool) {
            let template = self.catalog.template_of(defaults);
            let mut defaults = evaluator.stack_of(&template);
            defaults.layers.retain(|layer| {
                !draft.stack.layers.iter().chain(&stack.layers).any(|own| std::ptr::eq(own.block, layer.block))
            });
            for layer in &mut defaults.layers {
                layer.is_default = true;
            }
            let early = self.catalog.reader.read(
                &defaults,
                draft.spec,
                &template.name,
                &Rc::new(This::unknown()),
                Wanted::Only(EARLY),
            );
            for field in &early.fields {
                let message =
                    format!("a cluster's defaults cannot set `{}`: it decides which cluster is used", field.name);
                self.report().push(
                    Diagnostic::new(Code::Conflict, field.key, message)
                        .help("move it to a template that workloads extend"),
                );
            }
            stack.is_partial |= defaults.is_partial;
            stack.layers.extend(defaults.layers);
        }
        stack.layers.extend(draft.stack.layers.iter().cloned());
        stack
    }

    /// The value of `self.namespace`.
    fn namespace(&self, draft: &Draft<'_, 'a>, stack: &Stack<'a>, this: &Rc<This>) -> ValueKind {
        let wanted = Wanted::Only(&[fields::NAMESPACE.name]);
        let record = self.catalog.reader.read(stack, draft.spec, &draft.declaration.name, this, wanted);
        match (&self.flags.namespace, record.get(fields::NAMESPACE)) {
            (Some(namespace), _) => ValueKind::Text(namespace.clone()),
            (None, Some(namespace)) => self
                .report()
                .ok(check_dns_label(&namespace, "a namespace"))
                .map_or(ValueKind::Failed, |()| ValueKind::Text(namespace.value)),
            (None, None) if record.may_have(fields::NAMESPACE) => ValueKind::Failed,
            (None, None) => ValueKind::Null,
        }
    }

    /// A role can come by these only through a template.
    fn refuse_whole_job_fields(&self, job: &Record, role: &Record) {
        let is_own = |field: &&Given| job.field(field.name).is_none_or(|of_job| of_job.key != field.key);
        for field in WHOLE_JOB.iter().filter_map(|name| role.field(*name)).filter(is_own) {
            let error = Diagnostic::new(
                Code::UnknownField,
                field.key,
                format!("a role cannot set `{}`: all roles share it", field.name),
            );
            self.report().push(error.label(role.name.span, "in this role").help("set it in the job"));
        }
        patch::refuse_in_role(job, role, self.report());
    }
}

/// A role can come by these only through a template.
fn warn_of_own_place(job: &Record, role: &Record, report: &Reporter) {
    for field in
        role.fields.iter().filter(|field| job.raw(field.name).is_none_or(|of_job| !of_job.equals(&field.value)))
    {
        let message = format!("a role's own `{}` is not used: all roles share the job's", field.name);
        report.push(
            Diagnostic::new(Code::Doubtful, field.key, message)
                .label(role.name.span, "in this role")
                .help("set it in the job"),
        );
    }
}

fn check_durations(whole: &Record, report: &Reporter) {
    if let Some(zero) = whole.get(fields::TIMEOUT).filter(|timeout| timeout.value == 0) {
        report.push(
            Diagnostic::new(Code::InvalidValue, zero.span, "`timeout` cannot be zero")
                .help("leave it out for no deadline"),
        );
    }
    for field in [fields::TIMEOUT, fields::KEEP, fields::GRACE] {
        if let Some(long) = whole.get(field).filter(|seconds| seconds.value > INT32) {
            let message = "this is longer than the 68 years that Kubernetes can count";
            report.push(Diagnostic::new(Code::InvalidValue, long.span, message).help("leave it out for no limit"));
        }
    }
}

/// `self` with everything but its namespace.
fn this_of(name: &Spanned<Text>, part: &Part, assignment: Option<&Assignment<'_>>, cluster: Option<&Cluster>) -> This {
    let Some(Assignment { option, chip, shape, .. }) = assignment else {
        let mut this = This::unknown();
        this.set("name", ValueKind::Text(name.value.clone()));
        return this;
    };
    let mut this = This::named(name);
    this.set("accelerator", ValueKind::Text(part.options[*option].0.chip.name.clone()));
    this.set("vendor", ValueKind::Text(chip.vendor.clone()));
    this.set("chips", ValueKind::count(shape.chips()));
    this.set("nodes", ValueKind::count(shape.nodes));
    this.set("chips_per_node", ValueKind::count(shape.chips_per_node));
    this.set("topology", shape.topology.map_or(ValueKind::Null, ValueKind::Topology));
    this.set("slices", ValueKind::count(shape.slices));
    this.set("cluster", cluster.map_or(ValueKind::Null, |cluster| ValueKind::Text(cluster.name.clone())));
    this
}
