//! The servers of stdlib/commands.yaml, which take the flags of an engine or flags like them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::kube::Container;
use crate::plan::{Engine, Serve};

#[derive(Deserialize)]
struct Command {
    title: String,
    programs: Vec<String>,
    like: String,
    #[serde(default)]
    flags: BTreeMap<String, String>,
    #[serde(default)]
    has_only_these: bool,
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

/// The server that a container runs, and what it is told.
pub fn find(container: &Container) -> Option<(&'static Engine, Serve)> {
    let is_mentioned = |command: &Command| {
        let mentions = |names: &[String]| container.words().any(|word| names.iter().any(|name| word.contains(name)));
        mentions(&command.programs) && !mentions(&command.unless)
    };
    let (command, engine) = COMMANDS.iter().zip(ENGINES.iter()).find(|(command, _)| is_mentioned(command))?;
    let is_program = |word: &Spanned<Text>| command.programs.iter().any(|name| word.rsplit('/').next() == Some(name));
    let lines = container.command_lines();
    let words = lines.iter().find_map(|line| Some(&line[line.iter().position(is_program)? + 1..]))?;
    let mut given = (engine.parse)(&command.translate(words));
    // What it does without a length is not known, so only the weights must fit.
    given.fits_context = given.context.is_none();
    Some((engine, given))
}

impl Command {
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
