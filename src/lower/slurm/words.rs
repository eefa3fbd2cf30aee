//! Texts with `$(NAME)` in them, as words of a batch script.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::data::{Data, variables};
use crate::base::text::{Text, text};
use crate::base::value::Reference;
use crate::kube::expansion::{self, Piece, verbatim};
use crate::kube::{Content, Variable};
use crate::plan::SLURM_VARIABLES;

/// The variables that a word can name.
#[derive(Default)]
pub struct Known {
    defined: FxHashSet<Text>,
    /// Each of the program's, in terms of those that the script has before a task starts.
    early: FxHashMap<Text, String>,
}

impl Known {
    /// As pieces of text and variables. As on Kubernetes, a variable that is not defined stays text.
    pub fn word(&self, text: &str) -> Data {
        let piece = |piece| match piece {
            Piece::Variable(name) if self.has(name) => variables! { "variable" => name },
            Piece::Variable(name) => format!("$({name})").into(),
            Piece::Text(text) => text.into(),
        };
        let pieces: Vec<Data> = expansion::pieces(text).into_iter().map(piece).collect();
        if pieces.is_empty() { vec![""].into() } else { pieces.into() }
    }

    fn has(&self, name: &str) -> bool {
        self.defined.contains(name) || SLURM_VARIABLES.contains(&name)
    }

    /// Makes known a variable that the script sets before any task starts.
    pub fn add_of_script(&mut self, name: Text) {
        self.defined.insert(name);
    }

    /// Makes one of the program's variables known, and gives what its template takes.
    pub fn define(&mut self, Variable { name, content }: &Variable) -> Option<Data> {
        let value = match content {
            Content::Text(value) => value.value.clone(),
            Content::Reference(Reference::Host(of_host)) => {
                self.add_of_script(text!("ACCEL_HOST_{of_host}"));
                text!("$(ACCEL_HOST_{of_host})")
            }
            Content::Reference(_) => return None,
        };
        let fields = variables! { "name" => &name.value, "value" => self.word(&value) };
        // A chain of variables can double its length at each step, and no path is that long.
        let early = Some(self.before_tasks(&value)).filter(|early| early.len() < 4_096);
        self.early.extend(early.map(|early| (name.value.clone(), early)));
        self.defined.insert(name.value.clone());
        Some(fields)
    }

    /// A text as the script itself can expand it, which does not have the program's variables.
    pub fn before_tasks(&self, text: &str) -> String {
        let piece = |piece| match piece {
            Piece::Variable(name) => self.early.get(name).cloned().unwrap_or_else(|| format!("$({name})")),
            Piece::Text(text) => verbatim(text),
        };
        expansion::pieces(text).into_iter().map(piece).collect()
    }
}

pub fn option(name: &str, value: Option<&str>) -> Text {
    value.map_or_else(|| text!("--{name}"), |value| text!("--{name}={value}"))
}
