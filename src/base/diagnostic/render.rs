//! Diagnostics as text for tools: one line each.

use serde::Serialize;

use super::human::{self, Terminal};
use super::{Code, Diagnostic, Severity};
use crate::base::source::{Sources, Span};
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
}

pub fn render(diagnostics: &[Diagnostic], sources: &Sources, format: MessageFormat, terminal: Terminal) -> String {
    let most = if format == MessageFormat::Human { 100 } else { crate::base::limits::DIAGNOSTICS };
    let (listed, rest) = cut_short(diagnostics, most);
    let lines = listed.into_iter().chain(&rest).map(|diagnostic| match format {
        MessageFormat::Human => human::render(diagnostic, sources, terminal),
        MessageFormat::Short => short(&Located::new(diagnostic, sources)),
        MessageFormat::Github => github(&Located::new(diagnostic, sources)),
        MessageFormat::Json => serde_json::to_string(&Located::new(diagnostic, sources)).expect("keys are strings"),
    });
    lines.map(|line| line + "\n").collect()
}

/// At most `most` diagnostics, errors before the others, and a note that counts the rest.
fn cut_short(all: &[Diagnostic], most: usize) -> (Vec<&Diagnostic>, Option<Diagnostic>) {
    if all.len() <= most {
        return (all.iter().collect(), None);
    }
    let (mut listed, others): (Vec<_>, Vec<_>) = all.iter().partition(|diagnostic| diagnostic.is_error());
    listed.extend(others);
    let rest = listed.split_off(most);
    let errors = rest.iter().filter(|diagnostic| diagnostic.is_error()).count() as u64;
    let message = format!("{} more not shown, {} among them", rest.len(), count(errors, "error"));
    (listed, Some(Diagnostic::general(Code::CutShort, message)))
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
}

impl Located {
    pub(crate) fn new(diagnostic: &Diagnostic, sources: &Sources) -> Self {
        let note = |text: &str, span| Self::at(Severity::Note, diagnostic.code, text.into(), Some(span), sources);
        let entry = Self::at(diagnostic.severity(), diagnostic.code, diagnostic.headline(), diagnostic.span, sources);
        Self {
            rule: diagnostic.rule,
            help: diagnostic.help.clone(),
            file: entry.file.clone().or_else(|| diagnostic.file.clone()),
            related: diagnostic.related.iter().map(|label| note(label, label.span)).collect(),
            ..entry
        }
    }

    fn at(severity: Severity, code: Code, message: String, span: Option<Span>, sources: &Sources) -> Self {
        let position = |span: Span, offset: usize| {
            let file = sources.get(span.file);
            let (line, before) = file.locate(offset);
            (line + 1, before.chars().count() + 1)
        };
        let (line, column) = span.map(|span| position(span, span.range().start)).unzip();
        let (end_line, end_column) = span.map(|span| position(span, span.range().end)).unzip();
        let file = span.map(|span| sources.get(span.file).name.clone());
        let (severity, code) = (severity.as_str(), code.as_str());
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
