//! What a rule is, and what it is shown.

use std::sync::Arc;

use super::Objects;
use super::policy::Policy;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Sources, Span};
use crate::base::value::Value;
use crate::catalog::{Catalog, Cluster};
use crate::kube::schema::{Fault, Misfit};
use crate::lang::eval::Module;
use crate::plan::{BatchScript, Language, PodSet};

pub struct Rule {
    pub name: &'static str,
    /// What it finds and why that matters, as the manual says it.
    pub doc: &'static str,
    /// In each, `«wrong|right»` marks what differs between the two versions. Tests run both.
    pub examples: &'static [(Language, &'static str)],
    pub check: Check,
}

pub enum Check {
    Pods(fn(&PodSet<'_>, &Surroundings<'_, '_>, &mut Findings)),
    Object(fn(&Object<'_>, &Surroundings<'_, '_>, &mut Findings)),
    Script(fn(&BatchScript, &Surroundings<'_, '_>, &mut Findings)),
    /// It reports these faults, of those that `kube::schema` finds in an object.
    Schema(&'static [Fault]),
    /// The same, and it looks at the pods too.
    SchemaAndPods(&'static [Fault], fn(&PodSet<'_>, &Surroundings<'_, '_>, &mut Findings)),
}

/// One object as the cluster gets it, whether or not it has pods.
pub struct Object<'o> {
    pub value: &'o Value,
    /// What a finding with no better place points at.
    pub origin: Span,
    pub misfits: Vec<Misfit>,
}

pub type Findings = Vec<Diagnostic>;

impl Rule {
    /// Its section of the manual.
    pub fn explanation(&self) -> String {
        let mut text = format!("## {}\n\n{}\n", self.name, self.doc);
        for (language, example) in self.examples {
            let fence = match language {
                Language::Accel => "accel",
                Language::Yaml => "yaml",
                Language::Batch => "sbatch",
            };
            for (title, side) in [("Wrong", 0), ("Right", 1)] {
                text += &format!("\n{title}:\n\n```{fence}\n{}\n```\n", version(example, side).trim());
            }
        }
        text
    }
}

fn version(example: &str, side: usize) -> String {
    let mut text = String::new();
    for (index, piece) in example.split(['«', '»']).enumerate() {
        let is_marked = index % 2 == 1;
        text += if is_marked { piece.split('|').nth(side).unwrap_or_default() } else { piece };
    }
    text
}

/// What is known beside the pods that are judged.
#[derive(Clone, Copy)]
pub struct Surroundings<'s, 'a> {
    pub catalog: &'s Catalog<'s, 'a>,
    pub module: &'s Module<'a>,
    /// The other objects of the same YAML.
    pub objects: &'s Objects<'s>,
    /// The objects that accelc wrote for one workload, which must agree with each other.
    pub made_together: &'s [Value],
    /// All pods of the same workload, and one set for each of its earlier roles.
    pub sets: &'s [PodSet<'s>],
    pub earlier: &'s [&'s PodSet<'s>],
    pub policy: &'s Policy,
    /// The clusters of `--inventory`.
    pub inventoried: &'s [Arc<Cluster>],
    /// False after an error, which may be why something is missing from the pod.
    pub is_sound: bool,
}

impl Surroundings<'_, '_> {
    pub fn sources(&self) -> &Sources {
        self.catalog.evaluator.sources
    }
}
