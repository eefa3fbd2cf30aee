//! Collects diagnostics, each once.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use super::{Code, Diagnostic, Levels};
use crate::base::limits;
use crate::base::source::{FileId, Sources, Span, Spanned};

/// What diagnostics must share to be repeats of one mistake: the code, the place, and the message without its
/// particulars.
type Mistake = (Code, Option<Span>, String);

/// A mistake that is kept, with the round in which it was last seen and its message then.
#[derive(Debug)]
struct Sighting {
    position: usize,
    round: u64,
    message: String,
}

/// From a use of a name to the place where its value was written.
type Origins = FxHashMap<Span, Span>;

/// What some work has reported so far.
#[derive(Debug, Default)]
pub struct Caught {
    pub found: Vec<Diagnostic>,
    /// The work rests on a value whose error was reported elsewhere.
    has_failure: bool,
    /// These are its own, since each turn of a loop has other values at the same places.
    origins: Origins,
}

impl Caught {
    pub fn is_sound(&self) -> bool {
        !self.has_failure && !self.found.iter().any(Diagnostic::is_error)
    }
}

#[derive(Debug, Default)]
pub struct Reporter {
    kept: RefCell<Vec<Diagnostic>>,
    seen: RefCell<FxHashMap<Mistake, Vec<Sighting>>>,
    /// What open calls of [`Self::capture_into`] have caught, innermost last.
    captured: RefCell<Vec<Caught>>,
    origins: RefCell<Origins>,
    /// The levels of a file's own policy, and under `None` those of the project's.
    levels: RefCell<FxHashMap<Option<FileId>, Levels>>,
    round: Cell<u64>,
    errors: Cell<usize>,
}

impl Reporter {
    pub fn push(&self, mut diagnostic: Diagnostic) {
        if let Some(origin) = diagnostic.span.and_then(|span| self.origin_of(span)) {
            diagnostic = diagnostic.label(origin, "the value comes from here");
            let used_at = diagnostic.span;
            if let Some(fix) = diagnostic.0.fix.as_mut().filter(|fix| Some(fix.span) == used_at) {
                fix.span = origin;
            }
        }
        if let Some(Caught { found: captured, .. }) = self.captured.borrow_mut().last_mut() {
            // A loop can repeat a mistake without end, and the first few say all there is to say.
            let same = |other: &&Diagnostic| (other.code, other.span) == (diagnostic.code, diagnostic.span);
            if captured.iter().rev().take(64).filter(same).count() < 8 {
                captured.push(diagnostic);
            }
            return;
        }
        self.errors.set(self.errors.get() + usize::from(diagnostic.is_error()));
        self.keep(diagnostic);
    }

    /// Within one round, different messages are different mistakes. A later round repeats them, if with other names.
    fn keep(&self, diagnostic: Diagnostic) {
        const MOST_ALIKE: usize = 8;
        let told_apart = diagnostic.span.is_none() || matches!(diagnostic.code, Code::MissingField | Code::NotImported);
        let subject = if told_apart { diagnostic.message.clone() } else { without_particulars(&diagnostic.message) };
        let mut kept = self.kept.borrow_mut();
        let mut seen = self.seen.borrow_mut();
        let round = self.round.get();
        let alike = seen.entry((diagnostic.code, diagnostic.span, subject)).or_default();
        let same = alike.iter().position(|sighting| sighting.message == diagnostic.message);
        let earlier = alike.iter().position(|sighting| sighting.round != round);
        match same.or(earlier).or((alike.len() >= MOST_ALIKE).then_some(0)) {
            Some(index) => {
                let sighting = &mut alike[index];
                kept[sighting.position].0.repeats += usize::from(sighting.round != round);
                sighting.round = round;
                sighting.message.clone_from(&diagnostic.message);
            }
            None => {
                alike.push(Sighting { position: kept.len(), round, message: diagnostic.message.clone() });
                kept.push(diagnostic);
            }
        }
    }

    pub fn extend(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        for diagnostic in diagnostics {
            self.push(diagnostic);
        }
    }

    /// Reports the error of a result, if it has one.
    pub fn ok<T>(&self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// Reports a check that has failed.
    pub fn check(&self, result: Result<(), Diagnostic>) {
        self.ok(result);
    }

    /// Marks the start of another workload or turn of a loop: a mistake seen again after this counts as a repeat.
    pub fn next_round(&self) {
        self.round.set(self.round.get() + 1);
    }

    pub fn note_origin(&self, used_at: Span, written_at: Span) {
        match self.captured.borrow_mut().last_mut() {
            Some(caught) => caught.origins.insert(used_at, written_at),
            None => self.origins.borrow_mut().insert(used_at, written_at),
        };
    }

    fn origin_of(&self, used_at: Span) -> Option<Span> {
        let captured = self.captured.borrow();
        let outermost = self.origins.borrow();
        let mut all = captured.iter().rev().map(|caught| &caught.origins).chain([&*outermost]);
        all.find_map(|origins| origins.get(&used_at).copied())
    }

    /// Runs `work` and hands back what it reported, instead of keeping it.
    pub fn capture<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<Diagnostic>) {
        let mut caught = Caught::default();
        let result = self.capture_into(&mut caught, work);
        // What it made may be judged later, as a cluster is with each workload.
        self.origins.borrow_mut().extend(caught.origins);
        (result, caught.found)
    }

    /// Runs one step of some work, and adds what it reports to what the earlier steps did.
    pub fn capture_into<T>(&self, caught: &mut Caught, work: impl FnOnce() -> T) -> T {
        self.captured.borrow_mut().push(std::mem::take(caught));
        let result = work();
        *caught = self.captured.borrow_mut().pop().unwrap_or_default();
        result
    }

    /// Says that the work being captured rests on a value whose error has been reported.
    pub fn note_failure(&self) {
        if let Some(caught) = self.captured.borrow_mut().last_mut() {
            caught.has_failure = true;
        }
    }

    /// Reports what was found while checking the block at `block`, so that each diagnostic leads back to it.
    pub fn push_within(&self, found: Vec<Diagnostic>, block: Span, owner: &Spanned<String>, sources: &Sources) {
        for mut diagnostic in found {
            diagnostic.0.related.retain(|label| !sources.get(label.span.file).is_builtin());
            if diagnostic.span.is_some_and(|span| sources.get(span.file).is_builtin()) {
                diagnostic.0.fix = None;
                diagnostic = diagnostic.at(owner.span);
            }
            let mut spans = diagnostic.span.into_iter().chain(diagnostic.related.iter().map(|label| label.span));
            if !spans.any(|span| block.contains(span)) {
                diagnostic = diagnostic.label(owner.span, &owner.value);
            }
            self.push(diagnostic);
        }
    }

    /// False once there are more errors than will be shown, when looking for near names would only take time.
    pub fn wants_suggestions(&self) -> bool {
        self.errors.get() < limits::DIAGNOSTICS
    }

    pub fn has_errors(&self) -> bool {
        self.errors.get() > 0
    }

    pub fn set_levels(&self, file: Option<FileId>, levels: &Levels) {
        self.levels.borrow_mut().insert(file, levels.clone());
    }

    /// Everything reported, less what is silenced, each at the level that the policy gives it.
    pub fn findings(&self, sources: &Sources) -> Vec<Diagnostic> {
        let levels = self.levels.borrow();
        let usual = Levels::default();
        let mut findings = Vec::new();
        for finding in self.finish() {
            debug_assert!(finding.is_error() || finding.rule.is_some(), "no name for: {}", finding.message);
            let own = levels.get(&finding.span.map(|span| span.file)).or(levels.get(&None));
            findings.extend(own.unwrap_or(&usual).apply(finding, sources));
        }
        findings
    }

    /// Everything reported, in the order of the sources.
    pub fn finish(&self) -> Vec<Diagnostic> {
        self.seen.take();
        let mut all = self.kept.take();
        all.sort_by_key(|diagnostic| diagnostic.span);
        all
    }
}

/// The words of a message that are neither in backticks nor hold a digit, less the plural's `s`.
fn without_particulars(message: &str) -> String {
    let words = message.split('`').step_by(2).flat_map(str::split_whitespace);
    words.filter(|word| !word.contains(|c: char| c.is_ascii_digit())).map(|word| word.trim_end_matches('s')).collect()
}
