//! A bare Pod.

use crate::kube::names;
use crate::plan::{Abilities, Kind, Paths, PeerService, Rendezvous};

pub static KIND: Kind = Kind {
    name: names::POD,
    api_version: "v1",
    object: names::POD,
    template: "kinds/pod",
    can: Abilities { most_nodes: 1, expire: false, time_out: false, ..Abilities::PLAIN },
    rendezvous: Rendezvous { service: PeerService::Nobody, describes_itself: true, ..Rendezvous::PLAIN },
    paths: Paths { pods: &[""], ..Paths::PLAIN },
    ending: |pod| match pod.at("status.phase").text()? {
        "Succeeded" => Some(true),
        "Failed" => Some(false),
        _ => None,
    },
    ..Kind::PLAIN
};
