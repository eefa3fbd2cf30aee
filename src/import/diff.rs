//! The patch that turns what was built into the original, and what even a patch cannot mend.

use crate::base::data::Data;
use crate::base::units::{parse_millicores, parse_size};
use crate::kube::merge::{is_replaced, is_same_item};

/// What to merge into `built` so that it holds all of `original`; null if nothing.
///
/// With `exact`, what only `built` has is deleted. Without, it stays: it is what accelc knows that the hardware needs.
pub fn patch(original: &Data, built: &Data, exact: bool) -> Data {
    match (original, built) {
        (Data::Map(wanted), Data::Map(has)) => {
            let changed = wanted
                .iter()
                .filter(|(key, value)| *value != Data::Null && !is_same(key, value, built.get(key)))
                .filter_map(|(key, value)| {
                    let change = if is_replaced(key) { value.clone() } else { patch(value, built.get(key), exact) };
                    (change != Data::Null).then(|| (key.clone(), change))
                });
            let excludes = |key: &str| {
                is_replaced(key) || (matches!(key, "value" | "valueFrom") && original.get("name").text().is_some())
            };
            let removed = has
                .iter()
                .filter(|(key, _)| *original.get(key) == Data::Null && (exact || excludes(key)))
                .map(|(key, _)| (key.clone(), Data::Null));
            Some(Data::Map(changed.chain(removed).collect())).filter(|changes| !changes.is_empty()).unwrap_or_default()
        }
        (Data::List(wanted), Data::List(has)) => {
            let change = |item: &Data| match has.iter().find(|other| is_same_item(other, item)) {
                None => (!has.contains(item)).then(|| item.clone()),
                Some(other) => {
                    let Data::Map(changes) = patch(item, other, exact) else { return None };
                    let identity =
                        item.entries().iter().filter(|(key, _)| key == "name" || key == "mountPath").cloned();
                    Some(Data::Map(identity.chain(changes).collect()))
                }
            };
            Some(wanted.iter().filter_map(change).collect::<Data>())
                .filter(|changes| !changes.is_empty())
                .unwrap_or_default()
        }
        (original, Data::Null) if original.is_empty() && matches!(original, Data::List(_)) => Data::Null,
        _ if original == built => Data::Null,
        _ => original.clone(),
    }
}

/// Quantities are the same however they are spelt.
pub fn is_same(key: &str, a: &Data, b: &Data) -> bool {
    let is_quantity = matches!(key, "cpu" | "memory" | "ephemeral-storage" | "sizeLimit")
        || key.starts_with("hugepages-")
        || key.contains('/');
    let amount = |data: &Data| {
        data.scalar().and_then(|text| if key == "cpu" { parse_millicores(&text) } else { parse_size(&text) })
    };
    a == b || (is_quantity && amount(a).is_some() && amount(a) == amount(b))
}

/// The dotted paths that a patch touches.
pub fn paths(patch: &Data) -> Vec<String> {
    let below = |step: &str, part: &Data| match paths(part).as_slice() {
        [] => vec![step.to_owned()],
        deeper => deeper.iter().map(|path| format!("{step}.{path}")).collect(),
    };
    let named = patch.items().iter().filter_map(|item| Some(below(item.get("name").text()?, item)));
    patch
        .entries()
        .iter()
        .filter(|(key, _)| key != "name")
        .map(|(key, part)| below(key, part))
        .chain(named)
        .flatten()
        .collect()
}

/// The lists in which `built` has items that `original` lacks. A patch cannot remove those.
pub fn surplus(original: &Data, built: &Data, path: &str) -> Vec<String> {
    match (original, built) {
        (Data::Map(wanted), _) => {
            wanted.iter().flat_map(|(key, value)| surplus(value, built.get(key), &format!("{path}.{key}"))).collect()
        }
        (Data::List(wanted), Data::List(has)) if wanted.len() != has.len() => vec![path.trim_start_matches('.').into()],
        (Data::List(wanted), Data::List(has)) => wanted
            .iter()
            .filter_map(|item| Some(surplus(item, has.iter().find(|other| is_same_item(other, item))?, path)))
            .flatten()
            .collect(),
        _ => Vec::new(),
    }
}
