use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, shown};
use crate::base::value::Value;
use crate::kube::names::LONGEST_LABEL;
use crate::kube::schema::Fault;
use crate::plan::{Framework, Language, Member, PodSet, PodTemplate, Usage};

pub static RULE: Rule = Rule {
    name: "refused-object",
    doc: "Kubernetes or the operator refuses an object whose fields contradict each other: a selector that misses \
          its own pods, pods that restart in a way that the kind does not allow, or a name that is too long for the \
          names that are made from it.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::SchemaAndPods(&[Fault::Conflict], check),
};

const IN_YAML: &str = r#"
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec: {template: {spec: {«|restartPolicy: Never, »containers: [{name: a, image: example.com/a:1}]}}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(written) = set.whole_template() else { return };
    found.extend(long_name(set, written));
    for container in set.pod.all_containers() {
        for name in &container.claims {
            if set.pod.claims.iter().all(|claim| claim.name != *name) {
                let message = format!("this container uses the claim {}, which its pod does not have", shown(name));
                let error = Diagnostic::new(Code::UnknownName, container.name.span, message);
                found.push(error.help("add it to the pod's `resourceClaims`"));
            }
        }
    }
}

fn long_name(set: &PodSet<'_>, written: &PodTemplate<'_>) -> Option<Diagnostic> {
    let kind = written.kind;
    let name = written.object.at("metadata.name")?.spanned_text()?;
    let names_its_pods = kind.usage == Usage::Job || kind.rendezvous.leader_label.is_some();
    if set.is_open(&name) || kind.is_bare() || !names_its_pods {
        return None;
    }
    let role = written.holder.text_at("name").map_or(kind.default_role, Text::as_str);
    let copies = written.holder.get("replicas").and_then(Value::as_amount).unwrap_or(1).max(1);
    let member = Member { role, nodes: set.peers?.value.max(1), copies, framework: Framework::None };
    let most = LONGEST_LABEL.saturating_sub((kind.longest_suffix)(member).len()).min(kind.longest_name);
    if name.len() <= most {
        return None;
    }
    let message = format!("this name has {} characters, and this {} can have at most {most}", name.len(), kind.name);
    Some(
        Diagnostic::new(Code::NameTooLong, name.span, message)
            .help("shorten it: the names of its pods are made from it"),
    )
}
