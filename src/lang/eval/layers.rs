//! A block as a stack of layers, one for each block that it extends, and the statements that a layer holds.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::scope::Frame;
use super::{Declaration, Evaluator, Module, Scope, This, deeper};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, nearest, shown};
use crate::base::{library, limits};
use crate::lang::syntax::ast::{Block, Body, Field, Item};

/// The unevaluated items of one block.
#[derive(Clone)]
pub struct Layer<'a> {
    pub block: &'a Block,
    pub scope: Rc<Scope<'a>>,
    /// It holds a cluster's defaults, which serve jobs and services alike.
    pub is_default: bool,
}

/// Layers, the winning one last.
#[derive(Clone, Default)]
pub struct Stack<'a> {
    pub layers: Vec<Layer<'a>>,
    /// A layer is missing or has a syntax error, so nothing can be concluded from what the others lack.
    pub is_partial: bool,
}

/// A field or an inner block that a layer sets, once its `for` and `if` have run.
pub enum Statement<'a> {
    Field(&'a Field),
    Block(&'a Block, Option<Spanned<Text>>),
    /// A `for` or `if` that could not be run, and might have set anything in these items.
    Unknown(&'a Body),
}

/// For each block met while stacking, whether it has been stacked in full.
type Visited<'a> = FxHashMap<*const Declaration<'a>, bool>;

impl<'a> Evaluator<'a> {
    /// The layers of a top-level block. One that is reached along two paths counts once, where it is first reached.
    pub fn stack_of(&self, declaration: &Declaration<'a>) -> Stack<'a> {
        let mut stack = Stack::default();
        let mut visited = Visited::default();
        if !declaration.block.extends.is_empty() {
            visited.insert(declaration, false);
        }
        self.stack_onto(&mut stack, declaration.block, &declaration.scope, &mut visited, 0);
        stack
    }

    /// Adds the layers of an inner block.
    pub fn stack_inner(&self, stack: &mut Stack<'a>, block: &'a Block, scope: &Rc<Scope<'a>>) {
        self.stack_onto(stack, block, scope, &mut Visited::default(), 0);
    }

    fn stack_onto(
        &self,
        stack: &mut Stack<'a>,
        block: &'a Block,
        scope: &Rc<Scope<'a>>,
        visited: &mut Visited<'a>,
        depth: usize,
    ) {
        if block.broken || !self.step(10, block.span) {
            stack.is_partial = true;
            return;
        }
        for name in &block.extends {
            let Some(base) = self.text(name, scope).and_then(|name| self.base(block, &name, scope)) else {
                stack.is_partial = true;
                continue;
            };
            base.used.set(true);
            let error = match visited.get(&Rc::as_ptr(&base)) {
                Some(true) => continue,
                Some(false) => Diagnostic::new(Code::Cycle, name.span, format!("{} extends itself", shown(&base.name)))
                    .label(base.name.span, "the cycle starts here")
                    .help("move what they share into another template"),
                None if depth >= limits::CHAIN => {
                    Diagnostic::new(Code::Limit, name.span, "this chain of `extends` is longer than the limit of 1,000")
                }
                None => {
                    visited.insert(Rc::as_ptr(&base), false);
                    deeper(|| self.stack_onto(stack, base.block, &base.scope, visited, depth + 1));
                    visited.insert(Rc::as_ptr(&base), true);
                    continue;
                }
            };
            self.report.push(error);
            stack.is_partial = true;
        }
        stack.layers.push(Layer { block, scope: scope.clone(), is_default: false });
    }

    /// What `extends "name"` in `block` means.
    fn base(&self, block: &'a Block, name: &Spanned<Text>, scope: &Rc<Scope<'a>>) -> Option<Rc<Declaration<'a>>> {
        let module = self.module_of(scope);
        let keyword = block.keyword.as_str();
        self.step(module.imports.len() as u64, name.span);
        let own = ["template", keyword].into_iter().filter_map(|keyword| module.find(keyword, name));
        // A block that extends its own name adjusts the standard library's.
        let (itself, other): (Vec<_>, Vec<_>) =
            own.partition(|found| std::ptr::eq(found.block, block) && Rc::ptr_eq(&found.scope, scope));
        let is_shared = |kind: &str| kind == keyword || self.is_library(scope);
        let standard = || library::HEADERS.iter().find(|header| is_shared(header.keyword) && header.is_called(name));
        let found = other.first().copied().cloned().or_else(|| standard().map(|header| self.library_block(header)));
        let found = found.or_else(|| itself.first().copied().cloned());
        if found.is_none() && !module.may_have_defined(name) {
            self.report.push(self.unknown_base(&module, keyword, name));
        }
        found
    }

    pub fn unknown_base(&self, module: &Module<'a>, keyword: &str, name: &Spanned<Text>) -> Diagnostic {
        let error = Diagnostic::new(Code::UnknownName, name.span, format!("there is no template {}", shown(name)));
        // Looking for a near name is slow, and in a flood of errors is not worth it.
        if !self.report.wants_suggestions() {
            return error;
        }
        let own = module
            .visible("template")
            .chain(module.visible(keyword).take(500))
            .map(|declaration| declaration.name.as_str());
        let standard = library::headers(keyword).filter(|_| keyword != "template").map(|header| header.name());
        let known: Vec<&str> = own.chain(standard).collect();
        match nearest(name, known.iter().copied()) {
            Some(near) => error.suggest_string(name, [near]),
            None => error
                .help(format!("define it with `template \"{}\" {{ … }}`, or import the file that does", name.value)),
        }
    }

    /// Runs the `for` and `if` of a layer, and gives `emit` each statement that is `wanted` with its scope and branch.
    ///
    /// A statement is not entered unless it could set something wanted: its condition may read parts of `self` that
    /// depend on what is wanted now. Branches are numbered in the order in which they are entered, from 0 for none.
    pub fn run_layer(
        &self,
        layer: &Layer<'a>,
        this: &Rc<This>,
        wanted: &dyn Fn(&str) -> bool,
        emit: &mut dyn FnMut(Statement<'a>, &Rc<Scope<'a>>, usize),
    ) {
        if let Some(body) = &layer.block.body {
            Walk { evaluator: self, wanted, emit, branches: 0, span: layer.block.keyword.span }.body(
                body,
                &layer.scope.with(Frame::This(this.clone())),
                0,
            );
        }
    }
}

struct Walk<'r, 'a> {
    evaluator: &'r Evaluator<'a>,
    wanted: &'r dyn Fn(&str) -> bool,
    emit: &'r mut dyn FnMut(Statement<'a>, &Rc<Scope<'a>>, usize),
    branches: usize,
    span: Span,
}

impl<'a> Walk<'_, 'a> {
    fn body(&mut self, body: &'a Body, scope: &Rc<Scope<'a>>, branch: usize) {
        let evaluator = self.evaluator;
        let scope = &scope.enter(body);
        for item in &body.items {
            if !self.could_set_wanted(item) {
                continue;
            }
            match item {
                Item::Import(_) => {}
                Item::Field(field) if evaluator.copy(64, field.name.span) => {
                    (self.emit)(Statement::Field(field), scope, branch)
                }
                Item::Field(_) => return (self.emit)(Statement::Unknown(body), scope, branch),
                Item::Block(block) => match block.name.as_ref().map(|name| evaluator.text(name, scope)) {
                    Some(None) => (self.emit)(Statement::Unknown(body), scope, branch),
                    _ if !evaluator.copy(1_024, block.span) => {
                        return (self.emit)(Statement::Unknown(body), scope, branch);
                    }
                    name => (self.emit)(Statement::Block(block, name.flatten()), scope, branch),
                },
                Item::For(head, inside) => {
                    let turn = |scope: &Rc<Scope<'a>>| {
                        self.body(inside, scope, branch);
                        true
                    };
                    if !evaluator.each_turn(head, scope, turn) {
                        (self.emit)(Statement::Unknown(inside), scope, branch);
                    }
                }
                Item::If(condition, then, otherwise) => match evaluator.condition(condition, scope) {
                    Some(holds) => {
                        self.branches += 1;
                        let branch = self.branches;
                        if let Some(taken) = if holds { Some(then) } else { otherwise.as_ref() } {
                            self.body(taken, scope, branch);
                        }
                    }
                    None => {
                        for either in std::iter::once(then).chain(otherwise) {
                            (self.emit)(Statement::Unknown(either), scope, branch);
                        }
                    }
                },
            }
        }
    }

    fn could_set_wanted(&self, item: &Item) -> bool {
        self.evaluator.step(1, self.span);
        let any_in = |body: &Body| body.items.iter().any(|item| self.could_set_wanted(item));
        match item {
            Item::Import(_) => false,
            Item::Field(field) => (self.wanted)(&field.name),
            Item::Block(block) => (self.wanted)(&block.keyword),
            Item::For(_, body) => any_in(body),
            Item::If(_, then, otherwise) => any_in(then) || otherwise.as_ref().is_some_and(any_in),
        }
    }
}
