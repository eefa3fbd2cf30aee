//! Checks one workload from its first field to its last rule.

use std::rc::Rc;

use super::assignment::Assignment;
use super::checker::Checker;
use super::draft::Draft;
use super::{blocks, flavors, placement, trial};
use crate::base::diagnostic::Caught;
use crate::catalog::Catalog;
use crate::kube::names::check_dns_label;
use crate::lang::eval::{Declaration, This};
use crate::lang::schema::Wanted;
use crate::plan::{Workload, fields};

/// `None` if it has errors, which are reported, or if `--cluster` leaves it out.
pub fn workload<'a>(checker: &Checker<'_, 'a>, declaration: &Declaration<'a>) -> Option<Workload> {
    let report = checker.report();
    let mut caught = Caught::default();
    let workload = plan(checker, declaration, &mut caught);
    let has_passed = caught.is_sound() && !declaration.is_unnamed;
    report.next_round();
    if !caught.found.is_empty() {
        let sources = checker.catalog.evaluator.sources;
        report.push_within(caught.found, declaration.block.span, &declaration.context(), sources);
    }
    if !has_passed {
        return None;
    }
    let mut workload = workload?;
    flavors::rule_out_others(&mut workload);
    Some(workload)
}

fn plan<'a>(checker: &Checker<'_, 'a>, declaration: &Declaration<'a>, caught: &mut Caught) -> Option<Workload> {
    let report = checker.report();
    let draft = report.capture_into(caught, || draft(checker, declaration))?;
    let names_cluster = checker.flags.cluster.is_some() || draft.early().raw(fields::CLUSTER).is_some();
    let has_hardware = draft.demands.iter().all(|demand| !demand.alternatives.is_empty());
    let assignments = match checker.clusters {
        Some([]) if !names_cluster => {
            report.capture_into(caught, || draft.demands.iter().map(|demand| demand.by_the_tables(report)).collect())
        }
        Some(clusters) if has_hardware => {
            match report.capture_into(caught, || report.ok(placement::allowed(checker, &draft, clusters))) {
                Some(allowed) => return report.capture_into(caught, || placement::best(checker, &draft, &allowed)),
                None => draft.no_hardware(),
            }
        }
        _ => report.capture_into(caught, || without_pools(checker, &draft)),
    };
    trial::run(checker, &draft, None, &assignments, caught)
}

fn draft<'d, 'a>(checker: &Checker<'_, 'a>, declaration: &'d Declaration<'a>) -> Option<Draft<'d, 'a>> {
    if declaration.block.broken || checker.catalog.evaluator.is_exhausted() {
        return None;
    }
    let draft = Draft::read(checker, declaration)?;
    if let Some(only) = &checker.flags.cluster
        && draft.early().value(fields::CLUSTER).is_some_and(|named| named != *only)
    {
        return None;
    }
    checker.report().check(check_dns_label(&declaration.name, &format!("a {}", draft.spec.keyword)));
    Some(draft)
}

/// Which counts are legal depends on the pools, which an error hides. A TPU's shapes do not, so they are checked.
fn without_pools<'p>(checker: &Checker<'_, '_>, draft: &Draft<'_, '_>) -> Vec<Option<Assignment<'p>>> {
    for demand in &draft.demands {
        if demand.alternatives.iter().all(|alternative| alternative.choice.chip.torus.is_some()) {
            demand.by_the_tables(checker.report());
        }
    }
    draft.no_hardware()
}

/// Checks the types in a template that nothing extends, so that a file of templates is worth checking alone.
pub fn check_unused_template<'a>(catalog: &Catalog<'_, 'a>, declaration: &Declaration<'a>) {
    let mut stack = catalog.evaluator.stack_of(declaration);
    for layer in &mut stack.layers {
        layer.is_default = true;
    }
    // These have another type in an accelerator or a model, which the template may be meant for.
    let wanted = Wanted::Except(&[fields::CHIPS_PER_NODE.name, fields::PRECISION.name]);
    let this = Rc::new(This::unknown());
    catalog.report().next_round();
    for spec in [&blocks::JOB, &blocks::SERVICE] {
        catalog.reader.read(&stack, spec, &declaration.name, &this, wanted);
    }
}
