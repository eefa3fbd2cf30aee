use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::and_list;
use crate::plan::{Language, PodSet, Queueing};

pub static RULE: Rule = Rule {
    name: "queue-setup",
    doc: "Kueue's default settings do not suit every workload. It leaves some kinds alone, which then start without \
        waiting. It also evicts a workload whose pods are not ready within 30 minutes, and a large model can take \
        longer to load, as can the early steps of a pipeline. And it admits no claim of a device class that it has \
          no name for.",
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
    if set.is_step && set.role == Some(0) {
        let message = "Kueue 0.19 evicts a pipeline whose last step has not started in 30 minutes, and starts it anew";
        let help = "if the earlier steps take longer, have `waitForPodsReady.timeout` raised in Kueue's configuration";
        found.push(Diagnostic::new(Code::ClusterSetup, queue.span, message).help(help));
    }
    if !set.pod.claims.is_empty() {
        let classes = and_list(set.pod.claims.iter().map(|claim| &claim.class));
        let message = format!("Kueue admits no pod that claims {classes} unless its configuration maps that class");
        let help = "have each added to `resources.deviceClassMappings` under its own name, which `infra` covers";
        found.push(Diagnostic::new(Code::ClusterSetup, queue.span, message).help(help));
    }
    if set.server.is_some_and(|server| server.health.is_some()) {
        let message = "Kueue 0.19 evicts pods that are not ready in 30 minutes, and these probes allow an hour to load";
        let help = "if the model loads that slowly, have `waitForPodsReady.timeout` raised in Kueue's configuration";
        found.push(Diagnostic::new(Code::ClusterSetup, queue.span, message).help(help));
    }
}
