//! Any text as a flat list of tokens, for the parts of the compiler that must work without a tree.

use std::ops::Range;

use pest::Parser;

use super::{Grammar, Rule};

/// Words that cannot name a value.
pub const RESERVED: [&str; 10] = ["true", "false", "null", "self", "if", "then", "else", "for", "in", "let"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    Newline,
    Comment,
    Name,
    Number,
    String,
    /// A string that is not closed, or has a malformed insertion.
    BadString,
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'t> {
    pub kind: TokenKind,
    pub text: &'t str,
    pub start: usize,
}

impl Token<'_> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.end()
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn opens(&self) -> bool {
        matches!(self.text, "{" | "[" | "(")
    }

    pub fn closes(&self) -> bool {
        matches!(self.text, "}" | "]" | ")")
    }
}

/// Gives nothing for strings nested so deeply that pest refuses them.
pub fn scan(text: &str) -> Vec<Token<'_>> {
    let pairs = super::with_stack(|| Grammar::parse(Rule::tokens, text))
        .into_iter()
        .flatten()
        .flat_map(super::Parsed::into_inner);
    let tokens = pairs.filter_map(|pair| {
        let kind = match pair.as_rule() {
            Rule::newline => TokenKind::Newline,
            Rule::comment => TokenKind::Comment,
            Rule::name => TokenKind::Name,
            Rule::numeral => TokenKind::Number,
            Rule::quoted => TokenKind::String,
            Rule::bad_string => TokenKind::BadString,
            Rule::symbol => TokenKind::Symbol,
            _ => return None,
        };
        Some(Token { kind, text: pair.as_str(), start: pair.as_span().start() })
    });
    tokens.collect()
}
