//! `accelc plan`: what each workload takes, whether its model fits, where it goes and why, and what it costs.

use std::collections::BTreeSet;

use anstyle::Style;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::estimate::Estimate;
use super::roles::Order;
use super::{Report, Spread, about_dollars, dollars, or_dash, table, time_span};
use crate::base::text::{Text, and_list, count};
use crate::base::units::gib;
use crate::plan::{Connection, Group, Queueing, Workload};
use crate::project::Project;

#[derive(Serialize, Default)]
pub struct Plan {
    /// A job with roles has a row for each.
    workloads: Vec<Row>,
    /// The jobs with roles whose time is known.
    totals: Vec<Total>,
    pools: Vec<Demand>,
    /// The most that the workloads whose price is known cost at once.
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
    /// Those of an array, of which `replicas` run at once.
    runs: u64,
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

/// A job with all its roles.
#[derive(Serialize)]
struct Total {
    name: Text,
    namespace: Option<Text>,
    seconds: f64,
    cost: Option<f64>,
    /// The roles whose time or price is not known, and so is left out.
    without: Vec<Text>,
    #[serde(skip)]
    spread: Spread,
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
        let hardware = &group.hardware;
        let shape = group.hardware.shape;
        let price = group.hardware.price.as_ref();
        Self {
            name: workload.name.value.clone(),
            role: group.label(),
            namespace: workload.namespace().cloned(),
            kind: group.kind().map_or("Slurm", |kind| kind.name),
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
            runs: workload.running.array.map_or(1, |array| array.runs.value),
            memory: workload.work(group).fit().map(|fit| Memory {
                needed_bytes: fit.needed() as u64,
                available_bytes: fit.available as u64,
                fits: fit.is_possible(),
            }),
            estimate: Estimate::of(workload, group),
            cluster: workload.cluster.as_ref().map(|cluster| cluster.name.clone()),
            pool: hardware.pool.as_ref().map(|pool| pool.name.clone()),
            why: workload.why_there.clone(),
            cost_per_hour: price.map(|price| to_cents(price.per_hour * replicas as f64)),
            price_date: price.and_then(|price| price.date.clone()),
            price_unconfirmed: price.is_some_and(|price| price.is_unconfirmed),
        }
    }

    fn chips_in(&self, pool: &Text) -> u64 {
        if self.pool.as_ref() == Some(pool) { self.chips * self.slices * self.replicas } else { 0 }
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
        let needed = self.needed_bytes as f64;
        let available = self.available_bytes as f64;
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

impl Total {
    fn of(workload: &Workload, rows: &[Row], order: &Order) -> Option<Self> {
        let timed = rows.iter().find(|row| row.role.is_some() && row.estimate.seconds.is_some())?;
        // Without `after`, all roles end with the first.
        let times: Vec<Option<f64>> =
            rows.iter().map(|row| if workload.is_pipeline() { row } else { &rows[0] }.estimate.seconds).collect();
        times.iter().flatten().next()?;
        let mut cost = None;
        let mut without = Vec::new();
        for (row, seconds) in rows.iter().zip(&times) {
            match seconds.zip(row.cost_per_hour) {
                Some((seconds, price)) => *cost.get_or_insert(0.0) += seconds / 3_600.0 * price,
                None => without.extend(row.role.clone()),
            }
        }
        let seconds = order.longest_chain(&times.iter().map(|seconds| seconds.unwrap_or(0.0)).collect::<Vec<_>>());
        Some(Self {
            name: workload.name.value.clone(),
            namespace: workload.namespace().cloned(),
            seconds,
            cost,
            without,
            spread: timed.estimate.spread(),
        })
    }

    fn lines(&self) -> String {
        let bound = if self.without.is_empty() { "" } else { ", at least" };
        let mut lines = format!("  time    {}{bound}\n", self.spread.inversely(self.seconds, time_span));
        if let Some(cost) = self.cost {
            lines += &format!("  cost    {}{bound}\n", self.spread.inversely(cost, about_dollars));
        }
        if !self.without.is_empty() {
            lines += &format!("  note    the time or the price of {} is not known\n", and_list(&self.without));
        }
        lines
    }
}

/// The chips and the rows of each pool, by the names of its cluster and its own.
type Demands = FxHashMap<(Text, Text), (u64, u64)>;

impl Plan {
    pub fn of(project: &Project<'_, '_>) -> Self {
        let mut plan = Self::default();
        let mut demands = Demands::default();
        project.build(|_, workload| plan.add(workload, &mut demands));
        plan.cost_per_hour = to_cents(plan.cost_per_hour);
        for cluster in project.clusters() {
            for pool in &cluster.pools {
                let (demand, workloads) =
                    demands.get(&(cluster.name.clone(), pool.name.clone())).copied().unwrap_or_default();
                plan.pools.push(Demand {
                    cluster: cluster.name.clone(),
                    pool: pool.name.clone(),
                    accelerator: pool.chip.name.clone(),
                    chips: pool.total_chips(),
                    free: pool.free_chips(),
                    demand,
                    workloads,
                });
            }
        }
        plan
    }

    fn add(&mut self, workload: &Workload, demands: &mut Demands) {
        let rows: Vec<Row> = workload.groups.iter().map(|group| Row::of(workload, group)).collect();
        let order = Order::of(&workload.groups);
        self.cost_per_hour += order.peak(&rows.iter().map(|row| row.cost_per_hour.unwrap_or(0.0)).collect::<Vec<_>>());
        let pools: BTreeSet<(Text, Text)> =
            rows.iter().filter_map(|row| row.cluster.clone().zip(row.pool.clone())).collect();
        for (cluster, pool) in pools {
            let chips: Vec<f64> = rows.iter().map(|row| row.chips_in(&pool) as f64).collect();
            // Kueue reserves all steps of a pipeline at once.
            let held = if workload.running.queue_of(Queueing::Kueue).is_some() {
                chips.iter().sum()
            } else {
                order.peak(&chips)
            };
            let here = rows.iter().filter(|row| row.pool.as_ref() == Some(&pool)).count() as u64;
            let (demand, workloads) = demands.entry((cluster, pool)).or_default();
            *demand = demand.saturating_add(held as u64);
            *workloads += here;
        }
        self.totals.extend(Total::of(workload, &rows, &order));
        self.workloads.extend(rows);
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
        for total in &self.totals {
            sections.push(format!("{bold}{}, with all its roles{bold:#}\n{}", total.name, total.lines()));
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
                .then(|| "These are estimates. Four measured runs in five fall within such ranges.".into()),
        ];
        sections.push(notes.into_iter().flatten().map(|note| note + "\n").collect());
        sections.join("\n")
    }
}
