//! Reads the parts of `patch`.

use std::sync::Arc;

use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::Span;
use crate::base::text::{Text, shown};
use crate::base::value::Value;
use crate::kube::Patch;
use crate::kube::schema::{self, Fault, Misfit};
use crate::lang::schema::Record;
use crate::plan::{Kind, fields};

const TARGETS: [&str; 4] = ["object", "pod", "container", "service"];

pub fn of_object(record: &Record, kind: &Kind, report: &Reporter) -> Option<Arc<Patch>> {
    let spec = record.raw(fields::PATCH).and_then(|patch| patch.at("object.spec"));
    if let Some(spec) = spec.filter(|spec| !spec.has_failure()) {
        check_types(spec, &kind.spec_type(), "object.spec", report);
    }
    read(record, "object", "Object", report)
}

pub fn of_service(record: &Record, report: &Reporter) -> Option<Arc<Patch>> {
    read(record, "service", "Service", report)
}

pub fn of_container(record: &Record, report: &Reporter) -> Option<Arc<Patch>> {
    read(record, "container", "Container", report)
}

pub fn of_pod(record: &Record, report: &Reporter) -> Option<Arc<Patch>> {
    for (target, entry) in record.entries(fields::PATCH).filter(|(target, _)| !TARGETS.contains(&target.as_str())) {
        report.push(
            Diagnostic::new(Code::Patch, entry.key, format!("`patch` has no part {}", shown(target)))
                .suggest_name(target, TARGETS),
        );
    }
    read(record, "pod", "PodSpec", report)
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

fn read(record: &Record, target: &str, type_name: &str, report: &Reporter) -> Option<Arc<Patch>> {
    let patch = record.raw(fields::PATCH)?.get(target).filter(|patch| !patch.has_failure())?;
    check_types(patch, type_name, target, report);
    match Patch::new(patch) {
        Ok(patch) => Some(Arc::new(patch)),
        Err(part) => {
            let error = Diagnostic::new(Code::Patch, part.span, "a patch is plain data, and cannot hold this");
            report.push(error.help("write it as Kubernetes does, with `valueFrom`"));
            None
        }
    }
}

/// A patch is only a part, so the rest of what Kubernetes demands is judged once it is merged.
fn check_types(patch: &Value, type_name: &str, path: &str, report: &Reporter) {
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
