//! The first comment of a written file, by which `--prune` knows that accelc wrote it.
//!
//! The stamp holds a digest of the file's path and content, so a copy or an edited file is the user's own. JSON has
//! no comments: a stamped script in the same folder vouches for such files, a line for each. Users keep these files
//! in their repositories, so every later release must go on reading this form.

use crate::base::snapshot::STAMP_START;
use crate::base::text::digest;

const DIGITS: usize = 16;
const VOUCHER: &str = "# accelc also wrote ";

fn opening(verb: &str) -> String {
    format!("{STAMP_START}{verb}`; do not edit. Stamp ")
}

/// Where the stamp goes: first, but after a `#!` line.
fn position(text: &str) -> usize {
    if text.starts_with("#!") { text.find('\n').map_or(text.len(), |end| end + 1) } else { 0 }
}

/// `path` is relative to the output folder, with `/` between its parts.
pub fn add(verb: &str, path: &str, text: &str) -> String {
    let (before, after) = text.split_at(position(text));
    format!("{before}{}{}\n{after}", opening(verb), digest([path, text], DIGITS))
}

/// A line for the end of a script, which vouches for a file beside it.
pub fn voucher(name: &str, text: &str) -> String {
    format!("{VOUCHER}{name} {}\n", digest([name, text], DIGITS))
}

#[derive(Debug, PartialEq, Eq)]
pub enum Origin {
    /// Exactly what this command wrote at this path.
    Ours,
    /// Once written by this command, but moved or edited since.
    Altered,
    Foreign,
}

pub fn origin(verb: &str, path: &str, text: &str) -> Origin {
    let (before, rest) = text.split_at(position(text));
    match rest.strip_prefix(&opening(verb)).and_then(|rest| rest.split_once('\n')) {
        Some((stamp, after)) if stamp == digest([path, &format!("{before}{after}")], DIGITS) => Origin::Ours,
        Some(_) => Origin::Altered,
        None => Origin::Foreign,
    }
}

/// Whether some command of accelc's wrote this text, whatever happened to it since.
pub fn is_stamped(text: &str) -> bool {
    text[position(text)..].starts_with(STAMP_START)
}

/// Whether a script names this file as one that accelc wrote, with whatever content.
pub fn is_listed(script: &str, name: &str) -> bool {
    script.lines().any(|line| line.strip_prefix(VOUCHER).and_then(|rest| rest.split(' ').next()) == Some(name))
}

/// Whether a script of ours vouches for this file.
pub fn is_vouched_for(script: &str, name: &str, text: &str) -> bool {
    let voucher = voucher(name, text);
    script.split_inclusive('\n').any(|line| line == voucher)
}
