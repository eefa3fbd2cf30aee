//! Runs the rules, and gives their findings the severity that the language and the policy call for.

use super::{ALL, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::PodSet;

/// The pods of one workload or object.
pub struct Subject<'s, 'a> {
    pub sets: Vec<PodSet<'s>>,
    pub surroundings: Surroundings<'s, 'a>,
}

/// One set of pods while the rules run.
struct Visit<'v, 'a> {
    /// The position of its subject.
    subject: usize,
    set: &'v PodSet<'v>,
    surroundings: Surroundings<'v, 'a>,
    found: Findings,
}

/// The findings about each subject. One rule sees all of them before the next starts, so its code stays in the cache.
pub fn check(subjects: &[Subject<'_, '_>]) -> Vec<Findings> {
    let roles: Vec<Vec<&PodSet<'_>>> = subjects.iter().map(Subject::one_set_of_each_role).collect();
    let mut visits = Vec::with_capacity(subjects.len());
    for (index, subject) in subjects.iter().enumerate() {
        for (position, sets) in subject.sets.chunk_by(has_same_role).enumerate() {
            let surroundings = Surroundings { earlier: &roles[index][..position], ..subject.surroundings };
            visits.extend(sets.iter().map(|set| Visit { subject: index, set, surroundings, found: Vec::new() }));
        }
    }

    let mut found = Vec::new();
    for rule in ALL {
        for visit in &mut visits {
            (rule.check)(visit.set, &visit.surroundings, &mut found);
            if !found.is_empty() {
                visit.keep(rule, &mut found);
            }
        }
    }

    let mut all = vec![Findings::new(); subjects.len()];
    for mut visit in visits {
        all[visit.subject].append(&mut visit.found);
    }
    for (subject, findings) in subjects.iter().zip(&mut all) {
        subject.hold_back_advice(findings);
    }
    all
}

/// Several templates may stand for one role, as a Master and its Workers do.
fn has_same_role(one: &PodSet<'_>, other: &PodSet<'_>) -> bool {
    one.planned.zip(other.planned).is_some_and(|((_, one), (_, other))| std::ptr::eq(one, other))
}

impl Subject<'_, '_> {
    fn one_set_of_each_role(&self) -> Vec<&PodSet<'_>> {
        self.sets.chunk_by(has_same_role).filter_map(<[_]>::last).collect()
    }

    /// Advice on how a workload runs can wait until it builds.
    fn hold_back_advice(&self, findings: &mut Findings) {
        let is_planned = self.sets.iter().any(|set| set.planned.is_some());
        if is_planned && (!self.surroundings.is_sound || findings.iter().any(Diagnostic::is_error)) {
            findings.retain(|finding| finding.is_error() || !matches!(finding.code, Code::ClusterSetup | Code::Slow));
        }
    }
}

impl Visit<'_, '_> {
    fn keep(&mut self, rule: &Rule, found: &mut Findings) {
        for finding in found.drain(..) {
            let span = finding.span.unwrap_or_default().or(self.set.origin);
            let finding = finding.at(span).of_rule(rule.name);
            let finding = if rule.lenient_in == Some(self.set.language()) { finding.lenient() } else { finding };
            self.found.extend(self.surroundings.policy.apply(finding, self.surroundings.sources()));
        }
    }
}
