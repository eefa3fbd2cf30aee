//! What the compiler has to say: one struct, collected by a [`Reporter`] and rendered in one of four formats.

mod change;
mod code;
mod conceal;
mod human;
mod levels;
mod render;
mod reporter;
pub mod sarif;
mod topic;

use super::source::Sources;
use crate::base::source::{Span, Spanned};
use crate::base::text::{nearest, or_list, printable};

pub use change::{Action, Change, Target, apply_edits};
pub use code::{Code, Severity};
pub use human::Terminal;
pub use levels::{Level, Levels, Verdict};
pub use render::{Edit, Fix, Located, MessageFormat, Rendered, listing};
pub use reporter::{Caught, Reporter};
pub use topic::Topic;

/// Boxed, so that a `Result` with one is small.
#[derive(Debug, Clone)]
pub struct Diagnostic(Box<Details>);

#[derive(Debug, Clone)]
pub struct Details {
    pub code: Code,
    /// The code's own, unless a rule has lowered it.
    severity: Severity,
    /// The name of the rule that found it, or of its [`Topic`]. Every warning and note has one.
    pub rule: Option<&'static str>,
    /// Comments and the policy have had their say.
    has_level: bool,
    pub message: String,
    pub help: Option<String>,
    pub span: Option<Span>,
    /// The file, when there is no place in it to point at.
    pub file: Option<String>,
    pub related: Vec<Spanned<String>>,
    /// The one replacement that would mend it.
    pub fix: Option<Spanned<String>>,
    /// What `--fix` should change in a manifest.
    pub changes: Vec<Change>,
    /// The edits that are proved to make those changes, and no other.
    pub edits: Vec<Spanned<String>>,
    /// How many more times the same place gave this.
    pub repeats: usize,
}

impl std::ops::Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl Diagnostic {
    pub fn new(code: Code, span: Span, message: impl Into<String>) -> Self {
        Self::general(code, message).at(span)
    }

    /// About the run as a whole.
    pub fn general(code: Code, message: impl Into<String>) -> Self {
        let message = printable(message.into());
        Self(Box::new(Details {
            code,
            severity: code.severity(),
            rule: None,
            has_level: false,
            message,
            help: None,
            span: None,
            file: None,
            related: vec![],
            fix: None,
            changes: Vec::new(),
            edits: Vec::new(),
            repeats: 0,
        }))
    }

    /// About a whole file.
    pub fn about(code: Code, file: &str, message: impl Into<String>) -> Self {
        let mut diagnostic = Self::general(code, message);
        diagnostic.0.file = Some(file.into());
        diagnostic
    }

    pub fn at(mut self, span: Span) -> Self {
        self.0.span = Some(span);
        self
    }

    /// For something that may come from an inventory, and then has no place.
    pub fn at_any(mut self, span: Option<Span>) -> Self {
        self.0.span = span;
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(printable(help.into()));
        self
    }

    pub fn of_rule(mut self, rule: &'static str) -> Self {
        self.0.rule = Some(rule);
        self
    }

    pub fn topic(self, topic: Topic) -> Self {
        self.of_rule(topic.name())
    }

    /// For an error that cannot be proved.
    pub fn into_warning(mut self) -> Self {
        self.0.severity = self.severity.max(Severity::Warning);
        self
    }

    /// For a code of the same severity.
    pub fn with_code(mut self, code: Code) -> Self {
        self.0.code = code;
        self
    }

    pub fn with_severity(mut self, severity: Severity) -> Self {
        self.0.severity = severity;
        self
    }

    /// Points at a second place, unless it is the first or is nowhere.
    pub fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        if span.is_written() && self.span != Some(span) && self.related.iter().all(|label| label.span != span) {
            self.0.related.push(Spanned::new(text.into(), span));
        }
        self
    }

    /// Offers to replace what it points at.
    pub fn fix(mut self, replacement: impl Into<String>) -> Self {
        self.0.fix = self.span.map(|span| Spanned::new(replacement.into(), span));
        self
    }

    /// Lets `--fix` make these changes to a manifest.
    pub fn safe_fix(mut self, changes: impl IntoIterator<Item = Change>) -> Self {
        self.0.changes.extend(changes);
        self
    }

    /// Lets `--fix` make the replacement that it offers, in a manifest.
    pub fn surely(mut self) -> Self {
        self.0.changes = self.fix.iter().map(|fix| Change::replace(fix.span, &fix.value)).collect();
        self
    }

    pub fn set_edits(&mut self, edits: Vec<Spanned<String>>) {
        self.0.edits = edits;
    }

    pub fn leave_unfixed(&mut self, why: &str) {
        let help = format!("{}\n--fix leaves this to you: {why}", self.help.as_deref().unwrap_or_default());
        self.0.help = Some(help.trim_start().into());
    }

    /// For when it points at more than the text that its fix would replace.
    pub fn without_fix(mut self) -> Self {
        self.0.fix = None;
        self
    }

    /// Offers the nearest of some strings, or else lists them.
    pub fn suggest_string<'c>(self, word: &str, known: impl IntoIterator<Item = &'c str> + Clone) -> Self {
        match nearest(word, known.clone()) {
            Some(near) => self.help(format!("did you mean \"{near}\"?")).fix(format!("\"{near}\"")),
            None if known.clone().into_iter().next().is_none() => self,
            None => self.help(format!("use {}", or_list(known.into_iter().map(|name| format!("\"{name}\""))))),
        }
    }

    /// Offers the nearest of some bare names, or else lists them.
    pub fn suggest_name<'c>(self, word: &str, known: impl IntoIterator<Item = &'c str> + Clone) -> Self {
        match nearest(word, known.clone()) {
            Some(near) => self.help(format!("did you mean `{near}`?")).fix(near),
            None if known.clone().into_iter().next().is_none() => self,
            None => self.help(format!("use {}", or_list(known.into_iter().map(|name| format!("`{name}`"))))),
        }
    }

    /// What `--fix` changes. Beside a rule's own edits that is a misspelt word of the language, which has one meaning;
    /// the name of a value, a chip or a model that is nearly right may well have been meant as another.
    pub fn safe_edits(&self, sources: &Sources) -> &[Spanned<String>] {
        let is_spelling = matches!(self.code, Code::UnknownField | Code::InvalidValue | Code::Patch);
        // A value that is written elsewhere may have other uses, and one with insertions other values.
        let is_own_word =
            self.fix.as_ref().is_some_and(|fix| self.span == Some(fix.span) && !sources.text(fix.span).contains("\\("));
        if is_spelling && is_own_word && self.rule.is_none() { self.fix.as_slice() } else { &self.edits }
    }

    pub fn severity(&self) -> Severity {
        self.severity
    }

    pub fn is_error(&self) -> bool {
        self.severity() == Severity::Error
    }

    /// The message with its count of repeats.
    pub fn headline(&self) -> String {
        match self.repeats {
            0 => self.message.clone(),
            more => format!("{} ({} times)", self.message, more + 1),
        }
    }
}
