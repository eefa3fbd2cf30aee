//! What `$` means in `command`, `args` and `env`: `$(NAME)` expands, `$$(NAME)` is that text, and any other `$` is
//! itself.

use crate::base::text::Text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece<'t> {
    Text(&'t str),
    Variable(&'t str),
}

pub fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with(|c: char| c.is_ascii_digit()) && name.bytes().all(is_name_byte)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)
}

/// The name in the `$(NAME)` that `text` starts with.
fn reference(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("$(")?;
    let (name, rest) = inside.split_at(inside.bytes().take_while(|byte| is_name_byte(*byte)).count());
    (rest.starts_with(')') && is_variable_name(name)).then_some(name)
}

pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (at, name) in text.match_indices("$(").filter_map(|(at, _)| Some((at, reference(&text[at..])?))) {
        let before = &text[start..at];
        if let Some(before) = before.strip_suffix('$') {
            pieces.push(Piece::Text(before));
            start = at;
        } else {
            pieces.extend([Piece::Text(before), Piece::Variable(name)]);
            start = at + name.len() + "$()".len();
        }
    }
    pieces.push(Piece::Text(&text[start..]));
    pieces.retain(|piece| *piece != Piece::Text(""));
    pieces
}

pub fn variables(text: &str) -> impl Iterator<Item = &str> {
    let pieces = if text.contains('$') { pieces(text) } else { Vec::new() };
    pieces.into_iter().filter_map(|piece| if let Piece::Variable(name) = piece { Some(name) } else { None })
}

/// `text` written so that nothing in it expands.
pub fn verbatim(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        out.extend(reference(&text[at..]).map(|_| '$'));
        out.push(character);
    }
    out
}

/// The kubelet turns every `$$` into `$` and looks into every `$(`, so a `$` that is text is doubled before either.
pub fn for_kubelet(text: &Text) -> Text {
    if !text.contains('$') {
        return text.clone();
    }
    let mut out = String::with_capacity(text.len());
    let mut after_dollar = false;
    for piece in pieces(text) {
        match piece {
            Piece::Variable(name) => {
                out.extend([if std::mem::take(&mut after_dollar) { "$" } else { "" }, "$(", name, ")"])
            }
            Piece::Text(plain) => {
                for character in plain.chars() {
                    out.extend((after_dollar && matches!(character, '$' | '(')).then_some('$'));
                    out.push(character);
                    after_dollar = character == '$';
                }
            }
        }
    }
    out.into()
}

/// The same, but a text that the kubelet reads rightly as it stands is left alone. It passes over a `$(…)` that names
/// no variable, and over any variable inside that.
pub fn for_kubelet_sparingly(text: &Text) -> Text {
    let hides_variable = |rest: &str| variables(rest.split_inclusive(')').next().unwrap_or(rest)).next().is_some();
    let mut insides = text.match_indices("$(").map(|(at, _)| &text[at + "$(".len()..]);
    if text.contains("$$") || insides.any(hides_variable) { for_kubelet(text) } else { text.clone() }
}

/// The names in the `$(NAME)` that are left as text once `text` is expanded.
pub fn escaped(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("$$(").filter_map(|(at, _)| reference(&text[at + 1..]))
}
