//! The string type of the compiler, and the phrases that messages are made of.

use std::fmt::Display;

/// Cheap to clone, and free to make from a short or static string.
pub type Text = smol_str::SmolStr;

/// `format!` for [`Text`].
macro_rules! text {
    ($($argument:tt)*) => { smol_str::format_smolstr!($($argument)*) };
}
pub(crate) use text;

/// The candidate that `word` is most likely a slip for. Ties go to one that starts alike, then by the alphabet.
pub fn nearest<'c>(word: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    if word.len() > 100 {
        return None;
    }
    // Case, separators and look-alike characters are the commonest slips, so they cost nothing.
    let fold = |name: &str| -> String { name.to_lowercase().replace(['-', '_', ' '], "").replace('o', "0") };
    let folded = fold(word);
    let allowed = (word.len() + 1) / 3;
    candidates
        .into_iter()
        .take(2_000)
        .filter(|candidate| *candidate != word && candidate.len().abs_diff(word.len()) <= allowed + 2)
        .map(|candidate| (strsim::osa_distance(&folded, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, candidate)| {
            (*distance, fold(candidate).chars().next() != folded.chars().next(), *candidate)
        })
        .map(|(_, candidate)| candidate)
}

/// "a, b or c".
pub fn or_list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    joined(items, "or")
}

/// "a, b and c".
pub fn and_list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    joined(items, "and")
}

fn joined<T: Display>(items: impl IntoIterator<Item = T>, conjunction: &str) -> String {
    const MOST: usize = 24;
    let mut items = items.into_iter();
    let mut words: Vec<String> = items.by_ref().take(MOST).map(|item| item.to_string()).collect();
    match items.count() {
        0 => {}
        more => words.push(format!("{more} more")),
    }
    match words.split_last() {
        None => "none".into(),
        Some((only, [])) => only.clone(),
        Some((last, rest)) => format!("{} {conjunction} {last}", rest.join(", ")),
    }
}

/// "1 chip", "4 chips".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A user's text in backticks, on one line and short enough for a message.
pub fn shown(text: &str) -> String {
    const MOST: usize = 80;
    let visible = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let start: String = text.chars().take(MOST).map(visible).collect();
    format!("`{start}{}`", if text.chars().nth(MOST).is_some() { "…" } else { "" })
}

/// Text from a file, with every character escaped by which it could steer a terminal.
pub fn printable(text: String) -> String {
    let steers = |c: char| c.is_control() && c != '\n';
    if !text.contains(steers) {
        return text;
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Whether this could be the name of a value, a field or a shell variable.
pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The first `length` hexadecimal digits of the SHA-256 of `parts`.
pub fn digest<'p>(parts: impl IntoIterator<Item = &'p str>, length: usize) -> String {
    use sha2::Digest;
    let mut hasher = sha2::Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    hasher.finalize().iter().take(length / 2).map(|byte| format!("{byte:02x}")).collect()
}

/// Whether two names are the same when case, spaces, `-` and `_` do not count.
pub fn same_name(a: &str, b: &str) -> bool {
    fn folded(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !matches!(byte, b'-' | b'_' | b' ')).map(|byte| byte.to_ascii_lowercase())
    }
    folded(a).eq(folded(b))
}
