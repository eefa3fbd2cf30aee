//! Links the command so that it starts quickly on Linux, where loading is a quarter of the time of a small build.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const LINUX: &str = "x86_64-unknown-linux-gnu";

/// The libraries that Rust asks the linker for, and the archives that hold the same code.
const SHARED: [&str; 7] = ["gcc_s", "util", "rt", "pthread", "m", "dl", "c"];
const ARCHIVES: [&str; 8] = ["gcc_eh", "gcc", "util", "rt", "pthread", "m", "dl", "c"];

pub fn choose() -> Result<(), Box<dyn Error>> {
    if env::var("TARGET")? != LINUX {
        return Ok(());
    }
    // At a fixed address the program needs no relocations.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // With another linker or other flags, it is not known what else the program needs.
    let is_plain = env::var("HOST")? == LINUX
        && env::var_os("RUSTC_LINKER").is_none()
        && env::var("CARGO_ENCODED_RUSTFLAGS")?.is_empty();
    if !is_plain || env::var("PROFILE")? != "release" {
        return Ok(());
    }
    if let Some(folder) = folder_of_lld() {
        gather_startup_code(&folder)?;
    }
    let archives: Option<Vec<String>> = ARCHIVES.into_iter().map(archive).collect();
    match archives {
        Some(archives) => link_statically(&archives),
        None => Ok(()),
    }
}

/// The linker that comes with Rust. A distribution's build of Rust may lack it.
fn folder_of_lld() -> Option<PathBuf> {
    let libraries = printed_by(Command::new(env::var_os("RUSTC")?).args(["--print", "target-libdir"]))?;
    let folder = Path::new(&libraries).with_file_name("bin/gcc-ld");
    folder.join("ld.lld").exists().then_some(folder)
}

/// Puts the functions that a small build runs next to each other, so that fewer pages of code are loaded. This needs
/// lld, which matches the patterns in a second. GNU ld had not finished after ten minutes.
fn gather_startup_code(folder_of_lld: &Path) -> Result<(), Box<dyn Error>> {
    let functions = include_str!("startup.txt").lines().filter(|line| !line.starts_with('#'));
    let sections: Vec<String> = functions.map(|function| format!(".text*.{function}")).collect();
    let script = Path::new(&env::var("OUT_DIR")?).join("startup.ld");
    fs::write(
        &script,
        format!("SECTIONS {{ .text.startup : {{ *({}) }} }} INSERT BEFORE .text;\n", sections.join("\n")),
    )?;
    println!("cargo::rustc-link-arg-bins=-B{}", folder_of_lld.display());
    println!("cargo::rustc-link-arg-bins=-fuse-ld=lld");
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}

/// Some systems, such as Fedora, do not install these with the C compiler.
fn archive(name: &str) -> Option<String> {
    let path = printed_by(Command::new("cc").arg(format!("-print-file-name=lib{name}.a")))?;
    Path::new(&path).is_absolute().then_some(path)
}

fn printed_by(command: &mut Command) -> Option<String> {
    let answer = command.output().ok()?;
    Some(String::from_utf8(answer.stdout).ok()?.trim_end().to_owned())
}

/// This is Rust's `crt-static` for the command alone: Cargo would give that to procedural macros too, and they cannot
/// be static. A linker script stands in for each shared library, and names the archives.
fn link_statically(archives: &[String]) -> Result<(), Box<dyn Error>> {
    let folder = Path::new(&env::var("OUT_DIR")?).join("static");
    fs::create_dir_all(&folder)?;
    for name in SHARED {
        fs::write(folder.join(format!("lib{name}.so")), format!("GROUP(\"{}\")\n", archives.join("\" \"")))?;
    }
    println!("cargo::rustc-link-arg-bins=-static");
    println!("cargo::rustc-link-arg-bins=-L{}", folder.display());
    Ok(())
}
