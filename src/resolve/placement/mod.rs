//! Chooses the cluster and pools for a workload, and says why; or says what each pool lacks.
//!
//! Each possible choice is checked in full, so that "fits" means exactly "has no errors there".

mod offers;
mod score;

use std::cmp::Ordering;
use std::sync::Arc;

use super::trial::Trial;
use super::{Assignment, Checker, Draft, Outlook, Part};
use crate::base::choice::choices;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::catalog::inventory::same_region;
use crate::catalog::{Cluster, Pool};
use crate::lang::schema::{BlockSpec, Form, List, Record, Type, keys};
use crate::plan::{Workload, fields};
use offers::combinations;
use score::Score;

keys! {
    static FIELDS;
    REGIONS: List = "regions", Form::one_or_more(&Type::Text), "Regions in order of preference. Others come last.";
    DATASETS: List = "datasets", Form::one_or_more(&Type::Text),
        "The datasets that it reads. A cluster that holds them is preferred.";
    PREFER: Preference = "prefer", Form::CHOICE,
        "What decides after the accelerator and the region. Default \"headroom\".";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "placement",
    doc: "How to choose among the clusters that fit.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

choices! { pub enum Preference { Headroom = "headroom", Cost = "cost", Performance = "performance" } }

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

/// The places where a workload might fit, and what each other pool lacks.
pub struct Search<'t> {
    pub attempts: Vec<Attempt<'t>>,
    lacks: Vec<String>,
}

pub struct Attempt<'t> {
    pub cluster: &'t Arc<Cluster>,
    pub assignments: Vec<Option<Assignment<'t>>>,
    pub trial: Trial,
    /// Its positions in the `accelerator` lists, then in `regions`.
    preference: (Vec<usize>, usize),
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn search<'t>(&self, draft: &Draft<'_, 'a>, clusters: &'t [Arc<Cluster>]) -> Option<Outlook<'t>> {
        let Some(clusters) = self.report().ok(self.allowed(draft, clusters)) else {
            return Some(Outlook::Settled(draft.no_hardware()));
        };
        let wishes = draft.early().block(&BLOCK);
        let regions = wishes.map(|wishes| wishes.texts(REGIONS)).unwrap_or_default();
        if let Some(wishes) = wishes {
            self.check_regions(wishes);
        }

        let (mut attempts, mut lacks) = (Vec::new(), Vec::new());
        for cluster in clusters {
            self.catalog
                .evaluator
                .step(STEPS_OF_AN_OFFER * cluster.pools.len() as u64, draft.declaration.name.span)
                .then_some(())?;
            let region = regions
                .iter()
                .position(|wanted| cluster.region.as_ref().is_some_and(|region| same_region(region, wanted)));
            for assignments in combinations(draft, cluster, &mut lacks) {
                self.catalog.evaluator.step(STEPS_OF_AN_ATTEMPT, draft.declaration.name.span).then_some(())?;
                let preference = (
                    assignments.iter().flatten().map(|assignment| assignment.option).collect(),
                    region.unwrap_or(regions.len()),
                );
                attempts.push(Attempt { cluster, assignments, trial: Trial::default(), preference });
            }
        }
        Some(Outlook::Open(Search { attempts, lacks }))
    }

    /// The workload in the best place, once each attempt has been judged.
    pub(super) fn choose(&self, draft: &Draft<'_, 'a>, Search { mut attempts, lacks }: Search<'_>) -> Option<Workload> {
        attempts.sort_by(|a, b| a.preference.cmp(&b.preference));
        let (fitting, mut refused): (Vec<_>, Vec<_>) =
            attempts.into_iter().partition(|attempt| attempt.trial.has_passed());
        // A plain mistake is reported, not avoided by going to a place that the user likes less.
        let is_mistaken = |attempt: &Attempt<'_>| {
            let is_preferred = fitting.first().is_none_or(|best| attempt.preference <= best.preference);
            is_preferred
                && (attempt.errors().next().is_none() || attempt.errors().any(|error| !LACKS.contains(&error.code)))
        };
        if let Some(index) = refused.iter().position(is_mistaken) {
            self.report().extend(refused.swap_remove(index).trial.caught.found);
            return None;
        }
        if fitting.is_empty() {
            self.fits_nowhere(draft, refused, lacks);
            return None;
        }
        self.best(fitting, draft)
    }

    /// The clusters that the workload and `--cluster` leave open.
    fn allowed<'t>(
        &self,
        draft: &Draft<'_, 'a>,
        clusters: &'t [Arc<Cluster>],
    ) -> Result<Vec<&'t Arc<Cluster>>, Diagnostic> {
        let named = draft.early().get(fields::CLUSTER);
        let Some(name) = named.as_deref().or(self.flags.cluster.as_ref()) else {
            return Ok(clusters.iter().collect());
        };
        let found = clusters.iter().find(|cluster| cluster.name == *name);
        found.map(|cluster| vec![cluster]).ok_or_else(|| {
            let error = Diagnostic::new(
                Code::UnknownName,
                draft.early().at(fields::CLUSTER),
                format!("there is no cluster {} in scope", shown(name)),
            );
            let error = error.help("import the file that declares it, or pass --inventory");
            if named.is_some() {
                error.suggest_string(name, clusters.iter().map(|cluster| cluster.name.as_str()))
            } else {
                error
            }
        })
    }

    fn check_regions(&self, wishes: &Record) {
        let known = || self.clusters.into_iter().flatten().filter_map(|cluster| cluster.region.as_deref());
        for region in wishes.texts_at(REGIONS).filter(|wanted| !known().any(|region| same_region(region, wanted))) {
            let warning =
                Diagnostic::new(Code::Doubtful, region.span, format!("no cluster is in region {}", shown(&region)));
            self.report().push(warning.suggest_string(&region, known().collect::<std::collections::BTreeSet<_>>()));
        }
    }

    fn fits_nowhere(&self, draft: &Draft<'_, 'a>, mut refused: Vec<Attempt<'_>>, mut lacks: Vec<String>) {
        let report = self.report();
        let reason = |attempt: &Attempt<'_>| attempt.errors().next().map(|error| (error.code, error.span));
        // When every pool that has the chips fails in one way, that error says more than a list would.
        if refused.first().and_then(reason).is_some_and(|first| {
            first.0 != Code::FitsNowhere && refused.iter().all(|other| reason(other) == Some(first))
        }) {
            let first = refused.remove(0);
            lacks.extend(refused.iter().map(Attempt::lack));
            for diagnostic in first.trial.caught.found {
                let is_about_place =
                    diagnostic.is_error() && diagnostic.code != Code::MissingField && !lacks.is_empty();
                let help = format!(
                    "{}\nthis is in cluster `{}`; elsewhere:\n{}",
                    diagnostic.help.as_deref().unwrap_or_default(),
                    first.cluster.name,
                    listed(&lacks)
                );
                report.push(if is_about_place { diagnostic.help(help.trim_start()) } else { diagnostic });
            }
            return;
        }
        let is_illegal = |part: &Part| refused.is_empty() && self.by_the_tables(part).is_none();
        if draft.parts.iter().filter(|part| is_illegal(part)).count() == 0 {
            lacks.splice(0..0, refused.iter().map(Attempt::lack));
            let span = draft.early().place(&[
                fields::TOPOLOGY.name,
                fields::CHIPS.name,
                fields::NODES.name,
                fields::ACCELERATOR.name,
                fields::MACHINE_TYPE.name,
            ]);
            let message = format!("{} {} fits in no pool", draft.spec.keyword, shown(&draft.declaration.name));
            report.push(Diagnostic::new(Code::FitsNowhere, span, message).help(listed(&lacks)));
        }
        self.assemble(draft, None, &draft.no_hardware());
    }

    fn best(&self, fitting: Vec<Attempt<'_>>, draft: &Draft<'_, 'a>) -> Option<Workload> {
        let wishes = draft.early().block(&BLOCK);
        let prefer = wishes.and_then(|wishes| wishes.value(PREFER)).unwrap_or_default();
        let datasets = wishes.map(|wishes| wishes.texts(DATASETS)).unwrap_or_default();
        let mut ranked: Vec<_> = fitting.into_iter().map(|attempt| (Score::of(&attempt, &datasets), attempt)).collect();
        let compare = |(a, first): &(Score, Attempt<'_>), (b, second): &(Score, Attempt<'_>)| {
            let steps = [
                (first.is_outside().cmp(&second.is_outside()), "it suits what the workload selects and needs"),
                (first.preference.0.cmp(&second.preference.0), "it has the accelerator that is listed first"),
                (first.preference.1.cmp(&second.preference.1), "it is in the region that is listed first"),
                (
                    if prefer == Preference::Cost { a.cost.total_cmp(&b.cost) } else { Ordering::Equal },
                    "it costs least",
                ),
                (
                    if prefer == Preference::Performance { b.speed.total_cmp(&a.speed) } else { Ordering::Equal },
                    "its chips are fastest",
                ),
                (
                    a.level().cmp(&b.level()),
                    if a.level() == 1 { "it has 1.5 times the need free" } else { "it has enough free" },
                ),
                (if a.level() == 1 { b.datasets.cmp(&a.datasets) } else { Ordering::Equal }, "it holds the datasets"),
                (
                    if a.level() == 1 { Ordering::Equal } else { b.mean_room.total_cmp(&a.mean_room) },
                    "it has the most room",
                ),
                (first.cluster.name.cmp(&second.cluster.name), "it ties with the next, and comes first by name"),
            ];
            steps
                .into_iter()
                .find(|(order, _)| order.is_ne())
                .unwrap_or((Ordering::Equal, "its pool ties with the next, and is written first"))
        };
        ranked.sort_by(|a, b| compare(a, b).0);
        let why = match &ranked[..] {
            [first, second, ..] => format!("{} (next: {})", compare(first, second).1, second.1.place()),
            _ if draft.early().raw(fields::CLUSTER).is_some() => "it is named in `cluster`".into(),
            _ if self.flags.cluster.is_some() => "it is named by --cluster".into(),
            _ => "it is the only pool that fits".into(),
        };
        let (score, attempt) = ranked.into_iter().next()?;
        if score.level() == 3 && attempt.pools().any(|pool| pool.is_in_use()) {
            let message = format!("{} is large enough, but too much of it is in use now", attempt.place());
            self.report().push(
                Diagnostic::new(Code::MayWait, draft.declaration.name.span, message)
                    .help("the workload will wait for others to end"),
            );
        }
        self.report().extend(attempt.trial.caught.found);
        Some(Workload { why_there: Some(why), ..attempt.trial.workload? })
    }
}

impl<'t> Attempt<'t> {
    fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.trial.caught.found.iter().filter(|diagnostic| diagnostic.is_error())
    }

    /// Whether the workload's own selector leads away from its pool, or that pool shares its chips with others.
    fn is_outside(&self) -> bool {
        self.trial.caught.found.iter().any(|diagnostic| diagnostic.code == Code::OutsidePool)
    }

    fn pools(&self) -> impl Iterator<Item = &'t Arc<Pool>> {
        self.assignments.iter().flatten().filter_map(|assignment| assignment.pool)
    }

    /// "eu/gpu", or with roles "eu/gpu+cpu".
    fn place(&self) -> String {
        format!("{}/{}", self.cluster.name, self.pools().map(|pool| pool.name.as_str()).collect::<Vec<_>>().join("+"))
    }

    fn lack(&self) -> String {
        let message = self.errors().next().map_or("", |error| &error.message);
        let without_pool = self.pools().find_map(|pool| message.strip_prefix(&format!("pool `{}` ", pool.name)));
        format!("{}: {}", self.place(), without_pool.unwrap_or(message))
    }
}

fn listed(lacks: &[String]) -> String {
    const MOST: usize = 40;
    let more = (lacks.len() > MOST).then(|| format!("and {} more", lacks.len() - MOST));
    lacks.iter().take(MOST).cloned().chain(more).collect::<Vec<_>>().join("\n")
}
