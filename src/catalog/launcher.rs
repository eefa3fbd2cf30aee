//! The programs that start a job's processes, and what their flags mean. stdlib/launchers.accel is the table.

use std::sync::LazyLock;

use super::builtin;
use crate::base::choice::choices;
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::lang::schema::{BlockSpec, Form, List, Record, keys};

keys! {
    static FIELDS;
    COMMANDS: List = "commands", Form::TEXTS, "The words that start it, in each of its spellings.";
    VARIABLE: Text = "variable", Form::TEXT,
        "Flags are added wherever this variable is set, rather than in PyTorch jobs of several nodes.";
    OWN_HOSTS: List = "own_hosts", Form::TEXTS, "With one of these flags the user joins the nodes, and none is added.";
    OWN_SETTINGS: List = "own_settings", Form::TEXTS, "These flags name a file that may hold all the others.";
    PASSES_SIGNAL: bool = "passes_signal", Form::FLAG, "It passes SIGTERM on to its processes, and waits for them.";
}

keys! {
    static FLAG_FIELDS;
    MEANS: Meaning = "means", Form::CHOICE, "What its value is.";
    ADD: bool = "add", Form::FLAG, "accelc adds it unless the user gives it.";
    VALUE: Text = "value", Form::TEXT, "The value to add, in place of the one that it means.";
    WITH: List = "with", Form::TEXTS, "It is added only beside one of these flags.";
    FOR_SHARED_NODE: bool = "for_shared_node", Form::FLAG, "It is also added on one Slurm node, which jobs share.";
    UNLESS: List = "unless", Form::TEXTS, "It is not added beside any of these flags.";
    FOR_ONE_DEVICE: bool = "for_one_device", Form::FLAG, "It is added only where a node has one chip, or none.";
}

static FLAG: BlockSpec = BlockSpec { keyword: "flag", name: Some("name"), fields: &[FLAG_FIELDS], ..BlockSpec::EMPTY };

static SETTING: BlockSpec = BlockSpec { keyword: "reads", ..FLAG };
static BLOCK: BlockSpec = BlockSpec {
    keyword: "launcher",
    name: Some("name"),
    fields: &[FIELDS],
    blocks: &[&FLAG, &SETTING],
    ..BlockSpec::EMPTY
};
static ALL: LazyLock<Vec<Launcher>> =
    LazyLock::new(|| builtin::read_all(include_str!("../../stdlib/launchers.accel"), &BLOCK, Launcher::read));

choices! {
    pub enum Meaning {
        Nodes = "nodes",
        ProcessesOfNode = "processes-of-node",
        AllProcesses = "all-processes",
        Rank = "rank",
        Address = "address",
        Port = "port",
        Endpoint = "endpoint",
        Backend = "backend",
        HostFile = "host-file",
        Alone = "alone",
    }
}

pub struct Launcher {
    pub name: Text,
    pub passes_signal: bool,
    commands: Vec<Text>,
    pub variable: Option<Text>,
    pub own_hosts: Vec<Text>,
    pub own_settings: Vec<Text>,
    pub flags: Vec<LauncherFlag>,
    /// The variables that it reads in place of flags.
    pub variables: Vec<LauncherFlag>,
}

pub struct LauncherFlag {
    pub name: Text,
    pub means: Option<Meaning>,
    pub is_added: bool,
    pub value: Option<Text>,
    pub with: Vec<Text>,
    pub is_for_shared_node: bool,
    pub unless: Vec<Text>,
    pub is_for_one_device: bool,
}

/// A launcher in a command line.
pub struct Launch<'w> {
    pub launcher: &'static Launcher,
    /// The position of the word after its last.
    pub end: usize,
    /// The words between the launcher and its script.
    pub own_words: &'w [Spanned<Text>],
}

/// As many as in `uv run python -u -m`.
const MOST_WORDS_BEFORE: usize = 5;

impl Launcher {
    fn read(record: &Record) -> Self {
        Self {
            name: record.name.value.clone(),
            passes_signal: record.is_on(PASSES_SIGNAL),
            variables: record.blocks(&SETTING).map(LauncherFlag::read).collect(),
            commands: record.texts(COMMANDS),
            variable: record.value(VARIABLE),
            own_settings: record.texts(OWN_SETTINGS),
            own_hosts: record.texts(OWN_HOSTS),
            flags: record.blocks(&FLAG).map(LauncherFlag::read).collect(),
        }
    }

    pub fn find(line: &[Spanned<Text>]) -> Option<Launch<'_>> {
        let opening = line.iter().take(MOST_WORDS_BEFORE).take_while(|word| may_precede(word)).count();
        for start in 0..=opening {
            for launcher in ALL.iter() {
                let Some(command) = launcher.commands.iter().find(|command| starts_with(&line[start..], command))
                else {
                    continue;
                };
                let end = start + command.split(' ').count();
                let own_words = line[end..].split(|word| word.ends_with(".py") || word.ends_with(".sh")).next()?;
                return Some(Launch { launcher, end, own_words });
            }
        }
        None
    }

    /// Whether some launcher is started by a program of this name.
    pub fn is_program(name: &str) -> bool {
        ALL.iter().flat_map(|launcher| &launcher.commands).any(|command| command.split(' ').next() == Some(name))
    }

    /// The names of its flags of one meaning.
    pub fn flags_for(&self, meaning: Meaning) -> Vec<&str> {
        self.flags.iter().filter(|flag| flag.means == Some(meaning)).map(|flag| flag.name.as_str()).collect()
    }
}

impl LauncherFlag {
    fn read(record: &Record) -> Self {
        Self {
            name: record.name.value.clone(),
            means: record.value(MEANS),
            is_added: record.is_on(ADD),
            value: record.value(VALUE),
            with: record.texts(WITH),
            is_for_shared_node: record.is_on(FOR_SHARED_NODE),
            unless: record.texts(UNLESS),
            is_for_one_device: record.is_on(FOR_ONE_DEVICE),
        }
    }
}

/// Whether a word may stand before a launcher, as those of `python -m` and `uv run` do.
fn may_precede(word: &str) -> bool {
    let program = word.rsplit('/').next().unwrap_or_default();
    word.starts_with(['-', '$']) || program.starts_with("python") || ["uv", "poetry", "pixi", "run"].contains(&program)
}

fn starts_with(words: &[Spanned<Text>], command: &str) -> bool {
    let mut programs = words.iter().map(|word| word.rsplit('/').next().unwrap_or_default());
    command.split(' ').all(|wanted| programs.next() == Some(wanted))
}
