//! With the hardware decided, reads the rest of a workload and runs every check on it.

use std::rc::Rc;

use super::kinds::KindSpec;
use super::schema::{FieldName, Given};
use super::{
    Assignment, BEFORE_THE_REST, Checker, Draft, EARLY, Part, ascend, blocks, kind_rules, mounts, patch, pod, program,
    slurm, training,
};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::base::value::ValueKind;
use crate::catalog::{Cluster, Runtime, label_overrides};
use crate::kube::names::{check_dns_label, check_label_value};
use crate::lang::eval::{Stack, This};
use crate::lang::schema::{Record, Wanted};
use crate::plan::{Framework, Group, Helper, Workload, fields};

/// What a job's roles share, and a role cannot set.
const WHOLE_JOB: &[FieldName] = &[
    blocks::KIND.name,
    fields::QUEUE.name,
    fields::RETRIES.name,
    fields::TIMEOUT.name,
    fields::KEEP.name,
    fields::SETUP.name,
    fields::SBATCH.name,
];

/// One part with all its fields read.
pub struct Resolved<'r> {
    pub early: &'r Record,
    pub record: Record,
    pub role: Option<Text>,
    pub assignment: Option<&'r Assignment<'r>>,
    pub cluster: Option<&'r Cluster>,
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn assemble(
        &self,
        draft: &Draft<'_, 'a>,
        cluster: Option<&Cluster>,
        assignments: &[Option<Assignment<'_>>],
    ) -> Option<Workload> {
        let (report, name) = (self.report(), &draft.declaration.name);
        let first = assignments[0].as_ref();
        let stack = self.with_defaults(draft, cluster, first);
        let this = this_of(name, &draft.parts[0], first, cluster);
        let namespace = self.namespace(draft, &stack, &this);
        let read = |stack: &Stack<'a>, name, this: &Rc<This>, wanted| {
            self.catalog.reader.read(stack, draft.spec, name, this, wanted)
        };
        let this = Rc::new(this.with("namespace", namespace.clone()));

        let mut parts = Vec::with_capacity(draft.parts.len());
        for (part, assignment) in draft.parts.iter().zip(assignments.iter().map(Option::as_ref)) {
            let name = &part.early.name;
            let record = match part.role {
                None => read(&stack, name, &this, Wanted::Except(BEFORE_THE_REST)),
                Some(index) => {
                    let this = Rc::new(this_of(name, part, assignment, cluster).with("namespace", namespace.clone()));
                    let (_, stack) = self
                        .catalog
                        .reader
                        .heirs(&self.with_defaults(draft, cluster, assignment), draft.spec, &this)?
                        .into_iter()
                        .nth(index)?;
                    read(&stack, name, &this, Wanted::Except(BEFORE_THE_REST))
                }
            };
            parts.push(Resolved {
                early: &part.early,
                record,
                role: part.role.map(|_| name.value.clone()),
                assignment,
                cluster,
            });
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
        own.iter().for_each(|own| parts.iter().for_each(|part| self.refuse_whole_job_fields(own, &part.record)));

        let is_slurm = cluster.is_some_and(|cluster| cluster.is_slurm());
        let kind = kind_rules::choose(whole, &parts, is_slurm);
        // Without hardware, the cluster is not known either, and a Slurm cluster would need no image.
        let may_be_slurm =
            first.is_none() && self.clusters.is_none_or(|clusters| clusters.iter().any(|cluster| cluster.is_slurm()));
        let needs_image =
            !may_be_slurm && cluster.is_none_or(|cluster| !cluster.is_slurm() || cluster.container != Runtime::None);
        let groups: Vec<Option<Group>> = parts.iter().map(|part| self.group(part, kind, needs_image)).collect();
        let queue = whole
            .get(fields::QUEUE)
            .filter(|queue| is_slurm || may_be_slurm || report.ok(check_label_value(queue, queue.span)).is_some());
        let (object_patch, service_patch) = patch::of_workload(whole, report);
        let (labels, annotations) =
            (label_overrides(whole.entries(fields::LABELS), report), pod::annotations(whole, report));
        kind_rules::check_durations(whole, report);

        let is_job = draft.spec.keyword == "job";
        let mut workload = Workload {
            name: name.clone(),
            object_name: self
                .flags
                .run
                .as_ref()
                .filter(|_| is_job)
                .map_or(name.value.clone(), |run| text!("{}-{run}", name.value)),
            namespace: if let (ValueKind::Text(namespace), false) = (&namespace, is_slurm) {
                Some(namespace.clone())
            } else {
                None
            },
            kind,
            labels,
            annotations,
            queue: queue.map(|queue| queue.value),
            retries: whole.value(fields::RETRIES).unwrap_or(0),
            timeout: whole.value(fields::TIMEOUT),
            keep: whole.value(fields::KEEP),
            object_patch,
            service_patch,
            groups: groups.into_iter().collect::<Option<_>>()?,
            serving: None,
            batch: None,
            placed: None,
        };
        if !is_job {
            workload.serving = Some(Box::new(self.serving(&parts[0], &mut workload.groups[0])));
        }
        if let Some(cluster) = cluster.filter(|_| is_slurm) {
            workload.batch = slurm::batch(&workload, whole, &parts, cluster, report).map(Box::new);
        } else if whole.field(blocks::KIND).is_none_or(|kind| !kind.value.is_failed()) {
            kind_rules::check(&workload, whole, &parts, report);
        }
        super::sizes::check_sizes(&workload, whole, &parts, report);
        let has_failure = matches!(namespace, ValueKind::Failed)
            || whole.has_failure()
            || parts.iter().any(|part| part.record.has_failure());
        (!has_failure).then_some(workload)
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
            defaults.layers.iter_mut().for_each(|layer| layer.is_default = true);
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
    fn namespace(&self, draft: &Draft<'_, 'a>, stack: &Stack<'a>, this: &This) -> ValueKind {
        let wanted = Wanted::Only(&[fields::NAMESPACE.name]);
        let record =
            self.catalog.reader.read(stack, draft.spec, &draft.declaration.name, &Rc::new(this.clone()), wanted);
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

    fn group(&self, part: &Resolved<'_>, kind: &KindSpec, needs_image: bool) -> Option<Group> {
        let (record, report) = (&part.record, self.report());
        let has_engine = record.may_have(blocks::ENGINE);
        if needs_image && !has_engine {
            record.require(fields::IMAGE, "\"example.com/team/train:1.0\"", report);
        }
        let framework = framework(part, kind, has_engine);
        let main = program::read(record, report);
        let helpers = record.blocks.iter().filter(|block| matches!(block.spec.keyword, "init" | "sidecar"));
        let helper = |block: &Record| Helper {
            name: block.name.value.clone(),
            is_sidecar: block.spec.keyword == "sidecar",
            program: program::read(block, report),
        };
        let helpers: Vec<Helper> = helpers.map(helper).collect();
        program::check_helpers(record, kind, report);
        program::check_owned_variables(part, kind, framework, report);
        let mounts = mounts::read(part, self.platform(part).map(|platform| platform.value), report);
        // Every helper gets a copy of every mount.
        let copies = helpers.len() as u64 * (mounts.len() + main.files.len()) as u64;
        self.catalog.evaluator.copy(copies * 1_024, record.name.span).then_some(())?;
        let pod = pod::settings(part, report);
        let rank_table = ascend::rank_table(part, report);
        let training = record.block(&training::BLOCK).and_then(|block| training::read(self, block, part));
        let hardware = self.hardware(part)?;
        let (training, fit) = training.map_or((None, None), |(training, fit)| (Some(Box::new(training)), fit));
        let super_pod_block = ascend::super_pod_block(record, &hardware, report);
        Some(Group {
            role: part.role.clone(),
            hardware,
            framework,
            main,
            helpers,
            mounts,
            pod,
            training,
            rank_table,
            super_pod_block,
            fit,
        })
    }
}

fn framework(part: &Resolved<'_>, kind: &KindSpec, has_engine: bool) -> Framework {
    let named = part.record.value(fields::FRAMEWORK);
    let usual = match part.assignment.map(|assignment| &assignment.chip) {
        _ if has_engine => Framework::None,
        Some(chip) if chip.torus.is_some() => Framework::Jax,
        Some(chip) if chip.is_cpu() => Framework::None,
        _ => Framework::PyTorch,
    };
    named.unwrap_or(if kind.frameworks.is_empty() || kind.frameworks.contains(&usual) {
        usual
    } else {
        kind.frameworks[0]
    })
}

/// `self` with everything but its namespace.
fn this_of(name: &Spanned<Text>, part: &Part, assignment: Option<&Assignment<'_>>, cluster: Option<&Cluster>) -> This {
    let Some(Assignment { option, chip, shape, .. }) = assignment else {
        return This::unknown().with("name", ValueKind::Text(name.value.clone()));
    };
    This::named(name)
        .with("accelerator", ValueKind::Text(part.options[*option].0.chip.name.clone()))
        .with("vendor", ValueKind::Text(chip.vendor.clone()))
        .with("chips", ValueKind::count(shape.chips()))
        .with("nodes", ValueKind::count(shape.nodes))
        .with("chips_per_node", ValueKind::count(shape.chips_per_node))
        .with("topology", shape.topology.map_or(ValueKind::Null, ValueKind::Topology))
        .with("slices", ValueKind::count(shape.slices))
        .with("cluster", cluster.map_or(ValueKind::Null, |cluster| ValueKind::Text(cluster.name.clone())))
}
