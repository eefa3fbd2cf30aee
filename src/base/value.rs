//! The values of the language. Each knows where it was written.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::base::data::Data;
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, shown, text};
use crate::base::units::{self, Topology};

#[derive(Debug, Clone)]
pub struct Value {
    pub kind: ValueKind,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum ValueKind {
    /// Stands for a value whose error has been reported.
    Failed,
    Null,
    Bool(bool),
    Int(i64),
    /// Floats, sizes and durations keep their written form until they are computed with.
    Float(f64, Option<Rc<str>>),
    Size(u64, Option<Rc<str>>),
    Duration(u64, Option<Rc<str>>),
    Text(Text),
    Topology(Topology),
    List(Rc<Measured<Vec<Value>>>),
    Map(Rc<Measured<Entries>>),
    Reference(Rc<Reference>),
}

pub type Entries = IndexMap<Text, Entry, FxBuildHasher>;

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: Span,
    pub value: Value,
}

/// Something that is looked up when the program starts.
#[derive(Debug, Clone, PartialEq)]
pub enum Reference {
    Secret(Text, Option<Text>),
    ConfigMap(Text, Option<Text>),
    PodField(Text),
    /// A variable of the Slurm job.
    Host(Text),
}

/// A collection, and what it would be if written out. Collections share their parts, so a walk cannot tell cheaply.
#[derive(Debug)]
pub struct Measured<T> {
    content: T,
    bytes: u64,
    depth: usize,
    has_failure: bool,
}

impl<T> Measured<T> {
    /// The content, with the measures of an empty collection. [`Measured::count`] adds each part.
    fn new(content: T) -> Self {
        Self { content, bytes: Value::OWN_BYTES, depth: 1, has_failure: false }
    }

    fn count(&mut self, key_bytes: usize, part: &Value) {
        self.bytes = self.bytes.saturating_add(part.bytes()).saturating_add(key_bytes as u64);
        self.depth = self.depth.max(part.depth() + 1);
        self.has_failure |= part.has_failure();
    }
}

impl ValueKind {
    pub fn list(items: Vec<Value>) -> Self {
        let mut list = Measured::new(Vec::new());
        for item in &items {
            list.count(0, item);
        }
        Self::List(Rc::new(Measured { content: items, ..list }))
    }

    pub fn map(entries: Entries) -> Self {
        let mut map = Measured::new(Entries::default());
        for (key, entry) in &entries {
            map.count(key.len(), &entry.value);
        }
        Self::Map(Rc::new(Measured { content: entries, ..map }))
    }

    pub fn count(number: u64) -> Self {
        Self::Int(i64::try_from(number).unwrap_or(i64::MAX))
    }

    pub fn at(self, span: Span) -> Value {
        Value { kind: self, span }
    }
}

impl Value {
    /// What any value counts for against the limit on memory.
    pub const OWN_BYTES: u64 = 48;

    pub fn failed(span: Span) -> Self {
        ValueKind::Failed.at(span)
    }

    pub fn is_failed(&self) -> bool {
        matches!(self.kind, ValueKind::Failed)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, ValueKind::Null)
    }

    /// Whether this or any part of it failed.
    pub fn has_failure(&self) -> bool {
        match &self.kind {
            ValueKind::List(list) => list.has_failure,
            ValueKind::Map(map) => map.has_failure,
            _ => self.is_failed(),
        }
    }

    pub fn bytes(&self) -> u64 {
        match &self.kind {
            ValueKind::Text(text) => Self::OWN_BYTES + text.len() as u64,
            ValueKind::List(list) => list.bytes,
            ValueKind::Map(map) => map.bytes,
            _ => Self::OWN_BYTES,
        }
    }

    pub fn depth(&self) -> usize {
        match &self.kind {
            ValueKind::List(list) => list.depth,
            ValueKind::Map(map) => map.depth,
            _ => 0,
        }
    }

    pub fn as_text(&self) -> Option<&Text> {
        if let ValueKind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        if let ValueKind::List(list) = &self.kind { Some(&list.content) } else { None }
    }

    pub fn as_map(&self) -> Option<&Entries> {
        if let ValueKind::Map(map) = &self.kind { Some(&map.content) } else { None }
    }

    pub fn as_number(&self) -> Option<f64> {
        match self.kind {
            ValueKind::Int(number) => Some(number as f64),
            ValueKind::Float(number, _) => Some(number),
            _ => None,
        }
    }

    /// An integer, or the bytes, seconds or thousandths of a core of a quantity.
    pub fn as_amount(&self) -> Option<u64> {
        match self.kind {
            ValueKind::Int(number) => u64::try_from(number).ok(),
            ValueKind::Size(bytes, _) => Some(bytes),
            ValueKind::Duration(milliseconds, _) => Some(units::whole_seconds(milliseconds)),
            _ => None,
        }
    }

    pub fn as_seconds(&self) -> Option<f64> {
        if let ValueKind::Duration(milliseconds, _) = self.kind { Some(milliseconds as f64 / 1e3) } else { None }
    }

    pub fn as_flag(&self) -> Option<bool> {
        if let ValueKind::Bool(flag) = self.kind { Some(flag) } else { None }
    }

    pub fn as_topology(&self) -> Option<Topology> {
        if let ValueKind::Topology(topology) = self.kind { Some(topology) } else { None }
    }

    /// The items of a list; none of anything else.
    pub fn items(&self) -> &[Self] {
        self.as_list().unwrap_or_default()
    }

    /// The entries of a map; none of anything else.
    pub fn entries(&self) -> indexmap::map::Iter<'_, Text, Entry> {
        self.as_map().map(Entries::iter).unwrap_or_default()
    }

    /// The value at a dotted path of map keys, unless it is null.
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split_terminator('.').try_fold(self, |value, key| value.get(key))
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        Some(&self.as_map()?.get(key)?.value).filter(|value| !value.is_null())
    }

    pub fn spanned<T>(&self, value: T) -> Spanned<T> {
        Spanned::new(value, self.span)
    }

    /// A scalar as it appears in a string.
    pub fn scalar_text(&self) -> Option<Text> {
        Some(match &self.kind {
            ValueKind::Text(text) => text.clone(),
            ValueKind::Bool(flag) => text!("{flag}"),
            ValueKind::Int(number) => text!("{number}"),
            ValueKind::Float(_, Some(written))
            | ValueKind::Size(_, Some(written))
            | ValueKind::Duration(_, Some(written)) => Text::new(written),
            ValueKind::Float(number, None) => text!("{number:?}"),
            ValueKind::Size(bytes, None) => units::size_text(*bytes),
            ValueKind::Duration(milliseconds, None) => units::duration_text(units::whole_seconds(*milliseconds)),
            ValueKind::Topology(topology) => text!("{topology}"),
            _ => return None,
        })
    }

    pub fn spanned_text(&self) -> Option<Spanned<Text>> {
        Some(self.spanned(self.scalar_text()?))
    }

    /// The string at a dotted path.
    pub fn text_at(&self, path: &str) -> Option<&Text> {
        self.at(path)?.as_text()
    }

    /// The items of the list at a dotted path; none if there is no list.
    pub fn items_at(&self, path: &str) -> &[Self] {
        self.at(path).map_or(&[], Self::items)
    }

    /// The type with its article, for messages.
    pub fn type_name(&self) -> &'static str {
        match self.kind {
            ValueKind::Failed => "an unknown value",
            ValueKind::Null => "null",
            ValueKind::Bool(_) => "a boolean",
            ValueKind::Int(_) => "an integer",
            ValueKind::Float(..) => "a float",
            ValueKind::Size(..) => "a size",
            ValueKind::Duration(..) => "a duration",
            ValueKind::Text(_) => "a string",
            ValueKind::Topology(_) => "a topology",
            ValueKind::List(_) => "a list",
            ValueKind::Map(_) => "a map",
            ValueKind::Reference(_) => "a reference",
        }
    }

    /// "the string `often`", "a list".
    pub fn describe(&self) -> String {
        match (self.scalar_text(), self.type_name().split_once(' ')) {
            (Some(text), Some((_, noun))) => format!("the {noun} {}", shown(&text)),
            _ => self.type_name().into(),
        }
    }

    /// As JSON would hold it. The error is a part that has no such form.
    pub fn to_data(&self) -> Result<Data, &Self> {
        Ok(match &self.kind {
            ValueKind::Null => Data::Null,
            ValueKind::Bool(flag) => Data::Bool(*flag),
            ValueKind::Int(number) => Data::Int(*number),
            ValueKind::Float(number, _) => Data::Float(*number),
            ValueKind::Size(bytes, _) => Data::Text(units::size_text(*bytes)),
            ValueKind::List(list) => Data::List(list.content.iter().map(Self::to_data).collect::<Result<_, _>>()?),
            ValueKind::Map(map) => {
                let entries = map.content.iter().map(|(key, entry)| Ok((key.clone(), entry.value.to_data()?)));
                Data::Map(entries.collect::<Result<_, &Self>>()?)
            }
            _ => Data::Text(self.scalar_text().ok_or(self)?),
        })
    }

    /// The language's `==`.
    pub fn equals(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (ValueKind::Null, ValueKind::Null) => true,
            (ValueKind::Bool(a), ValueKind::Bool(b)) => a == b,
            (ValueKind::Int(a), ValueKind::Int(b)) => a == b,
            (ValueKind::Size(a, _), ValueKind::Size(b, _)) | (ValueKind::Duration(a, _), ValueKind::Duration(b, _)) => {
                a == b
            }
            (ValueKind::Text(a), ValueKind::Text(b)) => a == b,
            (ValueKind::Topology(a), ValueKind::Topology(b)) => a == b,
            (ValueKind::Reference(a), ValueKind::Reference(b)) => a == b,
            (ValueKind::Topology(topology), ValueKind::Text(text))
            | (ValueKind::Text(text), ValueKind::Topology(topology)) => Topology::parse(text) == Some(*topology),
            (ValueKind::List(a), ValueKind::List(b)) => {
                a.content.len() == b.content.len() && a.content.iter().zip(&b.content).all(|(a, b)| a.equals(b))
            }
            (ValueKind::Map(a), ValueKind::Map(b)) => {
                let is_in_b = |(key, entry): (&Text, &Entry)| {
                    b.content.get(key).is_some_and(|other| entry.value.equals(&other.value))
                };
                a.content.len() == b.content.len() && a.content.iter().all(is_in_b)
            }
            _ => self.as_number().is_some() && self.as_number() == other.as_number(),
        }
    }
}

impl From<&Data> for Value {
    /// It has no place.
    fn from(data: &Data) -> Self {
        let entry = |(key, part): &(Text, Data)| (key.clone(), Entry { key: Span::NOWHERE, value: part.into() });
        let kind = match data {
            Data::Null => ValueKind::Null,
            Data::Bool(flag) => ValueKind::Bool(*flag),
            Data::Int(number) => ValueKind::Int(*number),
            Data::Float(number) => ValueKind::Float(*number, None),
            Data::Text(text) => ValueKind::Text(text.clone()),
            Data::List(items) => ValueKind::list(items.iter().map(Self::from).collect()),
            Data::Map(entries) => ValueKind::map(entries.iter().map(entry).collect()),
        };
        kind.at(Span::NOWHERE)
    }
}
