//! The options of sbatch and srun, taken apart as getopt does it.

use super::values;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, nearest, or_list, shown};
use crate::catalog::slurm_options::{OF_CORES, OF_MEMORY, SlurmCommand, SlurmOption, Takes};
use crate::plan::{Flaw, GivenOption, SlurmOptions};

type Flaws = Vec<(Flaw, Diagnostic)>;

/// Whether a tool or the reader is meant to fill in a part of this.
fn has_placeholder(text: &str) -> bool {
    let has_braces = text.match_indices('{').any(|(at, _)| !text[..at].ends_with('$'));
    has_braces || text.contains(['<', '>']) || text.contains("__") || text.contains("...")
}

fn is_open(text: &str) -> bool {
    let is_in_capitals = text.len() > 2 && text.chars().all(|c| c.is_ascii_uppercase() || "_@%".contains(c));
    has_placeholder(text) || is_in_capitals || text.starts_with(['%', '@', '['])
}

struct OptionReader<'r> {
    command: SlurmCommand,
    /// `$` is still to be expanded, by a shell or by whatever fills in a template.
    expands: bool,
    options: SlurmOptions,
    flaws: &'r mut Flaws,
}

pub fn of_directives(words: &[Spanned<Text>], is_template: bool, flaws: &mut Flaws) -> SlurmOptions {
    let mut reader =
        OptionReader { command: SlurmCommand::Sbatch, expands: is_template, options: SlurmOptions::default(), flaws };
    let mut rest = words;
    while let Some(word) = rest.first() {
        let before = &words[..words.len() - rest.len()];
        let follows_placeholder = before.iter().rev().take(8).any(|word| has_placeholder(word));
        let taken = reader.take(rest).unwrap_or_else(|| {
            reader.options.is_open = true;
            let is_filled_in = follows_placeholder || has_placeholder(word) || (is_template && word.contains('$'));
            if !is_filled_in {
                let help = match word.chars().next() {
                    Some('=') => "write no space around `=`",
                    Some('–' | '—' | '−') => "this dash is not a hyphen: type it anew",
                    _ => "an option starts with `--`, a value with spaces needs quotes, and a comment starts with `#`",
                };
                reader.refuse(word.span, format!("sbatch refuses {}, which is no option", shown(word)), help);
            }
            1
        });
        rest = &rest[taken..];
    }
    reader.options
}

/// The options of an srun, and how many words they are. A word that is not known is taken for further options as long
/// as more words follow it.
pub fn of_srun(words: &[Spanned<Text>], flaws: &mut Flaws) -> (SlurmOptions, usize) {
    let mut reader =
        OptionReader { command: SlurmCommand::Srun, expands: true, options: SlurmOptions::default(), flaws };
    let mut done = 0;
    while let Some(word) = words.get(done) {
        let goes_on = |next: &Spanned<Text>| super::commands::is_known_program(next) || reader.is_option(next);
        done += if word.value == "--" {
            return (reader.options, done + 1);
        } else if word.value == super::field::PLAIN_OPTIONS_TEXT {
            1
        } else if word.value == super::field::UNKNOWN_TEXT && words[done + 1..].iter().take(4).any(goes_on) {
            reader.options.is_open = true;
            1
        } else {
            let Some(taken) = reader.take(&words[done..]) else { break };
            taken
        };
    }
    (reader.options, done)
}

impl OptionReader<'_> {
    fn refuse(&mut self, span: Span, message: String, help: impl Into<String>) {
        self.flaws.push((Flaw::RefusedOption, Diagnostic::new(Code::InvalidValue, span, message).help(help)));
    }

    fn is_option(&self, word: &str) -> bool {
        let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
        word == "-l" || (word.starts_with("--") && self.command.options().any(|option| option.name == name))
    }

    fn is_unknown(&self, text: &str) -> bool {
        has_placeholder(text) || (self.expands && text.contains('$'))
    }

    /// Reads the option that the words start with, and gives how many it took.
    fn take(&mut self, words: &[Spanned<Text>]) -> Option<usize> {
        let word = words.first().filter(|word| word.starts_with('-') && word.len() > 1)?;
        let Some(long) = word.strip_prefix("--") else { return Some(self.take_letters(words)) };
        let (name, attached) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
        match self.named(name, word) {
            Some(option) => Some(self.add(option, attached, words)),
            None => {
                self.options.is_open = true;
                let may_be_value =
                    |next: &Spanned<Text>| !next.starts_with('-') && !super::commands::is_known_program(next);
                Some(1 + usize::from(attached.is_none() && words.get(1).is_some_and(may_be_value)))
            }
        }
    }

    fn take_letters(&mut self, words: &[Spanned<Text>]) -> usize {
        let word = &words[0];
        for (at, letter) in word.char_indices().skip(1) {
            let Some(option) = self.command.options().find(|option| option.letter == Some(letter)) else {
                self.options.is_open = true;
                if !self.is_unknown(word) {
                    let message = format!("{} has no option `-{letter}`", self.command.name());
                    self.refuse(word.span, message, "a long option starts with two hyphens");
                }
                break;
            };
            let rest = Some(&word[at + letter.len_utf8()..]).filter(|rest| !rest.is_empty());
            if option.takes != Takes::Nothing {
                return self.add(option, rest, words);
            }
            self.add(option, None, words);
        }
        1
    }

    fn named(&mut self, name: &str, word: &Spanned<Text>) -> Option<&'static SlurmOption> {
        let program = self.command.name();
        let mut meanings = self.command.meanings(name);
        if meanings.len() > 1 && meanings.iter().filter(|option| !option.is_recent).count() == 1 {
            meanings.retain(|option| !option.is_recent);
        }
        let error = |message: String| Diagnostic::new(Code::InvalidName, word.span, message);
        let error = match meanings[..] {
            [only] => return Some(only),
            _ if self.is_unknown(name) || (name.is_empty() && word.len() == 2) => return None,
            [] if self.command.other().options().any(|option| option.name == name) => {
                let other = self.command.other().name();
                error(format!("`--{name}` is an option of {other}, and {program} refuses it"))
                    .help(format!("give it to {other}"))
            }
            [] => {
                let error = error(format!("{program} has no option {}", shown(&format!("--{name}"))));
                match nearest(name, self.command.options().map(|option| option.name)) {
                    Some(near) => self.with_spelling(error.help(format!("did you mean `--{near}`?")), word, name, near),
                    None => error.help(
                        "if a plugin of your site adds it, put `# accelc: ignore[slurm-option]` on the line above",
                    ),
                }
            }
            ref several => {
                let names = or_list(several.iter().take(12).map(|option| format!("`--{}`", option.name)));
                error(format!("{program} refuses `--{name}`, which is the start of several options"))
                    .help(format!("write {names}"))
            }
        };
        self.flaws.push((Flaw::RefusedOption, error));
        None
    }

    /// `--fix` mends a slip that can have only one meaning, where the word stands as it is written.
    fn with_spelling(&self, mut error: Diagnostic, word: &Spanned<Text>, name: &str, right: &str) -> Diagnostic {
        let plain = name.replace('_', "-").to_lowercase();
        let is_near = |option: &&SlurmOption| strsim::osa_distance(&plain, option.name) <= usize::from(plain != right);
        let is_written_out = self.command == SlurmCommand::Sbatch && word.span.range().len() == word.len();
        if is_written_out && self.command.options().filter(is_near).map(|option| option.name).eq([right]) {
            let start = word.span.range().start + 2;
            error.set_edits(vec![Spanned::new(right.into(), Span::new(word.span.file, start..start + name.len()))]);
        }
        error
    }

    fn add(&mut self, option: &'static SlurmOption, attached: Option<&str>, words: &[Spanned<Text>]) -> usize {
        let program = self.command.name();
        let name = if option.name == "tasks-per-node" { "ntasks-per-node" } else { option.name };
        let next = words.get(1).filter(|_| option.takes == Takes::Value && attached.is_none());
        let mut span = words[0].span;
        if let Some(next) = next.filter(|next| next.span.range().start.checked_sub(span.range().end) == Some(1)) {
            span = span.to(next.span);
        }
        let value = attached.or(next.map(|next| next.as_str()));
        let mut known = value.filter(|value| !self.is_unknown(value));
        match (option.takes, value, known.and_then(|value| values::fault(name, value))) {
            (Takes::Value, None, _) => self.refuse(span, format!("{program} needs a value for `--{name}`"), "add one"),
            (Takes::Nothing, Some(_), _) => self.refuse(span, format!("`--{name}` takes no value"), "remove the value"),
            (_, Some(value), Some(wanted)) => {
                known = None;
                if !is_open(value) {
                    let why = if value.contains('$') { "a directive expands no variable: " } else { "" };
                    self.refuse(
                        span,
                        format!("{program} refuses {} for `--{name}`", shown(value)),
                        format!("{why}write {wanted}"),
                    );
                }
            }
            (_, Some(value), None) if known.is_some() && !self.expands => {
                if let Some(warning) = unexpanded(name, value, span) {
                    known = None;
                    self.flaws.push((Flaw::IgnoredDirective, warning));
                }
            }
            _ => {}
        }
        self.options.given.push(GivenOption { name, span, value: known.map(Text::new) });
        1 + usize::from(next.is_some())
    }
}

fn unexpanded(name: &str, value: &str, span: Span) -> Option<Diagnostic> {
    let is_path = ["output", "error", "input", "chdir"].contains(&name);
    let what = if is_path && value.starts_with('~') {
        "`~`"
    } else if value.contains('$') && !["comment", "wrap", "extra"].contains(&name) {
        "`$`"
    } else {
        return None;
    };
    let help = match is_path {
        true => "write the path out; `%u` is the user, `%x` the job's name and `%j` its id",
        false => "write the value out, or give the option on sbatch's own command line",
    };
    Some(
        Diagnostic::new(Code::Doubtful, span, format!("a directive is no shell, so this {what} stays as it is"))
            .help(help),
    )
}

pub fn check_company(command: SlurmCommand, options: &SlurmOptions, flaws: &mut Flaws) {
    for list in [OF_MEMORY, OF_CORES] {
        let mut given = list.iter().filter_map(|name| options.get(name));
        if let Some((one, other)) = given.next().zip(given.next()) {
            let message = format!("{} refuses `--{}` together with `--{}`", command.name(), other.name, one.name);
            let error = Diagnostic::new(Code::Conflict, other.span, message).label(one.span, "the other");
            flaws.push((Flaw::RefusedOption, error.help("remove one of the two")));
        }
    }
}
