//! A server of models, and what it is told to load.

use std::sync::{Arc, LazyLock};

use super::{Context, FlagTable, Side, Wording};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::catalog::{Model, Precision, Quantization, Quantized, Version};
use crate::estimate::{Adapters, Draft, Inference, Load, Parallel};
use crate::kube::{Container, Needs, Pod};
use crate::lang::schema::{BlockSpec, Record};

#[derive(Debug, Clone, Copy)]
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
    /// Its flags in each release that was looked at, and its own images. `FlagTable` reads this.
    pub flags: &'static LazyLock<FlagTable>,
    /// In its flags, `_` stands for `-`.
    pub reads_underscores: bool,
    /// The variable that must hold its pod's address, if others are to fetch its cache by NIXL.
    pub address_variable: Option<&'static str>,
    /// From this release it pads an expert whose parts are not whole blocks of weights. Earlier ones stop.
    pub pads_experts_from: Version,
    pub router: Router,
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

/// The program that deals requests out among an engine's replicas.
#[derive(Debug, Clone, Copy)]
pub struct Router {
    pub image: &'static str,
    pub program: &'static [&'static str],
    /// What it is told where pods of their own read the prompts.
    pub with_prefill: &'static [&'static str],
}

/// An engine's part in handing a KV cache from one pod to another.
#[derive(Debug, Clone)]
pub struct Transfer {
    /// `Whole` for one that can be either side.
    pub side: Spanned<Side>,
    /// What carries the cache, as the engine names it.
    pub connector: Text,
}

impl Transfer {
    pub fn is_nixl(&self) -> bool {
        self.connector.to_ascii_lowercase().contains("nixl")
    }
}

/// How tokens are guessed ahead.
#[derive(Debug, Clone)]
pub struct Speculation {
    pub method: Text,
    pub model: Option<Text>,
    pub uses_own_layer: bool,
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
    /// The long flags as they are written, each with its value.
    pub flags: Vec<(Spanned<Text>, Option<Text>)>,
    /// The flag for `quantization` makes that format from weights of 16 bits.
    pub quantizes: bool,
    /// The devices among which the cache of one sequence is dealt out.
    pub cache_shards: Option<u64>,
    pub speculation: Option<Spanned<Speculation>>,
    pub adapters: Option<Adapters>,
    pub transfer: Option<Transfer>,
    /// The tokens of a page of the cache.
    pub page: Option<Spanned<u64>>,
    pub attention_backend: Option<Spanned<Text>>,
    pub trusts_remote_code: bool,
    pub has_tls: bool,
    /// Each copy on a node listens on a port of its own, counting up from the first.
    pub has_port_per_copy: bool,
    /// Each copy is a server of its own, which the engine allows only for models with experts.
    pub external_copies: Option<Span>,
    /// A whole prompt must fit in one batch.
    pub unchunked: Option<Span>,
    /// Why the engine refuses these settings together.
    pub refusals: Vec<Spanned<&'static str>>,
}

impl Serve {
    /// The error for a part of the memory that is none.
    pub fn wrong_fraction(fraction: Spanned<f64>) -> Option<Diagnostic> {
        let message = "the part of the memory must be above 0, and at most 1";
        let error = || Diagnostic::new(Code::InvalidValue, fraction.span, message).help("write 90% as 0.9");
        (fraction.value <= 0.0 || fraction.value > 1.0).then(error)
    }

    /// Gives each setting that has no place that of the same setting in `fields`, which it was written from.
    pub fn place_at(&mut self, fields: &Self) {
        place(&mut self.port, fields.port);
        place(&mut self.tensor, fields.tensor);
        place(&mut self.pipeline, fields.pipeline);
        place(&mut self.data, fields.data);
        place(&mut self.context, fields.context);
        place(&mut self.precision, fields.precision);
        place(&mut self.has_fp8_cache, fields.has_fp8_cache);
        place(&mut self.memory_fraction, fields.memory_fraction);
        self.quantization = self.quantization.or(fields.quantization);
    }

    pub fn has_whole_experts(&self) -> bool {
        self.expert_parallel.is_some_and(|is_on| is_on.value)
    }

    pub fn caches_in_fp8(&self) -> bool {
        self.has_fp8_cache.is_some_and(|is_fp8| is_fp8.value)
    }

    /// It receives caches by NIXL, which can fill only one stage.
    pub fn takes_one_stage(&self) -> bool {
        self.transfer.as_ref().is_some_and(|transfer| transfer.is_nixl() && transfer.side.value != Side::Prefill)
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
    /// The engine's version, if the image is one of its own or the chip's.
    pub version: Option<Version>,
    /// The image is the engine's own, so what is known of that version holds for it.
    pub is_own_build: bool,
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
    pub load: Option<Spanned<Load>>,
    pub side: Side,
    /// The model that `speculation` names, if it is known.
    pub draft: Option<Arc<Model>>,
    /// It loads the very checkpoint that the standard library describes.
    pub is_as_published: bool,
    /// The engine is known to load it. Otherwise fields only describe what some other program loads.
    pub is_launched: bool,
    /// Whether advice about its settings names fields or flags.
    pub wording: Wording,
    pub precision: Precision,
    pub budget: MemoryBudget,
    pub checks_memory: bool,
}

impl Served {
    /// The flag after which the size of the weights is not known. A quantized checkpoint stays what it is.
    pub fn unknown_weights(&self) -> Option<Spanned<&'static str>> {
        let is_quantized = self.model.as_ref().is_some_and(|model| model.quantized.is_some());
        self.given.changes_weights.filter(|flag| !(is_quantized && flag.value == "quantization"))
    }

    /// The format that is claimed for a checkpoint which is known not to have it.
    pub fn false_format(&self) -> Option<Spanned<Quantization>> {
        let is_plain = self.is_as_published && self.model.as_ref().is_some_and(|model| model.quantized.is_none());
        self.given.quantization.filter(|_| is_plain && !self.given.quantizes)
    }

    /// The form of the weights on the devices.
    pub fn quantized(&self) -> Option<Quantized> {
        let claimed = self.given.quantization.filter(|_| self.false_format().is_none()).map(|format| format.value);
        let made = (self.precision == Precision::Fp8).then_some(Quantization::Fp8);
        self.model.as_ref()?.quantized.or(claimed.or(made).map(|format| Quantized::new(format, None)))
    }

    /// The longest sequence. `None` takes whatever fits.
    pub fn context(&self) -> Option<u64> {
        let of_model = self.model.as_ref().and_then(|model| model.short_context.or(model.context));
        self.given.context.map(|context| context.value).or(of_model).filter(|_| !self.given.fits_context)
    }

    /// `None` also where a flag changes the weights in a way that is not known.
    pub fn inference(&self) -> Option<Inference<'_>> {
        let given = &self.given;
        let model = self.model.as_deref().filter(|_| self.unknown_weights().is_none())?;
        let fraction = given.memory_fraction.map_or(self.budget.fraction, |fraction| fraction.value);
        let usual = Inference::new(model, self.precision, self.parallel, fraction);
        let own_layer = given.speculation.as_ref().filter(|how| how.uses_own_layer).map(|_| Draft::OwnLayer);
        Some(Inference {
            quantized: self.quantized(),
            cache_bytes: if given.caches_in_fp8() { 1.0 } else { usual.cache_bytes },
            context: self.context(),
            batch_sequences: given.batch_sequences,
            batch_tokens: given.batch_tokens,
            cache_shards: given.cache_shards.unwrap_or(1),
            draft: self.draft.as_deref().map(Draft::Model).or(own_layer),
            adapters: given.adapters,
            ..usual
        })
    }
}
