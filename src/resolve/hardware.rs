//! The chips of a group, the nodes that it selects, and their price.

use std::sync::Arc;

use super::assignment::Assignment;
use super::checker::Checker;
use super::keys::HARDWARE;
use super::network;
use super::part::Part;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, shown};
use crate::catalog::{Capacity, NodeWish, Platform, Pool, Selector};
use crate::lang::schema::{FieldName, Record};
use crate::plan::{Connection, Hardware, Price, fields};

/// The platform that the flag, the cluster, the workload or its machine names, and where a message should point.
pub fn platform(checker: &Checker<'_, '_>, part: &Part<'_>) -> Option<Spanned<Platform>> {
    let at_hardware = part.early.place(HARDWARE);
    if let Some(platform) = checker.flags.platform.or_else(|| part.cluster?.platform) {
        return Some(Spanned::new(platform, at_hardware));
    }
    if let Some(platform) = part.record.get(fields::PLATFORM) {
        return Some(platform);
    }
    if part.is_on_slurm() {
        return None;
    }
    Some(Spanned::new(part.assignment?.machine.as_ref()?.platform, at_hardware))
}

/// The hardware, and what steers a pod to it before the user has a say.
pub fn read(checker: &Checker<'_, '_>, part: &Part<'_>, parts: &[Part<'_>]) -> Option<(Hardware, Selector)> {
    let record = &part.record;
    let report = checker.report();
    let mut platform = platform(checker, part);
    let asked = Capacity::read(record.get(fields::SPOT), record.get(fields::RESERVATION), report).or_flex_start(
        record.get(fields::FLEX_START),
        platform.map(|platform| platform.value),
        report,
    );
    let Assignment { chip, shape, share, pool, request, machine, allocation, .. } = part.assignment?;
    if asked == Capacity::FlexStart {
        platform.get_or_insert(Spanned::new(Platform::gke(), record.at(fields::FLEX_START)));
    }
    if let Some(platform) = platform {
        report.check(chip.check_platform(platform.value, platform.span));
    }
    let platform = platform.map(|platform| platform.value);
    if let Some(machine) = machine.as_ref().filter(|machine| machine.span.is_written()) {
        report.ok(machine.check_platform(platform, machine.span))?;
    }
    let mut capacity = &asked;
    if let Some(pool) = pool {
        match disagreement(checker, pool, part, &asked) {
            Some((field, problem)) => report.push(mismatch(pool, record, field, &problem)),
            None => capacity = &pool.capacity,
        }
    } else if let Some(platform) = platform
        && chip.torus.is_none()
    {
        report.check(check_labels(&asked, platform, record));
    }

    let mut hardware = Hardware {
        chip: chip.clone(),
        shape: *shape,
        share: share.clone(),
        platform,
        resource: Text::default(),
        pool: pool.cloned(),
        machine: machine.clone(),
        allocation: *allocation,
        connection: Connection::Alone,
        price: None,
        request: *request,
    };
    let has_peers = shape.pods() > 1 || (!chip.is_cpu() && have_chips_at_once(parts));
    network::connect(checker, &mut hardware, part, has_peers)?;
    let selector = Selector::new(NodeWish {
        chip,
        shape: *shape,
        share: share.as_ref(),
        platform: hardware.platform,
        capacity,
        pool: pool.map(Arc::as_ref),
        machine: hardware.machine.as_ref().map(|machine| &*machine.value),
        allocation: *allocation,
    });
    hardware.resource = selector.resource.clone();
    hardware.price = price(&hardware, *capacity == Capacity::Spot);
    Some((hardware, selector))
}

/// Whether several roles with chips run together. The steps of a pipeline do not.
fn have_chips_at_once(parts: &[Part<'_>]) -> bool {
    let with_chips = parts.iter().filter_map(|part| part.assignment).filter(|other| !other.chip.is_cpu());
    with_chips.count() > 1 && !parts.iter().any(|part| part.record.may_have(fields::AFTER))
}

fn check_labels(asked: &Capacity, platform: Platform, record: &Record) -> Result<(), Diagnostic> {
    if !asked.terms(platform).is_empty() {
        return Ok(());
    }
    let nodes = if *asked == Capacity::Spot { "spot" } else { "reserved" };
    let message = format!("platform \"{platform}\" has no standard label for {nodes} nodes");
    let span = record.place(&[fields::RESERVATION.name, fields::SPOT.name]);
    Err(Diagnostic::new(Code::Platform, span, message).help("select them with `node_selector`"))
}

/// The field about capacity or platform that a pool does not meet, and what the pool is instead.
fn disagreement(
    checker: &Checker<'_, '_>,
    pool: &Pool,
    part: &Part<'_>,
    asked: &Capacity,
) -> Option<(FieldName, String)> {
    let record = &part.record;
    let differs = pool.capacity != *asked;
    if differs && *asked == Capacity::Spot {
        return Some((fields::SPOT.name, "is not spot capacity".into()));
    }
    if differs && *asked == Capacity::FlexStart {
        return Some((fields::FLEX_START.name, "is not flex-start capacity".into()));
    }
    if pool.capacity == Capacity::FlexStart && record.value(fields::FLEX_START) == Some(false) {
        return Some((fields::FLEX_START.name, "is flex-start capacity".into()));
    }
    if let Some(name) = asked.reservation()
        && differs
        && !part.is_on_slurm()
    {
        return Some((fields::RESERVATION.name, format!("is not in reservation {}", shown(name))));
    }
    if pool.capacity == Capacity::Spot && record.value(fields::SPOT) == Some(false) {
        return Some((fields::SPOT.name, "is spot capacity".into()));
    }
    let own = record.value(fields::PLATFORM)?;
    let theirs = part.cluster?.platform?;
    (own != theirs && checker.flags.platform.is_none())
        .then(|| (fields::PLATFORM.name, format!("is on {theirs}, not {own}")))
}

fn mismatch(pool: &Pool, record: &Record, field: FieldName, problem: &str) -> Diagnostic {
    Diagnostic::new(Code::PoolMismatch, record.at(field), format!("pool `{}` {problem}", pool.name))
        .help(format!("remove `{field}`, or add a pool that suits it"))
}

fn price(Hardware { chip, shape, share, pool, machine, .. }: &Hardware, is_spot: bool) -> Option<Price> {
    let parts = share.as_ref().map_or(Some(1), |share| share.per_chip)?;
    let units = if chip.is_cpu() { shape.pods() } else { shape.all_chips() } as f64 / parts as f64;
    let each = match pool.as_ref().and_then(|pool| pool.price) {
        Some(per_hour) => Price { per_hour, date: None, is_unconfirmed: false },
        None => Price::of_one(chip, machine.as_ref().map(|machine| &*machine.value), is_spot)?,
    };
    Some(Price { per_hour: each.per_hour * units, ..each })
}
