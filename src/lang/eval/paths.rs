//! Resolves the paths that a file names, and keeps them inside the project.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Evaluator, Scope};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::host::tidy;
use crate::base::source::Span;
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
        let joined = folder.join(written);
        let name =
            tidy(&Path::new(holder).parent().unwrap_or(Path::new("")).join(written)).to_string_lossy().into_owned();
        let is_inside = |path: &Path| self.inputs.roots.iter().any(|root| path.starts_with(root));
        match self.host.resolve(&joined) {
            Ok(path) if is_inside(&path) => Ok(Readable { name, path }),
            Err(error) if is_inside(&tidy(&joined)) => {
                Err(host::unreadable(&name, &error).at(span).help("the path is relative to the file that holds it"))
            }
            _ => Err(Diagnostic::new(Code::OutsideRoot, span, format!("{} is outside the project", shown(written)))
                .help("move the file into the project, or name a folder that holds both with --root")),
        }
    }

    /// Reads a file named at `span`, relative to the file that holds that place.
    pub fn read_beside(&self, written: &str, span: Span, limit: usize) -> Result<(String, String), Diagnostic> {
        let holder = self.sources.get(span.file);
        let module = self.modules.borrow().iter().find(|module| module.file == span.file).cloned();
        let folder = module.as_ref().map_or(Path::new(""), |module| &module.folder);
        let Readable { name, path } = self.locate(written, span, &holder.name, folder)?;
        let text = host::read_text(self.host, &path, &name, limit).map_err(|error| error.at(span))?;
        Ok((name, text))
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
