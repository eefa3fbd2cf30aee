//! The servers of stdlib/commands.yaml, which take the flags of an engine or flags like them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::flags::CommandLine;
use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::kube::Container;
use crate::plan::{Engine, Serve};

#[derive(Deserialize)]
struct Command {
    title: String,
    programs: Vec<String>,
    #[serde(default)]
    images: Vec<String>,
    #[serde(default)]
    other_builds: Vec<String>,
    like: String,
    #[serde(default)]
    flags: BTreeMap<String, String>,
    #[serde(default)]
    has_only_these: bool,
    #[serde(default)]
    reads_variables: bool,
    memory_fraction: Option<f64>,
    takes_all_chips_without: Option<String>,
    changes_weights: Option<String>,
    #[serde(default)]
    unless: Vec<String>,
}

static COMMANDS: LazyLock<Vec<Command>> =
    LazyLock::new(|| serde_yaml::from_str(include_str!("../../stdlib/commands.yaml")).expect("tests read this file"));

/// For each command, the engine that it is like, under its own title.
static ENGINES: LazyLock<Vec<Engine>> = LazyLock::new(|| {
    let engine = |command: &'static Command| {
        let like = super::ALL.iter().find(|engine| engine.name == command.like).expect("tests read this file");
        Engine { title: &command.title, ..**like }
    };
    COMMANDS.iter().map(engine).collect()
});

/// The server that a container with so many chips runs, and what it is told.
pub fn find(container: &Container, chips: u64) -> Option<(&'static Engine, Serve)> {
    let mut all = COMMANDS.iter().zip(ENGINES.iter());
    let (command, engine, words) =
        all.find_map(|(command, engine)| Some((command, engine, command.words_in(container)?)))?;
    let mut given = (engine.parse)(&command.translate(&words));
    given.memory_fraction = given.memory_fraction.or(command.memory_fraction.map(Spanned::nowhere));
    // What it does without a length is not known, so only the weights must fit.
    given.fits_context = given.context.is_none();
    given.is_opaque |= command.has_hidden_variable(container);
    let line = CommandLine::new(&words);
    if let Some(flag) = command.takes_all_chips_without.as_ref().filter(|_| given.tensor.is_none()) {
        given.tensor = Some(Spanned::nowhere(chips.max(1)));
        given.is_opaque |= line.place(&[flag]).is_some();
    }
    if let Some(flag) = &command.changes_weights {
        given.changes_weights = line.place(&[flag]).map(|span| Spanned::new(flag.trim_start_matches('-'), span));
    }
    Some((engine, given))
}

impl Command {
    /// The words that a container passes to it, after the flags that its variables stand for.
    fn words_in(&self, container: &Container) -> Option<Vec<Spanned<Text>>> {
        let has_any = |word: &Spanned<Text>, names: &[String]| names.iter().any(|name| word.contains(name));
        let image = container.image.as_ref();
        let is_entry_point = container.command.is_empty() && image.is_some_and(|image| has_any(image, &self.images));
        let is_mentioned = is_entry_point || container.words().any(|word| has_any(word, &self.programs));
        let is_other_build = image.is_some_and(|image| has_any(image, &self.other_builds));
        if !is_mentioned || is_other_build || container.words().any(|word| has_any(word, &self.unless)) {
            return None;
        }
        let is_program = |word: &Spanned<Text>| self.programs.iter().any(|name| word.rsplit('/').next() == Some(name));
        let lines = container.command_lines();
        let after_program = lines.iter().find_map(|line| Some(line[line.iter().position(is_program)? + 1..].to_vec()));
        let own = after_program.or(is_entry_point.then(|| lines.concat()))?;
        let of_variables = self.variables().filter_map(|(flag, name)| {
            let value = container.env.text_of(&name)?;
            Some(Spanned::new(text!("{flag}={}", value.value), value.span))
        });
        Some(of_variables.chain(own).collect())
    }

    /// Each flag that is read, and the variable that may stand for it.
    fn variables(&self) -> impl Iterator<Item = (&String, String)> {
        let flags = self.flags.keys().chain(&self.takes_all_chips_without).chain(&self.changes_weights);
        flags.filter(|_| self.reads_variables).map(|flag| (flag, flag.trim_start_matches('-').to_ascii_uppercase()))
    }

    /// Whether one of those may come from a ConfigMap, a Secret or the container's script.
    fn has_hidden_variable(&self, container: &Container) -> bool {
        self.variables().any(|(_, name)| {
            let is_set_by_script = container.script().is_some_and(|script| script.contains(&format!("{name}=")));
            let may_be_set = container.env.has(&name) || !container.env_from.is_empty();
            is_set_by_script || (may_be_set && container.env.text_of(&name).is_none())
        })
    }

    fn translate(&self, words: &[Spanned<Text>]) -> Vec<Spanned<Text>> {
        let mut translated = Vec::new();
        let mut is_read = true;
        for word in words.iter().skip_while(|word| word.value == "serve") {
            let Some(flag) = word.strip_prefix("--") else {
                translated.extend(is_read.then(|| word.clone()));
                continue;
            };
            let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
            let known = self.flags.get(&format!("--{}", name.replace('-', "_")));
            is_read = known.is_some() || !self.has_only_these;
            let spelt = known.map_or(word.value.clone(), |flag| text!("{flag}{value}"));
            translated.extend(is_read.then(|| Spanned::new(spelt, word.span)));
        }
        translated
    }
}
