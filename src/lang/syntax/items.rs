//! Builds the items of a file: fields, blocks, bindings and statements.

use super::ast::{Binding, BindingKind, Block, Body, Expr, Field, Item, Loop, Lost, Name, Param};
use super::tokens::{self, TokenKind};
use pest::Parser;

use super::{Builder, Grammar, Parsed, Rule, failure_offset, mistakes};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::limits;
use crate::base::source::Spanned;

/// Blocks that never stand inside another. One found there shows where a closing brace is missing.
const OUTERMOST: [&str; 8] = ["job", "service", "template", "cluster", "accelerator", "model", "fabric", "policy"];

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    /// In a `for` or `if` that is in no block.
    Statement,
    Block,
}

impl Builder {
    pub(super) fn file(&mut self, mut rest: &str) -> Body {
        let mut body = Body::default();
        let mut after_error = false;
        while !rest.is_empty() && self.errors.len() < limits::SYNTAX_ERRORS {
            let step = match Grammar::parse(Rule::step, rest) {
                Ok(mut pairs) => pairs.next().expect("a step was parsed"),
                // The grammar takes any text, so only pest's guard on its own stack can refuse one.
                Err(error) => {
                    let at = failure_offset(&error);
                    self.too_deep(self.span_of(at..at));
                    body.lost.push(Lost::Anything);
                    return body;
                }
            };
            let length = step.as_str().len();
            after_error = self.items(step.into_inner().collect(), Place::Top, after_error, &mut body);
            (self.offset, rest) = (self.offset + length, &rest[length..]);
        }
        if self.errors.len() >= limits::SYNTAX_ERRORS {
            let error = Diagnostic::general(Code::Limit, "a file has more than the limit of 10,000 syntax errors");
            self.errors.push(error.at_any(self.errors[0].span).help("the rest of it is not read"));
            return Body { lost: vec![Lost::Anything], ..Body::default() };
        }
        body
    }

    /// Says whether the last of them had an error, as `after_error` does of the one before the first.
    fn items(&mut self, pairs: Vec<Parsed<'_>>, place: Place, mut after_error: bool, body: &mut Body) -> bool {
        // A stack, so that the items after a missing brace can be put back to be read at this level.
        let mut pending: Vec<_> = pairs.into_iter().rev().collect();
        while let Some(pair) = pending.pop().filter(|_| self.errors.len() < limits::SYNTAX_ERRORS) {
            let errors = self.errors.len();
            match pair.as_rule() {
                Rule::EOI | Rule::unclosed => {}
                Rule::block if place != Place::Block => {
                    let (block, escaped) = self.outer_block(pair);
                    body.items.push(Item::Block(block));
                    pending.extend(escaped.into_iter().rev());
                }
                // After an item with a brace too few, such as a header without its `{`, these are what is left of it.
                Rule::stray | Rule::field if after_error && place == Place::Top => continue,
                _ => self.item(pair, place, body),
            }
            after_error = self.errors.len() > errors;
        }
        after_error
    }

    fn item(&mut self, pair: Parsed<'_>, place: Place, body: &mut Body) {
        let span = self.span(&pair);
        let inner_place = if place == Place::Block { place } else { Place::Statement };
        let mut parts = pair.clone().into_inner();
        let mut next = || parts.next().expect("the grammar gives this part");
        match pair.as_rule() {
            Rule::import | Rule::param if place != Place::Top => {
                let word = if pair.as_rule() == Rule::import { "import" } else { "param" };
                let message = format!("`{word}` stands only at the top level of a file");
                self.errors.push(Diagnostic::new(Code::Syntax, span, message).help("move it out of the braces"));
                body.lost.push(Lost::Anything);
            }
            Rule::import => match self.string(next()).plain_text() {
                Some(path) => body.items.push(Item::Import(Spanned::new(path.clone(), span))),
                None => {
                    self.errors.push(Diagnostic::new(Code::Syntax, span, "the path of an import cannot hold `\\(…)`"));
                    body.lost.push(Lost::Anything);
                }
            },
            Rule::field => {
                let name = self.name(&next());
                let second = next();
                let appends = second.as_rule() == Rule::append;
                let value = self.expr(if appends { next() } else { second });
                body.items.push(Item::Field(Field { name, appends, value }));
            }
            Rule::let_item => {
                let name = self.name(&next());
                let value = self.expr(next());
                self.bind(body, name, BindingKind::Let(value));
            }
            Rule::param => {
                let name = self.name(&next());
                let param = self.param(parts);
                self.bind(body, name, BindingKind::Param(Box::new(param)));
            }
            Rule::block | Rule::drop => body.items.push(Item::Block(self.block(pair, None))),
            Rule::for_item => {
                let head = self.loop_head(&mut parts);
                let inside = self.body(parts.next().expect("a loop has a body"), inner_place, None);
                body.lost.extend(inside.lost.iter().take(1).map(|_| Lost::Anything));
                body.items.push(Item::For(head, inside));
            }
            Rule::if_item => {
                let condition = self.expr(next());
                let then = self.body(next(), inner_place, None);
                let otherwise = parts.next().map(|part| self.body(part, inner_place, None));
                body.lost.extend(
                    otherwise.iter().chain([&then]).flat_map(|branch| &branch.lost).take(1).map(|_| Lost::Anything),
                );
                body.items.push(Item::If(condition, then, otherwise));
            }
            Rule::stray => self
                .errors
                .push(Diagnostic::new(Code::Syntax, span, "this `}` closes nothing").help("remove it").fix("")),
            // Explaining is slow, and by now errors are only counted.
            _ if self.errors.len() > 2 * limits::DIAGNOSTICS => {
                self.errors.push(Diagnostic::new(Code::Syntax, span, "this cannot be read"));
                body.lost.push(Lost::Anything);
            }
            _ => {
                self.errors.push(mistakes::explain(pair.as_str(), span));
                body.lost.extend(lost_by(pair.as_str()));
            }
        }
    }

    /// A block that is in no other. If it is never closed, also the items that it swallowed.
    fn outer_block<'t>(&mut self, pair: Parsed<'t>) -> (Block, Vec<Parsed<'t>>) {
        let inside: Vec<_> = pair.clone().into_inner().next_back().into_iter().flat_map(Parsed::into_inner).collect();
        let is_outermost = |item: &Parsed<'_>| {
            let keyword = item.clone().into_inner().next();
            item.as_rule() == Rule::block && keyword.is_some_and(|keyword| OUTERMOST.contains(&keyword.as_str()))
        };
        let unclosed = inside.last().is_some_and(|last| last.as_rule() == Rule::unclosed);
        let own = if unclosed { inside.iter().position(is_outermost) } else { None };

        let before = self.errors.len();
        let block = self.block(pair, own);
        // One syntax error often causes the next, so a block gets one, which points at the others.
        let mut errors = self.errors.split_off(before).into_iter();
        if let Some(first) = errors.next() {
            let alike: Vec<_> =
                errors.filter(|other| other.message == first.message).filter_map(|other| other.span).take(8).collect();
            self.errors.push(alike.into_iter().fold(first, |first, span| first.label(span, "and here")));
        }
        (block, own.map(|own| inside[own..].to_vec()).unwrap_or_default())
    }

    fn block(&mut self, pair: Parsed<'_>, own_items: Option<usize>) -> Block {
        let span = self.span(&pair);
        let errors = self.errors.len();
        let mut parts = pair.into_inner();
        let keyword = self.name(&parts.next().expect("a block has a keyword"));
        let mut block = Block { keyword, name: None, extends: Vec::new(), body: None, broken: false, span };
        for part in parts {
            match part.as_rule() {
                Rule::extends => block.extends = part.into_inner().map(|name| self.string(name)).collect(),
                Rule::body => block.body = Some(self.body(part, Place::Block, own_items)),
                _ => block.name = Some(self.string(part)),
            }
        }
        block.broken = self.errors.len() > errors;
        block
    }

    /// A body, or the `if` of an `else if` as a body of one item.
    fn body(&mut self, pair: Parsed<'_>, place: Place, own_items: Option<usize>) -> Body {
        let start = pair.as_span().start();
        let opening = self.span_of(start..start + 1);
        let mut pairs: Vec<_> = if pair.as_rule() == Rule::body { pair.into_inner().collect() } else { vec![pair] };
        let unclosed = pairs.last().is_some_and(|last| last.as_rule() == Rule::unclosed);
        pairs.truncate(own_items.unwrap_or(usize::MAX));

        let mut body = Body::default();
        let errors = self.errors.len();
        if self.nested(1, opening, |builder| builder.items(pairs, place, false, &mut body)).is_none() {
            body.lost.push(Lost::Anything);
        }
        if unclosed && self.errors.len() == errors {
            self.errors
                .push(Diagnostic::new(Code::Syntax, opening, "this `{` is never closed").help("add the missing `}`"));
        }
        body
    }

    pub(super) fn loop_head(&mut self, parts: &mut pest::iterators::Pairs<'_, Rule>) -> Loop {
        let mut next = || parts.next().expect("a loop has a variable and a source");
        let first = self.variable(&next());
        let second = next();
        if second.as_rule() == Rule::name {
            Loop { key: Some(first), item: self.variable(&second), source: self.expr(next()) }
        } else {
            Loop { key: None, item: first, source: self.expr(second) }
        }
    }

    fn param(&mut self, parts: pest::iterators::Pairs<'_, Rule>) -> Param {
        let mut param = Param::default();
        for part in parts {
            match part.as_rule() {
                Rule::param_type => param.type_name = Some(self.name(&part)),
                Rule::choices => param.choices = part.into_inner().next().map(|list| -> Expr { self.expr(list) }),
                _ => param.default = Some(self.expr(part)),
            }
        }
        param
    }

    fn bind(&mut self, body: &mut Body, name: Name, kind: BindingKind) {
        self.refuse_keyword(&name);
        match body.bindings.get(&name.value) {
            Some(first) => self.errors.push(
                Diagnostic::new(Code::Duplicate, name.span, format!("`{}` is defined twice", name.value))
                    .label(first.name.span, "first defined here")
                    .help("remove one, or give it another name"),
            ),
            None => drop(body.bindings.insert(name.value.clone(), Binding { name, kind })),
        }
    }

    fn variable(&mut self, pair: &Parsed<'_>) -> Name {
        let name = self.name(pair);
        self.refuse_keyword(&name);
        name
    }

    fn refuse_keyword(&mut self, name: &Name) {
        if tokens::RESERVED.contains(&name.as_str()) {
            let message = format!("`{}` is a word of the language, and cannot name a value", name.value);
            self.errors.push(Diagnostic::new(Code::Syntax, name.span, message).help("choose another name"));
        }
    }

    pub(super) fn name(&self, pair: &Parsed<'_>) -> Name {
        Spanned::new(pair.as_str().into(), self.span(pair))
    }
}

/// What a broken item was probably meant to define.
fn lost_by(item: &str) -> Vec<Lost> {
    let header = item.lines().next().unwrap_or_default();
    let header = &header[..header.floor_char_boundary(200)];
    let first = tokens::scan(header).into_iter().find(|token| token.kind == TokenKind::Name);
    match first.map(|token| token.text) {
        Some("import" | "for" | "if" | "else" | "cluster") => vec![Lost::Anything],
        _ => {
            let words = header.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
            words.filter(|word| !word.is_empty()).take(2).map(|word| Lost::Name(word.into())).collect()
        }
    }
}
