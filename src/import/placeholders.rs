//! Turns the gaps that someone was meant to fill in into params.
//!
//! Such text is no valid name or label. So while the object is imported and built, a plain word stands in for each,
//! or where a count must be, a number that the input does not have.

use std::sync::Arc;

use indexmap::IndexMap;
use regex::Regex;

use super::gaps::{STARTS, leading, marked_capitals, with_default};
use super::source::Printed;
use crate::base::data::Data;
use crate::catalog::Chip;
use crate::lang::syntax::quote;

#[derive(Default)]
pub struct Placeholders {
    params: IndexMap<String, Param>,
    /// The number that stands in for the first param. The others follow it.
    first_number: u64,
}

#[derive(Default)]
struct Param {
    default: Option<String>,
    is_count: bool,
}

/// A count of chips that a sample has replaced, since the hardware fields take only legal ones.
pub struct Sample {
    resource: String,
    stand_in: u64,
}

impl Sample {
    /// Puts the placeholder in the field for the chips, if that is the only place where they are asked for.
    pub fn give_back(&self, block: &mut Printed) -> Result<(), String> {
        let is_patched = block.source_of("patch").is_some_and(|patch| patch.contains(&self.resource));
        if is_patched || block.has("topology") || block.blocks.iter().any(|inner| inner.keyword == "role") {
            return Err("its count of chips is a placeholder".into());
        }
        block.set(if block.has("nodes") { "chips_per_node" } else { "chips" }, self.stand_in);
        Ok(())
    }
}

/// The keys that take only integers.
const COUNTS: &str = "replicas minReplicas maxReplicas parallelism completions size slotsPerWorker numOfHosts \
    minAvailable backoffLimit maxRestarts activeDeadlineSeconds ttlSecondsAfterFinished containerPort nodePort \
    runAsUser runAsGroup fsGroup numNodes";
/// Numbers from here on are legal as ports and as replicas, and rare.
const FIRST_NUMBER: u64 = 61_000;

/// In these a shell or the kubelet reads `$`, and `<` is a redirection or markup.
const PROGRAMS: [&str; 7] = ["command", "args", "entrypoint", "data", "stringData", "annotations", "runtimeEnvYAML"];

fn stand_in(index: usize) -> String {
    format!("accelparam{index}x")
}

impl Placeholders {
    pub fn hide<'d>(objects: impl Iterator<Item = &'d mut Data>) -> Self {
        let mut placeholders = Self::default();
        let mut objects = objects.filter(|object| !super::normalize::is_ours(object)).collect::<Vec<_>>();
        let all: String = objects.iter().map(|object| object.to_json()).collect();
        let is_free = |first: &u64| (*first..first + 100).all(|number| !all.contains(&number.to_string()));
        placeholders.first_number = (FIRST_NUMBER..).step_by(100).find(is_free).unwrap_or_default();
        // A name that is filled in elsewhere is filled in within a program too, so those are done last.
        for in_programs in [false, true] {
            for object in &mut objects {
                placeholders.visit(object, in_programs, false);
            }
        }
        placeholders
    }

    fn visit(&mut self, data: &mut Data, in_programs: bool, holds_resources: bool) {
        match data {
            Data::Text(text) if text.contains(STARTS) => *text = self.replaced(text, !in_programs).into(),
            Data::List(items) => {
                for item in items {
                    self.visit(item, in_programs, false);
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
                    let is_count =
                        COUNTS.split_whitespace().any(|count| count == key) || key.contains('/') && holds_resources;
                    match value.text().filter(|_| !in_programs).and_then(|text| self.whole(text, is_count)) {
                        Some(stand_in) => *value = stand_in,
                        None => self.visit(value, in_programs, matches!(key.as_str(), "requests" | "limits")),
                    }
                }
            }
            _ => {}
        }
    }

    /// What stands in for a text that is one placeholder, if that has a default or must be a count.
    fn whole(&mut self, text: &str, is_count: bool) -> Option<Data> {
        let plain =
            || leading(text).filter(|(_, length)| is_count && *length == text.len()).map(|(name, _)| (name, None));
        let (name, default) = with_default(text).map(|(name, default)| (name, Some(default))).or_else(plain)?;
        let index = self.position(name.replace('-', "_").to_uppercase());
        let param = &mut self.params[index];
        param.default = param.default.take().or(default.map(String::from));
        param.is_count |= is_count;
        Some(if is_count { (self.first_number + index as u64).into() } else { stand_in(index).into() })
    }

    fn position(&mut self, name: String) -> usize {
        let entry = self.params.entry(name);
        let index = entry.index();
        entry.or_default();
        index
    }

    fn of_number(&self, number: u64) -> Option<&Param> {
        let index = number.checked_sub(self.first_number)?;
        self.params.get_index(index as usize).map(|(_, param)| param).filter(|param| param.is_count)
    }

    pub fn is_number(&self, number: u64) -> bool {
        self.of_number(number).is_some()
    }

    pub fn are_in_block(&self, block: &Printed) -> bool {
        let text = block.to_string();
        let mut numbers = (self.first_number..).take(self.params.len());
        Self::are_in(&text) || numbers.any(|number| text.contains(&number.to_string()))
    }

    /// Gives the first resource whose count is a placeholder its default, or else 1, wherever it is asked for.
    pub fn sample_chips(&self, object: &mut Data, chips: &[Arc<Chip>]) -> Option<Sample> {
        let mut sample = None;
        self.put_sample(object, chips, &mut sample);
        sample
    }

    fn put_sample(&self, data: &mut Data, chips: &[Arc<Chip>], sample: &mut Option<Sample>) {
        if let Data::List(items) = data {
            items.iter_mut().for_each(|item| self.put_sample(item, chips, sample));
        }
        let Data::Map(entries) = data else { return };
        for (key, value) in entries {
            let Some((number, param)) = value.count().and_then(|number| Some((number, self.of_number(number)?))) else {
                self.put_sample(value, chips, sample);
                continue;
            };
            if chips.iter().any(|chip| chip.resource == *key) {
                let first = sample.get_or_insert(Sample { resource: key.to_string(), stand_in: number });
                if first.resource == *key && first.stand_in == number {
                    *value = param.default.as_ref().and_then(|count| count.parse().ok()).unwrap_or(1u64).into();
                }
            }
        }
    }

    fn replaced(&mut self, mut text: &str, takes_new: bool) -> String {
        let mut out = String::new();
        while let Some(at) = text.find(STARTS) {
            out += &text[..at];
            let found = leading(&text[at..]).map(|(name, length)| (name.replace('-', "_").to_uppercase(), length));
            // Programs have names like `__NAME__` too, so it is a placeholder only if it also stands for a count.
            let takes_new = takes_new && !text[at..].starts_with('_');
            let length = match found.filter(|(name, _)| takes_new || self.params.contains_key(name)) {
                Some((name, length)) => {
                    out += &stand_in(self.position(name));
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
        let name =
            if self.params.contains_key(&wanted) { format!("{wanted}_{}", self.params.len() + 1) } else { wanted };
        (name.clone(), stand_in(self.position(name)))
    }

    /// Whether this text has a stand-in, and so must be written as a string that can have insertions.
    pub fn are_in(text: &str) -> bool {
        text.contains("accelparam")
    }

    pub fn restore(&self, source: &str) -> String {
        let mut header = String::new();
        let mut source = source.to_owned();
        for (index, (name, Param { default, is_count })) in self.params.iter().enumerate() {
            let before = source.clone();
            source = source.replace(&stand_in(index), &format!("\\({name})"));
            if *is_count {
                let number = self.first_number + index as u64;
                let alone = Regex::new(&format!("\"{number}\"|{number}")).expect("it is a number");
                source = alone.replace_all(&source, name.as_str()).into();
            }
            header += &match default {
                _ if source == before => String::new(),
                Some(count) if *is_count && count.parse::<u32>().is_ok() => format!("param {name} = {count}\n"),
                Some(text) if !is_count => format!("param {name} = {}\n", quote(text)),
                _ => format!("param {name}: {}\n", if *is_count { "int" } else { "string" }),
            };
        }
        if header.is_empty() { source } else { format!("{header}\n{source}") }
    }
}
