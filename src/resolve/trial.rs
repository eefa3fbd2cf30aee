//! Makes the plan of a workload for one place, and judges it.

use std::sync::Arc;

use super::assemble;
use super::assignment::Assignment;
use super::checker::Checker;
use super::draft::Draft;
use crate::base::diagnostic::Caught;
use crate::catalog::Cluster;
use crate::plan::Workload;

/// The plan, whose findings are added to `caught`.
pub fn run<'a>(
    checker: &Checker<'_, 'a>,
    draft: &Draft<'_, 'a>,
    cluster: Option<&Arc<Cluster>>,
    assignments: &[Option<Assignment<'_>>],
    caught: &mut Caught,
) -> Option<Workload> {
    let report = checker.report();
    let mut workload = report.capture_into(caught, || assemble::workload(checker, draft, cluster, assignments))?;
    let is_sound = caught.is_sound();
    report.capture_into(caught, || {
        let verdict = (checker.judge)(&workload, is_sound);
        report.extend(verdict.findings);
        workload.outline.silenced = verdict.silenced;
    });
    Some(workload)
}
