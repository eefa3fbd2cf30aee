//! Chooses, among all that some logs show, what to tell: the first cause, and not its echoes.

use super::log::{End, Hit, Reading};
use super::symptom::{Peers, Role};
use super::{Finding, State};
use crate::base::diagnostic::Severity;

/// An exception that stands further from the end of its log than this was survived.
const LINES_TO_DIE: usize = 300;

/// What is known beside the logs. Of a saved log, that is nothing.
#[derive(Default, Clone, Copy)]
pub struct Known {
    pub state: Option<State>,
    pub nodes: Option<u64>,
}

fn earliest<'h>(hits: impl IntoIterator<Item = &'h Hit>) -> Option<&'h Hit> {
    hits.into_iter().min_by_key(|hit| hit.position())
}

impl Reading {
    pub fn findings(&self, known: Known) -> Vec<Finding> {
        let shows_failure = [Role::Ending, Role::Echo].iter().any(|&role| self.hits(role, false).next().is_some());
        let has_failed = known.state.map_or(shows_failure, |state| state == State::Failed);
        let mut found = match known.state {
            Some(State::Succeeded | State::Cancelled) => Vec::new(),
            _ => self.failure(has_failed),
        };
        if known.state == Some(State::Running) {
            // It has gone on after that, or has been started again.
            for finding in &mut found {
                finding.severity = finding.severity.max(Severity::Warning);
            }
        }
        if found.iter().all(|finding| finding.severity != Severity::Error || finding.is_of(Role::Ending))
            && known.state.is_none_or(|state| state != State::Succeeded && state != State::Cancelled)
        {
            let wait = self.hits(Role::Waits, false).next().map(|hit| Finding::of(hit, Severity::Warning));
            found.extend(wait.or(self.hits(Role::Turn, false).next().map(|hit| Finding::of(hit, Severity::Note))));
        }
        found.extend(self.slowness(known.nodes));
        found
    }

    pub fn slowness(&self, nodes: Option<u64>) -> Vec<Finding> {
        let nodes = nodes.or(self.most_nodes);
        let judged = |hit: &Hit| match (hit.symptom?.peers, nodes) {
            (Peers::Possible | Peers::Known, Some(1)) => None,
            (Peers::Known, None) => Some(Finding::of(hit, Severity::Note)),
            _ => Some(Finding::of(hit, Severity::Warning)),
        };
        self.hits(Role::Slow, false).filter_map(judged).collect()
    }

    /// The first cause, if there is one.
    pub fn cause(&self) -> Option<Finding> {
        earliest(self.hits(Role::Cause, true)).map(|hit| Finding::of(hit, Severity::Error))
    }

    fn failure(&self, has_failed: bool) -> Vec<Finding> {
        if let Some(cause) = self.cause() {
            return vec![cause];
        }
        let ending = earliest(self.hits(Role::Ending, true));
        let is_fatal = |hit: &&Hit| {
            let lines_after = self.ends.get(hit.log).map_or(0, |end| end.all_lines.saturating_sub(hit.quote.line));
            lines_after < LINES_TO_DIE || (has_failed && ending.is_none())
        };
        let exception = self.exception.as_ref().filter(is_fatal);
        let speaks = |hit: &&Hit| hit.symptom.is_some_and(|symptom| symptom.says.is_some());
        let first = earliest(self.hits(Role::Effect, has_failed).chain(exception)).or(earliest(
            self.hits(Role::Echo, true).filter(speaks),
        )
        .filter(|echo| {
            // Whatever is stopped from outside loses its peers.
            ending.is_none_or(|ending| echo.log == ending.log && echo.position() < ending.position())
        }));

        let mut found = Vec::new();
        match first {
            Some(hit) if hit.symptom.is_none() => {
                let end = self.ends.get(hit.log);
                let is_last = end.is_some_and(|end| end.all_lines <= hit.quote.line + 1);
                let severity = if has_failed || is_last { Severity::Error } else { Severity::Note };
                found.push(Finding::of_exception(hit, end, severity));
            }
            Some(hit) => found.push(Finding::of(hit, Severity::Error)),
            None => {}
        }
        found.extend(ending.map(|hit| Finding::of(hit, Severity::Error)));
        if found.is_empty() && has_failed {
            found.push(Finding::of_no_cause(self.ends.iter().find(|end: &&End| !end.lines.is_empty())));
        }
        found
    }
}
