//! Replaces and removes files. Each is always whole, old or new, and none that someone saves meanwhile is lost.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::host::{self, Host};
use crate::base::limits;
use crate::disk::{self, Disk};

/// The new content of a file.
pub struct Replacement {
    pub path: PathBuf,
    pub content: Vec<u8>,
    /// What was there when the content was made: `None` for no regular file.
    pub old: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Changes {
    pub replacements: Vec<Replacement>,
    pub removals: Vec<PathBuf>,
    /// Folders under this one go when the removals empty them.
    pub top: PathBuf,
}

/// New content, written beside its place.
struct Staged {
    temporary: TempPath,
    /// A rename would lose the old file's owner, its attributes or its other names.
    needs_old_file: bool,
}

/// The bytes of a regular file that is no link.
pub fn content_of(path: &Path) -> Option<Vec<u8>> {
    if !fs::symlink_metadata(path).ok()?.is_file() {
        return None;
    }
    Disk.read(path, limits::INVENTORY_BYTES).ok()
}

/// Where a person's own file really is, so that a link to it stays a link; or why it is not for accelc to rewrite.
pub fn rewritable(path: &Path, roots: &[PathBuf]) -> Result<PathBuf, Diagnostic> {
    let name = disk::name_of(path);
    let left_alone = |why: &str| {
        Diagnostic::about(Code::LeftAlone, &name, format!("`{name}` is left as it is: {why}")).topic(Topic::LeftAlone)
    };
    let Ok(target) = Disk.resolve(path) else { return Err(left_alone("it is no regular file")) };
    if !roots.iter().any(|root| target.starts_with(root)) {
        return Err(left_alone("it leads outside the root").help("name the file itself, or pass a wider --root"));
    }
    // A rename asks only the folder's leave, so the file's own is asked here.
    if File::options().write(true).open(&target).is_err() {
        return Err(left_alone("it is read-only").help("make it writable, and run this again"));
    }
    Ok(target)
}

pub fn changed_meanwhile(path: &Path) -> Diagnostic {
    let name = disk::name_of(path);
    Diagnostic::about(Code::Output, &name, format!("`{name}` was changed while accelc ran, so it is left as it is"))
        .help("run the command again")
}

fn failure(path: &Path, action: &str, error: &io::Error) -> Diagnostic {
    let name = disk::name_of(path);
    Diagnostic::about(Code::Output, &name, format!("cannot {action} `{name}`: {}", host::cause(error)))
}

impl Replacement {
    pub fn apply(&self) -> Result<(), Diagnostic> {
        let staged = self.stage(&mut Vec::new()).map_err(|error| failure(&self.path, "write", &error))?;
        self.commit(staged)
    }

    fn stage(&self, made_folders: &mut Vec<PathBuf>) -> io::Result<Staged> {
        let folder = self.path.parent().filter(|folder| *folder != "").unwrap_or(".".as_ref());
        let missing: Vec<&Path> = folder.ancestors().take_while(|folder| *folder != "" && !folder.exists()).collect();
        for folder in missing.into_iter().rev() {
            // Another build may be making the same folder, which this call allows.
            fs::create_dir_all(folder)?;
            made_folders.push(folder.to_owned());
        }
        let old = fs::symlink_metadata(&self.path).ok();
        if old.as_ref().is_some_and(fs::Metadata::is_dir) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let old = old.filter(fs::Metadata::is_file);
        let mut builder = tempfile::Builder::new();
        builder.prefix(".accelc-").suffix(".tmp");
        #[cfg(unix)]
        if old.is_none() {
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(self.mode_of_new_file()));
        }
        let mut file = builder.tempfile_in(folder).map_err(|error| io::Error::from(error.kind()))?;
        file.as_file_mut().write_all(&self.content)?;
        let needs_old_file = old.is_some_and(|old| take_identity(file.as_file(), &self.path, &old).is_err());
        Ok(Staged { temporary: file.into_temp_path(), needs_old_file })
    }

    #[cfg(unix)]
    fn mode_of_new_file(&self) -> u32 {
        let mode = if self.content.starts_with(b"#!") { 0o777 } else { 0o666 };
        let holds_secrets = !crate::base::secrets::find(&String::from_utf8_lossy(&self.content)).is_empty();
        if holds_secrets { mode & 0o700 } else { mode }
    }

    fn commit(&self, staged: Staged) -> Result<(), Diagnostic> {
        let now = content_of(&self.path);
        if now.as_ref() == Some(&self.content) {
            return Ok(());
        }
        if now != self.old {
            return Err(changed_meanwhile(&self.path));
        }
        if staged.needs_old_file {
            return self.overwrite().map_err(|error| failure(&self.path, "write", &error));
        }
        staged.temporary.persist(&self.path).map_err(|error| failure(&self.path, "replace", &error.error))
    }

    /// The staged copy has shown that there is room, and stays until this is done.
    fn overwrite(&self) -> io::Result<()> {
        let mut file = File::options().write(true).open(&self.path)?;
        let result = file.write_all(&self.content).and_then(|()| file.set_len(self.content.len() as u64));
        if result.is_err() {
            fs::write(&self.path, self.old.as_deref().unwrap_or_default())?;
        }
        result
    }
}

/// Gives a new file the owner, the mode and the attributes of the one at `path`. Access lists are among those.
#[cfg(unix)]
fn take_identity(new: &File, path: &Path, old: &fs::Metadata) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    use xattr::FileExt;

    if old.nlink() > 1 {
        return Err(io::ErrorKind::TooManyLinks.into());
    }
    std::os::unix::fs::fchown(new, Some(old.uid()), Some(old.gid()))?;
    for name in xattr::list(path).into_iter().flatten() {
        new.set_xattr(&name, &xattr::get(path, &name)?.unwrap_or_default())?;
    }
    new.set_permissions(old.permissions())
}

#[cfg(not(unix))]
fn take_identity(new: &File, _: &Path, old: &fs::Metadata) -> io::Result<()> {
    new.set_permissions(old.permissions())
}

impl Changes {
    /// All new content is written beside its place first, so a full disk or a refused folder changes nothing.
    pub fn apply(self) -> Result<(), Diagnostic> {
        let mut made_folders = Vec::new();
        let staged: Result<Vec<Staged>, Diagnostic> = self
            .replacements
            .iter()
            .map(|file| file.stage(&mut made_folders).map_err(|error| failure(&file.path, "write", &error)))
            .collect();
        if staged.is_err() {
            for folder in made_folders.iter().rev() {
                let _ = fs::remove_dir(folder);
            }
        }
        for (staged, file) in staged?.into_iter().zip(&self.replacements) {
            file.commit(staged)?;
        }
        for path in &self.removals {
            fs::remove_file(path).map_err(|error| failure(path, "remove", &error))?;
            // Removing a folder fails while anything is in it.
            for folder in path.ancestors().skip(1).take_while(|folder| *folder != self.top) {
                let _ = fs::remove_dir(folder);
            }
        }
        Ok(())
    }
}
