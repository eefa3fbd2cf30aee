//! The blocks `job` and `service`, and those inner ones that hold their fields.

use super::schema::{FieldName, Form};
use super::{BlockSpec, ascend, offload, placement, training};
use crate::base::text::Text;
use crate::catalog::mount;
use crate::lang::schema::keys;
use crate::plan::fields;

pub const KINDS: &[&str] = &["Job", "Pod", "JobSet", "PyTorchJob", "TrainJob", "VolcanoJob", "MSJob", "AscendJob"];

keys! {
    pub static KIND_FIELDS;
    KIND: Text = "kind", Form::word(|| KINDS.to_vec()),
        "The object to emit. By default a Job, or a JobSet with slices, roles, or retries on several nodes.";
}

keys! {
    pub static ENGINE_FIELDS;
    ENGINE: Text = "engine", Form::word(|| vec!["vllm"]),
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
    alternatives: &[PROGRAMS],
    ..BlockSpec::EMPTY
};

pub static SIDECAR: BlockSpec = BlockSpec {
    keyword: "sidecar",
    name: Some("name"),
    doc: "A container that runs beside the program, and ends with it.",
    fields: &[fields::PROGRAM_FIELDS],
    alternatives: &[PROGRAMS],
    ..BlockSpec::EMPTY
};

pub static ROLE: BlockSpec = BlockSpec {
    keyword: "role",
    name: Some("name"),
    doc: "Pods of their own within a job, which inherit the job's fields. The job succeeds when the first role \
          does.",
    fields: &[fields::HARDWARE_FIELDS, fields::SLICES_FIELDS, fields::PROGRAM_FIELDS, fields::POD_FIELDS],
    blocks: &[&mount::BLOCK, &INIT, &SIDECAR, &training::BLOCK, &ascend::RANK_TABLE],
    alternatives: &[SIZES, PROGRAMS],
    otherwise: Some(USE_PATCH),
    inherits: true,
    ..BlockSpec::EMPTY
};

pub static JOB: BlockSpec = BlockSpec {
    keyword: "job",
    name: Some("name"),
    doc: "Work that runs to its end.",
    fields: &[
        fields::HARDWARE_FIELDS,
        fields::PROGRAM_FIELDS,
        fields::WORKLOAD_FIELDS,
        fields::POD_FIELDS,
        KIND_FIELDS,
        fields::RUNNING_FIELDS,
        fields::SLICES_FIELDS,
    ],
    blocks: &[&mount::BLOCK, &INIT, &SIDECAR, &ROLE, &training::BLOCK, &ascend::RANK_TABLE, &placement::BLOCK],
    alternatives: &[SIZES, PROGRAMS],
    otherwise: Some(USE_PATCH),
    ..BlockSpec::EMPTY
};

pub static SERVICE: BlockSpec = BlockSpec {
    keyword: "service",
    name: Some("name"),
    doc: "A server that keeps running: a Deployment, or a LeaderWorkerSet when one replica spans nodes.",
    fields: &[
        fields::HARDWARE_FIELDS,
        fields::PROGRAM_FIELDS,
        fields::WORKLOAD_FIELDS,
        fields::POD_FIELDS,
        fields::SERVING_FIELDS,
        ENGINE_FIELDS,
        fields::SERVED_MODEL_FIELDS,
    ],
    blocks: &[&mount::BLOCK, &INIT, &SIDECAR, &ascend::RANK_TABLE, &placement::BLOCK, &offload::BLOCK],
    alternatives: &[SIZES, PROGRAMS],
    otherwise: Some(USE_PATCH),
    ..BlockSpec::EMPTY
};
