//! Plain JSON-shaped data that keeps the order of its keys: the free-form parts of a manifest.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::base::text::{Text, text};

#[derive(Debug, Clone, PartialEq, Default)]
pub enum Data {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Text),
    List(Vec<Data>),
    Map(Vec<(Text, Data)>),
}

/// A [`Data::Map`] without the entries whose value is null or an empty collection.
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::base::data::Data::sparse_map([$(($key, $crate::base::data::Data::from($value))),*])
    };
}
pub(crate) use map;

/// What a template looks into. It keeps every key, with null for what is empty, since a missing one is an error there.
macro_rules! variables {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::base::data::Data::full_map([$(($key, $crate::base::data::Data::from($value))),*])
    };
}
pub(crate) use variables;

impl Data {
    pub fn sparse_map(entries: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        let kept = entries.into_iter().filter(|(_, value)| !value.is_empty());
        Self::Map(kept.map(|(key, value)| (Text::new_static(key), value)).collect())
    }

    pub fn full_map(entries: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key, if value.is_empty() { Self::Null } else { value }));
        Self::Map(entries.map(|(key, value)| (Text::new_static(key), value)).collect())
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::List(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            _ => false,
        }
    }

    /// The value of a key; null if there is none.
    pub fn get(&self, key: &str) -> &Self {
        self.entries().iter().find(|(name, _)| name == key).map_or(&Self::Null, |(_, value)| value)
    }

    /// The value at a dotted path of keys and list positions; null if there is none.
    pub fn at(&self, path: &str) -> &Self {
        path.split_terminator('.').fold(self, |data, step| match (data, step.parse::<usize>()) {
            (Self::List(items), Ok(index)) => items.get(index).unwrap_or(&Self::Null),
            _ => data.get(step),
        })
    }

    pub fn at_mut(&mut self, path: &str) -> Option<&mut Self> {
        path.split_terminator('.').try_fold(self, |data, step| match data {
            Self::List(items) => items.get_mut(step.parse::<usize>().ok()?),
            Self::Map(entries) => entries.iter_mut().find(|(name, _)| name == step).map(|(_, value)| value),
            _ => None,
        })
    }

    /// Sets a key, first making this a map if it is none.
    pub fn set(&mut self, key: &str, value: impl Into<Self>) {
        match self {
            Self::Map(entries) => upsert(entries, key.into(), value.into()),
            _ => *self = Self::Map(vec![(key.into(), value.into())]),
        }
    }

    pub fn remove(&mut self, key: &str) -> Self {
        let Self::Map(entries) = self else { return Self::Null };
        entries.iter().position(|(name, _)| name == key).map_or(Self::Null, |at| entries.remove(at).1)
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn entries(&self) -> &[(Text, Self)] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// A count, written as a number or as text.
    pub fn count(&self) -> Option<u64> {
        match self {
            Self::Int(number) => u64::try_from(*number).ok(),
            Self::Float(number) if number.fract() == 0.0 && *number >= 0.0 => Some(*number as u64),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    /// Any scalar as text.
    pub fn scalar(&self) -> Option<Text> {
        match self {
            Self::Bool(flag) => Some(text!("{flag}")),
            Self::Int(number) => Some(text!("{number}")),
            Self::Float(number) => Some(text!("{number}")),
            Self::Text(text) => Some(text.clone()),
            _ => None,
        }
    }

    pub fn from_pairs<V: Clone + Into<Self>>(pairs: &[(Text, V)]) -> Self {
        Self::Map(pairs.iter().map(|(key, value)| (key.clone(), value.clone().into())).collect())
    }

    /// Indented JSON with a final line end.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("keys are strings") + "\n"
    }
}

/// Sets a key in an ordered list of pairs, keeping its place if it has one.
pub fn upsert<V>(pairs: &mut Vec<(Text, V)>, key: Text, value: V) {
    match pairs.iter_mut().find(|(name, _)| *name == key) {
        Some(pair) => pair.1 = value,
        None => pairs.push((key, value)),
    }
}

pub fn upsert_all<V: Clone>(pairs: &mut Vec<(Text, V)>, more: &[(Text, V)]) {
    for (key, value) in more {
        upsert(pairs, key.clone(), value.clone());
    }
}

/// Sets, or with `None` removes, some distinct keys. Only the pairs that were there before need to be searched.
pub fn override_all<V>(pairs: &mut Vec<(Text, V)>, changes: impl IntoIterator<Item = (Text, Option<V>)>) {
    let mut added = Vec::new();
    for (key, change) in changes {
        match (pairs.iter().position(|(name, _)| *name == key), change) {
            (Some(at), Some(value)) => pairs[at].1 = value,
            (Some(at), None) => drop(pairs.remove(at)),
            (None, value) => added.extend(value.map(|value| (key, value))),
        }
    }
    pairs.append(&mut added);
}

/// The same, but what is set goes to the end.
pub fn override_last<V: Clone>(pairs: &mut Vec<(Text, V)>, changes: &[(Text, Option<V>)]) {
    pairs.retain(|(key, _)| lookup(changes, key).is_none());
    pairs.extend(changes.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?))));
}

pub fn lookup<'p, V>(pairs: &'p [(Text, V)], key: &str) -> Option<&'p V> {
    pairs.iter().find(|(name, _)| name == key).map(|(_, value)| value)
}

macro_rules! conversions {
    ($($source:ty => |$value:ident| $data:expr,)*) => {$(
        impl From<$source> for Data {
            fn from($value: $source) -> Self {
                $data
            }
        }
    )*};
}

conversions! {
    bool => |flag| Self::Bool(flag),
    i32 => |number| Self::Int(number.into()),
    u64 => |number| i64::try_from(number).map_or(Self::Float(number as f64), Self::Int),
    f64 => |number| Self::Float(number),
    &str => |text| Self::Text(text.into()),
    String => |text| Self::Text(text.into()),
    Text => |text| Self::Text(text),
    &Text => |text| Self::Text(text.clone()),
}

impl<T: Into<Self>> From<Option<T>> for Data {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Self>> From<Vec<T>> for Data {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Self>> FromIterator<T> for Data {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(number) => serializer.serialize_i64(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DataVisitor)
    }
}

struct DataVisitor;

impl<'de> de::Visitor<'de> for DataVisitor {
    type Value = Data;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Data, E> {
        Ok(Data::Null)
    }

    fn visit_none<E>(self) -> Result<Data, E> {
        Ok(Data::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Data, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Data, E> {
        Ok(Data::Int(number))
    }

    /// An id too long for an `i64` keeps its digits as text.
    fn visit_u64<E>(self, number: u64) -> Result<Data, E> {
        Ok(i64::try_from(number).map_or_else(|_| Data::Text(text!("{number}")), Data::Int))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Data, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Data, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Data, A::Error> {
        std::iter::from_fn(|| items.next_element::<Data>().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Data, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Data::Map)
    }
}
