//! The other objects that a rule can look up: those of the same YAML, and the companions in its folder.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::data::Data;
use crate::base::text::Text;
use crate::base::value::Value;

#[derive(Default)]
pub struct Objects<'o> {
    all: &'o [Value],
    by_kind_and_name: FxHashMap<(Text, Text), Vec<&'o Value>>,
    /// Those of the other files in the folder.
    near: Option<&'o Near<'o>>,
    /// The kind and name of those in all files.
    anywhere: Option<&'o FxHashSet<(Text, Text)>>,
}

impl<'o> Objects<'o> {
    pub fn new(all: &'o [Value]) -> Self {
        let mut objects = Self { all, ..Self::default() };
        for object in all {
            if let Some((kind, name)) = object.text_at("kind").zip(object.text_at("metadata.name")) {
                objects.by_kind_and_name.entry((kind.clone(), name.clone())).or_default().push(object);
            }
        }
        objects
    }

    /// The kinds that rules look for beside a workload.
    pub const COMPANIONS: [&'static str; 6] =
        ["Service", "LocalQueue", "ClusterQueue", "ResourceFlavor", "PersistentVolumeClaim", "ResourceClaimTemplate"];

    pub fn among(self, near: &'o Near<'o>, anywhere: &'o FxHashSet<(Text, Text)>) -> Self {
        Self { near: Some(near), anywhere: Some(anywhere), ..self }
    }

    /// Whether some folder has such an object, which may or may not be the one that is meant.
    pub fn is_elsewhere(&self, kind: &str, name: &str) -> bool {
        self.anywhere.is_some_and(|all| all.contains(&(kind.into(), name.into())))
    }

    pub fn all(&self) -> &'o [Value] {
        self.all
    }

    pub fn named(&self, kind: &str, name: &str) -> impl Iterator<Item = &'o Value> + use<'o, '_> {
        let key = (kind.into(), name.into());
        let own = self.by_kind_and_name.get(&key);
        let near = self.near.filter(|_| own.is_none()).and_then(|near| near.only(&key));
        own.into_iter().flatten().copied().chain(near)
    }

    /// The object of this kind and name that is, or may be, in the namespace of `other`.
    pub fn beside(&self, other: &Value, kind: &str, name: &str) -> Option<&'o Value> {
        let namespace = other.text_at("metadata.namespace");
        let is_near = |object: &&Value| {
            namespace.zip(object.text_at("metadata.namespace")).is_none_or(|(own, theirs)| own == theirs)
        };
        self.named(kind, name).find(is_near)
    }
}

/// An object of another file. A whole repository's are held at once, so it is kept as text until a rule asks for it.
pub struct Neighbour {
    pub kind_and_name: (Text, Text),
    json: Box<str>,
}

impl Neighbour {
    pub fn of(object: &Value) -> Option<Self> {
        let kind = object.text_at("kind").filter(|kind| Objects::COMPANIONS.contains(&kind.as_str()))?;
        let kind_and_name = (kind.clone(), object.at("metadata.name")?.scalar_text()?);
        Some(Self { kind_and_name, json: serde_json::to_string(&object.to_data().ok()?).ok()?.as_str().into() })
    }
}

/// The companions of one folder, as one thread reads them.
pub struct Near<'n> {
    /// In the order of their kinds and names.
    sorted: &'n [Neighbour],
    read: Vec<OnceCell<Box<Value>>>,
}

impl<'n> Near<'n> {
    pub fn new(sorted: &'n [Neighbour]) -> Self {
        Self { sorted, read: vec![OnceCell::new(); sorted.len()] }
    }

    /// Files of one folder are often variants of each other, and then it is not known which is meant.
    fn only(&self, kind_and_name: &(Text, Text)) -> Option<&Value> {
        let first = self.sorted.partition_point(|object| object.kind_and_name < *kind_and_name);
        let is_match =
            |index: usize| self.sorted.get(index).is_some_and(|object| object.kind_and_name == *kind_and_name);
        let read = || {
            let data: Data = serde_json::from_str(&self.sorted[first].json).unwrap_or_default();
            Box::new(Value::from(&data))
        };
        (is_match(first) && !is_match(first + 1)).then(|| &**self.read[first].get_or_init(read))
    }
}
