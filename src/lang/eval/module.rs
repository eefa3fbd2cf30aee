//! Loads a file with its imports, and expands its top level into declarations.

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::scope::Frame;
use super::{Evaluator, Scope, deeper, names};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{FileId, SourceFile, Sources, Span, Spanned};
use crate::base::text::{Text, shown};
use crate::base::{host, limits};
use crate::lang::syntax;
use crate::lang::syntax::ast::{Block, Body, Item, Name};

pub struct Module<'a> {
    pub file: FileId,
    pub body: &'a Body,
    /// Every module that it imports, directly or not.
    pub imports: Vec<Rc<Module<'a>>>,
    /// What the paths in it are relative to.
    pub(super) folder: PathBuf,
    pub(super) scope: Rc<Scope<'a>>,
    /// The longest chain of imports that starts here.
    pub(super) chain: usize,
    /// An import failed, so any name may be missing for that reason.
    pub(super) lacks_import: Cell<bool>,
    /// An import or a statement failed, so any block may be missing for that reason.
    pub(super) incomplete: Cell<bool>,
    pub(super) declared: OnceCell<Declared<'a>>,
}

#[derive(Default)]
pub(super) struct Declared<'a> {
    in_order: Vec<Rc<Declaration<'a>>>,
    by_name: Positions<'a>,
    /// A sweep has many workloads, and few programs look one up.
    workloads_by_name: OnceCell<Positions<'a>>,
    workloads: usize,
}

/// By keyword and name, the position of the first such block.
type Positions<'a> = FxHashMap<(&'a str, Text), usize>;

impl<'a> Declared<'a> {
    fn workloads_by_name(&self) -> &Positions<'a> {
        self.workloads_by_name.get_or_init(|| {
            let workloads = self.in_order.iter().enumerate().rev().filter(|(_, declaration)| declaration.is_workload());
            workloads.map(|(index, workload)| ((workload.keyword(), workload.name.value.clone()), index)).collect()
        })
    }
}

fn starts_workload(keyword: &str) -> bool {
    matches!(keyword, "job" | "service")
}

/// The one top-level block that has no name, since a file has only one.
const UNNAMED_KEYWORD: &str = "policy";

/// A top-level block, with its name worked out. A block in a loop is declared once for each turn.
pub struct Declaration<'a> {
    pub name: Spanned<Text>,
    pub block: &'a Block,
    pub scope: Rc<Scope<'a>>,
    /// Its name could not be worked out, so it is checked under a stand-in and never built.
    pub is_unnamed: bool,
    /// Something extends it or takes it as defaults.
    pub used: Cell<bool>,
}

impl<'a> Declaration<'a> {
    pub fn keyword(&self) -> &'a str {
        &self.block.keyword
    }

    pub fn is_workload(&self) -> bool {
        starts_workload(self.keyword())
    }

    /// "in job `a-1`, where i = 1", for a label on its name.
    pub fn context(&self) -> Spanned<String> {
        let trail = self.scope.trail();
        let turn = if trail.is_empty() { trail } else { format!(", where {trail}") };
        Spanned::new(format!("in {} {}{turn}", self.keyword(), shown(&self.name)), self.name.span)
    }
}

impl<'a> Module<'a> {
    pub fn declarations(&self) -> &[Rc<Declaration<'a>>] {
        self.declared.get().map_or(&[], |declared| &declared.in_order)
    }

    /// This module and all that it imports, imports first.
    pub fn with_imports(&self) -> impl Iterator<Item = &Self> + Clone {
        self.imports.iter().map(|import| &**import).chain([self])
    }

    /// The blocks of one kind that this module can name.
    pub fn visible(&self, keyword: &str) -> impl Iterator<Item = &Rc<Declaration<'a>>> + Clone {
        let of_kind = move |declaration: &&Rc<Declaration<'a>>| declaration.keyword() == keyword;
        let imported = self
            .imports
            .iter()
            .flat_map(|import| import.declarations())
            .filter(|declaration| !declaration.is_workload());
        imported.chain(self.declarations()).filter(of_kind)
    }

    pub fn find(&self, keyword: &'a str, name: &Text) -> Option<&Rc<Declaration<'a>>> {
        let key = (keyword, name.clone());
        let imported = || self.imports.iter().find_map(|import| import.own(&key)).filter(|found| !found.is_workload());
        self.own(&key).or_else(imported)
    }

    fn own(&self, key: &(&'a str, Text)) -> Option<&Rc<Declaration<'a>>> {
        let declared = self.declared.get()?;
        let positions = if starts_workload(key.0) { declared.workloads_by_name() } else { &declared.by_name };
        positions.get(key).map(|&index| &declared.in_order[index])
    }

    /// Whether something that failed earlier might have defined this name.
    pub fn may_have_defined(&self, name: &str) -> bool {
        self.with_imports().any(|module| module.incomplete.get() || module.body.may_have_defined(name))
    }

    /// Whether something that failed earlier might have declared a cluster.
    pub fn may_lack_cluster(&self, sources: &Sources) -> bool {
        let mentions_one = |module: &Self| {
            sources
                .get(module.file)
                .text
                .lines()
                .any(|line| line.trim_start().starts_with("cluster ") && !line.contains("cluster ="))
        };
        let has_failed = |module: &Self| module.incomplete.get() || !module.body.lost.is_empty();
        self.with_imports().any(|module| module.lacks_import.get() || (has_failed(module) && mentions_one(module)))
    }

    /// The values and blocks that it gives to a file that imports it.
    fn exports(&self) -> impl Iterator<Item = (&'a str, &Name)> {
        let blocks = self.declarations().iter().filter(|declaration| !declaration.is_workload());
        let values = self.body.bindings.values().map(|binding| ("value", &binding.name));
        values.chain(blocks.map(|declaration| (declaration.keyword(), &declaration.name)))
    }
}

impl<'a> Evaluator<'a> {
    /// Every file of the user's that has been loaded, each after its imports.
    pub fn modules(&self) -> Vec<Rc<Module<'a>>> {
        self.modules.borrow().iter().filter(|module| !self.sources.get(module.file).is_builtin()).cloned().collect()
    }

    pub(super) fn module_of(&self, scope: &Scope<'a>) -> Rc<Module<'a>> {
        self.modules.borrow()[scope.module].clone()
    }

    /// Loads a file that the user named.
    pub fn load_file(&self, path: &Path) -> Option<Rc<Module<'a>>> {
        let name = path.strip_prefix(".").unwrap_or(path).to_string_lossy();
        let resolved = self.report.ok(self.host.resolve(path).map_err(|error| host::unreadable(&name, &error)))?;
        self.load(&name, resolved, None, 0)
    }

    /// Loads text that is in no file, as if it stood in `folder`.
    pub fn load_text(&self, name: &str, text: String, folder: &Path) -> Rc<Module<'a>> {
        self.parse_module(SourceFile::new(name.into(), None, text), folder.into(), 0)
    }

    fn load(&self, name: &str, path: PathBuf, imported_at: Option<Span>, depth: usize) -> Option<Rc<Module<'a>>> {
        let at_import = |error: Diagnostic| imported_at.into_iter().fold(error, Diagnostic::at);
        if let Some(known) = self.modules_by_path.borrow().get(&path) {
            if known.is_none() {
                let error =
                    Diagnostic::general(Code::Cycle, format!("import cycle: `{name}` is already being imported"));
                self.report.push(at_import(error).help("move what both files need into a third"));
            }
            return known.clone();
        }
        let text = self.report.ok(host::read_text(self.host, &path, name, limits::SOURCE_BYTES).map_err(at_import))?;
        self.modules_by_path.borrow_mut().insert(path.clone(), None);
        let folder = path.parent().unwrap_or(&path).to_owned();
        let module =
            deeper(|| self.parse_module(SourceFile::new(name.into(), Some(path.clone()), text), folder, depth));
        self.modules_by_path.borrow_mut().insert(path, Some(module.clone()));
        Some(module)
    }

    fn parse_module(&self, source: SourceFile, folder: PathBuf, depth: usize) -> Rc<Module<'a>> {
        let file = self.sources.add(source);
        let source = self.sources.get(file);
        let (body, errors) = syntax::parse(&source.text, file, 0);
        self.report.extend(errors);
        let body: &'a Body = self.trees.alloc(body);

        let mut imports = Vec::new();
        let mut seen = FxHashSet::default();
        let mut direct = 0;
        let mut chain = 0;
        let mut incomplete = false;
        for item in &body.items {
            let Item::Import(path) = item else { continue };
            let Some(import) = self.import(path, &source.name, &folder, depth) else {
                incomplete = true;
                continue;
            };
            imports.extend(import.imports.iter().chain([&import]).filter(|module| seen.insert(module.file)).cloned());
            (direct, chain) = (direct + 1, chain.max(import.chain + 1));
        }
        let module = self.add_module(file, body, folder, imports, chain);
        module.lacks_import.set(incomplete);
        module.incomplete.set(incomplete);
        self.force_all(&module.scope);
        let mut declared = Declared::default();
        self.expand(body, &module.scope, &module, &mut declared);
        module.declared.get_or_init(|| declared);
        self.report_clashes(&module, direct > 1);
        module
    }

    fn import(&self, path: &Name, holder: &str, folder: &Path, depth: usize) -> Option<Rc<Module<'a>>> {
        let too_long = || {
            self.report.push(Diagnostic::new(
                Code::Limit,
                path.span,
                "this chain of imports is longer than the limit of 1,000",
            ))
        };
        if depth >= limits::CHAIN {
            too_long();
            return None;
        }
        let found = self.report.ok(self.locate(path, path.span, holder, folder))?;
        let import = self.load(&found.name, found.path, Some(path.span), depth + 1)?;
        if import.chain >= limits::CHAIN && !import.may_have_defined("") {
            too_long();
            return None;
        }
        Some(import)
    }

    pub(super) fn add_module(
        &self,
        file: FileId,
        body: &'a Body,
        folder: PathBuf,
        imports: Vec<Rc<Module<'a>>>,
        chain: usize,
    ) -> Rc<Module<'a>> {
        let mut modules = self.modules.borrow_mut();
        let scope = Rc::new(Scope { parent: None, module: modules.len(), frame: Frame::bindings(body) });
        let module = Rc::new(Module {
            file,
            body,
            imports,
            folder,
            scope,
            chain,
            lacks_import: Cell::new(false),
            incomplete: Cell::new(false),
            declared: OnceCell::new(),
        });
        modules.push(module.clone());
        module
    }

    /// Declares the blocks of a body, and says whether there is room for more.
    fn expand(&self, body: &'a Body, scope: &Rc<Scope<'a>>, module: &Module<'a>, declared: &mut Declared<'a>) -> bool {
        let inner = |body: &'a Body, scope: &Rc<Scope<'a>>, declared: &mut Declared<'a>| {
            let scope = scope.enter(body);
            if !body.bindings.is_empty() {
                self.force_all(&scope);
            }
            self.expand(body, &scope, module, declared)
        };
        for item in &body.items {
            let finished = match item {
                Item::Block(block) => self.declare(block, scope, declared),
                Item::For(head, body) => self.each_turn(head, scope, |scope| {
                    self.report.next_round();
                    inner(body, scope, declared)
                }),
                Item::If(condition, then, otherwise) => match self.condition(condition, scope) {
                    Some(holds) => (if holds { Some(then) } else { otherwise.as_ref() })
                        .is_none_or(|body| inner(body, scope, declared)),
                    None => self.inputs.params_may_be_unset && inner(then, scope, declared) && otherwise.is_none(),
                },
                Item::Import(_) | Item::Field(_) => self.step(1, Span::new(module.file, 0..0)),
            };
            if !finished {
                module.incomplete.set(true);
            }
            if declared.workloads > limits::WORKLOADS || self.is_exhausted() {
                return false;
            }
        }
        true
    }

    /// The check against the schema reports a block without a name or a body.
    fn declare(&self, block: &'a Block, scope: &Rc<Scope<'a>>, declared: &mut Declared<'a>) -> bool {
        if block.body.is_none() || (block.name.is_none() && block.keyword.value != UNNAMED_KEYWORD) {
            return self.step(1, block.span);
        }
        let name = block.name.as_ref().map_or(Some(block.keyword.clone()), |written| self.text(written, scope));
        let is_unnamed = name.is_none();
        let place = block.name.as_ref().map_or(block.span, |written| written.span);
        let name = name.unwrap_or_else(|| Spanned::new(block.keyword.value.clone(), place));
        let declaration = Declaration { name, block, scope: scope.clone(), is_unnamed, used: Cell::new(false) };
        if is_unnamed && !declaration.is_workload() {
            return false;
        }
        // Workloads may share a name if they go to different namespaces, which is checked when that is known.
        if declaration.is_workload() {
            declared.workloads += 1;
        } else {
            let key = (declaration.keyword(), declaration.name.value.clone());
            let index = declared.in_order.len();
            let first = *declared.by_name.entry(key).or_insert(index);
            if first != index {
                self.report.push(twice(declaration.keyword(), &declaration.name, &declared.in_order[first].name));
                return self.step(100, block.span);
            }
        }
        if declared.workloads > limits::WORKLOADS {
            self.report.push(too_many_workloads(declaration.name.span));
            declared.in_order.retain(|declaration| !declaration.is_workload());
            declared.by_name.clear();
            return false;
        }
        declared.in_order.push(Rc::new(declaration));
        self.copy(1_024, block.span) && !is_unnamed
    }

    /// Reports a name that the module and an import both define, or, if `among_imports`, two of its imports.
    fn report_clashes(&self, module: &Module<'a>, among_imports: bool) {
        if among_imports {
            let mut seen: FxHashMap<(&str, &Text), &Name> = FxHashMap::default();
            for (keyword, name) in module.imports.iter().flat_map(|import| import.exports()) {
                if let Some(first) = seen.insert((keyword, name), name) {
                    self.report.push(twice(keyword, name, first));
                }
            }
        }
        for (keyword, name) in module.exports().filter(|_| !module.imports.is_empty()) {
            let key = (keyword, name.value.clone());
            let first = module.imports.iter().find_map(|import| match keyword {
                "value" => import.body.bindings.get(&name.value).map(|binding| &binding.name),
                _ => import.own(&key).map(|declaration| &declaration.name),
            });
            if let Some(first) = first {
                self.report.push(twice(keyword, name, first));
            }
        }
    }

    /// Reports names that nothing defines, in every branch, taken or not.
    pub fn check_names(&self, module: &Module<'a>, with_workloads: bool) {
        names::check(module, with_workloads, self.sources, self.report);
    }
}

pub fn too_many_workloads(span: Span) -> Diagnostic {
    Diagnostic::new(Code::Limit, span, "there are more workloads than the limit of 100,000")
        .help("build them in several runs")
}

fn twice(keyword: &str, name: &Name, first: &Name) -> Diagnostic {
    Diagnostic::new(Code::Duplicate, name.span, format!("the {keyword} {} is defined twice", shown(name)))
        .label(first.span, "first defined here")
        .help("remove one, or give it another name")
}
