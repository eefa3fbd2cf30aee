//! The text of every file that a run has read, and places in it.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::ops::{Deref, Range};
use std::path::PathBuf;
use std::rc::Rc;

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

#[derive(Debug)]
pub struct SourceFile {
    /// The path as messages show it.
    pub name: String,
    /// Where it is on disk, links resolved. Standard input and the standard library are nowhere.
    pub path: Option<PathBuf>,
    pub text: Cow<'static, str>,
    line_starts: OnceCell<Vec<usize>>,
}

impl SourceFile {
    pub fn new(name: String, path: Option<PathBuf>, text: impl Into<Cow<'static, str>>) -> Self {
        Self { name, path, text: text.into(), line_starts: OnceCell::new() }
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
