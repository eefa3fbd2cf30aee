//! The real file system: reading, finding the files of a folder, and telling where the project ends.
#![allow(clippy::disallowed_methods)]

mod listing;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use walkdir::WalkDir;

use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::host::{self, Host, Listed};
use crate::base::limits;
use crate::base::text::Text;
use crate::project::Input;

pub struct Disk;

pub fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// A path as messages show it.
pub fn name_of(path: &Path) -> String {
    if is_standard_input(path) {
        "<stdin>".into()
    } else {
        path.strip_prefix(".").ok().filter(|rest| *rest != "").unwrap_or(path).to_string_lossy().into_owned()
    }
}

impl Host for Disk {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let resolved = fs::canonicalize(path)?;
        // A pipe or a device that a file names could keep the compiler waiting for ever.
        match fs::metadata(&resolved)? {
            kind if kind.is_file() => Ok(resolved),
            kind if kind.is_dir() => Err(io::Error::other("it is a folder")),
            _ => Err(io::Error::other("it is not a regular file")),
        }
    }

    fn read(&self, path: &Path, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if is_standard_input(path) {
            io::stdin().take(most as u64).read_to_end(&mut bytes)?;
        } else {
            let file = fs::File::open(path)?;
            bytes.reserve_exact(file.metadata().map_or(0, |metadata| metadata.len().min(most as u64) as usize + 1));
            file.take(most as u64).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    fn resolve_folder(&self, folder: &Path) -> io::Result<PathBuf> {
        let resolved = fs::canonicalize(folder)?;
        if resolved.is_dir() { Ok(resolved) } else { Err(io::Error::other("it is not a folder")) }
    }

    fn list(&self, folder: &Path, exclude: &[&str], roots: &[PathBuf]) -> io::Result<Vec<Listed>> {
        listing::list(folder, exclude, roots)
    }
}

pub fn read(path: &Path) -> Result<String, Diagnostic> {
    host::read_text(&Disk, path, &name_of(path), limits::SOURCE_BYTES)
}

/// The files that some paths stand for, in order: a folder for its .accel files, and no path at all for `.`.
pub fn expand(paths: &[PathBuf], report: &Reporter) -> Vec<PathBuf> {
    let here = [PathBuf::from(".")];
    let paths = if paths.is_empty() { &here[..] } else { paths };
    paths
        .iter()
        .flat_map(
            |path| if path.is_dir() && !is_standard_input(path) { walk(path, report) } else { vec![path.clone()] },
        )
        .collect()
}

/// Links to folders are not followed, so a walk always ends.
fn walk(folder: &Path, report: &Reporter) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut is_complete = true;
    let walker = WalkDir::new(folder).sort_by_file_name().into_iter();
    for entry in
        walker.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() && has_extension(entry.path(), &["accel"]) => {
                files.push(entry.into_path())
            }
            Ok(_) => {}
            Err(error) => {
                let name = name_of(error.path().unwrap_or(folder));
                report.push(host::unreadable(&name, &io::Error::from(error)));
                is_complete = false;
            }
        }
    }
    if files.is_empty() && is_complete {
        let name = name_of(folder);
        report.push(
            Diagnostic::about(Code::Unreadable, &name, format!("the folder `{name}` has no .accel file"))
                .help("`accelc init` writes a first one"),
        );
    }
    files
}

/// A batch script may have any name, so this looks at the start of the file.
pub fn is_batch_script(path: &Path) -> bool {
    const BYTES_OF_A_START: usize = 32 << 10;
    let start = Disk.read(path, BYTES_OF_A_START).unwrap_or_default();
    let text = host::Encoding::of(&start)
        .decode(start.clone())
        .unwrap_or_else(|| String::from_utf8_lossy(&start).into_owned());
    crate::project::is_batch_script(text.trim_start_matches('\u{feff}'))
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// A file as the compiler takes it. Standard input and pipes such as `<(…)` are read here, as they have no place.
pub fn input(path: PathBuf, report: &Reporter) -> Option<Input> {
    if !is_standard_input(&path) && fs::metadata(&path).ok().is_none_or(|kind| kind.is_file()) {
        return Some(Input::File(path));
    }
    Some(Input::Text {
        name: name_of(&path),
        text: report.ok(read(&path))?,
        folder: env::current_dir().unwrap_or_default(),
    })
}

/// The folders that imports and files must stay in, for a run on these paths.
pub fn roots(given: Option<&Path>, paths: &[PathBuf], report: &Reporter) -> Vec<PathBuf> {
    if let Some(root) = given {
        return report
            .ok(fs::canonicalize(root).map_err(|error| host::unreadable(&name_of(root), &error)))
            .into_iter()
            .collect();
    }
    let here = env::current_dir().and_then(fs::canonicalize).ok();
    let folder_of = |path: &PathBuf| {
        fs::canonicalize(if path.is_dir() {
            path
        } else {
            path.parent().filter(|parent| *parent != "").unwrap_or(".".as_ref())
        })
        .ok()
    };
    let mut folders: Vec<PathBuf> =
        paths.iter().filter_map(folder_of).chain(here.clone().filter(|_| paths.is_empty())).collect();
    folders.dedup();
    let mut roots: Vec<PathBuf> = folders
        .into_iter()
        .flat_map(|folder| {
            repository_of(&folder).map_or_else(|| here.iter().cloned().chain([folder]).collect(), |root| vec![root])
        })
        .collect();
    roots.sort();
    roots.dedup();
    roots
}

pub fn repository_of(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().find(|ancestor| ancestor.join(".git").exists()).map(Path::to_owned)
}

/// Whether a kustomization stands in a folder, or above it in the same repository.
pub fn is_kustomized(folder: &Path) -> bool {
    let folder = fs::canonicalize(Path::new(".").join(folder)).unwrap_or_default();
    for ancestor in folder.ancestors() {
        if ["kustomization.yaml", "kustomization.yml", "Kustomization"].iter().any(|name| ancestor.join(name).exists())
        {
            return true;
        }
        if ancestor.join(".git").exists() {
            break;
        }
    }
    false
}

/// The files that a policy leaves out.
#[derive(Default)]
pub struct Excluded(Option<Gitignore>);

impl Excluded {
    /// The patterns start at the folder of the policy's file.
    pub fn new(policy: &Path, patterns: &[Text]) -> Result<Self, Diagnostic> {
        let name = name_of(policy);
        let file = fs::canonicalize(policy).map_err(|error| host::unreadable(&name, &error))?;
        let refuse = |error: ignore::Error| {
            Diagnostic::about(Code::InvalidValue, &name, format!("`exclude` has a wrong pattern: {error}"))
        };
        let mut builder = GitignoreBuilder::new(file.parent().unwrap_or(&file));
        for pattern in patterns {
            builder.add_line(None, pattern).map_err(refuse)?;
        }
        Ok(Self(Some(builder.build().map_err(refuse)?)))
    }

    pub fn has(&self, file: &Path) -> bool {
        let Some((patterns, file)) =
            self.0.as_ref().and_then(|patterns| Some((patterns, fs::canonicalize(file).ok()?)))
        else {
            return false;
        };
        file.starts_with(patterns.path()) && patterns.matched_path_or_any_parents(&file, false).is_ignore()
    }
}
