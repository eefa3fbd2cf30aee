//! Reads a batch script of Slurm into the model that rules see. It runs nothing, and opens no other file.

mod commands;
mod directives;
mod expand;
mod field;
mod options;
mod pods;
mod size;
mod syntax;
mod values;
mod walk;

use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::FileId;
use crate::plan::{BatchScript, Flaw};

pub use directives::is_batch_script;
pub use pods::pod_sets;

const SHELLS: [&str; 6] = ["bash", "sh", "dash", "ash", "ksh", "zsh"];

fn is_for_shell(text: &str) -> bool {
    let interpreter = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("sh");
    interpreter.split(['/', ' ', '\t']).any(|word| SHELLS.contains(&word))
}

pub fn read(name: &str, text: &str, file: FileId) -> BatchScript {
    let mut script = directives::read(name, text, file);
    let mut commands = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    script.has_host_file = commands.any(|line| line.to_ascii_lowercase().contains("hostfile"));
    let problem = if !is_for_shell(text) {
        Some("it is no shell script")
    } else if script.options.is_open && script.options.given.is_empty() {
        Some("its size is not in its directives")
    } else {
        None
    };
    match problem {
        Some(problem) => {
            let message = format!("only the directives of this script are checked, since {problem}");
            script.flaws.push((Flaw::NotFollowed, Diagnostic::new(Code::Unchecked, script.origin, message)));
        }
        None => walk::follow(text, file, &mut script),
    }
    script
}
