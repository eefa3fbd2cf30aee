//! `--fix` and `--diff`: makes the safe edits, in each file's own encoding and line ends.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use similar::TextDiff;

use super::arguments::Fixing;
use super::replace::{self, Replacement};
use crate::base::diagnostic::{Diagnostic, Edit, Rendered, Reporter, apply_edits};
use crate::base::host::{self, Encoding};
use crate::base::source::fingerprint;
use crate::base::{limits, secrets};

/// One fix can bring another finding to light.
const MOST_ROUNDS: usize = 5;

pub struct Judgement<T> {
    /// What the last judgement gave beside its findings.
    pub last: T,
    pub findings: Vec<Rendered>,
    pub diff: Option<String>,
    pub fixed: u64,
}

pub fn as_asked<T>(
    fixing: &Fixing,
    roots: &[PathBuf],
    report: &Reporter,
    judge: impl Fn() -> (T, Vec<Rendered>),
) -> Judgement<T> {
    let (last, findings) = judge();
    let mut outcome = Judgement { last, findings, diff: None, fixed: 0 };
    if fixing.diff {
        let files = by_file(&outcome.findings);
        outcome.diff = Some(
            files.iter().filter_map(|(name, fixes)| Some(report.ok(mend(name, fixes, roots))?.diff(name))).collect(),
        );
    }
    if !fixing.fix {
        return outcome;
    }
    let mut refused = FxHashSet::default();
    for _ in 0..MOST_ROUNDS {
        let fixed_before = outcome.fixed;
        for (name, fixes) in by_file(&outcome.findings) {
            if refused.contains(name) {
                continue;
            }
            match mend(name, &fixes, roots).and_then(|file| file.replacement.apply()) {
                Ok(()) => outcome.fixed += fixes.count,
                Err(reason) => {
                    report.push(reason);
                    refused.insert(name.to_owned());
                }
            }
        }
        if outcome.fixed == fixed_before {
            break;
        }
        (outcome.last, outcome.findings) = judge();
    }
    outcome
}

/// The safe fixes of one file.
#[derive(Default)]
struct Fixes<'f> {
    edits: Vec<&'f Edit>,
    count: u64,
    /// Those of the text that each was made for.
    fingerprints: Vec<u64>,
}

fn by_file(findings: &[Rendered]) -> IndexMap<&str, Fixes<'_>> {
    let mut files: IndexMap<&str, Fixes<'_>> = IndexMap::new();
    for finding in findings {
        if let Some(fix) = &finding.located.fix
            && let Some(file) = &finding.located.file
            && fix.safe
        {
            let fixes = files.entry(file).or_default();
            fixes.edits.extend(&fix.edits);
            fixes.count += 1;
            fixes.fingerprints.push(fix.fingerprint);
        }
    }
    files
}

struct Mended {
    replacement: Replacement,
    before: String,
    after: String,
}

impl Mended {
    fn diff(&self, name: &str) -> String {
        let [before, after] = [&self.before, &self.after].map(|text| secrets::hidden(text));
        TextDiff::from_lines(&before, &after).unified_diff().header(name, name).to_string()
    }
}

fn mend(name: &str, fixes: &Fixes<'_>, roots: &[PathBuf]) -> Result<Mended, Diagnostic> {
    let path = replace::rewritable(Path::new(name), roots)?;
    mend_if_unchanged(path, fixes).ok_or_else(|| replace::changed_meanwhile(Path::new(name)))
}

fn mend_if_unchanged(path: PathBuf, fixes: &Fixes<'_>) -> Option<Mended> {
    let old = replace::content_of(&path)?;
    let judged = host::decode(old.clone(), "", limits::SOURCE_BYTES).ok()?;
    let own_fingerprint = fingerprint(&judged);
    if fixes.fingerprints.iter().any(|&made_for| made_for != own_fingerprint) {
        return None;
    }
    let encoding = Encoding::of(&old);
    let before = encoding.decode(old.clone())?;
    let after = apply(&before, &fixes.edits)?;
    let content = encoding.encode(&after);
    // The edits were proved on the text as it was read, so the file must read as that text does with them.
    if host::decode(content.clone(), "", usize::MAX).ok()? != apply(&judged, &fixes.edits)? {
        return None;
    }
    Some(Mended { replacement: Replacement { path, content, old: Some(old) }, before, after })
}

/// `text` may still have its byte-order mark, and any line ends.
fn apply(text: &str, edits: &[&Edit]) -> Option<String> {
    let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| text.contains(end)).unwrap_or("\n");
    let mut places: Vec<(usize, usize)> =
        edits.iter().flat_map(|edit| [(edit.line, edit.column), (edit.end_line, edit.end_column)]).collect();
    places.sort_unstable();
    places.dedup();
    let offsets = offsets_of(&places, text, if line_end == "\r" { '\r' } else { '\n' });
    let mut ranges = Vec::new();
    for edit in edits {
        let start = places.binary_search(&(edit.line, edit.column)).ok()?;
        let end = places.binary_search(&(edit.end_line, edit.end_column)).ok()?;
        ranges.push((*offsets.get(start)?..*offsets.get(end)?, edit.text.as_str()));
    }
    apply_edits(text, ranges, line_end)
}

/// The offsets of some lines and columns, which are in order.
fn offsets_of(places: &[(usize, usize)], text: &str, line_end: char) -> Vec<usize> {
    let first = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut offsets = Vec::new();
    let mut here = (1, 1);
    for (at, character) in text[first..].char_indices().chain([(text.len() - first, line_end)]) {
        if places.get(offsets.len()) == Some(&here) {
            offsets.push(first + at);
        }
        here = if character == line_end { (here.0 + 1, 1) } else { (here.0, here.1 + 1) };
    }
    offsets
}
