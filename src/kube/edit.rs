//! Spells a change to one document as edits that leave every other byte as it is, and follow the style around them.
//!
//! Nothing here is trusted: `fix` reads each result back.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::read::Layout;
use super::write;
use crate::base::data::Data;
use crate::base::diagnostic::{Action, Change, Target};
use crate::base::value::Value;

/// A range of the document, and what takes its place.
pub type Edit = (Range<usize>, String);

pub struct Editor<'e> {
    /// The file, up to the end of the document.
    text: &'e str,
    layouts: FxHashMap<Target, &'e Layout>,
    is_json: bool,
    /// By how much the document indents a map, and a list, under its key.
    map_step: usize,
    list_step: usize,
}

impl<'e> Editor<'e> {
    pub fn new(file: &'e str, document: Range<usize>, layouts: &'e [Layout]) -> Self {
        let own = &file[document.clone()];
        Self {
            text: &file[..document.end],
            layouts: layouts.iter().map(|layout| (Target::of(&layout.value), layout)).collect(),
            is_json: own.trim_start().starts_with('{'),
            map_step: step(own, false).unwrap_or(2),
            list_step: step(own, true).unwrap_or(0),
        }
    }

    pub fn edits(&self, change: &Change) -> Option<Vec<Edit>> {
        let range = change.target.span.range();
        let addition = match &change.action {
            // These hold none of the value, which may be a secret.
            Action::Quote => return Some([range.start, range.end].map(|at| (at..at, "\"".into())).into()),
            Action::Replace(plain) if self.is_json && plain.parse::<u64>().is_err() => {
                return Some(vec![(range, format!("\"{plain}\""))]);
            }
            Action::Replace(plain) => return Some(vec![(range, plain.to_string())]),
            Action::Insert(key, value) => Data::Map(vec![((*key).into(), value.clone())]),
            Action::Append(item) => Data::List(vec![item.clone()]),
        };
        let layout = self.layouts.get(&change.target)?;
        Some(vec![if layout.is_flow { self.in_brackets(layout, &addition) } else { self.in_block(layout, &addition) }])
    }

    fn in_brackets(&self, layout: &Layout, addition: &Data) -> Edit {
        let bracketed = self.flow(addition);
        let comma = if layout.end == layout.start + 1 { "" } else { ", " };
        (layout.end..layout.end, format!("{comma}{}", &bracketed[1..bracketed.len() - 1]))
    }

    fn in_block(&self, layout: &Layout, addition: &Data) -> Edit {
        let line_start = self.text[..layout.start].rfind('\n').map_or(0, |end| end + 1);
        let before = self.text[line_start..layout.start].trim_start_matches('\u{feff}');
        // A list at the depth of its key starts after its first dash.
        let is_after_dash = layout.value.as_list().is_some() && !self.text[layout.start..].starts_with('-');
        let indent = if is_after_dash { before.rfind('-').unwrap_or(0) } else { before.len() };
        let mut lines = String::new();
        self.write_block(&mut lines, addition, indent, true);
        let end = self.end_of_last_line(layout);
        (end..end, lines)
    }

    /// A block scalar reaches into the indent of the next line, and only some keep their blank lines.
    fn end_of_last_line(&self, layout: &Layout) -> usize {
        let last = last_text(&layout.value).unwrap_or_default();
        let content_end = self.text[..layout.end].trim_end().len();
        let mut lines = self.text[content_end..].split_inclusive('\n');
        let mut end = content_end + lines.next().map_or(0, str::len);
        let blank_lines = last[last.trim_end().len()..].lines().skip(1).count();
        for line in lines.take(blank_lines).take_while(|line| line.trim().is_empty()) {
            end += line.len();
        }
        end - usize::from(self.text[..end].ends_with('\n'))
    }

    fn flow(&self, data: &Data) -> String {
        match data {
            Data::Map(entries) if !self.is_json => {
                let parts: Vec<String> =
                    entries.iter().map(|(key, part)| format!("{key}: {}", self.flow(part))).collect();
                format!("{{{}}}", parts.join(", "))
            }
            Data::List(items) if !self.is_json => {
                format!("[{}]", items.iter().map(|item| self.flow(item)).collect::<Vec<_>>().join(", "))
            }
            Data::Text(text) if !self.is_json && is_long_word(text) => text.to_string(),
            _ => serde_json::to_string(data).expect("keys are strings"),
        }
    }

    fn write_block(&self, out: &mut String, data: &Data, indent: usize, starts_line: bool) {
        let new_line = format!("\n{:indent$}", "");
        for item in data.items() {
            *out += &new_line;
            *out += "- ";
            if item.entries().is_empty() {
                *out += &self.flow(item);
            } else {
                self.write_block(out, item, indent + 2, false);
            }
        }
        for (index, (key, part)) in data.entries().iter().enumerate() {
            if starts_line || index > 0 {
                *out += &new_line;
            }
            *out += &format!("{key}:");
            match part {
                Data::Map(_) if !part.is_empty() => self.write_block(out, part, indent + self.map_step, true),
                Data::List(_) if !part.is_empty() => self.write_block(out, part, indent + self.list_step, true),
                _ => *out += &format!(" {}", write::to_string(part).trim_end()),
            }
        }
    }
}

/// No boolean or null of YAML's is as long.
fn is_long_word(text: &str) -> bool {
    text.len() > 5 && text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'/')
}

/// The string that stands last in a value, if a string does.
fn last_text(value: &Value) -> Option<&str> {
    let last =
        value.items().last().or_else(|| value.entries().map(|(_, entry)| &entry.value).max_by_key(|part| part.span));
    match last {
        Some(part) => last_text(part),
        None => value.as_text().map(|text| text.as_str()),
    }
}

/// By how much a document first indents a list, or a map, under its key.
fn step(document: &str, of_list: bool) -> Option<usize> {
    let lines = document.lines().filter(|line| !line.trim_start().starts_with('#'));
    for (key, next) in lines.clone().zip(lines.skip(1)) {
        let opens = key.ends_with(':') && !key.trim_start().starts_with('-');
        if opens
            && next.trim_start().starts_with("- ") == of_list
            && let Some(step) = indent_of(next).checked_sub(indent_of(key))
            && (of_list || step > 0)
        {
            return Some(step);
        }
    }
    None
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
