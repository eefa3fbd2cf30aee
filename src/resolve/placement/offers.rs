//! The pools of a cluster that have a workload's chips and shape.

use std::sync::Arc;

use crate::base::text::count;
use crate::catalog::{Allocation, Cluster, Pool};
use crate::plan::fields;
use crate::resolve::{Assignment, Draft, Part};

/// How many ways of giving pools to the roles are tried in one cluster.
const MOST_COMBINATIONS: usize = 64;

/// Every way of giving each part a pool of this cluster that has its chip and shape. The pools that have not go to
/// `lacks`.
pub fn combinations<'t, 'a>(
    draft: &Draft<'_, 'a>,
    cluster: &'t Cluster,
    lacks: &mut Vec<String>,
) -> Vec<Vec<Option<Assignment<'t>>>> {
    let mut all: Vec<Vec<Option<Assignment<'t>>>> = vec![Vec::new()];
    for part in &draft.parts {
        let role = part.role.map(|_| format!(" for role `{}`", part.early.name.value)).unwrap_or_default();
        let (mut suitable, mut unsuitable) = (Vec::new(), Vec::new());
        for pool in &cluster.pools {
            match offer(part, pool) {
                Ok(assignment) => suitable.push(assignment),
                Err(lack) => unsuitable.push(format!("{}/{}{role}: {lack}", cluster.name, pool.name)),
            }
        }
        lacks.extend(unsuitable.into_iter().filter(|_| role.is_empty() || suitable.is_empty()));
        lacks.extend(cluster.pools.is_empty().then(|| format!("{}: has no usable nodes", cluster.name)));
        suitable.sort_by_key(|assignment| assignment.option);
        let extended =
            all.iter().flat_map(|before| suitable.iter().map(|next| [&before[..], &[Some(next.clone())]].concat()));
        all = extended.take(MOST_COMBINATIONS.max(suitable.len())).collect();
    }
    all
}

/// What a pool can give a part, or what it lacks.
fn offer<'t>(part: &Part, pool: &'t Arc<Pool>) -> Result<Assignment<'t>, String> {
    if pool.is_queued_resource {
        return Err("is made of TPU VMs outside Kubernetes".into());
    }
    if let Some((wanted, has)) = part
        .machine
        .as_ref()
        .zip(pool.machine_type.as_ref().or(pool.machine.as_ref().map(|machine| &machine.name)))
        .filter(|(wanted, has)| wanted.name != **has)
    {
        return Err(format!("has machines of type {has}, not {}", wanted.name));
    }
    let way = pool.allocation.or(pool.observed.as_ref().map(|_| Allocation::Plugin)).filter(|_| !pool.chip.is_cpu());
    let other_way = part.early.value(fields::ALLOCATION).zip(way).filter(|(wanted, has)| wanted != has);
    let mut lack = None;
    for (option, (asked, _)) in part.options.iter().enumerate() {
        // Where no label tells a family's members apart, a pool of the family may hold any of them.
        let may_be_it = asked.chip.is_a(&pool.chip)
            && asked.chip.node_labels.is_empty()
            && asked.chip.node_selector == pool.chip.node_selector
            && asked.chip.resource == pool.chip.resource;
        if !pool.chip.is_a(&asked.chip) && !may_be_it {
            continue;
        }
        let assignments = match part.assignments(option, Some(pool)) {
            Ok(assignments) => assignments,
            Err(error) => {
                lack.get_or_insert(format!("has {}: {}", pool.describe(), error.message));
                continue;
            }
        };
        let (wanted, has) = (&assignments[0], pool.shape);
        let is_time_sliced = pool.observed.as_ref().is_some_and(|observed| observed.time_slices.is_some());
        let problem = match other_way {
            Some((wanted, has)) => Some(format!("hands its chips out by \"{has}\", not by \"{wanted}\"")),
            None if is_time_sliced && wanted.shape.chips() > 1 => {
                Some(format!("has {}, time-sliced, and this needs whole chips", pool.describe()))
            }
            None => part
                .machine
                .as_ref()
                .filter(|machine| has.topology.is_none() && machine.chips != has.chips_per_node && pool.share.is_none())
                .map(|machine| format!("has {}, and a {} has {}", pool.describe(), machine.name, machine.chips)),
        };
        if problem.is_some() {
            lack = lack.or(problem);
            continue;
        }
        let is_cut_on_demand = pool.observed.is_none() || wanted.allocation == Allocation::Hami;
        let is_split_so = wanted.share == pool.share || (pool.share.is_none() && is_cut_on_demand);
        let needs =
            wanted.shape.topology.map_or(
                wanted.share.as_ref().map_or("whole chips".into(), |share| share.name.to_string()),
                |topology| format!("{topology} on {}", count(wanted.shape.nodes, "host")),
            );
        let has_shape = |assignment: &Assignment<'t>| {
            has.topology.is_none() || (assignment.shape.topology, assignment.shape.nodes) == (has.topology, has.nodes)
        };
        match assignments.into_iter().find(has_shape).filter(|_| is_split_so) {
            Some(assignment) => return Ok(assignment),
            None => drop(lack.get_or_insert(format!("has {}, and this needs {needs}", pool.describe()))),
        }
    }
    Err(lack.unwrap_or_else(|| format!("has {}", pool.describe())))
}
