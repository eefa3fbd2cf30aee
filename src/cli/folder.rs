//! Brings a folder up to date. Every file is always whole, old or new, whatever fails and whenever the process dies.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use walkdir::WalkDir;

use super::Effect;
use super::arguments::Destination;
use super::stamp::{self, Origin};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::host::{self, Host};
use crate::base::limits;
use crate::disk::{self, Disk};

const TEMPORARY: (&str, &str) = (".accelc-", ".tmp");

/// Files to replace and to remove.
#[derive(Default)]
pub struct Changes {
    pub writes: Vec<(PathBuf, Vec<u8>)>,
    removals: Vec<PathBuf>,
    /// Folders under this one go when pruning empties them.
    top: PathBuf,
}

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
    if destination.prune || (destination.check && !wanted.is_partial) {
        changes.removals = left_over(folder, &wanted, report);
    }
    let mut checked_folders = FxHashSet::default();
    for (relative, plain) in wanted.files {
        let text = if relative.ends_with(".json") { plain.clone() } else { stamp::add(wanted.verb, &relative, &plain) };
        let path = folder.join(&relative);
        for inner in path.ancestors().skip(1).take(relative.matches('/').count()) {
            if checked_folders.insert(inner.to_owned()) && inner.is_symlink() {
                let name = disk::name_of(inner);
                let error = Diagnostic::about(
                    Code::Output,
                    &name,
                    format!("`{name}` is a link, and nothing is written through one"),
                );
                report.push(error.help("make it a folder, or name its target with -o"));
            }
        }
        // Git may have given a file that is otherwise current CRLF line ends.
        let old = own_text(&path, limits::INVENTORY_BYTES);
        if old.as_ref() == Some(&text) {
            continue;
        }
        if !destination.check && !destination.force && old != Some(plain) {
            report.extend(check_replacement(&path, wanted.verb, &relative, &old.unwrap_or_default()));
        }
        changes.writes.push((path, text.into_bytes()));
    }
    if !destination.check {
        return Effect::Change(changes);
    }
    let stale = |code, path: &PathBuf, problem: &str| {
        let name = disk::name_of(path);
        report.push(
            Diagnostic::about(code, &name, format!("`{name}` {problem}")).help("run the command without --check"),
        );
    };
    for (path, _) in &changes.writes {
        stale(Code::Stale, path, if path.exists() { "is out of date" } else { "is missing" });
    }
    for path in &changes.removals {
        if destination.prune {
            stale(Code::Stale, path, "is no longer built");
        } else {
            let name = disk::name_of(path);
            let warning = Diagnostic::about(Code::NotPruned, &name, format!("`{name}` is no longer built"));
            report.push(warning.help("--prune removes it"));
        }
    }
    Effect::Nothing
}

/// What must be said before whatever is at `path`, which has the text `old`, is replaced.
fn check_replacement(path: &Path, verb: &str, relative: &str, old: &str) -> Option<Diagnostic> {
    // A folder in the way is reported when the file is written.
    fs::symlink_metadata(path).ok().filter(|kind| !kind.is_dir())?;
    let name = disk::name_of(path);
    match origin(path, verb, relative, old) {
        Origin::Ours => None,
        Origin::Foreign if !stamp::is_stamped(old) => {
            let error = Diagnostic::about(
                Code::Output,
                &name,
                format!("`{name}` was not written by accelc, so it is not replaced"),
            );
            Some(error.help("move it, write to another folder, or pass --force"))
        }
        _ => {
            let message = format!("`{name}` is replaced, though it was changed after `accelc {verb}` wrote it");
            Some(
                Diagnostic::about(Code::Replaced, &name, message)
                    .help("make such changes in the .accel file, with `patch` if need be"),
            )
        }
    }
}

/// JSON has no comments, so the script beside it tells.
fn origin(path: &Path, verb: &str, relative: &str, text: &str) -> Origin {
    let name = relative.rsplit('/').next().unwrap_or(relative);
    let Some(parent) = relative.strip_suffix(name).filter(|_| name.ends_with(".json")) else {
        return stamp::origin(verb, relative, text);
    };
    let script = own_text(&path.with_file_name("gcloud.sh"), limits::SOURCE_BYTES).unwrap_or_default();
    match stamp::origin(verb, &format!("{parent}gcloud.sh"), &script) {
        Origin::Ours | Origin::Altered if stamp::is_vouched_for(&script, name, text) => Origin::Ours,
        Origin::Ours | Origin::Altered if stamp::is_listed(&script, name) => Origin::Altered,
        _ => Origin::Foreign,
    }
}

/// The text of a regular file that is no link, with LF line ends.
fn own_text(path: &Path, most: usize) -> Option<String> {
    fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
    String::from_utf8(Disk.read(path, most).ok()?)
        .ok()
        .map(|text| if text.contains("\r\n") { text.replace("\r\n", "\n") } else { text })
}

/// The files that this command wrote earlier and no longer would. No link is followed, and none is ours.
fn left_over(folder: &Path, wanted: &Contents<'_>, report: &Reporter) -> Vec<PathBuf> {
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
        let text = own_text(path, limits::INVENTORY_BYTES).unwrap_or_default();
        match origin(path, wanted.verb, &relative, &text) {
            Origin::Ours => found.push(path.to_owned()),
            Origin::Altered => {
                let name = disk::name_of(path);
                let warning = Diagnostic::about(
                    Code::NotPruned,
                    &name,
                    format!("`{name}` was copied or edited after accelc wrote it, so it is kept"),
                );
                report.push(warning.help("remove it, or remove its first comment to make it your own"));
            }
            Origin::Foreign => {}
        }
    }
    found
}

impl Changes {
    /// All new content is written beside its place first, so a full disk or a refused folder changes nothing.
    pub fn apply(self) -> Result<(), Diagnostic> {
        let failed = |path: &Path, action: &str, error: io::Error| {
            let name = disk::name_of(path);
            Diagnostic::about(Code::Output, &name, format!("cannot {action} `{name}`: {}", host::cause(&error)))
        };
        let mut made_folders = Vec::new();
        let staged: Result<Vec<_>, _> = self
            .writes
            .iter()
            .map(|(path, content)| {
                stage(path, content, &mut made_folders).map_err(|error| failed(path, "write", error))
            })
            .collect();
        if staged.is_err() {
            for folder in made_folders.iter().rev() {
                let _ = fs::remove_dir(folder);
            }
        }
        let staged = staged?;
        for (temporary, (path, _)) in staged.into_iter().zip(&self.writes) {
            temporary.persist(path).map_err(|error| failed(path, "replace", error.error))?;
        }
        for path in &self.removals {
            fs::remove_file(path).map_err(|error| failed(path, "remove", error))?;
            // Removing a folder fails while anything is in it.
            for folder in path.ancestors().skip(1).take_while(|folder| *folder != self.top) {
                let _ = fs::remove_dir(folder);
            }
        }
        Ok(())
    }
}

fn stage(path: &Path, content: &[u8], made_folders: &mut Vec<PathBuf>) -> io::Result<tempfile::TempPath> {
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(".".as_ref());
    let missing: Vec<&Path> = folder.ancestors().take_while(|folder| *folder != "" && !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        // Another build may be making the same folder, which this call allows.
        fs::create_dir_all(folder)?;
        made_folders.push(folder.to_owned());
    }
    let old = fs::symlink_metadata(path).ok();
    if old.as_ref().is_some_and(fs::Metadata::is_dir) {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY.0).suffix(TEMPORARY.1);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(if content.starts_with(b"#!") {
        0o777
    } else {
        0o666
    }));
    let mut file = builder.tempfile_in(folder).map_err(|error| io::Error::from(error.kind()))?;
    file.as_file_mut().write_all(content)?;
    if let Some(old) = old.filter(fs::Metadata::is_file) {
        file.as_file().set_permissions(old.permissions())?;
    }
    Ok(file.into_temp_path())
}
