//! One container of a pod.

use std::sync::Arc;

use super::{Mount, Pair, Patch, Variables, resources};
use crate::base::data::Data;
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, text};
use crate::base::units::{cpu_text, size_text};
use crate::base::value::Reference;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Stage {
    /// It ends before the next one starts.
    Init,
    Sidecar,
    #[default]
    Main,
}

#[derive(Debug, Clone)]
pub struct Port {
    pub name: Option<Text>,
    pub number: Spanned<u64>,
    pub on_host: Option<Spanned<u64>>,
}

impl Port {
    /// Operators make their Services from a container's ports, and a Service of several needs a name for each.
    pub fn numbered(number: Spanned<u64>) -> Self {
        Self { name: Some(text!("port-{}", number.value)), number, on_host: None }
    }
}

/// In its words and variables, `$` is still as the user wrote it.
#[derive(Debug, Clone, Default)]
pub struct Container {
    pub name: Spanned<Text>,
    pub stage: Stage,
    pub image: Option<Spanned<Text>>,
    pub pull_policy: Option<Text>,
    pub command: Vec<Spanned<Text>>,
    pub args: Vec<Spanned<Text>>,
    pub workdir: Option<Text>,
    pub env: Variables,
    pub env_from: Vec<Reference>,
    pub ports: Vec<Port>,
    pub requests: Vec<Pair>,
    pub limits: Vec<Pair>,
    /// Beside those of its pod, as are its files.
    pub mounts: Vec<Mount>,
    pub files: Vec<Pair>,
    /// Where it is asked for.
    pub privileged: Option<Span>,
    pub capabilities: Vec<Text>,
    /// The action that tells whether it serves, which all its probes use.
    pub probe: Option<Data>,
    pub patch: Option<Arc<Patch>>,
}

impl Container {
    /// Cores are only requested, so that it may use idle ones; memory is also its limit.
    pub fn sized(self, millicores: Option<Spanned<u64>>, memory: Option<Spanned<u64>>) -> Self {
        let cpu = millicores.map(|amount| Pair::at(resources::CPU, cpu_text(amount.value), amount.span));
        let memory = memory.map(|bytes| Pair::at(resources::MEMORY, size_text(bytes.value), bytes.span));
        Self { requests: cpu.into_iter().chain(memory.clone()).collect(), limits: memory.into_iter().collect(), ..self }
    }

    /// Gives a port its name, and makes it the first.
    pub fn listen(&mut self, name: &'static str, number: Spanned<u64>) {
        self.ports.retain(|other| other.number.value != number.value);
        self.ports.insert(0, Port { name: Some(Text::new_static(name)), number, on_host: None });
    }

    /// Sets the command to words of accelc's own.
    pub fn run<W: Into<Text>>(&mut self, words: impl IntoIterator<Item = W>) {
        self.command = words.into_iter().map(|word| Spanned::nowhere(word.into())).collect();
    }

    pub fn words(&self) -> impl Iterator<Item = &Spanned<Text>> + Clone {
        self.command.iter().chain(&self.args)
    }

    /// The text that it gives a shell with `-c`.
    pub fn script(&self) -> Option<&Spanned<Text>> {
        let mut words = self.words();
        let program = words.next()?.rsplit('/').next()?;
        let takes_script =
            |word: &&Spanned<Text>| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        ["sh", "bash", "ash", "dash", "zsh"].contains(&program).then(|| words.find(takes_script).and(words.next()))?
    }
}
