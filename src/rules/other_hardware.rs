use super::slice::OnSlice;
use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::Relation;
use crate::plan::{Hardware, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "other-hardware",
    doc: "A selector of your own wins over accelc's. If it names another chip or another slice than the hardware \
        fields do, every check was made for hardware that the pod will not get.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "«h100|l4»", image = "example.com/a:1"
  node_selector = { "cloud.google.com/gke-accelerator" = "nvidia-l4" }
}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Hardware { chip, shape, request, .. }) = set.hardware else { return };
    let terms = set.pod.terms.iter().flatten().filter(|rule| rule.relation == Relation::In && rule.values.len() == 1);
    let of_terms = terms.filter(|rule| rule.key.span.is_written()).map(|rule| (&rule.key, &rule.values[0]));
    for (key, value) in set.own_selectors().map(|pair| (&pair.key, &pair.value)).chain(of_terms) {
        if chip.label_values(key).any(|own| *own == value.value) {
            continue;
        }
        let chips = around.catalog.chips(around.module);
        let mut named = chips.iter().filter(|other| other.label_values(key).any(|theirs| *theirs == value.value));
        if chip.is_cpu() || named.clone().any(|other| other.is_a(chip) || chip.is_a(other)) {
            continue;
        }
        let Some(other) = named.next() else { continue };
        let message =
            format!("this selects the nodes of {}, and the workload was checked for {}", other.name, chip.name);
        let warning = Diagnostic::new(Code::Doubtful, value.span, message).label(request.accelerator, "the chip");
        found.push(warning.help("name the chip in `accelerator`, and remove this label"));
    }
    // A slice of several hosts with the wrong number of pods has a rule of its own.
    if let Some(slice) = OnSlice::in_doubt(set)
        && slice.shape().is_some_and(|other| other.nodes == 1 && other.topology != shape.topology)
    {
        let message = format!("this selects a {} slice, and the workload was made for another", slice.label.value);
        found.push(
            Diagnostic::new(Code::Doubtful, slice.label.span, message)
                .help("give the shape in `topology`, and remove this label"),
        );
    }
}
