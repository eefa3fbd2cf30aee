//! The patch that turns what was built into the original.

use crate::base::data::Data;
use crate::base::units::{parse_millicores, parse_size};
use crate::kube::merge::{ListMark, is_replaced, is_same_item, merge};
use crate::kube::names::IGNORE_ANNOTATION;

/// What to merge into `built` so that it is `original`; null if nothing.
pub fn patch(original: &Data, built: &Data) -> Data {
    match (original, built) {
        _ if is_equal(original, built) => Data::Null,
        (Data::Map(wanted), Data::Map(has)) => {
            let change = |key: &str, value: &Data| match built.get(key) {
                _ if is_replaced(key) => value.clone(),
                has if holds_quantities(key) => quantities(value, has),
                has => patch(value, has),
            };
            let differing = wanted.iter().filter(|(key, value)| !is_same(key, value, built.get(key)));
            let changed = differing.map(|(key, value)| (key.clone(), change(key, value)));
            let removed =
                has.iter().filter(|(key, value)| wanted.iter().all(|(own, _)| own != key) && !is_own(key, value));
            Data::Map(changed.chain(removed.map(|(key, _)| (key.clone(), Data::Null))).collect())
        }
        (Data::List(wanted), Data::List(has)) => of_list(wanted, has),
        _ => original.clone(),
    }
}

/// The changes to a container's requests or limits.
pub fn quantities(original: &Data, built: &Data) -> Data {
    let changed = original.entries().iter().filter(|(name, amount)| !is_same_amount(name, amount, built.get(name)));
    let removed = built.entries().iter().filter(|(name, _)| original.get(name).is_empty());
    Data::Map(changed.cloned().chain(removed.map(|(name, _)| (name.clone(), Data::Null))).collect())
}

/// The shortest of the ways to write it that gives the wanted list.
fn of_list(wanted: &[Data], has: &[Data]) -> Data {
    let identity = |item: &Data| {
        let keys = item.entries().iter().filter(|(key, _)| ["name", "groupName", "mountPath"].contains(&key.as_str()));
        keys.cloned().collect::<Vec<_>>()
    };
    let by_name = |item: &Data| {
        let Some(other) = has.iter().find(|other| is_same_item(other, item)) else { return item.clone() };
        let mut changes = Data::Map(identity(item));
        for (key, change) in patch(item, other).entries() {
            changes.set(key, change.clone());
        }
        changes
    };
    let by_position = |(at, item): (usize, &Data)| match has.get(at).map(|other| patch(item, other)) {
        Some(Data::Null) if matches!(item, Data::Map(_)) => Data::Map(Vec::new()),
        Some(Data::Null) | None => item.clone(),
        Some(changes) => changes,
    };
    let marked = |mark: ListMark, items: Vec<Data>| std::iter::once(mark.item()).chain(items).collect::<Data>();
    let differing = wanted.iter().filter(|item| !has.iter().any(|other| is_equal(item, other)));
    let whole = marked(ListMark::Replace, wanted.to_vec());
    let mut ways = vec![differing.map(by_name).collect(), marked(ListMark::Only, wanted.iter().map(by_name).collect())];
    // Positions are harder to read than names, so they serve only where the items correspond.
    if wanted.len() == has.len() && wanted.iter().zip(has).any(|(item, other)| !is_same_item(other, item)) {
        ways.push(marked(ListMark::InOrder, wanted.iter().enumerate().map(by_position).collect()));
    }
    let goal = Data::List(wanted.to_vec());
    ways.retain(|way| {
        let mut result = Data::List(has.to_vec());
        merge(&mut result, way);
        is_equal(&goal, &result)
    });
    ways.insert(0, whole);
    ways.into_iter().min_by_key(|way| way.to_json().len()).unwrap_or_default()
}

/// Whether two values mean the same to Kubernetes, but for accelc's own marks in the second.
pub fn is_equal(original: &Data, built: &Data) -> bool {
    match (original, built) {
        (Data::Map(wanted), Data::Map(has)) => {
            wanted.iter().all(|(key, value)| is_same(key, value, built.get(key)))
                && has.iter().all(|(key, value)| *original.get(key) != Data::Null || is_own(key, value))
        }
        (Data::List(wanted), Data::List(has)) => {
            wanted.len() == has.len() && wanted.iter().zip(has).all(|(item, other)| is_equal(item, other))
        }
        _ => original == built,
    }
}

/// Whether the original may lack this.
fn is_own(key: &str, value: &Data) -> bool {
    let holds_only_own = || value.entries().iter().all(|(key, _)| key == IGNORE_ANNOTATION);
    *value == Data::Null || key == IGNORE_ANNOTATION || (matches!(key, "annotations" | "resources") && holds_only_own())
}

fn holds_quantities(key: &str) -> bool {
    matches!(key, "requests" | "limits")
}

fn is_same(key: &str, original: &Data, built: &Data) -> bool {
    match (original, built) {
        (Data::Map(_), Data::Map(_)) if holds_quantities(key) => quantities(original, built).is_empty(),
        _ if key == "sizeLimit" => is_same_amount(key, original, built),
        _ => is_equal(original, built),
    }
}

/// Quantities are the same however they are spelt.
pub fn is_same_amount(resource: &str, a: &Data, b: &Data) -> bool {
    let parse = if resource == "cpu" { parse_millicores } else { parse_size };
    let amount = |data: &Data| parse(&data.scalar()?);
    a == b || (amount(a).is_some() && amount(a) == amount(b))
}

/// The dotted path of the first thing that a patch changes.
pub fn first_path(patch: &Data) -> String {
    match patch.entries().first() {
        Some((key, part @ Data::Map(_))) if !part.is_empty() => format!("{key}.{}", first_path(part)),
        Some((key, _)) => key.to_string(),
        None => String::new(),
    }
}
