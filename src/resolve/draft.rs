//! The first round: the fields that decide a workload's hardware and its cluster.

use std::rc::Rc;

use super::assignment::{Alternative, Assignment, Demand};
use super::checker::Checker;
use super::keys::{HARDWARE, is_service};
use super::rounds;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::catalog::{Choice, MachineChoice, ShapeRequest};
use crate::kube::names::check_dns_label;
use crate::lang::eval::{Declaration, Stack, This};
use crate::lang::schema::{BlockSpec, Record, Wanted};
use crate::plan::fields;

/// A workload of which only the first round has been read.
pub struct Draft<'d, 'a> {
    pub declaration: &'d Declaration<'a>,
    pub spec: &'static BlockSpec,
    pub stack: Stack<'a>,
    /// The job's own fields, if it has roles.
    own: Option<Record>,
    /// One for each role, or one for a workload without roles. A service's `prefill` has one after that.
    pub demands: Vec<Demand>,
}

impl<'d, 'a> Draft<'d, 'a> {
    pub fn read(checker: &Checker<'_, 'a>, declaration: &'d Declaration<'a>) -> Option<Self> {
        let reader = checker.catalog.reader;
        let spec = reader.schema.block(None, declaration.keyword())?;
        let stack = checker.catalog.evaluator.stack_of(declaration);
        let this = Rc::new(This::named(&declaration.name));
        let early = reader.read(&stack, spec, &declaration.name, &this, Wanted::Only(&rounds::FIRST));
        let roles = reader.heirs(&stack, spec, &this)?;
        if roles.is_empty() || is_service(&early) {
            let mut demands = vec![demand(checker, None, early)];
            if let Some((name, own_stack)) = roles.first() {
                let name = Spanned::new(declaration.name.value.clone(), name.span);
                let record = reader.read(own_stack, spec, &name, &this, Wanted::Only(&rounds::FIRST));
                demands.push(demand(checker, Some(0), record));
            }
            return Some(Self { declaration, spec, stack, own: None, demands });
        }
        let mut demands = Vec::new();
        for (index, (name, _)) in roles.iter().enumerate() {
            checker.report().check(check_dns_label(name, "a role"));
            // Within a role, `self.name` is the role's, so its layers are told anew.
            let this = Rc::new(This::named(name));
            let (_, own_stack) = reader.heirs(&stack, spec, &this)?.into_iter().nth(index)?;
            let record = reader.read(&own_stack, spec, name, &this, Wanted::Only(&rounds::FIRST));
            demands.push(demand(checker, Some(index), record));
        }
        Some(Self { declaration, spec, stack, own: Some(early), demands })
    }

    pub fn has_roles(&self) -> bool {
        self.own.is_some()
    }

    /// The fields of the workload itself.
    pub fn early(&self) -> &Record {
        self.own.as_ref().unwrap_or(&self.demands[0].early)
    }

    /// With this, all that does not depend on the hardware is still checked.
    pub fn no_hardware<'p>(&self) -> Vec<Option<Assignment<'p>>> {
        vec![None; self.demands.len()]
    }
}

fn demand(checker: &Checker<'_, '_>, role: Option<usize>, early: Record) -> Demand {
    let report = checker.report();
    if !early.may_have(fields::MACHINE_TYPE) {
        early.require(fields::ACCELERATOR, "\"h100\"", report);
    }
    if let Some(empty) = early.raw(fields::ACCELERATOR).filter(|list| list.items().is_empty()) {
        let error = Diagnostic::new(Code::InvalidValue, empty.span, "`accelerator` cannot be an empty list");
        report.push(error.help("name a chip, or \"cpu\""));
    }
    let mut demand = Demand { role, early, alternatives: Vec::new(), machine: None };
    let Some(mut alternatives) = named_alternatives(checker, &demand.early) else { return demand };

    // A role without chips runs on any node, whatever machine the job's other roles have.
    let is_cpu_role = role.is_some() && alternatives.iter().any(|alternative| alternative.choice.chip.is_cpu());
    let mut machine = None;
    if !is_cpu_role && let Some(name) = demand.early.get(fields::MACHINE_TYPE) {
        let Some(known) = checker.catalog.machine(checker.module, &name) else {
            report.push(checker.catalog.unknown_machine(checker.module, &name));
            return demand;
        };
        let Some(left) = report.ok(on_machine(&known, &name, &alternatives, &demand.early)) else { return demand };
        alternatives = left;
        machine = Some(Spanned::new(known.machine, name.span));
    }
    if !demand.early.has_failure() {
        demand.alternatives = alternatives;
        demand.machine = machine;
    }
    demand
}

/// `None` if a name in `accelerator` is not known. Each such name is reported.
fn named_alternatives(checker: &Checker<'_, '_>, early: &Record) -> Option<Vec<Alternative>> {
    let mut alternatives = Vec::new();
    for name in early.texts_at(fields::ACCELERATOR) {
        let choice = checker.catalog.choice(checker.module, &name);
        alternatives.push(choice.map(|choice| Alternative { choice, request: request(early, name.span) }));
    }
    alternatives.into_iter().collect()
}

fn request(early: &Record, accelerator: Span) -> ShapeRequest {
    ShapeRequest {
        accelerator,
        all_accelerators: early.place(HARDWARE),
        chips: early.get(fields::CHIPS),
        nodes: early.get(fields::NODES),
        chips_per_node: early.get(fields::CHIPS_PER_NODE),
        topology: early.get(fields::TOPOLOGY),
        slices: early.get(fields::SLICES),
    }
}

/// The alternatives that a machine leaves. Where none is named, that is the machine's own chip.
fn on_machine(
    known: &MachineChoice,
    name: &Spanned<Text>,
    alternatives: &[Alternative],
    early: &Record,
) -> Result<Vec<Alternative>, Diagnostic> {
    let Some(first) = alternatives.first() else {
        let choice = Choice { chip: known.chip.clone(), slice: None };
        return Ok(vec![Alternative { choice, request: request(early, name.span) }]);
    };
    let agreed: Vec<Alternative> = alternatives
        .iter()
        .filter_map(|named| Some(Alternative { choice: known.agree(&named.choice)?, request: named.request }))
        .collect();
    if agreed.is_empty() {
        return Err(known.conflict(&first.choice.chip, first.request.accelerator, name.span));
    }
    Ok(agreed)
}
