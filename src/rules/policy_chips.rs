use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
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
        let chips = other.asked().map_or(0, |asked| asked.value);
        sum = sum.saturating_add(chips.saturating_mul(pods(other, around)));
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

/// Its pods at the most replicas that an autoscaler among the objects may make.
fn pods(set: &PodSet<'_>, around: &Surroundings<'_, '_>) -> u64 {
    let scaled = set.written.as_ref().and_then(|written| around.objects.most_replicas(written.object));
    match scaled {
        Some(replicas) if replicas > set.replicas => (set.pods / set.replicas.max(1)).max(1).saturating_mul(replicas),
        _ => set.pods,
    }
}
