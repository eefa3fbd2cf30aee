//! When and how often a job runs, in what order its roles do, and how close its pods must be.

use super::part::Part;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::text::{Text, shown};
use crate::catalog::Platform;
use crate::kube::names::HOSTNAME_LABEL;
use crate::kube::schedule::{check_times, check_zone};
use crate::lang::schema::{FieldName, Record};
use crate::plan::fields::{self, Closeness};
use crate::plan::{Array, Context, Group, Queueing, Schedule};

/// What a JobSet's schema allows.
const MOST_DEPENDENCIES: usize = 5;
/// What a Job allows when failures are counted for each index.
const MOST_RUNS: u64 = 100_000;

pub fn schedule(whole: &Record, report: &Reporter) -> Option<Schedule> {
    let zone = whole.get(fields::TIME_ZONE);
    if let Some(zone) = &zone {
        report.check(check_zone(zone));
    }
    needs(whole, fields::TIME_ZONE.name, fields::SCHEDULE.name, report);
    let times = whole.get(fields::SCHEDULE)?;
    report.check(check_times(&times));
    Some(Schedule { times, zone: zone.map(|zone| zone.value) })
}

fn needs(whole: &Record, field: FieldName, other: FieldName, report: &Reporter) {
    if let Some(given) = whole.field(field)
        && !whole.may_have(other)
    {
        report.push(
            Diagnostic::new(Code::MissingField, given.key, format!("`{field}` means nothing without `{other}`"))
                .help(format!("add `{other}`, or remove this")),
        );
    }
}

pub fn array(whole: &Record, report: &Reporter) -> Option<Array> {
    needs(whole, fields::ARRAY_LIMIT.name, fields::ARRAY.name, report);
    let runs = whole.get(fields::ARRAY)?;
    if runs.value > MOST_RUNS {
        report.push(
            Diagnostic::new(Code::Limit, runs.span, "an array can have at most 100,000 runs")
                .help("give each run more of the work"),
        );
    }
    Some(Array { runs, at_once: whole.value(fields::ARRAY_LIMIT).map_or(runs.value, |limit| limit.min(runs.value)) })
}

pub fn check_array(array: Array, Group { role, hardware, .. }: &Group, report: &Reporter) {
    if hardware.shape.pods() > 1 && role.is_none() {
        let message = format!("each run of an array has one node, and this needs {}", hardware.shape.pods());
        let error =
            Diagnostic::new(Code::Unsupported, hardware.request.size(), message).label(array.runs.span, "the array");
        report.push(error.help("use one node, or write a job for each run with `for`"));
    }
}

/// The roles that a part waits for.
pub fn after(part: &Part<'_>, parts: &[Part<'_>], report: &Reporter) -> Vec<Text> {
    let mut all: Vec<Text> = Vec::new();
    for name in part.record.texts_at(fields::AFTER) {
        let roles = parts.iter().filter_map(|part| part.role.as_deref());
        let earlier = roles.clone().take_while(|role| Some(*role) != part.role.as_deref());
        if !roles.clone().any(|role| role == name.value) {
            report.push(
                Diagnostic::new(Code::UnknownName, name.span, format!("this job has no role {}", shown(&name)))
                    .suggest_string(&name, earlier),
            );
        } else if !earlier.clone().any(|role| role == name.value) {
            let error = Diagnostic::new(
                Code::Conflict,
                name.span,
                format!("role {} does not stand before this one", shown(&name)),
            );
            report.push(error.help("write the roles in the order in which they run"));
        } else if all.len() == MOST_DEPENDENCIES && !all.contains(&name) {
            let error = Diagnostic::new(
                Code::Limit,
                name.span,
                format!("a role can wait for at most {MOST_DEPENDENCIES} others"),
            );
            report.push(error.help("leave out those that another of them waits for"));
            break;
        } else if !all.contains(&name) {
            all.push(name.value);
        }
    }
    all
}

/// The annotation that asks Kueue to keep the pods close.
pub fn closeness(Context { record, outline, hardware, report, .. }: &Context<'_>) -> Option<(Text, Text)> {
    if outline.is_on_slurm() {
        return None;
    }
    let asked = record.get(fields::COLOCATE)?;
    if outline.running.queue_of(Queueing::Kueue).is_none() {
        let message = "Kueue keeps pods close, so `colocate` needs a `queue` of Kueue's";
        report.push(Diagnostic::new(Code::MissingField, asked.span, message).help("add a `queue`, or remove this"));
        return None;
    }
    let platform = hardware.platform.or(hardware.chip.torus.as_ref().map(|_| Platform::gke()));
    let of_cluster = outline.cluster.as_ref().and_then(|cluster| cluster.network_levels().into_iter().next());
    match (asked.value, of_cluster.or_else(|| platform?.levels.first().cloned())) {
        (Closeness::Required, Some(widest)) => Some(("kueue.x-k8s.io/podset-required-topology".into(), widest)),
        (Closeness::Required, None) => {
            let message = "it is not known which labels tell where these nodes are";
            let help = "give the cluster its `levels`, or name a `platform` that has them";
            report.push(Diagnostic::new(Code::MissingField, asked.span, message).help(help));
            None
        }
        // Kueue tries this level and then each wider one.
        (Closeness::Preferred, _) => Some(("kueue.x-k8s.io/podset-preferred-topology".into(), HOSTNAME_LABEL.into())),
    }
}
