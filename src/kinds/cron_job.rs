//! Kubernetes' own CronJob, which makes a Job at each of its times.

use super::job;
use crate::base::data::map;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::text;
use crate::base::value::Value;
use crate::kube::names::SERVICE_LABEL;
use crate::kube::schedule;
use crate::plan::{Abilities, Kind, Paths, PeerService, PodSet, Rendezvous, Size};

pub static KIND: Kind = Kind {
    name: "CronJob",
    api_version: "batch/v1",
    object: "CronJob",
    template: "kinds/cron-job",
    inner_template: Some(job::SPEC_TEMPLATE),
    can: Abilities { keep_schedule: true, ..job::CAN },
    rendezvous: Rendezvous {
        coordinator: |name, _| text!("$({})-0.{name}", Rendezvous::RUN_VARIABLE),
        run: Some("metadata.labels['batch.kubernetes.io/job-name']"),
        service: PeerService::Accelc,
        describes_itself: true,
        ..Rendezvous::PLAIN
    },
    paths: Paths {
        pods: &["spec.jobTemplate.spec.template"],
        size: Size::InObject("spec.jobTemplate.spec.parallelism"),
        indexed: Some(("spec.jobTemplate.spec.completionMode", "Indexed")),
        independent: "spec.jobTemplate.spec.backoffLimitPerIndex",
        retries: Some(("spec.jobTemplate.spec.backoffLimit", 0)),
        deadline: "spec.jobTemplate.spec.activeDeadlineSeconds",
        keep: "spec.jobTemplate.spec.ttlSecondsAfterFinished",
        ..Paths::PLAIN
    },
    runs_as_jobs: true,
    // Each Job's name ends in its time, for which Kubernetes keeps ten digits.
    longest_suffix: |member| text!("-tttttttttt{}", (Kind::PLAIN.longest_suffix)(member)),
    confine: |pod, name, label| job::confine(pod, map! { SERVICE_LABEL => name }, label),
    marks: job::marks,
    audit,
    ..Kind::PLAIN
};

fn audit(set: &PodSet<'_>) -> Vec<Diagnostic> {
    let Some(spec) = set.written.as_ref().and_then(|written| written.object.get("spec")) else { return Vec::new() };
    let mut found = Vec::new();
    if let Some(times) = spec.get("schedule").and_then(Value::spanned_text)
        && !set.is_open(&times)
        && !times.starts_with("@every")
    {
        found.extend(schedule::check_times(&times).err());
    }
    if let Some(zone) = spec.get("timeZone").and_then(Value::spanned_text)
        && !set.is_open(&zone)
    {
        found.extend(schedule::check_zone(&zone).err());
    }
    if set.chips.is_some() && spec.get("concurrencyPolicy").is_none() {
        let note = Diagnostic::new(
            Code::Habit,
            set.origin,
            "a run that is late or waits for chips does not keep the next from starting",
        );
        found.push(note.help("set `concurrencyPolicy: Forbid`"));
    }
    found
}
