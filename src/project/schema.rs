//! The language's whole schema, gathered from those who read its blocks.

use std::sync::LazyLock;

use crate::catalog;
use crate::lang::schema::{BlockSpec, Schema};
use crate::resolve::blocks;

pub static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    Schema::new(
        &[&blocks::JOB, &blocks::SERVICE],
        &[&catalog::cluster::BLOCK, &ACCELERATOR, &catalog::model::BLOCK],
        SYNONYMS,
    )
});

static ACCELERATOR: LazyLock<BlockSpec> = LazyLock::new(|| catalog::chip::keys::block([&VLLM].into_iter()));

static VLLM: BlockSpec = BlockSpec {
    keyword: "vllm",
    doc: "How vLLM runs on this chip.",
    fields: &[catalog::engine_setup::FIELDS],
    ..BlockSpec::EMPTY
};

const SYNONYMS: &[(&str, &str)] = &[
    ("gpus", "chips"),
    ("gpu", "chips"),
    ("tpus", "chips"),
    ("replicas", "nodes"),
    ("workers", "nodes"),
    ("environment", "env"),
    ("workingDir", "workdir"),
    ("imagePullPolicy", "pull_policy"),
    ("imagePullSecrets", "pull_secrets"),
    ("serviceAccountName", "service_account"),
    ("priorityClassName", "priority"),
    ("backoffLimit", "retries"),
    ("activeDeadlineSeconds", "timeout"),
    ("ttlSecondsAfterFinished", "keep"),
    ("volumes", "mount"),
    ("partition", "queue"),
];
