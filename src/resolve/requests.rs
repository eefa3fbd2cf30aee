//! The main container's requests and limits beside its chips.

use super::checker::Checker;
use super::keys::HARDWARE;
use super::part::Part;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, shown};
use crate::base::units::{cpu_text, parse_size, size_text};
use crate::base::value::Entry;
use crate::kube::names::check_key;
use crate::kube::{Needs, Pair, resources};
use crate::plan::fields;

/// The user's go on top of what is needed.
pub fn read(checker: &Checker<'_, '_>, part: &Part<'_>, needs: &Needs) -> (Vec<Pair>, Vec<Pair>) {
    let (record, report) = (&part.record, checker.report());
    let size = |resource: &'static str, bytes: Spanned<u64>| Pair::at(resource, size_text(bytes.value), bytes.span);
    let mut limits: Vec<Pair> = memory(part).map(|bytes| size(resources::MEMORY, bytes)).into_iter().collect();
    limits.extend(record.get(fields::DISK).map(|bytes| size(resources::DISK, bytes)));
    let hardware = part.early.place(HARDWARE);
    limits.extend(needs.resources.iter().map(|(name, amount)| Pair::at(name.clone(), amount.clone(), hardware)));
    let is_legal = |(name, entry): &(&Text, &Entry)| report.ok(check_resource(checker, name, entry, part)).is_some();
    Pair::override_all(&mut limits, record.entries(fields::RESOURCES).filter(is_legal));
    let cpu = record.get(fields::CPU).map(|amount| Pair::at(resources::CPU, cpu_text(amount.value), amount.span));
    let requests: Vec<Pair> = cpu.into_iter().chain(limits.iter().cloned()).collect();
    // Each limit is looked up among the others.
    let searches = record.entries(fields::LIMITS).count() as u64 * requests.len() as u64;
    if checker.catalog.evaluator.step(searches, record.name.span) {
        let is_legal = |(name, entry): &(&Text, &Entry)| report.ok(check_limit(checker, name, entry, part)).is_some();
        Pair::override_all(&mut limits, record.entries(fields::LIMITS).filter(is_legal));
    }

    (requests, limits)
}

fn check_resource(checker: &Checker<'_, '_>, name: &Text, entry: &Entry, part: &Part<'_>) -> Result<(), Diagnostic> {
    let refuse = |code, message: String, help: String| Err(Diagnostic::new(code, entry.key, message).help(help));
    if let Some((_, field)) = [("cpu", "cpu"), ("memory", "memory"), ("ephemeral-storage", "disk")]
        .iter()
        .find(|(resource, _)| resource == name)
    {
        return refuse(Code::InvalidValue, format!("`{name}` has a field of its own"), format!("write `{field} = …`"));
    }
    check_key(name, entry.key, "a resource")?;
    if let Some(page) = name.strip_prefix("hugepages-").and_then(parse_size).filter(|&page| page > 0) {
        return match entry
            .value
            .as_text()
            .and_then(|quantity| parse_size(quantity))
            .filter(|bytes| !bytes.is_multiple_of(page))
        {
            Some(_) => refuse(
                Code::InvalidValue,
                format!("`{name}` must be a whole number of pages"),
                format!("give a size that is a multiple of {}", size_text(page)),
            ),
            None => Ok(()),
        };
    }
    if !name.contains('/') {
        return refuse(
            Code::InvalidName,
            format!("Kubernetes has no resource {}", shown(name)),
            "a device's resource has a domain, as in \"rdma/hca\"".into(),
        );
    }
    if entry.value.as_text().is_some_and(|quantity| quantity.ends_with('m')) {
        return refuse(Code::InvalidValue, format!("`{name}` comes in whole numbers"), "round it up".into());
    }
    let own = part.assignment.map(|assignment| &assignment.chip);
    match checker.catalog.chip_with_resource(checker.module, name) {
        // Programs of the first release had no other way to ask HAMi for chips.
        Some(chip) if chip.other_names.hami_resource.as_ref() == Some(name) => Ok(()),
        // Another vendor's chips are a rule's to report.
        Some(chip) if own.is_some_and(|own| own.vendor != chip.vendor && !own.is_cpu()) => Ok(()),
        Some(_) => refuse(
            Code::InvalidValue,
            format!("`{name}` is an accelerator"),
            "ask for it with `accelerator` and `chips`, so that it is checked".into(),
        ),
        None => Ok(()),
    }
}

fn check_limit(checker: &Checker<'_, '_>, name: &Text, entry: &Entry, part: &Part<'_>) -> Result<(), Diagnostic> {
    let may_differ = matches!(name.as_str(), "cpu" | "memory" | "ephemeral-storage");
    if !may_differ {
        check_resource(checker, name, entry, part)?;
    }
    let refuse =
        |message: String, help: &str| Err(Diagnostic::new(Code::Conflict, entry.value.span, message).help(help));
    let Some(limit) = entry.value.as_text() else { return Ok(()) };
    let amount = resources::amount(name, limit);
    if name == resources::CPU && amount.is_none() {
        refuse(format!("`{limit}` is no number of cores"), "cores look like 8, 0.5 or 500m")
    } else if may_differ && name != resources::CPU && amount < Some(1 << 20) {
        refuse(format!("a limit of {limit} bytes is too small to run anything"), "give it a unit, such as Gi")
    } else {
        Ok(())
    }
}

/// The main container's memory: the user's, or what the chip needs, where a pool's nodes have that much.
fn memory(part: &Part<'_>) -> Option<Spanned<u64>> {
    let usual = part.assignment.and_then(|assignment| {
        let bytes = assignment.chip.host_memory?;
        Some(assignment.pool.and_then(|pool| pool.memory).map_or(bytes, |has| bytes.min(has)))
    });
    part.record.get(fields::MEMORY).or(usual.map(Spanned::nowhere))
}
