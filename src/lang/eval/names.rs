//! Finds unknown names without evaluating, so that a slip in a branch that is not taken today is reported today.

use super::{FUNCTIONS, Module, SELF_FIELDS, This};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Sources, Span};
use crate::base::text::nearest;
use crate::lang::syntax::ast::{Body, Expr, ExprKind, Item, Loop};

pub fn check(module: &Module<'_>, with_workloads: bool, sources: &Sources, report: &Reporter) {
    let frames = module.imports.iter().map(|import| Enclosing::Body(import.body)).collect();
    NameCheck { module, with_workloads, sources, report, frames, in_block: false }.body(module.body);
}

enum Enclosing<'a> {
    Body(&'a Body),
    Loop(&'a Loop),
}

struct NameCheck<'c, 'a> {
    module: &'c Module<'a>,
    with_workloads: bool,
    sources: &'c Sources,
    report: &'c Reporter,
    frames: Vec<Enclosing<'a>>,
    in_block: bool,
}

impl<'a> NameCheck<'_, 'a> {
    fn body(&mut self, body: &'a Body) {
        self.frames.push(Enclosing::Body(body));
        for expr in body.bindings.values().flat_map(|binding| binding.expressions()) {
            self.value(expr);
        }
        for item in &body.items {
            match item {
                Item::Import(_) => {}
                Item::Field(field) if self.in_block => self.value(&field.value),
                Item::Field(_) => {}
                Item::Block(block) if block.broken => {}
                Item::Block(block) if !self.with_workloads && matches!(block.keyword.as_str(), "job" | "service") => {}
                Item::Block(block) => {
                    for name in block.name.iter().chain(&block.extends) {
                        self.expr(name);
                    }
                    let outer = std::mem::replace(&mut self.in_block, true);
                    if let Some(body) = &block.body {
                        self.body(body);
                    }
                    self.in_block = outer;
                }
                Item::For(head, body) => self.in_loop(head, |checker| checker.body(body)),
                Item::If(condition, then, otherwise) => {
                    self.expr(condition);
                    for body in std::iter::once(then).chain(otherwise) {
                        self.body(body);
                    }
                }
            }
        }
        self.frames.pop();
    }

    fn in_loop(&mut self, head: &'a Loop, inside: impl FnOnce(&mut Self)) {
        self.expr(&head.source);
        self.frames.push(Enclosing::Loop(head));
        inside(self);
        self.frames.pop();
    }

    /// A whole value. `tpu-v5e` and `example.com/train` parse as arithmetic on unknown names, and are one mistake.
    fn value(&mut self, expr: &'a Expr) {
        if let ExprKind::Chain(first, _) = &expr.kind
            && matches!(&first.kind, ExprKind::Name(name) if !self.knows(name) && self.nearest(name).is_none())
            && let text = self.sources.text(expr.span)
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        {
            return self.unknown_name(&text, expr.span);
        }
        self.expr(expr);
    }

    fn expr(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Name(name) if name == "self" => self.report.push(
                Diagnostic::new(Code::SelfUse, expr.span, "`self` is not a value by itself")
                    .help("read one of its fields, such as `self.name`"),
            ),
            ExprKind::Name(name) if !self.knows(name) => self.unknown_name(name, expr.span),
            ExprKind::SelfField(_) if !self.in_block => self.report.push(
                Diagnostic::new(Code::SelfUse, expr.span, "`self` means nothing outside a block")
                    .help("move this into a job or a template"),
            ),
            ExprKind::SelfField(field) if This::index(field).is_none() => {
                let error =
                    Diagnostic::new(Code::UnknownName, field.span, format!("`self` has no field `{}`", field.value));
                self.report.push(error.suggest_name(field, SELF_FIELDS.map(|(name, _)| name)));
            }
            ExprKind::Call(name, _) if FUNCTIONS.iter().all(|(known, ..)| *known != name.value) => {
                let error = Diagnostic::new(Code::UnknownName, name.span, format!("unknown function `{}`", name.value));
                self.report.push(error.suggest_name(name, FUNCTIONS.map(|(name, ..)| name)));
            }
            ExprKind::Comprehension(head, item) => self.in_loop(head, |checker| checker.expr(item)),
            ExprKind::List(_) | ExprKind::Map(_) => {
                for child in expr.children() {
                    self.value(child);
                }
            }
            _ => {
                for child in expr.children() {
                    self.expr(child);
                }
            }
        }
    }

    fn knows(&self, name: &str) -> bool {
        let defines = |frame: &Enclosing<'_>| match frame {
            Enclosing::Body(body) => body.bindings.contains_key(name) || body.may_have_defined(name),
            Enclosing::Loop(head) => head.item.value == name || head.key.as_ref().is_some_and(|key| key.value == name),
        };
        self.frames.iter().rev().any(defines) || self.has_failed_import()
    }

    fn has_failed_import(&self) -> bool {
        self.module.with_imports().any(|module| module.lacks_import.get())
    }

    fn nearest(&self, name: &str) -> Option<&'a str> {
        let names = self.frames.iter().rev().flat_map(|frame| -> Box<dyn Iterator<Item = &'a str>> {
            match *frame {
                Enclosing::Body(body) => Box::new(body.bindings.keys().map(|name| name.as_str())),
                Enclosing::Loop(head) => Box::new(head.key.iter().chain([&head.item]).map(|name| name.as_str())),
            }
        });
        self.report.wants_suggestions().then(|| nearest(name, names)).flatten()
    }

    fn unknown_name(&mut self, name: &str, span: Span) {
        let meant = match name.to_lowercase().as_str() {
            _ if self.nearest(name).is_some() => self.nearest(name).map(String::from),
            "true" | "yes" | "on" => Some("true".into()),
            "false" | "no" | "off" => Some("false".into()),
            "none" | "null" | "nil" => Some("null".into()),
            _ => This::index(name).filter(|_| self.in_block).map(|_| format!("self.{name}")),
        };
        let error = Diagnostic::new(Code::UnknownName, span, format!("unknown name `{name}`"));
        let is_inserted = self.sources.get(span.file).text[..span.range().start].ends_with("\\(");
        self.report.push(match meant {
            Some(meant) if is_inserted => error.help(format!("did you mean `{meant}`?")).fix(meant),
            Some(meant) => {
                error.help(format!("did you mean `{meant}`? For text, write it in quotes: \"{name}\"")).fix(meant)
            }
            None if is_inserted => error.help(format!("define it with `let {name} = …` or `param {name} = …`")),
            None => error.help(format!("for text, write it in quotes: \"{name}\"")).fix(format!("\"{name}\"")),
        });
    }
}
