//! Which of all the ways are offered, and in what order.

use super::way::Way;
use super::{Priority, Purpose, Wish};
use crate::estimate::Quantity;

const LISTED: usize = 10;
const LISTED_BY_DEFAULT: usize = 5;
/// Within this factor two figures count as the same, and the plan with fewer chips wins.
const SAME: f64 = 1.05;
/// Two plans of one vendor within this factor in time and in cost are twins.
const TWINS: f64 = 1.15;
/// The speed must grow with this power of the chips: twice as many are a quarter faster for a run, and two fifths for a
/// service, which pays for them for good.
const LEAST_SCALING: [f64; 2] = [0.32, 0.5];
const HOUR: f64 = 3_600.0;
/// The seconds between tokens at which a reader does not wait for them.
const REASONABLE_TPOT: f64 = 0.05;

pub struct Ranked<'h> {
    /// Each with what it is the best at, if anything.
    pub ways: Vec<(Way<'h>, Option<&'static str>)>,
    pub left_out: usize,
}

type Figure = fn(&Way<'_>) -> f64;

/// `of_chips` has the ways of each chip.
pub fn rank<'h>(of_chips: &[Vec<Way<'h>>], wish: &Wish) -> Ranked<'h> {
    let fast: Vec<&Way<'h>> = of_chips.iter().filter_map(|ways| fastest(ways)).collect();
    let patience = patience(fast.iter().map(|way| way.slowness()).fold(f64::INFINITY, f64::min), wish);
    let mut cheap = Vec::new();
    for ways in of_chips {
        for has_prefill in [false, true] {
            let alike: Vec<&Way<'h>> = ways.iter().filter(|way| way.has_prefill == has_prefill).collect();
            let in_time = least(alike.iter().copied().filter(|way| way.slowness() <= patience), |way| way.expense());
            cheap.extend(in_time.or_else(|| least(alike, |way| way.slowness())));
        }
    }
    let (mut all, figure): (_, Figure) = match wish.priority {
        Priority::Performance => (fast.clone(), |way| way.slowness()),
        _ => (cheap, |way| way.expense()),
    };
    let is_late = |way: &Way<'_>| wish.priority == Priority::Balanced && way.slowness() > patience;
    let order = |one: &Way<'_>, other: &Way<'_>| {
        let by_figure = figure(one).total_cmp(&figure(other)).then(one.slowness().total_cmp(&other.slowness()));
        is_late(one).cmp(&is_late(other)).then(by_figure)
    };
    all.sort_by(|one, other| order(one, other));
    let count = all.len();
    let mut ways = Vec::new();
    if wish.priority == Priority::Balanced {
        let cheapest =
            least(all.iter().copied().filter(|way| !is_late(way)), figure).filter(|way| way.expense().is_finite());
        // Every service meets a rate, and more chips would only answer sooner than anyone asked for.
        let quickest =
            least(fast, |way| way.slowness()).filter(|way| way.slowness().is_finite() && wish.load.rate().is_none());
        let other_form =
            all.iter().copied().find(|way| cheapest.is_some_and(|first| first.has_prefill != way.has_prefill));
        for (way, title) in [(cheapest, Some("the cheapest")), (quickest, Some("the fastest")), (other_form, None)] {
            ways.extend(way.filter(|way| is_new(way, &ways)).map(|way| (way.clone(), title)));
        }
    }
    let leaders = ways.iter().take_while(|(_, title)| title.is_some()).count();
    if wish.priority == Priority::Ecosystem {
        let opinion = |way: &Way<'_>| way.host.chip.ecosystem.unwrap_or(-1.0);
        all.sort_by(|one, other| opinion(other).total_cmp(&opinion(one)));
    }
    let is_short = wish.priority == Priority::Balanced && !wish.lists_all;
    let most = if wish.lists_all {
        usize::MAX
    } else if is_short {
        LISTED_BY_DEFAULT
    } else {
        LISTED
    };
    for way in all {
        let is_listed = ways.iter().any(|(other, _)| other.lines == way.lines);
        if ways.len() < most && !is_listed && (!is_short || is_new(way, &ways)) {
            ways.push((way.clone(), None));
        }
    }
    if wish.priority != Priority::Ecosystem {
        ways[leaders..].sort_by(|(one, _), (other, _)| order(one, other));
        by_fewer_chips(&mut ways[leaders..], figure, wish.quantity());
    }
    Ranked { left_out: count.saturating_sub(ways.len()), ways }
}

/// The most time that is reasonable for a run, or between two tokens.
fn patience(fastest: f64, wish: &Wish) -> f64 {
    match wish.purpose {
        Purpose::Training => wish.within.unwrap_or((10.0 * fastest).clamp(2.0 * HOUR, 72.0 * HOUR).max(2.0 * fastest)),
        Purpose::Inference => wish.load.tpot.unwrap_or(REASONABLE_TPOT.max(1.5 * fastest)),
    }
}

/// The way with the fewest chips, of those whose figure is the least or the same as that.
fn least<'w, 'h>(ways: impl IntoIterator<Item = &'w Way<'h>>, figure: Figure) -> Option<&'w Way<'h>> {
    let ways: Vec<&Way<'h>> = ways.into_iter().collect();
    let best = ways.iter().map(|way| figure(way)).fold(f64::INFINITY, f64::min);
    let alike = ways.into_iter().filter(|way| figure(way) <= best * SAME);
    alike.min_by(|one, other| one.chips.cmp(&other.chips).then(one.expense().total_cmp(&other.expense())))
}

/// The fastest that makes good use of its further chips.
fn fastest<'w, 'h>(ways: &'w [Way<'h>]) -> Option<&'w Way<'h>> {
    least(ways, |way| way.slowness() * (way.chips as f64).powf(LEAST_SCALING[usize::from(way.seconds.is_none())]))
}

fn is_new(way: &Way<'_>, listed: &[(Way<'_>, Option<&str>)]) -> bool {
    let is_near = |one: f64, other: f64| one == other || one.max(other) <= one.min(other) * TWINS;
    listed.iter().all(|(other, _)| {
        other.host.chip.vendor != way.host.chip.vendor
            || other.has_prefill != way.has_prefill
            || !is_near(other.slowness(), way.slowness())
            || !is_near(other.expense(), way.expense())
    })
}

/// Plans whose ranges overlap that of the best among them cannot be told apart, and fewer chips are easier to get.
fn by_fewer_chips(mut ways: &mut [(Way<'_>, Option<&str>)], figure: Figure, quantity: Quantity) {
    let [low, high] = quantity.range(1.0);
    while let Some((first, _)) = ways.first() {
        let best = figure(first);
        let overlaps = |way: &Way<'_>| (best..=best * high / low).contains(&figure(way));
        let count = ways.iter().take_while(|(way, _)| overlaps(way)).count().max(1);
        let Some(tier) = ways.split_off_mut(..count) else { return };
        tier.sort_by_key(|(way, _)| way.chips);
    }
}
