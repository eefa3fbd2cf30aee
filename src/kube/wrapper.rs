//! The small scripts that accelc puts before a container's own words. Each gets those words as its arguments.

use super::expansion::verbatim;
use crate::base::text::{Text, text};

/// How the script begins that sets up a fabric.
const FABRIC_START: &str = "accel_words=(\"$@\")";
/// How every other one begins.
const START: &str = "# accelc: ";
const RELAY_PURPOSE: &str = "passes SIGTERM on to the program itself, and waits while it saves.";
/// The interpreter, `-c`, the script, and its name for itself.
const WORDS: usize = 4;

/// The shell functions `pass_on` and `let_save`.
pub const PASS_ON: &str = include_str!("../../stdlib/shell/pass-on.sh");

#[derive(Debug, Clone)]
pub struct Wrapper {
    interpreter: Text,
    script: Text,
}

/// Those of one container, outermost first. The fabric's script stands between the first two.
#[derive(Debug, Clone, Default)]
pub struct Wrappers {
    pub relay: Option<Wrapper>,
    /// Shell text that runs once before the program.
    pub install: Option<Install>,
    pub launch: Option<Wrapper>,
}

#[derive(Debug, Clone)]
pub struct Install {
    /// The words that run a script, as `bash -e -c`.
    pub shell: &'static [&'static str],
    pub text: Text,
    pub folder: Option<Text>,
}

impl Wrapper {
    pub fn new(interpreter: &str, purpose: &str, parts: &[&str]) -> Self {
        Self { interpreter: interpreter.into(), script: text!("{START}{purpose}\n{}", parts.concat()) }
    }

    /// The fabric's script sees no arguments, and cannot change the program's.
    pub fn of_fabric(prelude: &str) -> Self {
        let script = text!("{FABRIC_START}; set --\n{prelude}exec -- \"${{accel_words[@]}}\"");
        Self { interpreter: "bash".into(), script }
    }

    /// `linger` is how long a pod whose program has failed waits for a peer that may be being preempted.
    pub fn relay(shell: &str, resumes: bool, linger: Option<u64>) -> Self {
        let seconds = linger.map(|seconds| format!("linger={seconds}\n")).unwrap_or_default();
        let parts = [
            PASS_ON,
            include_str!("../../stdlib/shell/relay.sh"),
            if resumes { include_str!("../../stdlib/shell/relay-resume.sh") } else { "" },
            &seconds,
            if linger.is_some() { include_str!("../../stdlib/shell/relay-linger.sh") } else { "" },
            "exit \"$status\"\n",
        ];
        Self::new(shell, RELAY_PURPOSE, &parts)
    }

    pub fn words(&self, name: &Text) -> [Text; WORDS] {
        [self.interpreter.clone(), "-c".into(), verbatim(&self.script).into(), name.clone()]
    }
}

impl Install {
    /// Shell text that installs, and ends the shell if that fails.
    pub fn commands(&self) -> String {
        let options = self.shell[1..self.shell.len() - 1].join(" ");
        let enter = self.folder.as_ref().map(|folder| format!("; cd {folder}")).unwrap_or_default();
        let text = self.text.trim_end_matches('\n');
        format!("(set {options} --{enter}\n{text}\n)\naccel_status=$?; [ $accel_status = 0 ] || exit $accel_status")
    }

    pub fn wrapper(&self) -> Wrapper {
        Wrapper::new(self.shell[0], "runs `install` before the program.", &[&self.commands(), "\nexec \"$@\"\n"])
    }
}

/// The scripts that accelc has put at the start of a command.
pub fn scripts<'w>(words: impl Iterator<Item = &'w str>) -> Vec<&'w str> {
    let words: Vec<&str> = words.collect();
    let is_own = |layer: &&[&str; WORDS]| layer[1] == "-c" && (layer[2].starts_with(START) || is_of_fabric(layer[2]));
    words.as_chunks::<WORDS>().0.iter().take_while(is_own).map(|layer| layer[2]).collect()
}

/// How many words at the start of a command are accelc's own.
pub fn length<'w>(words: impl Iterator<Item = &'w str>) -> usize {
    scripts(words).len() * WORDS
}

pub fn is_of_fabric(script: &str) -> bool {
    script.starts_with(FABRIC_START)
}

pub fn is_relay(script: &str) -> bool {
    script.strip_prefix(START).is_some_and(|rest| rest.starts_with(RELAY_PURPOSE))
}
