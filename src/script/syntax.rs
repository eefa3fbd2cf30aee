//! Hands shell text to the parser, within the limits that keep it quick.

use std::sync::LazyLock;

use brush_parser::word::WordPieceWithSource;
use brush_parser::{ParseError, Parser, ParserOptions, ast};
use regex::bytes::{Captures, Regex};

use super::field::UNKNOWN;

/// The parser's time can double with each level of brackets, and it recurses for each level of anything.
const MOST_BRACKETS: usize = 10;
const MOST_BLOCKS: usize = 60;
const STACK_BYTES: usize = 64 << 20;

static OPTIONS: LazyLock<ParserOptions> = LazyLock::new(ParserOptions::default);

/// What a reader or a template engine is meant to replace, as in `<your-token>` and `{{ nodes }}`, and all that is not
/// printable ASCII.
static MASKED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)<+[A-Za-z][A-Za-z0-9_./ -]*[A-Za-z]>|\{\{[^{}\n]*\}\}|\{%[^\n]*%\}|[^\t\n -~]";
    Regex::new(pattern).expect("it is constant")
});

/// The script in ASCII, with every byte in its place.
pub fn prepared(text: &str) -> String {
    let masked = MASKED.replace_all(text.as_bytes(), |found: &Captures<'_>| match &found[0] {
        here_document if here_document.starts_with(b"<<") => here_document.to_vec(),
        statement if statement.starts_with(b"{%") => vec![b' '; statement.len()],
        [_] => b"_".to_vec(),
        other => vec![UNKNOWN as u8; other.len()],
    });
    String::from_utf8_lossy(&masked).into_owned()
}

/// Quotes are not regarded, so this errs on the side of too deep.
fn is_too_deep(text: &str) -> bool {
    let mut brackets: usize = 0;
    let mut blocks: usize = 0;
    for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
        for word in line.split([' ', '\t', ';']) {
            match word {
                "if" | "for" | "while" | "until" | "case" | "coproc" | "!" => blocks += 1,
                "fi" | "done" | "esac" | "]]" | "]" => blocks = blocks.saturating_sub(1),
                _ => {}
            }
            for byte in word.bytes() {
                brackets =
                    (brackets + usize::from(b"({[".contains(&byte))).saturating_sub(b")}]".contains(&byte).into());
                if brackets > MOST_BRACKETS {
                    return true;
                }
            }
            if blocks > MOST_BLOCKS {
                return true;
            }
        }
    }
    false
}

/// Why a text was not read, and at which offset.
pub struct Unread {
    pub problem: &'static str,
    pub offset: usize,
}

pub fn program(text: &str) -> Result<ast::Program, Unread> {
    if is_too_deep(text) {
        return Err(Unread { problem: "it is nested too deeply", offset: 0 });
    }
    let parse = || Parser::new(text.as_bytes(), &OPTIONS).parse_program();
    stacker::maybe_grow(STACK_BYTES / 16, STACK_BYTES, parse).map_err(|error| {
        let offset = match error {
            ParseError::ParsingNear(position) | ParseError::Tokenizing { position: Some(position), .. } => {
                position.index
            }
            _ => text.len(),
        };
        Unread { problem: "it could not be read as bash", offset }
    })
}

pub fn word(text: &str) -> Option<Vec<WordPieceWithSource>> {
    if is_too_deep(text) { None } else { brush_parser::word::parse(text, &OPTIONS).ok() }
}

pub fn here_document(text: &str) -> Option<Vec<WordPieceWithSource>> {
    if is_too_deep(text) { None } else { brush_parser::word::parse_heredoc(text, &OPTIONS).ok() }
}

pub fn arithmetic(text: &str) -> Option<ast::ArithmeticExpr> {
    if text.len() > 200 || is_too_deep(text) { None } else { brush_parser::arithmetic::parse(text).ok() }
}
