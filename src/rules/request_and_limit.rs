use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::{PairIndex, resources};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "request-and-limit",
    doc: "Kubernetes refuses a limit below its request. For a device or huge pages it refuses any limit that differs \
        from the request.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", cpu = 4, limits = { cpu = «2|8» }, image = "example.com/a:1" }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {«requests|limits»: {nvidia.com/gpu: 1}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    for container in set.pod.all_containers() {
        let limits = PairIndex::of(&container.limits);
        for request in &container.requests {
            let (resource, limit) = (&request.key.value, limits.find(&request.key));
            let Some(requested) = resources::amount(resource, &request.value) else { continue };
            let limited = limit.map(|limit| resources::amount(resource, &limit.value));
            if let Some(limit) = limit.filter(|_| {
                resources::can_overcommit(resource) && limited.flatten().is_some_and(|limited| limited < requested)
            }) {
                let message = format!("the limit of `{resource}` is below its request of {}", request.value.value);
                found.push(
                    Diagnostic::new(Code::Conflict, limit.value.span, message)
                        .help("raise the limit, or lower the request"),
                );
            } else if !resources::can_overcommit(resource)
                && limited.is_none_or(|limited| limited.is_some_and(|limited| limited != requested))
            {
                let span = set.either(limit.unwrap_or(request), request).value.span;
                let of_limit = limit.map(|limit| limit.value.value.as_str()).filter(|_| set.planned.is_some());
                let error = Diagnostic::new(
                    Code::Conflict,
                    span,
                    format!(
                        "the request of `{resource}` must equal its limit{}",
                        of_limit.map(|limit| format!(" of {limit}")).unwrap_or_default()
                    ),
                );
                found.push(error.help(set.either(
                    "set it in one place alone: `chips` or `resources`",
                    "give the count under `limits`, and the same or none under `requests`",
                )));
            }
        }
    }
}
