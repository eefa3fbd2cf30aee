//! Text to tree. Parsing always gives a tree: what cannot be read is reported and marked, and the rest goes on.

pub mod ast;
mod expression;
mod format;
mod items;
mod literal;
mod mistakes;
pub mod tokens;

use pest::Parser;

use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::limits;
use crate::base::source::{FileId, Span};

pub use format::format;
pub use literal::{parse_quantity, quote};

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/accel.pest"]
struct Grammar;

type Parsed<'t> = pest::iterators::Pair<'t, Rule>;

/// Parses `text`, which starts `offset` bytes into `file`.
pub fn parse(text: &str, file: FileId, offset: usize) -> (ast::Body, Vec<Diagnostic>) {
    let mut builder = Builder { file, offset, depth: 0, errors: Vec::new() };
    let body = with_stack(|| builder.file(text));
    (body, builder.errors)
}

/// Parses text that must be one expression.
pub fn parse_expression(text: &str, file: FileId) -> Option<ast::Expr> {
    let mut builder = Builder { file, offset: 0, depth: 0, errors: Vec::new() };
    let expr =
        with_stack(|| Some(builder.expr(Grammar::parse(Rule::lone_expr, text).ok()?.next()?.into_inner().next()?)));
    expr.filter(|_| builder.errors.is_empty())
}

/// Makes sure of room for the deepest nesting that is allowed, whatever thread this is.
fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(4 << 20, 8 << 20, work)
}

fn failure_offset(error: &pest::error::Error<Rule>) -> usize {
    match error.location {
        pest::error::InputLocation::Pos(at) | pest::error::InputLocation::Span((at, _)) => at,
    }
}

/// Turns pest's pairs into the tree.
struct Builder {
    file: FileId,
    offset: usize,
    depth: usize,
    errors: Vec<Diagnostic>,
}

impl Builder {
    fn span(&self, pair: &Parsed<'_>) -> Span {
        self.span_of(pair.as_span().start()..pair.as_span().end())
    }

    fn span_of(&self, range: std::ops::Range<usize>) -> Span {
        Span::new(self.file, self.offset + range.start..self.offset + range.end)
    }

    /// Builds something `levels` deeper, unless that is past the limit.
    fn nested<T>(&mut self, levels: usize, span: Span, build: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth + levels > limits::NESTING {
            self.too_deep(span);
            return None;
        }
        self.depth += levels;
        let built = build(self);
        self.depth -= levels;
        Some(built)
    }

    fn too_deep(&mut self, span: Span) {
        let message = format!("nesting is deeper than the limit of {}", limits::NESTING);
        self.errors.push(Diagnostic::new(Code::Limit, span, message).help("give the inner parts names with `let`"));
    }
}
