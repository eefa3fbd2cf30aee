//! A workload cut down for `run --local`. It is read anew for a Slurm cluster without containers, whose batch script
//! needs no operator to give a program its variables.

use std::sync::Arc;

use super::assemble;
use super::assignment::Assignment;
use super::checker::Checker;
use super::draft::Draft;
use crate::base::text::{and_list, count};
use crate::base::value::Reference;
use crate::catalog::cluster::Scheduler;
use crate::catalog::{Allocation, Cluster, Shape};
use crate::kube::{Content, Source};
use crate::lang::eval::Declaration;
use crate::plan::{Group, Target, Workload};

const MOST_NODES: u64 = 2;
const MOST_RANKS_OF_A_NODE: u64 = 2;

pub struct Rehearsal {
    pub workload: Workload,
    pub left_out: Vec<String>,
}

/// `real` has passed its checks, so whatever Slurm would refuse of it is just left out.
pub fn rehearsal<'a>(checker: &Checker<'_, 'a>, declaration: &Declaration<'a>, real: &Workload) -> Option<Rehearsal> {
    let cluster = Arc::new(Cluster {
        name: real.cluster.as_ref().map_or("local".into(), |cluster| cluster.name.clone()),
        defaults: real.cluster.as_ref().and_then(|cluster| cluster.defaults),
        scheduler: Scheduler::Slurm,
        ..Cluster::default()
    });
    let read = || {
        let draft = Draft::read(checker, declaration)?;
        let mut assignments = Vec::new();
        for (group, demand) in real.groups.iter().zip(&draft.demands) {
            let hardware = &group.hardware;
            assignments.push(Some(Assignment {
                alternative: demand
                    .alternatives
                    .iter()
                    .position(|one| hardware.chip.is_a(&one.choice.chip))
                    .unwrap_or(0),
                request: hardware.request,
                chip: hardware.chip.clone(),
                shape: smaller(group, real),
                share: None,
                pool: hardware.pool.as_ref(),
                machine: None,
                allocation: Allocation::Plugin,
            }));
        }
        assemble::workload(checker, &draft, Some(&cluster), &assignments)
    };
    let workload = checker.report().capture(read).0?;
    Some(Rehearsal { left_out: left_out(real, &workload), workload })
}

fn smaller(group: &Group, real: &Workload) -> Shape {
    let shape = group.hardware.shape;
    // The hosts of a TPU slice meet through its runtime, which this machine lacks.
    let is_alone = shape.topology.is_some() || (real.groups.len() > 1 && !real.is_pipeline());
    let chips = (MOST_RANKS_OF_A_NODE / group.hardware.chip.processes_per_chip.max(1)).max(1);
    let nodes = if is_alone { 1 } else { shape.nodes.min(MOST_NODES) };
    Shape { nodes, chips_per_node: shape.chips_per_node.min(chips), slices: 1, ..shape }
}

fn left_out(real: &Workload, small: &Workload) -> Vec<String> {
    let pods = || real.groups.iter().map(|group| &group.pod);
    let mains = || pods().map(|pod| &pod.containers[0]);
    let nodes = |workload: &Workload| workload.groups.iter().map(|group| group.hardware.shape.pods()).sum::<u64>();
    let is_volume = |source: &Source| !matches!(source, Source::Empty | Source::SharedMemory(_) | Source::Companion(_));
    let mut of_cluster: Vec<_> = mains().flat_map(|main| &main.env.0).collect();
    of_cluster.retain(|variable| {
        matches!(&variable.content, Content::Reference(reference) if !matches!(reference, Reference::Host(_)))
            && variable.name.span.is_written()
    });
    let names = and_list(of_cluster.iter().map(|variable| &variable.name.value));
    let parts = [
        (real.groups.iter().any(|group| !group.hardware.chip.is_cpu()), "the chips".into()),
        (nodes(real) > nodes(small), count(nodes(real) - nodes(small), "node")),
        (mains().any(|main| main.image.is_some()), "the image".into()),
        (mains().any(|main| main.wrappers.install.is_some()), "`install`".into()),
        (matches!(&real.target, Target::Slurm(batch) if batch.setup.is_some()), "`setup`".into()),
        (pods().flat_map(|pod| &pod.mounts).any(|mount| is_volume(&mount.source)), "the mounts".into()),
        (
            pods().flat_map(|pod| &pod.helpers).any(|helper| helper.name.span.is_written()),
            "the other containers".into(),
        ),
        (!of_cluster.is_empty(), format!("the cluster's values of {names}")),
        (real.running.array.is_some(), "all runs of the array but the first".into()),
        (real.running.timeout.is_some(), "the timeout".into()),
        (real.running.retries > 0, "the retries".into()),
    ];
    parts.into_iter().filter(|(applies, _)| *applies).map(|(_, part)| part).collect()
}
