//! Builds expressions, with Rust's precedence.

use std::cell::RefCell;
use std::sync::LazyLock;

use pest::pratt_parser::{Assoc, Op, PrattParser};

use super::ast::{Expr, ExprKind, Literal, Operator};
use super::{Builder, Parsed, Rule};
use crate::base::source::{Span, Spanned};

static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    PrattParser::new()
        .op(Op::prefix(Rule::if_head))
        .op(Op::infix(Rule::or, Assoc::Left))
        .op(Op::infix(Rule::and, Assoc::Left))
        .op(Op::infix(Rule::compare, Assoc::Left))
        .op(Op::infix(Rule::sum, Assoc::Left))
        .op(Op::infix(Rule::product, Assoc::Left))
        .op(Op::prefix(Rule::negate) | Op::prefix(Rule::not))
        .op(Op::postfix(Rule::member) | Op::postfix(Rule::index))
});

impl Builder {
    pub(super) fn expr(&mut self, pair: Parsed<'_>) -> Expr {
        let span = self.span(&pair);
        let mut parts = pair.into_inner();
        if parts.len() == 1 {
            return self.primary(parts.next().expect("there is one"));
        }
        self.inside(prefix_depth(parts.clone()), span, |builder| {
            let builder = RefCell::new(builder);
            let mut parser = PRECEDENCE
                .map_primary(|primary| builder.borrow_mut().primary(primary))
                .map_prefix(|prefix, operand| builder.borrow_mut().prefixed(prefix, operand))
                .map_postfix(|operand, postfix| builder.borrow_mut().indexed(operand, postfix))
                .map_infix(|left, infix, right| {
                    let operator = Operator::from_symbol(infix.as_str()).expect("the grammar lists the same symbols");
                    chain(left, Spanned::new(operator, builder.borrow().span(&infix)), right, span)
                });
            parser.parse(parts).kind
        })
    }

    fn inside(&mut self, levels: usize, span: Span, build: impl FnOnce(&mut Self) -> ExprKind) -> Expr {
        Expr { kind: self.nested(levels, span, build).unwrap_or(ExprKind::Invalid), span }
    }

    /// An expression one level deeper than what holds it.
    pub(super) fn enclosed(&mut self, pair: Parsed<'_>) -> Expr {
        self.inside(1, self.span(&pair), |builder| builder.expr(pair).kind)
    }

    fn primary(&mut self, pair: Parsed<'_>) -> Expr {
        let span = self.span(&pair);
        match pair.as_rule() {
            Rule::wrapped => self.enclosed(pair),
            Rule::reference => self.reference(pair),
            Rule::list => self.inside(1, span, |builder| ExprKind::List(builder.exprs(pair))),
            Rule::map => self.inside(1, span, |builder| {
                let mut parts = pair.into_inner();
                let entries = std::iter::from_fn(|| Some((builder.key(parts.next()?), builder.expr(parts.next()?))));
                ExprKind::Map(entries.collect())
            }),
            Rule::comprehension => self.inside(1, span, |builder| {
                let mut parts = pair.into_inner();
                let head = builder.loop_head(&mut parts);
                ExprKind::Comprehension(Box::new(head), Box::new(builder.expr(parts.next().expect("it has an item"))))
            }),
            Rule::string | Rule::raw_string | Rule::block_string | Rule::raw_block_string => self.string(pair),
            _ => self.number(&pair),
        }
    }

    fn exprs(&mut self, pair: Parsed<'_>) -> Vec<Expr> {
        pair.into_inner().map(|part| self.expr(part)).collect()
    }

    fn key(&mut self, pair: Parsed<'_>) -> Expr {
        match pair.as_rule() {
            Rule::name => Expr { kind: ExprKind::Literal(Literal::Text(pair.as_str().into())), span: self.span(&pair) },
            _ => self.string(pair),
        }
    }

    fn reference(&mut self, pair: Parsed<'_>) -> Expr {
        let span = self.span(&pair);
        let mut parts = pair.into_inner();
        let name = self.name(&parts.next().expect("a reference has a name"));
        let kind = match (name.as_str(), parts.next()) {
            (_, Some(arguments)) => {
                return self.inside(1, span, |builder| ExprKind::Call(name, builder.exprs(arguments)));
            }
            ("true", _) => ExprKind::Literal(Literal::Bool(true)),
            ("false", _) => ExprKind::Literal(Literal::Bool(false)),
            ("null", _) => ExprKind::Literal(Literal::Null),
            _ => ExprKind::Name(name.value),
        };
        Expr { kind, span }
    }

    fn prefixed(&mut self, prefix: Parsed<'_>, operand: Expr) -> Expr {
        let span = self.span(&prefix).to(operand.span);
        let kind = match prefix.as_rule() {
            Rule::negate => ExprKind::Negate(Box::new(operand)),
            Rule::not => ExprKind::Not(Box::new(operand)),
            _ => {
                let mut parts = prefix.into_inner();
                let mut next = || self.expr(parts.next().expect("`if` has a condition and a branch"));
                ExprKind::If(Box::new([next(), next(), operand]))
            }
        };
        Expr { kind, span }
    }

    fn indexed(&mut self, operand: Expr, postfix: Parsed<'_>) -> Expr {
        let at = self.span(&postfix);
        let is_member = postfix.as_rule() == Rule::member;
        let span = operand.span.to(at);
        let key = postfix.into_inner().next().expect("it has a key");
        if is_member && matches!(&operand.kind, ExprKind::Name(name) if name == "self") {
            return Expr { kind: ExprKind::SelfField(self.name(&key)), span };
        }
        let key = if is_member { self.key(key) } else { self.enclosed(key) };
        Expr { span, ..chain(operand, Spanned::new(Operator::Index, at), key, span) }
    }
}

/// `left operator right`. A chain is evaluated from the left, so one that is the left operand can simply grow.
fn chain(left: Expr, operator: Spanned<Operator>, right: Expr, whole: Span) -> Expr {
    let span = Some(left.span.to(right.span)).filter(|span| whole.contains(*span)).unwrap_or(whole);
    let (first, mut rest) = match left.kind {
        ExprKind::Chain(first, rest) => (first, rest),
        _ => (Box::new(left), Vec::new()),
    };
    rest.push((operator, right));
    Expr { kind: ExprKind::Chain(first, rest), span }
}

/// How deep the prefixes of a flat expression nest: every `if`, and the longest run of signs.
fn prefix_depth<'t>(parts: impl Iterator<Item = Parsed<'t>>) -> usize {
    let mut ifs = 0;
    let mut run = 0;
    let mut deepest = 0;
    for part in parts {
        match part.as_rule() {
            Rule::if_head => ifs += run + 1,
            Rule::negate | Rule::not => {
                run += 1;
                deepest = deepest.max(ifs + run);
                continue;
            }
            _ => {}
        }
        run = 0;
    }
    deepest.max(ifs)
}
