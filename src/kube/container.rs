//! One container of a pod.

use std::sync::Arc;

use super::wrapper::{Install, Wrapper, Wrappers};
use super::{Mount, Pair, Patch, Variables, resources, shell};
use crate::base::data::Data;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, shown, text};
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
    /// The place of the field that makes it privileged.
    pub privileged: Option<Span>,
    pub capabilities: Vec<Text>,
    /// The action that tells whether it serves, which all its probes use.
    pub probe: Option<Data>,
    /// The action that tells whether it lives, if it may do so without serving.
    pub life_probe: Option<Data>,
    /// How long those wait for an answer, if that is longer than usual.
    pub probe_seconds: Option<u64>,
    /// The seconds for which it keeps running once its pod is told to stop, before it is told too.
    pub stop_delay: Option<u64>,
    /// Shell text that runs once its pod is told to stop, before it is told too.
    pub before_stop: Option<Text>,
    /// A file that it makes once the containers after it may start.
    pub ready_file: Option<Text>,
    /// Shell text that runs before its command, in the same process.
    pub prelude: Option<Text>,
    /// A patch has replaced the command, and the prelude with it.
    pub has_lost_prelude: bool,
    pub wrappers: Wrappers,
    /// The names of those claims of its pod whose devices it gets.
    pub claims: Vec<Text>,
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

    /// Whether it sets a variable, or has its name in a word, where a shell or a program may set it.
    pub fn mentions(&self, name: &str) -> bool {
        self.env.has(name) || self.words().any(|word| word.contains(name))
    }

    /// Its command as it is written out, behind all of accelc's scripts.
    pub fn start(&self) -> Vec<Text> {
        let Wrappers { relay, install, launch } = self.wrappers.clone();
        self.behind([relay, self.fabric_wrapper(), install.as_ref().map(Install::wrapper), launch])
    }

    /// The same for a process that Slurm or mpirun starts. Those install and pass signals on in their own way.
    pub fn start_of_task(&self) -> Vec<Text> {
        self.behind([self.fabric_wrapper(), self.wrappers.launch.clone()])
    }

    fn fabric_wrapper(&self) -> Option<Wrapper> {
        self.prelude.as_deref().map(Wrapper::of_fabric)
    }

    fn behind(&self, wrappers: impl IntoIterator<Item = Option<Wrapper>>) -> Vec<Text> {
        // Nothing can stand before an entry point that only the image knows.
        if self.command.is_empty() && self.wrappers.launch.is_none() {
            return Vec::new();
        }
        let own = wrappers.into_iter().flatten().flat_map(|wrapper| wrapper.words(&self.name));
        own.chain(self.command.iter().map(|word| word.value.clone())).collect()
    }

    /// What it runs: its words, or the commands of its script. A variable whose value it has is replaced by that.
    pub fn command_lines(&self) -> Vec<Vec<Spanned<Text>>> {
        let script = self.script();
        let mut lines = script.map_or_else(|| vec![self.words().cloned().collect()], shell::commands);
        for word in lines.iter_mut().flatten().filter(|word| word.contains('$')) {
            let Some((before, reference)) = word.split_once('$') else { continue };
            let of_kubelet = reference.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
            // A script may set the variable itself.
            let of_shell = Some(reference.trim_matches(['{', '}']))
                .filter(|name| script.is_some_and(|script| !script.contains(&format!("{name}="))));
            let variable = self.env.0.iter().rfind(|variable| Some(variable.name.as_str()) == of_kubelet.or(of_shell));
            if let Some(value) = variable.and_then(|variable| variable.content.as_text()) {
                word.value = text!("{before}{}", value.value);
            }
        }
        // A script that hands its own arguments on.
        let rest = || {
            self.words().skip_while(|word| script.is_none_or(|script| !std::ptr::eq(*word, script))).skip(2).cloned()
        };
        for line in lines.iter_mut().filter(|line| line.last().is_some_and(|word| word.value == "$@")) {
            line.pop();
            line.extend(rest());
        }
        lines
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

const CAPABILITIES: &str = "ALL AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN \
    DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE \
    MKNOD NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID SETPCAP SETUID SYSLOG SYS_ADMIN \
    SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG \
    WAKE_ALARM";

/// A Linux capability, as Kubernetes spells it.
pub fn capability(name: &Spanned<Text>) -> Result<Text, Diagnostic> {
    let bare = name.strip_prefix("CAP_").unwrap_or(name);
    let known = CAPABILITIES.split(' ').find(|known| *known == bare).map(Text::new_static);
    known.ok_or_else(|| {
        let error = Diagnostic::new(Code::InvalidValue, name.span, format!("Linux has no capability {}", shown(name)));
        error.suggest_string(bare, CAPABILITIES.split(' '))
    })
}
