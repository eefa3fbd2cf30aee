//! `--fix` and `--diff`: makes the safe edits, in each file's own encoding and line ends.

use std::cmp::Reverse;
use std::fs;

use indexmap::IndexMap;
use similar::TextDiff;

use super::arguments::Fixing;
use super::folder::Changes;
use crate::base::diagnostic::{Edit, Fix, Located, Rendered, Reporter};
use crate::base::host::{Encoding, Host};
use crate::disk::{self, Disk};
use crate::kube::read;

/// One fix can bring another finding to light.
const MOST_ROUNDS: usize = 5;

pub struct Judgement<T> {
    /// What the last judgement gave beside its findings.
    pub last: T,
    pub findings: Vec<Rendered>,
    pub diff: Option<String>,
    pub fixed: u64,
}

pub fn as_asked<T>(fixing: &Fixing, report: &Reporter, judge: impl Fn() -> (T, Vec<Rendered>)) -> Judgement<T> {
    let (last, findings) = judge();
    let mut outcome = Judgement { last, findings, diff: None, fixed: 0 };
    if fixing.diff {
        let diff = |file: &Mended| {
            TextDiff::from_lines(&file.before, &file.after).unified_diff().header(&file.name, &file.name).to_string()
        };
        outcome.diff = Some(mend(&outcome.findings).iter().map(diff).collect());
    }
    for _ in (0..MOST_ROUNDS).filter(|_| fixing.fix) {
        let files = mend(&outcome.findings);
        let mut changes = Changes::default();
        // A link stays a link.
        changes.writes.extend(
            files
                .iter()
                .filter_map(|file| Some((fs::canonicalize(&file.name).ok()?, file.encoding.encode(&file.after)))),
        );
        if files.is_empty() || report.ok(changes.apply()).is_none() {
            break;
        }
        outcome.fixed += files.iter().map(|file| file.fixes).sum::<u64>();
        (outcome.last, outcome.findings) = judge();
    }
    outcome
}

struct Mended {
    name: String,
    encoding: Encoding,
    before: String,
    after: String,
    fixes: u64,
}

fn mend(findings: &[Rendered]) -> Vec<Mended> {
    let mut by_file: IndexMap<&String, Vec<&Fix>> = IndexMap::new();
    for Located { file, fix, .. } in findings.iter().map(|one| &one.located) {
        if let Some((file, fix)) = file.as_ref().zip(fix.as_ref().filter(|fix| fix.safe)) {
            by_file.entry(file).or_default().push(fix);
        }
    }
    let of_file = |(name, fixes): (&String, Vec<&Fix>)| {
        let bytes = fs::read(Disk.resolve(name.as_ref()).ok()?).ok()?;
        let encoding = Encoding::of(&bytes);
        let before = encoding.decode(bytes)?;
        let after = apply(&before, fixes.iter().flat_map(|fix| &fix.edits))?;
        let is_yaml = |text: &str| {
            read::objects(text.trim_start_matches('\u{feff}'), Default::default(), &Reporter::default()).is_some()
        };
        let is_sound = disk::has_extension(name.as_ref(), &["accel"]) || is_yaml(&after);
        is_sound.then(|| Mended { name: name.clone(), encoding, before, after, fixes: fixes.len() as u64 })
    };
    by_file.into_iter().filter_map(of_file).collect()
}

/// `None` if edits overlap, or the text is no longer the one that they were made for.
fn apply<'e>(text: &str, edits: impl Iterator<Item = &'e Edit>) -> Option<String> {
    let mut edits: Vec<&Edit> = edits.collect();
    // Of lines that are added at one place, the deeper ones continue what is above.
    edits.sort_by_key(|edit| (edit.line, edit.column, Reverse(edit.text.find(char::is_alphanumeric)), &edit.text));
    edits.dedup();
    let first = text.len() - text.trim_start_matches('\u{feff}').len();
    let starts: Vec<usize> = std::iter::once(first).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let offset = |line: usize, column: usize| {
        let start = *starts.get(line - 1)?;
        text[start..].char_indices().map(|(at, _)| start + at).chain([text.len()]).nth(column - 1)
    };
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let (mut out, mut done) = (String::new(), 0);
    for edit in edits {
        out += text.get(done..offset(edit.line, edit.column)?)?;
        out += &edit.text.replace('\n', line_end);
        done = offset(edit.end_line, edit.end_column)?;
    }
    Some(out + &text[done..])
}
