//! The pools of a cluster that have a workload's chips and shape.

use std::sync::Arc;

use crate::base::text::count;
use crate::catalog::{Allocation, Chip, Cluster, Pool};
use crate::plan::fields;
use crate::resolve::assignment::{Assignment, Demand};
use crate::resolve::draft::Draft;

/// How many ways of giving pools to the roles are tried in one cluster.
const MOST_COMBINATIONS: usize = 64;

/// Every way of giving each role a pool of this cluster that has its chip and shape. The pools that have not go to
/// `lacks`.
pub fn combinations<'t>(
    draft: &Draft<'_, '_>,
    cluster: &'t Cluster,
    lacks: &mut Vec<String>,
) -> Vec<Vec<Option<Assignment<'t>>>> {
    let mut all: Vec<Vec<Option<Assignment<'t>>>> = vec![Vec::new()];
    for demand in &draft.demands {
        let role = demand.role.map(|_| format!(" for role `{}`", demand.early.name.value)).unwrap_or_default();
        let mut suitable = Vec::new();
        let mut unsuitable = Vec::new();
        for pool in &cluster.pools {
            match offer(demand, pool) {
                Ok(assignment) => suitable.push(assignment),
                Err(lack) => unsuitable.push(format!("{}/{}{role}: {lack}", cluster.name, pool.name)),
            }
        }
        if demand.role.is_none() || suitable.is_empty() {
            lacks.extend(unsuitable);
        }
        if cluster.pools.is_empty() {
            lacks.push(format!("{}: has no usable nodes", cluster.name));
        }
        suitable.sort_by_key(|assignment| assignment.alternative);
        let extended =
            all.iter().flat_map(|before| suitable.iter().map(|next| [&before[..], &[Some(next.clone())]].concat()));
        all = extended.take(MOST_COMBINATIONS.max(suitable.len())).collect();
    }
    all
}

/// What a pool can give, or what it lacks.
fn offer<'t>(demand: &Demand, pool: &'t Arc<Pool>) -> Result<Assignment<'t>, String> {
    if pool.is_queued_resource {
        return Err("is made of TPU VMs outside Kubernetes".into());
    }
    if let Some(wanted) = &demand.machine
        && let Some(has) = pool.machine_type.as_ref().or(pool.machine.as_ref().map(|machine| &machine.name))
        && wanted.name != *has
    {
        return Err(format!("has machines of type {has}, not {}", wanted.name));
    }
    let mut first_lack = None;
    for (index, alternative) in demand.alternatives.iter().enumerate() {
        if may_hold(pool, &alternative.choice.chip) {
            match offer_of_chip(demand, index, pool) {
                Ok(assignment) => return Ok(assignment),
                Err(lack) => first_lack = first_lack.or(Some(lack)),
            }
        }
    }
    Err(first_lack.unwrap_or_else(|| format!("has {}", pool.describe())))
}

/// Where no label tells a family's members apart, a pool of the family may hold any of them.
fn may_hold(pool: &Pool, chip: &Chip) -> bool {
    let is_like_family = chip.node_labels.is_empty()
        && chip.node_selector == pool.chip.node_selector
        && chip.resource == pool.chip.resource;
    pool.chip.is_a(chip) || (chip.is_a(&pool.chip) && is_like_family)
}

fn offer_of_chip<'t>(demand: &Demand, alternative: usize, pool: &'t Arc<Pool>) -> Result<Assignment<'t>, String> {
    let has = pool.shape;
    let assignments = demand
        .assignments(alternative, Some(pool))
        .map_err(|error| format!("has {}: {}", pool.describe(), error.message))?;
    let usual = &assignments[0];
    if !pool.chip.is_cpu()
        && let Some(wanted) = demand.early.value(fields::ALLOCATION)
        && let Some(way) = pool.allocation.or(pool.observed.as_ref().map(|_| Allocation::Plugin))
        && wanted != way
    {
        return Err(format!("hands its chips out by \"{way}\", not by \"{wanted}\""));
    }
    if usual.shape.chips() > 1 && pool.observed.as_ref().is_some_and(|observed| observed.time_slices.is_some()) {
        return Err(format!("has {}, time-sliced, and this needs whole chips", pool.describe()));
    }
    if let Some(machine) = &demand.machine
        && has.topology.is_none()
        && pool.share.is_none()
        && machine.chips != has.chips_per_node
    {
        return Err(format!("has {}, and a {} has {}", pool.describe(), machine.name, machine.chips));
    }
    let is_cut_on_demand = pool.observed.is_none() || usual.allocation == Allocation::Hami;
    let is_split_so = usual.share == pool.share || (pool.share.is_none() && is_cut_on_demand);
    let of_shape = assignments.iter().find(|assignment| {
        has.topology.is_none() || (assignment.shape.topology == has.topology && assignment.shape.nodes == has.nodes)
    });
    match of_shape {
        Some(assignment) if is_split_so => Ok(assignment.clone()),
        _ => Err(format!("has {}, and this needs {}", pool.describe(), describe(usual))),
    }
}

fn describe(Assignment { shape, share, .. }: &Assignment<'_>) -> String {
    match (shape.topology, share) {
        (Some(topology), _) => format!("{topology} on {}", count(shape.nodes, "host")),
        (None, Some(share)) => share.name.to_string(),
        (None, None) => "whole chips".into(),
    }
}
