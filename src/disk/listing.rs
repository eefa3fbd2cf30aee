//! The files of a folder of code, less those that git or the user leave out.

use std::path::{Path, PathBuf};
use std::{fs, io};

use ignore::{DirEntry, WalkBuilder};

use crate::base::host::{self, Listed};
use crate::base::limits;

/// A link is followed while it stays within `roots`. One that leaves them is listed, and no more.
pub fn list(folder: &Path, exclude: &[&str], roots: &[PathBuf]) -> io::Result<Vec<Listed>> {
    let patterns = host::patterns(folder, exclude.iter().copied())?;
    let own_patterns = patterns.clone();
    let roots = roots.to_vec();
    let mut walker = WalkBuilder::new(folder);
    // The same folder gives the same bytes for everyone, so one's own lists of ignored files do not count.
    walker.standard_filters(false).git_ignore(true).parents(true).require_git(super::repository_of(folder).is_some());
    walker.follow_links(true).sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
        let parent = entry.path().parent().and_then(|parent| fs::canonicalize(parent).ok());
        let is_inside = parent.is_some_and(|parent| roots.iter().any(|root| parent.starts_with(root)));
        is_inside && entry.file_name() != ".git" && !own_patterns.matched(entry.path(), is_folder(entry)).is_ignore()
    });
    let mut all = Vec::new();
    for (count, entry) in walker.build().enumerate() {
        if count > limits::CODE_FILES {
            return Err(io::Error::other("it holds more than the limit of 100,000 files"));
        }
        match entry {
            Ok(entry) if entry.depth() > 0 => all.extend(listed(&entry, folder)?),
            Ok(_) => {}
            // A link to nothing is found before any pattern is asked.
            Err(ignore::Error::WithPath { path, .. })
                if path.starts_with(folder) && patterns.matched_path_or_any_parents(&path, false).is_ignore() => {}
            Err(error) => return Err(io::Error::other(error)),
        }
    }
    Ok(all)
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// `None` for a folder that has entries of its own, and for a socket or a pipe.
fn listed(entry: &DirEntry, folder: &Path) -> io::Result<Option<Listed>> {
    let metadata = fs::metadata(entry.path())?;
    let target = if entry.path_is_symlink() { Some(fs::canonicalize(entry.path())?) } else { None };
    let is_empty_folder = metadata.is_dir() && (target.is_some() || fs::read_dir(entry.path())?.next().is_none());
    if !metadata.is_file() && !is_empty_folder {
        return Ok(None);
    }
    Ok(Some(Listed {
        path: entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_owned(),
        bytes: if is_empty_folder { 0 } else { metadata.len() },
        is_executable: is_executable(&metadata),
        is_empty_folder,
        target,
    }))
}

#[cfg(unix)]
fn is_executable(metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}
