//! Says what is wrong with an item that did not parse, knowing the slips of people used to YAML and word processors.

use std::ops::Range;

use pest::Parser;

use super::tokens::{self, Token, TokenKind};
use super::{Grammar, Rule, failure_offset, quote};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::shown;

pub fn explain(text: &str, span: Span) -> Diagnostic {
    let mut tokens = tokens::scan(text);
    tokens.retain(|token| token.kind != TokenKind::Comment);
    let failure = Grammar::parse(Rule::lone_item, text).err().map_or(0, |error| failure_offset(&error));
    let item = Broken { text, span, tokens, failure };
    item.yaml_habit()
        .or_else(|| item.bad_token())
        .or_else(|| item.bad_header())
        .or_else(|| item.unquoted_text())
        .or_else(|| item.unclosed_bracket())
        .unwrap_or_else(|| item.unexpected())
}

struct Broken<'t> {
    text: &'t str,
    span: Span,
    tokens: Vec<Token<'t>>,
    /// How far the parser got.
    failure: usize,
}

impl Broken<'_> {
    fn error(&self, range: Range<usize>, message: impl Into<String>) -> Diagnostic {
        let start = self.span.range().start;
        Diagnostic::new(Code::Syntax, Span::new(self.span.file, start + range.start..start + range.end), message)
    }

    fn yaml_habit(&self) -> Option<Diagnostic> {
        if self.text.starts_with("- ") || self.text.starts_with("---") {
            let help = "lists are written [a, b], and blocks need no separator; `accelc import` converts a manifest";
            return Some(self.error(0..1, "this looks like YAML").help(help));
        }
        let starts_item = |at: usize| at == 0 || matches!(self.tokens[at - 1].text, "{" | "," | "\n");
        let (_, pair) = self.tokens.windows(2).enumerate().find(|(at, pair)| {
            let is_key = matches!(pair[0].kind, TokenKind::Name | TokenKind::String);
            is_key && pair[1].text == ":" && starts_item(*at) && pair[1].end() >= self.failure
        })?;
        let help = format!("write `{} = …`", pair[0].text);
        Some(self.error(pair[1].range(), "a field is set with `=`, not `:`").help(help).fix(" ="))
    }

    /// The first token that is wrong wherever it stands.
    fn bad_token(&self) -> Option<Diagnostic> {
        self.tokens.iter().find_map(|token| match token.kind {
            TokenKind::BadString => Some(self.bad_string(token)),
            TokenKind::Symbol if token.text == "'" => Some(self.bad_string(token)),
            TokenKind::Symbol => self.foreign_character(token),
            _ => None,
        })
    }

    fn bad_string(&self, token: &Token<'_>) -> Diagnostic {
        let is_block = token.text.starts_with("\"\"\"") || token.text.starts_with("'''");
        let quotes = &token.text[..if is_block { 3 } else { 1 }];
        let closed = token.text.len() >= 2 * quotes.len() && token.text.ends_with(quotes);
        let malformed = |at: &usize| Grammar::parse(Rule::insertion, &self.text[*at..]).is_err();
        let mut insertions = token.text.match_indices("\\(").take(100).map(|(at, _)| token.start + at);
        match insertions.find(|at| !self.text[..*at].ends_with('\\') && malformed(at)) {
            Some(at) if closed => self
                .error(at..at + 2, "`\\(` must be followed by an expression and `)`")
                .help("for the text `\\(`, as in sed or find, write `\\\\(`, or use a raw string: '…' or '''…'''"),
            _ => {
                let curly = token.text.contains(['”', '’']);
                let help = match (curly, is_block) {
                    (true, _) => format!("a curly quote does not close it: type a straight quote, {quotes}"),
                    (_, true) => format!("add the closing {quotes}"),
                    _ => format!("add the closing quote, {quotes}; text of several lines goes between \"\"\""),
                };
                self.error(token.start..token.start + quotes.len(), "this string is never closed").help(help)
            }
        }
    }

    fn foreign_character(&self, token: &Token<'_>) -> Option<Diagnostic> {
        let character = token.text.chars().next().filter(|c| !c.is_ascii() || c.is_control())?;
        let code = format!("U+{:04X}", u32::from(character));
        let replace = |what: String, with: &str, name: &str| {
            self.error(token.range(), format!("{what} cannot stand here"))
                .help(format!("replace it with {name}"))
                .fix(with)
        };
        Some(match character {
            '“' | '”' | '„' | '‘' | '’' | '«' | '「' | '＂' | '＇' => self.curly_quotes(token),
            '\u{a0}' | '\u{202f}' => replace(format!("a non-breaking space ({code})"), " ", "an ordinary space"),
            '\u{3000}' => replace(format!("a full-width space ({code})"), " ", "an ordinary space"),
            '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}' => {
                replace(format!("an invisible character ({code})"), "", "nothing")
            }
            _ if character.is_whitespace() => replace(format!("a special space ({code})"), " ", "an ordinary space"),
            '×' => replace("the multiplication sign `×`".into(), "x", "the letter `x`"),
            '–' | '—' | '−' => replace(format!("the dash `{character}`"), "-", "`-`"),
            '：' => replace("the full-width `：`".into(), " =", "`=`"),
            '！'..='～' | '、' | '。' | '【' | '】' => {
                let ascii = match character {
                    '、' => ',',
                    '。' => '.',
                    '【' => '[',
                    '】' => ']',
                    _ => char::from_u32(u32::from(character) - 0xFEE0)?,
                };
                replace(format!("the full-width `{character}`"), &ascii.to_string(), &format!("the ASCII `{ascii}`"))
            }
            _ => self
                .error(token.range(), format!("unexpected character {} ({code})", shown(token.text)))
                .help("names are ASCII letters, digits and `_`; other text goes in quotes"),
        })
    }

    fn curly_quotes(&self, opening: &Token<'_>) -> Diagnostic {
        let line = self.text[opening.end()..].lines().next().unwrap_or_default();
        let closing = line.char_indices().find(|(_, c)| "”“’»」＂＇\"".contains(*c));
        let end = closing.map_or(opening.end(), |(at, c)| opening.end() + at + c.len_utf8());
        let straight = closing.map_or("\"".into(), |(at, _)| format!("\"{}\"", &line[..at]));
        let error = self.error(opening.start..end, "curly quotes do not make a string");
        error.help(format!("use straight quotes: {straight}")).fix(straight)
    }

    fn bad_header(&self) -> Option<Diagnostic> {
        let header = &self.tokens
            [..self.tokens.iter().position(|token| matches!(token.text, "{" | "\n")).unwrap_or(self.tokens.len())];
        let first = header.first()?;
        let second = header.get(1)?;
        let last = header.last()?;
        let is_statement = ["let", "param", "for", "if", "else"].contains(&first.text);
        if first.kind != TokenKind::Name || is_statement || header.iter().any(|token| matches!(token.text, "=" | "+="))
        {
            return None;
        }
        let has_body = self.tokens.get(header.len()).is_some_and(|token| token.text == "{");
        if let Some(word) =
            header.get(2).filter(|word| word.kind == TokenKind::Name && word.text != "extends" && has_body)
        {
            let error = self.error(word.range(), format!("expected `extends` or `{{`, found `{}`", word.text));
            return Some(error.suggest_name(word.text, ["extends"]));
        }
        let extends = (1..header.len()).find(|&at| header[at].text == "extends");
        let bare = match extends {
            _ if second.kind != TokenKind::String && (has_body || first.text == "import") && extends != Some(1) => {
                second.start..header[extends.unwrap_or(header.len()) - 1].end()
            }
            Some(at) if header.get(at + 1).is_some_and(|name| name.kind != TokenKind::String) => {
                header[at + 1].start..last.end()
            }
            _ if has_body => return None,
            _ => {
                let error =
                    self.error(first.end()..second.start, format!("expected `=` or a block after `{}`", first.text));
                return Some(
                    error.help(format!("a field is written `{0} = …`, and a block `{0} \"name\" {{ … }}`", first.text)),
                );
            }
        };
        let word = &self.text[bare.clone()];
        let help = format!("write \"{word}\", or \"\\({word})\" for the value of that name");
        Some(self.error(bare, format!("{} needs quotes here", shown(word))).help(help).fix(quote(word)))
    }

    /// `image = example.com/a:1`, `command = python train.py`.
    fn unquoted_text(&self) -> Option<Diagnostic> {
        let equals = self.tokens.iter().rposition(|token| token.text == "=" && token.start < self.failure)?;
        let value = &self.tokens[equals + 1..];
        let value =
            &value[..value.iter().position(|token| matches!(token.text, "\n" | "," | "}")).unwrap_or(value.len())];
        let first = value.first()?;
        let last = value.last()?;
        let is_code = |token: &Token<'_>| {
            token.kind == TokenKind::String
                || token.opens()
                || ["=", ";", "if", "for", "+", "*", "&&", "?"].contains(&token.text)
        };
        if value.len() < 2 || value.iter().any(is_code) {
            return None;
        }
        // In a URL, what follows `//` was taken for a comment.
        let url_end = self.text[last.end()..]
            .strip_prefix("//")
            .map(|rest| 2 + rest.find([' ', '\n', ',']).unwrap_or(rest.len()));
        let range = first.start..last.end() + url_end.unwrap_or(0);
        let text = &self.text[range.clone()];
        let joined = text.replace(' ', "");
        let (problem, better) = match super::parse_quantity(&joined) {
            Some(_) => ("is written without spaces", joined),
            None => ("needs quotes", quote(text)),
        };
        Some(self.error(range, format!("{} {problem}", shown(text))).help(format!("write {better}")).fix(better))
    }

    fn unclosed_bracket(&self) -> Option<Diagnostic> {
        let closer = |opener: &Token<'_>| match opener.text {
            "(" => ")",
            "[" => "]",
            _ => "}",
        };
        let mut open: Vec<&Token<'_>> = Vec::new();
        for token in &self.tokens {
            if token.opens() {
                open.push(token);
            } else if token.closes() {
                match open.last() {
                    Some(opener) if closer(opener) != token.text => break,
                    _ => drop(open.pop()),
                }
            }
        }
        let opener = open.last()?;
        let error = self.error(opener.range(), format!("this `{}` is never closed", opener.text));
        Some(error.help(format!("add the missing `{}`", closer(opener))))
    }

    fn unexpected(&self) -> Diagnostic {
        let at = self.tokens.iter().position(|token| token.end() > self.failure && token.kind != TokenKind::Newline);
        let Some(at) = at else {
            let last = self.tokens.iter().rfind(|token| token.kind != TokenKind::Newline);
            let (range, word) = last.map_or((0..0, ""), |last| (last.range(), last.text));
            let has = |word: &str| self.tokens.iter().any(|token| token.text == word);
            let help = if has("then") && !has("else") {
                "an `if` that gives a value needs an `else`"
            } else if has("=") {
                "give it a value, or remove the line"
            } else {
                "an item is `name = value`, a block, `let`, `for` or `if`"
            };
            return self.error(range, format!("this is unfinished: something must follow {}", shown(word))).help(help);
        };
        let token = &self.tokens[at];
        let error = self.error(token.range(), format!("unexpected {}", shown(token.text)));
        let next = self.tokens.get(at + 1).map(|next| next.text);
        match (token.text, token.kind) {
            (";", _) => error.help("fields end at a line end or a comma").fix(","),
            (",", _) => error.help("remove the extra comma").fix(""),
            ("and", _) => error.help("write `&&`").fix("&&"),
            ("or", _) => error.help("write `||`").fix("||"),
            ("=", _) if self.tokens[0].text == "if" => error.help("compare with `==`").fix("=="),
            ("==", _) if at == 1 => error.help("a field is set with one `=`").fix("="),
            ("then", _) => error.help("at the start of an item, `if` takes braces: if condition { … }"),
            ("|" | ">", _) => error.help("text of several lines goes between \"\"\""),
            ("$", _) => error.help("a name stands by itself, and is put in a string as \"\\(name)\""),
            ("-" | "." | "/", _) if self.tokens[at.saturating_sub(1)].kind == TokenKind::Name => {
                error.help("names of fields have only letters, digits and `_`; other keys of a map go in quotes")
            }
            (_, TokenKind::Name) if next == Some("=") => error.help("put a comma or a line end between fields"),
            (_, TokenKind::String | TokenKind::Number | TokenKind::Name) if at > 0 => {
                error.help("is a comma or an operator missing before it?")
            }
            _ => error.help("an item is `name = value`, a block, `let`, `for` or `if`"),
        }
    }
}
