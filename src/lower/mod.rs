//! From a checked workload to objects: merges what the vendor, the kind, the launcher and the user each add to a pod.

mod container;
mod files;
pub mod infra;
mod launcher;
mod objects;
mod pod;
mod slurm;
mod variables;
mod vllm;
mod volumes;

use crate::base::data::Data;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::plan::Workload;

pub use objects::reserved_names;

/// What a template is given, and what is merged into its output.
#[derive(Debug, Clone)]
pub struct Fragment {
    pub template: Text,
    /// A map.
    pub fields: Data,
    /// Lists of fragments that are rendered first, and become further fields.
    pub parts: Vec<(&'static str, Vec<Fragment>)>,
    pub patch: Option<Spanned<Data>>,
}

impl Fragment {
    pub fn new(template: impl Into<Text>, fields: Data) -> Self {
        Self { template: template.into(), fields, parts: Vec::new(), patch: None }
    }
}

/// One document of the output.
#[derive(Debug)]
pub struct Object {
    /// Its resource and name, which no other object of its namespace may share.
    pub identity: (&'static str, Text),
    pub fragment: Fragment,
}

pub enum Lowered {
    Manifest(Vec<Object>),
    Script(Fragment),
}

/// Also gives the warnings that depend on all that was merged.
pub fn lower(workload: &Workload) -> (Lowered, Vec<Diagnostic>) {
    let mut found = Vec::new();
    let lowered = match &workload.batch {
        Some(batch) => Lowered::Script(slurm::script(workload, batch, &mut found)),
        None => Lowered::Manifest(objects::of_workload(workload, &mut found)),
    };
    (lowered, found)
}
