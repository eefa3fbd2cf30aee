//! A Deployment: a service whose replicas are one pod each.

use crate::plan::{Kind, Paths, PeerService, Rendezvous, Usage};

pub static KIND: Kind = Kind {
    name: "Deployment",
    api_version: "apps/v1",
    object: "Deployment",
    usage: Usage::Service,
    template: "kinds/deployment",
    restart_policy: None,
    paths: Paths { selector: "spec.selector.matchLabels", strategy: "spec.strategy", ..Paths::PLAIN },
    rendezvous: Rendezvous { service: PeerService::Nobody, ..Rendezvous::PLAIN },
    ..Kind::PLAIN
};
