//! `accelc plan`: what each workload takes, whether its model fits, where it goes and why, and what it costs.

use std::collections::BTreeSet;
use std::sync::Arc;

use anstyle::Style;
use serde::Serialize;

use super::estimate::Estimate;
use super::{Report, dollars, or_dash, table};
use crate::base::text::{Text, and_list, count};
use crate::base::units::gib;
use crate::catalog::Cluster;
use crate::plan::{Connection, Group, Workload};
use crate::project::Project;

#[derive(Serialize, Default)]
pub struct Plan {
    /// A job with roles has a row for each.
    workloads: Vec<Row>,
    pools: Vec<Demand>,
    /// Of the workloads whose price is known.
    cost_per_hour: f64,
    #[serde(skip)]
    pub has_color: bool,
}

#[derive(Serialize)]
pub struct Row {
    name: Text,
    role: Option<Text>,
    namespace: Option<Text>,
    kind: &'static str,
    accelerator: Text,
    machine_type: Option<Text>,
    /// A fabric, or "tcp". It is null where there are no peers, or where accelc adds nothing and was told nothing.
    network: Option<Text>,
    share: Option<Text>,
    topology: Option<String>,
    /// Chips and nodes are those of one slice of one replica.
    chips: u64,
    nodes: u64,
    chips_per_node: u64,
    slices: u64,
    replicas: u64,
    /// The floor.
    memory: Option<Memory>,
    estimate: Estimate,
    cluster: Option<Text>,
    pool: Option<Text>,
    why: Option<String>,
    cost_per_hour: Option<f64>,
    /// Null for a site's own price.
    price_date: Option<Text>,
    price_unconfirmed: bool,
}

/// On each device.
#[derive(Serialize)]
struct Memory {
    needed_bytes: u64,
    available_bytes: u64,
    fits: bool,
}

#[derive(Serialize)]
struct Demand {
    cluster: Text,
    pool: Text,
    accelerator: Text,
    chips: u64,
    free: u64,
    demand: u64,
    workloads: u64,
}

impl Row {
    pub fn of(workload: &Workload, group: &Group) -> Self {
        let replicas = workload.running.array.map_or(group.replicas(), |array| array.at_once);
        let (hardware, shape, price) = (&group.hardware, group.hardware.shape, group.hardware.price.as_ref());
        Self {
            name: workload.name.value.clone(),
            role: group.role.clone(),
            namespace: workload.namespace().cloned(),
            kind: workload.kind().map_or("Slurm", |kind| kind.name),
            accelerator: hardware.chip.name.clone(),
            machine_type: hardware.machine.as_ref().map(|machine| machine.name.clone()),
            network: hardware
                .fabric_name()
                .cloned()
                .or(matches!(hardware.connection, Connection::Tcp).then(|| "tcp".into())),
            share: hardware.share.as_ref().map(|share| share.name.clone()),
            topology: shape.topology.map(|topology| topology.to_string()),
            chips: shape.chips(),
            nodes: shape.nodes,
            chips_per_node: shape.chips_per_node,
            slices: shape.slices,
            replicas,
            memory: group.fit().map(|fit| Memory {
                needed_bytes: fit.needed() as u64,
                available_bytes: fit.available as u64,
                fits: fit.is_possible(),
            }),
            estimate: Estimate::of(group),
            cluster: workload.cluster.as_ref().map(|cluster| cluster.name.clone()),
            pool: hardware.pool.as_ref().map(|pool| pool.name.clone()),
            why: workload.why_there.clone(),
            cost_per_hour: price.map(|price| to_cents(price.per_hour * replicas as f64)),
            price_date: price.and_then(|price| price.date.clone()),
            price_unconfirmed: price.is_some_and(|price| price.is_unconfirmed),
        }
    }

    fn chip(&self) -> String {
        self.topology
            .as_deref()
            .or(self.share.as_deref())
            .into_iter()
            .fold(self.accelerator.to_string(), |chip, detail| format!("{chip} {detail}"))
    }

    /// "h100 on p5.48xlarge with efa".
    fn hardware(&self) -> String {
        let machine = self.machine_type.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        let network = self.network.as_ref().map(|name| format!(" with {name}")).unwrap_or_default();
        format!("{}{machine}{network}", self.chip())
    }

    fn times(&self, each: u64) -> String {
        match self.slices * self.replicas {
            1 => each.to_string(),
            copies => format!("{copies} × {each}"),
        }
    }

    fn cost(&self) -> String {
        or_dash(self.cost_per_hour.map(|cost| dollars(cost) + if self.price_unconfirmed { "?" } else { "" }))
    }

    fn estimates(&self, has_color: bool) -> Vec<(&'static str, String)> {
        self.estimate.lines(self.memory.as_ref().map(Memory::bar), has_color)
    }

    fn place(&self) -> Option<String> {
        Some(format!("{}/{}", self.cluster.as_ref()?, self.pool.as_ref()?))
    }

    /// The row as a few lines of Markdown, for an editor.
    pub fn summary(&self) -> String {
        let role = self.role.as_ref().map(|role| format!(", role `{role}`")).unwrap_or_default();
        let size = format!("{} on {}", count(self.chips, "chip"), count(self.nodes, "node"));
        let copies = Some(self.slices * self.replicas)
            .filter(|&copies| copies != 1)
            .map(|copies| format!(", {copies} times"))
            .unwrap_or_default();
        let date =
            self.price_date.as_ref().map_or("the pool's price".into(), |date| format!("the list price of {date}"));
        let lines = [
            Some(format!("**{}** ({}{role})\n", self.name, self.kind)),
            Some(format!("- {}: {size}{copies}", self.hardware())),
            Some(
                self.estimates(false)
                    .iter()
                    .map(|(what, line)| format!("- {what}{} {line}", if what.is_empty() { " " } else { ":" }))
                    .collect::<Vec<_>>()
                    .join("\n"),
            )
            .filter(|lines| !lines.is_empty()),
            self.place().zip(self.why.as_ref()).map(|(place, why)| format!("- in {place}: {why}")),
            self.cost_per_hour.map(|_| format!("- {} an hour, at {date}", self.cost())),
        ];
        lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}

fn to_cents(amount: f64) -> f64 {
    (amount * 100.0).round() / 100.0
}

impl Memory {
    fn bar(&self) -> String {
        const WIDTH: usize = 10;
        let (needed, available) = (self.needed_bytes as f64, self.available_bytes as f64);
        let filled = ((needed / available * WIDTH as f64).ceil() as usize).min(WIDTH);
        format!(
            "{}{} {} of {}",
            "█".repeat(filled),
            "░".repeat(WIDTH - filled),
            gib(needed).trim_end_matches(" GiB"),
            gib(available)
        )
    }
}

impl Plan {
    pub fn of(project: &Project<'_, '_>) -> Self {
        let mut plan = Self::default();
        project
            .build(|_, workload| plan.workloads.extend(workload.groups.iter().map(|group| Row::of(workload, group))));
        plan.finish(&project.clusters())
    }

    /// Adds up what is asked of each pool.
    fn finish(mut self, clusters: &[Arc<Cluster>]) -> Self {
        self.cost_per_hour =
            to_cents(self.workloads.iter().filter_map(|row| row.cost_per_hour).fold(0.0, |sum, cost| sum + cost));
        for (cluster, pool) in clusters.iter().flat_map(|cluster| cluster.pools.iter().map(move |pool| (cluster, pool)))
        {
            let here = self
                .workloads
                .iter()
                .filter(|row| row.cluster.as_ref() == Some(&cluster.name) && row.pool.as_ref() == Some(&pool.name));
            let (demand, workloads) = here.fold((0u64, 0), |(chips, rows), row| {
                (chips.saturating_add(row.chips * row.slices * row.replicas), rows + 1)
            });
            let (cluster, accelerator) = (cluster.name.clone(), pool.chip.name.clone());
            self.pools.push(Demand {
                cluster,
                pool: pool.name.clone(),
                accelerator,
                chips: pool.total_chips(),
                free: pool.free_chips(),
                demand,
                workloads,
            });
        }
        self
    }
}

impl Report for Plan {
    fn to_text(&self) -> String {
        let name = |row: &Row| row.role.iter().fold(row.name.to_string(), |name, role| format!("{name}/{role}"));
        let row = |row: &Row| {
            [name(row), row.kind.into(), row.hardware(), row.times(row.chips), row.times(row.nodes), row.cost()]
        };
        let mut sections = vec![table(
            ["WORKLOAD", "KIND", "ACCELERATOR", "CHIPS", "NODES", "$/HOUR"],
            self.workloads.iter().map(row),
        )];
        let bold = if self.has_color { Style::new().bold() } else { Style::new() };
        for row in self.workloads.iter().filter(|row| !row.estimate.is_empty()) {
            let lines: String =
                row.estimates(self.has_color).iter().map(|(what, line)| format!("  {what:<8}{line}\n")).collect();
            sections.push(format!("{bold}{}{bold:#}\n{lines}", name(row)));
        }
        if !self.pools.is_empty() {
            sections.push(table(
                ["WORKLOAD", "CLUSTER/POOL", "WHY"],
                self.workloads.iter().filter_map(|row| Some([name(row), row.place()?, row.why.clone()?])),
            ));
            let row = |pool: &Demand| {
                let queues = if pool.demand > pool.free { ", so some will queue" } else { "" };
                [
                    format!("{}/{}", pool.cluster, pool.pool),
                    pool.accelerator.to_string(),
                    pool.chips.to_string(),
                    pool.free.to_string(),
                    format!("{}{queues}", pool.demand),
                ]
            };
            sections.push(table(["POOL", "ACCELERATOR", "CHIPS", "FREE", "DEMAND"], self.pools.iter().map(row)));
        }
        let dates: BTreeSet<&Text> = self.workloads.iter().filter_map(|row| row.price_date.as_ref()).collect();
        let unpriced = self.workloads.iter().filter(|row| row.cost_per_hour.is_none()).count();
        let notes = [
            (unpriced < self.workloads.len()).then(|| format!("Together {} an hour.", dollars(self.cost_per_hour))),
            (!dates.is_empty()).then(|| format!("List prices are those of {}.", and_list(dates))),
            self.workloads.iter().any(|row| row.price_unconfirmed).then(|| "? marks a second-hand price.".into()),
            (unpriced > 0).then(|| format!("No price is known for {}.", count(unpriced as u64, "row"))),
            self.workloads
                .iter()
                .any(|row| !row.estimate.is_empty())
                .then(|| "Memory, speed, time and cost are estimates, not measurements.".into()),
        ];
        sections.push(notes.into_iter().flatten().map(|note| note + "\n").collect());
        sections.join("\n")
    }
}
