//! Reads each job and service, places it, and merges all that is added to its pods into a `Workload`.
//!
//! What leaves no plan, such as a missing field or an illegal shape, is reported here. What is wrong with a plan is a
//! rule.

mod assemble;
pub mod blocks;
mod directives;
mod driver;
mod flavors;
mod group;
mod hardware;
mod kind;
mod launch_flags;
mod launcher;
mod mounts;
mod network;
mod objects;
mod patch;
mod placement;
mod pod;
mod program;
mod requests;
mod running;
mod served;
mod serving;
mod slurm;
mod training;
mod trial;
mod view;
mod words;

use std::rc::Rc;
use std::sync::Arc;

use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::catalog::{Allocation, Catalog, Chip, Choice, Cluster, Machine, Platform, Pool, Shape, ShapeRequest, Share};
use crate::kube::names::check_dns_label;
use crate::lang::eval::{Declaration, Module, Stack, This};
use crate::lang::schema::{BlockSpec, FieldName, Record, Wanted};
use crate::plan::{Workload, fields};

pub use program::pod_parts;
pub use serving::SECONDS_AROUND_A_DRAIN;
pub use view::pod_sets;

/// The flags that change what a workload becomes.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub cluster: Option<Text>,
    pub platform: Option<Platform>,
    pub namespace: Option<Text>,
    pub run: Option<Text>,
}

/// What decides the hardware and the cluster. It is read first, when `self` has only its name.
const EARLY: &[FieldName] = BEFORE_THE_REST.split_at(BEFORE_THE_REST.len() - 1).0;

/// That, and the namespace, which is read second.
const BEFORE_THE_REST: &[FieldName] = &[
    fields::ACCELERATOR.name,
    fields::MACHINE_TYPE.name,
    fields::ALLOCATION.name,
    fields::CHIPS.name,
    fields::NODES.name,
    fields::CHIPS_PER_NODE.name,
    fields::TOPOLOGY.name,
    fields::SLICES.name,
    fields::SHARE.name,
    fields::CLUSTER.name,
    FieldName(placement::BLOCK.keyword),
    fields::NAMESPACE.name,
];

/// The fields that name the chip.
const HARDWARE: &[FieldName] = &[fields::ACCELERATOR.name, fields::MACHINE_TYPE.name];

#[derive(Clone, Copy)]
pub struct Checker<'c, 'a> {
    pub catalog: &'c Catalog<'c, 'a>,
    pub module: &'c Module<'a>,
    /// The clusters in scope; `None` if one of them has errors.
    pub clusters: Option<&'c [Arc<Cluster>]>,
    pub flags: &'c Flags,
    /// What is wrong with each plan. It is asked about each candidate, so that "fits" means "has no errors there".
    /// The flag is false after an error, which may be why something is missing from the plan.
    pub judge: &'c dyn Fn(&Workload, bool) -> Vec<Diagnostic>,
}

/// A workload of which only the early fields have been read.
struct Draft<'d, 'a> {
    declaration: &'d Declaration<'a>,
    spec: &'static BlockSpec,
    stack: Stack<'a>,
    /// The job's own early fields, if it has roles. Without roles they are those of its one part.
    own: Option<Record>,
    parts: Vec<Part>,
}

/// A role, or the whole of a workload without roles.
struct Part {
    /// Its position among the roles.
    role: Option<usize>,
    early: Record,
    /// The accelerators that it accepts, in order. It is empty if any of its early fields has an error.
    options: Vec<(Choice, ShapeRequest)>,
    machine: Option<Spanned<Arc<Machine>>>,
}

type OnMachine = (Vec<(Choice, ShapeRequest)>, Option<Spanned<Arc<Machine>>>);

/// The hardware that a part gets.
#[derive(Clone)]
struct Assignment<'p> {
    /// The position in the part's options of what it asked for. A pool may have a more exact chip.
    option: usize,
    request: ShapeRequest,
    chip: Arc<Chip>,
    shape: Shape,
    share: Option<Share>,
    pool: Option<&'p Arc<Pool>>,
    /// It has a place if the workload names it.
    machine: Option<Spanned<Arc<Machine>>>,
    allocation: Allocation,
}

/// Where a workload could run.
enum Outlook<'p> {
    /// There is nothing to choose from. Each part has this hardware, unless that has errors.
    Settled(Vec<Option<Assignment<'p>>>),
    Open(placement::Search<'p>),
}

impl Draft<'_, '_> {
    /// With this, all that does not depend on the hardware is still checked.
    fn no_hardware<'p>(&self) -> Vec<Option<Assignment<'p>>> {
        vec![None; self.parts.len()]
    }

    fn early(&self) -> &Record {
        self.own.as_ref().unwrap_or(&self.parts[0].early)
    }
}

impl<'c, 'a> Checker<'c, 'a> {
    fn report(&self) -> &'a Reporter {
        self.catalog.report()
    }

    /// Checks the types in a template that nothing extends, so that a file of templates is worth checking alone.
    pub fn unused_template(&self, declaration: &Declaration<'a>) {
        let (evaluator, this) = (self.catalog.evaluator, Rc::new(This::unknown()));
        let mut stack = evaluator.stack_of(declaration);
        for layer in &mut stack.layers {
            layer.is_default = true;
        }
        // These have another type in an accelerator or a model, which the template may be meant for.
        let wanted = Wanted::Except(&[fields::CHIPS_PER_NODE.name, fields::PRECISION.name]);
        self.report().next_round();
        for spec in [&blocks::JOB, &blocks::SERVICE] {
            self.catalog.reader.read(&stack, spec, &declaration.name, &this, wanted);
        }
    }

    /// Reads what decides the hardware, and finds where that could be.
    fn begin<'d>(&'d self, declaration: &'d Declaration<'a>) -> Option<(Draft<'d, 'a>, Outlook<'d>)> {
        if declaration.block.broken || self.catalog.evaluator.is_exhausted() {
            return None;
        }
        let draft = self.draft(declaration)?;
        let names_another = |only: &Text| draft.early().value(fields::CLUSTER).is_some_and(|named| named != *only);
        if self.flags.cluster.as_ref().is_some_and(names_another) {
            return None;
        }
        self.report()
            .check(check_dns_label(&declaration.name, if draft.spec.keyword == "job" { "a job" } else { "a service" }));
        let outlook = match self.clusters {
            Some([]) if self.flags.cluster.is_none() && draft.early().raw(fields::CLUSTER).is_none() => {
                Outlook::Settled(draft.parts.iter().map(|part| self.by_the_tables(part)).collect())
            }
            Some(clusters) if draft.parts.iter().all(|part| !part.options.is_empty()) => {
                self.search(&draft, clusters)?
            }
            _ => {
                // Which counts are legal depends on the pools, which are not known now; a TPU's shapes do not.
                for part in &draft.parts {
                    if part.options.iter().all(|(choice, _)| choice.chip.torus.is_some()) {
                        self.by_the_tables(part);
                    }
                }
                Outlook::Settled(draft.no_hardware())
            }
        };
        Some((draft, outlook))
    }

    fn draft<'d>(&self, declaration: &'d Declaration<'a>) -> Option<Draft<'d, 'a>> {
        let evaluator = self.catalog.evaluator;
        let spec = self.catalog.reader.schema.block(None, declaration.keyword())?;
        let (stack, this) = (evaluator.stack_of(declaration), Rc::new(This::named(&declaration.name)));
        let early = self.catalog.reader.read(&stack, spec, &declaration.name, &this, Wanted::Only(EARLY));
        let roles = self.catalog.reader.heirs(&stack, spec, &this)?;
        if roles.is_empty() {
            return Some(Draft { declaration, spec, stack, own: None, parts: vec![self.part(None, early)] });
        }
        let part = |(index, (name, _)): (usize, &(Spanned<Text>, Stack<'a>))| {
            self.report().check(check_dns_label(name, "a role"));
            let this = Rc::new(This::named(name));
            let (_, stack) = self.catalog.reader.heirs(&stack, spec, &this)?.into_iter().nth(index)?;
            Some(self.part(Some(index), self.catalog.reader.read(&stack, spec, name, &this, Wanted::Only(EARLY))))
        };
        let parts = roles.iter().enumerate().map(part).collect::<Option<_>>()?;
        Some(Draft { declaration, spec, stack, own: Some(early), parts })
    }

    fn part(&self, role: Option<usize>, early: Record) -> Part {
        if !early.may_have(fields::MACHINE_TYPE) {
            early.require(fields::ACCELERATOR, "\"h100\"", self.report());
        }
        if let Some(empty) = early.raw(fields::ACCELERATOR).filter(|list| list.items().is_empty()) {
            self.report().push(
                Diagnostic::new(Code::InvalidValue, empty.span, "`accelerator` cannot be an empty list")
                    .help("name a chip, or \"cpu\""),
            );
        }
        let request = ShapeRequest {
            accelerator: Span::NOWHERE,
            all_accelerators: early.place(HARDWARE),
            chips: early.get(fields::CHIPS),
            nodes: early.get(fields::NODES),
            chips_per_node: early.get(fields::CHIPS_PER_NODE),
            topology: early.get(fields::TOPOLOGY),
            slices: early.get(fields::SLICES),
        };
        let option = |name: Spanned<Text>| {
            Some((self.catalog.choice(self.module, &name)?, ShapeRequest { accelerator: name.span, ..request }))
        };
        let options: Vec<Option<_>> = early.texts_at(fields::ACCELERATOR).map(option).collect();
        let options: Option<Vec<_>> = options.into_iter().collect();
        // A role without chips runs on any node, whatever machine the job's other roles have.
        let is_cpu_role = role.is_some() && options.iter().flatten().any(|(choice, _)| choice.chip.is_cpu());
        let on_machine = options.and_then(|options| match early.get(fields::MACHINE_TYPE).filter(|_| !is_cpu_role) {
            Some(name) => self.report().ok(self.on_machine(&name, options, request)),
            None => Some((options, None)),
        });
        let (options, machine) = on_machine.filter(|_| !early.has_failure()).unwrap_or_default();
        Part { role, early, options, machine }
    }

    /// The options that a machine leaves, and that machine.
    fn on_machine(
        &self,
        name: &Spanned<Text>,
        options: Vec<(Choice, ShapeRequest)>,
        request: ShapeRequest,
    ) -> Result<OnMachine, Diagnostic> {
        let known =
            self.catalog.machine(self.module, name).ok_or_else(|| self.catalog.unknown_machine(self.module, name))?;
        let mut agreed: Vec<_> =
            options.iter().filter_map(|(choice, request)| Some((known.agree(choice)?, *request))).collect();
        match options.first() {
            None => agreed
                .push((Choice { chip: known.chip, slice: None }, ShapeRequest { accelerator: name.span, ..request })),
            Some((first, request)) if agreed.is_empty() => {
                return Err(known.conflict(&first.chip, request.accelerator, name.span));
            }
            Some(_) => {}
        }
        Ok((agreed, Some(Spanned::new(known.machine, name.span))))
    }

    /// The first of a part's accelerators that has the shape it asks for, when there are no pools to choose from.
    fn by_the_tables<'p>(&self, part: &Part) -> Option<Assignment<'p>> {
        let mut results = (0..part.options.len()).map(|option| part.assignments(option, None));
        let first = results.next()?;
        let found = first.or_else(|error| results.find(Result::is_ok).unwrap_or(Err(error)));
        self.report().ok(found)?.into_iter().next()
    }
}

impl Part {
    /// What one of its options could mean, the default first, alone or on the nodes of a pool.
    fn assignments<'p>(&self, option: usize, pool: Option<&'p Arc<Pool>>) -> Result<Vec<Assignment<'p>>, Diagnostic> {
        let (asked, request) = &self.options[option];
        let chip = pool.map(|pool| &pool.chip).filter(|chip| chip.is_a(&asked.chip)).unwrap_or(&asked.chip);
        let choice = Choice { chip: chip.clone(), slice: asked.slice };
        // A cluster's way is meant for those of its chips that can be handed out in that way.
        let of_pool =
            pool.and_then(|pool| pool.allocation).filter(|way| chip.check_allocation(*way, Span::NOWHERE).is_ok());
        let allocation =
            self.early.value(fields::ALLOCATION).or(of_pool).filter(|_| !chip.is_cpu()).unwrap_or_default();
        chip.check_allocation(allocation, self.early.at(fields::ALLOCATION))?;
        let share =
            self.early.get(fields::SHARE).map(|name| hardware::share(chip, &name, request, allocation)).transpose()?;
        let mut request = if share.as_ref().is_some_and(|share| !share.is_sized) {
            ShapeRequest { nodes: None, ..*request }
        } else {
            *request
        };
        let has_count = request.chips.or(request.nodes).is_some() || share.is_some();
        if let Some(machine) = self.machine.as_ref().filter(|_| chip.torus.is_some() || !has_count) {
            request.chips_per_node = request.chips_per_node.or(Some(Spanned::new(machine.chips, machine.span)));
        }
        let node_size =
            self.machine.as_ref().map(|machine| machine.chips).or(pool.map(|pool| pool.shape.chips_per_node));
        let shapes = choice.shapes(&request, node_size)?;
        let machine = self.machine.clone().or_else(|| pool?.machine.clone().map(Spanned::nowhere));
        Ok(shapes
            .into_iter()
            .map(|shape| Assignment {
                option,
                request: self.options[option].1,
                chip: chip.clone(),
                shape,
                share: share.clone(),
                pool,
                machine: machine.clone(),
                allocation,
            })
            .collect())
    }
}
