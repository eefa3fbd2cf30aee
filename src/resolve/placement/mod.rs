//! Chooses the cluster and pools for a workload, and says why; or says what each pool lacks.
//!
//! Each possible choice is checked in full, so that "fits" means exactly "has no errors there".

mod attempt;
mod offers;
mod ranking;
mod score;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::checker::Checker;
use super::draft::Draft;
use super::{assemble, keys, preferences, trial};
use crate::base::diagnostic::{Caught, Code, Diagnostic, Reporter, Topic};
use crate::base::text::{Text, shown};
use crate::catalog::Cluster;
use crate::catalog::inventory::same_region;
use crate::plan::{Workload, fields};
use attempt::{Attempt, Preference};

/// Errors that say "not here" rather than "not anywhere".
const LACKS: [Code; 13] = [
    Code::Network,
    Code::FitsNowhere,
    Code::MachineSize,
    Code::PoolMismatch,
    Code::Queue,
    Code::Unsupported,
    Code::Platform,
    Code::OutOfMemory,
    Code::Precision,
    Code::Parallelism,
    Code::MissingField,
    Code::RankTable,
    Code::Share,
];

/// Looking at a pool, and checking a workload in it, take about as long as this many steps of evaluation.
const STEPS_OF_AN_OFFER: u64 = 5;
const STEPS_OF_AN_ATTEMPT: u64 = 150;

/// The clusters that the workload and `--cluster` leave open.
pub fn allowed<'t>(
    checker: &Checker<'_, '_>,
    draft: &Draft<'_, '_>,
    clusters: &'t [Arc<Cluster>],
) -> Result<Vec<&'t Arc<Cluster>>, Diagnostic> {
    let named = draft.early().get(fields::CLUSTER);
    let Some(name) = named.as_deref().or(checker.flags.cluster.as_ref()) else {
        return Ok(clusters.iter().collect());
    };
    if let Some(cluster) = clusters.iter().find(|cluster| cluster.name == *name) {
        return Ok(vec![cluster]);
    }
    let message = format!("there is no cluster {} in scope", shown(name));
    let error = Diagnostic::new(Code::UnknownName, draft.early().at(fields::CLUSTER), message)
        .help("import the file that declares it, or pass --inventory");
    if named.is_none() {
        return Err(error);
    }
    Err(error.suggest_string(name, clusters.iter().map(|cluster| cluster.name.as_str())))
}

/// The workload in the best place. Where there is none, the reason is reported.
pub fn best<'a>(checker: &Checker<'_, 'a>, draft: &Draft<'_, 'a>, clusters: &[&Arc<Cluster>]) -> Option<Workload> {
    let mut lacks = Vec::new();
    let mut attempts = attempts(checker, draft, clusters, &mut lacks)?;
    attempts.sort_by(|one, other| one.preference.cmp(&other.preference));
    let (fitting, mut refused): (Vec<_>, Vec<_>) = attempts.into_iter().partition(Attempt::has_passed);

    // A plain mistake is reported, not avoided by going to a place that the user likes less.
    let mistaken = refused.iter().position(|attempt| {
        has_plain_mistake(attempt) && fitting.first().is_none_or(|best| attempt.preference <= best.preference)
    });
    if let Some(index) = mistaken {
        checker.report().extend(refused.swap_remove(index).caught.found);
        return None;
    }
    if !fitting.is_empty() {
        return ranking::first(checker, draft, fitting);
    }
    if fail_alike(&refused) {
        report_first(refused, lacks, checker.report());
    } else {
        report_all(checker, draft, &refused, lacks);
    }
    None
}

/// Every place where the workload might fit, judged. What each other pool lacks goes to `lacks`.
fn attempts<'t, 'a>(
    checker: &Checker<'_, 'a>,
    draft: &Draft<'_, 'a>,
    clusters: &[&'t Arc<Cluster>],
    lacks: &mut Vec<String>,
) -> Option<Vec<Attempt<'t>>> {
    let evaluator = checker.catalog.evaluator;
    let span = draft.declaration.name.span;
    let regions = regions(checker, draft);
    let mut attempts = Vec::new();
    for &cluster in clusters {
        if !evaluator.step(STEPS_OF_AN_OFFER * cluster.pools.len() as u64, span) {
            return None;
        }
        let own_region = cluster.region.as_deref();
        let region = regions.iter().position(|wanted| own_region.is_some_and(|own| same_region(own, wanted)));
        for assignments in offers::combinations(draft, cluster, lacks) {
            if !evaluator.step(STEPS_OF_AN_ATTEMPT, span) {
                return None;
            }
            let preference = Preference {
                is_last_resort: cluster.is_slurm() && (draft.has_roles() || keys::is_service(draft.early())),
                accelerators: assignments.iter().flatten().map(|assignment| assignment.alternative).collect(),
                region: region.unwrap_or(regions.len()),
            };
            attempts.push(Attempt { cluster, assignments, preference, workload: None, caught: Caught::default() });
        }
    }
    // Only now is it known that the limit on steps allows all of them.
    for attempt in &mut attempts {
        attempt.workload = trial::run(checker, draft, Some(attempt.cluster), &attempt.assignments, &mut attempt.caught);
    }
    Some(attempts)
}

/// The regions that the workload prefers. One in which there is no cluster is reported.
fn regions(checker: &Checker<'_, '_>, draft: &Draft<'_, '_>) -> Vec<Text> {
    let Some(block) = draft.early().block(&preferences::BLOCK) else { return Vec::new() };
    let known: BTreeSet<&str> =
        checker.clusters.into_iter().flatten().filter_map(|cluster| cluster.region.as_deref()).collect();
    for wanted in block.texts_at(preferences::REGIONS) {
        if !known.iter().any(|region| same_region(region, &wanted)) {
            let message = format!("no cluster is in region {}", shown(&wanted));
            let warning = Diagnostic::new(Code::Doubtful, wanted.span, message).topic(Topic::UnknownPlace);
            checker.report().push(warning.suggest_string(&wanted, known.iter().copied()));
        }
    }
    block.texts(preferences::REGIONS)
}

fn has_plain_mistake(attempt: &Attempt<'_>) -> bool {
    attempt.errors().next().is_none() || attempt.errors().any(|error| !LACKS.contains(&error.code))
}

/// Whether every pool that has the chips fails in one way. That error then says more than a list would.
fn fail_alike(refused: &[Attempt<'_>]) -> bool {
    let mut reasons = refused.iter().map(|attempt| attempt.errors().next().map(|error| (error.code, error.span)));
    let Some(Some(first @ (code, _))) = reasons.next() else { return false };
    code != Code::FitsNowhere && reasons.all(|other| other == Some(first))
}

fn report_first(mut refused: Vec<Attempt<'_>>, mut lacks: Vec<String>, report: &Reporter) {
    let first = refused.remove(0);
    lacks.extend(refused.iter().map(Attempt::lack));
    for mut diagnostic in first.caught.found {
        if diagnostic.is_error() && diagnostic.code != Code::MissingField && !lacks.is_empty() {
            let own = diagnostic.help.as_deref().unwrap_or_default();
            let help = format!("{own}\nthis is in cluster `{}`; elsewhere:\n{}", first.cluster.name, listed(&lacks));
            diagnostic = diagnostic.help(help.trim_start());
        }
        report.push(diagnostic);
    }
}

fn report_all<'a>(checker: &Checker<'_, 'a>, draft: &Draft<'_, 'a>, refused: &[Attempt<'_>], lacks: Vec<String>) {
    let report = checker.report();
    // Where no pool was even tried, the shape may be one that no pool could have, which says more.
    let mut is_legal = true;
    if refused.is_empty() {
        for demand in &draft.demands {
            is_legal &= demand.by_the_tables(report).is_some();
        }
    }
    if is_legal {
        let lacks: Vec<String> = refused.iter().map(Attempt::lack).chain(lacks).collect();
        let span = draft.early().place(&[
            fields::TOPOLOGY.name,
            fields::CHIPS.name,
            fields::NODES.name,
            fields::ACCELERATOR.name,
            fields::MACHINE_TYPE.name,
        ]);
        let message = format!("{} {} fits in no pool", draft.spec.keyword, shown(&draft.declaration.name));
        // A template may serve many workloads, of which only this one does not fit.
        let own = if draft.declaration.block.span.contains(span) { span } else { draft.declaration.name.span };
        report.push(Diagnostic::new(Code::FitsNowhere, own, message).label(span, "its size").help(listed(&lacks)));
    }
    assemble::workload(checker, draft, None, &draft.no_hardware());
}

fn listed(lacks: &[String]) -> String {
    const MOST: usize = 40;
    let more = (lacks.len() > MOST).then(|| format!("and {} more", lacks.len() - MOST));
    lacks.iter().take(MOST).cloned().chain(more).collect::<Vec<_>>().join("\n")
}
