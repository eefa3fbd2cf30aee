//! Lays a workload on top of the defaults of its cluster and its pool.

use std::rc::Rc;

use super::assignment::Assignment;
use super::checker::Checker;
use super::draft::Draft;
use super::rounds;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::catalog::Cluster;
use crate::lang::eval::{Stack, This};
use crate::lang::schema::Wanted;

pub fn beneath<'a>(
    checker: &Checker<'_, 'a>,
    draft: &Draft<'_, 'a>,
    cluster: Option<&Cluster>,
    assignment: Option<&Assignment<'_>>,
) -> Stack<'a> {
    let catalog = checker.catalog;
    let of_cluster = cluster.and_then(|cluster| cluster.defaults);
    let of_pool = assignment.and_then(|assignment| assignment.pool?.defaults);
    let mut stack = Stack { layers: Vec::new(), is_partial: draft.stack.is_partial };
    for named in of_cluster.into_iter().chain(of_pool) {
        let template = catalog.template_of(named);
        let mut defaults = catalog.evaluator.stack_of(&template);
        defaults.layers.retain(|layer| {
            !draft.stack.layers.iter().chain(&stack.layers).any(|own| std::ptr::eq(own.block, layer.block))
        });
        for layer in &mut defaults.layers {
            layer.is_default = true;
        }
        let this = Rc::new(This::unknown());
        let early = catalog.reader.read(&defaults, draft.spec, &template.name, &this, Wanted::Only(&rounds::FIRST));
        for field in &early.fields {
            let message = format!("a cluster's defaults cannot set `{}`: it decides which cluster is used", field.name);
            let error = Diagnostic::new(Code::Conflict, field.key, message);
            checker.report().push(error.help("move it to a template that workloads extend"));
        }
        stack.is_partial |= defaults.is_partial;
        stack.layers.extend(defaults.layers);
    }
    stack.layers.extend(draft.stack.layers.iter().cloned());
    stack
}
