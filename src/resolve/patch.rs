//! Holds `patch` against Kubernetes' own field names and types.

use crate::base::data::Data;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Spanned;
use crate::base::text::shown;
use crate::base::value::{Value, ValueKind};
use crate::lang::schema::Record;
use crate::plan::fields;

/// A line for each type: its name, then `field:type` for each field. `[T]` is a list, and `{T}` a map.
const FIELDS: &str = include_str!("../../stdlib/kubernetes-fields.txt");
const TARGETS: [&str; 4] = ["object", "pod", "container", "service"];

type Patch = Option<Spanned<Data>>;

/// The patches of the workload's object and of its Service.
pub fn of_workload(record: &Record, report: &Reporter) -> (Patch, Patch) {
    (read(record, "object", "Object", report), read(record, "service", "Service", report))
}

/// The patches of the pod and of its main container.
pub fn of_pod(record: &Record, report: &Reporter) -> (Patch, Patch) {
    for (target, entry) in record.entries(fields::PATCH).filter(|(target, _)| !TARGETS.contains(&target.as_str())) {
        report.push(
            Diagnostic::new(Code::Patch, entry.key, format!("`patch` has no part {}", shown(target)))
                .suggest_name(target, TARGETS),
        );
    }
    (read(record, "pod", "PodSpec", report), read(record, "container", "Container", report))
}

pub fn refuse_in_role(job: &Record, role: &Record, report: &Reporter) {
    for target in ["object", "service"] {
        let of = |record: &'_ Record| record.raw(fields::PATCH).and_then(|patch| patch.get(target)).cloned();
        if let Some(own) = of(role).filter(|own| of(job).is_none_or(|of_job| of_job.span != own.span)) {
            report.push(
                Diagnostic::new(
                    Code::Patch,
                    own.span,
                    format!("a role cannot patch the `{target}`: all roles share it"),
                )
                .help("move this to the job's `patch`"),
            );
        }
    }
}

fn read(record: &Record, target: &str, type_name: &str, report: &Reporter) -> Patch {
    let patch = record.raw(fields::PATCH)?.get(target).filter(|patch| !patch.has_failure())?;
    check(patch, type_name, target, report);
    let no_form = |part: &Value| {
        Diagnostic::new(Code::Patch, part.span, "a patch is plain data, and cannot hold this")
            .help("write it as Kubernetes does, with `valueFrom`")
    };
    Some(patch.spanned(report.ok(patch.to_data().map_err(no_form))?))
}

fn check(value: &Value, type_name: &str, path: &str, report: &Reporter) {
    let inner = |open: char| type_name.strip_prefix(open).map(|rest| &rest[..rest.len() - 1]);
    let fields = || {
        FIELDS
            .lines()
            .find_map(|line| line.strip_prefix(type_name)?.strip_prefix(' '))
            .into_iter()
            .flat_map(|fields| fields.split(' ').filter_map(|field| field.split_once(':')))
    };
    let expected = match (&value.kind, type_name) {
        (ValueKind::Null, _) | (_, "any") | (ValueKind::Bool(_), "boolean") | (ValueKind::Int(_), "integer") => return,
        (
            ValueKind::Text(_) | ValueKind::Size(..) | ValueKind::Duration(..) | ValueKind::Topology(_),
            "string" | "scalar",
        )
        | (ValueKind::Int(_) | ValueKind::Float(..), "scalar") => return,
        (_, "boolean") => "true or false",
        (_, "integer") => "an integer",
        (_, "string") => "a string",
        (_, "scalar") => "a number or a string",
        (ValueKind::List(_), _) if inner('[').is_some() => {
            return value.items().iter().for_each(|item| check(item, inner('[').unwrap_or_default(), path, report));
        }
        _ if inner('[').is_some() => "a list",
        (ValueKind::Map(_), _) => {
            for (key, entry) in value.entries() {
                match inner('{').or_else(|| fields().find(|(name, _)| name == key).map(|(_, type_name)| type_name)) {
                    Some(type_name) => check(&entry.value, type_name, &format!("{path}.{key}"), report),
                    None => {
                        let error = Diagnostic::new(
                            Code::Patch,
                            entry.key,
                            format!("Kubernetes has no field {} in `{path}`", shown(key)),
                        );
                        report.push(error.suggest_name(key, fields().map(|(name, _)| name).collect::<Vec<_>>()));
                    }
                }
            }
            return;
        }
        _ => "a map",
    };
    let error = Diagnostic::new(
        Code::Patch,
        value.span,
        format!("Kubernetes takes {expected} in {}, not {}", shown(path), value.describe()),
    );
    report.push(match value.scalar_text().filter(|_| type_name == "string") {
        Some(text) => error.help(format!("write \"{text}\"")).fix(format!("\"{text}\"")),
        None => error.help("a patch is written as the manifest would be"),
    });
}
