//! The blocks `job` and `service`, and those inner ones that hold their fields.

use std::sync::LazyLock;

use super::{placement, served, serving, training};
use crate::catalog::mount;
use crate::lang::schema::{BlockSpec, FieldName, FieldSpec, Form, Type, keys};
use crate::plan::{Engine, Kind, fields};
use crate::{engines, kinds, vendors};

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

const SIZES: &[FieldName] = &[fields::CHIPS.name, fields::NODES.name, fields::TOPOLOGY.name];
const PROGRAMS: &[FieldName] = &[fields::COMMAND.name, fields::SCRIPT.name];
const USE_PATCH: &str = "Kubernetes' own fields go in `patch`; to name a value, use `let`";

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

/// The inner blocks of whatever has pods: its own, then the vendors', then more of its own.
fn inner(first: &[&'static BlockSpec], last: &[&'static BlockSpec]) -> &'static [&'static BlockSpec] {
    let of_vendors: Vec<_> = vendors::ALL.iter().flat_map(|vendor| vendor.blocks).copied().collect();
    [&[&mount::BLOCK, &INIT, &SIDECAR], first, &of_vendors, last].concat().leak()
}

static ROLE_FIELDS: &[&[FieldSpec]] =
    &[fields::HARDWARE_FIELDS, fields::SLICES_FIELDS, fields::PROGRAM_FIELDS, fields::POD_FIELDS, fields::ORDER_FIELDS];

static JOB_FIELDS: &[&[FieldSpec]] = &[
    fields::HARDWARE_FIELDS,
    fields::PROGRAM_FIELDS,
    fields::WORKLOAD_FIELDS,
    fields::POD_FIELDS,
    KIND_FIELDS,
    fields::RUNNING_FIELDS,
    fields::SLICES_FIELDS,
];

static SERVICE_FIELDS: &[&[FieldSpec]] = &[
    fields::HARDWARE_FIELDS,
    fields::PROGRAM_FIELDS,
    fields::WORKLOAD_FIELDS,
    fields::POD_FIELDS,
    fields::SERVING_FIELDS,
    ENGINE_FIELDS,
    fields::SERVED_MODEL_FIELDS,
];

const OF_WORKLOADS: BlockSpec =
    BlockSpec { name: Some("name"), alternatives: &[SIZES, PROGRAMS], otherwise: Some(USE_PATCH), ..BlockSpec::EMPTY };

static ROLE: LazyLock<BlockSpec> = LazyLock::new(|| BlockSpec {
    keyword: "role",
    doc: "Pods of their own within a job, which inherit the job's fields. Without `after`, the job succeeds when the \
        first role does.",
    fields: ROLE_FIELDS,
    blocks: inner(&[&training::BLOCK], &[]),
    inherits: true,
    ..OF_WORKLOADS
});

pub static JOB: LazyLock<BlockSpec> = LazyLock::new(|| BlockSpec {
    keyword: "job",
    doc: "Work that runs to its end.",
    fields: JOB_FIELDS,
    blocks: inner(&[&ROLE, &training::BLOCK], &[&placement::BLOCK]),
    ..OF_WORKLOADS
});

/// A role on top of its job, which together have the fields of both.
pub static ROLE_OF_JOB: LazyLock<BlockSpec> =
    LazyLock::new(|| BlockSpec { fields: [JOB_FIELDS, &[fields::ORDER_FIELDS]].concat().leak(), ..*JOB });

pub static SERVICE: LazyLock<BlockSpec> = LazyLock::new(|| {
    let of_engines = engines::ALL.iter().flat_map(|engine| engine.blocks).copied();
    BlockSpec {
        keyword: "service",
        doc: "A server that keeps running: a Deployment, or a LeaderWorkerSet when one replica spans nodes.",
        fields: SERVICE_FIELDS,
        blocks: inner(
            &[],
            &[&placement::BLOCK, &served::LOAD, &serving::AUTOSCALE].into_iter().chain(of_engines).collect::<Vec<_>>(),
        ),
        ..OF_WORKLOADS
    }
});
