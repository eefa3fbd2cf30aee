//! Additions to YAML text that leave every other byte as it is, and follow the style around them.

use std::rc::Rc;

use super::write;
use crate::base::data::Data;
use crate::base::source::{SourceFile, Sources, Span, Spanned};
use crate::base::value::Value;

pub struct Editor(Rc<SourceFile>);

impl Editor {
    /// `None` for a file with anchors, in which one place can stand for several.
    pub fn of(value: &Value, sources: &Sources) -> Option<Self> {
        let file = sources.get(value.span.file);
        let is_anchor = |(at, _): (usize, &str)| file.text[at + 2..].starts_with(|c: char| c.is_alphanumeric());
        (value.span.is_written() && !file.is_builtin() && !file.text.match_indices(" &").any(is_anchor))
            .then_some(Self(file))
    }

    /// Gives a map a key that it lacks.
    pub fn insert(&self, map: &Value, key: &str, value: &Data) -> Option<Spanned<String>> {
        let (_, last) = map.entries().last().filter(|_| map.entries().all(|(own, _)| own != key))?;
        let entry = Data::Map(vec![(key.into(), value.clone())]);
        if self.is_flow(map) {
            let written = self.flow(&entry);
            return self.before_closing(map, &format!(", {}", &written[1..written.len() - 1]));
        }
        self.after_block(last.key, self.0.locate(last.key.range().start).1.chars().count(), &entry)
    }

    /// Adds an item to the list under a key, which need not be there yet.
    pub fn append(&self, map: &Value, key: &str, item: Data) -> Option<Spanned<String>> {
        let Some(list) = map.get(key) else { return self.insert(map, key, &vec![item].into()) };
        if self.is_flow(list) {
            return self.before_closing(
                list,
                &format!("{}{}", if list.items().is_empty() { "" } else { ", " }, self.flow(&item)),
            );
        }
        let last = list.as_list()?.last()?.span;
        let before = self.0.locate(last.range().start).1;
        self.after_block(last, before.find('-').filter(|&dash| before[..dash].trim().is_empty())?, &vec![item].into())
    }

    /// Makes a number or a boolean the string that it is spelt as.
    pub fn quote(&self, scalar: &Value) -> Spanned<String> {
        scalar.spanned(format!("\"{}\"", &self.0.text[scalar.span.range()]))
    }

    fn is_flow(&self, value: &Value) -> bool {
        let first = value.items().first().map(|item| item.span);
        first != Some(value.span) && self.0.text[value.span.range().start..].starts_with(['{', '['])
    }

    fn flow(&self, data: &Data) -> String {
        let as_json = || serde_json::to_string(data).expect("keys are strings");
        let joined = |parts: Vec<String>| parts.join(", ");
        match data {
            _ if self.0.text.trim_start().starts_with('{') => as_json(),
            Data::Map(entries) => format!(
                "{{{}}}",
                joined(entries.iter().map(|(key, part)| format!("{key}: {}", self.flow(part))).collect())
            ),
            Data::List(items) => format!("[{}]", joined(items.iter().map(|item| self.flow(item)).collect())),
            Data::Text(text)
                if text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'/') && text.len() > 5 =>
            {
                text.to_string()
            }
            _ => as_json(),
        }
    }

    /// After the last thing inside the brackets that start at a value, but before a comma that follows it.
    fn before_closing(&self, value: &Value, addition: &str) -> Option<Spanned<String>> {
        let start = value.span.range().start;
        let (mut depth, mut end, mut previous) = (0, start, ' ');
        let mut characters = self.0.text[start..].char_indices();
        while let Some((mut at, character)) = characters.next() {
            match character {
                '{' | '[' => depth += 1,
                '}' | ']' if depth == 1 => {
                    return Some(Spanned::new(addition.into(), Span::new(value.span.file, end..end)));
                }
                '}' | ']' => depth -= 1,
                '#' if previous.is_whitespace() => {
                    characters.find(|(_, next)| *next == '\n')?;
                    continue;
                }
                '"' | '\'' if !previous.is_alphanumeric() => {
                    let mut is_escaped = false;
                    (at, _) = characters.find(|(_, next)| {
                        let closes = *next == character && !is_escaped;
                        is_escaped = character == '"' && *next == '\\' && !is_escaped;
                        closes
                    })?;
                }
                _ => {}
            }
            if !character.is_whitespace() && character != ',' {
                end = start + at + character.len_utf8();
            }
            previous = character;
        }
        None
    }

    /// After the line of `last`, and those further lines that belong to it.
    fn after_block(&self, last: Span, indent: usize, addition: &Data) -> Option<Spanned<String>> {
        let text = &self.0.text;
        let mut end = self.0.line_range(self.0.locate(last.range().start).0).end;
        let mut at = end;
        for line in text[end..].split('\n').skip(1) {
            at += 1 + line.len();
            let content = line.trim_start();
            let own = line.len() - content.len();
            // A list may stand at the depth of its key.
            let is_item_of_key =
                own == indent && addition.items().is_empty() && (content.starts_with("- ") || content == "-");
            if !content.is_empty() && (own > indent || is_item_of_key) {
                end = at;
            } else if !content.is_empty() && !content.starts_with('#') {
                break;
            }
        }
        // Such a text keeps its last empty lines, or gains a line end that it did not have.
        let block = &text[last.range().start..end];
        if block.contains("|+") || block.contains(">+") || (end == text.len() && block.contains(['|', '>'])) {
            return None;
        }
        let mut lines = String::new();
        self.write_block(&mut lines, addition, indent, true);
        Some(Spanned::new(lines, Span::new(last.file, end..end)))
    }

    fn write_block(&self, out: &mut String, data: &Data, indent: usize, mut starts_line: bool) {
        let mut start = |out: &mut String| {
            if std::mem::replace(&mut starts_line, true) {
                *out += &format!("\n{:indent$}", "");
            }
        };
        for item in data.items() {
            start(out);
            out.push_str("- ");
            if item.entries().is_empty() {
                *out += &self.flow(item)
            } else {
                self.write_block(out, item, indent + 2, false)
            }
        }
        for (key, part) in data.entries() {
            start(out);
            *out += &format!("{key}:");
            match part {
                Data::Map(_) => self.write_block(out, part, indent + self.step(false).unwrap_or(2), true),
                Data::List(_) => self.write_block(out, part, indent + self.step(true).unwrap_or(0), true),
                _ => *out += &format!(" {}", write::to_string(part).trim_end()),
            }
        }
    }

    /// By how much the file indents a list, or a map, under its key.
    fn step(&self, of_list: bool) -> Option<usize> {
        let depth = |line: &str| line.len() - line.trim_start().len();
        let lines = self.0.text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let opens = |(key, next): &(&str, &str)| {
            key.ends_with(':') && !key.trim_start().starts_with('-') && next.trim_start().starts_with("- ") == of_list
        };
        let mut steps = lines
            .clone()
            .zip(lines.skip(1))
            .filter(opens)
            .filter_map(|(key, next)| depth(next).checked_sub(depth(key)));
        steps.find(|&step| of_list || step > 0)
    }
}
