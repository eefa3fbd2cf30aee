//! A volume at a path.

use super::names;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, shown};
use crate::base::units::gib;

pub const SHARED_MEMORY: &str = "/dev/shm";

#[derive(Debug, Clone)]
pub struct Mount {
    pub path: Spanned<Text>,
    pub source: Source,
    /// The volume's name, unless that is made from the path.
    pub name: Option<Text>,
    pub read_only: bool,
    pub sub_path: Option<Text>,
    /// What a path of the node must be.
    pub host_type: Option<Text>,
    /// The permissions of the files of a Secret or a ConfigMap.
    pub mode: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Claim(Text),
    Host(Text),
    Secret(Text),
    ConfigMap(Text),
    /// A ConfigMap that accelc emits beside the workload.
    Companion(Text),
    Nfs {
        server: Text,
        path: Text,
    },
    Bucket {
        name: Text,
        options: Vec<Text>,
    },
    Scratch(u64),
    /// An empty folder without a limit.
    Empty,
    SharedMemory(Option<u64>),
    /// One that only YAML can have, or that is not looked at.
    Other,
}

impl Mount {
    pub fn new(path: Spanned<Text>, source: Source) -> Self {
        Self { path, source, name: None, read_only: false, sub_path: None, host_type: None, mode: None }
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { name: Some(Text::new_static(name)), ..self }
    }

    /// Whether a path is its own, or lies under that.
    pub fn holds(&self, path: &str) -> bool {
        let mut steps = names::path_steps(path);
        names::path_steps(&self.path).all(|own| steps.next() == Some(own))
    }

    /// The warning for a folder whose size is above the pod's limit of what it is made of.
    pub fn outgrows(&self, size: u64, limit: u64, field: &str, limit_at: Span) -> Diagnostic {
        let message = format!(
            "{} may grow to {}, and the pod is stopped at its `{field}` of {}",
            shown(&self.path),
            gib(size as f64),
            gib(limit as f64)
        );
        let warning = Diagnostic::new(Code::Doubtful, self.path.span.or(limit_at), message);
        warning.label(limit_at, "the limit").help(format!("raise `{field}`, or make the folder smaller"))
    }

    pub fn is_at(&self, path: &str) -> bool {
        names::path_steps(&self.path).eq(names::path_steps(path))
    }
}
