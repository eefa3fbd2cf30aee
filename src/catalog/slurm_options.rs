//! The options of sbatch and srun. stdlib/slurm-options.txt is the table.

use std::sync::LazyLock;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SlurmCommand {
    Sbatch,
    Srun,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// A value that follows `=`, or none.
    AttachedValue,
    Value,
}

#[derive(Debug)]
pub struct SlurmOption {
    pub name: &'static str,
    pub letter: Option<char>,
    pub takes: Takes,
    /// Only a site that has its plugin knows it.
    pub is_of_plugin: bool,
    /// Slurm 22.05 does not have it.
    pub is_recent: bool,
    only_of: Option<SlurmCommand>,
}

static ALL: LazyLock<Vec<SlurmOption>> = LazyLock::new(|| {
    let mut all = Vec::new();
    let mut section = "";
    let lines = include_str!("../../stdlib/slurm-options.txt").lines().filter(|line| !line.starts_with('#'));
    for word in lines.flat_map(str::split_whitespace) {
        match word.strip_suffix(':') {
            Some(heading) => section = heading,
            None => all.push(SlurmOption::read(word, section)),
        }
    }
    all
});

/// sbatch and srun take at most one of each list.
pub const OF_CORES: &[&str] = &["cpus-per-task", "cpus-per-gpu"];
pub const OF_MEMORY: &[&str] = &["mem", "mem-per-cpu", "mem-per-gpu"];
const EXCLUSIVE: [&[&str]; 6] = [
    OF_CORES,
    OF_MEMORY,
    &["exclusive", "oversubscribe"],
    &["core-spec", "thread-spec"],
    &["hint", "threads-per-core"],
    &["hint", "ntasks-per-core"],
];

pub fn exclude_each_other(one: &str, other: &str) -> bool {
    one != other && EXCLUSIVE.iter().any(|list| list.contains(&one) && list.contains(&other))
}

impl SlurmOption {
    fn read(word: &'static str, section: &str) -> Self {
        let is_recent = word.starts_with('+');
        let word = word.trim_start_matches('+');
        let (letter, rest) = word.split_once('|').unwrap_or(("", word));
        let takes = match rest.chars().last() {
            Some('=') => Takes::Value,
            Some(']') => Takes::AttachedValue,
            _ => Takes::Nothing,
        };
        Self {
            name: rest.trim_end_matches(['[', '=', ']']),
            letter: letter.chars().next(),
            takes,
            is_recent,
            is_of_plugin: section == "plugins",
            only_of: [SlurmCommand::Sbatch, SlurmCommand::Srun].into_iter().find(|command| command.name() == section),
        }
    }
}

impl SlurmCommand {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sbatch => "sbatch",
            Self::Srun => "srun",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Sbatch => Self::Srun,
            Self::Srun => Self::Sbatch,
        }
    }

    pub fn options(self) -> impl Iterator<Item = &'static SlurmOption> + Clone {
        ALL.iter().filter(move |option| option.only_of.is_none_or(|only| only == self))
    }

    /// The options that a name could mean, since the start of an option is taken for the option.
    pub fn meanings(self, name: &str) -> Vec<&'static SlurmOption> {
        match self.options().find(|option| option.name == name) {
            Some(exact) => vec![exact],
            None => self.options().filter(|option| option.name.starts_with(name) && !option.is_of_plugin).collect(),
        }
    }
}
