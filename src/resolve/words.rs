//! Splits a `command` string as a shell would, and refuses what only a shell could run.

use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::source::Spanned;
use crate::base::text::{Text, is_identifier, shown};
use crate::kube::expansion::is_variable_name;

pub fn split(command: &Spanned<Text>) -> Result<Vec<Text>, Diagnostic> {
    if let Some((name, _)) = command.trim_start().split_once('=').filter(|(name, _)| is_identifier(name)) {
        return Err(needs_shell(
            command,
            &format!("setting `{name}=`"),
            &format!(", or move it to env = {{ {name} = … }}"),
        ));
    }
    match shell_syntax(command) {
        Some(variable) if variable.starts_with('$') && is_identifier(variable.trim_matches(['$', '{', '}'])) => {
            let hint =
                format!(", or `$({})` for a variable of `env` or of accelc", variable.trim_matches(['$', '{', '}']));
            Err(needs_shell(command, &format!("`{variable}`"), &hint))
        }
        Some(operator) => Err(needs_shell(command, &format!("`{operator}`"), ", or put it in quotes if it is text")),
        None => shlex::split(command).map(|words| words.into_iter().map(Text::from).collect()).ok_or_else(|| {
            Diagnostic::new(
                Code::InvalidValue,
                command.span,
                "this command has a quote that is never closed, or ends in `\\`",
            )
            .help("close it, or give the words as a list")
        }),
    }
}

fn needs_shell(command: &Spanned<Text>, what: &str, hint: &str) -> Diagnostic {
    Diagnostic::new(Code::NeedsShell, command.span, format!("{what} needs a shell, and `command` runs none"))
        .help(format!("write `script` in place of `command`{hint}"))
}

/// Where the name ends that starts at `start`.
fn name_end(text: &str, start: usize) -> usize {
    text[start..].find(|c: char| !c.is_ascii_alphanumeric() && c != '_').map_or(text.len(), |end| start + end)
}

/// The first thing outside quotes that a shell would act on.
fn shell_syntax(command: &str) -> Option<&str> {
    let mut quote = None;
    let mut characters = command.char_indices();
    let mut starts_word = true;
    while let Some((at, character)) = characters.next() {
        let rest = &command[at..];
        match (quote, character) {
            (Some('\''), '\'') | (Some('"'), '"') => quote = None,
            (None | Some('"'), '\\') => drop(characters.next()),
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(character),
            (None, '#') if starts_word => drop(characters.find(|(_, c)| *c == '\n')),
            (None, '&' | '|' | ';' | '<' | '>' | '`') => {
                return Some(&rest[..if rest[1..].starts_with(character) { 2 } else { 1 }]);
            }
            (None, '$') if rest[1..].starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') => {
                return Some(&rest[..name_end(rest, 1)]);
            }
            (None, '$') if rest.starts_with("${") => {
                return Some(&rest[..name_end(rest, 2) + usize::from(rest[name_end(rest, 2)..].starts_with('}'))]);
            }
            (None, '$')
                if rest.starts_with("$(")
                    && !rest[2..].split_once(')').is_some_and(|(name, _)| is_variable_name(name)) =>
            {
                return Some("$(");
            }
            _ => {}
        }
        starts_word = quote.is_none() && (character.is_whitespace() || (starts_word && character == '#'));
    }
    None
}

/// A later line that is neither indented nor a flag was most likely meant as a command of its own.
pub fn joined_lines(command: &Spanned<Text>) -> Option<Diagnostic> {
    let lines: Vec<&str> =
        command.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')).collect();
    let line = lines[(1..lines.len().min(100)).find(|&index| stands_alone(lines[index], &lines[..index]))?];
    let message =
        format!("a `command` is one program, so {} becomes arguments of the line before it", shown(line.trim()));
    Some(
        Diagnostic::new(Code::Doubtful, command.span, message)
            .topic(Topic::JoinedLines)
            .help("write `script` to run several commands, or indent this line"),
    )
}

fn stands_alone(line: &str, before: &[&str]) -> bool {
    let last_word = before.last().and_then(|previous| previous.rsplit(' ').next());
    let awaits_value = last_word.is_some_and(|word| word.starts_with('-') && !word.contains('='));
    let is_indented = before.first().is_some_and(|first| indent(line) > indent(first));
    !is_indented && !line.trim_start().starts_with('-') && !awaits_value && shlex::split(&before.join("\n")).is_some()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
