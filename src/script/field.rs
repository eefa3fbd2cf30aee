//! A text of the shell, each byte of which knows where in the script it was written.
//!
//! What is not known is a control character in it, so that it survives when the text is read again as a command.

use crate::base::source::{FileId, Span, Spanned};
use crate::base::text::Text;
use crate::plan::OWN_HOST;

pub const UNKNOWN: char = '\x01';
/// A name that each task looks up for itself, and the names of all nodes, a line each.
pub const HOST_OF_TASK: char = '\x02';
pub const ALL_HOSTS: char = '\x03';
/// Nothing, or options of srun that leave the size of its step as it is.
pub const PLAIN_OPTIONS: char = '\x04';

pub const UNKNOWN_TEXT: &str = "$…";
pub const PLAIN_OPTIONS_TEXT: &str = "$(options)";

const LONGEST: usize = 1 << 16;

#[derive(Clone, Default, Debug)]
pub struct Field {
    pub text: String,
    origins: Vec<u32>,
}

impl Field {
    /// The text is ASCII, and all of it comes from one place.
    pub fn at(text: &str, origin: u32) -> Self {
        Self { text: text.into(), origins: vec![origin; text.len()] }
    }

    pub fn mark(mark: char, origin: u32) -> Self {
        Self::at(mark.encode_utf8(&mut [0]), origin)
    }

    pub fn of_script(text: String) -> Self {
        Self { origins: (0..text.len() as u32).collect(), text }
    }

    pub fn origin(&self, offset: usize) -> u32 {
        self.origins.get(offset).or(self.origins.last()).copied().unwrap_or(0)
    }

    /// A part of this text from some offset on, which the parser may have given without its line continuations.
    pub fn find(&self, part: &str, mut offset: usize) -> Self {
        let mut origins = Vec::with_capacity(part.len());
        for byte in part.bytes() {
            let ahead = self.text.as_bytes().get(offset..).unwrap_or_default();
            offset += ahead.iter().take(256).position(|&own| own == byte).unwrap_or(0);
            origins.push(self.origin(offset));
            offset += 1;
        }
        Self { text: part.into(), origins }
    }

    pub fn push(&mut self, other: &Self) {
        self.text += &other.text;
        self.origins.extend(&other.origins);
        if self.text.len() > LONGEST {
            *self = Self::mark(UNKNOWN, self.origin(0));
        }
    }

    pub fn joined(fields: &[Self]) -> Self {
        let mut all = Self::default();
        for (index, field) in fields.iter().enumerate() {
            if index > 0 {
                all.push(&Self::at(" ", field.origin(0)));
            }
            all.push(field);
        }
        all
    }

    /// The pieces between white space, some of which are empty.
    pub fn split(&self) -> Vec<Self> {
        let mut start = 0;
        let mut pieces = Vec::new();
        for piece in self.text.split([' ', '\t', '\n']) {
            pieces.push(Self { text: piece.into(), origins: self.origins[start..start + piece.len()].into() });
            start += piece.len() + 1;
        }
        pieces
    }

    pub fn is_known(&self) -> bool {
        !self.text.contains([UNKNOWN, HOST_OF_TASK, ALL_HOSTS, PLAIN_OPTIONS])
    }

    /// As rules see it, at the word of the script in which it starts.
    pub fn word(&self, script: &str, file: FileId) -> Spanned<Text> {
        let start = script.floor_char_boundary(self.origin(0) as usize);
        let rest = &script[start..script.floor_char_boundary(start + 200)];
        let written = rest.split(char::is_whitespace).next().unwrap_or_default().trim_end_matches([';', '\\']);
        let closers = [('"', '"'), ('\'', '\''), ('(', ')')];
        let unopened: Vec<char> = closers
            .iter()
            .filter(|(open, close)| !written.trim_end_matches(*close).contains(*open))
            .map(|(_, close)| *close)
            .collect();
        let length = written.trim_end_matches(&unopened[..]).len();
        let text = match self.is_known() {
            true => self.text.clone(),
            false => self
                .text
                .replace([UNKNOWN, ALL_HOSTS], UNKNOWN_TEXT)
                .replace(HOST_OF_TASK, OWN_HOST)
                .replace(PLAIN_OPTIONS, PLAIN_OPTIONS_TEXT),
        };
        Spanned::new(text.into(), Span::new(file, start..start + length))
    }
}
