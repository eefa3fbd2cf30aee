//! Holds a workload against the queues that its cluster declares.

use super::assemble::Resolved;
use super::sizes::pod_size;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::text::shown;
use crate::catalog::{Pool, Queue};
use crate::lang::schema::Record;
use crate::plan::{Workload, fields};

/// In a cluster that declares queues, holds the workload's against their names, namespaces and quotas.
pub fn check(workload: &Workload, whole: &Record, parts: &[Resolved<'_>], report: &Reporter) {
    let Some((name, cluster)) = whole.get(fields::QUEUE).zip(parts[0].cluster) else { return };
    let error = |message: String| Diagnostic::new(Code::Queue, name.span, message);
    let pools = || parts.iter().filter_map(|part| part.assignment?.pool);
    if let Some(partition) = pools()
        .find_map(|pool| pool.partition.as_ref())
        .filter(|partition| **partition != name.value && cluster.queues.is_empty())
    {
        return report.push(
            error(format!("this pool is in partition `{partition}`, not {}", shown(&name)))
                .suggest_string(&name, [partition.as_str()]),
        );
    }
    let Some(queue) = cluster.queues.iter().find(|queue| queue.name == name.value) else {
        let unknown = error(format!("cluster `{}` has no queue {}", cluster.name, shown(&name)));
        return cluster.queues.first().into_iter().for_each(|_| {
            report.push(unknown.clone().suggest_string(&name, cluster.queues.iter().map(|queue| queue.name.as_str())))
        });
    };
    if let Some((own, theirs)) = workload
        .namespace
        .as_deref()
        .zip(Some(queue.namespace.as_deref().unwrap_or("default")))
        .filter(|(own, theirs)| own != theirs)
    {
        let mismatch =
            error(format!("queue `{}` is in namespace `{theirs}`, and this workload in `{own}`", queue.name));
        report.push(mismatch.label(queue.span, "the queue").help(format!("set `namespace = \"{theirs}\"`")));
    }
    for pool in pools() {
        report.check(check_quota(workload, queue, pool).map_err(|message| {
            error(message)
                .label(queue.span, "the queue")
                .help("Kueue would never admit it: ask for less, or raise the quota")
        }));
    }
}

fn check_quota(workload: &Workload, queue: &Queue, pool: &Pool) -> Result<(), String> {
    let here = workload
        .groups
        .iter()
        .filter(|group| group.hardware.pool.as_ref() == Some(&pool.name) && group.hardware.share.is_none());
    let each = |group: &crate::plan::Group| {
        if pool.chip.is_cpu() {
            pod_size(workload, group).0.div_ceil(1000)
        } else {
            group.hardware.shape.chips_per_node
        }
    };
    let needs = here.map(|group| each(group).saturating_mul(group.hardware.shape.pods())).fold(0, u64::saturating_add);
    match queue.quota_of(pool).filter(|&quota| quota < needs) {
        Some(quota) => Err(format!(
            "queue `{}` has a quota of {quota} in pool `{}`, and this needs {needs}",
            queue.name, pool.name
        )),
        None => Ok(()),
    }
}
