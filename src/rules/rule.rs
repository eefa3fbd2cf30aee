//! What a rule is, and what it is shown.

use std::sync::Arc;

use super::Objects;
use super::policy::Policy;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Sources;
use crate::catalog::{Catalog, Cluster};
use crate::lang::eval::Module;
use crate::plan::{Language, PodSet};

pub struct Rule {
    pub name: &'static str,
    /// What it finds and why that matters, as the manual says it.
    pub doc: &'static str,
    /// In each, `«wrong|right»` marks what differs between the two versions. Tests run both.
    pub examples: &'static [(Language, &'static str)],
    /// Released input in this language passed without it, so what may still run there is only warned of.
    pub lenient_in: Option<Language>,
    pub check: fn(&PodSet<'_>, &Surroundings<'_, '_>, &mut Findings),
}

pub type Findings = Vec<Diagnostic>;

impl Rule {
    /// Its section of the manual.
    pub fn explanation(&self) -> String {
        let mut text = format!("## {}\n\n{}\n", self.name, self.doc);
        for (language, example) in self.examples {
            let fence = if *language == Language::Accel { "accel" } else { "yaml" };
            for (title, side) in [("Wrong", 0), ("Right", 1)] {
                text += &format!("\n{title}:\n\n```{fence}\n{}\n```\n", version(example, side).trim());
            }
        }
        text
    }
}

fn version(example: &str, side: usize) -> String {
    let pieces = example.split(['«', '»']).enumerate();
    pieces
        .map(|(index, piece)| if index % 2 == 0 { piece } else { piece.split('|').nth(side).unwrap_or_default() })
        .collect()
}

/// What is known beside the pods that are judged.
#[derive(Clone, Copy)]
pub struct Surroundings<'s, 'a> {
    pub catalog: &'s Catalog<'s, 'a>,
    pub module: &'s Module<'a>,
    /// The other objects of the same YAML.
    pub objects: &'s Objects<'s>,
    /// The pods of the same workload's earlier roles.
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
