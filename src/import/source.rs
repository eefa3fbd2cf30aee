//! Writes blocks and data as .accel text. The formatter indents it afterwards.

use std::fmt;

use super::placeholders::Placeholders;
use crate::base::data::Data;
use crate::base::text::{Text, is_identifier};
use crate::base::units::{duration_text, parse_size, size_text};
use crate::lang::syntax::quote;

const WIDEST: usize = 80;
const RAW: [&str; 2] = ["patch", "objects"];

/// The position of a field, or of an inner block.
enum Item {
    Field(usize),
    Block(usize),
}

#[derive(Debug, Clone, Default)]
pub struct Printed {
    pub keyword: &'static str,
    pub name: Text,
    /// Each field's name, and its value as source.
    fields: Vec<(&'static str, String)>,
    pub blocks: Vec<Printed>,
}

impl Printed {
    pub fn new(keyword: &'static str, name: &str) -> Self {
        Self { keyword, name: name.into(), ..Self::default() }
    }

    pub fn has(&self, field: &str) -> bool {
        self.fields.iter().any(|(name, _)| *name == field)
    }

    /// Sets a field to some source text.
    pub fn write(&mut self, field: &'static str, source: Option<String>) {
        self.fields.retain(|(name, _)| *name != field);
        self.fields.extend(source.map(|source| (field, source)));
    }

    /// Sets a field to some data, unless that is empty.
    pub fn set(&mut self, field: &'static str, data: impl Into<Data>) {
        let data = data.into();
        self.write(field, (!data.is_empty()).then(|| value(&data)));
    }

    /// Sets a field to a Kubernetes quantity, which mostly needs no quotes.
    pub fn set_quantity(&mut self, field: &'static str, quantity: &Data) {
        let bare = |text: Text| match (field, parse_size(&text)) {
            ("cpu", _) if !Placeholders::are_in(&text) => text.to_string(),
            (_, bytes) => bytes.map(size_text).map_or(quote(&text), |size| {
                if size.ends_with(char::is_alphabetic) { size.into() } else { format!("{size}B") }
            }),
        };
        self.write(field, quantity.scalar().map(bare));
    }

    pub fn set_seconds(&mut self, field: &'static str, seconds: &Data) {
        self.write(field, seconds.count().map(|seconds| duration_text(seconds).into()));
    }

    /// The text of a field.
    pub fn source_of(&self, field: &str) -> Option<&str> {
        self.fields.iter().find(|(name, _)| *name == field).map(|(_, source)| source.as_str())
    }

    /// Each field and inner block with its text. What is raw Kubernetes comes last, since it can be long.
    fn items(&self) -> Vec<(Item, String)> {
        let field = |(at, (name, source)): (usize, &(&str, String))| (Item::Field(at), format!("{name} = {source}"));
        let (raw, own): (Vec<_>, Vec<_>) =
            self.fields.iter().enumerate().partition(|(_, (name, _))| RAW.contains(name));
        let blocks =
            self.blocks.iter().enumerate().map(|(at, block)| (Item::Block(at), block.to_string().trim_end().into()));
        own.into_iter().map(field).chain(blocks).chain(raw.into_iter().map(field)).collect()
    }

    /// The block without the field or the inner block that has this place in its text, and the name of that.
    pub fn without_item_at(&self, offset: usize) -> Option<(&'static str, Self)> {
        let text = self.to_string();
        let mut start = text.find('{')?;
        for (item, source) in self.items() {
            start += text[start..].find(&source)?;
            if (start..start + source.len()).contains(&offset) {
                return self.without(item, offset - start);
            }
            start += source.len();
        }
        None
    }

    /// A role stays, and loses what is at `offset` in its own text.
    fn without(&self, item: Item, offset: usize) -> Option<(&'static str, Self)> {
        let mut rest = self.clone();
        let name = match item {
            Item::Field(at) => rest.fields.remove(at).0,
            Item::Block(at) if self.blocks[at].keyword != "role" => rest.blocks.remove(at).keyword,
            Item::Block(at) => {
                let (name, role) = self.blocks[at].without_item_at(offset)?;
                rest.blocks[at] = role;
                name
            }
        };
        Some((name, rest))
    }
}

impl fmt::Display for Printed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.name.is_empty() { String::new() } else { quote(&self.name) };
        let is_tall = matches!(self.keyword, "job" | "service" | "role" | "cluster");
        writeln!(
            f,
            "{} {name} {}",
            self.keyword,
            enclose('{', self.items().into_iter().map(|(_, source)| source).collect(), '}', is_tall)
        )
    }
}

pub fn value(data: &Data) -> String {
    match data {
        Data::Null => "null".into(),
        Data::Float(number) => format!("{number:?}"),
        Data::Text(text) => string(text),
        Data::List(items) => enclose('[', items.iter().map(value).collect(), ']', false),
        Data::Map(entries) => map(entries.iter().map(|(key, data)| (key.clone(), value(data)))),
        scalar => scalar.scalar().unwrap_or_default().into(),
    }
}

/// A map whose values are source text already.
pub fn map(entries: impl Iterator<Item = (Text, String)>) -> String {
    let entry = |(key, source): (Text, String)| {
        format!("{} = {source}", if is_identifier(&key) { key.to_string() } else { quote(&key) })
    };
    enclose('{', entries.map(entry).collect(), '}', false)
}

/// As a block string where that gives exactly this text.
pub fn string(text: &str) -> String {
    let is_plain_line = |line: &str| {
        line.is_empty()
            || (!line.trim().is_empty()
                && !line.starts_with('\t')
                && !line.contains(|c: char| c.is_control() && c != '\t'))
    };
    let is_block = text.ends_with('\n')
        && text.lines().count() > 1
        && !text.starts_with(char::is_whitespace)
        && !text.contains("'''")
        && !Placeholders::are_in(text)
        && text.split('\n').all(is_plain_line);
    if is_block { format!("'''\n{text}'''") } else { quote(text) }
}

fn enclose(open: char, items: Vec<String>, close: char, always_tall: bool) -> String {
    // One item gains nothing from a line of its own.
    let widest = if items.len() == 1 { WIDEST + WIDEST / 4 } else { WIDEST };
    let is_short = !always_tall
        && items.iter().map(|item| item.len() + 2).sum::<usize>() <= widest
        && !items.iter().any(|item| item.contains('\n'));
    // A chain of maps with one key each opens on one line.
    let is_link = !always_tall && matches!(&items[..], [only] if only.ends_with(['}', ']']) && only.contains('\n'));
    if is_short || is_link {
        format!("{open}{}{close}", items.join(", "))
    } else {
        format!("{open}\n{}\n{close}", items.join("\n"))
    }
}
