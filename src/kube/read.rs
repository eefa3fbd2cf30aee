//! YAML text to values that know their place: several documents, Lists, anchors and merge keys.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StructureStyle};
use rustc_hash::FxHashMap;

use super::{scalar, stream};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::limits;
use crate::base::source::{FileId, Span};
use crate::base::text::shown;
use crate::base::value::{Entries, Entry, Value, ValueKind};

/// How much aliases may add to a file, counted as evaluation counts values.
const MOST_ALIASED: u64 = 64 << 20;
/// How much of a file may be parsed again after [`respell`].
const MOST_PARSED_AGAIN: usize = 64 << 20;

/// The objects of a file; `None` if it is not YAML, which is reported.
pub fn objects(text: &str, file: FileId, report: &Reporter) -> Option<Vec<Value>> {
    let mut reader = Reader::new(text, file);
    let mut pending = Vec::new();
    for range in stream::documents(text) {
        let document = report.ok(reader.document(range))?;
        report.extend(document.warnings);
        pending.extend(document.values);
    }
    pending.reverse();
    let mut objects = Vec::new();
    while let Some(value) = pending.pop() {
        let is_list = value.text_at("kind").is_some_and(|kind| kind.ends_with("List"));
        if is_list && let Some(items) = value.get("items") {
            pending.extend(items.items().iter().rev().cloned());
        } else if value.as_map().is_some() {
            objects.push(value);
        }
    }
    Some(objects)
}

/// One of [`stream::documents`].
#[derive(Default)]
pub struct Document {
    pub values: Vec<Value>,
    /// The lists and maps, in the order in which they end.
    pub layouts: Vec<Layout>,
    warnings: Vec<Diagnostic>,
}

/// How a list or a map is written.
pub struct Layout {
    pub value: Value,
    pub is_flow: bool,
    /// Where its bracket, its first key or its first dash is.
    pub start: usize,
    /// Where its last part ends.
    pub end: usize,
}

/// A list or a map that has begun. A map's keys and values alternate.
struct Open {
    is_map: bool,
    is_flow: bool,
    anchor: usize,
    start: Span,
    parts: Vec<Value>,
}

pub struct Reader<'t> {
    text: &'t str,
    file: FileId,
    aliased: u64,
    parsed_again: usize,
}

enum Failure {
    Syntax(ScanError),
    Refused(Diagnostic),
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Refused(diagnostic)
    }
}

impl<'t> Reader<'t> {
    pub fn new(text: &'t str, file: FileId) -> Self {
        Self { text, file, aliased: 0, parsed_again: 0 }
    }

    pub fn document(&mut self, range: Range<usize>) -> Result<Document, Diagnostic> {
        let mut spelt = Cow::Borrowed(&self.text[range.clone()]);
        loop {
            let error = match self.parse(&spelt, range.start) {
                Ok(document) => return Ok(document),
                Err(Failure::Refused(diagnostic)) => return Err(diagnostic),
                Err(Failure::Syntax(error)) => error,
            };
            let at = spelt.floor_char_boundary(error.marker().byte_offset().unwrap_or(spelt.len()));
            self.parsed_again += at;
            if self.parsed_again > MOST_PARSED_AGAIN || !respell(spelt.to_mut(), error.kind(), at) {
                let at = range.start + at;
                return Err(invalid(Span::new(self.file, at..at), &error.info()));
            }
        }
    }

    fn parse(&mut self, spelt: &str, offset: usize) -> Result<Document, Failure> {
        let mut builder = Builder { text: self.text, aliased: self.aliased, end: offset, ..Builder::default() };
        for next in Parser::new_from_str(spelt) {
            let (event, place) = next.map_err(Failure::Syntax)?;
            let range = place.byte_range().unwrap_or_default();
            builder.take(event, Span::new(self.file, offset + range.start..offset + range.end))?;
        }
        self.aliased = builder.aliased;
        Ok(builder.document)
    }
}

/// kubectl takes three things that the specification and our parser refuse. Each is swapped for as many bytes that
/// mean the same, so that all places stay true. It is false for any other error.
fn respell(text: &mut String, error: &ErrorKind, at: usize) -> bool {
    match error {
        ErrorKind::CommentNotSeparated if text[at..].starts_with('#') => {
            let length = text[at..].find('\n').unwrap_or(text.len() - at);
            text.replace_range(at..at + length, &" ".repeat(length));
        }
        // The builder takes a scalar of one byte from the file's own text.
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if text[at..].starts_with('-') => {
            text.replace_range(at..=at, "x");
        }
        ErrorKind::TabInBlockIndentation => return untab(text, text[..at].rfind('\n').map_or(0, |end| end + 1)),
        ErrorKind::TabInPlainScalar => return text[at..].find('\n').is_some_and(|end| untab(text, at + end + 1)),
        _ => return false,
    }
    true
}

/// Indents a line with spaces, if it has tabs there and stands between brackets.
fn untab(text: &mut String, line_start: usize) -> bool {
    let content = text.len() - text[line_start..].trim_start_matches([' ', '\t']).len();
    let is_in_brackets =
        text[..line_start].trim_end().ends_with(['[', '{', ',']) || text[content..].starts_with([']', '}']);
    if !is_in_brackets || !text[line_start..content].contains('\t') {
        return false;
    }
    text.replace_range(line_start..content, &" ".repeat(content - line_start));
    true
}

#[derive(Default)]
struct Builder<'t> {
    text: &'t str,
    open: Vec<Open>,
    anchors: FxHashMap<usize, Value>,
    aliased: u64,
    /// Where the last scalar, alias or bracket ends.
    end: usize,
    document: Document,
}

impl Builder<'_> {
    fn take(&mut self, event: Event<'_>, span: Span) -> Result<(), Diagnostic> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let value = if is_plain && &self.text[span.range()] == "-" { "-".into() } else { value };
                let is_text = !is_plain || tag.is_some_and(|tag| tag.to_string().ends_with("str"));
                let kind = if is_text { ValueKind::Text(value.into()) } else { scalar::resolve(&value) };
                self.end = self.end.max(span.range().end);
                self.add(kind.at(span), anchor_id);
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span)?,
            Event::SequenceStart { anchor_id, style, .. } | Event::MappingStart { anchor_id, style, .. } => {
                let is_map = matches!(event, Event::MappingStart { .. });
                let is_flow = style == StructureStyle::Flow;
                if is_flow {
                    self.end = span.range().start + 1;
                }
                self.open.push(Open { is_map, is_flow, anchor: anchor_id, start: span, parts: Vec::new() });
                check_depth(self.open.len(), span)?;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close(span)?,
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, value: Value, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        self.open.last_mut().map_or(&mut self.document.values, |open| &mut open.parts).push(value);
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Diagnostic> {
        let value =
            self.anchors.get(&anchor).cloned().ok_or_else(|| invalid(span, "this alias is inside its own anchor"))?;
        self.aliased += value.bytes();
        if self.aliased > MOST_ALIASED {
            return Err(Diagnostic::new(Code::Limit, span, "aliases make this file larger than the limit of 64 MiB"));
        }
        check_depth(self.open.len() + value.depth(), span)?;
        self.end = span.range().end;
        self.add(value, 0);
        Ok(())
    }

    fn close(&mut self, closing: Span) -> Result<(), Diagnostic> {
        let Some(Open { is_map, is_flow, anchor, start, parts }) = self.open.pop() else { return Ok(()) };
        // A block's own span is empty, so its first part stands for it, unless that is an alias of an earlier place.
        let span = match parts.first() {
            Some(first) if start.range().is_empty() && first.span >= start => first.span,
            _ => start,
        };
        let kind = if is_map { ValueKind::map(self.entries(&parts)?) } else { ValueKind::list(parts) };
        let value = kind.at(span);
        self.document.layouts.push(Layout { value: value.clone(), is_flow, start: start.range().start, end: self.end });
        if is_flow && self.text[closing.range()].starts_with([']', '}']) {
            self.end = closing.range().start + 1;
        }
        self.add(value, anchor);
        Ok(())
    }

    /// As in kubectl, whatever stands later wins, also a merge key. Of the maps in one merge, the first wins.
    fn entries(&mut self, parts: &[Value]) -> Result<Entries, Diagnostic> {
        let mut entries = Entries::default();
        let mut own_keys = FxHashMap::default();
        for [key, value] in parts.as_chunks::<2>().0 {
            let name = key.scalar_text().ok_or_else(|| invalid(key.span, "a key must be a string"))?;
            if &self.text[key.span.range()] != "<<" {
                if let Some(first) = own_keys.insert(name.clone(), key.span) {
                    let message = format!("the key {} is repeated, and only the last counts", shown(&name));
                    let is_same = |old: &Entry| old.value.to_data().ok() == value.to_data().ok();
                    let code = if entries.get(&name).is_some_and(is_same) { Code::Habit } else { Code::Doubtful };
                    let warning = Diagnostic::new(code, key.span, message).topic(Topic::RepeatedKey);
                    self.document.warnings.push(warning.label(first, "first given here"));
                }
                entries.insert(name, Entry { key: key.span, value: value.clone() });
                continue;
            }
            let merged = value.as_list().unwrap_or(std::slice::from_ref(value));
            for (name, entry) in merged.iter().rev().flat_map(Value::entries) {
                if let Some(own) = own_keys.remove(name) {
                    let message = format!("for kubectl, this merge replaces the {} before it", shown(name));
                    let warning = Diagnostic::new(Code::Doubtful, key.span, message)
                        .topic(Topic::RepeatedKey)
                        .label(own, "replaced");
                    self.document.warnings.push(warning.help("put `<<` first, so that the map's own keys win"));
                }
                entries.insert(name.clone(), entry.clone());
            }
        }
        Ok(entries)
    }
}

fn check_depth(depth: usize, span: Span) -> Result<(), Diagnostic> {
    if depth <= limits::NESTING {
        Ok(())
    } else {
        Err(Diagnostic::new(Code::Limit, span, "nesting is deeper than the limit of 128"))
    }
}

fn invalid(span: Span, problem: &str) -> Diagnostic {
    Diagnostic::new(Code::Yaml, span, format!("this is not valid YAML: {problem}"))
        .help("a Helm chart or another template must be rendered first")
}
