//! Reads the parts of `patch`.

use std::sync::Arc;

use super::shorthands;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Span;
use crate::base::text::{Text, shown};
use crate::base::value::Value;
use crate::kube::Patch;
use crate::kube::schema::{self, Fault, Misfit};
use crate::lang::schema::Record;
use crate::plan::{Kind, fields};

/// Each part, and the type that it is merged into.
const TARGETS: [(&str, &str); 4] =
    [("object", "Object"), ("pod", "PodSpec"), ("container", "Container"), ("service", "Service")];

pub fn of_object(record: &Record, kind: &Kind, report: &Reporter) -> Option<Arc<Patch>> {
    read(record, "object", shorthands::of_object(record, kind, report), report)
}

pub fn of_service(record: &Record, report: &Reporter) -> Option<Arc<Patch>> {
    read(record, "service", None, report)
}

pub fn of_container(record: &Record, report: &Reporter) -> Option<Arc<Patch>> {
    read(record, "container", shorthands::of_container(record, report), report)
}

pub fn of_pod(record: &Record, report: &Reporter) -> Option<Arc<Patch>> {
    read(record, "pod", shorthands::of_pod(record), report)
}

pub fn refuse_in_role(job: &Record, role: &Record, report: &Reporter) {
    for target in ["object", "service"] {
        let Some(own) = role.raw(fields::PATCH).and_then(|patch| patch.get(target)) else { continue };
        let of_job = job.raw(fields::PATCH).and_then(|patch| patch.get(target));
        if of_job.is_none_or(|of_job| of_job.span != own.span) {
            let message = format!("a role cannot patch the `{target}`: all roles share it");
            report.push(Diagnostic::new(Code::Patch, own.span, message).help("move this to the job's `patch`"));
        }
    }
}

fn read(record: &Record, target: &str, of_fields: Option<Value>, report: &Reporter) -> Option<Arc<Patch>> {
    let own = record.raw(fields::PATCH).and_then(|patch| patch.get(target)).filter(|patch| !patch.has_failure());
    match Patch::of_layers(of_fields.iter().chain(own))? {
        Ok(patch) => Some(Arc::new(patch)),
        Err(part) => {
            let error = Diagnostic::new(Code::Patch, part.span, "a patch is plain data, and cannot hold this");
            report.push(error.help("write it as Kubernetes does, with `valueFrom`"));
            None
        }
    }
}

/// A patch is only a part, so the rest of what Kubernetes demands is judged once it is merged.
pub fn check_types(record: &Record, kind: Option<&Kind>, report: &Reporter) {
    for (target, entry) in record.entries(fields::PATCH).filter(|(_, entry)| !entry.value.has_failure()) {
        let Some((_, type_name)) = TARGETS.iter().find(|(name, _)| name == target) else {
            let error = Diagnostic::new(Code::Patch, entry.key, format!("`patch` has no part {}", shown(target)));
            report.push(error.suggest_name(target, TARGETS.map(|(name, _)| name)));
            continue;
        };
        if let Some((spec, kind)) = entry.value.get("spec").zip(kind).filter(|_| target == "object") {
            check_part(spec, &kind.spec_type(), "object.spec", report);
        }
        check_part(&entry.value, type_name, target, report);
    }
}

fn check_part(patch: &Value, type_name: &str, path: &str, report: &Reporter) {
    for Misfit { fault, finding } in schema::misfits(patch, type_name, path, true) {
        if finding.is_error() && matches!(fault, Fault::UnknownField | Fault::WrongType | Fault::Retyped) {
            let mut error = finding.with_code(Code::Patch);
            if fault == Fault::Retyped
                && let Some(span) = error.span
            {
                error = error.fix(format!("\"{}\"", text_at(patch, span).unwrap_or_default()));
            }
            report.push(error);
        }
    }
}

/// The scalar that stands at some place in a value.
fn text_at(value: &Value, span: Span) -> Option<Text> {
    if value.depth() == 0 {
        return if value.span == span { value.scalar_text() } else { None };
    }
    value.items().iter().chain(value.entries().map(|(_, entry)| &entry.value)).find_map(|part| text_at(part, span))
}
