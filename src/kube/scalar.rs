//! What Kubernetes makes of an unquoted scalar. Its reader follows YAML 1.1, with quirks of its own.

use crate::base::value::ValueKind;

pub fn resolve(text: &str) -> ValueKind {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => ValueKind::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => ValueKind::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => ValueKind::Bool(false),
        _ => number(text).unwrap_or_else(|| ValueKind::Text(text.into())),
    }
}

fn number(text: &str) -> Option<ValueKind> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let bare = text.replace('_', "").to_lowercase();
    let (sign, digits) = bare.split_at(usize::from(bare.starts_with(['+', '-'])));
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)));
    let (digits, radix) = prefixed.filter(|(digits, _)| !digits.is_empty()).unwrap_or((digits, 10));
    if let Ok(number) = i64::from_str_radix(&format!("{sign}{digits}"), radix) {
        return Some(ValueKind::Int(number));
    }
    let is_decimal = bare.bytes().all(|byte| byte.is_ascii_digit() || b"+-.e".contains(&byte));
    bare.parse()
        .ok()
        .filter(|number: &f64| is_decimal && number.is_finite())
        .map(|number| ValueKind::Float(number, None))
}
