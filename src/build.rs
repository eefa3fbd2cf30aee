//! Cargo's build script. It indexes stdlib/, so that accelc neither scans nor parses more of it than a run uses.

#![allow(clippy::disallowed_methods)]

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

/// In the order in which `accelc chips` lists them.
const FILES: &[&str] = &[
    "tpu",
    "nvidia",
    "nvidia-more",
    "amd",
    "gaudi",
    "neuron",
    "ascend",
    "other-vendors",
    "cpu",
    "fabrics",
    "models",
    "models-more",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=stdlib");

    let stdlib = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("stdlib");
    let mut files = String::new();
    let mut headers = String::new();
    for (index, name) in FILES.iter().enumerate() {
        let text = read(&stdlib.join(format!("{name}.accel")))?;
        writeln!(files, "(\"stdlib/{name}.accel\", {text:?}),")?;
        for Scanned { keyword, names, start, end } in scan(&text) {
            writeln!(
                headers,
                "Header {{ keyword: {keyword:?}, names: &{names:?}, file: {index}, range: {start}..{end} }},"
            )?;
        }
    }

    let folder = stdlib.join("templates");
    let mut templates = String::new();
    for entry in WalkDir::new(&folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|ending| ending == "j2") {
            let name = path.strip_prefix(&folder)?.with_extension("").to_string_lossy().replace('\\', "/");
            writeln!(templates, "({name:?}, {:?}),", read(&path)?)?;
        }
    }

    let machines = machines(&stdlib.join("machines.csv"))?;
    let index = format!(
        "pub static FILES: &[(&str, &str)] = &[{files}];\n\
         pub static HEADERS: &[Header] = &[{headers}];\n\
         pub static MACHINES: &[MachineRow] = &[{machines}];\n\
         static TEMPLATES: &[(&str, &str)] = &[{templates}];\n"
    );
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("library.rs"), index)?)
}

/// Each row as a `MachineRow`, whose fields are the table's columns.
fn machines(path: &Path) -> Result<String, Box<dyn Error>> {
    let mut table = csv::ReaderBuilder::new().comment(Some(b'#')).from_path(path)?;
    let columns = table.headers()?.clone();
    let mut rows = String::new();
    for record in table.records() {
        let cells: String = columns.iter().zip(&record?).map(|(column, cell)| format!("{column}: {cell:?},")).collect();
        writeln!(rows, "MachineRow {{ {cells} }},")?;
    }
    Ok(rows)
}

/// Git may have checked a file out with CRLF line ends.
fn read(path: &Path) -> std::io::Result<String> {
    Ok(fs::read_to_string(path)?.replace("\r\n", "\n"))
}

struct Scanned<'t> {
    keyword: &'t str,
    names: Vec<&'t str>,
    start: usize,
    end: usize,
}

/// Each block starts at the left margin, and gives its other names on one line. A test holds this to the parser.
fn scan(text: &str) -> Vec<Scanned<'_>> {
    let mut blocks = Vec::new();
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();
        let quoted = line.split('"').skip(1).step_by(2);
        if line.starts_with(|c: char| c.is_ascii_lowercase()) {
            let keyword = line.split(' ').next().unwrap_or_default();
            blocks.push(Scanned { keyword, names: quoted.take(1).collect(), start, end });
        } else if let Some(block) = blocks.last_mut().filter(|_| line.starts_with([' ', '}'])) {
            block.end = end;
            if line.starts_with("  aliases ") || line.starts_with("  hf_id ") {
                block.names.extend(quoted);
            }
        }
    }
    blocks
}
