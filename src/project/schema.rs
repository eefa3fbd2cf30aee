//! The language's whole schema, gathered from those who read its blocks.

use std::sync::LazyLock;

use crate::lang::schema::{BlockSpec, Schema};
use crate::resolve::blocks;
use crate::{catalog, engines, resolve};

pub static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    Schema::new(
        &[&blocks::JOB, &blocks::SERVICE],
        &[&catalog::cluster::BLOCK, &ACCELERATOR, &FABRIC, &catalog::model::BLOCK, &crate::rules::policy::BLOCK],
        SYNONYMS,
    )
});

static ACCELERATOR: LazyLock<BlockSpec> =
    LazyLock::new(|| catalog::chip::keys::block(engines::ALL.iter().map(|engine| engine.chip_block)));

static FABRIC: LazyLock<BlockSpec> = LazyLock::new(|| catalog::fabric::block(&resolve::SIDECAR));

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
    ("instance_type", "machine_type"),
    ("machine", "machine_type"),
    ("fabric", "network"),
];
