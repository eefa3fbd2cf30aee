use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, or_list, shown};
use crate::kube::names::has_placeholder;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "policy-registry",
    doc: "A policy's `registries` says where images may come from.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
policy { registries = ["example.com/"] }
job "a" { accelerator = "l4", image = "example.«org|com»/a:1" }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let allowed = &around.policy.registries;
    for image in set
        .pod
        .all_containers()
        .filter_map(|container| container.image.as_ref())
        .filter(|image| !allowed.is_empty() && !has_placeholder(image))
    {
        let (first, has_path) = image.split_once('/').map_or(("", false), |(first, _)| (first, true));
        let of_hub = (!first.contains(['.', ':']))
            .then(|| format!("docker.io/{}{}", if has_path { "" } else { "library/" }, image.value));
        // `example.com` must not let `example.com.other.org` in.
        let is_under = |name: &str, start: &Text| {
            name.strip_prefix(start.as_str()).is_some_and(|rest| start.contains('/') || rest.starts_with('/'))
        };
        if !allowed
            .iter()
            .any(|start| is_under(image, start) || of_hub.as_ref().is_some_and(|name| is_under(name, start)))
        {
            let error = Diagnostic::new(
                Code::Policy,
                image.span,
                format!("the image {} is from none of the policy's registries", shown(image)),
            );
            found.push(error.help(format!("its name must start with {}", or_list(allowed))));
        }
    }
}
