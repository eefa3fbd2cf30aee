//! A command line as Python's argparse reads it.

use std::cell::Cell;
use std::num::NonZeroU32;

use crate::base::data::Data;
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::base::units::scale;

/// A flag's spellings, the usual one first.
pub type Flag = &'static [&'static str];

pub const HOST: Flag = &["--host"];
pub const PORT: Flag = &["--port"];
pub const SERVED_NAME: Flag = &["--served-model-name"];
pub const DTYPE: Flag = &["--dtype"];
pub const QUANTIZATION: Flag = &["--quantization", "-q"];
pub const CACHE_DTYPE: Flag = &["--kv-cache-dtype"];

pub struct CommandLine<'w> {
    words: &'w [Spanned<Text>],
    has_unread_value: Cell<bool>,
}

impl<'w> CommandLine<'w> {
    pub fn new(words: &'w [Spanned<Text>]) -> Self {
        Self { words, has_unread_value: Cell::new(false) }
    }

    /// The last word that is this flag, with its position and what follows its `=`. `_` stands for `-`.
    fn last(&self, flag: &[&str]) -> Option<(usize, Option<&'w str>)> {
        self.words.iter().enumerate().rev().find_map(|(index, word)| {
            let (name, attached) =
                word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
            let is_named = flag.iter().any(|known| known.bytes().map(as_dash).eq(name.bytes().map(as_dash)));
            (name.starts_with('-') && is_named).then_some((index, attached))
        })
    }

    /// Where it is given, if it is.
    pub fn place(&self, flag: &[&str]) -> Option<Span> {
        self.last(flag).map(|(index, _)| self.words[index].span)
    }

    /// The value of `--flag value` or `--flag=value`.
    pub fn text(&self, flag: &[&str]) -> Option<Spanned<Text>> {
        let (index, attached) = self.last(flag)?;
        let value = attached.or_else(|| self.words.get(index + 1).map(|next| next.as_str()))?;
        Some(Spanned::new(value.into(), self.words[index].span))
    }

    /// The value as `parse` reads it. One that it cannot read is remembered.
    pub fn parsed<T>(&self, flag: &[&str], parse: impl Fn(&str) -> Option<T>) -> Option<Spanned<T>> {
        let text = self.text(flag)?;
        let value = parse(&text);
        self.has_unread_value.update(|before| before || value.is_none());
        Some(Spanned::new(value?, text.span))
    }

    pub fn count(&self, flag: &[&str]) -> Option<Spanned<u64>> {
        self.parsed(flag, |text| text.parse::<NonZeroU32>().ok().map(|count| count.get().into()))
    }

    /// A count in which `8k` is 8000 and `8K` is 8192.
    pub fn tokens(&self, flag: &[&str]) -> Option<Spanned<u64>> {
        const UNITS: [(char, u64); 6] =
            [('k', 1_000), ('m', 1_000_000), ('g', 1_000_000_000), ('K', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
        self.parsed(flag, |text| {
            let scaled = UNITS.iter().find_map(|(suffix, unit)| scale(text.strip_suffix(*suffix)?, *unit));
            scaled.or(text.parse().ok()).filter(|&tokens| tokens > 0)
        })
    }

    pub fn fraction(&self, flag: &[&str]) -> Option<Spanned<f64>> {
        self.parsed(flag, |text| text.parse().ok().filter(|number: &f64| number.is_finite()))
    }

    /// The value of a flag that takes JSON. vLLM also takes its keys one by one, as `--flag.key value`.
    pub fn json(&self, flag: &[&str]) -> Option<Spanned<Data>> {
        let mut whole =
            self.text(flag).and_then(|text| Some(Spanned::new(serde_json::from_str(&text).ok()?, text.span)));
        for (name, value) in self.long_flags() {
            let Some((_, key)) = name.split_once('.').filter(|(start, _)| flag.contains(&&*start.replace('_', "-")))
            else {
                continue;
            };
            whole.get_or_insert(Spanned::new(Data::Null, name.span)).value.set(key, value);
        }
        whole
    }

    /// Each flag that starts with two hyphens, and what may be its value.
    pub fn long_flags(&self) -> Vec<(Spanned<Text>, Option<Text>)> {
        let mut flags = Vec::new();
        for (index, word) in self.words.iter().enumerate().filter(|(_, word)| word.starts_with("--") && word.len() > 2)
        {
            let next = self.words.get(index + 1).map(|next| next.as_str());
            let (name, value) = word.split_once('=').map_or((word.as_str(), next), |(name, value)| (name, Some(value)));
            flags.push((Spanned::new(name.into(), word.span), value.map(Text::new)));
        }
        flags
    }

    /// Whether a value that was asked for was something else, such as a variable.
    pub fn has_unread_value(&self) -> bool {
        self.has_unread_value.get()
    }

    /// The words of those settings that have a value and that this line lacks. An empty value is a flag that takes
    /// none.
    pub fn missing(&self, settings: impl IntoIterator<Item = (Flag, Option<Text>)>) -> Vec<Text> {
        let lacking = settings.into_iter().filter(|(flag, _)| self.place(flag).is_none());
        let words = lacking.filter_map(|(flag, value)| Some([Text::new_static(flag[0]), value?])).flatten();
        words.filter(|word| !word.is_empty()).collect()
    }
}

fn as_dash(byte: u8) -> u8 {
    if byte == b'_' { b'-' } else { byte }
}
