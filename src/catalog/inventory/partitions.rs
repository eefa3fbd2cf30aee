//! Groups the nodes of a Slurm cluster into pools.

use std::sync::Arc;

use indexmap::IndexMap;

use super::scontrol::{Gres, SlurmNode, SlurmSite};
use super::{Site, Stock};
use crate::base::text::Text;
use crate::catalog::cluster::Scheduler;
use crate::catalog::pool::Observed;
use crate::catalog::{Chip, Cluster, Node, Pool, Shape, chip_of_words};
use crate::kube::resources;

pub fn site(name: &Text, slurm: SlurmSite, chips: &[Arc<Chip>]) -> Site {
    let cluster = Cluster { name: name.clone(), scheduler: Scheduler::Slurm, ..Cluster::default() };
    let mut site = Site { cluster, stock: Vec::new() };
    // Most nodes are alike, and looking a chip up is slow.
    let mut known = IndexMap::new();
    let mut chip_of = |node: &SlurmNode| {
        let words: Vec<Text> =
            device(node).and_then(|gres| gres.model.clone()).into_iter().chain(node.features.clone()).collect();
        let look_up = || chip_of_words(chips, words.iter().map(Text::as_str)).cloned();
        known.entry(words.clone()).or_insert_with(look_up).clone()
    };
    for node in &slurm.nodes {
        if let Some(gres) = device(node) {
            site.add_stock(stock(node, gres, chip_of(node).as_deref()));
        }
    }
    let cpu = chips.iter().find(|chip| chip.is_cpu());
    for partition in slurm.partition_names() {
        let mut groups: IndexMap<_, (Arc<Chip>, Vec<&SlurmNode>)> = IndexMap::new();
        for node in slurm.nodes_in(partition).into_iter().filter(|node| !node.is_down && !node.is_drained) {
            let Some(chip) = chip_of(node).or(cpu.cloned().filter(|_| device(node).is_none())) else { continue };
            let key = (chip.name.clone(), device(node).map(|gres| (gres.without_count(), gres.count)), node.cpus);
            groups.entry(key).or_insert((chip, Vec::new())).1.push(node);
        }
        for (chip, nodes) in groups.into_values() {
            let pool = Pool {
                partition: Some(partition.clone()),
                max_time: slurm.partition(partition).and_then(|partition| partition.max_time),
                ..pool(site.pool_name(partition), chip, &nodes)
            };
            site.cluster.pools.push(Arc::new(pool));
        }
    }
    site.cluster.slurm = Some(Arc::new(slurm));
    site
}

fn device(node: &SlurmNode) -> Option<&Gres> {
    node.gres.iter().find(|gres| ["gpu", "npu", "hpu", "gaudi", "dcu", "mlu", "neuron"].contains(&&*gres.name))
}

fn stock(node: &SlurmNode, gres: &Gres, chip: Option<&Chip>) -> Stock {
    let working = if node.is_down { 0 } else { gres.count };
    let in_use = node.chips_in_use.min(gres.count);
    let idle = working.saturating_sub(in_use);
    Stock {
        model: chip.map_or(gres.without_count(), |chip| chip.name.clone()).into(),
        known: chip.is_some(),
        nodes: Some(1),
        total: gres.count,
        in_use,
        unhealthy: gres.count - working,
        cordoned: if node.is_drained { idle } else { 0 },
        free: if node.is_drained { 0 } else { idle },
    }
}

/// A site that names a chip among its nodes' features and has no gres for it hands out whole nodes.
fn pool(name: Text, chip: Arc<Chip>, nodes: &[&SlurmNode]) -> Pool {
    let gres = device(nodes[0]);
    let each = gres.map_or(if chip.is_cpu() { 0 } else { chip.node_size() }, |gres| gres.count);
    let millicores = nodes[0].cpus.map(|cpus| cpus * 1_000);
    let memory = nodes.iter().filter_map(|node| node.memory).min();
    let sizes = [(resources::CPU, millicores), (resources::MEMORY, memory)];
    let resources = sizes.into_iter().filter_map(|(name, amount)| Some((Text::new_static(name), amount?))).collect();
    let observed = Observed {
        free_chips: nodes.iter().map(|node| each.saturating_sub(node.chips_in_use)).sum(),
        all: [Node { resources, ..Node::default() }].into(),
        own: vec![0; nodes.len()],
        ..Observed::default()
    };
    Pool {
        millicores,
        memory,
        gres: gres.map(Gres::without_count),
        has_no_gres: gres.is_none() && !chip.is_cpu(),
        observed: Some(observed),
        ..Pool::new(name, chip, Shape::plain(nodes.len() as u64, each))
    }
}
