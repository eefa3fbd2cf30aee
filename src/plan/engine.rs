//! A server of models, and what it is told to load.

use std::sync::Arc;

use super::Context;
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::catalog::{Chip, Model, Precision, Share};
use crate::estimate::{Fit, Inference, Parallel};
use crate::kube::{Container, Needs, Pod};
use crate::lang::schema::{BlockSpec, Record};

#[derive(Debug)]
pub struct Engine {
    /// As `engine` spells it.
    pub name: &'static str,
    /// As messages spell it.
    pub title: &'static str,
    pub health: &'static str,
    /// The block of an accelerator that says how it runs there.
    pub chip_block: &'static BlockSpec,
    /// The inner blocks of a service that it reads.
    pub blocks: &'static [&'static BlockSpec],
    /// The words that a container passes to it, if that container runs it.
    pub find: fn(&Container) -> Option<Vec<Spanned<Text>>>,
    /// Reads those words, or a service's `args`.
    pub parse: fn(&[Spanned<Text>]) -> Serve,
    /// The budget of a service with these blocks; with `None`, its own default.
    pub budget: fn(Option<&Record>) -> MemoryBudget,
    /// The image for a service that names none.
    pub image: fn(&Context<'_>) -> Option<Text>,
    pub needs: fn(&Context<'_>, &Served) -> Needs,
    /// Makes a pod run it.
    pub launch: fn(&Context<'_>, &Served, u64, Pod) -> Replica,
}

/// The pods of one replica.
pub struct Replica {
    pub leader: Pod,
    /// What its other pods run, if it has any.
    pub worker: Option<Pod>,
}

/// The settings that fields or flags give an engine.
#[derive(Debug, Clone, Default)]
pub struct Serve {
    /// An id to download, or a path.
    pub source: Option<Spanned<Text>>,
    pub served_name: Option<Spanned<Text>>,
    pub port: Option<Spanned<u64>>,
    pub tensor: Option<Spanned<u64>>,
    pub pipeline: Option<Spanned<u64>>,
    pub data: Option<Spanned<u64>>,
    pub context: Option<Spanned<u64>>,
    pub precision: Option<Spanned<Precision>>,
    pub memory_fraction: Option<f64>,
    pub has_fp8_cache: bool,
    /// The context may be longer than the model's own.
    pub stretches_context: bool,
    /// A flag after which the weights are not the model's own.
    pub changes_weights: Option<Spanned<&'static str>>,
    /// Some setting is in a variable or a file, or is written in a way that accelc does not read.
    pub is_opaque: bool,
}

/// How much of a device's memory an engine may use.
#[derive(Debug, Clone, Copy)]
pub struct MemoryBudget {
    pub fraction: f64,
    pub headroom: Option<Headroom>,
}

/// A rule of thumb: what may be used must be so many times the weights.
#[derive(Debug, Clone, Copy)]
pub struct Headroom {
    pub asked_by: &'static str,
    pub least: f64,
    pub advised: f64,
}

/// A model on the devices of one replica, with every default filled in.
#[derive(Debug, Clone)]
pub struct Served {
    pub engine: &'static Engine,
    pub name: Spanned<Text>,
    /// `None` if it is not known.
    pub model: Option<Arc<Model>>,
    pub given: Serve,
    pub parallel: Parallel,
    /// Those of one copy of the model.
    pub devices: u64,
    pub precision: Precision,
    pub budget: MemoryBudget,
    pub checks_memory: bool,
}

impl Served {
    pub fn inference(&self) -> Option<Inference<'_>> {
        let model = self.model.as_deref()?;
        Some(Inference {
            model,
            precision: self.precision,
            cache_bytes: if self.given.has_fp8_cache { 1.0 } else { self.precision.bytes().max(2.0) },
            context: self.given.context.map(|context| context.value).or(model.context),
            memory_fraction: self.given.memory_fraction.unwrap_or(self.budget.fraction),
        })
    }

    pub fn fit(&self, chip: &Chip, share: Option<&Share>) -> Option<Fit> {
        self.inference().filter(|_| self.given.changes_weights.is_none())?.fit(chip, share, self.parallel)
    }
}
