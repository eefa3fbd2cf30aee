use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{Hardware, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "unselected-chip",
    doc: "No node label is known for some new chips, so a pod may get any chip of the same vendor.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "trainium3", image = "example.com/a:1"«|, node_selector = { pool = "trn3" }» }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Hardware { chip, request, pool, .. }) = set.hardware else { return };
    let is_selected = !chip.node_labels.is_empty() || !set.pod.node_selector.is_empty() || pool.is_some();
    if !is_selected && chip.is_unconfirmed("node_labels") {
        let message = format!("no label is known that tells {} from other chips of `{}`", chip.name, chip.resource);
        found.push(
            Diagnostic::new(Code::Doubtful, request.accelerator, message).help("select its nodes with `node_selector`"),
        );
    }
}
