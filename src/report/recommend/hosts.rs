//! Where a chip can be had: on a cloud's machine, in a pool, or just as that chip.

use std::sync::Arc;

use super::Wish;
use crate::base::text::Text;
use crate::catalog::{Chip, Cluster, Fabric, Machine, Network, Pool, Shape};
use crate::estimate::{Devices, Reach};
use crate::kube::names::PLACEMENT_POLICY_LABEL;
use crate::lang::syntax::quote;
use crate::plan::Price;

/// The fabric that nodes of no known machine are taken to have.
const PLAIN_FABRIC: &str = "rdma";
/// Each is at least a third more than the one before.
const NODES: [u64; 16] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1_024];

pub struct Host {
    pub chip: Arc<Chip>,
    pub machine: Option<Arc<Machine>>,
    cluster: Option<Text>,
    pub is_slurm: bool,
    /// What joins its nodes, and the `network` that a plan must name for that.
    fabric: Option<Arc<Fabric>>,
    network: Option<&'static str>,
    /// A slice of several hosts must select a workload policy, and no pool names one.
    lacks_policy: bool,
    /// For one chip and hour.
    pub price: Option<f64>,
    /// The smallest first.
    pub shapes: Vec<Shape>,
    /// The chips that there are.
    pub most_chips: u64,
}

fn usual_shapes(chip: &Chip) -> impl Iterator<Item = Shape> {
    let ladder = chip.ladder().into_iter();
    ladder.filter(|shape| NODES.contains(&shape.nodes) && (shape.nodes > 1 || shape.chips().is_power_of_two()))
}

/// Parts of one node, and then whole nodes.
fn shapes_on(chip: &Chip, node: u64) -> impl Iterator<Item = Shape> {
    let parts = usual_shapes(chip).filter(move |shape| shape.nodes == 1 && shape.chips() < node);
    let can_join = chip.legal_counts(2, node).contains(&node);
    parts.chain(
        NODES.into_iter().filter(move |&nodes| nodes == 1 || can_join).map(move |nodes| Shape::plain(nodes, node)),
    )
}

fn list_price(chip: &Chip, machine: Option<&Machine>) -> Option<f64> {
    Price::of_one(chip, machine, false).filter(|price| !price.is_unconfirmed).map(|price| price.per_hour)
}

fn needs_policy(chip: &Chip) -> bool {
    chip.torus.as_ref().is_some_and(|torus| torus.needs_policy)
}

impl Host {
    fn bare(chip: &Arc<Chip>, fabrics: &[Arc<Fabric>]) -> Self {
        let network = chip.is_sold_with_fabric.then_some(PLAIN_FABRIC);
        Self {
            chip: chip.clone(),
            machine: None,
            cluster: None,
            is_slurm: false,
            fabric: fabrics.iter().find(|fabric| Some(fabric.name.as_str()) == network).cloned(),
            network,
            lacks_policy: needs_policy(chip),
            price: list_price(chip, None),
            shapes: usual_shapes(chip).collect(),
            most_chips: u64::MAX,
        }
    }

    /// Of machines that are alike, only the cheapest is among them.
    pub fn in_clouds(chip: &Arc<Chip>, fabrics: &[Arc<Fabric>], wish: &Wish) -> Vec<Self> {
        let has_machines = chip.torus.is_none() && wish.platform.is_none_or(|platform| !platform.is_own_site);
        let mut machines: Vec<&Arc<Machine>> =
            chip.machines.iter().filter(|machine| has_machines && machine.is_candidate_on(wish.platform)).collect();
        let price = |machine: &Machine| list_price(chip, Some(machine)).unwrap_or(f64::INFINITY);
        machines.sort_by(|one, other| price(one).total_cmp(&price(other)));
        let mut hosts: Vec<Self> = Vec::new();
        for machine in &machines {
            let traits = |machine: &Machine| (machine.chips, machine.fabric.is_some(), machine.gbps, machine.link);
            if hosts.iter().filter_map(|host| host.machine.as_ref()).any(|other| traits(other) == traits(machine)) {
                continue;
            }
            let is_offered = |shape: &Shape| match shape.nodes {
                // A part of a machine is no offer where there is a machine of that size.
                1 => shape.chips() == machine.chips || machines.iter().all(|other| other.chips != shape.chips()),
                // Machines with a part of a node's chips are not meant to be joined.
                _ => machine.chips >= chip.node_size(),
            };
            hosts.push(Self {
                machine: Some((*machine).clone()),
                fabric: fabrics.iter().find(|fabric| machine.fabric.as_deref() == Some(&fabric.name)).cloned(),
                network: None,
                price: list_price(chip, Some(machine)),
                shapes: shapes_on(chip, machine.chips).filter(is_offered).collect(),
                ..Self::bare(chip, fabrics)
            });
        }
        // Without a pool, nothing would bring the pods to such a chip.
        let has_no_label = chip.node_labels.is_empty() && chip.is_unconfirmed("node_labels");
        if hosts.is_empty() && !has_no_label { vec![Self::bare(chip, fabrics)] } else { hosts }
    }

    pub fn in_pool(cluster: &Cluster, pool: &Pool) -> Self {
        let chip = &pool.chip;
        let most_chips = pool.total_chips();
        let shapes: Vec<Shape> = match chip.torus {
            Some(_) => vec![Shape { slices: 1, ..pool.shape }],
            None => shapes_on(chip, pool.shape.chips_per_node).filter(|shape| shape.chips() <= most_chips).collect(),
        };
        let lacks_fabric = pool.network.is_none() && chip.is_sold_with_fabric && !cluster.is_slurm();
        Self {
            chip: chip.clone(),
            machine: pool.machine.clone(),
            cluster: Some(cluster.name.clone()),
            is_slurm: cluster.is_slurm(),
            fabric: if let Some(Network::Named(fabric)) = &pool.network { Some(fabric.clone()) } else { None },
            network: lacks_fabric.then_some("tcp"),
            lacks_policy: needs_policy(chip) && pool.placement_policy.is_none(),
            price: pool.price.or(list_price(chip, pool.machine.as_deref())),
            shapes,
            most_chips,
        }
    }

    pub fn devices(&self, shape: Shape) -> Devices {
        let of_machine = self.machine.as_ref().and_then(|machine| machine.gbps);
        let reach = match &self.fabric {
            Some(fabric) => Reach::Fabric(fabric.gbps.or(of_machine)),
            None if self.is_slurm => Reach::on_slurm(&self.chip),
            None => Reach::of_chips_alone(&self.chip),
        };
        Devices::new(&self.chip, shape, None, self.machine.as_ref().and_then(|machine| machine.link), reach)
    }

    /// Whether replicas of this shape can hand each other their caches at the fabric's speed.
    pub fn carries_caches(&self, shape: Shape) -> bool {
        let is_whole =
            shape.chips_per_node >= self.machine.as_ref().map_or(self.chip.node_size(), |machine| machine.chips);
        let suits =
            |fabric: &Arc<Fabric>| fabric.carries_caches() && (is_whole || !fabric.whole_nodes || fabric.is_divisible);
        !self.is_slurm && self.fabric.as_ref().is_some_and(suits)
    }

    /// Whether a plan pays for a machine of which it leaves a part to others.
    pub fn is_part(&self, shape: Shape) -> bool {
        self.cluster.is_none() && self.machine.as_ref().is_some_and(|machine| shape.chips() < machine.chips)
    }

    /// The fields that ask for a shape of it.
    pub fn fields(&self, shape: Shape, has_peers: bool) -> String {
        let mut fields: Vec<String> = self.cluster.iter().map(|name| format!("cluster = {}", quote(name))).collect();
        match self.machine.as_ref().filter(|_| self.cluster.is_none()) {
            Some(machine) => {
                fields.push(format!("machine_type = {}", quote(&machine.name)));
                fields.extend((shape.nodes > 1).then(|| format!("nodes = {}", shape.nodes)));
                fields.extend(self.is_part(shape).then(|| shape.as_field()));
            }
            None => fields.extend([format!("accelerator = {}", quote(&self.chip.name)), shape.as_field()]),
        }
        fields.extend(self.network.filter(|_| has_peers).map(|name| format!("network = \"{name}\"")));
        let mut lines = fields.join(", ");
        if self.lacks_policy && shape.nodes > 1 {
            lines += &format!("\nnode_selector = {{ \"{PLACEMENT_POLICY_LABEL}\" = \"NAME\" }} # put in your own");
        }
        lines
    }
}
