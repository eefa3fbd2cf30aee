//! Blocks, fields, types and docs. One [`Schema`] drives checking, completion, hover and the reference page.

mod coerce;
mod key;
mod read;
mod record;
mod vocabulary;

use crate::base::text::{nearest, or_list};

pub(crate) use key::keys;
pub use key::{FieldName, Form, INT32, Key, List, Map};
pub use read::{Reader, Wanted};
pub use record::{Given, Record};
pub use vocabulary::check_vocabulary;

#[derive(Debug)]
pub struct BlockSpec {
    pub keyword: &'static str,
    /// What its name is, if it takes one.
    pub name: Option<&'static str>,
    pub doc: &'static str,
    pub fields: &'static [&'static [FieldSpec]],
    pub blocks: &'static [&'static BlockSpec],
    /// Ways of saying one thing: setting one field of such a list drops the inherited others.
    pub alternatives: &'static [&'static [FieldName]],
    /// It lies on top of the block that holds it, and is read by [`Reader::heirs`].
    pub inherits: bool,
    /// The help for an unknown field that is near to no known one.
    pub otherwise: Option<&'static str>,
}

#[derive(Debug, Clone, Copy)]
pub struct FieldSpec {
    pub name: &'static str,
    pub ty: Type,
    pub doc: &'static str,
    pub applies: &'static [Applies],
}

/// What narrows the use of a field.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Applies {
    OnKubernetes,
    OnSlurm,
    /// All roles of a job share it.
    ToWholeJob,
    /// It decides the hardware or the cluster, so it is read before them.
    ToPlacement,
    /// It means nothing without an engine, or at least a model to check.
    ToModel,
}

#[derive(Debug, Clone, Copy)]
pub enum Type {
    Text,
    Bool,
    /// With its least and greatest value.
    Int(u64, u64),
    /// Any number that is not negative.
    Number,
    Size,
    Duration,
    Cpu,
    Topology,
    Choice(fn() -> Vec<&'static str>),
    /// An integer, or "auto".
    Replicas,
    /// A string or a list of strings, kept as it is.
    Command,
    /// A list, of which one item may also stand alone.
    OneOrMore(&'static Type),
    List(&'static Type),
    Map(&'static Type),
    /// A string, or any other scalar as a string.
    Scalar,
    /// A scalar or a reference.
    Variable,
    Reference,
    /// A count or a size, as Kubernetes writes it.
    Quantity,
    /// Checked by the code that reads it.
    Any,
}

impl Type {
    pub fn describe(self) -> String {
        match self {
            Self::Text | Self::Scalar => "a string".into(),
            Self::Bool => "true or false".into(),
            Self::Int(..) => "an integer".into(),
            Self::Number => "a number".into(),
            Self::Size => "a size".into(),
            Self::Duration => "a duration".into(),
            Self::Cpu => "a number of cores".into(),
            Self::Topology => "a topology".into(),
            Self::Choice(choices) => or_list(choices().iter().map(|choice| format!("\"{choice}\""))),
            Self::Replicas => "an integer or \"auto\"".into(),
            Self::Command => "a string or a list".into(),
            Self::OneOrMore(item) => format!("{} or a list", item.describe()),
            Self::List(_) => "a list".into(),
            Self::Map(_) => "a map".into(),
            Self::Variable => "a string, secret(…), config_map(…) or pod_field(…)".into(),
            Self::Reference => "secret(…) or config_map(…)".into(),
            Self::Quantity => "a count or a size".into(),
            Self::Any => "any value".into(),
        }
    }
}

impl BlockSpec {
    pub const EMPTY: Self = Self {
        keyword: "",
        name: None,
        doc: "",
        fields: &[],
        blocks: &[],
        alternatives: &[],
        inherits: false,
        otherwise: None,
    };

    pub fn is_template(&self) -> bool {
        self.keyword == "template"
    }

    /// Its own fields. A template has none: it may hold those of any block.
    pub fn own_fields(&self) -> impl Iterator<Item = &'static FieldSpec> + Clone + use<> {
        (if self.is_template() { &[] } else { self.fields }).iter().copied().flatten()
    }

    pub fn field(&self, name: &str) -> Option<&'static FieldSpec> {
        self.fields.iter().find_map(|table| table.iter().find(|field| field.name == name))
    }

    pub fn names_that(&self, applies: Applies) -> Vec<FieldName> {
        self.own_fields().filter(|field| field.applies.contains(&applies)).map(|field| FieldName(field.name)).collect()
    }

    pub fn block(&self, keyword: &str) -> Option<&'static BlockSpec> {
        self.blocks.iter().find(|spec| spec.keyword == keyword).copied()
    }

    fn has(&self, name: &str) -> bool {
        self.field(name).is_some() || self.block(name).is_some()
    }
}

/// All that a file may hold.
pub struct Schema {
    workloads: Vec<&'static BlockSpec>,
    pub top_level: Vec<&'static BlockSpec>,
    /// Every block, inner ones included, each once.
    pub all: Vec<&'static BlockSpec>,
    template: &'static BlockSpec,
    /// Other tools' names for a field, with ours.
    synonyms: &'static [(&'static str, &'static str)],
}

impl Schema {
    /// It is made once in a process, so it leaks what it needs to.
    pub fn new(
        workloads: &[&'static BlockSpec],
        tables: &[&'static BlockSpec],
        synonyms: &'static [(&'static str, &'static str)],
    ) -> Self {
        let mut all = [workloads, tables].concat();
        let outer = all.len();
        let mut next = 0;
        while let Some(spec) = all.get(next).copied() {
            for inner in spec.blocks {
                if !all.iter().any(|known| std::ptr::eq(*known, *inner)) {
                    all.push(inner);
                }
            }
            next += 1;
        }
        let template: &'static BlockSpec = Box::leak(Box::new(BlockSpec {
            keyword: "template",
            name: Some("name"),
            doc: "Fields and inner blocks for other blocks to extend. It emits nothing itself.",
            fields: all.iter().flat_map(|spec| spec.fields).copied().collect::<Vec<_>>().leak(),
            blocks: all[..outer].iter().flat_map(|spec| spec.blocks).copied().collect::<Vec<_>>().leak(),
            otherwise: workloads.iter().find_map(|spec| spec.otherwise),
            ..BlockSpec::EMPTY
        }));
        all.insert(workloads.len(), template);
        Self { workloads: workloads.to_vec(), top_level: all[..=outer].to_vec(), all, template, synonyms }
    }

    /// The block that this keyword starts inside another, or with `None` at the top level.
    pub fn block(&self, within: Option<&BlockSpec>, keyword: &str) -> Option<&'static BlockSpec> {
        let blocks = within.map_or(&self.top_level[..], |outer| outer.blocks);
        blocks.iter().find(|spec| spec.keyword == keyword).copied()
    }

    /// The fields and inner blocks worth offering in a block. For a template, those of workloads.
    pub fn offered(&self, spec: &'static BlockSpec) -> (Vec<&'static FieldSpec>, Vec<&'static BlockSpec>) {
        let holders = if spec.is_template() { &self.workloads[..] } else { &[spec] };
        let mut fields = Vec::new();
        let mut blocks = Vec::new();
        for (index, holder) in holders.iter().enumerate() {
            let is_new = |name: &str| !holders[..index].iter().any(|earlier| earlier.has(name));
            fields.extend(holder.own_fields().filter(|field| is_new(field.name)));
            blocks.extend(holder.blocks.iter().filter(|block| is_new(block.keyword)));
        }
        (fields, blocks)
    }

    /// What an unknown name in a block was probably meant to be.
    fn meant_by(&self, spec: &'static BlockSpec, name: &str) -> Option<&'static str> {
        let (fields, blocks) = self.offered(spec);
        let names = || fields.iter().map(|field| field.name).chain(blocks.iter().map(|block| block.keyword));
        let synonym =
            self.synonyms.iter().find(|(theirs, ours)| *theirs == name && names().any(|known| known == *ours));
        synonym.map(|(_, ours)| *ours).or_else(|| nearest(name, names()))
    }
}
