//! Writes a cluster that an inventory has shown as a `cluster` block.

use super::source::{self, Printed};
use crate::base::choice::Named;
use crate::base::data::{Data, map};
use crate::base::units::{GIB, MIB, cpu_text, duration_text, size_text};
use crate::catalog::{Capacity, Cluster, Pool};
use crate::kube::names::CHIP_COUNT_LABEL;
use crate::lang::syntax;

pub fn block(cluster: &Cluster) -> String {
    let mut block = Printed::new("cluster", &cluster.name);
    block.set("scheduler", cluster.is_slurm().then(|| cluster.scheduler.name()));
    block.set("platform", cluster.platform.map(|platform| platform.name()));
    block.set("context", cluster.context.clone());
    block.set("login", cluster.login.clone());
    // Nodes without chips that keep pods away belong to the cluster itself.
    let is_for_jobs = |pool: &&Pool| !pool.chip.is_cpu() || taints(pool).is_empty();
    block.blocks = cluster.pools.iter().map(AsRef::as_ref).filter(is_for_jobs).map(pool).collect();
    syntax::format(&block.to_string())
}

fn taints(pool: &Pool) -> Vec<Data> {
    pool.nodes().first().map(|node| node.taints.clone()).unwrap_or_default()
}

fn pool(pool: &Pool) -> Printed {
    let mut block = Printed::new("pool", &pool.name);
    let shape = pool.shape;
    block.set("accelerator", &pool.chip.name);
    block.set("machine_type", pool.machine.as_ref().map(|machine| &machine.name));
    match shape.topology {
        Some(topology) => {
            block.write("topology", Some(topology.to_string()));
            block.set("slices", Some(shape.slices).filter(|&slices| slices > 1));
        }
        None => block.set("nodes", shape.nodes.max(1)),
    }
    // A node lists the parts of its chips, and a pool the chips.
    let parts = pool.share.as_ref().and_then(|share| share.per_chip).unwrap_or(1);
    block.set("chips_per_node", Some(shape.chips_per_node.div_ceil(parts)).filter(|&chips| chips > 0));
    block.set("share", pool.share.as_ref().map(|share| &share.name));
    block.write(
        "cpu",
        pool.millicores.map(|amount| cpu_text(if amount > 1_000 { amount / 1_000 * 1_000 } else { amount }).into()),
    );
    let rounded = |bytes: u64| if bytes > GIB { bytes / GIB * GIB } else { (bytes / MIB).max(1) * MIB };
    block.write("memory", pool.memory.map(|bytes| size_text(rounded(bytes)).into()));
    block.set("queue", pool.partition.clone());
    block.set("gres", if pool.has_no_gres { Data::Bool(false) } else { pool.gres.clone().into() });
    block.write("max_time", pool.max_time.map(|seconds| duration_text(seconds).into()));
    block.set("resource", pool.resource.clone().filter(|own| *own != pool.chip.resource && pool.share.is_none()));
    block.set("allocation", pool.allocation.map(Named::name));
    match &pool.capacity {
        Capacity::OnDemand => {}
        Capacity::Spot => block.set("spot", true),
        Capacity::FlexStart => block.set("flex_start", true),
        Capacity::Reserved(name) => block.set("reservation", name),
    }
    let is_needed = |key: &str| {
        key != CHIP_COUNT_LABEL
            || pool.node_selector.iter().any(|(key, _)| key.contains("gke-accelerator") && key != CHIP_COUNT_LABEL)
    };
    let labels = pool.node_selector.iter().filter(|(key, _)| is_needed(key));
    let labels: Vec<_> = labels.map(|(key, value)| (key.clone(), source::value(&value.clone().into()))).collect();
    block.write("node_selector", (!labels.is_empty()).then(|| source::map(labels.into_iter())));
    let own_taints = taints(pool).into_iter().filter(|taint| taint.get("key").text() != Some(&pool.chip.resource));
    block.set(
        "tolerations",
        own_taints.map(|taint| map! { "key" => taint.get("key").clone(), "operator" => "Exists" }).collect::<Data>(),
    );
    block
}
