//! GKE node pools and TPU queued resources: the fields of their REST bodies, and the gcloud commands that do the same.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Demands, networks};
use crate::base::data::{Data, lookup, variables};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::text::{Text, or_list, text};
use crate::catalog::{Capacity, Cluster, Platform, Pool};
use crate::kube::names::{GKE_GPU_LABEL, GKE_PARTITION_LABEL};
use crate::plan::{Fragment, Price};

const LONGEST_POOL_NAME: usize = 40;

/// The bodies by file name, and the script.
pub fn requests(cluster: &Cluster, demands: &Demands, report: &Reporter) -> (Vec<(Text, Fragment)>, Option<Fragment>) {
    let is_ours = |pool: &&Pool| {
        pool.observed.is_none() && (pool.is_queued_resource || cluster.platform == Some(Platform::gke()))
    };
    let pools: Vec<&Pool> = cluster.pools.iter().map(Arc::as_ref).filter(is_ours).collect();
    let Some((project, zone)) = cluster.project.as_ref().zip(cluster.zone.as_ref()).filter(|_| !pools.is_empty())
    else {
        let note = Diagnostic::general(
            Code::Unchecked,
            format!("no node pools are written for `{}`: it has no `project` and `zone`", cluster.name),
        )
        .topic(Topic::ClusterSetup);
        report.extend(cluster.span.filter(|_| !pools.is_empty()).map(|span| note.at(span)));
        return (Vec::new(), None);
    };
    let mut bodies = Vec::new();
    let mut node_pools = Vec::new();
    let mut queued = Vec::new();
    let mut policies = Vec::new();
    let summary: Data = pools.iter().map(|pool| summary(pool)).collect();
    for pool in pools {
        let at_pool = |error: Diagnostic| error.at_any(pool.span);
        if pool.is_queued_resource {
            let fields = queued_resource(pool, project, zone);
            bodies.push((
                text!("{}.queued-resource.json", pool.name),
                Fragment::new("infra/queued-resource", fields.clone()),
            ));
            queued.push(fields);
            continue;
        }
        let is_sliced = pool.shape.topology.is_some() && pool.shape.nodes > 1;
        let needs_policy = is_sliced && pool.chip.torus.as_ref().is_some_and(|torus| torus.needs_policy);
        // Nodes that NVLink joins are made as whole racks.
        let rack = pool.chip.linked_nodes.map(|nodes| format!("1x{}", nodes * pool.shape.chips_per_node));
        let policy = (needs_policy || rack.is_some())
            .then(|| pool.placement_policy.clone().unwrap_or(text!("{}-policy", pool.name)));
        let topology = pool.shape.topology.map(|topology| topology.to_string()).or(rack);
        policies.extend(policy.iter().map(|name| variables! { "name" => name, "topology" => topology.clone() }));
        let sizes = sizes(pool);
        for (index, &nodes) in sizes.iter().enumerate() {
            let name = if sizes.len() > 1 { text!("{}-{index}", pool.name) } else { pool.name.clone() };
            let own = NodePool { name: &name, nodes, zone, policy: policy.as_ref() };
            let Some(fields) = report.ok(node_pool(pool, cluster, &own, demands).map_err(at_pool)) else { break };
            bodies.push((text!("{name}.nodepool.json"), Fragment::new("infra/node-pool", fields.clone())));
            node_pools.push(fields);
        }
    }
    let script = variables! {
        "cluster" => &cluster.name,
        "project" => project,
        "zone" => zone,
        "location" => cluster.location.as_ref().unwrap_or(zone),
        "region" => zone.rsplit_once('-').map_or(zone.as_str(), |(region, _)| region),
        "summary" => summary,
        "policies" => policies,
        "node_pools" => node_pools,
        "queued_resources" => queued,
    };
    (bodies, Some(Fragment::new("infra/gcloud.sh", script)))
}

/// What a pool is and what it costs, for the question that the script asks.
fn summary(pool: &Pool) -> String {
    let of_list = Price::of_one(&pool.chip, pool.machine.as_deref(), pool.capacity == Capacity::Spot);
    let units = if pool.chip.is_cpu() { pool.shape.pods() } else { pool.total_chips() };
    let cost = match pool.price.or(of_list.map(|price| price.per_hour)) {
        Some(each) if pool.min_nodes.is_some() => format!("up to about ${:.2} an hour", each * units as f64),
        Some(each) => format!("about ${:.2} an hour", each * units as f64),
        None => "at a price that accelc does not know".into(),
    };
    format!("{}: {}, {cost}", pool.name, pool.describe())
}

/// The nodes of each node pool. A slice of several hosts is one of its own, and so is a rack.
fn sizes(pool: &Pool) -> Vec<u64> {
    let all = pool.shape.pods();
    let is_sliced = pool.shape.topology.is_some() && pool.shape.nodes > 1;
    let most = if is_sliced { pool.shape.nodes } else { pool.chip.linked_nodes.unwrap_or(all) };
    (0..all.div_ceil(most)).map(|index| most.min(all - index * most)).collect()
}

struct NodePool<'p> {
    name: &'p Text,
    nodes: u64,
    zone: &'p Text,
    policy: Option<&'p Text>,
}

fn node_pool(pool: &Pool, cluster: &Cluster, own: &NodePool<'_>, demands: &Demands) -> Result<Data, Diagnostic> {
    let NodePool { name, nodes: most, zone, policy } = *own;
    let wiring = demands.wiring(pool);
    let fabric = wiring.fabric.as_deref();
    let chip = &pool.chip;
    let shape = pool.shape;
    if name.len() > LONGEST_POOL_NAME || !name.starts_with(|c: char| c.is_ascii_lowercase()) {
        let error = Diagnostic::general(Code::InvalidName, format!("`{name}` is no name for a GKE node pool"));
        return Err(error.help(format!("it starts with a letter, and has at most {LONGEST_POOL_NAME} characters")));
    }
    if let Some(most) = lookup(&chip.most_per_node, Platform::gke().name()).filter(|most| **most < shape.chips_per_node)
    {
        let error =
            Diagnostic::general(Code::ChipCount, format!("GKE attaches at most {most} {} chips to a node", chip.name));
        return Err(error.help(format!("set `chips_per_node = {most}`")));
    }
    let known =
        wiring.machine.as_ref().or(chip.gke_machine(shape.chips_per_node).filter(|_| pool.machine_type.is_none()));
    let machine = pool.machine_type.clone().or(known.map(|known| known.name.clone())).ok_or_else(|| {
        let sizes: BTreeSet<u64> = chip
            .machines
            .iter()
            .filter(|machine| machine.platform == Platform::gke())
            .map(|machine| machine.chips)
            .collect();
        let or_sizes =
            if sizes.is_empty() { String::new() } else { format!(", or `chips_per_node` of {}", or_list(sizes)) };
        let error =
            Diagnostic::general(Code::MissingField, format!("no GKE machine type is known for pool `{}`", pool.name));
        error.help(format!("give it a `machine_type`{or_sizes}"))
    })?;
    let is_sliced = shape.topology.is_some() && shape.nodes > 1;
    let least = pool.min_nodes.map(|least| (least * most).div_ceil(shape.pods()));
    if is_sliced && pool.min_nodes.is_some_and(|least| least != 0) {
        return Err(Diagnostic::general(Code::Conflict, "a slice of several hosts is scaled all or nothing")
            .help("write `autoscale = true` without `min_nodes`"));
    }
    let of_gke =
        chip.labels_on(Platform::gke()).and_then(|terms| lookup(terms.first()?, GKE_GPU_LABEL)?.first().cloned());
    let gpu = lookup(&pool.node_selector, GKE_GPU_LABEL)
        .cloned()
        .flatten()
        .or(known.and_then(|known| known.label.clone()))
        .or(of_gke);
    if gpu.is_none() && !chip.is_cpu() && chip.torus.is_none() {
        return Err(Diagnostic::general(Code::Platform, format!("GKE has no accelerator type for {}", chip.name))
            .help("name the exact GPU"));
    }
    let partition = lookup(&pool.selector(cluster, pool.share.as_ref()).labels, GKE_PARTITION_LABEL).cloned();
    // GKE sets its own labels, and refuses them from others.
    let own_labels = pool
        .node_selector
        .iter()
        .filter(|(key, _)| !["google.com/", "kubernetes.io/", "k8s.io/"].iter().any(|domain| key.contains(domain)));
    let mut labels: Vec<(Text, Text)> =
        own_labels.filter_map(|(key, value)| Some((key.clone(), value.clone()?))).collect();
    labels.extend(fabric.iter().flat_map(|fabric| fabric.node_labels.clone()));
    let accelerator_flag = gpu.as_ref().map(|gpu| {
        let partition = partition.iter().map(|size| format!(",gpu-partition-size={size}")).collect::<String>();
        format!("type={gpu},count={},gpu-driver-version=latest{partition}", shape.chips_per_node)
    });
    let chips = shape.chips_per_node.to_string();
    let gpu = gpu.map(
        |gpu| variables! { "type" => gpu, "count" => chips, "partition" => partition, "flag" => accelerator_flag },
    );
    let labels_flag: Vec<String> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    Ok(variables! {
        "name" => name,
        "zone" => zone,
        "machine" => machine,
        "nodes" => least.unwrap_or(most),
        "autoscaling" => least.map(|least| variables! { "least" => least, "most" => most }),
        "topology" => shape.topology.filter(|_| is_sliced && policy.is_none()).map(|topology| topology.to_string()),
        "policy" => policy,
        "has_fabric" => wiring.fabric.is_some(),
        // A reservation has a placement of its own.
        "is_compact" => wiring.fabric.is_some() && pool.capacity.reservation().is_none(),
        "networks" => wiring.fabric.as_ref().map(|fabric| networks::of_pool(cluster, pool, fabric)),
        "network_profile" => fabric.and_then(|fabric| fabric.network_profile.as_ref()),
        "huge_pages" => fabric.and_then(|fabric| fabric.huge_pages),
        "is_queued" => pool.capacity == Capacity::FlexStart && demands.is_provisioned_by_kueue(pool, cluster),
        "gpu" => gpu,
        "flex_start" => pool.capacity == Capacity::FlexStart,
        "spot" => pool.capacity == Capacity::Spot,
        "reservation" => pool.capacity.reservation(),
        "labels" => Data::from_pairs(&labels),
        "labels_flag" => labels_flag.join(","),
    })
}

fn queued_resource(pool: &Pool, project: &Text, zone: &Text) -> Data {
    let shape = pool.shape;
    let torus = pool.chip.torus.as_ref();
    // A slice's name means its default shape; any other must be spelt out.
    let is_default = torus.is_some_and(|torus| torus.topologies(shape.chips()).first() == shape.topology.as_ref());
    let parent = format!("projects/{project}/locations/{zone}");
    let api_type = torus.and_then(|torus| torus.api_type.as_ref());
    variables! {
        "name" => &pool.name,
        "reservation_path" => pool.capacity.reservation().map(|name| format!("{parent}/reservations/{name}")),
        "reservation" => pool.capacity.reservation(),
        "parent" => parent,
        "slices" => shape.slices,
        "runtime" => torus.and_then(|torus| torus.runtime.clone()),
        "slice_name" => torus.filter(|_| is_default).map(|torus| torus.slice_name(shape.chips())),
        "type" => api_type,
        "type_flag" => api_type.map(|name| name.to_lowercase()),
        "topology" => shape.topology.map(|topology| topology.to_string()),
        "spot" => pool.capacity == Capacity::Spot,
    }
}
