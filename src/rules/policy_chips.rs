use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::Text;
use crate::base::value::Value;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "policy-chips",
    doc: "A policy's `max_chips` is the most that one workload may have, over all its roles, replicas and simultaneous \
        runs.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
policy { max_chips = 4 }
job "a" { accelerator = "l4", chips = «8|4», image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(most) = around.policy.max_chips else { return };
    let mut sum: u64 = 0;
    let mut first_above = None;
    for other in around.sets {
        sum = sum.saturating_add(chips_of_pod(other, around).saturating_mul(pods(other, around)));
        if sum > most {
            first_above.get_or_insert(other);
        }
    }
    if first_above.is_some_and(|first| std::ptr::eq(first, set)) {
        let span = set.peers.filter(|peers| set.hardware.is_some() && peers.span.is_written()).map(|peers| peers.span);
        let message = format!("this has {sum} chips, and the policy allows {most}");
        let error = Diagnostic::new(Code::Policy, span.unwrap_or(set.size()), message);
        found.push(error.help("ask for fewer, or have `max_chips` raised"));
    }
}

/// Those that it asks for, or else those that it claims through a template among the objects.
fn chips_of_pod(set: &PodSet<'_>, around: &Surroundings<'_, '_>) -> u64 {
    if let Some(asked) = set.asked() {
        return asked.value;
    }
    let Some(written) = &set.written else { return 0 };
    let mut sum: u64 = 0;
    for name in set.pod.claims.iter().filter_map(|claim| claim.template.as_ref()) {
        let Some(template) = around.objects.beside(written.object, "ResourceClaimTemplate", name) else { continue };
        for request in template.items_at("spec.spec.devices.requests") {
            let request = request.get("exactly").unwrap_or(request);
            if request.text_at("deviceClassName").is_some_and(|class| is_of_chips(class, around)) {
                sum = sum.saturating_add(request.get("count").and_then(Value::as_amount).unwrap_or(1));
            }
        }
    }
    sum
}

fn is_of_chips(class: &Text, around: &Surroundings<'_, '_>) -> bool {
    let chips = around.catalog.chips(around.module);
    let mut classes = chips.iter().flat_map(|chip| [&chip.other_names.device_class, &chip.other_names.share_class]);
    classes.any(|known| known.as_ref() == Some(class))
}

/// Its pods at the most replicas that an autoscaler among the objects may make.
fn pods(set: &PodSet<'_>, around: &Surroundings<'_, '_>) -> u64 {
    let scaled = set.written.as_ref().and_then(|written| around.objects.most_replicas(written.object));
    match scaled {
        Some(replicas) if replicas > set.replicas => (set.pods / set.replicas.max(1)).max(1).saturating_mul(replicas),
        _ => set.pods,
    }
}
