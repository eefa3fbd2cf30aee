use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "missing-part",
    doc: "Kubernetes refuses a pod without containers, a container without an image, and a Deployment or one of its \
        relatives without a selector.",
    examples: &[(Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec: {containers: [{name: a«|, image: example.com/a:1»}]}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(written) = set.yaml() else { return };
    for (key, owner, span) in written.missing_parts() {
        let error = Diagnostic::new(Code::MissingField, span, format!("this {owner} has no `{key}`"));
        found.push(error.help("add it; if this file is a patch, list it in its kustomization"));
    }
}
