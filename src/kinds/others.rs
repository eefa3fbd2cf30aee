//! The kinds that accelc reads and does not write.

use crate::plan::{Abilities, Kind, Paths, Size, Usage};

const READ: Kind = Kind { usage: Usage::Other, restart_policy: None, ..Kind::PLAIN };

const fn of_apps(name: &'static str, size: Size) -> Kind {
    Kind { name, api_version: "apps/v1", object: name, paths: Paths { size, ..Paths::PLAIN }, ..READ }
}

const fn of_ray(name: &'static str, pods: &'static [&'static str]) -> Kind {
    let paths = Paths { pods, size: Size::InHolder("replicas"), hosts: "numOfHosts", driver: pods[0], ..Paths::PLAIN };
    Kind {
        name,
        api_version: "ray.io/v1",
        object: name,
        can: Abilities { span_tpu_hosts: true, ..Abilities::PLAIN },
        paths,
        refusals: super::ray_cluster::refusals,
        mounts_shared_memory: true,
        added_volumes: super::ray_pods::ADDED_VOLUMES,
        ..READ
    }
}

/// Its replicas may be one group, or copies that know nothing of each other.
pub static STATEFUL_SET: Kind = of_apps("StatefulSet", Size::Unknown);
pub static DAEMON_SET: Kind = of_apps("DaemonSet", Size::One);
pub static REPLICA_SET: Kind = of_apps("ReplicaSet", Size::One);
pub static RAY_CLUSTER: Kind =
    of_ray("RayCluster", &["spec.headGroupSpec.template", "spec.workerGroupSpecs.*.template"]);
pub static RAY_SERVICE: Kind = of_ray(
    "RayService",
    &["spec.rayClusterConfig.headGroupSpec.template", "spec.rayClusterConfig.workerGroupSpecs.*.template"],
);

/// Whatever else has containers, such as KServe's kinds. Its operator may add anything to them.
pub static UNKNOWN: Kind =
    Kind { name: "object", paths: Paths { pods: &[], size: Size::Unknown, ..Paths::PLAIN }, ..READ };
