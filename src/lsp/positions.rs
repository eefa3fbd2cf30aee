//! Between byte offsets and the protocol's lines and UTF-16 columns.

use lsp_types::{Position, Range};

use crate::base::source::SourceFile;

pub fn range(file: &SourceFile, bytes: std::ops::Range<usize>) -> Range {
    let position = |offset: usize| {
        let (line, before) = file.locate(offset);
        Position { line: line as u32, character: before.encode_utf16().count() as u32 }
    };
    Range { start: position(bytes.start), end: position(bytes.end) }
}

/// A position past the end of its line, or of the file, means that end.
pub fn offset(file: &SourceFile, position: Position) -> usize {
    let line = file.line_range(position.line as usize);
    let mut units = 0;
    let reached = file.text[line.clone()].char_indices().find(|(_, character)| {
        units += character.len_utf16();
        units > position.character as usize
    });
    reached.map_or(line.end, |(at, _)| line.start + at)
}
