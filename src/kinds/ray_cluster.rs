//! What KubeRay and Ray demand of a cluster, whichever kind holds it.

use super::{bounds, ray_pods};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::value::Value;
use crate::catalog::Version;

const PLACES: [&str; 3] = ["spec.rayClusterSpec", "spec.rayClusterConfig", "spec"];

/// After ray-operator/controllers/ray/utils/validation.go, and the check that `ray start` makes of its head.
pub fn refusals(object: &Value) -> Vec<Diagnostic> {
    let Some(cluster) = PLACES.iter().find_map(|path| object.at(path)) else { return Vec::new() };
    let mut found = Vec::new();
    for group in cluster.items_at("workerGroupSpecs") {
        let most = group.get("maxReplicas").and_then(Value::as_amount);
        found.extend(most.and_then(|most| bounds::above(group, "minReplicas", most, "`maxReplicas`")));
        if let Some((head, own)) = cluster.get("headGroupSpec").and_then(version).zip(version(group))
            && head.value != own.value
        {
            let message = format!("a worker of Ray {} does not join a head of {}", own.value, head.value);
            let warning = Diagnostic::new(Code::Doubtful, own.span, message).label(head.span, "the head");
            found.push(warning.help("use one version for both"));
        }
    }
    found
}

fn version(group: &Value) -> Option<Spanned<Version>> {
    let image = group.items_at("template.spec.containers").first()?.get("image")?.spanned_text()?;
    Some(Spanned::new(ray_pods::version_in(&image)?, image.span))
}
