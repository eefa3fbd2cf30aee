use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::Variable;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "operator-variable",
    doc: "An operator sets the variables through which its pods find each other, and refuses or replaces yours.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", kind = "TrainJob", image = "example.com/a:1"«, env = { PET_NNODES = 2 }|» }"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some((kind, framework)) = set.kind.zip(set.framework) else { return };
    for Variable { name, .. } in set.pod.containers.iter().flat_map(|container| &container.env.0) {
        if name.span.is_written() && kind.injects(framework.value).any(|injected| injected == name.value) {
            let error = Diagnostic::new(
                Code::OwnedVariable,
                name.span,
                format!("`{}` is set by the {} operator", name.value, kind.name),
            );
            found.push(error.help("remove it: the operator would refuse or replace it"));
        }
    }
}
