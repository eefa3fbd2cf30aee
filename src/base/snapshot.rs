//! A folder of code as one archive, whose bytes follow from the files' names, contents and run bits alone.

use std::io;
use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::diagnostic::{Code, Diagnostic};
use super::host::{self, Host, Listed};
use super::limits;
use super::source::Span;
use super::text::{Text, digest, shown};

/// The word that stands before a snapshot in the output.
pub const MARK: &str = "accelc-snapshot";
/// The date of every file. Python cannot pack one from before 1980 into a wheel.
const FIXED_TIME: u64 = 1_000_000_000;
/// The names that hold credentials by convention. `*` is any start or end.
const CREDENTIALS: &str = include_str!("../../stdlib/credential-files.txt");

#[derive(Debug)]
pub struct Snapshot {
    pub digest: Text,
    /// The gzipped tar archive, in base64.
    pub encoded: String,
    /// The files that were left out because they hold credentials.
    pub left_out: Vec<String>,
}

impl Snapshot {
    /// `span` is the place that names the folder.
    pub fn take(host: &dyn Host, folder: &Path, entries: &[Listed], span: Span) -> Result<Self, Diagnostic> {
        if entries.iter().map(|entry| entry.bytes).sum::<u64>() > limits::UNPACKED_CODE_BYTES {
            return Err(too_large(entries, "256 MiB", span));
        }
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        let mut left_out = Vec::new();
        let mut files = 0;
        for entry in entries {
            let name = entry.path.to_string_lossy();
            let unreadable = |error: io::Error| host::unreadable(&name, &error).at(span);
            let mut content = Vec::new();
            if !entry.is_empty_folder {
                content = host.read(&folder.join(&entry.path), entry.bytes as usize).map_err(unreadable)?;
            }
            if holds_credentials(entry, &content) {
                left_out.push(name.into_owned());
            } else if !is_own_output(&content) {
                append(&mut archive, entry, &content).map_err(unreadable)?;
                files += 1;
            }
            if archive.get_ref().get_ref().len() > limits::CODE_BYTES {
                break;
            }
        }
        let packed = archive.into_inner().and_then(GzEncoder::finish).expect("it is written to memory");
        if packed.len() > limits::CODE_BYTES {
            return Err(too_large(entries, "2.5 MiB when it is compressed", span));
        }
        if files == 0 {
            let help = "look at `exclude`, and at the .gitignore files in and above it";
            return Err(Diagnostic::new(Code::InvalidValue, span, "no file is left in this folder").help(help));
        }
        let encoded = STANDARD.encode(packed);
        Ok(Self { digest: digest([encoded.as_str()], 10).into(), encoded, left_out })
    }

    /// The encoded archive in pieces of at most this many characters.
    pub fn pieces(&self, length: usize) -> impl Iterator<Item = &str> {
        let all = self.encoded.len();
        (0..all).step_by(length).map(move |start| &self.encoded[start..all.min(start + length)])
    }

    pub fn unpack(&self, folder: &Path) -> io::Result<()> {
        let packed = STANDARD.decode(&self.encoded).map_err(io::Error::other)?;
        tar::Archive::new(flate2::read::GzDecoder::new(&packed[..])).unpack(folder)
    }
}

fn append(archive: &mut tar::Builder<impl io::Write>, entry: &Listed, content: &[u8]) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(if entry.is_empty_folder { tar::EntryType::Directory } else { tar::EntryType::Regular });
    header.set_mode(if entry.is_executable || entry.is_empty_folder { 0o755 } else { 0o644 });
    header.set_size(content.len() as u64);
    header.set_mtime(FIXED_TIME);
    header.set_uid(0);
    header.set_gid(0);
    archive.append_data(&mut header, &entry.path, content)
}

fn holds_credentials(entry: &Listed, content: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&content[..content.len().min(4_096)]);
    let is_key = start.lines().any(|line| line.starts_with("-----BEGIN ") && line.contains("PRIVATE KEY"));
    let is_account = start.starts_with('{') && start.contains("\"private_key\": \"-----BEGIN");
    is_key || is_account || has_telling_name(&entry.path) || entry.target.as_deref().is_some_and(has_telling_name)
}

fn has_telling_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut is_listed = false;
    for line in CREDENTIALS.lines().filter(|line| !line.starts_with('#')) {
        for word in line.split_whitespace() {
            let pattern = word.trim_start_matches('!');
            let fits = match pattern.split_once('*') {
                Some((start, end)) => name.starts_with(start) && name.ends_with(end),
                None => path.ends_with(pattern),
            };
            if fits {
                is_listed = !word.starts_with('!');
            }
        }
    }
    is_listed
}

/// An earlier build that was written into the folder would make each snapshot differ from the one before.
fn is_own_output(content: &[u8]) -> bool {
    let Ok(text) = std::str::from_utf8(content) else { return false };
    let is_stamped = text.lines().take(2).any(|line| line.starts_with(super::STAMP_START));
    is_stamped || text.contains(&format!("\n  {MARK}: H4sI")) || text.contains("\"$unpacked\"\nH4sI")
}

fn too_large(entries: &[Listed], limit: &str, span: Span) -> Diagnostic {
    let mut largest: Vec<&Listed> = entries.iter().collect();
    largest.sort_by_key(|entry| std::cmp::Reverse(entry.bytes));
    let mut help = "leave data and checkpoints out with `exclude` or .gitignore. The largest files are:".to_owned();
    for entry in largest.iter().take(5) {
        help += &format!("\n{:>10} KiB  {}", entry.bytes.div_ceil(1024), shown(&entry.path.to_string_lossy()));
    }
    Diagnostic::new(Code::Limit, span, format!("this folder is larger than the limit of {limit}")).help(help)
}
