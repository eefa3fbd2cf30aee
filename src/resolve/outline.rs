//! What all groups of a workload share, and the object that holds their pods.

use std::sync::Arc;

use super::checker::Checker;
use super::part::Part;
use super::{buckets, code, keys, kind, objects, patch, pod, running, slurm};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::catalog::Cluster;
use crate::kube::names::{self, check_label_value};
use crate::lang::schema::{INT32, Record};
use crate::plan::{Kind, Outline, Owner, Queueing, Running, Target, fields};

/// `whole` has the fields of the workload itself. On Slurm there is no object.
pub fn read(
    checker: &Checker<'_, '_>,
    whole: &Record,
    parts: &[Part<'_>],
    namespace: Option<&Text>,
    cluster: Option<&Arc<Cluster>>,
) -> Option<(Outline, Option<Owner>)> {
    let report = checker.report();
    let first = parts.first()?;
    let object_name = object_name(checker, whole, first);
    let kind = kind::choose(whole, first);
    let adds = whole.value(fields::ADDITIONS).unwrap_or(true) || first.is_on_slurm();
    let running = Running {
        states_retries: adds || whole.may_have(fields::RETRIES),
        queueing: queueing(first, kind),
        queue: queue(checker, whole, first),
        retries: whole.value(fields::RETRIES).unwrap_or(0),
        timeout: whole.value(fields::TIMEOUT).filter(|_| first.is_on_slurm() || !keys::is_service(whole)),
        timeout_at: whole.at(fields::TIMEOUT),
        resumes: whole.span_if_on(fields::RESUME),
        schedule: running::schedule(whole, report),
        array: running::array(whole, report),
        keep: whole.value(fields::KEEP),
    };
    check_durations(whole, report);

    let mut owner = None;
    let target = match cluster.filter(|cluster| cluster.is_slurm()) {
        Some(cluster) => Target::Slurm(Box::new(slurm::batch(&object_name, &running, parts, cluster, report)?)),
        None => {
            owner = Some(Owner {
                kind,
                name: object_name.clone(),
                patch: patch::of_object(whole, kind, report),
                service_patch: patch::of_service(whole, report),
            });
            Target::Kubernetes { namespace: namespace.cloned() }
        }
    };
    let mut outline = Outline {
        adds,
        name: whole.name.clone(),
        object_name,
        target,
        labels: pod::labels(adds.then_some(&whole.name), whole, report),
        annotations: pod::annotations(whole, report),
        running,
        objects: objects::read(whole, report).into_iter().chain(buckets::objects(parts, namespace, report)).collect(),
        silenced: Vec::new(),
        cluster: cluster.cloned(),
        code: code::read(checker, whole),
        submission: checker.flags.submission.clone(),
    };
    for label in outline.labels_of_run() {
        label.put_in(&mut outline.labels);
    }
    Some((outline, owner))
}

fn object_name(checker: &Checker<'_, '_>, whole: &Record, first: &Part<'_>) -> Text {
    // A CronJob is changed in place. Under a new name, the old one would go on running beside it.
    let is_one_run = first.is_on_slurm() || (!keys::is_service(whole) && !whole.may_have(fields::SCHEDULE));
    match &checker.flags.run {
        Some(run) if is_one_run => text!("{}-{run}", whole.name.value),
        _ => whole.name.value.clone(),
    }
}

fn queueing(first: &Part<'_>, kind: &Kind) -> Queueing {
    if first.is_on_slurm() {
        Queueing::Slurm
    } else if kind.uses_volcano {
        Queueing::Volcano
    } else if first.record.value(fields::SCHEDULER_NAME).is_some_and(|name| name == names::KAI_SCHEDULER) {
        Queueing::Kai
    } else {
        Queueing::Kueue
    }
}

fn queue(checker: &Checker<'_, '_>, whole: &Record, first: &Part<'_>) -> Option<Spanned<Text>> {
    let queue = whole.get(fields::QUEUE)?;
    if !first.may_be_on_slurm(checker) {
        checker.report().ok(check_label_value(&queue, queue.span))?;
    }
    Some(queue)
}

fn check_durations(whole: &Record, report: &Reporter) {
    if let Some(zero) = whole.get(fields::TIMEOUT).filter(|timeout| timeout.value == 0) {
        let error = Diagnostic::new(Code::InvalidValue, zero.span, "`timeout` cannot be zero");
        report.push(error.help("leave it out for no deadline"));
    }
    for field in [fields::TIMEOUT, fields::KEEP, fields::GRACE] {
        if let Some(long) = whole.get(field).filter(|seconds| seconds.value > INT32) {
            let message = "this is longer than the 68 years that Kubernetes can count";
            report.push(Diagnostic::new(Code::InvalidValue, long.span, message).help("leave it out for no limit"));
        }
    }
}
