//! A batch script as rules see it: what it asks of Slurm, and what each task will run.

use std::rc::Rc;

use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::kube::Variables;

/// What stands for the name of a node that each task looks up for itself.
pub const OWN_HOST: &str = "$(hostname)";

#[derive(Default)]
pub struct BatchScript {
    /// Its first directive.
    pub origin: Span,
    /// Those of a heterogeneous job are not known as a whole.
    pub options: SlurmOptions,
    pub size: JobSize,
    pub calls: Vec<Call>,
    pub flaws: Vec<(Flaw, Diagnostic)>,
    /// All of its shell text was read, so what is not among `calls` does not happen.
    pub is_whole: bool,
    /// It speaks of a file of hosts, through which some program may reach the other nodes.
    pub has_host_file: bool,
}

impl BatchScript {
    /// That of its step, or else the job's.
    pub fn size_of(&self, call: &Call) -> JobSize {
        call.step.as_ref().map_or(self.size, |step| step.size)
    }

    pub fn flaws_of(&self, wanted: Flaw) -> impl Iterator<Item = Diagnostic> {
        self.flaws.iter().filter(move |(flaw, _)| *flaw == wanted).map(|(_, finding)| finding.clone())
    }
}

/// What only the reader of a script can see. Each is reported by a rule.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    IgnoredDirective,
    RefusedOption,
    HostsInOneElement,
    NotFollowed,
}

/// The options of sbatch or of one srun, by their full names.
#[derive(Default, Clone)]
pub struct SlurmOptions {
    pub given: Vec<GivenOption>,
    /// Some word may hold more of them.
    pub is_open: bool,
}

#[derive(Clone)]
pub struct GivenOption {
    pub name: &'static str,
    pub span: Span,
    /// `None` if it has none, or one that is not known.
    pub value: Option<Text>,
}

impl SlurmOptions {
    /// The last one wins.
    pub fn get(&self, name: &str) -> Option<&GivenOption> {
        self.given.iter().rfind(|option| option.name == name)
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        self.given.iter().any(|option| names.contains(&option.name))
    }

    pub fn text(&self, name: &str) -> Option<Spanned<&str>> {
        let option = self.get(name)?;
        Some(Spanned::new(option.value.as_deref()?, option.span))
    }

    pub fn count(&self, name: &str) -> Option<Spanned<u64>> {
        let text = self.text(name)?;
        Some(Spanned::new(text.parse::<u32>().ok()?.into(), text.span))
    }
}

/// Of a job or a step. What is not known is `None`, and a default has no place.
#[derive(Default, Clone, Copy)]
pub struct JobSize {
    pub nodes: Option<Spanned<u64>>,
    pub tasks_per_node: Option<Spanned<u64>>,
    pub gpus_per_node: Option<Spanned<u64>>,
    pub cores_per_task: Option<Spanned<u64>>,
}

impl JobSize {
    pub fn several_nodes(&self) -> Option<Spanned<u64>> {
        self.nodes.filter(|nodes| nodes.value > 1)
    }
}

/// One srun.
pub struct Step {
    pub options: SlurmOptions,
    pub size: JobSize,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Program {
    Launcher,
    /// Python or an engine.
    Worker,
    /// It starts others on further nodes, as mpirun and ssh do.
    Spreader,
    /// Another script, a program that is not known, or a word whose value is not.
    Opaque,
}

/// A command that may do the job's work. Those that only prepare it, such as `cd` and `module`, are left out.
pub struct Call {
    pub program: Program,
    /// Variables are replaced by their values. What is not known keeps a `$`.
    pub words: Vec<Spanned<Text>>,
    pub env: Variables,
    /// Without one, it runs once, on the first node.
    pub step: Option<Rc<Step>>,
    /// Within its shell, it stands in a branch or a loop.
    pub is_conditional: bool,
}

impl Call {
    pub fn is_known_work(&self) -> bool {
        matches!(self.program, Program::Launcher | Program::Worker)
    }

    /// Whether it has a set of pods among those that the rules see, which are in the order of the calls.
    pub fn is_judged(&self) -> bool {
        self.program != Program::Opaque && (self.program != Program::Spreader || self.step.is_some())
    }
}
