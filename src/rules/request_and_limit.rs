use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::names::GKE_GPU_LABEL;
use crate::kube::{Pair, PairIndex, resources};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "request-and-limit",
    doc: "Kubernetes refuses a limit below its request. For a device or huge pages it refuses any limit that differs \
        from the request. GKE Autopilot adds the limit of a GPU, so on GKE the lack of that is a warning.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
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
            found.extend(fault(request, limits.find(&request.key), set));
        }
    }
}

fn fault(request: &Pair, limit: Option<&Pair>, set: &PodSet<'_>) -> Option<Diagnostic> {
    let resource = &request.key.value;
    let requested = resources::amount(resource, &request.value)?;
    let limited = match limit {
        Some(limit) => Some(resources::amount(resource, &limit.value)?),
        None => None,
    };
    if resources::can_overcommit(resource) {
        let message = format!("the limit of `{resource}` is below its request of {}", request.value.value);
        let error = Diagnostic::new(Code::Conflict, limit?.value.span, message);
        return (limited? < requested).then(|| error.help("raise the limit, or lower the request"));
    }
    if limited == Some(requested) {
        return None;
    }
    // Autopilot copies the request of a GPU to its limit, and nothing in a manifest tells it from GKE Standard.
    if limit.is_none() && resources::is_accelerator(resource) && set.pod.accepted(GKE_GPU_LABEL).next().is_some() {
        let message = format!("`{resource}` has no limit, which only GKE Autopilot takes");
        let warning = Diagnostic::new(Code::Doubtful, request.value.span, message);
        return Some(warning.help("give the same count under `limits`"));
    }
    let of_limit = limit.map(|limit| format!(" of {}", limit.value.value)).unwrap_or_default();
    let message = format!("the request of `{resource}` must equal its limit{of_limit}");
    let help = set.wording.choose(
        "set it in one place alone: `chips` or `resources`",
        "give the count under `limits`, and the same or none under `requests`",
    );
    // Where accelc wrote the request, it is the limit that the user has changed.
    let [own, other] = match limit {
        Some(limit) if request.key.span == request.value.span => [limit.value.span, request.value.span],
        _ => [request.value.span, limit.map_or(request.value.span, |limit| limit.value.span)],
    };
    Some(Diagnostic::new(Code::Conflict, own, message).label(other, "the other").help(help))
}
