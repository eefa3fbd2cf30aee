//! How a `patch` is merged into an object.

use rustc_hash::FxHashMap;

use crate::base::data::{Data, map};
use crate::base::source::Span;
use crate::base::text::Text;
use crate::base::value::Value;

/// Raw Kubernetes fields that the user adds to what accelc writes: a part of `patch`, or one of `objects`.
#[derive(Debug)]
pub struct Patch {
    pub data: Data,
    pub span: Span,
    /// The places of the key and the value of each scalar in it, by that key and the scalar's text.
    places: FxHashMap<(Text, Text), (Span, Span)>,
}

impl Patch {
    /// The error is a part that is no plain data.
    pub fn new(value: &Value) -> Result<Self, &Value> {
        let mut patch = Self { data: value.to_data()?, span: value.span, places: FxHashMap::default() };
        patch.note(&Text::default(), value.span, value);
        Ok(patch)
    }

    fn note(&mut self, key: &Text, key_span: Span, value: &Value) {
        for item in value.items() {
            self.note(key, key_span, item);
        }
        for (key, entry) in value.entries() {
            self.note(key, entry.key, &entry.value);
        }
        if value.depth() == 0
            && let Some(text) = value.to_data().ok().and_then(|data| data.scalar())
        {
            self.places.entry((key.clone(), text)).or_insert((key_span, value.span));
        }
    }

    /// Where it sets this key to this scalar, if it does.
    pub fn place_of(&self, key: &Text, scalar: &Data) -> Option<(Span, Span)> {
        self.places.get(&(key.clone(), scalar.scalar()?)).copied()
    }
}

/// Maps merge by key and `null` deletes. List items with a `name` merge by it, and others are appended.
pub fn merge(target: &mut Data, patch: &Data) {
    match (target, patch) {
        (Data::Map(entries), Data::Map(changes)) => {
            let before = entries.len();
            for (key, change) in changes {
                // A patch's own keys are distinct, so only those that were there before need to be searched.
                match entries[..before].iter_mut().find(|(name, _)| name == key) {
                    Some((_, value)) if is_replaced(key) => *value = change.clone(),
                    Some((_, value)) => merge(value, change),
                    None => entries.push((key.clone(), fresh(change))),
                }
            }
            entries.retain(|(_, value)| *value != Data::Null);
        }
        (Data::List(items), Data::List(changes)) if !changes.first().is_some_and(is_replace_mark) => {
            let before = items.len();
            for change in changes {
                match items[..before].iter_mut().find(|item| is_same_item(item, change)) {
                    Some(item) => merge(item, change),
                    None => items.push(fresh(change)),
                }
            }
        }
        (target, _) => *target = fresh(patch),
    }
}

/// As in Kubernetes' own patches, a list that starts with this replaces the one that is there.
pub fn replace_mark() -> Data {
    map! { REPLACE_KEY => "replace" }
}

pub const REPLACE_KEY: &str = "$patch";

fn is_replace_mark(item: &Data) -> bool {
    item.get(REPLACE_KEY).text() == Some("replace")
}

/// Lists of words, which make no sense merged.
pub fn is_replaced(key: &str) -> bool {
    matches!(key, "command" | "args")
}

/// One volume can be mounted at several paths, so a mount is told by its path too.
pub fn is_same_item(item: &Data, change: &Data) -> bool {
    let path = change.get("mountPath");
    let key = if change.get("name").is_empty() { "groupName" } else { "name" };
    change.get(key).text().is_some()
        && item.get(key) == change.get(key)
        && (path.is_empty() || path == item.get("mountPath"))
}

/// A part of a patch that has nothing to merge with, and so nothing to delete.
fn fresh(patch: &Data) -> Data {
    match patch {
        Data::Map(entries) => Data::Map(
            entries
                .iter()
                .filter(|(_, value)| *value != Data::Null)
                .map(|(key, value)| (key.clone(), fresh(value)))
                .collect(),
        ),
        Data::List(items) => items.iter().filter(|item| !is_replace_mark(item)).map(fresh).collect(),
        scalar => scalar.clone(),
    }
}
