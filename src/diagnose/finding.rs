//! One thing that `why` has to say, and how it becomes a diagnostic at a line of the source or of a log.

use super::log::{End, Hit, Quote};
use super::symptom::{Role, Symptom};
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic, Severity, Topic};
use crate::base::secrets;
use crate::base::source::{SourceFile, Sources, Span};
use crate::base::text::Text;

pub struct Finding {
    pub severity: Severity,
    pub message: String,
    pub help: String,
    pub symptom: Option<&'static Symptom>,
    quote: Option<Quote>,
}

/// The source of a workload, as far as a finding can point at it.
#[derive(Default, Clone)]
pub struct Origin {
    pub name: Span,
    /// Each field and block that it has, by its name.
    pub places: Vec<(Text, Span)>,
    /// The least changes that save memory on its chips.
    pub ways_to_save: Option<String>,
}

impl Origin {
    pub fn place<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Span {
        names.into_iter().find_map(|name| lookup(&self.places, name)).copied().unwrap_or(self.name)
    }
}

impl Finding {
    pub(super) fn of(hit: &Hit, severity: Severity) -> Self {
        let fill = |sentence: Option<&Text>| sentence.map(|text| hit.groups.fill(text)).unwrap_or_default();
        Self {
            severity,
            message: fill(hit.symptom.and_then(|symptom| symptom.says.as_ref())),
            help: fill(hit.symptom.map(|symptom| &symptom.fix)),
            symptom: hit.symptom,
            quote: Some(hit.quote.clone()),
        }
    }

    pub(super) fn of_exception(hit: &Hit, end: Option<&End>, severity: Severity) -> Self {
        let raised: String = hit.quote.text[hit.quote.marked.clone()].trim().chars().take(200).collect();
        let message = format!("the program raised an exception, for which accelc knows no cause: {raised}");
        Self { message, help: last_lines(end), ..Self::of(hit, severity) }
    }

    pub(super) fn of_no_cause(end: Option<&End>) -> Self {
        let message = "it failed, and accelc knows no cause in what it printed".into();
        Self { severity: Severity::Error, message, help: last_lines(end), symptom: None, quote: None }
    }

    pub fn is_of(&self, role: Role) -> bool {
        self.symptom.is_some_and(|symptom| symptom.role == role)
    }

    pub fn says_that_nodes_come(&self) -> bool {
        self.symptom.is_some_and(|symptom| symptom.name == "scaling-up")
    }

    pub fn diagnostic(&self, sources: &Sources, origin: Option<&Origin>) -> Diagnostic {
        let code = match self.severity {
            Severity::Error => Code::Stopped,
            Severity::Warning if self.is_of(Role::Slow) => Code::Slow,
            Severity::Warning if self.is_of(Role::Waits) => Code::MayWait,
            Severity::Warning => Code::Doubtful,
            Severity::Note => Code::Seen,
        };
        let mut diagnostic = Diagnostic::general(code, secrets::hidden(&self.message));
        let in_log = self.quote.as_ref().map(|quote| {
            let file = SourceFile::new(quote.log.clone(), None, quote.text.clone()).after_lines(quote.line);
            Span::new(sources.add(file), quote.marked.clone())
        });
        diagnostic = match origin {
            Some(origin) => {
                let place = match self.symptom {
                    Some(symptom) => origin.place(symptom.fields.iter().map(Text::as_str)),
                    None => origin.place(["command", "script"]),
                };
                diagnostic.at(place).label(in_log.unwrap_or_default(), "this shows it")
            }
            None => diagnostic.at_any(in_log),
        };
        let ways = origin.filter(|_| self.symptom.is_some_and(|symptom| symptom.needs_room));
        let help = ways.and_then(|origin| origin.ways_to_save.as_ref()).unwrap_or(&self.help);
        if !help.is_empty() {
            diagnostic = diagnostic.help(secrets::hidden(help));
        }
        match self.symptom {
            Some(symptom) => diagnostic.of_rule(&symptom.name),
            None => diagnostic.topic(Topic::NoKnownCause),
        }
    }
}

fn last_lines(end: Option<&End>) -> String {
    let Some(end) = end else { return "it printed nothing, or its log is gone".into() };
    let lines = end.lines.iter().map(|line| line.replace('\t', " ").chars().take(200).collect::<String>());
    format!("the last lines of {} are:\n{}", end.log, lines.collect::<Vec<_>>().join("\n"))
}
