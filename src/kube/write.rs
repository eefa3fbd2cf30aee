//! Writes YAML in which every key and value reads back as written, under YAML 1.1 (Kubernetes' reader) and 1.2.
//!
//! serde_yaml cannot do this: it leaves `yes`, `on` and `1_000` bare, and Kubernetes retypes them.

use std::fmt::Write;

use crate::base::data::Data;
use crate::base::text::text;

/// A whole document, with its final line end.
pub fn to_string(data: &Data) -> String {
    let mut out = String::new();
    write_block(&mut out, data, 0);
    out + "\n"
}

/// Writes `data` where the output stands, which is at column `indent`. It leaves the last line open.
pub fn write_block(out: &mut String, data: &Data, indent: usize) {
    match data {
        Data::Null => out.push_str("null"),
        Data::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Data::Int(number) => out.push_str(&text!("{number}")),
        Data::Float(number) => write_float(out, *number),
        Data::Text(text) => write_text(out, text, indent),
        Data::List(items) if items.is_empty() => out.push_str("[]"),
        Data::Map(entries) if entries.is_empty() => out.push_str("{}"),
        Data::List(items) => {
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    new_line(out, indent);
                }
                out.push_str("- ");
                write_block(out, item, indent + 2);
            }
        }
        Data::Map(entries) => {
            for (index, (key, value)) in entries.iter().enumerate() {
                if index > 0 {
                    new_line(out, indent);
                }
                write_key(out, key, indent);
                if matches!(value, Data::List(_) | Data::Map(_)) && !value.is_empty() {
                    new_line(out, indent + 2);
                } else {
                    out.push(' ');
                }
                write_block(out, value, indent + 2);
            }
        }
    }
}

fn write_key(out: &mut String, key: &str, indent: usize) {
    let start = out.len();
    if is_plain(key) {
        out.push_str(key)
    } else {
        push_quoted(out, key)
    }
    // A reader looks no further than 1,024 characters for the colon of a plain key.
    if out.len() - start > 1_000 {
        out.insert_str(start, "? ");
        new_line(out, indent);
    }
    out.push(':');
}

fn new_line(out: &mut String, indent: usize) {
    // Copying a fixed length and cutting it back is faster than copying a varying one.
    let end = out.len() + 1 + indent;
    out.push_str("\n               ");
    while out.len() < end {
        out.push_str("                ");
    }
    out.truncate(end);
}

/// Writes text that stands at column 0 with every line but its first moved to `indent`.
pub fn write_indented(out: &mut String, text: &str, indent: usize) {
    let text = text.strip_suffix('\n').unwrap_or(text);
    let mut start = 0;
    for (end, _) in text.match_indices('\n') {
        out.push_str(&text[start..end]);
        start = end + 1;
        new_line(out, if text.as_bytes().get(start).is_none_or(|&next| next == b'\n') { 0 } else { indent });
    }
    out.push_str(&text[start..]);
}

/// Writes a string, as a literal block if it has several lines and that is safe.
pub fn write_text(out: &mut String, text: &str, indent: usize) {
    if is_plain(text) {
        return out.push_str(text);
    }
    let is_literal = text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && text
            .split('\n')
            .all(|line| !line.ends_with([' ', '\t']) && line.chars().all(|c| c == '\t' || is_printable(c)));
    if !is_literal {
        return push_quoted(out, text);
    }
    out.push_str(if text.ends_with('\n') { "|" } else { "|-" });
    new_line(out, indent);
    write_indented(out, text, indent);
}

/// Writes a string on one line.
pub fn write_scalar(out: &mut impl Write, text: &str) -> std::fmt::Result {
    if is_plain(text) { out.write_str(text) } else { write_quoted(out, text) }
}

fn push_quoted(out: &mut String, text: &str) {
    write_quoted(out, text).expect("a String takes any text");
}

fn write_quoted(out: &mut impl Write, text: &str) -> std::fmt::Result {
    out.write_char('"')?;
    let is_simple = text.bytes().fold(true, |all, byte| all & matches!(byte, b' ' | b'!' | b'#'..=b'[' | b']'..=b'~'));
    if is_simple {
        out.write_str(text)?;
        return out.write_char('"');
    }
    let mut start = 0;
    for (at, special) in text.match_indices(|c| c == '"' || c == '\\' || !is_printable(c)) {
        out.write_str(&text[start..at])?;
        start = at + special.len();
        match special {
            "\n" => out.write_str("\\n")?,
            "\t" => out.write_str("\\t")?,
            "\"" | "\\" => write!(out, "\\{special}")?,
            _ => write!(out, "\\u{:04X}", special.chars().next().map_or(0, u32::from))?,
        }
    }
    out.write_str(&text[start..])?;
    out.write_char('"')
}

/// YAML 1.1 also breaks lines at the Unicode separators, and no reader takes the non-characters.
fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether no reader can take this for anything but the string that it is.
fn is_plain(text: &str) -> bool {
    // A table, since every key and value of the output passes through here.
    const IS_SAFE: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0u8;
        while byte.is_ascii() {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'/' | b'-' | b'=' | b':' | b'@');
            byte += 1;
        }
        table
    };
    let starts_safely = match text.as_bytes() {
        [b'1'..=b'9', ..] => {
            let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
            unit.starts_with('x') || matches!(unit, "Ki" | "Mi" | "Gi" | "Ti" | "M" | "G" | "T" | "m")
        }
        [b'-', b'-', first, ..] | [b'-', first, ..] => first.is_ascii_alphabetic(),
        [first, ..] => *first == b'/' || first.is_ascii_alphabetic(),
        [] => false,
    };
    starts_safely
        && text.bytes().fold(true, |all, byte| all & IS_SAFE[usize::from(byte)])
        && !text.ends_with(':')
        && !is_keyword(text)
}

fn is_keyword(text: &str) -> bool {
    let is = |word: &str| word.eq_ignore_ascii_case(text);
    match text.len() {
        1 => is("y") || is("n"),
        2 => is("no") || is("on"),
        3 => is("yes") || is("off"),
        4 => is("true") || is("null"),
        5 => is("false"),
        _ => false,
    }
}

/// YAML 1.1 takes an exponent only after a point and with a sign.
fn write_float(out: &mut String, number: f64) {
    let text = format!("{number:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => {
            out.extend([
                digits,
                if digits.contains('.') { "e" } else { ".0e" },
                if exponent.starts_with('-') { "" } else { "+" },
                exponent,
            ]);
        }
        None => out.push_str(&text),
    }
}
