use rustc_hash::FxHashSet;

use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, shown};
use crate::base::value::Value;
use crate::kube::Pair;
use crate::kube::names::{
    check_dns_label, check_key, check_label_value, check_object_name, has_placeholder, is_dns_label, may_be_filled_in,
};
use crate::plan::{Language, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "invalid-name",
    doc: "Kubernetes refuses a name or a label with characters that it does not allow, such as the `/` of a model's \
        id, and two containers of one name.",
    examples: &[(Language::Yaml, IN_YAML)],
    lenient_in: Some(Language::Yaml),
    check,
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a, labels: {model: «Qwen/Qwen3-8B|Qwen3-8B»}}
spec: {containers: [{name: a, image: example.com/a:1}]}"#;

const LONGEST_PORT_NAME: usize = 15;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(written @ PodTemplate { object, spec, .. }) = set.yaml() else { return };
    found.extend(name_at(object, "metadata.name").and_then(|name| check_object_name(&name, "an object").err()));
    found.extend(name_at(object, "metadata.namespace").and_then(|name| check_dns_label(&name, "a namespace").err()));
    for volume in spec.items_at("volumes") {
        found.extend(name_at(volume, "name").and_then(|name| check_dns_label(&name, "a volume").err()));
    }
    check_labels(written, found);
    let mut seen = FxHashSet::default();
    for container in spec.items_at("initContainers").iter().chain(written.containers()) {
        let ports = container.items_at("ports").iter().filter_map(|port| name_at(port, "name"));
        found.extend(ports.filter_map(|name| wrong_port_name(&name)));
        let Some(name) = name_at(container, "name") else { continue };
        found.extend(check_dns_label(&name, "a container").err());
        if !seen.insert(name.value.clone()) {
            let message = format!("the pod already has a container named {}", shown(&name));
            found.push(Diagnostic::new(Code::Collision, name.span, message).help("give this one another name"));
        }
    }
}

fn name_at(holder: &Value, path: &str) -> Option<Spanned<Text>> {
    holder.at(path)?.spanned_text().filter(|name| !name.is_empty() && !may_be_filled_in(name))
}

fn check_labels(written: &PodTemplate<'_>, found: &mut Findings) {
    let labels = written.metadata("labels").chain(written.spec.get("nodeSelector"));
    for Pair { key, value } in labels.flat_map(Value::entries).filter_map(Pair::of) {
        if !has_placeholder(&key) && !has_placeholder(&value) {
            found.extend(check_key(&key, key.span, "a label").and(check_label_value(&value, value.span)).err());
        }
    }
}

fn wrong_port_name(name: &Spanned<Text>) -> Option<Diagnostic> {
    (name.len() > LONGEST_PORT_NAME || !is_dns_label(name)).then(|| {
        Diagnostic::new(Code::InvalidName, name.span, format!("{} is not a valid name for a port", shown(name)))
            .help(format!("use up to {LONGEST_PORT_NAME} lower-case letters, digits and inner hyphens"))
    })
}
