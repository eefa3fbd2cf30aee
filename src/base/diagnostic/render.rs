//! Diagnostics as text for tools: one line each.

use serde::Serialize;

use super::human::{self, Terminal};
use super::{Code, Diagnostic, Severity, Topic};
use crate::base::limits;
use crate::base::source::{Sources, Span, Spanned};
use crate::base::text::count;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum MessageFormat {
    /// Excerpts of the source, with labels
    #[default]
    Human,
    /// file:line:column: error[code]: message
    Short,
    /// Annotations for GitHub Actions
    Github,
    /// One object a line
    Json,
    /// One SARIF 2.1.0 log, on standard output
    Sarif,
}

/// A diagnostic that no longer needs its sources.
pub struct Rendered {
    pub severity: Severity,
    pub located: Located,
    /// Its excerpts, if it is for people and among the first.
    drawn: Option<String>,
}

/// More than this many are not drawn.
const MOST_DRAWN: usize = 100;

impl Rendered {
    pub fn all(diagnostics: &[Diagnostic], sources: &Sources, format: MessageFormat, terminal: Terminal) -> Vec<Self> {
        let mut drawn = [0; 2];
        let render = |diagnostic: &Diagnostic| {
            let so_far = &mut drawn[usize::from(diagnostic.is_error())];
            *so_far += 1;
            let is_drawn = format == MessageFormat::Human && *so_far <= MOST_DRAWN;
            Self {
                severity: diagnostic.severity(),
                located: Located::new(diagnostic, sources),
                drawn: is_drawn.then(|| human::render(diagnostic, sources, terminal)),
            }
        };
        diagnostics.iter().map(render).collect()
    }

    fn line(&self, format: MessageFormat) -> String {
        let line = match (format, &self.drawn) {
            (_, Some(drawn)) => drawn.clone(),
            (MessageFormat::Github, _) => github(&self.located),
            (MessageFormat::Json, _) => serde_json::to_string(&self.located).expect("keys are strings"),
            _ => short(&self.located),
        };
        line + "\n"
    }
}

/// Where there are too many, errors come before the others, and a note counts the rest.
pub fn listing(all: &[Rendered], format: MessageFormat, terminal: Terminal) -> String {
    let most = if format == MessageFormat::Human { MOST_DRAWN } else { limits::DIAGNOSTICS };
    if all.len() <= most {
        return all.iter().map(|one| one.line(format)).collect();
    }
    let (mut listed, others): (Vec<_>, Vec<_>) = all.iter().partition(|one| one.severity == Severity::Error);
    listed.extend(others);
    let rest = listed.split_off(most);
    let errors = rest.iter().filter(|one| one.severity == Severity::Error).count() as u64;
    let note = Diagnostic::general(
        Code::CutShort,
        format!("{} more not shown, {} among them", rest.len(), count(errors, "error")),
    )
    .topic(Topic::CutShort);
    let note = Rendered::all(&[note], &Sources::default(), format, terminal);
    listed.into_iter().chain(&note).map(|one| one.line(format)).collect()
}

/// An error, a warning or a note, with its place. As JSON it is a line of `--message-format json`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Located {
    /// `"error"`, `"warning"` or `"note"`.
    pub severity: &'static str,
    /// Such as `"E302"`. It never changes its meaning.
    pub code: &'static str,
    /// The name of the rule that found it, if one did.
    pub rule: Option<&'static str>,
    /// What is wrong.
    pub message: String,
    /// What would work.
    pub help: Option<String>,
    /// The file, unless it is about the whole run.
    pub file: Option<String>,
    /// The first line, from 1.
    pub line: Option<usize>,
    /// The first character in that line, from 1.
    pub column: Option<usize>,
    /// The last line.
    pub end_line: Option<usize>,
    /// The character after the last.
    pub end_column: Option<usize>,
    /// Other places that play a part, each as a note.
    pub related: Vec<Located>,
    /// The change that would mend it, if one is known.
    pub fix: Option<Fix>,
}

/// A change to the file of a diagnostic.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Fix {
    /// Whether `--fix` makes it. Otherwise it is a guess.
    pub safe: bool,
    /// They do not overlap, and their places are those before any of them is made.
    pub edits: Vec<Edit>,
    /// That of the text which the edits were made for.
    #[serde(skip)]
    pub(crate) fingerprint: u64,
}

/// Text that replaces a range, which is empty for an insertion. Places count as in [`Located`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Edit {
    /// The first line.
    pub line: usize,
    /// The first character in that line.
    pub column: usize,
    /// The last line.
    pub end_line: usize,
    /// The character after the last.
    pub end_column: usize,
    /// What takes its place.
    pub text: String,
}

impl Fix {
    fn of(diagnostic: &Diagnostic, sources: &Sources) -> Option<Self> {
        let safe = diagnostic.safe_edits(sources);
        let edits = if safe.is_empty() { diagnostic.fix.as_slice() } else { safe };
        let edit = |edit: &Spanned<String>| {
            let ((line, column), (end_line, end_column)) = positions(edit.span, sources);
            Edit { line, column, end_line, end_column, text: edit.value.clone() }
        };
        let file = edits.first()?.span.file;
        if diagnostic.span?.file != file {
            return None;
        }
        let fingerprint = sources.get(file).fingerprint();
        Some(Self { safe: !safe.is_empty(), edits: edits.iter().map(edit).collect(), fingerprint })
    }
}

/// The line and column of its start and of its end.
fn positions(span: Span, sources: &Sources) -> ((usize, usize), (usize, usize)) {
    let file = sources.get(span.file);
    let position = |offset: usize| {
        let (line, column) = file.position(offset);
        (file.lines_before + line + 1, column + 1)
    };
    (position(span.range().start), position(span.range().end))
}

impl Located {
    pub(crate) fn new(diagnostic: &Diagnostic, sources: &Sources) -> Self {
        let diagnostic = &diagnostic.concealed(sources);
        let note = |text: &str, span| Self::at(Severity::Note, diagnostic.code, text.into(), Some(span), sources);
        let entry = Self::at(diagnostic.severity(), diagnostic.code, diagnostic.headline(), diagnostic.span, sources);
        Self {
            rule: diagnostic.rule,
            fix: Fix::of(diagnostic, sources),
            help: diagnostic.help.clone(),
            file: entry.file.clone().or_else(|| diagnostic.file.clone()),
            related: diagnostic.related.iter().map(|label| note(label, label.span)).collect(),
            ..entry
        }
    }

    fn at(severity: Severity, code: Code, message: String, span: Option<Span>, sources: &Sources) -> Self {
        let (start, end) = span.map(|span| positions(span, sources)).unzip();
        let (line, column) = start.unzip();
        let (end_line, end_column) = end.unzip();
        let file = span.map(|span| sources.get(span.file).name.clone());
        let severity = severity.as_str();
        let code = code.as_str();
        Self {
            severity,
            code,
            rule: None,
            message,
            help: None,
            file,
            line,
            column,
            end_line,
            end_column,
            related: Vec::new(),
            fix: None,
        }
    }
}

fn short(entry: &Located) -> String {
    let place = match (&entry.file, entry.line.zip(entry.column)) {
        (Some(file), Some((line, column))) => format!("{file}:{line}:{column}"),
        (Some(file), None) => file.clone(),
        (None, _) => "accelc".into(),
    };
    format!("{place}: {}[{}]: {}", entry.severity, entry.code, entry.message).replace(['\n', '\r'], " ")
}

fn github(entry: &Located) -> String {
    let escape = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let mut properties = Vec::new();
    properties
        .extend(entry.file.iter().map(|file| format!("file={}", escape(file).replace(':', "%3A").replace(',', "%2C"))));
    let numbers =
        [("line", entry.line), ("col", entry.column), ("endLine", entry.end_line), ("endColumn", entry.end_column)];
    properties.extend(numbers.iter().filter_map(|(name, number)| Some(format!("{name}={}", (*number)?))));
    properties.push(format!("title={}", entry.code));
    let level = if entry.severity == "note" { "notice" } else { entry.severity };
    let help = entry.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    format!("::{level} {}::{}", properties.join(","), escape(&format!("{}{help}", entry.message)))
}
