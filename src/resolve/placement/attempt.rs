//! A workload as it would be in some pools of one cluster.

use std::sync::Arc;

use crate::base::diagnostic::{Caught, Code, Diagnostic};
use crate::catalog::{Cluster, Pool};
use crate::plan::Workload;
use crate::resolve::assignment::Assignment;

pub struct Attempt<'t> {
    pub cluster: &'t Arc<Cluster>,
    pub assignments: Vec<Option<Assignment<'t>>>,
    pub preference: Preference,
    pub workload: Option<Workload>,
    pub caught: Caught,
}

/// How much the user likes a place. Less is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Preference {
    /// Services and roles go to Slurm only where no Kubernetes cluster takes them, since Slurm can do less for them.
    pub is_last_resort: bool,
    /// Its position in each role's `accelerator`, and in `regions`.
    pub accelerators: Vec<usize>,
    pub region: usize,
}

impl<'t> Attempt<'t> {
    pub fn has_passed(&self) -> bool {
        self.workload.is_some() && self.caught.is_sound()
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.caught.found.iter().filter(|diagnostic| diagnostic.is_error())
    }

    /// Whether the workload's own selector leads away from its pool, or that pool shares its chips with others.
    pub fn is_outside(&self) -> bool {
        self.caught.found.iter().any(|diagnostic| diagnostic.code == Code::OutsidePool)
    }

    pub fn pools(&self) -> impl Iterator<Item = &'t Arc<Pool>> {
        self.assignments.iter().flatten().filter_map(|assignment| assignment.pool)
    }

    /// "eu/gpu", or with roles "eu/gpu+cpu".
    pub fn place(&self) -> String {
        format!("{}/{}", self.cluster.name, self.pools().map(|pool| pool.name.as_str()).collect::<Vec<_>>().join("+"))
    }

    /// Its place, and its first error.
    pub fn lack(&self) -> String {
        let message = self.errors().next().map_or("", |error| &error.message);
        let without_pool = self.pools().find_map(|pool| message.strip_prefix(&format!("pool `{}` ", pool.name)));
        format!("{}: {}", self.place(), without_pool.unwrap_or(message))
    }
}
