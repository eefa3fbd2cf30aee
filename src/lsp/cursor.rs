//! Where the cursor is, told from tokens alone: a file that is being typed has no tree to ask.

use std::ops::Range;

use lsp_types::Uri;

use crate::base::source::SourceFile;
use crate::lang::schema::{BlockSpec, FieldSpec};
use crate::lang::syntax::tokens::{self, Token, TokenKind};
use crate::project::SCHEMA;

pub struct Cursor<'c> {
    pub uri: &'c Uri,
    pub file: &'c SourceFile,
    pub offset: usize,
    tokens: Vec<Token<'c>>,
    /// The word, string or comment that it is in or just after.
    pub token: Option<Token<'c>>,
    /// The brackets that are open before that, outermost first, as positions in `tokens`.
    open: Vec<usize>,
    /// How many tokens stand before `token`.
    before: usize,
}

impl<'c> Cursor<'c> {
    pub fn new(uri: &'c Uri, file: &'c SourceFile, offset: usize) -> Self {
        let tokens = tokens::scan(&file.text);
        let at = tokens.iter().position(|token| {
            !matches!(token.kind, TokenKind::Symbol | TokenKind::Newline)
                && token.start <= offset
                && offset <= token.end()
        });
        let before = at.unwrap_or_else(|| tokens.partition_point(|token| token.end() <= offset));
        Self { uri, file, offset, token: at.map(|at| tokens[at]), open: open_brackets(&tokens, before), tokens, before }
    }

    pub fn previous(&self, back: usize) -> &'c str {
        self.before.checked_sub(back).map_or("\n", |index| self.tokens[index].text)
    }

    pub fn next(&self) -> &'c str {
        self.tokens.get(self.before + usize::from(self.token.is_some())).map_or("\n", |token| token.text)
    }

    /// The text of the string that it is in, without its quotes.
    pub fn string(&self) -> Option<&'c str> {
        self.token
            .filter(|token| matches!(token.kind, TokenKind::String | TokenKind::BadString))
            .map(|token| token.text.trim_matches(['"', '\'']))
    }

    /// Whether it is in the `\(…)` of a string.
    pub fn is_in_insertion(&self) -> bool {
        let before = self
            .token
            .filter(|_| self.string().is_some())
            .map_or("", |token| &self.file.text[token.start..self.offset]);
        before.rsplit_once("\\(").is_some_and(|(_, inside)| inside.matches(')').count() <= inside.matches('(').count())
    }

    /// The name around it, which may be inside a string.
    pub fn word(&self) -> Range<usize> {
        let text = &self.file.text;
        let is_other = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let start = text[..self.offset].trim_end_matches(|c| !is_other(c)).len();
        start..text[self.offset..].find(is_other).map_or(text.len(), |end| self.offset + end)
    }

    pub fn follows_self(&self) -> bool {
        self.file.text[..self.word().start].ends_with("self.")
    }

    /// The tokens of the item that ends before position `end`.
    fn item(&self, end: usize) -> &[Token<'c>] {
        // Read backwards, a closed list or call is entered at its closing bracket.
        let mut depth = 0usize;
        let is_boundary = |index: &usize| match self.tokens[*index].text {
            "]" | ")" => {
                depth += 1;
                false
            }
            "[" | "(" => {
                depth = depth.saturating_sub(1);
                false
            }
            _ if depth > 0 => false,
            "\n" | "{" | "}" => true,
            "," => {
                self.tokens.get(index + 1).is_none_or(|next| !next.text.starts_with('"'))
                    && self.tokens[..*index].iter().rev().nth(1).is_none_or(|token| token.text != "for")
            }
            _ => false,
        };
        &self.tokens[(0..end).rev().find(is_boundary).map_or(0, |index| index + 1)..end]
    }

    /// What has been typed of the current item. Inside a list, that is the item that holds the list.
    pub fn current_item(&self) -> &[Token<'c>] {
        let list = self.open.iter().rev().take_while(|&&opener| self.tokens[opener].text != "{").last();
        self.item(list.copied().unwrap_or(self.before))
    }

    /// The block that it is in: `None` in a map, and `Some(None)` at the top level.
    pub fn block(&self) -> Option<Option<&'static BlockSpec>> {
        self.open.iter().filter(|&&opener| self.tokens[opener].text == "{").try_fold(
            None,
            |outer: Option<&'static BlockSpec>, &opener| {
                let header = self.item(opener);
                match header.first()?.text {
                    _ if matches!(header.last()?.text, "=" | "+=" | "in" | "+" | "[" | "(") => None,
                    "for" | "if" | "else" => Some(outer),
                    keyword => SCHEMA.block(outer, keyword).map(Some),
                }
            },
        )
    }

    /// The field whose value it is in.
    pub fn field(&self) -> Option<&'static FieldSpec> {
        let [name, equals, ..] = self.current_item() else { return None };
        self.block()??.field(name.text).filter(|_| matches!(equals.text, "=" | "+="))
    }

    pub fn starts_item(&self) -> bool {
        self.current_item().is_empty()
            && self.string().is_none()
            && self.open.last().is_none_or(|&opener| self.tokens[opener].text == "{")
    }

    /// The tokens whose brackets are all around the cursor too, each with those that follow it and its depth.
    fn in_scope(&self) -> Vec<(&[Token<'c>], usize)> {
        let mut open = Vec::new();
        let mut found = Vec::new();
        for (index, token) in self.tokens.iter().enumerate() {
            if self.open.starts_with(&open) {
                found.push((&self.tokens[index..], open.len()));
            }
            track(&mut open, &self.tokens, index, token);
        }
        found
    }

    /// The names that this file defines here, innermost last.
    pub fn definitions(&self) -> Vec<Token<'c>> {
        let mut found: Vec<(usize, Token<'c>)> = Vec::new();
        for (tokens, depth) in self.in_scope() {
            let is_around = || {
                let body = self.open.get(depth).map(|&opener| self.item(opener).first().map(|first| first.start));
                body == Some(Some(tokens[0].start))
                    || (tokens[0].start < self.offset
                        && self.open.last().is_some_and(|&opener| self.tokens[opener].text == "["))
            };
            match tokens {
                [word, name, ..] if matches!(word.text, "let" | "param") => found.push((depth, *name)),
                [word, rest @ ..] if word.text == "for" && is_around() => found
                    .extend(rest.iter().take(3).take_while(|token| token.text != "in").map(|name| (depth + 1, *name))),
                _ => {}
            }
        }
        found.sort_by_key(|(depth, _)| *depth);
        found.into_iter().map(|(_, name)| name).filter(|name| name.kind == TokenKind::Name).collect()
    }

    /// The accelerator that the nearest block around it names outright.
    pub fn written_accelerator(&self) -> Option<&'c str> {
        let named = self.in_scope().into_iter().filter_map(|(tokens, depth)| match tokens {
            [name, equals, value, ..]
                if name.text == "accelerator" && equals.text == "=" && value.kind == TokenKind::String =>
            {
                Some((depth, value.text.trim_matches(['"', '\''])))
            }
            _ => None,
        });
        named.filter(|(_, name)| !name.contains('\\')).max_by_key(|(depth, _)| *depth).map(|(_, name)| name)
    }

    /// The file with the item that is being typed blanked out and its braces closed, so that the rest can be evaluated.
    pub fn mended_text(&self) -> String {
        let text = &self.file.text;
        let is_header = self.current_item().get(1).is_some_and(|second| !matches!(second.text, "=" | "+="));
        let start = self.current_item().first().or(self.token.as_ref()).map_or(self.offset, |first| first.start);
        let blank = if is_header { 0..0 } else { start..self.token.map_or(self.offset, |token| token.end()) };
        let unclosed = open_brackets(&self.tokens, self.tokens.len())
            .iter()
            .filter(|&&opener| self.tokens[opener].text == "{")
            .count();
        format!(
            "{}#{}\n{}\n{}",
            &text[..blank.start],
            " ".repeat(blank.len().saturating_sub(2)),
            text[blank.end..].trim_start_matches([',', ' ']),
            "}".repeat(unclosed)
        )
    }
}

fn open_brackets(tokens: &[Token<'_>], end: usize) -> Vec<usize> {
    let mut open = Vec::new();
    for (index, token) in tokens[..end].iter().enumerate() {
        track(&mut open, tokens, index, token);
    }
    open
}

/// A brace also ends the lists that were left open inside it.
fn track(open: &mut Vec<usize>, tokens: &[Token<'_>], index: usize, token: &Token<'_>) {
    if token.opens() {
        open.push(index);
    } else if token.text == "}" {
        open.truncate(open.iter().rposition(|&opener| tokens[opener].text == "{").unwrap_or(0));
    } else if token.closes() {
        open.pop_if(|opener| tokens[*opener].text != "{");
    }
}
