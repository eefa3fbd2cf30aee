use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::value::Value;
use crate::plan::{Language, PodSet, PodTemplate, Size};

pub static RULE: Rule = Rule {
    name: "policy-chips",
    doc: "A policy's `max_chips` is the most that one workload may have, over all its roles, replicas and simultaneous \
        runs.",
    examples: &[(Language::Accel, IN_ACCEL)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
policy { max_chips = 4 }
job "a" { accelerator = "l4", chips = «8|4», image = "example.com/a:1" }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(most) = around.policy.max_chips else { return };
    let Some(own) = chips(set) else { return };
    // The pods of all roles are counted in each one's peers.
    let is_counted = set.planned.is_none()
        && set.kind.is_some_and(|kind| matches!(kind.paths.size, Size::OfAllRoles(_) | Size::InObject(_)));
    let before =
        if is_counted { 0 } else { around.earlier.iter().filter_map(|set| chips(set)).fold(0, u64::saturating_add) };
    if before <= most && before.saturating_add(own) > most {
        let error = Diagnostic::new(
            Code::Policy,
            set.size(),
            format!("this has {} chips, and the policy allows {most}", before.saturating_add(own)),
        );
        found.push(error.help("ask for fewer, or have `max_chips` raised"));
    }
}

fn chips(set: &PodSet<'_>) -> Option<u64> {
    let pods = match (set.planned, &set.written) {
        (Some((workload, group)), _) => {
            group.pods().saturating_mul(workload.running.array.map_or(1, |array| array.at_once))
        }
        (None, Some(PodTemplate { object, holder, kind, .. })) => {
            let count = |value: &Value, path: &str| value.at(path).and_then(Value::as_amount).unwrap_or(1);
            let together = set.peers.map_or(1, |peers| peers.value).max(count(object, "spec.parallelism"));
            // The slices of a JobSet's role.
            let slices = if kind.rendezvous.slice.is_some() { count(holder, "replicas") } else { 1 };
            together.saturating_mul(slices).saturating_mul(count(object, "spec.replicas"))
        }
        (None, None) => set.peers.map_or(1, |peers| peers.value),
    };
    Some(set.asked()?.value.saturating_mul(pods))
}
