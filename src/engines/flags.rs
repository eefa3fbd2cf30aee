//! A command line as Python's argparse reads it.

use std::cell::Cell;
use std::str::FromStr;

use crate::base::source::Spanned;
use crate::base::text::Text;

pub struct CommandLine<'w> {
    words: &'w [Spanned<Text>],
    has_unread_value: Cell<bool>,
}

impl<'w> CommandLine<'w> {
    pub fn new(words: &'w [Spanned<Text>]) -> Self {
        Self { words, has_unread_value: Cell::new(false) }
    }

    /// The value of the last `--flag value` or `--flag=value`, under any of its names. `_` stands for `-`.
    pub fn text(&self, names: &[&str]) -> Option<Spanned<Text>> {
        self.words.iter().enumerate().rev().find_map(|(index, word)| {
            let (name, attached) =
                word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
            let value = attached.or_else(|| self.words.get(index + 1).map(|next| next.as_str()))?;
            (name.starts_with('-') && names.contains(&&*name.replace('_', "-")))
                .then(|| Spanned::new(value.into(), word.span))
        })
    }

    pub fn number<N: FromStr>(&self, names: &[&str]) -> Option<Spanned<N>> {
        let text = self.text(names)?;
        let number = text.parse().ok();
        self.has_unread_value.update(|before| before || number.is_none());
        Some(Spanned::new(number?, text.span))
    }

    pub fn count(&self, names: &[&str]) -> Option<Spanned<u64>> {
        self.number::<std::num::NonZeroU32>(names).map(|count| Spanned::new(count.get().into(), count.span))
    }

    /// Whether a number that was asked for was something else, such as a variable.
    pub fn has_unread_value(&self) -> bool {
        self.has_unread_value.get()
    }
}
