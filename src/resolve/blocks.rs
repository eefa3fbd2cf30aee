//! The blocks `job` and `service`, and those inner ones that hold their fields.

use std::sync::LazyLock;

use super::keys::{ENGINE_FIELDS, INIT, JOB_KEYWORD, KIND_FIELDS, PROGRAMS, SERVICE_KEYWORD, SIDECAR};
use super::{code, preferences, router, served, serving, shorthands, training};
use crate::catalog::mount;
use crate::lang::schema::{BlockSpec, FieldName, FieldSpec};
use crate::plan::fields;
use crate::{engines, vendors};

const SIZES: &[FieldName] = &[fields::CHIPS.name, fields::NODES.name, fields::TOPOLOGY.name];
const USE_PATCH: &str = "Kubernetes' own fields go in `patch`; to name a value, use `let`";

/// The inner blocks of whatever has pods: its own, then the vendors', then more of its own.
fn inner(first: &[&'static BlockSpec], last: &[&'static BlockSpec]) -> &'static [&'static BlockSpec] {
    let of_vendors: Vec<_> = vendors::ALL.iter().flat_map(|vendor| vendor.blocks).copied().collect();
    [&[&mount::BLOCK, &INIT, &SIDECAR, &shorthands::PROBE], first, &of_vendors, last].concat().leak()
}

static ROLE_FIELDS: &[&[FieldSpec]] = &[
    fields::HARDWARE_FIELDS,
    fields::SLICES_FIELDS,
    fields::PROGRAM_FIELDS,
    fields::POD_FIELDS,
    shorthands::FIELDS,
    fields::ORDER_FIELDS,
];

static JOB_FIELDS: &[&[FieldSpec]] = &[
    fields::HARDWARE_FIELDS,
    fields::PROGRAM_FIELDS,
    fields::WORKLOAD_FIELDS,
    fields::POD_FIELDS,
    shorthands::FIELDS,
    KIND_FIELDS,
    fields::RUNNING_FIELDS,
    fields::BATCH_FIELDS,
    fields::SLICES_FIELDS,
];

static SERVICE_FIELDS: &[&[FieldSpec]] = &[
    fields::HARDWARE_FIELDS,
    fields::PROGRAM_FIELDS,
    fields::WORKLOAD_FIELDS,
    fields::POD_FIELDS,
    shorthands::FIELDS,
    fields::SERVING_FIELDS,
    fields::BATCH_FIELDS,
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
    keyword: JOB_KEYWORD,
    doc: "Work that runs to its end.",
    fields: JOB_FIELDS,
    blocks: inner(&[&code::BLOCK, &ROLE, &training::BLOCK], &[&preferences::BLOCK]),
    ..OF_WORKLOADS
});

/// A role on top of its job, which together have the fields of both.
pub static ROLE_OF_JOB: LazyLock<BlockSpec> =
    LazyLock::new(|| BlockSpec { fields: [JOB_FIELDS, &[fields::ORDER_FIELDS]].concat().leak(), ..*JOB });

/// The service's fields of these names, beside those of its hardware.
const OF_PREFILL: [FieldName; 16] = [
    fields::REPLICAS.name,
    fields::TENSOR_PARALLEL.name,
    fields::PIPELINE_PARALLEL.name,
    fields::DATA_PARALLEL.name,
    fields::EXPERT_PARALLEL.name,
    fields::MEMORY_FRACTION.name,
    fields::IMAGE.name,
    fields::ENV.name,
    fields::ARGS.name,
    fields::CPU.name,
    fields::MEMORY.name,
    fields::LABELS.name,
    fields::ANNOTATIONS.name,
    fields::NODE_SELECTOR.name,
    fields::TOLERATIONS.name,
    fields::SURGE.name,
];

static PREFILL: LazyLock<BlockSpec> = LazyLock::new(|| {
    let all = SERVICE_FIELDS.iter().copied().flatten();
    let own: Vec<FieldSpec> = all.filter(|field| OF_PREFILL.contains(&FieldName(field.name))).copied().collect();
    BlockSpec {
        keyword: "prefill",
        doc: "Pods of their own that read the prompts, while the service's pods decode. They inherit its fields.",
        fields: vec![fields::HARDWARE_FIELDS, own.leak()].leak(),
        alternatives: &[SIZES],
        inherits: true,
        ..BlockSpec::EMPTY
    }
});

pub static SERVICE: LazyLock<BlockSpec> = LazyLock::new(|| {
    let of_engines = engines::ALL.iter().flat_map(|engine| engine.blocks).copied();
    BlockSpec {
        keyword: SERVICE_KEYWORD,
        doc: "A server that keeps running: a Deployment, or a LeaderWorkerSet when one replica spans nodes.",
        fields: SERVICE_FIELDS,
        blocks: inner(
            &[&code::BLOCK, &PREFILL, &router::BLOCK],
            &[&preferences::BLOCK, &served::LOAD, &serving::AUTOSCALE]
                .into_iter()
                .chain(of_engines)
                .collect::<Vec<_>>(),
        ),
        ..OF_WORKLOADS
    }
});
