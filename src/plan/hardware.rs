//! The hardware that a group of pods was given.

use std::sync::Arc;

use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::catalog::{Allocation, Chip, Fabric, Machine, Platform, Pool, Shape, ShapeRequest, Share};

#[derive(Debug, Clone)]
pub struct Hardware {
    pub chip: Arc<Chip>,
    pub shape: Shape,
    pub share: Option<Share>,
    pub platform: Option<Platform>,
    /// What its chips are asked for by. It is empty without an accelerator.
    pub resource: Text,
    pub pool: Option<Arc<Pool>>,
    /// The machine has a place if the workload names it.
    pub machine: Option<Spanned<Arc<Machine>>>,
    pub allocation: Allocation,
    pub connection: Connection,
    pub price: Option<Price>,
    /// The fields that asked for this hardware.
    pub request: ShapeRequest,
}

/// How pods reach their peers on other nodes.
#[derive(Clone, Debug)]
pub enum Connection {
    /// The pods have no peers.
    Alone,
    /// Nothing was said, so it is whatever the chip or the user's own fields bring.
    Unstated,
    Tcp,
    Fabric(Arc<Fabric>),
}

/// Dollars an hour for all of a group's hardware.
#[derive(Debug, Clone)]
pub struct Price {
    pub per_hour: f64,
    /// The day of a list price. A site's own price has none.
    pub date: Option<Text>,
    pub is_unconfirmed: bool,
}

impl Price {
    /// The list price of one chip. On a machine that has none, that of the same chip elsewhere would mislead.
    pub fn of_one(chip: &Chip, machine: Option<&Machine>, is_spot: bool) -> Option<Self> {
        match machine.filter(|machine| machine.price.is_some() || machine.price_date.is_some()) {
            Some(machine) if chip.torus.is_none() => Self::on_machine(machine, is_spot),
            _ => Some(Self {
                per_hour: chip.price?,
                date: chip.price_date.clone(),
                is_unconfirmed: chip.is_unconfirmed("price"),
            }),
        }
    }

    fn on_machine(machine: &Machine, is_spot: bool) -> Option<Self> {
        let (whole, column) = match machine.spot_price {
            Some(spot) if is_spot => (spot, "spot"),
            _ => (machine.price?, "price"),
        };
        Some(Self {
            per_hour: whole / machine.chips as f64,
            date: machine.price_date.clone(),
            is_unconfirmed: machine.is_unconfirmed(column),
        })
    }
}

impl Hardware {
    /// Whether each pod has all chips of its node.
    pub fn has_whole_nodes(&self) -> bool {
        self.share.is_none() && self.shape.chips_per_node >= self.node_size()
    }

    pub fn node_size(&self) -> u64 {
        let of_pool = self.pool.as_ref().map(|pool| pool.shape.chips_per_node);
        self.machine.as_ref().map(|machine| machine.chips).or(of_pool).unwrap_or(self.chip.node_size())
    }

    /// Whether the pods get what their chip lists for several nodes. A fabric among that needs whole ones.
    pub fn takes_multi_node_needs(&self) -> bool {
        let is_plain = matches!(self.connection, Connection::Tcp) || !self.has_whole_nodes();
        self.shape.nodes > 1 && !(is_plain && self.chip.built_in_fabric().is_some())
    }

    /// The name of the fabric that accelc adds, if it adds one.
    pub fn fabric_name(&self) -> Option<&Text> {
        match &self.connection {
            Connection::Fabric(fabric) => Some(&fabric.name),
            _ if self.takes_multi_node_needs() => self.chip.built_in_fabric(),
            _ => None,
        }
    }
    /// The processes that a launcher starts on each node.
    pub fn processes_per_node(&self) -> u64 {
        (self.shape.chips_per_node * self.chip.processes_per_chip).max(1)
    }
}
