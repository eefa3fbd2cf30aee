//! A job or a service, with all that is added to its pods merged in.

use std::ops::Deref;
use std::sync::Arc;

use super::fields::Exposure;
use super::{Batch, Group, Owner, Running};
use crate::base::snapshot::Snapshot;
use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::catalog::Cluster;
use crate::kube::names::{JOB_LABEL, RUN_LABEL};
use crate::kube::{Overrides, Pair, Patch};

#[derive(Debug)]
pub struct Workload {
    pub outline: Outline,
    /// Groups of one object stand next to each other.
    pub groups: Vec<Group>,
    /// Why placement chose its cluster.
    pub why_there: Option<String>,
}

/// What all groups of a workload share.
#[derive(Debug)]
pub struct Outline {
    pub name: Spanned<Text>,
    /// The name with the suffix of `--run`.
    pub object_name: Text,
    pub target: Target,
    /// The labels of its objects, with the user's on top.
    pub labels: Vec<Pair>,
    pub annotations: Overrides,
    pub running: Running,
    /// accelc adds what it knows to be needed, beside what the user says.
    pub adds: bool,
    /// The user's further objects.
    pub objects: Vec<Patch>,
    /// The rules whose findings the user has turned down, which the output records for `lint`.
    pub silenced: Vec<&'static str>,
    pub cluster: Option<Arc<Cluster>>,
    pub code: Option<Spanned<Arc<Snapshot>>>,
    pub submission: Option<Arc<Submission>>,
}

#[derive(Debug)]
pub enum Target {
    Kubernetes { namespace: Option<Text> },
    Slurm(Box<Batch>),
}

/// What `accelc run` adds to a workload.
#[derive(Debug)]
pub struct Submission {
    pub id: Text,
    /// They are appended to `args`.
    pub words: Vec<Text>,
}

impl Submission {
    pub fn run_name(&self, workload: &str) -> Text {
        text!("{workload}-{}", self.id)
    }
}

/// One object of a workload, with the groups whose pods it holds.
#[derive(Clone, Copy)]
pub struct WorkloadObject<'w> {
    pub outline: &'w Outline,
    pub owner: &'w Owner,
    pub groups: &'w [Group],
    /// The first of those groups. An object without roles has no other, and a job with roles ends when this one does.
    pub lead: &'w Group,
}

impl Outline {
    pub fn is_on_slurm(&self) -> bool {
        matches!(self.target, Target::Slurm(_))
    }

    /// Whether its files can be put at any path.
    pub fn binds_files(&self) -> bool {
        !matches!(&self.target, Target::Slurm(batch) if !batch.runtime.binds_files())
    }

    /// The labels by which `status`, `logs` and `cancel` find what `run` has made.
    pub fn labels_of_run(&self) -> Vec<Pair> {
        if self.submission.is_none() {
            return Vec::new();
        }
        let labels = [(JOB_LABEL, &self.name.value), (RUN_LABEL, &self.object_name)];
        labels.into_iter().map(|(key, value)| Pair::new(key, value.clone())).collect()
    }

    pub fn namespace(&self) -> Option<&Text> {
        match &self.target {
            Target::Kubernetes { namespace } => namespace.as_ref(),
            Target::Slurm(_) => None,
        }
    }
}

impl Workload {
    pub fn new(outline: Outline, groups: Vec<Group>) -> Self {
        Self { outline, groups, why_there: None }
    }

    /// The objects that hold its pods. On Slurm there are none.
    pub fn own_objects(&self) -> impl Iterator<Item = WorkloadObject<'_>> {
        self.groups.chunk_by(have_one_owner).filter_map(|groups| {
            let lead = groups.first()?;
            Some(WorkloadObject { outline: &self.outline, owner: lead.owner.as_ref()?, groups, lead })
        })
    }

    /// The object that has its name: its router, or else its only one.
    pub fn front(&self) -> Option<WorkloadObject<'_>> {
        self.own_objects().last()
    }

    pub fn patches(&self) -> impl Iterator<Item = &Patch> {
        self.groups.iter().flat_map(Group::patches)
    }

    pub fn is_patched(&self) -> bool {
        self.patches().next().is_some()
    }

    pub fn is_pipeline(&self) -> bool {
        self.groups.iter().any(|group| !group.after.is_empty())
    }
}

impl Deref for Workload {
    type Target = Outline;

    fn deref(&self) -> &Outline {
        &self.outline
    }
}

fn have_one_owner(one: &Group, other: &Group) -> bool {
    one.owner.as_ref().map(|owner| &owner.name) == other.owner.as_ref().map(|owner| &owner.name)
}

impl WorkloadObject<'_> {
    pub fn has_roles(&self) -> bool {
        self.lead.role.is_some()
    }

    /// The pods of all its groups, in one replica.
    pub fn pods(&self) -> u64 {
        self.groups.iter().map(|group| group.hardware.shape.pods()).sum()
    }

    /// The deadline, if that goes on the object rather than on its pods.
    pub fn deadline(&self) -> Option<u64> {
        let running = &self.outline.running;
        if running.is_timed_by(self.owner.kind) { running.timeout } else { None }
    }

    /// Whether a Service is emitted for it: one that serves, or a headless one through which its pods find each other.
    pub fn has_service(&self) -> bool {
        match &self.lead.server {
            Some(server) => server.exposure != Exposure::None,
            None => self.lead.pod.subdomain.is_some(),
        }
    }
}
