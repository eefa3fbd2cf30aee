//! The text of every file that a run has read, and places in it.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::{Deref, Range};
use std::path::PathBuf;
use std::rc::Rc;

use super::secrets;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct FileId(u32);

/// A range of bytes in one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Span {
    pub file: FileId,
    start: u32,
    end: u32,
}

impl Span {
    /// Sources are at most 16 MiB, so offsets fit.
    pub fn new(file: FileId, range: Range<usize>) -> Self {
        Self { file, start: range.start as u32, end: range.end as u32 }
    }

    /// What accelc adds by itself has no place in the user's text.
    pub const NOWHERE: Self = Self { file: FileId(0), start: 0, end: 0 };

    pub fn is_written(self) -> bool {
        self != Self::NOWHERE
    }

    /// This place if there is one, or else the other.
    pub fn or(self, other: Self) -> Self {
        if self.is_written() { self } else { other }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn to(self, last: Self) -> Self {
        Self { end: last.end, ..self }
    }

    pub fn contains(self, other: Self) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }
}

/// A value and where the user wrote it.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Spanned<T> {
    pub fn new(value: T, span: Span) -> Self {
        Self { value, span }
    }

    pub fn nowhere(value: T) -> Self {
        Self::new(value, Span::NOWHERE)
    }
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

#[derive(Debug, Default)]
pub struct SourceFile {
    /// The path as messages show it.
    pub name: String,
    /// Where it is on disk, links resolved. Standard input and the standard library are nowhere.
    pub path: Option<PathBuf>,
    pub text: Cow<'static, str>,
    /// Of a log, only one line is kept, and this many stand before it.
    pub lines_before: usize,
    line_starts: OnceCell<Vec<usize>>,
    /// The offsets of the bytes that continue a character.
    continuations: OnceCell<Vec<u32>>,
    secrets: OnceCell<Vec<Range<usize>>>,
    fingerprint: OnceCell<u64>,
    may_ignore: OnceCell<bool>,
}

/// What tells a text from an edited one, within one run.
pub fn fingerprint(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

impl SourceFile {
    pub fn new(name: String, path: Option<PathBuf>, text: impl Into<Cow<'static, str>>) -> Self {
        Self { name, path, text: text.into(), ..Self::default() }
    }

    pub fn after_lines(self, lines_before: usize) -> Self {
        Self { lines_before, ..self }
    }

    /// Only the standard library's text is part of the binary.
    pub fn is_builtin(&self) -> bool {
        matches!(self.text, Cow::Borrowed(_))
    }

    fn line_starts(&self) -> &[usize] {
        let after_newlines = self.text.match_indices('\n').map(|(at, _)| at + 1);
        self.line_starts.get_or_init(|| std::iter::once(0).chain(after_newlines).collect())
    }

    /// The line of `offset`, from 0, and the text of that line before it.
    pub fn locate(&self, offset: usize) -> (usize, &str) {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line_starts().partition_point(|&start| start <= offset) - 1;
        (line, &self.text[self.line_starts()[line]..offset])
    }

    /// The line of `offset` and its character in that line, both from 0. A line can be as long as the file.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let (line, before) = self.locate(offset);
        let continuations = self.continuations.get_or_init(|| {
            (0..self.text.len() as u32).filter(|&at| !self.text.is_char_boundary(at as usize)).collect()
        });
        let start = self.line_starts()[line];
        let [first, last] =
            [start, start + before.len()].map(|end| continuations.partition_point(|&at| (at as usize) < end));
        (line, before.len() - (last - first))
    }

    pub fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| fingerprint(&self.text))
    }

    /// Whether a comment in it may silence a rule. Without this, each finding would search a line that may be the file.
    pub fn may_ignore(&self) -> bool {
        *self.may_ignore.get_or_init(|| self.text.contains("ignore["))
    }

    /// The values of secrets that a range touches.
    pub fn secrets_in(&self, range: Range<usize>) -> &[Range<usize>] {
        let all = self.secrets.get_or_init(|| secrets::find(&self.text));
        let first = all.partition_point(|secret| secret.end <= range.start);
        &all[first..all.partition_point(|secret| secret.start < range.end).max(first)]
    }

    /// A part of the text as messages may show it.
    pub fn without_secrets(&self, range: Range<usize>) -> String {
        secrets::masked(&self.text, self.secrets_in(range.clone()), range)
    }

    /// The bytes of a line, without its line end. A line past the last is empty, at the end of the text.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        let start = self.line_starts().get(line).copied().unwrap_or(self.text.len());
        start..self.line_starts().get(line + 1).map_or(self.text.len(), |next| next - 1)
    }
}

#[derive(Debug, Default)]
pub struct Sources {
    files: RefCell<Vec<Rc<SourceFile>>>,
}

impl Sources {
    pub fn add(&self, file: SourceFile) -> FileId {
        let mut files = self.files.borrow_mut();
        files.push(Rc::new(file));
        FileId(files.len() as u32 - 1)
    }

    pub fn get(&self, id: FileId) -> Rc<SourceFile> {
        self.files.borrow()[id.0 as usize].clone()
    }

    pub fn text(&self, span: Span) -> String {
        self.get(span.file).text.get(span.range()).unwrap_or_default().to_owned()
    }
}
