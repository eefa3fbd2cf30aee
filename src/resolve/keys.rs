//! The fields and inner blocks of a workload that several readers look at, beside those of `plan::fields`.

use crate::catalog::mount;
use crate::lang::schema::{BlockSpec, FieldName, Form, Record, Type, keys};
use crate::plan::{Engine, Kind, fields};
use crate::{engines, kinds};

pub const JOB_KEYWORD: &str = "job";
pub const SERVICE_KEYWORD: &str = "service";

/// The fields that name the chip.
pub const HARDWARE: &[FieldName] = &[fields::ACCELERATOR.name, fields::MACHINE_TYPE.name];
pub const PROGRAMS: &[FieldName] = &[fields::COMMAND.name, fields::SCRIPT.name];

const KIND_FORM: Form<&Kind> = Form {
    ty: Type::Choice(|| kinds::of_jobs().map(|kind| kind.name).collect()),
    read: |value| kinds::of_jobs().find(|kind| value.as_text().is_some_and(|name| name == kind.name)),
};

const ENGINE_FORM: Form<&Engine> = Form {
    ty: Type::Choice(|| engines::ALL.iter().map(|engine| engine.name).collect()),
    read: |value| engines::ALL.iter().copied().find(|engine| value.as_text().is_some_and(|name| name == engine.name)),
};

keys! {
    pub static KIND_FIELDS;
    KIND: &Kind = "kind", KIND_FORM,
        "The object to emit. By default a Job; a JobSet with slices, roles, or restarts of several nodes; a CronJob \
         with `schedule`; an MPIJob for MPI.", ToWholeJob, OnKubernetes;
}

keys! {
    pub static ENGINE_FIELDS;
    ENGINE: &Engine = "engine", ENGINE_FORM,
        "Supplies the vendor's image, the command and `health`. `args` are appended.";
}

pub static INIT: BlockSpec = BlockSpec {
    keyword: "init",
    name: Some("name"),
    doc: "A container that runs to its end before the program starts.",
    fields: &[fields::PROGRAM_FIELDS],
    blocks: &[&mount::BLOCK],
    alternatives: &[PROGRAMS],
    ..BlockSpec::EMPTY
};

pub static SIDECAR: BlockSpec = BlockSpec {
    keyword: "sidecar",
    name: Some("name"),
    doc: "A container that runs beside the program, and ends with it.",
    fields: &[fields::PROGRAM_FIELDS, fields::SIDECAR_FIELDS],
    blocks: &[&mount::BLOCK],
    alternatives: &[PROGRAMS],
    ..BlockSpec::EMPTY
};

pub fn is_service(record: &Record) -> bool {
    record.spec.keyword == SERVICE_KEYWORD
}
