//! Resolves the paths that a file names, and keeps them inside the project.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::{Evaluator, Scope};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::host::tidy;
use crate::base::snapshot::Snapshot;
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, shown};
use crate::base::{host, limits};

/// A file that may be read.
pub struct Readable {
    /// As messages show it.
    pub name: String,
    /// Links resolved.
    pub path: PathBuf,
}

impl<'a> Evaluator<'a> {
    /// Finds `written`, which stands in the file called `holder` in `folder`.
    pub(super) fn locate(
        &self,
        written: &str,
        span: Span,
        holder: &str,
        folder: &Path,
    ) -> Result<Readable, Diagnostic> {
        self.locate_with(written, span, holder, folder, |path| self.host.resolve(path))
    }

    fn is_inside(&self, path: &Path) -> bool {
        self.inputs.roots.iter().any(|root| path.starts_with(root))
    }

    fn locate_with(
        &self,
        written: &str,
        span: Span,
        holder: &str,
        folder: &Path,
        resolve: impl Fn(&Path) -> io::Result<PathBuf>,
    ) -> Result<Readable, Diagnostic> {
        let joined = folder.join(written);
        let name =
            tidy(&Path::new(holder).parent().unwrap_or(Path::new("")).join(written)).to_string_lossy().into_owned();
        match resolve(&joined) {
            Ok(path) if self.is_inside(&path) => Ok(Readable { name, path }),
            Err(error) if self.is_inside(&tidy(&joined)) => {
                Err(host::unreadable(&name, &error).at(span).help("the path is relative to the file that holds it"))
            }
            _ => Err(Diagnostic::new(Code::OutsideRoot, span, format!("{} is outside the project", shown(written)))
                .help("move the file into the project, or name a folder that holds both with --root")),
        }
    }

    /// Reads a file named at `span`, relative to the file that holds that place.
    pub fn read_beside(&self, written: &str, span: Span, limit: usize) -> Result<(String, String), Diagnostic> {
        let holder = self.sources.get(span.file);
        let Readable { name, path } = self.locate(written, span, &holder.name, &self.folder_of(span))?;
        let text = host::read_text(self.host, &path, &name, limit).map_err(|error| error.at(span))?;
        Ok((name, text))
    }

    fn folder_of(&self, span: Span) -> PathBuf {
        let modules = self.modules.borrow();
        modules.iter().find(|module| module.file == span.file).map(|module| module.folder.clone()).unwrap_or_default()
    }

    /// The snapshot of a folder that is named relative to the file which holds its name.
    pub fn snapshot(&self, from: &Spanned<Text>, exclude: &[Text]) -> Result<Arc<Snapshot>, Diagnostic> {
        let span = from.span;
        let holder = self.sources.get(span.file);
        let resolve = |path: &Path| self.host.resolve_folder(path);
        let Readable { path, .. } = self.locate_with(from, span, &holder.name, &self.folder_of(span), resolve)?;
        let key = (path, exclude.to_vec());
        if let Some(taken) = self.snapshots.borrow().get(&key) {
            return Ok(taken.clone());
        }
        let patterns: Vec<&str> = exclude.iter().map(Text::as_str).collect();
        let entries = self.host.list(&key.0, &patterns, &self.inputs.roots);
        let entries = entries.map_err(|error| host::unreadable(from, &error).at(span))?;
        if let Some(link) = entries.iter().find(|entry| entry.target.as_ref().is_some_and(|to| !self.is_inside(to))) {
            let message = format!("the link {} leads outside the project", shown(&link.path.to_string_lossy()));
            let help = "name it in `exclude`, or name a folder that holds both with --root";
            return Err(Diagnostic::new(Code::OutsideRoot, span, message).help(help));
        }
        self.step(entries.iter().map(|entry| 100 + entry.bytes / 16).sum(), span);
        let snapshot = Arc::new(Snapshot::take(self.host, &key.0, &entries, span)?);
        self.snapshots.borrow_mut().insert(key, snapshot.clone());
        Ok(snapshot)
    }

    pub(super) fn file_text(&self, written: &str, span: Span, scope: &Rc<Scope<'a>>) -> Option<Text> {
        let module = self.module_of(scope);
        let key = module.folder.join(written);
        // Making a path is slow beside a step, and asking the disk slower still.
        self.step(10, span);
        if let Some(text) = self.files.borrow().get(&key) {
            return Some(text.clone());
        }
        self.step(1_000, span);
        let Readable { name, path } =
            self.report.ok(self.locate(written, span, &self.sources.get(module.file).name, &module.folder))?;
        let text = host::read_text(self.host, &path, &name, limits::STRING_BYTES).map_err(|error| error.at(span));
        let text = Text::from(self.report.ok(text)?);
        self.files.borrow_mut().insert(key, text.clone());
        self.copy(text.len() as u64, span).then_some(text)
    }
}
