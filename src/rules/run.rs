//! Runs the rules, and gives their findings the levels that comments, annotations and the policy call for.

use super::{ALL, Check, Findings, OF_COMMANDS, Object, Rule, Surroundings, chip_count, serving_memory, unknown_model};
use crate::base::diagnostic::Verdict;
use crate::base::source::Span;
use crate::base::value::Value;
use crate::kube::names::IGNORE_ANNOTATION;
use crate::plan::{BatchScript, PodSet};

/// Judges the pods of one workload or object.
pub fn check_pods(surroundings: &Surroundings<'_, '_>, verdict: &mut Verdict) {
    let mut earlier = Vec::new();
    for of_role in surroundings.sets.chunk_by(|one, next| one.role.is_some() && one.role == next.role) {
        for set in of_role {
            let around = Surroundings { earlier: &earlier, ..*surroundings };
            let object = set.written.as_ref().map(|written| written.object);
            for rule in ALL {
                if let Check::Pods(check) | Check::SchemaAndPods(_, check) = rule.check {
                    let mut found = Findings::new();
                    check(set, &around, &mut found);
                    keep(found, rule, set.origin, object, &around, verdict);
                }
            }
        }
        earlier.extend(of_role.last());
    }
}

pub fn check_script(script: &BatchScript, around: &Surroundings<'_, '_>, verdict: &mut Verdict) {
    for rule in ALL {
        let mut found = Findings::new();
        match rule.check {
            Check::Script(check) => check(script, around, &mut found),
            Check::Pods(check) if OF_COMMANDS.iter().any(|own| std::ptr::eq(*own, *rule)) => {
                for set in around.sets {
                    check(set, around, &mut found);
                }
            }
            _ => {}
        }
        keep(found, rule, script.origin, None, around, verdict);
    }
}

pub fn check_object(object: &Object<'_>, around: &Surroundings<'_, '_>, verdict: &mut Verdict) {
    for rule in ALL {
        let mut found = Findings::new();
        match rule.check {
            Check::Pods(_) | Check::Script(_) => {}
            Check::Object(check) => check(object, around, &mut found),
            Check::Schema(faults) | Check::SchemaAndPods(faults, _) => {
                let own = object.misfits.iter().filter(|misfit| faults.contains(&misfit.fault));
                found.extend(own.map(|misfit| misfit.finding.clone()));
            }
        }
        keep(found, rule, object.origin, Some(object.value), around, verdict);
    }
}

fn keep(
    found: Findings,
    rule: &Rule,
    origin: Span,
    object: Option<&Value>,
    around: &Surroundings<'_, '_>,
    verdict: &mut Verdict,
) {
    for finding in found {
        let span = finding.span.unwrap_or_default().or(origin);
        let finding = finding.at(span).of_rule(rule.name);
        let recorded = object.and_then(|object| object.at("metadata.annotations")?.get(IGNORE_ANNOTATION)?.as_text());
        if recorded.is_some_and(|names| finding.is_among(names)) {
            continue;
        }
        match around.policy.levels.apply(finding, around.sources()) {
            Some(finding) => verdict.findings.push(finding),
            None => verdict.silenced.push(rule.name),
        }
    }
}

/// The rules that would object to the output only because it does not show what the source has declared.
pub fn beyond_lint(sets: &[PodSet<'_>]) -> Vec<&'static str> {
    let mut names = Vec::new();
    for set in sets {
        if set.hardware.is_some_and(|hardware| hardware.shape.chips_per_node > hardware.chip.node_size()) {
            names.push(chip_count::RULE.name);
        }
        let Some(served) = set.served.as_deref().filter(|served| served.is_launched) else { continue };
        if !served.checks_memory {
            names.push(serving_memory::RULE.name);
        }
        if let Some(model) = &served.model {
            let mut told = set.engines.iter().flat_map(|started| [&started.given.source, &started.given.served_name]);
            let is_told = told.any(|name| name.as_ref().is_some_and(|name| model.ids.contains(name)));
            if !model.is_builtin || !is_told {
                names.push(unknown_model::RULE.name);
            }
        }
    }
    names
}
