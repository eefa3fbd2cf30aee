//! Writes text so that bash reads it as that text and nothing else.

use crate::base::data::Data;
use crate::kube::shell::is_bare_word;

pub fn quote(text: &str) -> String {
    // sbatch refuses a script with carriage returns, and no line of text may look like one of its directives.
    let has_hazard = text.contains(|c: char| c.is_control() && c != '\n' && c != '\t')
        || text.split("\n#").skip(1).any(|rest| rest.starts_with(char::is_uppercase));
    if is_bare_word(text) {
        return text.into();
    }
    if !has_hazard {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    let escape = |c: char| match c {
        '\\' | '\'' => format!("\\{c}"),
        '\n' => "\\n".into(),
        _ if c.is_control() => c.to_string().bytes().map(|byte| format!("\\x{byte:02x}")).collect(),
        _ => c.to_string(),
    };
    format!("$'{}'", text.chars().map(escape).collect::<String>())
}

/// One word from its pieces: text, and maps that name a variable.
pub fn word(pieces: &Data) -> String {
    let piece = |piece: &Data| {
        piece.text().map_or_else(|| format!("\"${{{}}}\"", piece.get("variable").text().unwrap_or_default()), quote)
    };
    pieces.items().iter().map(piece).collect()
}
