//! What comments and a policy make of a finding that has a name.

use super::{Diagnostic, Severity};
use crate::base::choice::choices;
use crate::base::data::lookup;
use crate::base::source::Sources;
use crate::base::text::Text;

choices! { pub enum Level { Off = "off", Note = "note", Warning = "warning", Error = "error" } }

/// By the names of rules and topics.
#[derive(Debug, Clone, Default)]
pub struct Levels(pub Vec<(Text, Level)>);

/// What the rules found, and the names of those whose findings were turned down.
#[derive(Default)]
pub struct Verdict {
    pub findings: Vec<Diagnostic>,
    pub silenced: Vec<&'static str>,
}

impl Levels {
    /// A finding at its level, unless that is off or a comment silences it.
    pub fn apply(&self, mut finding: Diagnostic, sources: &Sources) -> Option<Diagnostic> {
        let Some(name) = finding.rule else { return Some(finding) };
        if finding.has_level {
            return Some(finding);
        }
        finding.0.has_level = true;
        finding.0.severity = match lookup(&self.0, name) {
            Some(Level::Off) => return None,
            Some(Level::Note) => Severity::Note,
            Some(Level::Warning) => Severity::Warning,
            Some(Level::Error) => Severity::Error,
            None => finding.severity,
        };
        if is_ignored(&finding, sources) { None } else { Some(finding) }
    }
}

/// Whether `# accelc: ignore[…]` names it, at the end of its line or in the comments just above that.
fn is_ignored(finding: &Diagnostic, sources: &Sources) -> bool {
    let Some(span) = finding.span else { return false };
    let file = sources.get(span.file);
    if !file.may_ignore() {
        return false;
    }
    let own = file.locate(span.range().start).0;
    for number in (0..=own).rev() {
        let line = &file.text[file.line_range(number)];
        // A directive of Slurm is no comment, and a command that goes on over several lines can have none within.
        let is_comment = line.trim_start().starts_with('#') && !line.starts_with("#SBATCH");
        if number < own && !is_comment && !line.ends_with('\\') {
            break;
        }
        if ignored_in(line).is_some_and(|names| finding.is_among(names)) {
            return true;
        }
    }
    false
}

fn ignored_in(line: &str) -> Option<&str> {
    let (_, directive) = line.split_once('#')?.1.split_once("accelc:")?;
    Some(directive.trim_start().strip_prefix("ignore[")?.split_once(']')?.0)
}

impl Diagnostic {
    /// Whether a list with commas has its name or its code.
    pub fn is_among(&self, names: &str) -> bool {
        names.split(',').map(str::trim).any(|name| Some(name) == self.rule || name == self.code.as_str())
    }
}
