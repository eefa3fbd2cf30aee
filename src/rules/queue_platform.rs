use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::or_list;
use crate::catalog::Platform;
use crate::plan::{Language, PodSet, Queueing};

pub static RULE: Rule = Rule {
    name: "queue-platform",
    doc: "Kueue picks a flavor by plain node labels. It cannot pick one for pods that accept the labels of any \
        platform.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "h100", queue = "research"«|, platform = "gke"», image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(queue) = set.running.and_then(|running| running.queue_of(Queueing::Kueue)) else { return };
    if set.pod.terms.len() > 1 && set.hardware.is_some_and(|hardware| hardware.platform.is_none()) {
        let message = "these pods accept the node labels of any platform, and Kueue cannot pick a flavor from that";
        let help = format!("set `platform` to {}", or_list(Platform::all().map(|platform| format!("\"{platform}\""))));
        found.push(Diagnostic::new(Code::QueueNeedsPlatform, queue.span, message).help(help));
    }
}
