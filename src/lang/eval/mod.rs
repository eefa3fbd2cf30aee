//! Trees to values: expressions, imports, and the layers that a block is made of.
//!
//! Whatever fails is reported once and becomes [`ValueKind::Failed`], which everything downstream passes over in
//! silence.

mod bindings;
mod budget;
mod expr;
mod functions;
mod layers;
mod module;
mod names;
mod operators;
mod params;
mod paths;
mod scope;
mod standard;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use typed_arena::Arena;

use crate::base::diagnostic::{Diagnostic, Reporter};
use crate::base::host::Host;
use crate::base::snapshot::Snapshot;
use crate::base::source::{Sources, Span};
use crate::base::text::Text;
use crate::base::value::Value;
use crate::lang::syntax::ast::Body;

pub use functions::FUNCTIONS;
pub use layers::{Layer, Stack, Statement};

pub use module::{Declaration, Module, too_many_workloads};
pub use scope::{SELF_FIELDS, Scope, This};

/// What the command line or the editor gives to evaluation.
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    /// Each `--set name=value`.
    pub params: Vec<(String, String)>,
    /// The folders that imports and `file` may read, links resolved.
    pub roots: Vec<PathBuf>,
    /// In an editor, a param with no value is unknown rather than wrong.
    pub params_may_be_unset: bool,
}

/// What outlives an [`Evaluator`] and is borrowed by it.
#[derive(Default)]
pub struct Session {
    pub sources: Sources,
    pub report: Reporter,
    trees: Arena<Body>,
}

impl Session {
    pub fn findings(&self) -> Vec<Diagnostic> {
        self.report.findings(&self.sources)
    }
}

type FolderAndPatterns = (PathBuf, Vec<Text>);

pub struct Evaluator<'a> {
    pub sources: &'a Sources,
    pub report: &'a Reporter,
    trees: &'a Arena<Body>,
    host: &'a dyn Host,
    inputs: &'a Inputs,
    modules: RefCell<Vec<Rc<Module<'a>>>>,
    modules_by_path: RefCell<FxHashMap<PathBuf, Option<Rc<Module<'a>>>>>,
    library: standard::Library<'a>,
    files: RefCell<FxHashMap<PathBuf, Text>>,
    snapshots: RefCell<FxHashMap<FolderAndPatterns, Arc<Snapshot>>>,
    budget: budget::Budget,
    /// The bindings being evaluated, outermost first.
    forcing: RefCell<Vec<Text>>,
    /// The longest chain of references under the binding being evaluated.
    chain: Cell<usize>,
}

impl<'a> Evaluator<'a> {
    pub fn new(session: &'a Session, host: &'a dyn Host, inputs: &'a Inputs) -> Self {
        Self {
            sources: &session.sources,
            report: &session.report,
            trees: &session.trees,
            host,
            inputs,
            modules: RefCell::default(),
            modules_by_path: RefCell::default(),
            library: standard::Library::default(),
            files: RefCell::default(),
            snapshots: RefCell::default(),
            budget: budget::Budget::default(),
            forcing: RefCell::default(),
            chain: Cell::default(),
        }
    }

    /// Reports a diagnostic, and gives the value that stands for it.
    fn fail(&self, diagnostic: Diagnostic, span: Span) -> Value {
        self.report.push(diagnostic);
        Value::failed(span)
    }
}

/// Runs a step of a recursion whose depth the user decides.
fn deeper<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(2 << 20, 16 << 20, work)
}
