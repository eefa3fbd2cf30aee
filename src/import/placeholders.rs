//! Turns `${NAME}`, `<NAME>` and the capitals in an image's path, which someone was meant to fill in, into params.
//!
//! Such text is no valid name or label. So while the object is imported and built, a plain word stands in for each.

use indexmap::IndexSet;

use crate::base::data::Data;

#[derive(Default)]
pub struct Placeholders(IndexSet<String>);

/// In these a shell or the kubelet reads `$`, and `<` is a redirection or markup.
const PROGRAMS: [&str; 7] = ["command", "args", "entrypoint", "data", "stringData", "annotations", "runtimeEnvYAML"];

fn stand_in(index: usize) -> String {
    format!("accelparam{index}x")
}

/// The name of the placeholder that `text` starts with, and the length of all of it.
fn leading(text: &str) -> Option<(&str, usize)> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    let enclosed = |open: &str, close: char| {
        Some(text.strip_prefix(open)?.split_once(close)?.0)
            .filter(|name| is_name(name))
            .map(|name| (name, open.len() + name.len() + 1))
    };
    let bare = || {
        let name = text
            .strip_prefix('$')?
            .split(|c: char| !c.is_ascii_uppercase() && !c.is_ascii_digit() && c != '_')
            .next()?;
        (name.len() > 2 && is_name(name)).then_some((name, name.len() + 1))
    };
    enclosed("${", '}').or_else(|| enclosed("<", '>')).or_else(bare)
}

/// Only an image's tag may have capitals, so a word of them before that is one to fill in.
fn marked_capitals(image: &str) -> String {
    let tag = image.rfind(':').filter(|&colon| !image[colon..].contains('/')).unwrap_or(image.len());
    let mark = |piece: &str| {
        let word = piece.trim_end_matches(['/', '-', '.']);
        let is_capitals = word.starts_with(|c: char| c.is_ascii_uppercase()) && word == word.to_uppercase();
        if is_capitals { format!("<{word}>{}", &piece[word.len()..]) } else { piece.into() }
    };
    image[..tag].split_inclusive(['/', '-', '.']).map(mark).collect::<String>() + &image[tag..]
}

impl Placeholders {
    pub fn hide<'d>(objects: impl Iterator<Item = &'d mut Data>) -> Self {
        let mut placeholders = Self::default();
        let mut objects = objects.filter(|object| !super::normalize::is_ours(object)).collect::<Vec<_>>();
        // A name that is filled in elsewhere is filled in within a program too, so those are done last.
        for in_programs in [false, true] {
            for object in &mut objects {
                placeholders.visit(object, in_programs);
            }
        }
        placeholders
    }

    fn visit(&mut self, data: &mut Data, in_programs: bool) {
        match data {
            Data::Text(text) if text.contains(['$', '<']) => *text = self.replaced(text, !in_programs).into(),
            Data::List(items) => {
                for item in items {
                    self.visit(item, in_programs);
                }
            }
            Data::Map(entries) => {
                // The text of a variable may name others, for a program to expand.
                let is_program = |key: &str, value: &Data| {
                    PROGRAMS.contains(&key)
                        || (key == "value"
                            && value
                                .text()
                                .is_some_and(|text| leading(text).is_none_or(|(_, length)| length < text.len())))
                };
                for (key, value) in entries.iter_mut().filter(|(key, value)| in_programs || !is_program(key, value)) {
                    if let Some(image) = value.text().filter(|image| key == "image" && !image.contains(['$', '<'])) {
                        *value = marked_capitals(image).into();
                    }
                    self.visit(value, in_programs);
                }
            }
            _ => {}
        }
    }

    fn replaced(&mut self, mut text: &str, takes_new: bool) -> String {
        let mut out = String::new();
        while let Some(at) = text.find(['$', '<']) {
            out += &text[..at];
            let found = leading(&text[at..]).map(|(name, length)| (name.replace('-', "_").to_uppercase(), length));
            let length = match found.filter(|(name, _)| takes_new || self.0.contains(name)) {
                Some((name, length)) => {
                    out += &stand_in(self.0.insert_full(name).0);
                    length
                }
                None => {
                    out += &text[at..=at];
                    1
                }
            };
            text = &text[at + length..];
        }
        out + text
    }

    /// A further param, with its name and its stand-in. It is called `wanted` unless another is.
    pub fn add(&mut self, wanted: &str) -> (String, String) {
        let wanted = wanted
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            .trim_start_matches(|c: char| !c.is_ascii_alphabetic())
            .to_uppercase();
        let name = if self.0.contains(&wanted) { format!("{wanted}_{}", self.0.len() + 1) } else { wanted };
        (name.clone(), stand_in(self.0.insert_full(name).0))
    }

    /// Whether this text has a stand-in, and so must be written as a string that can have insertions.
    pub fn are_in(text: &str) -> bool {
        text.contains("accelparam")
    }

    pub fn restore(&self, source: &str) -> String {
        let mut header = String::new();
        let mut source = source.to_owned();
        for (index, name) in self.0.iter().enumerate() {
            if source.contains(&stand_in(index)) {
                source = source.replace(&stand_in(index), &format!("\\({name})"));
                header += &format!("param {name}: string\n");
            }
        }
        if header.is_empty() { source } else { format!("{header}\n{source}") }
    }
}
