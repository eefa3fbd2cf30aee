use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{or_list, shown};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "policy-registry",
    doc: "A policy's `registries` says where images may come from.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
policy { registries = ["example.com/"] }
job "a" { accelerator = "l4", image = "example.«org|com»/a:1" }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let allowed = &around.policy.registries;
    if allowed.is_empty() {
        return;
    }
    for image in set.pod.all_containers().filter_map(|container| container.image.as_ref()) {
        let names = [image.to_string(), with_registry(image)];
        if !set.is_open(image) && !names.iter().any(|name| allowed.iter().any(|start| is_under(name, start))) {
            let message = format!("the image {} is from none of the policy's registries", shown(image));
            let error = Diagnostic::new(Code::Policy, image.span, message);
            found.push(error.help(format!("its name must start with {}", or_list(allowed))));
        }
    }
}

/// A name that has no registry is Docker Hub's.
fn with_registry(image: &str) -> String {
    match image.split_once('/') {
        Some((first, _)) if first.contains(['.', ':']) => image.into(),
        Some(_) => format!("docker.io/{image}"),
        None => format!("docker.io/library/{image}"),
    }
}

/// `example.com` must not let `example.com.other.org` in.
fn is_under(name: &str, start: &str) -> bool {
    name.strip_prefix(start).is_some_and(|rest| start.contains('/') || rest.starts_with('/'))
}
