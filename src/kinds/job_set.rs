//! JobSet: a Job for each slice of each role, which restart together.

use super::{bounds, job};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, shown, text};
use crate::base::value::Value;
use crate::kube::names::{LONGEST_LABEL, has_placeholder};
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
    refusals,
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

/// After its webhook, in pkg/webhooks/jobset_webhook.go.
fn refusals(object: &Value) -> Vec<Diagnostic> {
    let jobs = object.items_at("spec.replicatedJobs");
    let names: Vec<&str> = jobs.iter().filter_map(|job| job.text_at("name")).map(Text::as_str).collect();
    let rules = object.items_at("spec.failurePolicy.rules").iter().chain(object.at("spec.successPolicy"));
    let targets = rules.flat_map(|rule| rule.items_at("targetReplicatedJobs"));
    let earlier = jobs.iter().flat_map(|job| job.items_at("dependsOn")).filter_map(|other| other.get("name"));
    let mut found = Vec::new();
    for name in
        targets.chain(earlier).chain(object.at("spec.coordinator.replicatedJob")).filter_map(Value::spanned_text)
    {
        if !names.contains(&name.as_str()) && !has_placeholder(&name) && !names.iter().any(|own| has_placeholder(own)) {
            let error =
                Diagnostic::new(Code::UnknownName, name.span, format!("this JobSet has no job {}", shown(&name)));
            found.push(error.suggest_name(&name, names.iter().copied()));
        }
    }
    found.extend(long_coordinator(object));
    found.extend(absent_coordinator(object));
    found
}

fn absent_coordinator(object: &Value) -> Option<Diagnostic> {
    let coordinator = object.at("spec.coordinator")?;
    let name = coordinator.text_at("replicatedJob")?;
    let job = object.items_at("spec.replicatedJobs").iter().find(|job| job.text_at("name") == Some(name))?;
    let above = |field, count: Option<u64>, what| bounds::above(coordinator, field, count?.checked_sub(1)?, what);
    above("jobIndex", bounds::count_or(job, "replicas", 1), "the index of the last Job")
        .or_else(|| above("podIndex", job.at("template.spec.completions")?.as_amount(), "the index of the last pod"))
}

fn long_coordinator(object: &Value) -> Option<Diagnostic> {
    let name = object.at("metadata.name")?.spanned_text()?;
    let coordinator = object.at("spec.coordinator")?;
    let subdomain = object.text_at("spec.network.subdomain").unwrap_or(&name);
    let [job, pod] = ["jobIndex", "podIndex"].map(|key| coordinator.get(key).and_then(Value::as_amount).unwrap_or(0));
    let address = format!("{}-{}-{job}-{pod}.{subdomain}", name.value, coordinator.text_at("replicatedJob")?);
    if address.len() <= LONGEST_LABEL || names::may_be_filled_in(&address) {
        return None;
    }
    let message = format!(
        "its pods get the label `{address}`, which has {} characters and may have {LONGEST_LABEL}",
        address.len()
    );
    Some(Diagnostic::new(Code::NameTooLong, name.span, message).help("shorten the names"))
}
