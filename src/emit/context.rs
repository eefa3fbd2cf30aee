//! A fragment as its template sees it, which notes the values that the template looks at.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};

use crate::base::data::{Data, lookup};
use crate::base::text::Text;
use crate::plan::Fragment;

/// Where in a fragment something is that `nest` can write. The fields come first, and then the parts of all lists.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Nestable(pub usize);

impl Object for Nestable {}

#[derive(Debug, Clone, Default)]
struct Witness(Arc<AtomicBool>);

impl Witness {
    fn note(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// The variables of one rendering. To name one that is not there is an error.
#[derive(Debug)]
pub struct Fields(Vec<(Text, (Value, Witness))>);

impl Fields {
    pub fn of(fragment: &Fragment) -> Self {
        let mut fields = Vec::new();
        for (index, (name, data)) in fragment.fields.entries().iter().enumerate() {
            let witness = Witness::default();
            let value = match data {
                Data::List(_) | Data::Map(_) => Value::from_object(Tree {
                    data: data.clone(),
                    slot: Some(Nestable(index)),
                    witness: witness.clone(),
                }),
                _ => to_value(data),
            };
            fields.push((name.clone(), (value, witness)));
        }
        let mut slots = (fields.len()..).map(|index| Value::from_object(Nestable(index)));
        for (name, parts) in &fragment.parts {
            fields.push((Text::new_static(name), (slots.by_ref().take(parts.len()).collect(), Witness::default())));
        }
        Self(fields)
    }

    /// Whether the template's output may depend on the value of a field. To test or nest a list or a map is not enough.
    pub fn was_looked_at(&self, index: usize) -> bool {
        let (_, (_, Witness(flag))) = &self.0[index];
        flag.load(Ordering::Relaxed)
    }
}

impl Object for Fields {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (value, witness) = lookup(&self.0, key.as_str()?)?;
        if value.downcast_object_ref::<Tree>().is_none() {
            witness.note();
        }
        Some(value.clone())
    }
}

/// A list or a map, which a template can look into or write whole.
#[derive(Debug)]
pub struct Tree {
    data: Data,
    /// A part of a field has none.
    pub slot: Option<Nestable>,
    witness: Witness,
}

impl Tree {
    pub fn look(&self) -> &Data {
        self.witness.note();
        &self.data
    }
}

fn to_value(data: &Data) -> Value {
    match data {
        Data::Null => Value::from(()),
        Data::Bool(flag) => (*flag).into(),
        Data::Int(number) => (*number).into(),
        Data::Float(number) => (*number).into(),
        Data::Text(text) => text.as_str().into(),
        _ => Value::from_object(Tree { data: data.clone(), slot: None, witness: Witness::default() }),
    }
}

impl Object for Tree {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if matches!(self.data, Data::List(_)) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str() {
            Some(key) => lookup(self.look().entries(), key).map(to_value),
            None => self.look().items().get(key.as_usize()?).map(to_value),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.look() {
            Data::List(items) => Enumerator::Seq(items.len()),
            map => Enumerator::Values(map.entries().iter().map(|(key, _)| key.as_str().into()).collect()),
        }
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !self.data.is_empty()
    }
}
