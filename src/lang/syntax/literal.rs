//! Numbers, quantities and the four kinds of string.

use pest::Parser;

use super::ast::{Expr, ExprKind, Literal};
use super::{Builder, Grammar, Parsed, Rule};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::shown;
use crate::base::units::{self, Topology};

/// The number, size, duration or topology that a string spells.
pub fn parse_quantity(text: &str) -> Option<Literal> {
    quantity(&Grammar::parse(Rule::lone_quantity, text).ok()?.next()?.into_inner().next()?)
}

/// `text` as a string of the language.
pub fn quote(text: &str) -> String {
    if text.contains(['"', '\\']) && !text.contains(|c: char| c == '\'' || c.is_control()) {
        return format!("'{text}'");
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\t' => "\\t".into(),
        _ if c.is_control() => format!("\\u{{{:x}}}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn quantity(pair: &Parsed<'_>) -> Option<Literal> {
    let text = pair.as_str();
    let written = || Some(text.into());
    match pair.as_rule() {
        Rule::integer => text.replace('_', "").parse().ok().map(Literal::Int),
        Rule::float => {
            let number = text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite())?;
            Some(Literal::Float(number, written()))
        }
        Rule::size => Some(Literal::Size(units::parse_size(text)?, written())),
        Rule::duration => Some(Literal::Duration(units::parse_duration(text)?, written())),
        Rule::topology => Topology::parse(text).map(Literal::Topology),
        _ => None,
    }
}

enum Stretch {
    Text(String),
    Insertion(Expr),
}

impl Builder {
    pub(super) fn number(&mut self, pair: &Parsed<'_>) -> Expr {
        let span = self.span(pair);
        let kind = quantity(pair).map(ExprKind::Literal).unwrap_or_else(|| {
            self.errors.push(bad_number(pair, span));
            ExprKind::Invalid
        });
        Expr { kind, span }
    }

    pub(super) fn string(&mut self, pair: Parsed<'_>) -> Expr {
        let span = self.span(&pair);
        let source = pair.as_str();
        let pieces = match pair.as_rule() {
            Rule::raw_string => vec![Stretch::Text(source[1..source.len() - 1].into())],
            Rule::raw_block_string => dedent(vec![Stretch::Text(source[3..source.len() - 3].into())]),
            Rule::block_string => dedent(self.pieces(pair)),
            _ => self.pieces(pair),
        };
        let literal = |text: &str| ExprKind::Literal(Literal::Text(text.into()));
        let kind = match pieces.as_slice() {
            [] => literal(""),
            [Stretch::Text(text)] => literal(text),
            _ => {
                let part = |piece| match piece {
                    Stretch::Text(text) => Expr { kind: literal(&text), span },
                    Stretch::Insertion(expr) => expr,
                };
                ExprKind::Interpolation(pieces.into_iter().map(part).collect())
            }
        };
        Expr { kind, span }
    }

    fn pieces(&mut self, string: Parsed<'_>) -> Vec<Stretch> {
        let mut pieces = Vec::new();
        for part in string.into_inner() {
            let mut buffer = [0; 4];
            let text = match part.as_rule() {
                Rule::insertion => {
                    pieces.extend(part.into_inner().map(|expr| Stretch::Insertion(self.enclosed(expr))));
                    continue;
                }
                Rule::escape => &*self.escape(&part).encode_utf8(&mut buffer),
                Rule::kept_insertion => "\\(",
                _ => part.as_str(),
            };
            match pieces.last_mut() {
                Some(Stretch::Text(last)) => last.push_str(text),
                _ => pieces.push(Stretch::Text(text.into())),
            }
        }
        pieces
    }

    fn escape(&mut self, pair: &Parsed<'_>) -> char {
        let escape = pair.as_str();
        let hex = escape.strip_prefix("\\u{").and_then(|rest| rest.strip_suffix('}'));
        let (message, help) = match (escape, hex.map(|hex| u32::from_str_radix(hex, 16).ok().and_then(char::from_u32)))
        {
            ("\\n", _) => return '\n',
            ("\\t", _) => return '\t',
            ("\\\"", _) => return '"',
            ("\\\\", _) => return '\\',
            (_, Some(Some('\0'))) => ("text cannot hold a NUL".into(), "no program can be given one"),
            (_, Some(Some(character))) => return character,
            (_, Some(None)) => {
                (format!("`{escape}` is not a Unicode character"), "write a code point, such as `\\u{e9}`")
            }
            _ => (
                format!("unknown escape `{escape}`"),
                "the escapes are \\n \\t \\\" \\\\ and \\u{…}; for a backslash write `\\\\`, or use a raw string: '…'",
            ),
        };
        self.errors.push(Diagnostic::new(Code::Literal, self.span(pair), message).help(help));
        char::REPLACEMENT_CHARACTER
    }
}

fn bad_number(pair: &Parsed<'_>, span: Span) -> Diagnostic {
    let text = pair.as_str();
    let shown = shown(text);
    let error = |message: String| Diagnostic::new(Code::Literal, span, message);
    match pair.as_rule() {
        Rule::topology => {
            error(format!("{shown} is no topology")).help("a topology has two or three axes, such as 4x4 or 2x2x4")
        }
        Rule::bad_number => {
            let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
            let unit = unit.to_lowercase();
            let respelled = match unit.as_str() {
                "" => number.trim_start_matches('0').into(),
                "g" | "gi" | "gib" | "mi" | "mib" | "t" | "ti" | "tib" | "ki" | "kib" => {
                    format!("{number}{}i", unit[..1].to_uppercase())
                }
                "gb" | "mb" | "tb" | "kb" => format!("{number}{}", unit.to_uppercase()),
                "sec" | "secs" | "min" | "mins" | "hr" | "hrs" | "hour" | "hours" | "day" | "days" => {
                    format!("{number}{}", &unit[..1])
                }
                _ => text.to_lowercase(),
            };
            let error = error(format!("{shown} is not a number, size, duration or topology"));
            match parse_quantity(&respelled) {
                Some(_) if unit.is_empty() => {
                    error.help(format!("numbers have no leading zeros: write {respelled}, or \"{text}\" for text"))
                }
                Some(_) => error.help(format!("write {respelled}")).fix(respelled),
                None => error
                    .help(format!(
                        "numbers are decimal, and quantities look like 64Gi, 1h30m or 4x4; for text, write \"{text}\""
                    ))
                    .fix(format!("\"{text}\"")),
            }
        }
        _ => {
            error(format!("{shown} is too large: it overflows")).help("numbers, bytes and seconds must fit in 63 bits")
        }
    }
}

/// Removes the line end after the opening quotes, the indent of the closing ones, and the indent that all lines share.
fn dedent(mut pieces: Vec<Stretch>) -> Vec<Stretch> {
    let is_blank = |line: &str| line.trim_start_matches([' ', '\t']).is_empty();
    if let Some(Stretch::Text(last)) = pieces.last_mut()
        && let Some(at) = last.rfind('\n').filter(|&at| is_blank(&last[at + 1..]))
    {
        last.truncate(at + 1);
    }
    let mut common: Option<String> = None;
    for (index, piece) in pieces.iter().enumerate() {
        let Stretch::Text(text) = piece else { continue };
        let mut lines = text.split('\n').skip(1).peekable();
        while let Some(line) = lines.next() {
            let before_insertion = lines.peek().is_none() && index + 1 < pieces.len();
            if !is_blank(line) || before_insertion {
                let indent = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
                let common = common.get_or_insert_with(|| indent.into());
                common.truncate(common.bytes().zip(indent.bytes()).take_while(|(a, b)| a == b).count());
            }
        }
    }
    let common = common.unwrap_or_default();
    for (index, piece) in pieces.iter_mut().enumerate() {
        let Stretch::Text(text) = piece else { continue };
        let mut lines: Vec<&str> = text.split('\n').collect();
        for line in &mut lines[1..] {
            *line = line.strip_prefix(common.as_str()).unwrap_or_default();
        }
        let opens_with_line_end = index == 0 && lines.len() > 1 && is_blank(lines[0]);
        *text = lines[usize::from(opens_with_line_end)..].join("\n");
    }
    pieces
}
