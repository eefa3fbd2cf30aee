//! `accelc machines`: the clouds' machines.

use serde::Serialize;

use super::{Report, or_dash, table};
use crate::base::data::Data;
use crate::base::text::Text;
use crate::base::units::gib;
use crate::catalog::MachineChoice;
use crate::kube::resources;

use super::dollars;

#[derive(Serialize)]
pub struct MachineFacts {
    name: Text,
    platform: &'static str,
    accelerator: Text,
    chips: u64,
    cpu: Option<f64>,
    memory_bytes: Option<u64>,
    /// What pods can have of those two.
    allocatable_cpu: Option<f64>,
    allocatable_memory_bytes: Option<u64>,
    resources: Data,
    fabric: Option<Text>,
    fabric_gbps: Option<f64>,
    price_per_hour: Option<f64>,
    spot_price_per_hour: Option<f64>,
    price_date: Option<Text>,
    region: Option<Text>,
    unconfirmed: Vec<&'static str>,
}

impl MachineFacts {
    pub fn of(MachineChoice { chip, machine }: &MachineChoice) -> Self {
        let cores = |millicores: u64| millicores as f64 / 1000.0;
        let devices: Vec<(Text, u64)> =
            machine.allocatable.iter().filter(|(name, _)| name.contains('/')).cloned().collect();
        Self {
            name: machine.name.clone(),
            platform: machine.platform.name(),
            accelerator: chip.name.clone(),
            chips: machine.chips,
            cpu: machine.millicores.map(cores),
            memory_bytes: machine.memory,
            allocatable_cpu: machine.for_pods(resources::CPU).map(cores),
            allocatable_memory_bytes: machine.for_pods(resources::MEMORY),
            resources: Data::from_pairs(&devices),
            fabric: machine.fabric.as_deref().cloned(),
            fabric_gbps: machine.gbps,
            price_per_hour: machine.price,
            spot_price_per_hour: machine.spot_price,
            price_date: machine.price.and(machine.price_date.clone()),
            region: machine.region.clone(),
            unconfirmed: machine.unconfirmed.clone(),
        }
    }

    /// Its figures, by what they are.
    pub fn figures(&self) -> [(&'static str, String); 7] {
        let marked = |what: &str, figure: Option<String>| {
            or_dash(figure.map(|figure| if self.unconfirmed.contains(&what) { figure + "?" } else { figure }))
        };
        let rate = marked("gbps", self.fabric_gbps.map(|gbps| format!("{gbps} Gb/s")));
        [
            ("chips", format!("{} × {}", self.chips, self.accelerator)),
            ("cores", marked("allocatable", self.allocatable_cpu.map(|cores| format!("{cores:.1}")))),
            ("memory", marked("allocatable", self.allocatable_memory_bytes.map(|bytes| gib(bytes as f64)))),
            ("fabric", or_dash(self.fabric.as_ref().map(|name| format!("{name}, {rate}")))),
            ("$/hour", marked("price", self.price_per_hour.map(dollars))),
            ("spot", marked("spot", self.spot_price_per_hour.map(dollars))),
            ("price of", or_dash(self.price_date.as_ref())),
        ]
    }
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct Machines(pub Vec<MachineFacts>);

impl Report for Machines {
    fn to_text(&self) -> String {
        let row = |facts: &MachineFacts| {
            let [chips, cores, memory, fabric, price, spot, date] = facts.figures().map(|(_, figure)| figure);
            [facts.name.to_string(), facts.platform.into(), chips, cores, memory, fabric, price, spot, date]
        };
        let header = ["MACHINE", "PLATFORM", "CHIPS", "CORES", "MEMORY", "FABRIC", "$/HOUR", "SPOT", "PRICE OF"];
        table(header, self.0.iter().map(row))
            + "\nCores and memory are what pods can have. ? marks a figure that is estimated or \
                unconfirmed, and - one that is unknown.\n"
    }
}
