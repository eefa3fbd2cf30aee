//! What sort of program a command runs. stdlib/shell-programs.txt lists them.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::catalog::Launcher;

static SORTS: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
    let mut sorts = FxHashMap::default();
    let mut section = "";
    let lines = include_str!("../../stdlib/shell-programs.txt").lines().filter(|line| !line.starts_with('#'));
    for word in lines.flat_map(str::split_whitespace) {
        match word.strip_suffix(':').filter(|heading| !heading.is_empty()) {
            Some(heading) => section = heading,
            None => drop(sorts.insert(word, section)),
        }
    }
    sorts
});

#[derive(PartialEq, Clone, Copy)]
pub enum Sort {
    Srun,
    Shell,
    /// It runs the command that follows its own words.
    Wrapper,
    Worker,
    Spreader,
    /// It only prepares or reports.
    Plain,
    Other,
}

pub fn base_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or_default()
}

pub fn sort(word: &str) -> Sort {
    let name = base_name(word);
    match SORTS.get(name).copied() {
        Some("wrappers") => Sort::Wrapper,
        Some("spreaders") => Sort::Spreader,
        Some("plain") => Sort::Plain,
        _ if name == "srun" => Sort::Srun,
        _ if super::SHELLS.contains(&name) => Sort::Shell,
        _ if name.starts_with("python") || crate::engines::ALL.iter().any(|engine| engine.name == name) => Sort::Worker,
        _ if name.ends_with("exec") || name.contains("wrapper") => Sort::Wrapper,
        _ => Sort::Other,
    }
}

pub fn is_known_program(word: &str) -> bool {
    !matches!(sort(word), Sort::Other | Sort::Plain) || Launcher::is_program(base_name(word))
}

/// The position of the command that a wrapper runs, if it is a known one.
pub fn behind_wrapper(words: &[Spanned<Text>]) -> Option<usize> {
    let names_a_place =
        |word: &Spanned<Text>| ["-n", "--name", "-p", "--prefix", "--with", "--extra", "-o"].contains(&word.as_str());
    (1..words.len().min(200)).find(|&at| {
        let word = &words[at];
        !word.starts_with('-')
            && !word.contains('=')
            && !names_a_place(&words[at - 1])
            && sort(word) != Sort::Wrapper
            && is_known_program(word)
    })
}
