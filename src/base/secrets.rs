//! Finds the values of secrets in a text, so that no message shows one.
//!
//! It reads the text and no parse of it, since the file that a message quotes may be broken. Hiding too much costs
//! little, so it errs on that side.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// How the name of a credential ends.
const NAME: &str = "(?i-u:password|passwd|passphrase|[_-]pass|[_-]pwd|token|[a-z_.-]secret|credentials?|\
    (?:api|access|secret|private|auth|account|license|encryption)[_-]?key)";

/// The tokens of Hugging Face, OpenAI, GitHub, GitLab, NVIDIA and AWS.
const TOKEN: &str = "(?-u:\\b)(?:hf_[A-Za-z0-9]{30,}|(?:sk-|gh[pousr]_|github_pat_|glpat-|nvapi-)[A-Za-z0-9_-]{20,}|\
    AKIA[A-Z0-9]{16})";

fn pattern(text: &str) -> Regex {
    Regex::new(&text.replace("NAME", NAME).replace("TOKEN", TOKEN)).expect("the patterns are constant")
}

/// What stands before a value: a key or a variable, the `name` of a variable of Kubernetes, and a flag.
static BEFORE_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"NAME\\?["']?[ \t]*[:=][ \t]*"#,
        r#"|NAME\\?["']?,?(?:[ \t\n]|#.*\n)*\\?["']?value\\?["']?[ \t]*[:=][ \t]*"#,
        r#"|--[A-Za-z_-]*NAME["']?(?:,[ \t\n]*|[ \t]*\n[ \t]*- +| +)"#,
    ))
});

/// A value that is told by its own form, or by a `name` that comes after it.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(TOKEN)|://[^/ \n:@]*:([^/ \n@]+)@|Bearer +([^ \n"'$]+)"#,
        r#"|value["']?: *([^\n{]+?)(?:,|,?\n) *["']?name["']?: *["']?[A-Za-z0-9_.-]*NAME(?-u:\b)"#,
    ))
});

static SECRET_KIND: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i-u:kind\\?["']? *[:=] *\\?["']?Secret\b)"#));
static DATA_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i-u:\b(?:string)?data\\?["']? *[:=][ \t]*)"#));
static WHOLE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern("NAME$"));

/// Whether a variable or a flag of this name holds a credential.
pub fn is_credential_name(name: &str) -> bool {
    WHOLE_NAME.is_match(name)
}

/// They are in order, and do not overlap.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut done = 0;
    while let Some(before) = BEFORE_VALUE.find_at(text, done) {
        let value = value_after(text, before.range());
        done = before.end();
        if !is_reference(&text[value.clone()]) {
            done = value.end;
            found.push(value);
        }
    }
    for groups in VALUE.captures_iter(text) {
        let value = groups.iter().skip(1).flatten().next();
        found.extend(value.filter(|value| !is_reference(value.as_str())).map(|value| value.range()));
    }
    let mut start = 0;
    for document in text.split_inclusive("\n---") {
        if SECRET_KIND.is_match(document) {
            found.extend(data_of_secret(document).into_iter().map(|range| start + range.start..start + range.end));
        }
        start += document.len();
    }
    merged(found)
}

/// The text with a `*` for each byte of a secret. Its lines and its quotes stay.
pub fn masked(text: &str, secrets: &[Range<usize>], window: Range<usize>) -> String {
    let mut shown = String::new();
    let mut done = window.start;
    let first = secrets.partition_point(|secret| secret.end <= window.start);
    for secret in secrets[first..].iter().take_while(|secret| secret.start < window.end) {
        let start = secret.start.max(done);
        shown += &text[done..start];
        done = secret.end.min(window.end);
        shown.extend(text[start..done].bytes().map(|byte| if b"\n\r".contains(&byte) { byte as char } else { '*' }));
    }
    shown + &text[done..window.end]
}

/// A whole text without its secrets.
pub fn hidden(text: &str) -> String {
    masked(text, &find(text), 0..text.len())
}

/// It only says where the secret is, or holds none.
fn is_reference(value: &str) -> bool {
    ["", "true", "false", "null"].contains(&value)
        || ["$(", "${", "{", "[", "secret(", "\\("].iter().any(|start| value.starts_with(start))
}

fn value_after(text: &str, before: Range<usize>) -> Range<usize> {
    let start = before.end + usize::from(text[before.end..].starts_with("\\\""));
    let rest = &text[start..];
    if let Some(quote) = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote)) {
        let inside = start + quote.len();
        return inside..inside + quoted_length(&text[inside..], quote, start > before.end);
    }
    if !is_reference(rest.get(..1).unwrap_or("x"))
        && let Some(indent) = indent_of_block_key(&text[..before.end])
    {
        return start..start + block_length(rest, indent);
    }
    let line = rest.find([' ', '\n', ',', '}', ']', '"', '\'', '`']).unwrap_or(rest.len());
    start..start + line
}

fn quoted_length(inside: &str, quote: &str, is_escaped: bool) -> usize {
    let mut closings = inside.match_indices(quote).map(|(at, _)| at);
    let closing = closings.find(|&at| match quote {
        "\"" => is_escaped || !inside[..at].ends_with('\\'),
        "'" => !inside[..at].ends_with('\'') && !inside[at + 1..].starts_with('\'') || at == 0,
        _ => true,
    });
    closing.unwrap_or(inside.len())
}

/// The column of the key that a text ends with, if that is a key of a YAML block.
fn indent_of_block_key(text: &str) -> Option<usize> {
    let key = text.trim_end_matches([' ', '\t']).strip_suffix(':')?;
    let before_key = key.trim_end_matches(|c: char| c.is_alphanumeric() || "_.-\"'".contains(c));
    let before_line = before_key.trim_end_matches([' ', '-']);
    (before_line.is_empty() || before_line.ends_with('\n')).then_some(before_key.len() - before_line.len())
}

/// The rest of a line, and the lines after it that are indented further than its key.
fn block_length(rest: &str, indent: usize) -> usize {
    let mut lines = rest.split('\n');
    let mut length = lines.next().map_or(0, str::len);
    for line in lines.take_while(|line| line.trim().is_empty() || indent_of(line) > indent) {
        length += 1 + line.len();
    }
    rest[..length].trim_end().len()
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn data_of_secret(document: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut done = 0;
    while let Some(key) = DATA_KEY.find_at(document, done) {
        let rest = &document[key.end()..];
        done = key.end();
        if rest.starts_with('{') {
            done += braced_length(rest);
            found.push(key.end() + 1..done);
        } else {
            let indent = indent_of_block_key(&document[..key.end()]).unwrap_or(0);
            done = values_of_block(document, key.end(), indent, &mut found);
        }
    }
    found
}

/// Up to the closing brace, or to the end if there is none.
fn braced_length(text: &str) -> usize {
    let mut at = 1;
    while let Some(next) = text[at..].find(['}', '"', '\'']) {
        at += next;
        let mark = &text[at..=at];
        if mark == "}" {
            return at;
        }
        let is_escaped = text[..at].ends_with('\\');
        at = text.len().min(at + 2 + quoted_length(&text[at + 1..], mark, is_escaped));
    }
    text.len()
}

/// Adds the values of a block of data, and gives its end. Its indents may be wrong, so only another key of a Secret
/// ends it.
fn values_of_block(document: &str, start: usize, indent: usize, found: &mut Vec<Range<usize>>) -> usize {
    const ENDINGS: [&str; 8] =
        ["apiVersion:", "kind:", "metadata:", "type:", "immutable:", "data:", "stringData:", "-"];
    let mut at = start;
    let mut indent_of_entries = None;
    for line in document[start..].split_inclusive('\n') {
        let content = line.trim();
        if at > start && indent_of(line) <= indent && ENDINGS.iter().any(|ending| content.starts_with(ending)) {
            break;
        }
        if !content.is_empty() {
            let is_entry = at > start && indent_of(line) <= *indent_of_entries.get_or_insert(indent_of(line));
            let key_length = match content.split_once(": ") {
                Some((key, _)) if is_entry => key.len() + 2,
                _ => 0,
            };
            found.push(at + indent_of(line) + key_length..at + line.trim_end().len());
        }
        at += line.len();
    }
    at
}

fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for range in ranges.into_iter().filter(|range| !range.is_empty()) {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}
