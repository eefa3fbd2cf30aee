//! The open documents, which the compiler reads in place of the files on disk.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use lsp_types::{Range, TextDocumentPositionParams, Uri};
use rustc_hash::FxHashSet;

use super::cursor::Cursor;
use super::positions;
use crate::base::host::{self, Host, Listed};
use crate::base::source::SourceFile;
use crate::disk::{self, Disk};
use crate::lang::eval::{Inputs, Session};
use crate::project::lint::LintedFile;
use crate::project::{self, Input, Options, Project};
use crate::rules::Near;

#[derive(Default)]
pub struct Workspace {
    /// A document's `path` has its links resolved. One that was never saved has none.
    documents: BTreeMap<Uri, SourceFile>,
    root: Option<PathBuf>,
}

/// Where a file is or, once saved, will be.
fn resolve(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
}

/// An editor also sends shell scripts, of which only those for Slurm are judged.
fn is_program(file: &SourceFile) -> bool {
    let is_shell = |path: &Path| disk::has_extension(path, &["sh", "bash", "sbatch", "slurm"]);
    let is_named_otherwise = file.path.as_deref().is_some_and(|path| project::is_manifest(path) || is_shell(path));
    let is_named_so = file.path.as_deref().is_some_and(|path| disk::has_extension(path, &["accel"]));
    is_named_so || !(is_named_otherwise || file.text.starts_with("#!") || project::is_batch_script(&file.text))
}

impl Workspace {
    pub fn set_root(&mut self, uri: Option<&str>) {
        self.root = uri.and_then(|uri| resolve(&Uri::parse(uri).ok()?.to_file_path().ok()?));
    }

    pub fn set(&mut self, uri: Uri, text: String) {
        let path = uri.to_file_path().ok().and_then(|path| resolve(&path));
        self.documents.insert(
            uri,
            SourceFile::new(String::new(), path, host::normalize_line_ends(text.trim_start_matches('\u{feff}').into())),
        );
    }

    pub fn edit(&mut self, uri: &Uri, range: Range, new_text: &str) {
        let Some(file) = self.documents.get(uri) else { return };
        let start = positions::offset(file, range.start);
        let end = positions::offset(file, range.end);
        self.set(uri.clone(), [&file.text[..start], new_text, &file.text[end.max(start)..]].concat());
    }

    pub fn close(&mut self, uri: &Uri) {
        self.documents.remove(uri);
    }

    fn file(&self, uri: &Uri) -> Option<&SourceFile> {
        self.documents.get(uri)
    }

    /// A document, unless it is a manifest or a batch script: those get only diagnostics and their fixes.
    pub fn program(&self, uri: &Uri) -> Option<&SourceFile> {
        self.file(uri).filter(|file| is_program(file))
    }

    pub fn uris(&self) -> impl Iterator<Item = &Uri> {
        self.documents.keys()
    }

    pub fn cursor(&self, place: &TextDocumentPositionParams) -> Option<Cursor<'_>> {
        let (uri, _) = self.documents.get_key_value(&place.text_document.uri)?;
        let file = self.program(uri)?;
        Some(Cursor::new(uri, file, positions::offset(file, place.position)))
    }

    /// The URI of a file that the compiler read while it worked on `current`, as the client spells it.
    pub fn uri_of(&self, file: &SourceFile, current: &Uri) -> Option<Uri> {
        let Some(path) = &file.path else { return (!file.is_builtin()).then(|| current.clone()) };
        let open = self.documents.iter().find(|(_, document)| document.path.as_ref() == Some(path));
        open.map(|(uri, _)| uri.clone()).or_else(|| Uri::from_file_path(path).ok())
    }

    /// Compiles a document, or `other_text` in its place, and runs `work` on the result.
    pub fn open<T>(
        &self,
        uri: &Uri,
        other_text: Option<String>,
        session: &Session,
        work: impl FnOnce(&Project<'_, '_>) -> T,
    ) -> Option<T> {
        let file = self.file(uri)?;
        let folder = file
            .path
            .as_deref()
            .and_then(Path::parent)
            .or(self.root.as_deref())
            .map(Path::to_owned)
            .unwrap_or_default();
        let roots: Vec<PathBuf> = disk::repository_of(&folder).map_or_else(
            || self.root.iter().cloned().chain(file.path.as_ref().map(|_| folder.clone())).collect(),
            |root| vec![root],
        );
        // Its own mistakes are shown when it is opened itself.
        let read_policy =
            |root: &PathBuf| project::read_policy(&root.join(project::POLICY_FILE), false, &Session::default(), self);
        let policy = roots.first().map(read_policy).unwrap_or_default();
        if !is_program(file) {
            return Some(project::open(
                session,
                self,
                Vec::new(),
                &Options { policy, ..Options::default() },
                |project| {
                    let name =
                        file.path.as_deref().map_or("untitled".into(), |path| path.to_string_lossy().into_owned());
                    let text = file.text.to_string();
                    if project::is_batch_script(&text) || project::is_manifest(name.as_ref()) {
                        project.lint(LintedFile {
                            name,
                            text,
                            is_named: false,
                            is_kustomized: disk::is_kustomized(&folder),
                            near: &Near::new(&[]),
                            anywhere: &FxHashSet::default(),
                        });
                    }
                    work(project)
                },
            ));
        }
        let input = match (&file.path, other_text) {
            (Some(path), None) => Input::File(path.clone()),
            (_, text) => {
                Input::Text { name: "untitled".into(), text: text.unwrap_or_else(|| file.text.to_string()), folder }
            }
        };
        let options = Options {
            inputs: Inputs { params: Vec::new(), roots, params_may_be_unset: true },
            policy,
            ..Options::default()
        };
        Some(project::open(session, self, vec![input], &options, work))
    }

    fn at(&self, path: &Path) -> Option<&SourceFile> {
        self.documents.values().find(|document| document.path.as_deref() == Some(path))
    }
}

impl Host for Workspace {
    fn resolve_folder(&self, folder: &Path) -> io::Result<PathBuf> {
        Disk.resolve_folder(folder)
    }

    fn list(&self, folder: &Path, exclude: &[&str], roots: &[PathBuf]) -> io::Result<Vec<Listed>> {
        Disk.list(folder, exclude, roots)
    }

    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        Disk.resolve(path).or_else(|error| resolve(path).filter(|unsaved| self.at(unsaved).is_some()).ok_or(error))
    }

    fn read(&self, path: &Path, most: usize) -> io::Result<Vec<u8>> {
        self.at(path).map_or_else(|| Disk.read(path, most), |document| Ok(document.text.bytes().take(most).collect()))
    }
}
