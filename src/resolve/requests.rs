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
pub fn read(checker: &Checker<'_, '_>, part: &Part<'_>, needs: &Needs, adds: bool) -> (Vec<Pair>, Vec<Pair>) {
    let record = &part.record;
    let report = checker.report();
    let mut limits = Vec::new();
    for (resource, bytes) in [(resources::MEMORY, memory(part, adds)), (resources::DISK, record.get(fields::DISK))] {
        limits.extend(bytes.map(|bytes| Pair::at(resource, size_text(bytes.value), bytes.span)));
    }
    let hardware = part.early.place(HARDWARE);
    limits.extend(needs.resources.iter().map(|(name, amount)| Pair::at(name.clone(), amount.clone(), hardware)));
    let own = record.entries(fields::RESOURCES);
    let own = own.filter(|(name, entry)| report.ok(check_resource(checker, name, entry, part)).is_some());
    Pair::override_all(&mut limits, own);

    let cpu = record.get(fields::CPU).map(|amount| Pair::at(resources::CPU, cpu_text(amount.value), amount.span));
    let requests: Vec<Pair> = cpu.into_iter().chain(limits.iter().cloned()).collect();
    // Each limit is looked up among the others.
    let searches = record.entries(fields::LIMITS).count() as u64 * requests.len() as u64;
    if checker.catalog.evaluator.step(searches, record.name.span) {
        let own = record.entries(fields::LIMITS);
        let own = own.filter(|(name, entry)| report.ok(check_limit(checker, name, entry, part)).is_some());
        Pair::override_all(&mut limits, own);
    }
    (requests, limits)
}

fn check_resource(checker: &Checker<'_, '_>, name: &Text, entry: &Entry, part: &Part<'_>) -> Result<(), Diagnostic> {
    if resources::can_overcommit(name) {
        let field = if name == resources::DISK { "disk" } else { name };
        return Err(invalid(entry, format!("`{name}` has a field of its own")).help(format!("write `{field} = …`")));
    }
    check_key(name, entry.key, "a resource")?;
    let quantity = entry.value.as_text();
    if let Some(page) = name.strip_prefix(resources::HUGE_PAGES).and_then(parse_size).filter(|&page| page > 0) {
        if quantity.and_then(|quantity| parse_size(quantity)).is_none_or(|bytes| bytes.is_multiple_of(page)) {
            return Ok(());
        }
        let error = invalid(entry, format!("`{name}` must be a whole number of pages"));
        return Err(error.help(format!("give a size that is a multiple of {}", size_text(page))));
    }
    if !name.contains('/') {
        let error =
            Diagnostic::new(Code::InvalidName, entry.key, format!("Kubernetes has no resource {}", shown(name)));
        return Err(error.help("a device's resource has a domain, as in \"rdma/hca\""));
    }
    if quantity.is_some_and(|quantity| quantity.ends_with('m')) {
        return Err(invalid(entry, format!("`{name}` comes in whole numbers")).help("round it up"));
    }
    let Some(chip) = checker.catalog.chip_with_resource(checker.module, name) else { return Ok(()) };
    // Another vendor's chips are a rule's to report.
    if part.assignment.is_some_and(|own| own.chip.vendor != chip.vendor && !own.chip.is_cpu()) {
        return Ok(());
    }
    let error = invalid(entry, format!("`{name}` is an accelerator"));
    Err(error.help("ask for it with `accelerator` and `chips`, so that it is checked"))
}

fn invalid(entry: &Entry, message: String) -> Diagnostic {
    Diagnostic::new(Code::InvalidValue, entry.key, message)
}

fn check_limit(checker: &Checker<'_, '_>, name: &Text, entry: &Entry, part: &Part<'_>) -> Result<(), Diagnostic> {
    if !resources::can_overcommit(name) {
        return check_resource(checker, name, entry, part);
    }
    let Some(limit) = entry.value.as_text() else { return Ok(()) };
    let amount = resources::amount(name, limit);
    let (message, help) = if name == resources::CPU && amount.is_none() {
        (format!("`{limit}` is no number of cores"), "cores look like 8, 0.5 or 500m")
    } else if name != resources::CPU && amount < Some(1 << 20) {
        (format!("a limit of {limit} bytes is too small to run anything"), "give it a unit, such as Gi")
    } else {
        return Ok(());
    };
    Err(Diagnostic::new(Code::Conflict, entry.value.span, message).help(help))
}

/// The main container's memory: the user's, or what the chip needs, where a pool's nodes have that much.
fn memory(part: &Part<'_>, adds: bool) -> Option<Spanned<u64>> {
    let usual = part.assignment.filter(|_| adds).and_then(|assignment| {
        let bytes = assignment.chip.host_memory?;
        Some(assignment.pool.and_then(|pool| pool.memory).map_or(bytes, |has| bytes.min(has)))
    });
    part.record.get(fields::MEMORY).or(usual.map(Spanned::nowhere))
}
