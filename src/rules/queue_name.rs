use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::plan::{Language, PodSet, Running};

pub static RULE: Rule = Rule {
    name: "queue-name",
    doc: "Where a cluster declares queues, a workload's queue must be one of them, and in the workload's namespace. On \
        Slurm it must be its pool's partition.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
cluster "c" { platform = "generic", pool "p" { accelerator = "l4" }, queue "research" {} }
job "a" { accelerator = "l4", queue = "«reserch|research»", image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(name) = set.running.and_then(Running::declared_queue) else { return };
    let Some(cluster) = set.cluster else { return };
    if cluster.queues.is_empty() {
        if let Some(partition) = set.pool().and_then(|pool| pool.partition.as_ref())
            && *partition != name.value
        {
            let message = format!("this pool is in partition `{partition}`, not {}", shown(name));
            found.push(Diagnostic::new(Code::Queue, name.span, message).suggest_string(name, [partition.as_str()]));
        }
        return;
    }
    let Some(queue) = cluster.queue(name) else {
        let error =
            Diagnostic::new(Code::Queue, name.span, format!("cluster `{}` has no queue {}", cluster.name, shown(name)));
        return found.push(error.suggest_string(name, cluster.queues.iter().map(|queue| queue.name.as_str())));
    };
    let theirs = queue.namespace.as_deref().unwrap_or("default");
    if let Some(own) = set.namespace.as_ref().filter(|own| *own != theirs) {
        let message = format!("queue `{}` is in namespace `{theirs}`, and this workload in `{own}`", queue.name);
        let error = Diagnostic::new(Code::Queue, name.span, message).label(queue.span, "the queue");
        found.push(error.help(format!("set `namespace = \"{theirs}\"`")));
    }
}
