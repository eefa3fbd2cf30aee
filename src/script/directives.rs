//! The `#SBATCH` lines, read as sbatch reads them: only before the first command, and without any expansion.

use super::{options, size};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{FileId, Span, Spanned};
use crate::base::text::{Text, shown};
use crate::catalog::slurm_options::SlurmCommand;
use crate::plan::{BatchScript, Flaw, SlurmOptions};

const MARK: &str = "#SBATCH";
const ENDINGS_OF_TEMPLATES: [&str; 7] = [".j2", ".jinja", ".tmpl", ".tpl", ".in", "template", ".erb"];

fn is_comment_or_blank(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

/// The first word of a line that was meant as a directive and is none. `# SBATCH` and `##SBATCH` turn one off.
fn near_miss(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace();
    let word = words.next()?;
    let is_near = word.strip_prefix('#').is_some_and(|name| {
        name.starts_with(char::is_alphabetic)
            && name.len() < 9
            && strsim::osa_distance(&name.to_uppercase(), "SBATCH") < 2
    });
    (is_near && !line.starts_with(MARK) && words.next()?.starts_with('-')).then_some(word)
}

/// The start of a file is enough to tell.
pub fn is_batch_script(text: &str) -> bool {
    let is_directive = |line: &str| line.starts_with(MARK) || near_miss(line).is_some();
    // Further down in another language, such a line is in a string.
    let is_shell = text.starts_with("#!") && super::is_for_shell(text);
    text.lines().take_while(|line| is_shell || is_comment_or_blank(line)).any(is_directive)
}

pub fn read(name: &str, text: &str, file: FileId) -> BatchScript {
    let mut script = BatchScript::default();
    let mut components: Vec<Vec<Spanned<Text>>> = vec![Vec::new()];
    let is_template = ENDINGS_OF_TEMPLATES.iter().any(|ending| name.ends_with(ending));
    let mut first_command = None;
    let mut start = 0;
    for line in text.split('\n') {
        let span = |offset: usize, length: usize| Span::new(file, start + offset..start + offset + length);
        let indent = line.len() - line.trim_start().len();
        if line.starts_with(MARK) {
            script.origin = script.origin.or(span(0, line.len()));
        }
        match (line.strip_prefix(MARK), first_command) {
            (Some(rest), None) => {
                for word in words(rest, start + MARK.len(), file) {
                    match components.last_mut() {
                        Some(own) if !["hetjob", "packjob"].contains(&&*word.to_lowercase()) => own.push(word),
                        _ => components.push(Vec::new()),
                    }
                }
            }
            (Some(_), Some(command)) => {
                script.flaws.push((Flaw::IgnoredDirective, late(span(0, line.len()), command)));
                script.options.is_open = true;
                break;
            }
            // Whatever follows may be another script, which this one writes.
            _ if start > 0 && line.trim_start().starts_with("#!/") && first_command.is_some() => break,
            _ if !is_comment_or_blank(line) && (line.contains("<<") || line.contains("sbatch")) => break,
            // A template's own statements are gone when sbatch reads it.
            _ if !is_comment_or_blank(line) && line.trim_start().starts_with(['{', '%', '<', '$']) => {
                script.options.is_open |= first_command.is_none();
            }
            _ if !is_comment_or_blank(line) => first_command = first_command.or(Some(span(indent, line.trim().len()))),
            (None, None) => {
                if let Some(word) = near_miss(line) {
                    script.flaws.push((Flaw::IgnoredDirective, misspelt(word, span(0, indent + word.len()))));
                    script.options.is_open = true;
                }
            }
            (None, Some(_)) => {}
        }
        start += line.len() + 1;
    }
    let has_directives = components.iter().any(|words| !words.is_empty());
    script.origin = script.origin.or(Span::new(file, 0..text.find('\n').unwrap_or(text.len())));
    if has_directives && !text.starts_with("#!") && !is_template {
        let error =
            Diagnostic::new(Code::Syntax, script.origin, "sbatch refuses a script whose first line is no `#!` line");
        script.flaws.push((Flaw::RefusedOption, error.help("start the file with `#!/bin/bash`")));
    }

    let mut all = Vec::new();
    for words in &components {
        all.push(options::of_directives(words, is_template, &mut script.flaws));
        options::check_company(SlurmCommand::Sbatch, &all[all.len() - 1], &mut script.flaws);
    }
    script.options = match <[SlurmOptions; 1]>::try_from(all) {
        Ok([only]) if has_directives => SlurmOptions { is_open: only.is_open || script.options.is_open, ..only },
        _ => SlurmOptions { given: Vec::new(), is_open: true },
    };
    script.size = size::of_job(&script.options);
    script
}

fn late(directive: Span, command: Span) -> Diagnostic {
    let message = "sbatch stops reading directives at the first command, so this one and any after it are ignored";
    Diagnostic::new(Code::Doubtful, directive, message).label(command, "the first command").help("move them above it")
}

fn misspelt(word: &str, span: Span) -> Diagnostic {
    let fault = if word == MARK { "it is indented".into() } else { format!("{} is not `{MARK}`", shown(word)) };
    let mut warning =
        Diagnostic::new(Code::Doubtful, span, format!("sbatch takes this line for a comment, since {fault}"))
            .help(format!("start the line with `{MARK}`, or with `#{MARK}` to turn it off"))
            .fix(MARK);
    // Another case or an indent may be somebody's way of turning a directive off.
    if !word.eq_ignore_ascii_case(MARK) {
        warning.set_edits(vec![Spanned::new(MARK.into(), span)]);
    }
    warning
}

/// Quotes keep spaces together, a backslash keeps the next character, and `#` starts a comment even within a word.
fn words(line: &str, offset: usize, file: FileId) -> Vec<Spanned<Text>> {
    let mut all = Vec::new();
    let mut characters = line.char_indices().peekable();
    while let Some(&(start, _)) = characters.peek() {
        let mut word = String::new();
        let mut quote = None;
        let mut end = start;
        while let Some((at, character)) = characters.next() {
            match (quote, character) {
                (_, '\\') => word.extend(characters.next().map(|(_, next)| next)),
                (None, '"' | '\'') => quote = Some(character),
                (Some(open), _) if open == character => quote = None,
                (None, '#') => while characters.next().is_some() {},
                (None, _) if character.is_ascii_whitespace() => break,
                _ => word.push(character),
            }
            if character != '#' || quote.is_some() {
                end = at + character.len_utf8();
            }
        }
        if end > start {
            all.push(Spanned::new(word.into(), Span::new(file, offset + start..offset + end)));
        }
    }
    all
}
