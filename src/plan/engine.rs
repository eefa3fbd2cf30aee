//! A server of models, and what it is told to load.

use std::sync::Arc;

use super::{Context, Wording};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::catalog::{Model, Precision, Quantization, Quantized};
use crate::estimate::{Inference, Load, Parallel};
use crate::kube::{Container, Needs, Pod};
use crate::lang::schema::{BlockSpec, Record};

#[derive(Debug)]
pub struct Engine {
    /// As `engine` spells it.
    pub name: &'static str,
    /// As messages spell it.
    pub title: &'static str,
    pub health: &'static str,
    /// How long a probe must wait for that path, if that is longer than usual.
    pub health_seconds: Option<u64>,
    /// The port and the address that it listens on unless it is told otherwise.
    pub default_port: u64,
    pub default_host: &'static str,
    /// It reads its port from this, which Kubernetes sets to an address if a Service has the engine's name.
    pub port_variable: &'static str,
    /// Its metric for the requests that wait.
    pub waiting_metric: &'static str,
    /// The block of an accelerator that says how it runs there.
    pub chip_block: &'static BlockSpec,
    /// The inner blocks of a service that it reads.
    pub blocks: &'static [&'static BlockSpec],
    /// The containers that it runs in beside the main one, in a service with these blocks. Where there are any, the
    /// main container only passes requests on to them.
    pub sidecars: fn(&Record) -> &'static [&'static str],
    /// The words that a container passes to it, if that container runs it.
    pub find: fn(&Container) -> Option<Vec<Spanned<Text>>>,
    /// Reads those words, or a service's `args`.
    pub parse: fn(&[Spanned<Text>]) -> Serve,
    /// How it splits a replica of so many nodes and devices on each, where the settings leave that to accelc.
    pub split: fn(&Serve, u64, u64) -> Parallel,
    /// The budget of a service with these blocks; with `None`, its own default.
    pub budget: fn(Option<&Record>) -> MemoryBudget,
    /// The image for a service that names none.
    pub image: fn(&Context<'_>) -> Option<Text>,
    pub needs: fn(&Context<'_>, &Served) -> Needs,
    /// Makes a pod run it, on the port that a word names.
    pub launch: fn(&Context<'_>, &Served, &str, Pod) -> Replica,
}

/// The pods of one replica.
pub struct Replica {
    pub leader: Pod,
    /// What its other pods run, if it has any.
    pub worker: Option<Pod>,
    /// Those take requests too.
    pub all_serve: bool,
}

/// The settings that fields or flags give an engine.
#[derive(Debug, Clone, Default)]
pub struct Serve {
    /// An id to download, or a path.
    pub source: Option<Spanned<Text>>,
    pub served_name: Option<Spanned<Text>>,
    pub host: Option<Spanned<Text>>,
    pub port: Option<Spanned<u64>>,
    /// The devices that share a layer's attention.
    pub tensor: Option<Spanned<u64>>,
    pub pipeline: Option<Spanned<u64>>,
    pub data: Option<Spanned<u64>>,
    /// How many of those copies run on one node, and how many share their experts, where a flag says.
    pub local_data: Option<Spanned<u64>>,
    pub sharing_experts: Option<Spanned<u64>>,
    pub expert_parallel: Option<Spanned<bool>>,
    /// The nodes that it is told it has.
    pub nodes: Option<Spanned<u64>>,
    /// It joins its nodes by flags of its own, or by Ray.
    pub spans_nodes: bool,
    /// Each node takes requests of its own.
    pub balances_outside: bool,
    pub headless: Option<Span>,
    pub context: Option<Spanned<u64>>,
    /// The context is the longest that fits.
    pub fits_context: bool,
    pub precision: Option<Spanned<Precision>>,
    pub quantization: Option<Spanned<Quantization>>,
    pub memory_fraction: Option<Spanned<f64>>,
    pub has_fp8_cache: Option<Spanned<bool>>,
    pub batch_sequences: Option<u64>,
    pub batch_tokens: Option<u64>,
    /// The context may be longer than the model's own.
    pub stretches_context: bool,
    /// A flag after which the weights are not the model's own.
    pub changes_weights: Option<Spanned<&'static str>>,
    /// Some setting is in a variable or a file, or is written in a way that accelc does not read.
    pub is_opaque: bool,
    /// The tensor size comes from the engine's own flag, and not from a field.
    pub has_tensor_flag: bool,
    /// Flags that the engine no longer takes, each with what to do.
    pub removed: Vec<(Spanned<&'static str>, &'static str)>,
    /// Why the engine refuses these settings together.
    pub refusals: Vec<Spanned<&'static str>>,
}

impl Serve {
    /// Gives each setting that has no place that of the same setting in `fields`, which it was written from.
    pub fn place_at(&mut self, fields: &Self) {
        place(&mut self.port, fields.port);
        place(&mut self.tensor, fields.tensor);
        place(&mut self.pipeline, fields.pipeline);
        place(&mut self.data, fields.data);
        place(&mut self.context, fields.context);
        place(&mut self.precision, fields.precision);
        place(&mut self.memory_fraction, fields.memory_fraction);
        self.quantization = self.quantization.or(fields.quantization);
    }

    /// The place of the first parallel size that the user gave.
    pub fn place_of_sizes(&self) -> Span {
        let sizes = [self.tensor, self.pipeline, self.data].into_iter().flatten();
        sizes.map(|size| size.span).fold(Span::NOWHERE, Span::or)
    }

    /// How many copies run on the devices of this many nodes. Others may run elsewhere.
    pub fn copies_on(&self, nodes: u64) -> u64 {
        let all = self.data.map_or(1, |copies| copies.value);
        self.local_data.map_or(all, |each| all.min(each.saturating_mul(nodes))).max(1)
    }
}

fn place<T>(setting: &mut Option<Spanned<T>>, field: Option<Spanned<T>>) {
    if let Some(setting) = setting
        && let Some(field) = field
    {
        setting.span = setting.span.or(field.span);
    }
}

/// An engine that a container starts.
#[derive(Debug, Clone)]
pub struct Started {
    /// The position of that container among the running ones.
    pub container: usize,
    pub engine: &'static Engine,
    pub given: Serve,
    pub release: Release,
}

/// How the version in an image stands to the one that accelc would use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Release {
    Current,
    Older,
    Unknown,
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
    /// Those of a replica, and its nodes.
    pub devices: u64,
    pub nodes: u64,
    pub load: Option<Load>,
    /// The engine is known to load it. Otherwise fields only describe what some other program loads.
    pub is_launched: bool,
    /// Whether advice about its settings names fields or flags.
    pub wording: Wording,
    pub precision: Precision,
    pub budget: MemoryBudget,
    pub checks_memory: bool,
}

impl Served {
    /// `None` also where a flag changes the weights in a way that is not known.
    pub fn inference(&self) -> Option<Inference<'_>> {
        let given = &self.given;
        if given.changes_weights.is_some() {
            return None;
        }
        let model = self.model.as_deref()?;
        let fraction = given.memory_fraction.map_or(self.budget.fraction, |fraction| fraction.value);
        let usual = Inference::new(model, self.precision, self.parallel, fraction);
        Some(Inference {
            quantized: model
                .quantized
                .or(given.quantization.map(|format| Quantized::new(format.value, None)))
                .or(usual.quantized),
            cache_bytes: if given.has_fp8_cache.is_some_and(|is_fp8| is_fp8.value) { 1.0 } else { usual.cache_bytes },
            context: if given.fits_context {
                None
            } else {
                given.context.map(|context| context.value).or(model.context)
            },
            batch_sequences: given.batch_sequences,
            batch_tokens: given.batch_tokens,
            ..usual
        })
    }
}
