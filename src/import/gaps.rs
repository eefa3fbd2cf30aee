//! The ways in which people mark a gap in a manifest: `${NAME}`, `$NAME`, `<NAME>`, `__NAME__`, and capitals in an
//! image's path.

use crate::base::text::is_identifier;

/// The characters that a placeholder can start with.
pub const STARTS: [char; 3] = ['$', '<', '_'];

/// The name of the placeholder that `text` starts with, and the length of all of it.
pub fn leading(text: &str) -> Option<(&str, usize)> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    let enclosed = |open: &str, close: &str| {
        Some(text.strip_prefix(open)?.split_once(close)?.0)
            .filter(|name| is_name(name))
            .map(|name| (name, open.len() + name.len() + close.len()))
    };
    let bare = || {
        let name = text
            .strip_prefix('$')?
            .split(|c: char| !c.is_ascii_uppercase() && !c.is_ascii_digit() && c != '_')
            .next()?;
        (name.len() > 2 && is_name(name)).then_some((name, name.len() + 1))
    };
    let underlined = || enclosed("__", "__").filter(|(name, _)| *name == name.to_uppercase());
    enclosed("${", "}").or_else(|| enclosed("<", ">")).or_else(underlined).or_else(bare)
}

/// The name and the default of a whole `${NAME:-default}`.
pub fn with_default(text: &str) -> Option<(&str, &str)> {
    let (name, default) = text.strip_prefix("${")?.strip_suffix('}')?.split_once(":-")?;
    (is_identifier(name) && !default.contains(['$', '}'])).then_some((name, default))
}

/// Only an image's tag may have capitals, so a word of them before that is one to fill in.
pub fn marked_capitals(image: &str) -> String {
    let tag = image.rfind(':').filter(|&colon| !image[colon..].contains('/')).unwrap_or(image.len());
    let mark = |piece: &str| {
        let word = piece.trim_end_matches(['/', '-', '.']);
        let is_capitals = word.starts_with(|c: char| c.is_ascii_uppercase()) && word == word.to_uppercase();
        if is_capitals { format!("<{word}>{}", &piece[word.len()..]) } else { piece.into() }
    };
    image[..tag].split_inclusive(['/', '-', '.']).map(mark).collect::<String>() + &image[tag..]
}
