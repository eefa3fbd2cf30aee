use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::units::duration_text;
use crate::kube::names::GKE_FLEX_START_LABEL;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "deadline",
    doc: "A job that is estimated to take longer than its `timeout` is stopped before it ends. So is one that runs for \
        more than a week on flex-start nodes.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "h100", chips = 8, timeout = «1h|2d», image = "example.com/a:1"
  training { model = "llama-3.1-8b", zero = 3, sequence = 4096, tokens = 1e9 }
}"#;

const WEEK: u64 = 7 * 86_400;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(running) = set.running else { return };
    let Some(timeout) = running.timeout else { return };
    if timeout > WEEK && running.resumes.is_none() && set.pod.accepted(GKE_FLEX_START_LABEL).next().is_some() {
        let message = "flex-start nodes are taken back after seven days, before this `timeout`";
        let warning = Diagnostic::new(Code::Doubtful, running.timeout_at, message);
        found.push(warning.help("save checkpoints and set `resume = true`, or use other capacity"));
    }
    // On Slurm a job that resumes goes on after its time limit.
    if set.trained.is_none() || (set.kind.is_none() && running.resumes.is_some()) {
        return;
    }
    if let Some(seconds) = set.work().and_then(|work| work.forecast()?.seconds.ok())
        && seconds > timeout as f64
    {
        let needed = duration_text(((seconds / 3_600.0).ceil() as u64).saturating_mul(3_600));
        let message =
            format!("this run is estimated to take up to {needed}, and its `timeout` is {}", duration_text(timeout));
        let warning = Diagnostic::new(Code::Doubtful, running.timeout_at, message);
        found.push(warning.help("raise `timeout`, or use more chips"));
    }
}
