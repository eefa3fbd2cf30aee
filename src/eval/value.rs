//! The values of the language. Each knows where it was written.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::data::Data;
use crate::source::{Span, Spanned};
use crate::syntax::ast::Literal;
use crate::text::{Text, shown, text};
use crate::units::{self, Topology};

#[derive(Debug, Clone)]
pub struct Value {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum Kind {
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

/// Something that Kubernetes looks up when the pod starts.
#[derive(Debug, Clone, PartialEq)]
pub enum Reference {
    Secret(Text, Option<Text>),
    ConfigMap(Text, Option<Text>),
    PodField(Text),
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
    fn new(content: T, parts: impl Fn(&T, &mut dyn FnMut(usize, &Value))) -> Rc<Self> {
        let (mut bytes, mut depth, mut has_failure) = (Value::OWN_BYTES, 1, false);
        parts(&content, &mut |key_bytes, part| {
            bytes = bytes.saturating_add(part.bytes()).saturating_add(key_bytes as u64);
            depth = depth.max(part.depth() + 1);
            has_failure |= part.has_failure();
        });
        Rc::new(Self { content, bytes, depth, has_failure })
    }
}

impl Kind {
    pub fn list(items: Vec<Value>) -> Self {
        Self::List(Measured::new(items, |items, visit| items.iter().for_each(|item| visit(0, item))))
    }

    pub fn map(entries: Entries) -> Self {
        Self::Map(Measured::new(entries, |entries, visit| {
            entries.iter().for_each(|(key, entry)| visit(key.len(), &entry.value))
        }))
    }

    pub fn count(number: u64) -> Self {
        Self::Int(i64::try_from(number).unwrap_or(i64::MAX))
    }

    pub fn at(self, span: Span) -> Value {
        Value { kind: self, span }
    }
}

impl From<&Literal> for Kind {
    fn from(literal: &Literal) -> Self {
        match literal {
            Literal::Null => Self::Null,
            Literal::Bool(flag) => Self::Bool(*flag),
            Literal::Int(number) => Self::Int(*number),
            Literal::Float(number, written) => Self::Float(*number, written.clone()),
            Literal::Text(text) => Self::Text(text.clone()),
            Literal::Topology(topology) => Self::Topology(*topology),
            Literal::Size(bytes, written) => Self::Size(*bytes, written.clone()),
            Literal::Duration(seconds, written) => Self::Duration(*seconds, written.clone()),
        }
    }
}

impl Value {
    /// What any value counts for against the limit on memory.
    pub const OWN_BYTES: u64 = 48;

    pub fn failed(span: Span) -> Self {
        Kind::Failed.at(span)
    }

    pub fn is_failed(&self) -> bool {
        matches!(self.kind, Kind::Failed)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    /// Whether this or any part of it failed.
    pub fn has_failure(&self) -> bool {
        match &self.kind {
            Kind::List(list) => list.has_failure,
            Kind::Map(map) => map.has_failure,
            _ => self.is_failed(),
        }
    }

    pub fn bytes(&self) -> u64 {
        match &self.kind {
            Kind::Text(text) => Self::OWN_BYTES + text.len() as u64,
            Kind::List(list) => list.bytes,
            Kind::Map(map) => map.bytes,
            _ => Self::OWN_BYTES,
        }
    }

    pub fn depth(&self) -> usize {
        match &self.kind {
            Kind::List(list) => list.depth,
            Kind::Map(map) => map.depth,
            _ => 0,
        }
    }

    pub fn as_text(&self) -> Option<&Text> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        if let Kind::List(list) = &self.kind { Some(&list.content) } else { None }
    }

    pub fn as_map(&self) -> Option<&Entries> {
        if let Kind::Map(map) = &self.kind { Some(&map.content) } else { None }
    }

    pub fn as_number(&self) -> Option<f64> {
        match self.kind {
            Kind::Int(number) => Some(number as f64),
            Kind::Float(number, _) => Some(number),
            _ => None,
        }
    }

    /// The items of a list; none of anything else.
    pub fn items(&self) -> &[Self] {
        self.as_list().unwrap_or_default()
    }

    /// The entries of a map; none of anything else.
    pub fn entries(&self) -> impl Iterator<Item = (&Text, &Entry)> {
        self.as_map().into_iter().flatten()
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
            Kind::Text(text) => text.clone(),
            Kind::Bool(flag) => text!("{flag}"),
            Kind::Int(number) => text!("{number}"),
            Kind::Float(_, Some(written)) | Kind::Size(_, Some(written)) | Kind::Duration(_, Some(written)) => {
                Text::new(written)
            }
            Kind::Float(number, None) => text!("{number:?}"),
            Kind::Size(bytes, None) => units::size_text(*bytes),
            Kind::Duration(seconds, None) => units::duration_text(*seconds),
            Kind::Topology(topology) => text!("{topology}"),
            _ => return None,
        })
    }

    /// The type with its article, for messages.
    pub fn type_name(&self) -> &'static str {
        match self.kind {
            Kind::Failed => "an unknown value",
            Kind::Null => "null",
            Kind::Bool(_) => "a boolean",
            Kind::Int(_) => "an integer",
            Kind::Float(..) => "a float",
            Kind::Size(..) => "a size",
            Kind::Duration(..) => "a duration",
            Kind::Text(_) => "a string",
            Kind::Topology(_) => "a topology",
            Kind::List(_) => "a list",
            Kind::Map(_) => "a map",
            Kind::Reference(_) => "a reference",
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
            Kind::Null => Data::Null,
            Kind::Bool(flag) => Data::Bool(*flag),
            Kind::Int(number) => Data::Int(*number),
            Kind::Float(number, _) => Data::Float(*number),
            Kind::Size(bytes, _) => Data::Text(units::size_text(*bytes)),
            Kind::List(list) => Data::List(list.content.iter().map(Self::to_data).collect::<Result<_, _>>()?),
            Kind::Map(map) => {
                let entries = map.content.iter().map(|(key, entry)| Ok((key.clone(), entry.value.to_data()?)));
                Data::Map(entries.collect::<Result<_, &Self>>()?)
            }
            _ => Data::Text(self.scalar_text().ok_or(self)?),
        })
    }

    /// The language's `==`.
    pub fn equals(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::Null, Kind::Null) => true,
            (Kind::Bool(a), Kind::Bool(b)) => a == b,
            (Kind::Int(a), Kind::Int(b)) => a == b,
            (Kind::Size(a, _), Kind::Size(b, _)) | (Kind::Duration(a, _), Kind::Duration(b, _)) => a == b,
            (Kind::Text(a), Kind::Text(b)) => a == b,
            (Kind::Topology(a), Kind::Topology(b)) => a == b,
            (Kind::Reference(a), Kind::Reference(b)) => a == b,
            (Kind::Topology(topology), Kind::Text(text)) | (Kind::Text(text), Kind::Topology(topology)) => {
                Topology::parse(text) == Some(*topology)
            }
            (Kind::List(a), Kind::List(b)) => {
                a.content.len() == b.content.len() && a.content.iter().zip(&b.content).all(|(a, b)| a.equals(b))
            }
            (Kind::Map(a), Kind::Map(b)) => {
                let is_in_b = |(key, entry): (&Text, &Entry)| {
                    b.content.get(key).is_some_and(|other| entry.value.equals(&other.value))
                };
                a.content.len() == b.content.len() && a.content.iter().all(is_in_b)
            }
            _ => self.as_number().is_some() && self.as_number() == other.as_number(),
        }
    }
}
