//! A field as its reader names it. Reading goes through a [`Key`], so a field that nothing reads is dead code.

use std::fmt;

use super::Type;
use crate::base::choice::Named;
use crate::base::text::Text;
use crate::base::units::Topology;
use crate::base::value::Value;

/// The most that Kubernetes can count.
pub const INT32: u64 = i32::MAX as u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FieldName(pub &'static str);

impl fmt::Display for FieldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

pub struct Key<T> {
    pub name: FieldName,
    pub form: Form<T>,
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Key<T> {}

impl<T> From<Key<T>> for FieldName {
    fn from(key: Key<T>) -> Self {
        key.name
    }
}

/// A field's type in the language, and how a value that has passed as that type becomes a `T`.
pub struct Form<T> {
    pub ty: Type,
    pub read: fn(&Value) -> Option<T>,
}

impl<T> Clone for Form<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Form<T> {}

/// Marks a key whose items are read one by one.
pub struct List;

/// Marks a key whose entries are read one by one.
pub struct Map;

impl Form<Text> {
    pub const TEXT: Self = Self { ty: Type::Text, read: |value| value.as_text().cloned() };

    /// One of some words, which is only passed on.
    pub const fn word(words: fn() -> Vec<&'static str>) -> Self {
        Self { ty: Type::Choice(words), ..Self::TEXT }
    }
}

impl Form<u64> {
    pub const COUNT: Self = Self::integer(1, INT32);
    pub const AMOUNT: Self = Self::integer(0, INT32);
    pub const PORT: Self = Self::integer(1, 65_535);
    /// In bytes.
    pub const SIZE: Self = Self { ty: Type::Size, read: Value::as_amount };
    /// In seconds.
    pub const DURATION: Self = Self { ty: Type::Duration, read: Value::as_amount };
    /// In thousandths of a core.
    pub const CORES: Self = Self { ty: Type::Cpu, read: Value::as_amount };

    pub const fn integer(least: u64, most: u64) -> Self {
        Self { ty: Type::Int(least, most), read: Value::as_amount }
    }
}

impl Form<bool> {
    pub const FLAG: Self = Self { ty: Type::Bool, read: Value::as_flag };
}

impl Form<f64> {
    pub const NUMBER: Self = Self { ty: Type::Number, read: Value::as_number };
    /// In seconds, with their fraction.
    pub const LATENCY: Self = Self { ty: Type::Duration, read: Value::as_seconds };
}

impl Form<Topology> {
    pub const TOPOLOGY: Self = Self { ty: Type::Topology, read: Value::as_topology };
}

impl Form<Value> {
    pub const fn raw(ty: Type) -> Self {
        Self { ty, read: |value| Some(value.clone()) }
    }
}

impl<T: Named> Form<T> {
    pub const CHOICE: Self = Self::among(T::names);

    /// Only some of the enum's choices.
    pub const fn among(names: fn() -> Vec<&'static str>) -> Self {
        Self { ty: Type::Choice(names), read: |value| T::named(value.as_text()?) }
    }
}

impl Form<List> {
    pub const TEXTS: Self = Self::list(&Type::Scalar);
    pub const MAPS: Self = Self::list(&Type::Map(&Type::Any));

    pub const fn list(item: &'static Type) -> Self {
        Self { ty: Type::List(item), read: |_| Some(List) }
    }

    pub const fn one_or_more(item: &'static Type) -> Self {
        Self { ty: Type::OneOrMore(item), read: |_| Some(List) }
    }
}

impl Form<Map> {
    pub const TEXT_MAP: Self = Self::map(&Type::Scalar);

    pub const fn map(entry: &'static Type) -> Self {
        Self { ty: Type::Map(entry), read: |_| Some(Map) }
    }
}

/// Declares a [`Key`] for each field, and a table of them for a block. The table does not use the keys. Where a field
/// [`Applies`](super::Applies) follows its description.
macro_rules! keys {
    (
        $visible:vis static $table:ident;
        $($key:ident: $value:ty = $name:literal, $form:expr, $doc:literal $(, $applies:ident)*;)+
    ) => {
        $(
            $visible const $key: $crate::lang::schema::Key<$value> =
                $crate::lang::schema::Key { name: $crate::lang::schema::FieldName($name), form: $form };
        )+
        $visible static $table: &[$crate::lang::schema::FieldSpec] = &[$({
            let form: $crate::lang::schema::Form<$value> = $form;
            let applies = &[$($crate::lang::schema::Applies::$applies),*];
            $crate::lang::schema::FieldSpec { name: $name, ty: form.ty, doc: $doc, applies }
        }),+];
    };
}
pub(crate) use keys;
