//! One table of blocks, fields, types and docs. It drives checking, completion, hover and the reference page.

mod coerce;
mod hardware;
mod lint;
mod read;
mod record;
mod site;
mod workload;

use crate::base::text::or_list;

pub use hardware::{ACCELERATOR, MODEL};
pub use lint::lint;
pub use read::{Wanted, read, roles};
pub use record::{Field, Record};
pub use site::CLUSTER;
pub use workload::{JOB, KINDS, SERVICE, WHOLE_JOB};

#[derive(Debug)]
pub struct BlockSpec {
    pub keyword: &'static str,
    /// What its name is, if it takes one.
    pub name: Option<&'static str>,
    pub doc: &'static str,
    pub fields: &'static [&'static [FieldSpec]],
    pub blocks: &'static [&'static BlockSpec],
}

#[derive(Debug)]
pub struct FieldSpec {
    pub name: &'static str,
    pub ty: Type,
    pub doc: &'static str,
}

const fn field(name: &'static str, ty: Type, doc: &'static str) -> FieldSpec {
    FieldSpec { name, ty, doc }
}

#[derive(Debug, Clone, Copy, PartialEq)]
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
    Choice(&'static [&'static str]),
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

const INT32: u64 = i32::MAX as u64;
const COUNT: Type = Type::Int(1, INT32);
const PORT: Type = Type::Int(1, 65_535);
const TEXTS: Type = Type::List(&Type::Scalar);
const TEXT_MAP: Type = Type::Map(&Type::Scalar);
const TOLERATIONS: Type = Type::List(&Type::Map(&Type::Any));
pub const PLATFORMS: &[&str] = &["gke", "eks", "generic"];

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
            Self::Choice(choices) => or_list(choices.iter().map(|choice| format!("\"{choice}\""))),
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

pub static TEMPLATE: BlockSpec = BlockSpec {
    keyword: "template",
    name: Some("name"),
    doc: "Fields and inner blocks for other blocks to extend. It emits nothing itself.",
    fields: &[],
    blocks: &[],
};

/// The blocks that stand at the top level of a file.
pub static TOP_LEVEL: [&BlockSpec; 6] = [&JOB, &SERVICE, &TEMPLATE, &CLUSTER, &ACCELERATOR, &MODEL];

pub fn top_level(keyword: &str) -> Option<&'static BlockSpec> {
    TOP_LEVEL.iter().find(|spec| spec.keyword == keyword).copied()
}

/// Every block, inner ones included, each once.
pub fn all_blocks() -> Vec<&'static BlockSpec> {
    let mut all: Vec<&'static BlockSpec> = TOP_LEVEL.to_vec();
    let mut next = 0;
    while let Some(spec) = all.get(next).copied() {
        for inner in spec.blocks {
            if !all.iter().any(|known| std::ptr::eq(*known, *inner)) {
                all.push(inner);
            }
        }
        next += 1;
    }
    all
}

impl BlockSpec {
    pub fn is_template(&self) -> bool {
        self.keyword == "template"
    }

    /// Its own fields. A template has none: it may hold those of any block.
    pub fn own_fields(&self) -> impl Iterator<Item = &'static FieldSpec> + Clone + use<> {
        self.fields.iter().copied().flatten()
    }

    pub fn field(&self, name: &str) -> Option<&'static FieldSpec> {
        let own = self.own_fields().find(|field| field.name == name);
        if self.is_template() {
            all_blocks().iter().flat_map(|spec| spec.own_fields()).find(|field| field.name == name)
        } else {
            own
        }
    }

    pub fn block(&self, keyword: &str) -> Option<&'static BlockSpec> {
        let holders = if self.is_template() { &TOP_LEVEL[..] } else { &[] };
        self.blocks
            .iter()
            .chain(holders.iter().flat_map(|spec| spec.blocks))
            .find(|spec| spec.keyword == keyword)
            .copied()
    }

    /// The fields and inner blocks worth offering here. For a template, those of workloads.
    pub fn offered(&'static self) -> (Vec<&'static FieldSpec>, Vec<&'static BlockSpec>) {
        if !self.is_template() {
            return (self.own_fields().collect(), self.blocks.to_vec());
        }
        let (mut fields, mut blocks) = JOB.offered();
        fields.extend(SERVICE.own_fields().filter(|field| JOB.field(field.name).is_none()));
        blocks.extend(SERVICE.blocks.iter().filter(|block| JOB.block(block.keyword).is_none()));
        (fields, blocks)
    }

    /// What an unknown name here was probably meant to be.
    pub fn meant_by(&'static self, name: &str) -> Option<&'static str> {
        const FROM_ELSEWHERE: [(&str, &str); 16] = [
            ("gpus", "chips"),
            ("gpu", "chips"),
            ("tpus", "chips"),
            ("replicas", "nodes"),
            ("workers", "nodes"),
            ("environment", "env"),
            ("workingDir", "workdir"),
            ("imagePullPolicy", "pull_policy"),
            ("imagePullSecrets", "pull_secrets"),
            ("serviceAccountName", "service_account"),
            ("priorityClassName", "priority"),
            ("backoffLimit", "retries"),
            ("activeDeadlineSeconds", "timeout"),
            ("ttlSecondsAfterFinished", "keep"),
            ("volumes", "mount"),
            ("partition", "queue"),
        ];
        let (fields, blocks) = self.offered();
        let names = || fields.iter().map(|field| field.name).chain(blocks.iter().map(|block| block.keyword));
        let translated =
            FROM_ELSEWHERE.iter().find(|(theirs, ours)| *theirs == name && names().any(|known| known == *ours));
        translated.map(|(_, ours)| *ours).or_else(|| crate::base::text::nearest(name, names()))
    }
}
