//! [`Data`] as templates see it.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};

use crate::base::data::Data;
use crate::base::text::Text;
use crate::kube::Patch;
use crate::plan::Fragment;

/// A fragment that is ready to be rendered, alone or where another's template nests it.
#[derive(Debug)]
pub struct Part {
    pub template: Text,
    pub fields: Value,
    pub patch: Option<Arc<Patch>>,
}

impl Object for Part {}

impl From<Fragment> for Part {
    fn from(Fragment { template, fields, parts, patch }: Fragment) -> Self {
        let entries = if let Data::Map(entries) = fields { entries } else { Vec::new() };
        let mut fields = Vec::with_capacity(entries.len() + parts.len());
        fields.extend(entries.into_iter().map(|(name, data)| (name, to_value(data))));
        for (name, parts) in parts.into_iter().filter(|(_, parts)| !parts.is_empty()) {
            let parts = parts.into_iter().map(|part| Value::from_object(Self::from(part)));
            fields.push((Text::new_static(name), parts.collect()));
        }
        Self { template, fields: Value::from_object(Fields(fields)), patch }
    }
}

/// The variables of one rendering. One that is not there is `none`, so a template can simply test it.
#[derive(Debug)]
struct Fields(Vec<(Text, Value)>);

impl Object for Fields {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        Some(crate::base::data::lookup(&self.0, key).cloned().unwrap_or(Value::from(())))
    }
}

/// A list or a map, which a template can look into or write whole.
#[derive(Debug)]
pub struct Tree(pub Data);

fn to_value(data: Data) -> Value {
    match data {
        Data::Null => Value::from(()),
        Data::Bool(flag) => flag.into(),
        Data::Int(number) => number.into(),
        Data::Float(number) => number.into(),
        Data::Text(text) if text.is_heap_allocated() => Arc::<str>::from(text).into(),
        Data::Text(text) => text.as_str().into(),
        collection => Value::from_object(Tree(collection)),
    }
}

impl Object for Tree {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if matches!(self.0, Data::List(_)) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str() {
            Some(key) => Some(to_value(self.0.get(key).clone())),
            None => self.0.items().get(key.as_usize()?).cloned().map(to_value),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &self.0 {
            Data::List(items) => Enumerator::Seq(items.len()),
            map => Enumerator::Values(map.entries().iter().map(|(key, _)| key.as_str().into()).collect()),
        }
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !self.0.is_empty()
    }
}
