//! Volcano's Job: a task for each role.

use super::bounds;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::text;
use crate::base::value::Value;
use crate::kube::names;
use crate::plan::{Abilities, Derived, Group, Kind, Paths, Rendezvous, Retries, Size, WorkloadObject};

pub static KIND: Kind = Kind {
    name: "VolcanoJob",
    api_version: "batch.volcano.sh/v1alpha1",
    object: "Job",
    template: "kinds/volcano-job",
    default_role: "worker",
    uses_volcano: true,
    can: Abilities { have_roles: true, time_out: false, retry: Retries::WholeJob, ..Abilities::PLAIN },
    rendezvous: Rendezvous {
        coordinator: |name, member| text!("{name}-{}-0.{name}", member.role),
        rank: "metadata.annotations['volcano.sh/task-index']",
        gets_rank_table: true,
        ..Rendezvous::PLAIN
    },
    paths: Paths {
        pods: &["spec.tasks.*.template"],
        size: Size::InHolder("replicas"),
        retries: Some(("spec.maxRetry", 1)),
        queue: "spec.queue",
        keep: "spec.ttlSecondsAfterFinished",
        ..Paths::PLAIN
    },
    longest_suffix: |member| text!("-{}-{}", member.role, member.nodes - 1),
    derives,
    ending: |job| match job.at("status.state.phase").text()? {
        "Completed" => Some(true),
        "Failed" | "Aborted" | "Terminated" => Some(false),
        _ => None,
    },
    refusals,
    added_volumes: &["-svc", "-ssh"],
    ..Kind::PLAIN
};

fn derives(object: WorkloadObject<'_>) -> Vec<Derived> {
    let name = &object.owner.name;
    let pods = |group: &Group| {
        Derived::numbered(names::POD, text!("{name}-{}", group.member(&KIND).role), group.hardware.shape.nodes)
    };
    let of_plugin = [Derived::one(names::SERVICE, name.clone()), Derived::one(names::CONFIG_MAP, text!("{name}-svc"))];
    object.groups.iter().map(pods).chain(of_plugin).collect()
}

/// After its webhook, in pkg/webhooks/admission/jobs/validate/admit_job.go.
fn refusals(object: &Value) -> Vec<Diagnostic> {
    let tasks = object.items_at("spec.tasks");
    let replicas = |task: &Value| task.get("replicas")?.as_amount();
    let of_tasks = tasks.iter().filter_map(|task| bounds::above(task, "minAvailable", replicas(task)?, "`replicas`"));
    let all = tasks.iter().try_fold(0, |sum: u64, task| sum.checked_add(replicas(task)?));
    let of_job = object.get("spec").and_then(|spec| bounds::above(spec, "minAvailable", all?, "the number of pods"));
    of_tasks.chain(of_job).collect()
}
