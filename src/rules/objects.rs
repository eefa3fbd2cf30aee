//! The other objects that a rule can look up: those of the same YAML, and the companions in its folder.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::data::Data;
use crate::base::text::Text;
use crate::base::value::Value;
use crate::kinds;

#[derive(Default)]
pub struct Objects<'o> {
    all: &'o [Value],
    by_kind_and_name: FxHashMap<(Text, Text), Vec<&'o Value>>,
    /// The most replicas that the autoscalers allow, by the kind and name of what they scale.
    scaled: FxHashMap<(Text, Text), u64>,
    /// Those of the other files in the folder.
    near: Option<&'o Near<'o>>,
    /// The kind and name of those in all files.
    anywhere: Option<&'o FxHashSet<(Text, Text)>>,
    /// They may pass through kustomize before kubectl reads them.
    pub are_kustomized: bool,
}

impl<'o> Objects<'o> {
    pub fn new(all: &'o [Value]) -> Self {
        let mut objects = Self { all, ..Self::default() };
        for object in all {
            objects.scaled.extend(scaled_by(object));
            if let Some((kind, name)) = object.text_at("kind").zip(object.text_at("metadata.name")) {
                objects.by_kind_and_name.entry((kind.clone(), name.clone())).or_default().push(object);
            }
        }
        objects
    }

    /// The kinds that rules look for beside a workload.
    pub const COMPANIONS: [&'static str; 8] = [
        "Service",
        "LocalQueue",
        "ClusterQueue",
        "ResourceFlavor",
        "PersistentVolumeClaim",
        "ResourceClaimTemplate",
        SCALERS[0],
        SCALERS[1],
    ];

    pub fn among(self, near: &'o Near<'o>, anywhere: &'o FxHashSet<(Text, Text)>) -> Self {
        Self { near: Some(near), anywhere: Some(anywhere), ..self }
    }

    pub fn kustomized(self, are_kustomized: bool) -> Self {
        Self { are_kustomized, ..self }
    }

    /// Whether some folder has such an object, which may or may not be the one that is meant.
    pub fn is_elsewhere(&self, kind: &str, name: &str) -> bool {
        self.anywhere.is_some_and(|all| all.contains(&(kind.into(), name.into())))
    }

    /// The most replicas that an autoscaler among these objects may give one of them.
    pub fn most_replicas(&self, object: &Value) -> Option<u64> {
        let identity = (object.text_at("kind")?.clone(), object.text_at("metadata.name")?.clone());
        self.scaled.get(&identity).copied().or_else(|| self.near?.scaled().get(&identity).copied())
    }

    pub fn all(&self) -> &'o [Value] {
        self.all
    }

    pub fn named(&self, kind: &str, name: &str) -> impl Iterator<Item = &'o Value> + use<'o, '_> {
        let key = (kind.into(), name.into());
        let own = self.by_kind_and_name.get(&key);
        let near = if own.is_none() { self.near.and_then(|near| near.only(&key)) } else { None };
        own.into_iter().flatten().copied().chain(near)
    }

    /// The object of this kind and name that is, or may be, in the namespace of `other`.
    pub fn beside(&self, other: &Value, kind: &str, name: &str) -> Option<&'o Value> {
        let namespace = other.text_at("metadata.namespace");
        self.named(kind, name).find(|object| {
            namespace.zip(object.text_at("metadata.namespace")).is_none_or(|(own, theirs)| own == theirs)
        })
    }
}

const SCALERS: [&str; 2] = ["HorizontalPodAutoscaler", "ScaledObject"];

/// What an autoscaler scales, and to how many replicas at most.
fn scaled_by(object: &Value) -> Option<((Text, Text), u64)> {
    /// KEDA's default.
    const USUAL_MOST: u64 = 100;
    object.text_at("kind").filter(|kind| SCALERS.contains(&kind.as_str()))?;
    let target = object.at("spec.scaleTargetRef")?;
    let kind = target.text_at("kind").cloned().unwrap_or(kinds::for_service(1).object.into());
    let most = object.at("spec.maxReplicas").or(object.at("spec.maxReplicaCount"));
    Some(((kind, target.text_at("name")?.clone()), most.map_or(Some(USUAL_MOST), Value::as_amount)?))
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
    scaled: OnceCell<FxHashMap<(Text, Text), u64>>,
}

impl<'n> Near<'n> {
    pub fn new(sorted: &'n [Neighbour]) -> Self {
        Self { sorted, read: vec![OnceCell::new(); sorted.len()], scaled: OnceCell::new() }
    }

    /// Files of one folder are often variants of each other, and then it is not known which is meant.
    fn only(&self, kind_and_name: &(Text, Text)) -> Option<&Value> {
        let first = self.sorted.partition_point(|object| object.kind_and_name < *kind_and_name);
        let matching = self.sorted[first..].iter().take(2).filter(|object| object.kind_and_name == *kind_and_name);
        (matching.count() == 1).then(|| self.object(first))
    }

    fn scaled(&self) -> &FxHashMap<(Text, Text), u64> {
        self.scaled.get_or_init(|| {
            let scalers =
                (0..self.sorted.len()).filter(|&at| SCALERS.contains(&self.sorted[at].kind_and_name.0.as_str()));
            scalers.filter_map(|at| scaled_by(self.object(at))).collect()
        })
    }

    fn object(&self, position: usize) -> &Value {
        self.read[position].get_or_init(|| {
            let data: Data = serde_json::from_str(&self.sorted[position].json).unwrap_or_default();
            Box::new(Value::from(&data))
        })
    }
}
