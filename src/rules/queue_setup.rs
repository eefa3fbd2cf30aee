use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{Language, PodSet, Queueing};

pub static RULE: Rule = Rule {
    name: "queue-setup",
    doc: "Kueue's default settings do not suit every workload. It leaves some kinds alone, which then start without \
        waiting. It also evicts a workload whose pods are not ready within 30 minutes, and a large model can take \
        longer to load.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", platform = "gke", image = "example.com/a:1"
  queue = "q", kind = "«PyTorchJob|JobSet»"
}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(kind) = set.kind else { return };
    let Some(queue) = set.running.and_then(|running| running.queue_of(Queueing::Kueue)) else { return };
    if let Some(framework) = kind.kueue_integration {
        let message =
            format!("Kueue 0.19 does not manage a {} by default, so it would start without waiting", kind.name);
        let help = format!("have \"{framework}\" added to `integrations.frameworks` in Kueue's configuration");
        found.push(Diagnostic::new(Code::ClusterSetup, queue.span, message).help(help));
    }
    if set.server.is_some_and(|server| server.health.is_some()) {
        let message = "Kueue 0.19 evicts pods that are not ready in 30 minutes, and these probes allow an hour to load";
        let help = "if the model loads that slowly, have `waitForPodsReady.timeout` raised in Kueue's configuration";
        found.push(Diagnostic::new(Code::ClusterSetup, queue.span, message).help(help));
    }
}
