use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{Hardware, Language, PodSet, Usage};

pub static RULE: Rule = Rule {
    name: "gang",
    doc: "The default scheduler places pods one by one. Two jobs of several nodes can each get some, and then hold \
        those chips while they wait for the rest.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", platform = "gke", nodes = 2«|, queue = "q"», image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Hardware { chip, shape, request, .. }) = set.hardware else { return };
    let Some(kind) = set.kind else { return };
    let is_queued = set.running.is_some_and(|running| running.queue.is_some());
    let is_admitted_whole = is_queued || set.pod.settings.scheduler.is_some();
    // A slice belongs to one job anyway.
    if shape.nodes == 1 || is_admitted_whole || chip.is_cpu() || chip.torus.is_some() || kind.usage != Usage::Job {
        return;
    }
    let message =
        format!("these {} pods are placed one by one, so some can hold their chips while the others wait", shape.nodes);
    found.push(
        Diagnostic::new(Code::ClusterSetup, request.size(), message)
            .help("if others use these nodes too, set a `queue`, or the `scheduler_name` of a gang scheduler"),
    );
}
