//! The patch that turns what was built into the original, and what even a patch cannot mend.

use indexmap::IndexSet;

use crate::base::data::Data;
use crate::base::text::Text;
use crate::base::units::{parse_millicores, parse_size};
use crate::kube::merge::{is_replaced, is_same_item, replace_mark};

/// What must come out just as it was, since more of it would mean something else.
const WHOLE: [&str; 9] = [
    "selector",
    "strategy",
    "containers",
    "ports",
    "startupProbe",
    "readinessProbe",
    "livenessProbe",
    "preStop",
    "rayStartParams",
];

/// Whether a patch that merges can turn these items into the wanted ones.
fn is_merged_into(has: &[Data], wanted: &Data) -> bool {
    has.iter().all(|item| wanted.items().iter().any(|other| other == item || is_same_item(item, other)))
}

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
                    let change = match built.get(key) {
                        _ if is_replaced(key) => value.clone(),
                        Data::List(has) if WHOLE.contains(&key.as_str()) && !is_merged_into(has, value) => {
                            std::iter::once(replace_mark()).chain(value.items().iter().cloned()).collect()
                        }
                        has => {
                            patch(value, has, exact || WHOLE.contains(&key.as_str()) && !matches!(has, Data::List(_)))
                        }
                    };
                    (change != Data::Null).then(|| (key.clone(), change))
                });
            let excludes = |key: &str| {
                is_replaced(key)
                    || key == "ports"
                    || (matches!(key, "value" | "valueFrom") && original.get("name").text().is_some())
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
                    let identity = item
                        .entries()
                        .iter()
                        .filter(|(key, _)| ["name", "groupName", "mountPath"].contains(&key.as_str()))
                        .cloned();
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

/// The fields that only `built` has.
pub fn additions(original: &Data, built: &Data) -> IndexSet<Text> {
    let mut found = IndexSet::new();
    for (key, part) in built.entries() {
        match (original.get(key), part) {
            (_, Data::Map(_)) if ["metadata", "resources"].contains(&key.as_str()) => {}
            (Data::Null, _) => drop(found.insert(key.clone())),
            (Data::List(had), Data::List(has)) if had.len() < has.len() => drop(found.insert(key.clone())),
            (Data::List(had), Data::List(has)) => {
                found.extend(had.iter().zip(has).flat_map(|(had, has)| additions(had, has)))
            }
            (had, _) => found.extend(additions(had, part)),
        }
    }
    found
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
