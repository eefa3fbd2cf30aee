use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::count;
use crate::base::value::Value;
use crate::plan::{Language, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "spare-chips-for-rollout",
    doc: "By default a Deployment starts a new pod before it stops an old one. Without spare chips the rollout then \
        waits for ever.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:«|
  strategy: {type: Recreate}»
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: a, image: example.com/a:1, resources: {limits: {nvidia.com/gpu: 1}}}]}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(PodTemplate { object, kind, .. }) = set.whole_template() else { return };
    let Some(chips) = set.asked() else { return };
    let strategy = object.at(kind.paths.strategy).filter(|strategy| {
        strategy.get("rollingUpdate").is_some() || strategy.text_at("type").is_some_and(|way| way == "Recreate")
    });
    // A quarter of the replicas may be missing, rounded down.
    let replicas = object.at("spec.replicas").and_then(Value::as_amount).unwrap_or(1);
    if !kind.paths.strategy.is_empty() && strategy.is_none() && (1..4).contains(&replicas) {
        let note = Diagnostic::new(
            Code::Habit,
            set.origin,
            format!(
                "a rollout needs {} to spare, since the new pod starts before the old one stops",
                count(chips.value, "chip")
            ),
        );
        found.push(
            note.help("without them, set `strategy: {type: Recreate}`, or `maxSurge: 0` and `maxUnavailable: 1`"),
        );
    }
}
