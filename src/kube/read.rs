//! YAML text to values that know their place: several documents, Lists, anchors and merge keys.

use granit_parser::{Event, Parser, ScalarStyle};
use rustc_hash::FxHashMap;

use super::scalar;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::limits;
use crate::base::source::{FileId, Span};
use crate::base::text::shown;
use crate::base::value::{Entries, Entry, Value, ValueKind};

/// How much aliases may add to a file, counted as evaluation counts values.
const MOST_ALIASED: u64 = 64 << 20;

/// The objects of a file; `None` if it is not YAML, which is reported.
pub fn objects(text: &str, file: FileId, report: &Reporter) -> Option<Vec<Value>> {
    let mut reader = EventReader {
        file,
        report,
        open: Vec::new(),
        anchors: FxHashMap::default(),
        aliased: 0,
        documents: Vec::new(),
    };
    report.ok(reader.run(text))?;
    let mut objects = Vec::new();
    let mut pending: Vec<Value> = reader.documents.into_iter().rev().collect();
    while let Some(document) = pending.pop() {
        let is_list = document.get("kind").and_then(Value::as_text).is_some_and(|kind| kind.ends_with("List"));
        match document.get("items").filter(|_| is_list) {
            Some(items) => pending.extend(items.items().iter().rev().cloned()),
            None => objects.extend(document.as_map().is_some().then_some(document)),
        }
    }
    Some(objects)
}

/// A list or a map that has begun. A map's keys and values alternate.
struct Open {
    is_map: bool,
    anchor: usize,
    start: Span,
    parts: Vec<Value>,
}

struct EventReader<'r> {
    file: FileId,
    report: &'r Reporter,
    open: Vec<Open>,
    anchors: FxHashMap<usize, Value>,
    aliased: u64,
    documents: Vec<Value>,
}

impl EventReader<'_> {
    fn run(&mut self, text: &str) -> Result<(), Diagnostic> {
        for next in Parser::new_from_str(text) {
            let (event, place) = next.map_err(|error| {
                let at = error.marker().byte_offset().unwrap_or(text.len()).min(text.len());
                invalid(Span::new(self.file, at..at), &error.info())
            })?;
            let span = Span::new(self.file, place.byte_range().unwrap_or_default());
            match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    let is_text = !matches!(style, ScalarStyle::Plain { .. })
                        || tag.is_some_and(|tag| tag.to_string().ends_with("str"));
                    self.add(
                        if is_text { ValueKind::Text(value.into()) } else { scalar::resolve(&value) }.at(span),
                        anchor_id,
                    );
                }
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, span)?,
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    self.open.push(Open {
                        is_map: matches!(event, Event::MappingStart { .. }),
                        anchor: anchor_id,
                        start: span,
                        parts: Vec::new(),
                    });
                    check_depth(self.open.len(), span)?;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close()?,
                _ => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, value: Value, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        self.open.last_mut().map_or(&mut self.documents, |open| &mut open.parts).push(value);
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Diagnostic> {
        let value =
            self.anchors.get(&anchor).cloned().ok_or_else(|| invalid(span, "this alias is inside its own anchor"))?;
        self.aliased += value.bytes();
        if self.aliased > MOST_ALIASED {
            return Err(Diagnostic::new(Code::Limit, span, "aliases make this file larger than the limit of 64 MiB"));
        }
        check_depth(self.open.len() + value.depth(), span)?;
        self.add(value, 0);
        Ok(())
    }

    fn close(&mut self) -> Result<(), Diagnostic> {
        let Some(Open { is_map, anchor, start, parts }) = self.open.pop() else { return Ok(()) };
        // A block's own span is empty, so its first part stands for it.
        let span = parts.first().filter(|_| start.range().is_empty()).map_or(start, |first| first.span);
        let kind = if is_map { ValueKind::map(self.entries(&parts)?) } else { ValueKind::list(parts) };
        self.add(kind.at(span), anchor);
        Ok(())
    }

    fn entries(&self, parts: &[Value]) -> Result<Entries, Diagnostic> {
        let (mut entries, mut merged) = (Entries::default(), Vec::new());
        for [key, value] in parts.as_chunks::<2>().0 {
            let name = key.scalar_text().ok_or_else(|| invalid(key.span, "a key must be a string"))?;
            if name == "<<" {
                merged.extend(value.as_list().unwrap_or(std::slice::from_ref(value)));
            } else if let Some(first) = entries.insert(name.clone(), Entry { key: key.span, value: value.clone() }) {
                let warning = Diagnostic::new(
                    Code::Doubtful,
                    key.span,
                    format!("the key {} is repeated, and only the last counts", shown(&name)),
                );
                self.report.push(warning.label(first.key, "first given here"));
            }
        }
        for (name, entry) in merged.into_iter().flat_map(Value::entries) {
            entries.entry(name.clone()).or_insert_with(|| entry.clone());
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
