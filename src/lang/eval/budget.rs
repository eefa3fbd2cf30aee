//! Counts the work and memory of evaluation against their limits.

use std::cell::Cell;

use super::Evaluator;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::{Value, ValueKind};

#[derive(Debug, Default)]
pub struct Budget {
    steps: Cell<u64>,
    bytes: Cell<u64>,
    /// Where it ran out. From then on every value fails.
    ended_at: Cell<Option<Span>>,
}

impl Evaluator<'_> {
    /// Counts some steps, and says whether evaluation may go on.
    pub fn step(&self, steps: u64, span: Span) -> bool {
        let budget = &self.budget;
        budget.steps.set(budget.steps.get().saturating_add(steps));
        if budget.steps.get() > limits::STEPS && budget.ended_at.get().is_none() {
            budget.ended_at.set(Some(span));
        }
        budget.ended_at.get().is_none()
    }

    /// Counts a copy of some bytes, and says whether evaluation may go on.
    pub fn copy(&self, bytes: u64, span: Span) -> bool {
        let budget = &self.budget;
        budget.bytes.set(budget.bytes.get().saturating_add(bytes));
        if budget.bytes.get() > limits::VALUE_BYTES && budget.ended_at.get().is_none() {
            budget.ended_at.set(Some(span));
        }
        self.step(bytes / Value::OWN_BYTES, span)
    }

    pub fn is_exhausted(&self) -> bool {
        self.budget.ended_at.get().is_some()
    }

    /// Reported last rather than where it happens, since that may be in a placement that is tried and dropped.
    pub fn report_exhaustion(&self) {
        let Some(span) = self.budget.ended_at.get() else { return };
        let message = match self.budget.bytes.get() > limits::VALUE_BYTES {
            true => "evaluation makes more than the limit of 1 GiB of values",
            false => "evaluation takes more than the limit of 100 million steps",
        };
        self.report.push(Diagnostic::new(Code::Limit, span, message).help("make the loops or the values smaller"));
    }

    /// Whether a list of this length may be made.
    pub(super) fn may_list(&self, length: usize, span: Span) -> bool {
        if length > limits::LIST_ITEMS {
            let message = format!("this list has {length} items, more than the limit of 1,000,000");
            self.report.push(Diagnostic::new(Code::Limit, span, message));
        }
        length <= limits::LIST_ITEMS && self.copy(length as u64 * Value::OWN_BYTES, span)
    }

    /// Whether a string of this length may be made.
    pub(super) fn may_write(&self, bytes: usize, span: Span) -> bool {
        if bytes > limits::STRING_BYTES {
            self.report.push(Diagnostic::new(Code::Limit, span, "this string is longer than the limit of 16 MiB"));
        }
        bytes <= limits::STRING_BYTES && self.copy(bytes as u64, span)
    }

    /// A new list or map, unless it is too deep or would be too large written out.
    pub(super) fn collection(&self, kind: ValueKind, span: Span) -> Value {
        let value = kind.at(span);
        let problem = if value.depth() > limits::NESTING {
            "this value's nesting is deeper than the limit of 128"
        } else if value.bytes() > limits::VALUE_BYTES {
            "this value is larger than the limit of 1 GiB"
        } else {
            return value;
        };
        self.fail(Diagnostic::new(Code::Limit, span, problem), span)
    }
}
