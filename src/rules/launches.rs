//! What the rules about launch flags share.

use crate::engines;
use crate::kube::Container;
use crate::plan::{Engine, PodSet, Serve};

/// Each container that starts an engine, with its flags. Of a workload's, only those that the user wrote are given.
pub fn engines<'s>(set: &'s PodSet<'_>) -> Vec<(&'s Container, &'static Engine, Serve)> {
    if set.planned.is_some() {
        return match (set.served.as_deref(), set.pod.containers.first()) {
            (Some(served), Some(main)) if served.is_launched => vec![(main, served.engine, served.given.clone())],
            _ => Vec::new(),
        };
    }
    set.pod
        .running()
        .filter_map(|container| engines::find(container).map(|(engine, given)| (container, engine, given)))
        .collect()
}
