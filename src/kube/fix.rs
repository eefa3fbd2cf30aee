//! Gives findings the edits that `--fix` makes, but only those that are proved to do no more than they should.
//!
//! The proof is to read the edited document back, and to compare it with the old one plus the intended changes.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::edit::{Edit, Editor};
use super::read::Reader;
use super::{scalar, stream};
use crate::base::data::Data;
use crate::base::diagnostic::{Action, Change, Diagnostic, Target, apply_edits};
use crate::base::source::{FileId, Sources, Span, Spanned};
use crate::base::value::{Value, ValueKind};

/// How often one document is read back to tell its sound fixes from the others.
const MOST_TRIALS: usize = 32;

const SHARED: &str = "an anchor shares this place with another";
const UNPROVED: &str = "no edit was found that changes only this";

pub fn add_edits(findings: &mut [Diagnostic], sources: &Sources) {
    let mut by_file: BTreeMap<FileId, Vec<&mut Diagnostic>> = BTreeMap::new();
    for finding in findings {
        if let Some(change) = finding.changes.first() {
            by_file.entry(change.target.span.file).or_default().push(finding);
        }
    }
    for (file, findings) in by_file {
        let text = &sources.get(file).text;
        let documents = stream::documents(text);
        let mut by_document: BTreeMap<usize, Vec<&mut Diagnostic>> = BTreeMap::new();
        for finding in findings {
            let at = finding.changes[0].target.span.range().start;
            by_document.entry(documents.partition_point(|document| document.end <= at)).or_default().push(finding);
        }
        for (index, findings) in by_document {
            if let Some(range) = documents.get(index) {
                add_to_document(findings, text, range.clone(), file);
            }
        }
    }
}

/// The fix of one finding.
struct Candidate {
    finding: usize,
    changes: Vec<Change>,
    edits: Vec<Edit>,
}

fn add_to_document(mut findings: Vec<&mut Diagnostic>, text: &str, range: Range<usize>, file: FileId) {
    let Ok(document) = Reader::new(text, file).document(range.clone()) else { return };
    let editor = Editor::new(text, range.clone(), &document.layouts);
    let mut uses = FxHashMap::default();
    for value in &document.values {
        count_uses(value, &mut uses);
    }
    let mut candidates = Vec::new();
    for (index, finding) in findings.iter_mut().enumerate() {
        let edits: Option<Vec<Vec<Edit>>> = finding.changes.iter().map(|change| editor.edits(change)).collect();
        if finding.changes.iter().any(|change| uses.get(&change.target).is_some_and(|&count| count > 1)) {
            finding.leave_unfixed(SHARED);
        } else if let Some(edits) = edits {
            candidates.push(Candidate { finding: index, changes: finding.changes.clone(), edits: edits.concat() });
        } else {
            finding.leave_unfixed(UNPROVED);
        }
    }

    let proof = Proof { text, range, values: &document.values };
    let mut accepted: Vec<&Candidate> = Vec::new();
    let mut pending: Vec<&[Candidate]> = vec![&candidates];
    let mut trials = 0;
    while let Some(group) = pending.pop() {
        trials += 1;
        let may_try = trials <= MOST_TRIALS;
        if may_try && proof.holds(accepted.iter().copied().chain(group)) {
            accepted.extend(group);
        } else if may_try && group.len() > 1 {
            let (first, second) = group.split_at(group.len() / 2);
            pending.extend([second, first]);
        } else {
            for candidate in group {
                findings[candidate.finding].leave_unfixed(UNPROVED);
            }
        }
    }
    for Candidate { finding, edits, .. } in accepted {
        let edits = edits.iter().map(|(range, new)| Spanned::new(new.clone(), Span::new(file, range.clone())));
        findings[*finding].set_edits(edits.collect());
    }
}

fn count_uses(value: &Value, uses: &mut FxHashMap<Target, usize>) {
    *uses.entry(Target::of(value)).or_default() += 1;
    for part in value.items().iter().chain(value.entries().map(|(_, entry)| &entry.value)) {
        count_uses(part, uses);
    }
}

struct Proof<'p> {
    text: &'p str,
    range: Range<usize>,
    values: &'p [Value],
}

type Actions<'a> = FxHashMap<Target, Vec<&'a Action>>;

impl Proof<'_> {
    fn holds<'c>(&self, candidates: impl Iterator<Item = &'c Candidate>) -> bool {
        let mut actions = Actions::default();
        let mut edits = Vec::new();
        for candidate in candidates {
            for Change { target, action } in &candidate.changes {
                let of_target = actions.entry(*target).or_default();
                // Two containers ask for the same volume.
                if !of_target.contains(&action) {
                    of_target.push(action);
                }
            }
            for (range, new) in &candidate.edits {
                edits.push((range.start - self.range.start..range.end - self.range.start, new.as_str()));
            }
        }
        let intended: Option<Vec<Data>> = self.values.iter().map(|value| self.changed(value, &actions)).collect();
        intended.is_some() && intended == self.read_back(edits)
    }

    fn read_back(&self, edits: Vec<(Range<usize>, &str)>) -> Option<Vec<Data>> {
        let edited = apply_edits(&self.text[self.range.clone()], edits, "\n")?;
        let document = Reader::new(&edited, FileId::default()).document(0..edited.len()).ok()?;
        document.values.iter().map(|value| value.to_data().ok()).collect()
    }

    /// A value after the actions on it and its parts. `None` if one of them does not suit its target.
    fn changed(&self, value: &Value, actions: &Actions<'_>) -> Option<Data> {
        let mut data = match &value.kind {
            ValueKind::List(_) => {
                value.items().iter().map(|item| self.changed(item, actions)).collect::<Option<_>>()?
            }
            ValueKind::Map(_) => {
                let entries =
                    value.entries().map(|(key, entry)| Some((key.clone(), self.changed(&entry.value, actions)?)));
                Data::Map(entries.collect::<Option<_>>()?)
            }
            _ => value.to_data().ok()?,
        };
        for action in actions.get(&Target::of(value)).into_iter().flatten() {
            match (action, &mut data) {
                (Action::Quote, _) => data = self.text[value.span.range()].into(),
                (Action::Replace(plain), _) => data = scalar::resolve(plain).at(value.span).to_data().ok()?,
                (Action::Append(item), Data::List(items)) => items.push(item.clone()),
                (Action::Insert(key, part), Data::Map(entries)) if entries.iter().all(|(own, _)| own != key) => {
                    entries.push(((*key).into(), part.clone()));
                }
                _ => return None,
            }
        }
        Some(data)
    }
}
