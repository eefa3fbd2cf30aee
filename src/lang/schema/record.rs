//! A block once its layers are merged and its values have the types of their fields.

use super::{Applies, BlockSpec, FieldName, Key, List, Map};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::base::value::{Entry, Value};

/// A field that is set.
#[derive(Debug, Clone)]
pub struct Given {
    pub name: FieldName,
    pub key: Span,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub struct Record {
    pub spec: &'static BlockSpec,
    /// For a block that takes no name, its keyword.
    pub name: Spanned<Text>,
    pub fields: Vec<Given>,
    pub blocks: Vec<Record>,
    /// Something that could have set any field failed.
    pub is_partial: bool,
}

impl Record {
    /// The value of a field that is set, and its place.
    pub fn get<T>(&self, key: Key<T>) -> Option<Spanned<T>> {
        let value = self.raw(key)?;
        Some(value.spanned((key.form.read)(value)?))
    }

    pub fn value<T>(&self, key: Key<T>) -> Option<T> {
        (key.form.read)(self.raw(key)?)
    }

    pub fn is_on(&self, key: Key<bool>) -> bool {
        self.value(key) == Some(true)
    }

    /// The place of a flag that is true.
    pub fn span_if_on(&self, key: Key<bool>) -> Option<Span> {
        self.get(key).filter(|flag| flag.value).map(|flag| flag.span)
    }

    /// The field, whether or not its value failed.
    pub fn field(&self, name: impl Into<FieldName>) -> Option<&Given> {
        let name = name.into();
        self.fields.iter().find(|field| field.name == name)
    }

    /// The fields that are set, of those that apply in this way.
    pub fn fields_that(&self, applies: Applies) -> impl Iterator<Item = &Given> {
        let has_it =
            move |given: &&Given| self.spec.field(given.name.0).is_some_and(|field| field.applies.contains(&applies));
        self.fields.iter().filter(has_it)
    }

    /// The value as the language has it. Parts of a list or map may still have failed.
    pub fn raw(&self, name: impl Into<FieldName>) -> Option<&Value> {
        self.field(name).map(|field| &field.value).filter(|value| !value.is_failed())
    }

    pub fn span(&self, name: impl Into<FieldName>) -> Option<Span> {
        self.raw(name).map(|value| value.span)
    }

    /// The place of a field if it is set, or else of the block's name.
    pub fn at(&self, name: impl Into<FieldName>) -> Span {
        self.place(&[name.into()])
    }

    /// The place of the first of these fields that is set, or else of the block's name.
    pub fn place(&self, names: &[FieldName]) -> Span {
        names.iter().find_map(|name| self.span(*name)).unwrap_or(self.name.span)
    }

    /// Whether the field is set, or might have been but for an error.
    pub fn may_have(&self, name: impl Into<FieldName>) -> bool {
        self.is_partial || self.field(name).is_some()
    }

    pub fn has_failure(&self) -> bool {
        self.is_partial
            || self.fields.iter().any(|field| field.value.has_failure())
            || self.blocks.iter().any(Self::has_failure)
    }

    /// Reports a field that is missing, with an example of a value.
    pub fn require(&self, name: impl Into<FieldName>, example: &str, report: &Reporter) {
        let name = name.into();
        if !self.may_have(name) {
            let message = format!("this {} has no `{name}`", self.spec.keyword);
            report.push(
                Diagnostic::new(Code::MissingField, self.name.span, message).help(format!("add `{name} = {example}`")),
            );
        }
    }

    pub fn items(&self, key: Key<List>) -> &[Value] {
        self.raw(key).map_or(&[], Value::items)
    }

    pub fn texts_at(&self, key: Key<List>) -> impl Iterator<Item = Spanned<Text>> + use<'_> {
        self.items(key).iter().filter_map(|item| Some(item.spanned(item.as_text()?.clone())))
    }

    pub fn texts(&self, key: Key<List>) -> Vec<Text> {
        self.texts_at(key).map(|text| text.value).collect()
    }

    pub fn amounts(&self, key: Key<List>) -> Vec<u64> {
        self.items(key).iter().filter_map(Value::as_amount).collect()
    }

    /// The entries of a map that did not fail, null ones included.
    pub fn entries(&self, key: Key<Map>) -> impl Iterator<Item = (&Text, &Entry)> + use<'_> {
        self.raw(key).map(Value::entries).unwrap_or_default().filter(|(_, entry)| !entry.value.is_failed())
    }

    /// A map of strings, without its null entries.
    pub fn text_map(&self, key: Key<Map>) -> Vec<(Text, Text)> {
        self.entries(key).filter_map(|(key, entry)| Some((key.clone(), entry.value.as_text()?.clone()))).collect()
    }

    pub fn is(&self, spec: &BlockSpec) -> bool {
        self.spec.keyword == spec.keyword
    }

    pub fn blocks(&self, spec: &'static BlockSpec) -> impl Iterator<Item = &Self> + Clone {
        self.blocks.iter().filter(move |block| block.is(spec))
    }

    pub fn block(&self, spec: &'static BlockSpec) -> Option<&Self> {
        self.blocks(spec).next()
    }
}
