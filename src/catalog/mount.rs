//! The `mount` block, which chips and workloads have.

use crate::base::diagnostic::Reporter;
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::kube::{Mount, Source};
use crate::lang::schema::{BlockSpec, FieldName, Form, List, Record, Type, keys};

keys! {
    pub static FIELDS;
    PVC: Text = "pvc", Form::TEXT, "A PersistentVolumeClaim.";
    HOST: Text = "host", Form::TEXT, "A path on the node.";
    SECRET: Text = "secret", Form::TEXT, "A Secret.";
    CONFIG_MAP: Text = "config_map", Form::TEXT, "A ConfigMap.";
    NFS: Text = "nfs", Form::TEXT, "An NFS export, as \"server:/path\".";
    BUCKET: Text = "bucket", Form::TEXT,
        "A bucket or a folder in it: \"gs://name\" through GKE's FUSE driver, or \"s3://name\" through Mountpoint's.";
    SCRATCH: u64 = "scratch", Form::SIZE, "An empty folder of at most this size.";
    EMPTY: Text = "empty", Form::word(|| vec!["disk", "memory"]), "An empty folder on this medium.";
    SIZE: u64 = "size", Form::SIZE, "The most that an `empty` folder may hold.";
    HOST_TYPE: Text = "host_type", Form::word(|| HOST_TYPES.split(' ').collect()),
        "What Kubernetes must find or make at `host`.";
    MODE: Text = "mode", Form::TEXT, "The permissions of the files of a `secret` or a `config_map`, such as \"755\".";
    READ_ONLY: bool = "read_only", Form::FLAG, "Mount it read-only.";
    SUB_PATH: Text = "sub_path", Form::TEXT, "Mount only this part of the source.";
    OPTIONS: List = "options", Form::one_or_more(&Type::Text),
        "Mount options. Only a bucket has them in a pod; a claim's belong to its PersistentVolume.";
    NAME: Text = "name", Form::TEXT, "The volume's name, for `patch`.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "mount",
    name: Some("path"),
    doc: "A volume at this path, from exactly one source. All containers see a workload's. One in an `init` or a \
        `sidecar` is for that container alone.",
    fields: &[FIELDS],
    alternatives: &[SOURCES],
    ..BlockSpec::EMPTY
};

pub const SOURCES: &[FieldName] =
    &[PVC.name, HOST.name, SECRET.name, CONFIG_MAP.name, NFS.name, BUCKET.name, SCRATCH.name, EMPTY.name];

const HOST_TYPES: &str = "Directory DirectoryOrCreate File FileOrCreate Socket CharDevice BlockDevice";

/// The mounts of a block that may only mount the node's own paths.
pub(super) fn of_hosts(record: &Record, report: &Reporter) -> Vec<Mount> {
    let mount = |block: &Record| {
        block.require(HOST, "\"/path/on/the/node\"", report);
        let mount = Mount::new(Spanned::nowhere(block.name.value.clone()), Source::Host(block.value(HOST)?));
        Some(Mount { name: block.value(NAME), read_only: block.is_on(READ_ONLY), ..mount })
    };
    record.blocks(&BLOCK).filter_map(mount).collect()
}
