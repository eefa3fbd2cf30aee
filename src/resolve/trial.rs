//! Checks one workload: finds where it could run, makes and judges a plan for each such place, and takes the best.

use std::sync::Arc;

use super::{Assignment, Checker, Draft, Outlook, flavors};
use crate::base::diagnostic::Caught;
use crate::catalog::Cluster;
use crate::lang::eval::Declaration;
use crate::plan::Workload;

/// A plan for a workload, and what has been found in it.
#[derive(Default)]
pub struct Trial {
    pub workload: Option<Workload>,
    pub caught: Caught,
}

impl Trial {
    pub fn has_passed(&self) -> bool {
        self.workload.is_some() && self.caught.is_sound()
    }
}

impl<'a> Checker<'_, 'a> {
    /// `None` if it has errors, which are reported, or if `--cluster` leaves it out.
    pub fn workload(&self, declaration: &Declaration<'a>) -> Option<Workload> {
        let report = self.report();
        let mut own = Trial::default();
        match report.capture_into(&mut own.caught, || self.begin(declaration)) {
            Some((draft, Outlook::Settled(assignments))) => self.try_out(&mut own, &draft, None, &assignments),
            Some((draft, Outlook::Open(mut search))) => {
                own.workload = report.capture_into(&mut own.caught, || {
                    for attempt in &mut search.attempts {
                        self.try_out(&mut attempt.trial, &draft, Some(attempt.cluster), &attempt.assignments);
                    }
                    self.choose(&draft, search)
                });
            }
            None => {}
        }
        let has_passed = own.has_passed() && !declaration.is_unnamed;
        report.next_round();
        if !own.caught.found.is_empty() {
            let sources = self.catalog.evaluator.sources;
            report.push_within(own.caught.found, declaration.block.span, &declaration.context(), sources);
        }
        if !has_passed {
            return None;
        }
        let mut workload = own.workload?;
        flavors::rule_out_others(&mut workload);
        Some(workload)
    }

    fn try_out(
        &self,
        trial: &mut Trial,
        draft: &Draft<'_, 'a>,
        cluster: Option<&Arc<Cluster>>,
        assignments: &[Option<Assignment<'_>>],
    ) {
        let report = self.report();
        trial.workload = report.capture_into(&mut trial.caught, || self.assemble(draft, cluster, assignments));
        if let Some(workload) = &trial.workload {
            let is_sound = trial.caught.is_sound();
            report.capture_into(&mut trial.caught, || report.extend((self.judge)(workload, is_sound)));
        }
    }
}
