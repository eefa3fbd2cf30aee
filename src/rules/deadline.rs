use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::units::duration_text;
use crate::kube::names::GKE_FLEX_START_LABEL;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "deadline",
    doc: "A job that is estimated to take longer than its `timeout` is stopped before it ends. So is one that runs for \
        more than a week on flex-start nodes.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "h100", chips = 8, timeout = «1h|2d», image = "example.com/a:1"
  training { model = "llama-3.1-8b", zero = 3, sequence = 4096, tokens = 1e9 }
}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    const WEEK: u64 = 7 * 86_400;
    let Some((workload, group)) = set.planned else { return };
    if workload.running.timeout > Some(WEEK)
        && workload.running.resumes.is_none()
        && set.pod.accepted(GKE_FLEX_START_LABEL).next().is_some()
    {
        let warning = Diagnostic::new(
            Code::Doubtful,
            workload.running.timeout_at,
            "flex-start nodes are taken back after seven days, before this `timeout`",
        );
        found.push(warning.help("save checkpoints and set `resume = true`, or use other capacity"));
    }
    if group.trained.is_none() {
        return;
    }
    let Some(timeout) = workload.running.timeout.filter(|_| set.kind.is_some() || workload.running.resumes.is_none())
    else {
        return;
    };
    if let Some(seconds) =
        group.forecast().and_then(|forecast| forecast.seconds.ok()).filter(|&seconds| seconds > timeout as f64)
    {
        let needed = duration_text(((seconds / 3_600.0).ceil() as u64).saturating_mul(3_600));
        let message =
            format!("this run is estimated to take up to {needed}, and its `timeout` is {}", duration_text(timeout));
        found.push(
            Diagnostic::new(Code::Doubtful, workload.running.timeout_at, message)
                .help("raise `timeout`, or use more chips"),
        );
    }
}
