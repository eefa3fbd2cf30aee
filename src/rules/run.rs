//! Runs the rules, and gives their findings the severity that the language and the policy call for.

use super::{ALL, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::PodSet;

/// The findings about the pods of one workload or object.
pub fn check(sets: &[PodSet<'_>], surroundings: Surroundings<'_, '_>) -> Findings {
    let mut findings = Findings::new();
    let mut earlier = Vec::new();
    for of_role in sets.chunk_by(has_same_role) {
        for set in of_role {
            let around = Surroundings { earlier: &earlier, ..surroundings };
            for rule in ALL {
                run(rule, set, &around, &mut findings);
            }
        }
        earlier.extend(of_role.last());
    }
    // Advice on how a workload runs can wait until it builds.
    let is_planned = sets.iter().any(|set| set.planned.is_some());
    if is_planned && (!surroundings.is_sound || findings.iter().any(Diagnostic::is_error)) {
        findings.retain(|finding| finding.is_error() || !matches!(finding.code, Code::ClusterSetup | Code::Slow));
    }
    findings
}

/// Several templates may stand for one role, as a Master and its Workers do.
fn has_same_role(one: &PodSet<'_>, other: &PodSet<'_>) -> bool {
    one.planned.zip(other.planned).is_some_and(|((_, one), (_, other))| std::ptr::eq(one, other))
}

fn run(rule: &Rule, set: &PodSet<'_>, around: &Surroundings<'_, '_>, findings: &mut Findings) {
    let mut found = Findings::new();
    (rule.check)(set, around, &mut found);
    for finding in found {
        let span = finding.span.unwrap_or_default().or(set.origin);
        let finding = finding.at(span).of_rule(rule.name);
        let finding = if rule.lenient_in == Some(set.language()) { finding.lenient() } else { finding };
        findings.extend(around.policy.apply(finding, around.sources()));
    }
}
