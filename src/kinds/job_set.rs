//! JobSet: a Job for each slice of each role, which restart together.

use super::job;
use crate::base::text::{Text, text};
use crate::kube::{Marks, names};
use crate::plan::{Abilities, Derived, Group, Kind, Member, Paths, Rendezvous, Retries, Size, WorkloadObject};

pub static KIND: Kind = Kind {
    name: "JobSet",
    api_version: "jobset.x-k8s.io/v1alpha2",
    object: "JobSet",
    template: "kinds/job-set",
    can: Abilities {
        span_tpu_hosts: true,
        have_roles: true,
        order_roles: true,
        resume: true,
        retry: Retries::WholeJob,
        ..Abilities::PLAIN
    },
    rendezvous: Rendezvous {
        coordinator,
        slice: Some("metadata.annotations['jobset.sigs.k8s.io/job-index']"),
        describes_itself: true,
        ..Rendezvous::PLAIN
    },
    paths: Paths {
        pods: &["spec.replicatedJobs.*.template.spec.template"],
        size: Size::InHolder("template.spec.parallelism"),
        retries: Some(("spec.failurePolicy.maxRestarts", 0)),
        deadline: "spec.replicatedJobs.0.template.spec.activeDeadlineSeconds",
        keep: "spec.ttlSecondsAfterFinished",
        ..Paths::PLAIN
    },
    longest_suffix: |member| text!("-{}-{}-{}-xxxxx", member.role, member.copies - 1, member.nodes - 1),
    runs_as_jobs: true,
    derives,
    marks,
    ..Kind::PLAIN
};

fn coordinator(name: &str, member: Member<'_>) -> Text {
    match member.copies {
        1 => text!("{name}-{}-0-0.{name}", member.role),
        _ => text!("{name}-{}-$({})-0.{name}", member.role, Rendezvous::SLICE_VARIABLE),
    }
}

fn derives(object: WorkloadObject<'_>) -> Vec<Derived> {
    let name = &object.owner.name;
    let jobs = |group: &Group| {
        Derived::numbered(job::KIND.name, text!("{name}-{}", group.member(&KIND).role), group.hardware.shape.slices)
    };
    object.groups.iter().map(jobs).chain([Derived::one(names::SERVICE, name.clone())]).collect()
}

/// With roles, the template marks only the Jobs that need a domain of their own.
fn marks(object: WorkloadObject<'_>) -> Marks {
    let label = object.lead.exclusive_to.filter(|_| !object.has_roles());
    let annotation = label.map(|label| ("alpha.jobset.sigs.k8s.io/exclusive-topology".into(), label.into()));
    // KAI would wait for the pods of all steps, and the later ones are made only when the first have ended.
    let is_pipeline = object.groups.iter().any(|group| !group.after.is_empty());
    let is_under_kai = object.lead.pod.settings.scheduler.as_deref() == Some(names::KAI_SCHEDULER);
    let in_steps = (is_pipeline && is_under_kai).then(|| (names::KAI_GANG_ANNOTATION.into(), "1".into()));
    Marks { annotations: annotation.into_iter().chain(in_steps).collect(), ..Marks::default() }
}
