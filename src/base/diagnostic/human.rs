//! Diagnostics for people, drawn by miette.

use std::fmt::{self, Display};
use std::rc::Rc;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan,
    SpanContents, ThemeCharacters, ThemeStyles,
};

use super::{Diagnostic, Severity};
use crate::base::source::{SourceFile, Sources, Span};

#[derive(Debug, Clone, Copy, Default)]
pub struct Terminal {
    pub color: bool,
}

/// Longer lines are cut to this many bytes: nobody reads them, and miette cannot draw past column 65,535.
const WIDEST: usize = 240;

pub fn render(diagnostic: &Diagnostic, sources: &Sources, terminal: Terminal) -> String {
    let diagnostic = &diagnostic.concealed(sources);
    let mut labels: Vec<(Span, Option<String>)> = diagnostic.span.iter().map(|span| (*span, None)).collect();
    labels.extend(diagnostic.related.iter().map(|label| (label.span, Some(label.value.clone()))));
    // Places close together share an excerpt; the others follow it, each with its own.
    let mut excerpts: Vec<Excerpt> = Vec::new();
    for (span, text) in labels {
        let file = sources.get(span.file);
        if !excerpts.iter_mut().any(|excerpt| excerpt.add(&file, span, &text)) {
            excerpts.push(Excerpt::new(file, span, text));
        }
    }
    let styles = if terminal.color { ThemeStyles::ansi() } else { ThemeStyles::none() };
    let title = format!("{}[{}]", diagnostic.severity().as_str(), diagnostic.code.as_str());
    let (help_style, title_style) = match diagnostic.severity() {
        Severity::Error => (styles.help, styles.error),
        Severity::Warning => (styles.help, styles.warning),
        Severity::Note => (styles.help, styles.advice),
    };
    let mut out = format!(
        "{}: {}\n",
        (if terminal.color { title_style.bold() } else { title_style }).style(title),
        diagnostic.headline()
    );
    for excerpt in &excerpts {
        // miette hands out its colours in the order of the text, and the mistake itself must have the title's.
        let mut places: Vec<Span> = excerpt.labels.iter().map(|(span, _)| *span).collect();
        places.sort_by_key(|span| span.range().start);
        let style_of = |span: Span| if diagnostic.span == Some(span) { title_style } else { help_style };
        let styles = ThemeStyles { highlights: places.into_iter().map(style_of).collect(), ..styles.clone() };
        let theme = GraphicalTheme { characters: ThemeCharacters::unicode(), styles };
        let handler = GraphicalReportHandler::new_themed(theme).with_links(false).with_context_lines(1);
        let mut drawn = String::new();
        if handler.render_report(&mut drawn, &excerpt.picture()).is_ok() {
            // miette opens with a line for the message, which is already written above in rustc's form.
            out.extend(drawn.split_inclusive('\n').skip_while(|line| !line.contains('╭')));
        }
    }
    if let Some(help) = &diagnostic.help {
        out += &format!("  {} {}\n", help_style.style("help:"), help.replace('\n', "\n        "));
    }
    if let Some(rule) = diagnostic.rule {
        out += &format!("  {} {rule}\n", help_style.style("rule:"));
    }
    out
}

/// A few lines of one file, and labels on them.
struct Excerpt {
    file: Rc<SourceFile>,
    line: usize,
    labels: Vec<(Span, Option<String>)>,
}

impl Excerpt {
    fn new(file: Rc<SourceFile>, span: Span, text: Option<String>) -> Self {
        Self { line: file.locate(span.range().start).0, file, labels: vec![(span, text)] }
    }

    fn add(&mut self, file: &Rc<SourceFile>, span: Span, text: &Option<String>) -> bool {
        let line = file.locate(span.range().start).0;
        let mut between = line.min(self.line)..=line.max(self.line);
        let near = Rc::ptr_eq(file, &self.file)
            && line.abs_diff(self.line) <= 3
            && between.all(|line| file.line_range(line).len() <= WIDEST);
        if near {
            self.labels.push((span, text.clone()));
        }
        near
    }

    fn picture(&self) -> Picture {
        let file = &self.file;
        let first = self.labels[0].0.range().start;
        let lines = self.labels.iter().map(|(span, _)| file.locate(span.range().start).0);
        let top = lines.clone().min().unwrap_or(self.line);
        let bottom = lines.max().unwrap_or(self.line);
        let mut window = file.line_range(top).start..file.line_range(bottom).end;
        if file.line_range(self.line).len() > WIDEST {
            window.start = file.text.floor_char_boundary(first.saturating_sub(WIDEST / 4).max(window.start));
            window.end = file.text.floor_char_boundary((window.start + WIDEST / 2).min(window.end));
        }
        let label = |(span, text): &(Span, Option<String>)| {
            // A span over several lines is marked on its first.
            let line_end = file.line_range(file.locate(span.range().start).0).end.min(window.end);
            let start = span.range().start.min(line_end);
            let end = span.range().end.min(line_end);
            LabeledSpan::new_with_span(text.clone(), start - window.start..end - window.start)
        };
        let visible = |c: char| if c.is_ascii_control() && !matches!(c, '\n' | '\t') { '?' } else { c };
        Picture {
            name: file.name.clone(),
            text: file.without_secrets(window.clone()).chars().map(visible).chain(['\n']).collect(),
            top: file.lines_before + top,
            position: (file.lines_before + self.line, file.position(first).1),
            labels: self.labels.iter().map(label).collect(),
        }
    }
}

/// An excerpt in the form that miette draws.
#[derive(Debug)]
struct Picture {
    name: String,
    text: String,
    top: usize,
    /// The line and column that the heading names.
    position: (usize, usize),
    labels: Vec<LabeledSpan>,
}

impl Display for Picture {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

impl std::error::Error for Picture {}

impl miette::Diagnostic for Picture {
    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let (first, rest) = self.labels.split_first()?;
        let primary = LabeledSpan::new_primary_with_span(first.label().map(Into::into), *first.inner());
        Some(Box::new(std::iter::once(primary).chain(rest.iter().cloned())))
    }
}

impl SourceCode for Picture {
    /// Always the whole excerpt. miette takes its heading from the one answer that it asks for without context.
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        context: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (line, column) = if context == 0 { self.position } else { (self.top, 0) };
        let text = self.text.as_bytes();
        let whole = (0..self.text.len()).into();
        let lines = self.text.lines().count();
        Ok(Box::new(MietteSpanContents::new_named(self.name.clone(), text, whole, line, column, lines)))
    }
}
