//! A block once its layers are merged and its values have the types of their fields.

use super::BlockSpec;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::base::units::Topology;
use crate::base::value::{Entry, Value, ValueKind};

#[derive(Debug, Clone)]
pub struct Field {
    pub name: &'static str,
    pub key: Span,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub struct Record {
    pub spec: &'static BlockSpec,
    /// For a block that takes no name, its keyword.
    pub name: Spanned<Text>,
    pub fields: Vec<Field>,
    pub blocks: Vec<Record>,
    /// Something that could have set any field failed.
    pub is_partial: bool,
}

impl Record {
    /// The field, whether or not its value failed.
    pub fn field(&self, name: &str) -> Option<&Field> {
        debug_assert!(super::TEMPLATE.field(name).is_some(), "no block has a field `{name}`");
        self.fields.iter().find(|field| field.name == name)
    }

    /// The value of a field that is set. Parts of a list or map may still have failed.
    pub fn value(&self, name: &str) -> Option<&Value> {
        self.field(name).map(|field| &field.value).filter(|value| !value.is_failed())
    }

    pub fn span(&self, name: &str) -> Option<Span> {
        self.value(name).map(|value| value.span)
    }

    /// The place of the first of these fields that is set, or else of the block's name.
    pub fn place(&self, names: &[&str]) -> Span {
        names.iter().find_map(|name| self.span(name)).unwrap_or(self.name.span)
    }

    /// Whether the field is set, or might have been but for an error.
    pub fn may_have(&self, name: &str) -> bool {
        self.is_partial || self.field(name).is_some()
    }

    pub fn has_failure(&self) -> bool {
        self.is_partial
            || self.fields.iter().any(|field| field.value.has_failure())
            || self.blocks.iter().any(Self::has_failure)
    }

    /// Reports a field that is missing, with an example of a value.
    pub fn require(&self, name: &str, example: &str, report: &Reporter) {
        if !self.may_have(name) {
            let message = format!("this {} has no `{name}`", self.spec.keyword);
            report.push(
                Diagnostic::new(Code::MissingField, self.name.span, message).help(format!("add `{name} = {example}`")),
            );
        }
    }

    fn typed<T>(&self, name: &str, extract: impl FnOnce(&Value) -> Option<T>) -> Option<Spanned<T>> {
        let value = self.value(name)?;
        Some(value.spanned(extract(value)?))
    }

    pub fn text_at(&self, name: &str) -> Option<Spanned<Text>> {
        self.typed(name, |value| value.as_text().cloned())
    }

    pub fn text(&self, name: &str) -> Option<Text> {
        self.value(name)?.as_text().cloned()
    }

    /// An integer, or the bytes, seconds or thousandths of a core of a quantity.
    pub fn amount_at(&self, name: &str) -> Option<Spanned<u64>> {
        self.typed(name, amount)
    }

    pub fn amount(&self, name: &str) -> Option<u64> {
        amount(self.value(name)?)
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.value(name)?.as_number()
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        if let ValueKind::Bool(flag) = self.value(name)?.kind { Some(flag) } else { None }
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    pub fn topology_at(&self, name: &str) -> Option<Spanned<Topology>> {
        self.typed(name, |value| if let ValueKind::Topology(topology) = value.kind { Some(topology) } else { None })
    }

    pub fn items(&self, name: &str) -> &[Value] {
        self.value(name).map_or(&[], Value::items)
    }

    pub fn texts_at(&self, name: &str) -> impl Iterator<Item = Spanned<Text>> + use<'_> {
        self.items(name).iter().filter_map(|item| Some(item.spanned(item.as_text()?.clone())))
    }

    pub fn texts(&self, name: &str) -> Vec<Text> {
        self.texts_at(name).map(|text| text.value).collect()
    }

    pub fn amounts(&self, name: &str) -> Vec<u64> {
        self.items(name).iter().filter_map(amount).collect()
    }

    /// The entries of a map that did not fail, null ones included.
    pub fn entries(&self, name: &str) -> impl Iterator<Item = (&Text, &Entry)> + use<'_> {
        self.value(name).into_iter().flat_map(Value::entries).filter(|(_, entry)| !entry.value.is_failed())
    }

    /// A map of strings, without its null entries.
    pub fn text_map(&self, name: &str) -> Vec<(Text, Text)> {
        self.entries(name).filter_map(|(key, entry)| Some((key.clone(), entry.value.as_text()?.clone()))).collect()
    }

    pub fn blocks<'r>(&'r self, keyword: &'r str) -> impl Iterator<Item = &'r Self> {
        self.blocks.iter().filter(move |block| block.spec.keyword == keyword)
    }

    pub fn block(&self, keyword: &str) -> Option<&Self> {
        self.blocks.iter().find(|block| block.spec.keyword == keyword)
    }
}

fn amount(value: &Value) -> Option<u64> {
    match value.kind {
        ValueKind::Int(number) => u64::try_from(number).ok(),
        ValueKind::Size(amount, _) | ValueKind::Duration(amount, _) => Some(amount),
        _ => None,
    }
}
