use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Change, Code, Diagnostic};
use crate::base::text::{Text, shown};
use crate::base::value::Value;
use crate::kube::Pair;
use crate::kube::names::{LONGEST_LABEL, has_placeholder};
use crate::plan::{Framework, Language, Member, PodSet, PodTemplate, Usage};

pub static RULE: Rule = Rule {
    name: "refused-object",
    doc: "Kubernetes or the operator refuses an object whose name is too long for the names that are made from it, \
        whose selector misses its own pods, or whose pods restart in a way that the kind does not allow.",
    examples: &[(Language::Yaml, IN_YAML)],
    lenient_in: Some(Language::Yaml),
    check,
};

const IN_YAML: &str = r#"
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec: {template: {spec: {«|restartPolicy: Never, »containers: [{name: a, image: example.com/a:1}]}}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(written @ PodTemplate { object, kind, spec, .. }) = set.yaml() else { return };
    found.extend(long_name(set, written));
    // An operator's own Jobs get a policy from it.
    if kind.paths.indexed.is_some() && spec.text_at("restartPolicy").is_none_or(|policy| policy == "Always") {
        let place = spec.get("restartPolicy").map_or(set.origin, |policy| policy.span);
        let error = Diagnostic::new(
            Code::InvalidValue,
            place,
            "the pods of a Job must have the `restartPolicy` Never or OnFailure",
        );
        found.push(
            error
                .help("write `restartPolicy: Never`")
                .safe_fix(spec.get("restartPolicy").is_none().then(|| Change::insert(spec, "restartPolicy", "Never"))),
        );
    }
    let selector = object.at(kind.paths.selector).filter(|_| !kind.paths.selector.is_empty());
    for wanted in selector.into_iter().flat_map(Value::entries).filter_map(Pair::of) {
        if Pair::find(&set.pod.labels, &wanted.key).is_none_or(|label| label.value.value != wanted.value.value) {
            let message =
                format!("the selector asks for {}={}, which its own pods lack", wanted.key.value, wanted.value.value);
            found
                .push(Diagnostic::new(Code::Selector, wanted.value.span, message).help("give the template that label"));
        }
    }
    for container in set.pod.all_containers() {
        for name in container.claims.iter().filter(|name| set.pod.claims.iter().all(|claim| claim.name != **name)) {
            let error = Diagnostic::new(
                Code::UnknownName,
                container.name.span,
                format!("this container uses the claim {}, which its pod does not have", shown(name)),
            );
            found.push(error.help("add it to the pod's `resourceClaims`"));
        }
    }
}

fn long_name(set: &PodSet<'_>, written: &PodTemplate<'_>) -> Option<Diagnostic> {
    let kind = written.kind;
    let name = written.object.text_at("metadata.name").filter(|name| !has_placeholder(name) && !kind.is_bare())?;
    if !matches!(kind.usage, Usage::Job) && kind.rendezvous.leader_label.is_none() {
        return None;
    }
    let role = written.holder.text_at("name").map_or(kind.default_role, Text::as_str);
    let copies = written.holder.get("replicas").and_then(Value::as_amount).unwrap_or(1).max(1);
    let suffix =
        (kind.longest_suffix)(Member { role, nodes: set.peers?.value.max(1), copies, framework: Framework::None });
    let most = LONGEST_LABEL.saturating_sub(suffix.len()).min(kind.longest_name);
    let error = Diagnostic::new(
        Code::NameTooLong,
        set.origin,
        format!("this name has {} characters, and this {} can have at most {most}", name.len(), kind.name),
    );
    (name.len() > most).then(|| error.help("shorten it: the names of its pods are made from it"))
}
