//! The formatter. It works on tokens, so every comment stays where it is; it keeps the author's line breaks, and
//! decides indents, spaces, commas at line ends and alignment.

use unicode_width::UnicodeWidthStr;

use super::ast::Operator;
use super::tokens::{self, Token, TokenKind};

const INDENT: &str = "  ";

/// Formats a file that has no syntax error.
pub fn format(source: &str) -> String {
    let mut lines = Layout::default().run(&break_groups(tokens::scan(source)));
    align_equals(&mut lines);
    align_comments(&mut lines);
    let mut out = String::new();
    for line in lines {
        if line.after_blank {
            out.push('\n');
        }
        out += &INDENT.repeat(line.depth);
        out += &line.code;
        if let Some(comment) = line.comment {
            out += if line.code.is_empty() { "" } else { " " };
            out += comment.trim_end();
        }
        out.push('\n');
    }
    out
}

/// Gives each bracket of a group that spans lines the end or the start of a line.
fn break_groups(tokens: Vec<Token<'_>>) -> Vec<Token<'_>> {
    let mut spans_lines = vec![false; tokens.len()];
    let mut open: Vec<usize> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if token.opens() {
            open.push(index);
        } else if token.closes() {
            spans_lines[index] = open.pop().is_some_and(|opener| spans_lines[opener]);
        } else if token.text.contains('\n') {
            // `[{ … }]` may hug its one item; braces never do.
            for (level, &opener) in open.iter().rev().enumerate() {
                spans_lines[opener] |= tokens[opener].text == "{" || (level == 0 && tokens[opener].text == "[");
            }
        }
    }
    let newline = Token { kind: TokenKind::Newline, text: "\n", start: 0 };
    let mut out: Vec<Token<'_>> = Vec::with_capacity(tokens.len());
    for (index, token) in tokens.iter().enumerate() {
        if spans_lines[index] && token.closes() && out.last().is_some_and(|last| last.kind != TokenKind::Newline) {
            out.push(newline);
        }
        out.push(*token);
        let ends_line =
            tokens.get(index + 1).is_some_and(|next| matches!(next.kind, TokenKind::Newline | TokenKind::Comment));
        if spans_lines[index] && token.opens() && !ends_line {
            out.push(newline);
        }
    }
    out
}

#[derive(Default)]
struct Line<'t> {
    depth: usize,
    code: String,
    comment: Option<&'t str>,
    after_blank: bool,
    /// Where the key ends, if the line starts with `key =`.
    key_end: Option<usize>,
    /// It leaves a bracket or a string open.
    continues: bool,
}

struct Bracket {
    bracket: char,
    /// The depth of the line that opened it.
    depth: usize,
    is_comprehension: bool,
}

/// A token as it acts where it stands.
#[derive(Clone, Copy, Default)]
struct Written<'t> {
    text: &'t str,
    /// An operand has just ended, so `-` would subtract and `[` would index.
    ends_operand: bool,
    /// The item cannot end here.
    needs_more: bool,
    hugs_next: bool,
}

#[derive(Default)]
struct Layout<'t> {
    lines: Vec<Line<'t>>,
    groups: Vec<Bracket>,
    previous: Written<'t>,
}

impl<'t> Layout<'t> {
    fn run(mut self, tokens: &[Token<'t>]) -> Vec<Line<'t>> {
        let rows: Vec<&[Token<'t>]> = tokens.split(|token| token.kind == TokenKind::Newline).collect();
        let mut next_code = vec![""; rows.len() + 1];
        for (index, row) in rows.iter().enumerate().rev() {
            next_code[index] = row
                .first()
                .filter(|first| first.kind != TokenKind::Comment)
                .map_or(next_code[index + 1], |first| first.text);
        }
        let mut after_blank = false;
        for (index, row) in rows.iter().enumerate() {
            if row.is_empty() {
                after_blank = true;
            } else {
                self.row(row, std::mem::take(&mut after_blank), next_code[index + 1]);
            }
        }
        self.lines
    }

    fn row(&mut self, row: &[Token<'t>], after_blank: bool, next: &str) {
        let (code, comment) = match row.split_last() {
            Some((last, code)) if last.kind == TokenKind::Comment => (code, Some(last.text)),
            _ => (row, None),
        };
        let first = code.first().map_or("", |token| token.text);
        let bracket = self.groups.last().map_or('{', |group| group.bracket);
        let opens_body = first == "{" && bracket == '{' && !self.previous.needs_more;
        let is_else_statement =
            first == "else" && self.previous.text == "}" && code.last().is_some_and(|last| last.text == "{");
        let joins = (opens_body || is_else_statement || first == ",")
            && self.lines.last().is_some_and(|last| last.comment.is_none());
        let mut line = match self.lines.pop_if(|_| joins) {
            Some(line) => line,
            None => self.start_line(code, after_blank, opens_body || is_else_statement),
        };
        for (index, token) in code.iter().enumerate() {
            let ends_item = matches!(code.get(index + 1).map(|next| next.text), None | Some("}" | "]"));
            let in_braces = self.groups.last().is_none_or(|group| group.bracket == '{');
            let is_spare = token.text == ","
                && ends_item
                && (index + 1 < code.len() || (in_braces && !next.starts_with(['"', '\''])) || self.is_map_row(code));
            if !is_spare {
                self.write(&mut line, token, code.get(index + 1).map_or(next, |next| next.text));
            }
        }
        let in_list = self.groups.last().is_some_and(|group| group.bracket == '[' && !group.is_comprehension);
        if in_list && self.previous.ends_operand && !code.is_empty() && !matches!(next, "then" | "else" | ",") {
            self.write(&mut line, &Token { kind: TokenKind::Symbol, text: ",", start: 0 }, next);
        }
        line.continues =
            line.code.contains('\n') || self.previous.needs_more || matches!(self.previous.text, "{" | "[" | "(");
        line.comment = comment;
        if !line.code.is_empty() || comment.is_some() {
            self.lines.push(line);
        }
    }

    /// A comma before a line that starts with a string is needed only in a list of `extends`.
    fn is_map_row(&self, code: &[Token<'t>]) -> bool {
        self.groups.last().is_some_and(|group| group.bracket == '{') && code.iter().any(|token| token.text == "=")
    }

    fn start_line(&mut self, code: &[Token<'t>], after_blank: bool, is_statement_part: bool) -> Line<'t> {
        let closes = code.first().is_some_and(Token::closes);
        let in_parentheses = self.groups.last().is_some_and(|group| group.bracket == '(' || group.is_comprehension);
        let is_branch = code.first().is_some_and(|first| matches!(first.text, "then" | "else"))
            && code.get(1).is_none_or(|next| next.text != "=");
        let continued = !is_statement_part && (is_branch || (self.previous.needs_more && !in_parentheses));
        let depth = match self.groups.last() {
            Some(group) if closes => group.depth,
            Some(group) => group.depth + 1 + usize::from(continued),
            None => usize::from(continued),
        };
        let after_opener = self.lines.last().is_none_or(|last| last.code.ends_with(['{', '[', '(']));
        if !continued && !in_parentheses && !code.is_empty() {
            self.previous.ends_operand = false;
        }
        let has_key = !continued && code.get(1).is_some_and(|second| second.text == "=");
        let key_end = code.first().filter(|_| has_key).map(|key| key.text.len());
        Line { depth, after_blank: after_blank && !closes && !after_opener, key_end, ..Line::default() }
    }

    fn write(&mut self, line: &mut Line<'t>, token: &Token<'t>, next: &str) {
        let text = token.text;
        let previous = self.previous;
        let is_keyword = ["if", "then", "else", "for", "in", "extends"].contains(&text)
            && previous.text != "."
            && !matches!(next, "=" | "+=")
            && (text != "extends" || next.starts_with(['"', '\'']));
        let is_sign = text == "!" || (text == "-" && !previous.ends_operand);
        let hugs_previous = match text {
            "," | ":" | "." | ")" | "]" => true,
            "(" | "[" => previous.ends_operand,
            "}" => previous.text == "{",
            _ => false,
        };
        if !line.code.is_empty() && !previous.hugs_next && !hugs_previous {
            line.code.push(' ');
        }
        if token.kind == TokenKind::String && text.contains('\n') {
            line.code += &reindent(text, line.depth + 1);
        } else {
            line.code += text;
        }
        if token.opens() {
            // An index is written like parentheses: it has no items.
            let bracket = if text == "[" && previous.ends_operand { '(' } else { char::from(text.as_bytes()[0]) };
            self.groups.push(Bracket { bracket, depth: line.depth, is_comprehension: text == "[" && next == "for" });
        } else if token.closes() {
            self.groups.pop();
        }
        self.previous = Written {
            text,
            ends_operand: token.closes() || (token.kind != TokenKind::Symbol && !is_keyword),
            needs_more: is_keyword
                || is_sign
                || matches!(text, "=" | "+=" | ":")
                || Operator::from_symbol(text).is_some(),
            hugs_next: is_sign || matches!(text, "(" | "[" | "."),
        };
    }
}

/// Moves a block string to `depth`. Its common indent is no part of its value, so only plain cases are touched.
fn reindent(string: &str, depth: usize) -> String {
    let lines: Vec<&str> = string.split('\n').collect();
    let [opening, inside @ .., closing] = lines.as_slice() else { return string.into() };
    let indent_of = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let is_plain = |line: &&str| {
        let has_open_insertion =
            line.rfind("\\(").is_some_and(|at| line[at..].matches('(').count() > line[at..].matches(')').count());
        !line.trim_start_matches(' ').starts_with('\t') && !line.contains(*opening) && !has_open_insertion
    };
    let common = inside.iter().filter(|line| indent_of(line) < line.len()).map(|line| indent_of(line)).min();
    let Some(common) =
        common.filter(|_| opening.len() == 3 && closing.trim_start() == *opening && inside.iter().all(is_plain))
    else {
        return string.into();
    };
    let indent = INDENT.repeat(depth);
    let moved = inside
        .iter()
        .map(|line| if line.len() <= common { "\n".into() } else { format!("{indent}{}\n", &line[common..]) });
    format!("{opening}\n{}{indent}{opening}", moved.collect::<String>())
}

fn adjacent(above: &Line<'_>, below: &Line<'_>) -> bool {
    above.depth == below.depth && !below.after_blank && !above.continues && !below.continues
}

fn align_equals(lines: &mut [Line<'_>]) {
    let key_width = |line: &Line<'_>| line.key_end.map_or(0, |end| line.code[..end].width());
    for run in
        lines.chunk_by_mut(|above, below| adjacent(above, below) && above.key_end.is_some() && below.key_end.is_some())
    {
        let widest = run.iter().map(key_width).max().unwrap_or(0);
        for line in run {
            let padding = " ".repeat(widest - key_width(line));
            line.code.insert_str(line.key_end.unwrap_or(0), &padding);
        }
    }
}

fn align_comments(lines: &mut [Line<'_>]) {
    let has_both = |line: &Line<'_>| line.comment.is_some() && !line.code.is_empty();
    for run in lines.chunk_by_mut(|above, below| adjacent(above, below) && has_both(above) && has_both(below)) {
        let widest = run.iter().map(|line| line.code.width()).max().unwrap_or(0);
        for line in run {
            line.code += &" ".repeat(widest - line.code.width());
        }
    }
}
