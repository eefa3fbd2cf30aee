//! The kinds of object that hold pods, a file for each. They follow the operators' source, which their schemas do not
//! show; docs/kinds.md names the files.

mod ascend_job;
mod bounds;
mod cron_job;
mod deployment;
mod job;
mod job_set;
mod kubeflow;
mod leader_worker_set;
mod mpi_job;
mod ms_job;
mod others;
mod pod;
mod pytorch_job;
mod ray_cluster;
mod ray_job;
mod ray_pods;
mod train_job;
mod volcano_job;

use crate::base::text::{Text, or_list};
use crate::base::value::Value;
use crate::plan::{Framework, Kind, Usage};

pub static ALL: &[&Kind] = &[
    &job::KIND,
    &pod::KIND,
    &job_set::KIND,
    &pytorch_job::KIND,
    &train_job::KIND,
    &volcano_job::KIND,
    &ms_job::KIND,
    &ascend_job::KIND,
    &ray_job::KIND,
    &mpi_job::KIND,
    &cron_job::KIND,
    &deployment::KIND,
    &leader_worker_set::KIND,
    &train_job::RUNTIME,
    &others::STATEFUL_SET,
    &others::DAEMON_SET,
    &others::REPLICA_SET,
    &others::RAY_CLUSTER,
    &others::RAY_SERVICE,
];

pub use others::UNKNOWN;

/// Those that a job's `kind` can name.
pub fn of_jobs() -> impl Iterator<Item = &'static Kind> {
    ALL.iter().copied().filter(|kind| kind.usage == Usage::Job)
}

/// The names of those that pass a test, in quotes.
pub fn names_where(test: impl Fn(&Kind) -> bool) -> String {
    or_list(of_jobs().filter(|kind| test(kind)).map(|kind| format!("\"{}\"", kind.name)))
}

pub fn of_object(object: &Value) -> Option<&'static Kind> {
    named(object.text_at("kind")?, object.text_at("apiVersion")?)
}

pub fn named(name: &str, version: &str) -> Option<&'static Kind> {
    let group = |version: &str| version.rsplit_once('/').map(|(group, _)| Text::new(group));
    ALL.iter().copied().find(|kind| kind.object == name && group(kind.api_version) == group(version))
}

/// The kind of a job that asks for nothing special.
pub fn plain() -> &'static Kind {
    &job::KIND
}

pub fn for_service(nodes: u64) -> &'static Kind {
    if nodes > 1 { &leader_worker_set::KIND } else { &deployment::KIND }
}

/// What decides the kind of a job that names none.
#[derive(Default)]
pub struct Wishes {
    /// It has roles or slices.
    pub is_composite: bool,
    /// It has several nodes, and may have to start again. A Job cannot do that as a whole.
    pub restarts_together: bool,
    pub has_schedule: bool,
    pub framework: Option<Framework>,
}

pub fn for_job(wishes: &Wishes) -> &'static Kind {
    if wishes.has_schedule {
        &cron_job::KIND
    } else if wishes.framework == Some(Framework::Mpi) {
        &mpi_job::KIND
    } else if wishes.framework == Some(Framework::Ray) {
        &ray_job::KIND
    } else if wishes.is_composite || wishes.restarts_together {
        &job_set::KIND
    } else {
        &job::KIND
    }
}
