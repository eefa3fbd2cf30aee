//! Reads the parts of `patch`.

use std::sync::Arc;

use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::text::shown;
use crate::base::value::Value;
use crate::kube;
use crate::kube::Patch;
use crate::kube::fields::Misfit;
use crate::lang::schema::Record;
use crate::plan::{Kind, fields};

const TARGETS: [&str; 4] = ["object", "pod", "container", "service"];

pub fn of_object(record: &Record, kind: &Kind, report: &Reporter) -> Option<Arc<Patch>> {
    let spec = record.raw(fields::PATCH).and_then(|patch| patch.at("object.spec"));
    if let Some(spec) = spec.filter(|spec| !spec.has_failure()) {
        let type_name = if kind.is_bare() { "PodSpec".into() } else { format!("{}.spec", kind.name) };
        for Misfit { error, unknown_key } in kube::fields::misfits(spec, &type_name, "object.spec") {
            // Another version of the operator may have fields that are not known here, but hardly a misspelt one.
            let is_certain = error.fix.is_some() || unknown_key.is_none();
            report.push(if is_certain { error } else { error.lenient() });
        }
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

fn read(record: &Record, target: &str, type_name: &str, report: &Reporter) -> Option<Arc<Patch>> {
    let patch = record.raw(fields::PATCH)?.get(target).filter(|patch| !patch.has_failure())?;
    report.extend(kube::fields::misfits(patch, type_name, target).into_iter().map(|misfit| misfit.error));
    let no_form = |part: &Value| {
        Diagnostic::new(Code::Patch, part.span, "a patch is plain data, and cannot hold this")
            .help("write it as Kubernetes does, with `valueFrom`")
    };
    report.ok(Patch::new(patch).map_err(no_form)).map(Arc::new)
}
