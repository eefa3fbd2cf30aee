use super::{Check, Findings, Object, Rule, Surroundings};
use crate::base::source::Span;
use crate::kube::schema::Fault;
use crate::plan::Language;

pub static RULE: Rule = Rule {
    name: "retyped-text",
    doc: "Kubernetes reads YAML 1.1, in which an unquoted `yes` is a boolean and `1020` a number. It refuses those \
        where it takes only a string. Beside a kustomization, what kustomize would put in quotes is a warning.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Object(check),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      env: [{name: DEBUG, value: «yes|"yes"»}]"#;

fn check(object: &Object<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    for misfit in object.misfits.iter().filter(|misfit| misfit.fault == Fault::Retyped) {
        let error = misfit.finding.clone();
        if around.objects.are_kustomized && error.span.is_some_and(|span| is_quoted_by_kustomize(span, object, around))
        {
            found.push(error.into_warning().help("put it in quotes; kustomize does that, and `kubectl -f` does not"));
        } else {
            found.push(error);
        }
    }
}

/// kustomize reads YAML 1.2, whose only booleans are true and false, and makes text of an object's own annotations.
fn is_quoted_by_kustomize(span: Span, object: &Object<'_>, around: &Surroundings<'_, '_>) -> bool {
    let annotations = object.value.at("metadata.annotations");
    let word = around.sources().text(span).to_lowercase();
    ["y", "yes", "on", "n", "no", "off"].contains(&word.as_str())
        || annotations.is_some_and(|all| all.entries().any(|(_, entry)| entry.value.span == span))
}
