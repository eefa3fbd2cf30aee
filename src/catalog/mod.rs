//! Chips, models and clusters, read from evaluated blocks. The standard library and the user's go through the same
//! code.

mod allocation;
pub mod builtin;
mod checkpoints;
pub mod chip;
pub mod cluster;
pub mod engine_setup;
pub mod fabric;
mod hf_config;
mod identify;
pub mod inventory;
mod launcher;
mod machine;
pub mod model;
pub mod mount;
mod network;
mod node;
mod platform;
mod pod_fields;
mod pool;
mod queue;
mod selector;
mod shape;
mod share;
pub mod slurm_options;
pub mod slurm_units;
mod torus;
mod version;
mod volcano;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::library;
use crate::base::source::{FileId, Spanned};
use crate::base::text::{Text, nearest, or_list, same_name, shown};
use crate::kube::Needs;
use crate::lang::eval::{Declaration, Evaluator, Module, This};
use crate::lang::schema::{Reader, Record, Wanted};

pub use allocation::Allocation;
pub use chip::{Chip, Habits, Term};
pub use cluster::{Cluster, Defaults, Runtime, Scheduler};
pub use engine_setup::EngineSetup;
pub use fabric::Fabric;
pub use identify::{Identified, candidates, chip_of_words, identify, sizes_of};
pub use launcher::{Launch, Launcher, LauncherFlag, Meaning};
pub use machine::{Machine, MachineChoice};
pub use model::{Model, Packing, Precision, Quantization, Quantized, QuantizedPart};
pub use network::{Hosts, Network, Wiring};
pub use node::Node;
pub use platform::Platform;
pub use pod_fields::{label_overrides, tolerations};
pub use pool::Pool;
pub use pool::keys::MigStrategy;
pub use queue::Queue;
pub use selector::{Capacity, NodeWish, Selector, tolerate};
pub use shape::{Shape, ShapeRequest, describe_counts};
pub use share::Share;
pub use torus::Torus;
pub use version::Version;
pub use volcano::Volcano;

/// What a name in `accelerator` stands for.
#[derive(Debug, Clone)]
pub struct Choice {
    pub chip: Arc<Chip>,
    /// For a TPU slice name, the number that it ends in.
    pub slice: Option<u64>,
}

/// What has been read from each block; `None` if it had errors.
type Cache<'a, T> = RefCell<FxHashMap<*const Declaration<'a>, Option<T>>>;

/// Some chip for each resource.
type ByResource = FxHashMap<Text, Arc<Chip>>;

/// What the catalog is told by the folders below it.
#[derive(Clone, Copy)]
pub struct Hooks {
    /// Those of a vendor, by its name.
    pub habits: fn(&str) -> Habits,
    /// Reads the `mount` and `sidecar` blocks of a fabric.
    pub pod_parts: fn(&Record, &Reporter) -> Needs,
}

pub struct Catalog<'c, 'a> {
    pub evaluator: &'c Evaluator<'a>,
    pub reader: Reader<'c, 'a>,
    hooks: Hooks,
    fabrics: Cache<'a, Arc<Fabric>>,
    /// The templates that [`Defaults`] stand for.
    defaults: RefCell<Vec<Rc<Declaration<'a>>>>,
    chips: Cache<'a, Arc<Chip>>,
    models: Cache<'a, Arc<Model>>,
    clusters: Cache<'a, Arc<Cluster>>,
    choices: RefCell<FxHashMap<(FileId, Text), Choice>>,
    all_chips: RefCell<FxHashMap<FileId, Rc<[Arc<Chip>]>>>,
    resources: RefCell<FxHashMap<FileId, ByResource>>,
}

impl<'c, 'a> Catalog<'c, 'a> {
    pub fn new(reader: Reader<'c, 'a>, hooks: Hooks) -> Self {
        Self {
            hooks,
            fabrics: Cache::default(),
            evaluator: reader.evaluator,
            reader,
            defaults: RefCell::default(),
            chips: Cache::default(),
            models: Cache::default(),
            clusters: Cache::default(),
            choices: RefCell::default(),
            all_chips: RefCell::default(),
            resources: RefCell::default(),
        }
    }

    pub fn report(&self) -> &'a Reporter {
        self.evaluator.report
    }

    /// Reads every chip, model and cluster of a file, so that its mistakes are reported whether or not it is used.
    pub fn read_all(&self, module: &Module<'a>) {
        for keyword in ["accelerator", "model", "fabric", "cluster"] {
            for declaration in module.declarations().iter().filter(|declaration| declaration.keyword() == keyword) {
                self.report().next_round();
                match keyword {
                    "accelerator" => drop(self.chip_of(declaration)),
                    "model" => drop(self.model_of(declaration)),
                    "fabric" => self.read_fabric(declaration),
                    _ => drop(self.cluster_of(declaration, module)),
                }
            }
        }
    }

    /// Reads a block once. `build` gets its record and the names of the blocks of its kind that it is made of.
    fn read<T: Clone>(
        &self,
        cache: &Cache<'a, T>,
        declaration: &Declaration<'a>,
        build: impl FnOnce(&Record, Vec<Text>) -> Option<T>,
    ) -> Option<T> {
        if let Some(known) = cache.borrow().get(&std::ptr::from_ref(declaration)) {
            return known.clone();
        }
        let evaluator = self.evaluator;
        let spec = self.reader.schema.block(None, declaration.keyword())?;
        let (built, found) = self.report().capture(|| {
            let stack = evaluator.stack_of(declaration);
            let record = self.reader.read(
                &stack,
                spec,
                &declaration.name,
                &Rc::new(This::named(&declaration.name)),
                Wanted::All,
            );
            let of_kind = stack.layers.iter().filter(|layer| layer.block.keyword.value == spec.keyword);
            let lineage =
                of_kind.filter_map(|layer| evaluator.eval(layer.block.name.as_ref()?, &layer.scope).as_text().cloned());
            build(&record, lineage.collect()).filter(|_| !record.has_failure())
        });
        let built = built.filter(|_| !found.iter().any(Diagnostic::is_error));
        if !found.is_empty() {
            self.report().push_within(found, declaration.block.span, &declaration.context(), evaluator.sources);
        }
        cache.borrow_mut().insert(declaration, built.clone());
        built
    }

    fn chip_of(&self, declaration: &Declaration<'a>) -> Option<Arc<Chip>> {
        let build = |record: &Record, lineage| {
            Chip::read(record, lineage, declaration.block.span, self.hooks.habits, self.report()).map(Arc::new)
        };
        self.read(&self.chips, declaration, build)
    }

    fn model_of(&self, declaration: &Declaration<'a>) -> Option<Arc<Model>> {
        let build = |record: &Record, _| Model::read(record, declaration.block.span, self.evaluator).map(Arc::new);
        self.read(&self.models, declaration, build)
    }

    fn cluster_of(&self, declaration: &Declaration<'a>, module: &Module<'a>) -> Option<Arc<Cluster>> {
        self.read(&self.clusters, declaration, |record, _| Cluster::read(record, self, module).map(Arc::new))
    }

    /// The clusters in scope; `None` if one of them has errors, so that placement would be a guess.
    pub fn clusters(&self, module: &Module<'a>) -> Option<Vec<Arc<Cluster>>> {
        let is_whole = !module.may_lack_cluster(self.evaluator.sources);
        module
            .visible("cluster")
            .map(|declaration| self.cluster_of(declaration, module))
            .collect::<Option<_>>()
            .filter(|_| is_whole)
    }

    /// The block that a name means: the user's own, or else the standard library's, unless the user has adjusted that.
    fn find(
        &self,
        module: &Module<'a>,
        keyword: &'a str,
        name: &str,
        is_alias: impl Fn(&Declaration<'a>) -> bool,
    ) -> Option<Rc<Declaration<'a>>> {
        let own = |name: &str| module.visible(keyword).find(|declaration| same_name(&declaration.name, name)).cloned();
        own(name).or_else(|| module.visible(keyword).find(|declaration| is_alias(declaration)).cloned()).or_else(|| {
            let header = library::headers(keyword).find(|header| header.is_called(name))?;
            own(header.name()).or_else(|| Some(self.evaluator.library_block(header)))
        })
    }

    /// Every block of a kind that a file can name: the standard library's, adjusted or not, then the user's.
    fn every(&self, module: &Module<'a>, keyword: &'a str) -> Vec<Rc<Declaration<'a>>> {
        let standard = || library::headers(keyword);
        let is_new = |own: &&Rc<Declaration<'a>>| standard().all(|header| !same_name(header.name(), &own.name));
        let adjusted = standard().filter_map(|header| self.find(module, keyword, header.name(), |_| false));
        adjusted.chain(module.visible(keyword).filter(is_new).cloned()).collect()
    }

    pub fn chips(&self, module: &Module<'a>) -> Rc<[Arc<Chip>]> {
        if let Some(known) = self.all_chips.borrow().get(&module.file) {
            return known.clone();
        }
        let all = self.every(module, "accelerator");
        let chips: Rc<[_]> =
            all.iter().filter_map(|block| self.chip_of(block)).filter(|chip| chip.unsupported.is_none()).collect();
        self.all_chips.borrow_mut().insert(module.file, chips.clone());
        chips
    }

    /// Some chip that is asked for by this resource, whole or in part.
    pub fn chip_with_resource(&self, module: &Module<'a>, resource: &Text) -> Option<Arc<Chip>> {
        let index = || {
            let mut by_resource = FxHashMap::default();
            for chip in self.chips(module).iter() {
                let of_shares = chip.shares.iter().map(|share| &share.resource);
                for resource in of_shares.chain([&chip.resource]).chain(&chip.other_names.hami_resource) {
                    by_resource.entry(resource.clone()).or_insert_with(|| chip.clone());
                }
            }
            by_resource
        };
        self.resources.borrow_mut().entry(module.file).or_insert_with(index).get(resource).cloned()
    }

    pub fn models(&self, module: &Module<'a>) -> Vec<Arc<Model>> {
        self.every(module, "model").iter().filter_map(|declaration| self.model_of(declaration)).collect()
    }

    /// The chip or TPU slice of this name. If there is none, that is reported.
    pub fn choice(&self, module: &Module<'a>, name: &Spanned<Text>) -> Option<Choice> {
        let key = (module.file, name.value.clone());
        if let Some(known) = self.choices.borrow().get(&key) {
            return Some(known.clone());
        }
        let find = |name: &str| {
            let has_alias = |own: &Declaration<'a>| {
                self.chip_of(own).is_some_and(|chip| chip.aliases.iter().any(|alias| same_name(alias, name)))
            };
            self.find(module, "accelerator", name, has_alias)
        };
        let as_slice = || {
            let (generation, number) = name.trim().rsplit_once(['-', '_', ' '])?;
            let chip =
                self.chip_of(&*find(generation)?).filter(|chip| chip.torus.is_some() || chip.unsupported.is_some())?;
            Some(Choice { chip, slice: Some(number.parse().ok()?) })
        };
        let choice = match find(name) {
            Some(declaration) => Some(Choice { chip: self.chip_of(&declaration)?, slice: None }),
            None => as_slice(),
        };
        let error = match choice.as_ref().map(|choice| &choice.chip.unsupported) {
            Some(None) => return choice.inspect(|choice| drop(self.choices.borrow_mut().insert(key, choice.clone()))),
            Some(Some(reason)) => Diagnostic::new(
                Code::UnknownAccelerator,
                name.span,
                format!("{} is not supported: {reason}", shown(name)),
            )
            .help("use a later generation, such as \"tpu-v5e\"; `accelc chips` lists them"),
            None if module.may_have_defined(name) => return None,
            None => self.unknown(
                module,
                "accelerator",
                name,
                Code::UnknownAccelerator,
                "`accelc chips` lists those that are known, and an `accelerator` block adds one",
            ),
        };
        self.report().push(error);
        None
    }

    /// The names of one kind of block that a name is a slip for, or the start of.
    pub fn similar(&self, module: &Module<'a>, keyword: &str, name: &str) -> Vec<Text> {
        if !self.report().wants_suggestions() {
            return Vec::new();
        }
        let standard = library::headers(keyword);
        let own = module.visible(keyword).map(|declaration| (declaration.name.as_str(), declaration.name.as_str()));
        let known: Vec<(&str, &str)> =
            standard.flat_map(|header| header.names.iter().map(|alias| (*alias, header.name()))).chain(own).collect();
        let start = format!("{}-", name.to_lowercase());
        let longer: Vec<Text> = known
            .iter()
            .filter(|(alias, name)| {
                alias == name
                    && name.starts_with(&start)
                    && !known
                        .iter()
                        .any(|(_, shorter)| shorter.starts_with(&start) && name.starts_with(&format!("{shorter}-")))
            })
            .map(|(_, name)| Text::new(name))
            .collect();
        let near = nearest(name, known.iter().map(|(alias, _)| *alias));
        let near = known.iter().find(|(alias, _)| Some(*alias) == near).map(|(_, name)| Text::new(name));
        if longer.is_empty() { near.into_iter().collect() } else { longer }
    }

    pub fn unknown(
        &self,
        module: &Module<'a>,
        keyword: &str,
        name: &Spanned<Text>,
        code: Code,
        otherwise: &str,
    ) -> Diagnostic {
        let error = Diagnostic::new(code, name.span, format!("unknown {keyword} {}", shown(name)));
        match self.similar(module, keyword, name).as_slice() {
            [] => error.help(otherwise),
            [one] => error.help(format!("did you mean \"{one}\"?")).fix(format!("\"{one}\"")),
            several => {
                error.help(format!("did you mean {}?", or_list(several.iter().map(|name| format!("\"{name}\"")))))
            }
        }
    }
}
