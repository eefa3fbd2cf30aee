//! The one door from the compiler to the file system, and how the bytes behind it become text.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::base::diagnostic::{Code, Diagnostic};

/// Where the compiler reads files from. It writes none.
pub trait Host {
    /// The absolute path, with links resolved.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf>;

    /// The content of a file, cut off after `most` bytes.
    fn read(&self, path: &Path, most: usize) -> io::Result<Vec<u8>>;

    /// The absolute path of a folder, with links resolved. Only `code` needs this and [`Host::list`].
    fn resolve_folder(&self, _folder: &Path) -> io::Result<PathBuf> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// All that is under a folder, in a fixed order, less what `.gitignore` files and these patterns leave out. Links
    /// are followed only within `roots`.
    fn list(&self, _folder: &Path, _exclude: &[&str], _roots: &[PathBuf]) -> io::Result<Vec<Listed>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// A file, or a folder with nothing in it.
#[derive(Debug, Clone, Default)]
pub struct Listed {
    /// Relative to the folder that was listed.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// Its owner may run it.
    pub is_executable: bool,
    /// It is no file.
    pub is_empty_folder: bool,
    /// Where it leads, if it is a link.
    pub target: Option<PathBuf>,
}

/// Patterns of `.gitignore` that start at a folder.
pub fn patterns<'p>(folder: &Path, lines: impl IntoIterator<Item = &'p str>) -> io::Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in lines {
        builder.add_line(None, line).map_err(io::Error::other)?;
    }
    builder.build().map_err(io::Error::other)
}

/// A file as text with LF line ends. Messages call it `name`.
pub fn read_text(host: &dyn Host, path: &Path, name: &str, limit: usize) -> Result<String, Diagnostic> {
    let bytes = host.read(path, limit + 1).map_err(|error| unreadable(name, &error))?;
    decode(bytes, name, limit)
}

pub fn unreadable(name: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::about(Code::Unreadable, name, format!("cannot read `{name}`: {}", cause(error)))
}

/// An I/O error without its number.
pub fn cause(error: &io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_lowercase()
}

/// Reads UTF-8, or UTF-16 with a byte-order mark, as editors and PowerShell save them.
pub fn decode(bytes: Vec<u8>, name: &str, limit: usize) -> Result<String, Diagnostic> {
    if bytes.len() > limit {
        let message = format!("`{name}` is larger than the limit of {} MiB", limit >> 20);
        return Err(Diagnostic::about(Code::Limit, name, message));
    }
    let refuse = |problem: String| {
        Diagnostic::about(Code::Encoding, name, format!("`{name}` {problem}")).help("save the file as UTF-8 text")
    };
    let line_of = |before: &[u8]| before.iter().filter(|&&byte| byte == b'\n').count() + 1;
    let encoding = Encoding::of(&bytes);
    let mut text = match encoding {
        Encoding::Utf8 => String::from_utf8(bytes).map_err(|error| {
            let line = line_of(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
            refuse(format!("is not UTF-8: line {line} has a byte of another encoding, or the file is binary"))
        })?,
        _ => encoding.decode(bytes).ok_or_else(|| refuse("is not valid UTF-16".into()))?,
    };
    if let Some(at) = text.find('\0') {
        let line = line_of(&text.as_bytes()[..at]);
        return Err(refuse(format!("has a NUL on line {line}: it is binary, or UTF-16 without a byte-order mark")));
    }
    let marks = text.len() - text.trim_start_matches('\u{feff}').len();
    text.drain(..marks);
    Ok(normalize_line_ends(text))
}

pub fn normalize_line_ends(text: String) -> String {
    match (text.contains('\r'), text.contains('\n')) {
        (false, _) => text,
        (true, true) => text.replace("\r\n", "\n"),
        (true, false) => text.replace('\r', "\n"),
    }
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xFF, 0xFE, ..] => Self::Utf16Le,
            [0xFE, 0xFF, ..] => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    /// The text keeps its byte-order mark.
    pub fn decode(self, bytes: Vec<u8>) -> Option<String> {
        let unit = match self {
            Self::Utf8 => return String::from_utf8(bytes).ok(),
            Self::Utf16Le => u16::from_le_bytes,
            Self::Utf16Be => u16::from_be_bytes,
        };
        let (pairs, rest) = bytes.as_chunks::<2>();
        char::decode_utf16(pairs.iter().copied().map(unit))
            .collect::<Result<String, _>>()
            .ok()
            .filter(|_| rest.is_empty())
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into(),
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// A [`Host`] whose files are in memory. Its relative paths start at its root, `/`.
#[derive(Debug, Clone, Default)]
pub struct MemoryHost {
    files: BTreeMap<PathBuf, String>,
}

impl MemoryHost {
    /// Adds a file, or replaces it.
    #[must_use]
    pub fn with(mut self, path: impl AsRef<Path>, text: impl Into<String>) -> Self {
        self.files.insert(from_root(path.as_ref()), text.into());
        self
    }
}

fn from_root(path: &Path) -> PathBuf {
    tidy(&Path::new("/").join(path))
}

impl Host for MemoryHost {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        Some(from_root(path)).filter(|path| self.files.contains_key(path)).ok_or(io::ErrorKind::NotFound.into())
    }

    fn read(&self, path: &Path, most: usize) -> io::Result<Vec<u8>> {
        let text = self.files.get(&from_root(path)).ok_or(io::ErrorKind::NotFound)?;
        Ok(text.bytes().take(most).collect())
    }

    fn resolve_folder(&self, folder: &Path) -> io::Result<PathBuf> {
        let folder = from_root(folder);
        let holds_a_file = self.files.keys().any(|path| path.starts_with(&folder) && *path != folder);
        if holds_a_file { Ok(folder) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    fn list(&self, folder: &Path, exclude: &[&str], _: &[PathBuf]) -> io::Result<Vec<Listed>> {
        let mut all_patterns = vec![patterns(folder, exclude.iter().copied())?];
        for (path, text) in self.files.iter().filter(|(path, _)| path.ends_with(".gitignore")) {
            all_patterns.push(patterns(path.parent().unwrap_or(path), text.lines())?);
        }
        let is_left_out = |path: &Path| {
            let mut above = all_patterns.iter().filter(|patterns| path.starts_with(patterns.path()));
            above.any(|patterns| patterns.matched_path_or_any_parents(path, false).is_ignore())
        };
        let listed = |(path, text): (&PathBuf, &String)| {
            let own = path.strip_prefix(folder).ok().filter(|_| !is_left_out(path))?;
            Some(Listed { path: own.into(), bytes: text.len() as u64, ..Listed::default() })
        };
        Ok(self.files.iter().filter_map(listed).collect())
    }
}

/// The path without `.` and `..`, where that can be told from its text.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => drop(tidied.pop()),
            _ => tidied.push(part),
        }
    }
    tidied
}
