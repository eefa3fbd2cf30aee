//! Brings an output folder up to date, and keeps whatever a person made or edited there.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use walkdir::WalkDir;

use super::Effect;
use super::arguments::Destination;
use super::replace::{Changes, Replacement, content_of};
use super::stamp::{self, Origin};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::disk;

/// What a command would leave in its output folder.
pub struct Contents<'w> {
    pub verb: &'w str,
    /// Relative paths and texts, without their stamps.
    pub files: Vec<(String, String)>,
    /// The one subfolder that this run speaks for, if it does not speak for all.
    pub within: Option<&'w str>,
    /// It leaves some workloads out, so other files of ours are no surprise.
    pub is_partial: bool,
}

pub fn update(folder: &Path, wanted: Contents<'_>, destination: &Destination, report: &Reporter) -> Effect {
    let mut changes = Changes { top: folder.to_owned(), ..Changes::default() };
    let stale = if wanted.is_partial { Vec::new() } else { left_over(folder, &wanted, destination.prune, report) };
    for path in stale {
        report.push(about_stale(&path, destination));
        if destination.prune {
            changes.removals.push(path);
        }
    }
    let mut checked_folders = FxHashSet::default();
    for (relative, plain) in wanted.files {
        let text = if relative.ends_with(".json") { plain.clone() } else { stamp::add(wanted.verb, &relative, &plain) };
        let path = folder.join(&relative);
        for inner in path.ancestors().skip(1).take(relative.matches('/').count()) {
            if checked_folders.insert(inner.to_owned()) && inner.is_symlink() {
                let error = about(Code::Output, inner, "is a link, and nothing is written through one");
                report.push(error.help("make it a folder, or name its target with -o"));
            }
        }
        let old = content_of(&path);
        let old_text = text_of(old.as_deref());
        if old_text == text {
            continue;
        }
        if destination.check {
            let problem = if path.exists() { "is out of date" } else { "is missing" };
            report.push(about(Code::Stale, &path, problem).help("run the command without --check"));
        } else if !destination.force && old_text != plain {
            report.check(check_replacement(&path, wanted.verb, &relative, &old_text));
        }
        changes.replacements.push(Replacement { path, content: text.into_bytes(), old });
    }
    if destination.check { Effect::Nothing } else { Effect::Change(changes) }
}

fn about(code: Code, path: &Path, predicate: &str) -> Diagnostic {
    let name = disk::name_of(path);
    Diagnostic::about(code, &name, format!("`{name}` {predicate}"))
}

fn about_stale(path: &Path, destination: &Destination) -> Diagnostic {
    if !destination.prune {
        about(Code::NotPruned, path, "is not built by this run, and stays")
            .topic(Topic::StaleFile)
            .help("applying the folder would still apply it; --prune removes it")
    } else if destination.check {
        about(Code::Stale, path, "is no longer built").help("run the command without --check")
    } else {
        about(Code::Pruned, path, "is no longer built, so --prune removes it").topic(Topic::StaleFile)
    }
}

/// Whether whatever is at `path`, which has the text `old`, is accelc's to replace.
fn check_replacement(path: &Path, verb: &str, relative: &str, old: &str) -> Result<(), Diagnostic> {
    // A folder in the way is reported when the file is written.
    if fs::symlink_metadata(path).ok().is_none_or(|kind| kind.is_dir()) {
        return Ok(());
    }
    match origin(path, verb, relative, old) {
        Origin::Ours => Ok(()),
        Origin::Foreign if !stamp::is_stamped(old) => {
            Err(about(Code::Output, path, "was not written by accelc, so it is not replaced")
                .help("move it, write to another folder, or pass --force"))
        }
        _ => Err(about(Code::Output, path, "was edited or copied after accelc wrote it, so it is not replaced")
            .help("make the change in the .accel file, with `patch` if need be, and then pass --force")),
    }
}

/// JSON has no comments, so the script beside it tells.
fn origin(path: &Path, verb: &str, relative: &str, text: &str) -> Origin {
    let name = relative.rsplit('/').next().unwrap_or(relative);
    let Some(parent) = relative.strip_suffix(name).filter(|_| name.ends_with(".json")) else {
        return stamp::origin(verb, relative, text);
    };
    let script = text_of(content_of(&path.with_file_name("gcloud.sh")).as_deref());
    match stamp::origin(verb, &format!("{parent}gcloud.sh"), &script) {
        Origin::Ours | Origin::Altered if stamp::is_vouched_for(&script, name, text) => Origin::Ours,
        Origin::Ours | Origin::Altered if stamp::is_listed(&script, name) => Origin::Altered,
        _ => Origin::Foreign,
    }
}

/// Git may have given a file that is otherwise current CRLF line ends.
fn text_of(content: Option<&[u8]>) -> String {
    String::from_utf8_lossy(content.unwrap_or_default()).replace("\r\n", "\n")
}

/// The files that this command wrote earlier and no longer would. No link is followed, and none is ours.
fn left_over(folder: &Path, wanted: &Contents<'_>, is_pruning: bool, report: &Reporter) -> Vec<PathBuf> {
    let current: FxHashSet<&str> = wanted.files.iter().map(|(path, _)| path.as_str()).collect();
    let walker = WalkDir::new(folder).min_depth(1).max_depth(3).sort_by_file_name().into_iter();
    let mut found = Vec::new();
    for entry in walker.filter_map(Result::ok).filter(|entry| entry.file_type().is_file()) {
        let path = entry.path();
        let relative =
            path.strip_prefix(folder).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let is_in_scope =
            wanted.within.is_none_or(|within| relative.strip_prefix(within).is_some_and(|rest| rest.starts_with('/')));
        if current.contains(relative.as_str())
            || !is_in_scope
            || !disk::has_extension(path, &["yaml", "sbatch", "sh", "json"])
        {
            continue;
        }
        match origin(path, wanted.verb, &relative, &text_of(content_of(path).as_deref())) {
            Origin::Ours => found.push(path.to_owned()),
            // Without --prune, the folder may well hold other output folders.
            Origin::Altered if is_pruning || entry.depth() == 1 => {
                let warning = about(Code::NotPruned, path, "was copied or edited after accelc wrote it, so it is kept")
                    .topic(Topic::StaleFile);
                report.push(warning.help("remove it, or remove its first comment to make it your own"));
            }
            Origin::Altered | Origin::Foreign => {}
        }
    }
    found
}
