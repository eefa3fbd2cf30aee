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
    /// What is merged before that.
    beneath: Vec<Data>,
    pub span: Span,
    /// The places of the key and the value of each scalar in it, by that key and the scalar's text.
    places: FxHashMap<(Text, Text), (Span, Span)>,
}

impl Patch {
    /// The error is a part that is no plain data.
    pub fn new(value: &Value) -> Result<Self, &Value> {
        let mut patch =
            Self { data: value.to_data()?, beneath: Vec::new(), span: value.span, places: FxHashMap::default() };
        patch.note(&Text::default(), value.span, value);
        Ok(patch)
    }

    /// Several that are merged one after the other, as one. There is none without any.
    pub fn of_layers<'v>(mut layers: impl DoubleEndedIterator<Item = &'v Value>) -> Option<Result<Self, &'v Value>> {
        Some(Self::new(layers.next_back()?).and_then(|mut patch| {
            for layer in layers {
                patch.beneath.push(layer.to_data()?);
                patch.note(&Text::default(), layer.span, layer);
            }
            Ok(patch)
        }))
    }

    pub fn apply(&self, target: &mut Data) {
        for layer in self.beneath.iter().chain([&self.data]) {
            merge(target, layer);
        }
        if let Some(resources) = target.at_mut("resources").filter(|resources| resources.get("requests").is_empty()) {
            resources.remove("requests");
        }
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
        (Data::List(items), Data::List(changes)) => merge_list(items, changes),
        (target, _) => *target = fresh(patch),
    }
}

fn merge_list(items: &mut Vec<Data>, changes: &[Data]) {
    let merged = |item: Option<&Data>, change: &Data| {
        let mut item = item.cloned().unwrap_or_default();
        merge(&mut item, change);
        item
    };
    let rest = changes.iter().skip(1);
    match changes.first().and_then(ListMark::of) {
        Some(ListMark::Replace) => *items = rest.map(fresh).collect(),
        Some(ListMark::Only) => {
            *items = rest.map(|change| merged(items.iter().find(|item| is_same_item(item, change)), change)).collect()
        }
        Some(ListMark::InOrder) => {
            *items = rest.enumerate().map(|(at, change)| merged(items.get(at), change)).collect()
        }
        None => {
            let before = items.len();
            for change in changes {
                match items[..before].iter_mut().find(|item| is_same_item(item, change)) {
                    Some(item) => merge(item, change),
                    None => items.push(fresh(change)),
                }
            }
        }
    }
}

/// The first item of a list can say that the result has just the items after it, and what they are merged into.
#[derive(Clone, Copy, PartialEq)]
pub enum ListMark {
    /// Nothing, as in Kubernetes' own patches.
    Replace,
    /// The item of the same name.
    Only,
    /// The item at the same position.
    InOrder,
}

pub const MARK_KEY: &str = "$patch";

impl ListMark {
    const WORDS: [(Self, &str); 3] = [(Self::Replace, "replace"), (Self::Only, "only"), (Self::InOrder, "in-order")];

    fn of(item: &Data) -> Option<Self> {
        let word = item.get(MARK_KEY).text()?;
        Self::WORDS.iter().find(|(_, known)| *known == word).map(|(mark, _)| *mark)
    }

    pub fn item(self) -> Data {
        map! { MARK_KEY => Self::WORDS.iter().find(|(mark, _)| *mark == self).map(|(_, word)| *word) }
    }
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
        Data::List(items) => items.iter().filter(|item| ListMark::of(item).is_none()).map(fresh).collect(),
        scalar => scalar.clone(),
    }
}
