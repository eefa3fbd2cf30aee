//! What a fix means, apart from how it is spelt, and how edits of text are made.

use std::cmp::Reverse;
use std::ops::Range;

use crate::base::data::Data;
use crate::base::source::Span;
use crate::base::text::Text;
use crate::base::value::Value;

/// A change to one value of a manifest. `kube::fix` finds the edits that make it, and proves that they do no more.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub target: Target,
    pub action: Action,
}

/// A block has the span of its first part, so a span alone does not tell one value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    pub span: Span,
    depth: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Makes a number or a boolean the string that it is spelt as.
    Quote,
    /// Puts a plain scalar in the place of another.
    Replace(Text),
    /// Gives a map a key that it lacks.
    Insert(&'static str, Data),
    /// Adds an item to a list.
    Append(Data),
}

impl Target {
    pub fn of(value: &Value) -> Self {
        Self { span: value.span, depth: value.depth() }
    }
}

impl Change {
    pub fn quote(scalar: &Value) -> Self {
        Self { target: Target::of(scalar), action: Action::Quote }
    }

    pub fn replace(scalar: Span, plain: impl Into<Text>) -> Self {
        Self { target: Target { span: scalar, depth: 0 }, action: Action::Replace(plain.into()) }
    }

    pub fn insert(map: &Value, key: &'static str, value: impl Into<Data>) -> Self {
        Self { target: Target::of(map), action: Action::Insert(key, value.into()) }
    }

    /// Adds an item to the list under a key, which need not be there yet.
    pub fn append(map: &Value, key: &'static str, item: Data) -> Self {
        match map.get(key) {
            Some(list) => Self { target: Target::of(list), action: Action::Append(item) },
            None => Self::insert(map, key, vec![item]),
        }
    }
}

/// The text with each range replaced, and with the added lines ending in `line_end`. `None` if two ranges overlap.
pub fn apply_edits(text: &str, mut edits: Vec<(Range<usize>, &str)>, line_end: &str) -> Option<String> {
    // At one place a closing quote comes first, and then the deeper lines, which continue what is above.
    edits.sort_by_key(|(range, new)| {
        (range.start, Reverse(new.find(char::is_alphanumeric).unwrap_or(usize::MAX)), *new)
    });
    edits.dedup();
    let mut edited = String::new();
    let mut done = 0;
    for (range, new) in edits {
        edited += text.get(done..range.start)?;
        edited += &new.replace('\n', line_end);
        done = range.end;
    }
    Some(edited + text.get(done..)?)
}
