//! Writes text so that bash reads it as that text and nothing else.

/// Whether a shell takes this as one word that needs no quotes.
pub fn is_bare_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./:=@%+,".contains(&byte))
}

/// One word, in quotes if it needs them.
pub fn word(text: &str) -> String {
    if is_bare_word(text) { text.into() } else { in_quotes(text) }
}

pub fn in_quotes(text: &str) -> String {
    // sbatch refuses a script with carriage returns, and no line of text may look like one of its directives.
    let has_hazard = text.contains(|c: char| c.is_control() && c != '\n' && c != '\t')
        || text.split("\n#").skip(1).any(|rest| rest.starts_with(char::is_uppercase));
    if has_hazard {
        format!("$'{}'", text.chars().map(escaped).collect::<String>())
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

fn escaped(character: char) -> String {
    match character {
        '\\' | '\'' => format!("\\{character}"),
        '\n' => "\\n".into(),
        _ if character.is_control() => character.to_string().bytes().map(|byte| format!("\\x{byte:02x}")).collect(),
        _ => character.to_string(),
    }
}
