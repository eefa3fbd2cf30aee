//! Chooses among the places where a workload fits, and says why.

use std::cmp::Ordering;

use super::attempt::Attempt;
use super::score::{Room, Score};
use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::plan::{Workload, fields};
use crate::resolve::checker::Checker;
use crate::resolve::draft::Draft;
use crate::resolve::preferences::{self, Preference};

struct Ranked<'t> {
    score: Score,
    attempt: Attempt<'t>,
}

pub fn first(checker: &Checker<'_, '_>, draft: &Draft<'_, '_>, fitting: Vec<Attempt<'_>>) -> Option<Workload> {
    let block = draft.early().block(&preferences::BLOCK);
    let prefer = block.and_then(|block| block.value(preferences::PREFER)).unwrap_or_default();
    let datasets = block.map(|block| block.texts(preferences::DATASETS)).unwrap_or_default();
    let mut ranked: Vec<Ranked<'_>> =
        fitting.into_iter().map(|attempt| Ranked { score: Score::of(&attempt, &datasets), attempt }).collect();
    ranked.sort_by(|one, other| compare(one, other, prefer).0);
    let why = match &ranked[..] {
        [best, next, ..] => format!("{} (next: {})", compare(best, next, prefer).1, next.attempt.place()),
        _ if draft.early().raw(fields::CLUSTER).is_some() => "it is named in `cluster`".into(),
        _ if checker.flags.cluster.is_some() => "it is named by --cluster".into(),
        _ => "it is the only pool that fits".into(),
    };
    let Ranked { score, attempt } = ranked.into_iter().next()?;
    if score.room() == Room::TooLittle && attempt.pools().any(|pool| pool.is_in_use()) {
        let message = format!("{} is large enough, but too much of it is in use now", attempt.place());
        let warning = Diagnostic::new(Code::MayWait, draft.declaration.name.span, message).topic(Topic::BusyPool);
        checker.report().push(warning.help("the workload will wait for others to end"));
    }
    checker.report().extend(attempt.caught.found);
    Some(Workload { why_there: Some(why), ..attempt.workload? })
}

/// Which of two comes first, and the first reason that tells them apart.
fn compare(one: &Ranked<'_>, other: &Ranked<'_>, prefer: Preference) -> (Ordering, &'static str) {
    let Ranked { score: a, attempt: first } = one;
    let Ranked { score: b, attempt: second } = other;
    let mut steps = vec![
        (first.is_outside().cmp(&second.is_outside()), "it suits what the workload selects and needs"),
        (
            first.preference.accelerators.cmp(&second.preference.accelerators),
            "it has the accelerator that is listed first",
        ),
        (first.preference.region.cmp(&second.preference.region), "it is in the region that is listed first"),
    ];
    match prefer {
        Preference::Cost => steps.push((a.cost.total_cmp(&b.cost), "it costs least")),
        Preference::Performance => steps.push((b.speed.total_cmp(&a.speed), "its chips are fastest")),
        Preference::Headroom => {}
    }
    if a.room() == Room::Ample {
        steps.push((a.room().cmp(&b.room()), "it has 1.5 times the need free"));
        steps.push((b.datasets.cmp(&a.datasets), "it holds the datasets"));
    } else {
        steps.push((a.room().cmp(&b.room()), "it has enough free"));
        steps.push((b.mean_room.total_cmp(&a.mean_room), "it has the most room"));
    }
    steps.push((first.cluster.name.cmp(&second.cluster.name), "it ties with the next, and comes first by name"));
    let tie = (Ordering::Equal, "its pool ties with the next, and is written first");
    steps.into_iter().find(|(order, _)| order.is_ne()).unwrap_or(tie)
}
