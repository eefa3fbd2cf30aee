//! A pod. The one that rules judge is the one that is written out, and YAML is read into the same type.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Claim, Container, Mount, Patch, Stage};
use crate::base::choice::choices;
use crate::base::data::Data;
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::base::value::Entry;

pub type Pairs = Vec<(Text, Text)>;

/// Entries that are set, or with `None` removed from what accelc would write.
pub type Overrides = Vec<(Text, Option<Text>)>;

/// An entry of a map, with the places of its key and its value.
#[derive(Debug, Clone)]
pub struct Pair {
    pub key: Spanned<Text>,
    pub value: Spanned<Text>,
}

impl Pair {
    /// One that accelc writes because of what stands at `span`.
    pub fn at(key: impl Into<Text>, value: impl Into<Text>, span: Span) -> Self {
        Self { key: Spanned::new(key.into(), span), value: Spanned::new(value.into(), span) }
    }

    pub fn new(key: impl Into<Text>, value: impl Into<Text>) -> Self {
        Self::at(key, value, Span::NOWHERE)
    }

    /// `None` unless the entry holds a scalar.
    pub fn of((key, entry): (&Text, &Entry)) -> Option<Self> {
        Some(Self { key: Spanned::new(key.clone(), entry.key), value: entry.value.spanned_text()? })
    }

    pub fn find<'p>(pairs: &'p [Self], key: &str) -> Option<&'p Self> {
        pairs.iter().find(|pair| pair.key.value == key)
    }

    /// Sets it in a list, where its key keeps its position if it has one.
    pub fn put_in(self, pairs: &mut Vec<Self>) {
        match pairs.iter_mut().find(|pair| pair.key.value == self.key.value) {
            Some(pair) => *pair = self,
            None => pairs.push(self),
        }
    }

    /// Sets the user's entries in a list, and removes those that are null.
    pub fn override_all<'v>(pairs: &mut Vec<Self>, entries: impl Iterator<Item = (&'v Text, &'v Entry)>) {
        // The user's keys are distinct, so only those that were there before need to be searched.
        let mut added = Vec::new();
        for entry in entries {
            match (pairs.iter().position(|pair| pair.key.value == *entry.0), Self::of(entry)) {
                (Some(at), Some(pair)) => pairs[at] = pair,
                (Some(at), None) => drop(pairs.remove(at)),
                (None, pair) => added.extend(pair),
            }
        }
        pairs.append(&mut added);
    }

    pub fn plain(&self) -> (Text, Text) {
        (self.key.value.clone(), self.value.value.clone())
    }

    pub fn to_data(pairs: &[Self]) -> Data {
        Data::Map(pairs.iter().map(|pair| (pair.key.value.clone(), Data::from(&pair.value.value))).collect())
    }
}

/// For finding many keys among some pairs.
#[derive(Clone)]
pub enum PairIndex<'p> {
    /// Too few to repay a table.
    Few(&'p [Pair]),
    Many(FxHashMap<&'p str, &'p Pair>),
}

impl<'p> PairIndex<'p> {
    pub fn of(pairs: &'p [Pair]) -> Self {
        if pairs.len() <= 16 {
            return Self::Few(pairs);
        }
        Self::Many(pairs.iter().rev().map(|pair| (pair.key.as_str(), pair)).collect())
    }

    pub fn find(&self, key: &str) -> Option<&'p Pair> {
        match self {
            Self::Few(pairs) => Pair::find(pairs, key),
            Self::Many(by_key) => by_key.get(key).copied(),
        }
    }
}

choices! { pub enum Relation { In = "In", NotIn = "NotIn", Exists = "Exists", DoesNotExist = "DoesNotExist" } }

/// What a node's label must be.
#[derive(Debug, Clone)]
pub struct Requirement {
    pub key: Spanned<Text>,
    pub relation: Relation,
    pub values: Vec<Spanned<Text>>,
}

impl Requirement {
    /// One of accelc's own.
    pub fn new(key: Text, relation: Relation, values: Vec<Text>) -> Self {
        Self { key: Spanned::nowhere(key), relation, values: values.into_iter().map(Spanned::nowhere).collect() }
    }

    /// `value` is that of a node's label, if it has it.
    pub fn allows(&self, value: Option<&Text>) -> bool {
        let is_listed = self.values.iter().any(|listed| Some(&listed.value) == value);
        match self.relation {
            Relation::In => is_listed,
            Relation::NotIn => !is_listed,
            Relation::Exists => value.is_some(),
            Relation::DoesNotExist => value.is_none(),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Pod {
    pub labels: Vec<Pair>,
    pub annotations: Pairs,
    pub node_selector: Vec<Pair>,
    /// Alternatives, of which a node must meet one. There may be none.
    pub terms: Vec<Vec<Requirement>>,
    pub tolerations: Vec<Data>,
    /// Init containers and sidecars, in the order in which they start.
    pub helpers: Vec<Container>,
    /// One from .accel has exactly one.
    pub containers: Vec<Container>,
    /// What every container mounts. Each may have more of its own.
    pub mounts: Vec<Mount>,
    /// Paths and contents, which every container sees too.
    pub files: Vec<Pair>,
    pub subdomain: Option<Spanned<Text>>,
    /// The terms of its required affinity to other pods, and of its required anti-affinity.
    pub together: Vec<Data>,
    pub apart: Vec<Data>,
    /// A label whose nodes, of each value, it shares with no pod of another Job or LeaderWorkerSet.
    pub alone_in: Option<&'static str>,
    /// Those of the pod as a whole, which stand in for the sum of its containers'.
    pub requests: Vec<Pair>,
    pub claims: Vec<Claim>,
    pub settings: PodSettings,
    pub patch: Option<Arc<Patch>>,
}

/// What only passes through accelc.
#[derive(Debug, Clone, Default)]
pub struct PodSettings {
    pub restart_policy: Option<&'static str>,
    pub deadline: Option<u64>,
    pub grace: Option<u64>,
    pub hides_service_links: bool,
    /// Its words are escaped only where they must be.
    pub is_as_written: bool,
    pub service_account: Option<Text>,
    pub priority: Option<Text>,
    pub scheduler: Option<Text>,
    pub host_network: bool,
    pub host_ipc: bool,
    pub pull_secrets: Vec<Text>,
    /// The place of the field that asks for Pod Security's level `restricted`.
    pub restricted: Option<Span>,
    pub run_as: Option<Spanned<u64>>,
    pub groups: Vec<u64>,
    pub mounts_token: Option<bool>,
}

impl Pod {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> + Clone {
        self.containers.iter().chain(&self.helpers)
    }

    /// The containers that run for as long as the pod does.
    pub fn running(&self) -> impl Iterator<Item = &Container> + Clone {
        self.all_containers().filter(|container| container.stage != Stage::Init)
    }

    pub fn mounts_of<'p>(&'p self, container: &'p Container) -> impl Iterator<Item = &'p Mount> {
        // For one path, the container's own wins.
        let is_seen = |shared: &&Mount| !container.mounts.iter().any(|own| own.is_at(&shared.path));
        self.mounts.iter().filter(is_seen).chain(&container.mounts)
    }

    /// The values that it accepts for a node label, from its selector and its required affinity.
    pub fn accepted<'p>(&'p self, key: &'p str) -> impl Iterator<Item = &'p Spanned<Text>> {
        let rules =
            self.terms.iter().flatten().filter(move |rule| rule.key.value == key && rule.relation == Relation::In);
        Pair::find(&self.node_selector, key)
            .map(|pair| &pair.value)
            .into_iter()
            .chain(rules.flat_map(|rule| &rule.values))
    }

    /// Adds a requirement that every node must meet.
    pub fn require(&mut self, requirement: &Requirement) {
        if self.terms.is_empty() {
            self.terms.push(Vec::new());
        }
        for term in &mut self.terms {
            term.push(requirement.clone());
        }
    }

    pub fn tolerates(&self, taint: &Data) -> bool {
        let text = |data: &'_ Data, key: &str| data.get(key).scalar().unwrap_or_default();
        self.tolerations.iter().any(|toleration| {
            let agrees = |key: &str| text(toleration, key).is_empty() || text(toleration, key) == text(taint, key);
            let takes_value =
                text(toleration, "operator") == "Exists" || text(toleration, "value") == text(taint, "value");
            agrees("key") && agrees("effect") && takes_value
        })
    }
}
