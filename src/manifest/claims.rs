//! The chips that a pod claims through a ResourceClaimTemplate.

use std::sync::Arc;

use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::base::value::Value;
use crate::catalog::{Chip, Identified, candidates};
use crate::kube::{ClaimedChips, Pod};
use crate::plan::{Chips, PodSet};

/// Counts the chips of each claim whose template is at hand. `template` finds one by its name.
pub fn fill_in<'t>(set: &mut PodSet<'_>, chips: &[Arc<Chip>], template: impl Fn(&str) -> Option<&'t Value>) {
    let Some(written) = &set.written else { return };
    // A container that names one request gets only a part of the claim.
    let mut of_containers = written.containers().flat_map(|container| container.items_at("resources.claims"));
    if of_containers.any(|claim| claim.get("request").is_some()) {
        return;
    }
    for (position, item) in written.spec.items_at("resourceClaims").iter().enumerate() {
        let Some(name) = item.get("resourceClaimTemplateName").and_then(Value::spanned_text) else { continue };
        let Some(template) = template(&name) else { continue };
        let all = template.items_at("spec.spec.devices.requests");
        let Some((family, requests)) = chips.iter().find_map(|chip| Some((chip, requests_for(chip, all)?))) else {
            continue;
        };
        let Some(class) = requests[0].text_at("deviceClassName") else { continue };
        let Some(count) = requests.iter().try_fold(0, |sum: u64, request| sum.checked_add(count(request)?)) else {
            continue;
        };
        let candidates = models(&set.pod, chips, family, class, &requests);
        if family.other_names.share_class.as_ref() == Some(class) && candidates.is_empty() {
            continue;
        }
        set.chips.get_or_insert(Chips { resource: family.resource.clone(), family: family.clone(), candidates });
        let claimed = ClaimedChips::alone(class, Spanned::new(count, name.span));
        set.pod.to_mut().claims[position].chips =
            Some(ClaimedChips { are_alone: requests.len() == all.len(), ..claimed });
    }
}

/// The requests for a chip's classes, if there are any. Before Kubernetes 1.34 they had no `exactly`.
fn requests_for<'v>(chip: &Chip, all: &'v [Value]) -> Option<Vec<&'v Value>> {
    let classes = [&chip.other_names.device_class, &chip.other_names.share_class];
    let is_own = |class: &Text| classes.iter().any(|own| own.as_ref() == Some(class));
    let requests = all.iter().map(|request| request.get("exactly").unwrap_or(request));
    let own: Vec<&Value> = requests.filter(|request| request.text_at("deviceClassName").is_some_and(is_own)).collect();
    (!own.is_empty()).then_some(own)
}

fn count(request: &Value) -> Option<u64> {
    if request.text_at("allocationMode").is_some_and(|mode| mode == "All") {
        return None;
    }
    request.get("count").map_or(Some(1), Value::as_amount)
}

/// What the selectors name, or else what the pod's labels do. Parts of chips count only with a known profile.
fn models(pod: &Pod, chips: &[Arc<Chip>], family: &Chip, class: &Text, requests: &[&Value]) -> Vec<Identified> {
    let selectors = requests.iter().flat_map(|request| request.items_at("selectors"));
    let expressions = selectors.filter_map(|selector| selector.text_at("cel.expression"));
    let names: Vec<String> = expressions.flat_map(|expression| wanted_names(expression)).collect();
    let is_named = |name: &Text| names.iter().any(|wanted| wanted == name.as_str());

    let named = chips.iter().filter(|chip| chip.resource == family.resource && chip.products().any(is_named));
    let mut models: Vec<Identified> =
        named.map(|chip| Identified { chip: chip.clone(), share: None, keys: Vec::new(), platform: None }).collect();
    // As with labels, the one that takes the fewest other names is meant.
    let exactness = |model: &Identified| {
        let named = model.chip.products().filter(|product| is_named(product)).count();
        (named, std::cmp::Reverse(model.chip.products().count()))
    };
    let best = models.iter().map(exactness).max();
    models.retain(|model| Some(exactness(model)) == best);
    if models.is_empty() {
        models = candidates(pod, chips, &family.resource);
    }
    if family.other_names.share_class.as_ref() == Some(class) {
        models.retain_mut(|model| {
            model.share = model.chip.shares.iter().find(|share| is_named(&share.name)).cloned();
            model.share.is_some()
        });
    }
    models
}

/// The strings of an expression in CEL, with hyphens for spaces. One that negates or has alternatives tells nothing.
fn wanted_names(expression: &str) -> Vec<String> {
    if expression.contains(['!', '|', '?']) {
        return Vec::new();
    }
    expression.split(['\'', '"']).skip(1).step_by(2).map(|name| name.replace(' ', "-")).collect()
}
