//! Checks several workloads at once. Each step is done for all of them before the next, which is faster than all steps
//! for each, since the code of one step stays in the processor's cache.

use super::{Checker, Draft, Outlook};
use crate::base::diagnostic::Caught;
use crate::lang::eval::Declaration;
use crate::plan::Workload;

/// With more plans than this, their data no longer stays in the cache.
const PLANS: usize = 16;

/// A plan that the rules are asked about.
#[derive(Clone, Copy)]
pub struct Judged<'w> {
    pub workload: &'w Workload,
    /// False after an error, which may be why something is missing from it.
    pub is_sound: bool,
}

/// A plan for a workload, and what has been found in it so far.
#[derive(Default)]
pub struct Trial {
    pub workload: Option<Workload>,
    pub caught: Caught,
}

impl Trial {
    pub fn has_passed(&self) -> bool {
        self.workload.is_some() && self.caught.is_sound()
    }

    fn judged(&self) -> Option<Judged<'_>> {
        Some(Judged { workload: self.workload.as_ref()?, is_sound: self.caught.is_sound() })
    }
}

/// A workload between two steps.
struct Pending<'p, 'a> {
    declaration: &'p Declaration<'a>,
    /// `None` if there is nothing more to check.
    begun: Option<(Draft<'p, 'a>, Outlook<'p>)>,
    /// While its outlook is open, each attempt has a trial too, and this one has no plan yet.
    own: Trial,
}

impl<'a> Checker<'_, 'a> {
    /// How many workloads are best checked at once. Each may have a plan for every cluster.
    pub fn batch_size(&self) -> usize {
        PLANS.div_ceil(self.clusters.unwrap_or_default().len().max(1))
    }

    /// Hands on the workloads that pass, in order, but for those that `--cluster` leaves out. Errors are reported.
    pub fn workloads(&self, declarations: &[&Declaration<'a>], mut passed: impl FnMut(&Declaration<'a>, Workload)) {
        let mut batch = Vec::with_capacity(declarations.len());
        for &declaration in declarations {
            let mut own = Trial::default();
            let begun = self.report().capture_into(&mut own.caught, || self.begin(declaration));
            batch.push(Pending { declaration, begun, own });
        }
        for pending in &mut batch {
            self.make_plans(pending);
        }
        self.judge_plans(&mut batch);
        for pending in &mut batch {
            if let Some(workload) = self.conclude(pending) {
                passed(pending.declaration, workload);
            }
        }
    }

    fn make_plans(&self, Pending { begun, own, .. }: &mut Pending<'_, 'a>) {
        let report = self.report();
        report.capture_into(&mut own.caught, || match begun {
            Some((draft, Outlook::Settled(assignments))) => own.workload = self.assemble(draft, None, assignments),
            Some((draft, Outlook::Open(search))) => {
                for attempt in &mut search.attempts {
                    let assemble = || self.assemble(draft, Some(attempt.cluster), &attempt.assignments);
                    attempt.trial.workload = report.capture_into(&mut attempt.trial.caught, assemble);
                }
            }
            None => {}
        });
    }

    fn judge_plans(&self, batch: &mut [Pending<'_, 'a>]) {
        let mut trials: Vec<&mut Trial> = Vec::with_capacity(batch.len());
        for Pending { begun, own, .. } in batch {
            match begun {
                Some((_, Outlook::Open(search))) => {
                    trials.extend(search.attempts.iter_mut().map(|attempt| &mut attempt.trial));
                }
                _ => trials.push(own),
            }
        }
        trials.retain(|trial| trial.workload.is_some());
        for trials in trials.chunks_mut(PLANS) {
            let judged: Vec<Judged<'_>> = trials.iter().filter_map(|trial| trial.judged()).collect();
            let findings = (self.judge)(&judged);
            for (trial, found) in trials.iter_mut().zip(findings).filter(|(_, found)| !found.is_empty()) {
                self.report().capture_into(&mut trial.caught, || self.report().extend(found));
            }
        }
    }

    /// Reports all that was found, and gives the workload if it has passed.
    fn conclude(&self, Pending { declaration, begun, own }: &mut Pending<'_, 'a>) -> Option<Workload> {
        let report = self.report();
        if let Some((draft, Outlook::Open(search))) = begun.take() {
            own.workload = report.capture_into(&mut own.caught, || self.choose(&draft, search));
        }
        let has_passed = own.has_passed() && !declaration.is_unnamed;
        report.next_round();
        if !own.caught.found.is_empty() {
            let (found, sources) = (std::mem::take(&mut own.caught.found), self.catalog.evaluator.sources);
            report.push_within(found, declaration.block.span, &declaration.context(), sources);
        }
        own.workload.take().filter(|_| has_passed)
    }
}
