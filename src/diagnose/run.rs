//! A run as `status` shows it, and what `run` leaves with the cluster so that it can be shown.

use serde::{Deserialize, Serialize};

use crate::base::choice::choices;
use crate::base::text::Text;
use crate::plan::{Group, Target, Workload};

choices! {
    pub enum State {
        Queued = "queued",
        Starting = "starting",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl State {
    pub fn has_ended(self) -> bool {
        self >= Self::Succeeded
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    #[default]
    Job,
    Service,
    Schedule,
}

/// It is stored with the run, so later versions read it: fields may be added, and none may change its meaning.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ticket {
    pub job: Text,
    pub owner: Text,
    /// In milliseconds since 1970.
    pub submitted: u64,
    pub purpose: Purpose,
    /// The most that it holds at once.
    pub chips: u64,
    pub nodes: u64,
    /// Dollars an hour for those.
    pub price: Option<f64>,
    pub roles: Vec<Text>,
    /// The runs of an array, or the steps of a pipeline.
    pub parts: Option<u64>,
    /// The tasks of each node.
    pub tasks: u64,
    /// Its batch script ends it by itself, once it has had its grace.
    pub keeps_grace: bool,
}

impl Ticket {
    pub fn of(workload: &Workload, submitted: u64) -> Self {
        let groups = &workload.groups;
        let array = workload.running.array;
        let at_once = |amount: &dyn Fn(&Group) -> f64| {
            let each = groups.iter().map(|group| amount(group) * group.replicas() as f64);
            let all = if workload.is_pipeline() { each.fold(0.0, f64::max) } else { each.sum() };
            all * array.map_or(1, |array| array.at_once) as f64
        };
        let is_priced = |group: &Group| group.hardware.price.is_some() || group.hardware.chip.is_cpu();
        let price = at_once(&|group| group.hardware.price.as_ref().map_or(0.0, |price| price.per_hour));
        let purpose = if workload.running.schedule.is_some() {
            Purpose::Schedule
        } else if groups.iter().any(|group| group.server.is_some()) {
            Purpose::Service
        } else {
            Purpose::Job
        };
        Self {
            job: workload.name.value.clone(),
            owner: Text::default(),
            submitted,
            purpose,
            chips: at_once(&|group| group.hardware.shape.all_chips() as f64) as u64,
            nodes: at_once(&|group| group.hardware.shape.pods() as f64) as u64,
            price: (price > 0.0 && groups.iter().all(is_priced)).then_some(price),
            roles: groups.iter().filter_map(|group| group.role.clone()).collect(),
            parts: array.map(|array| array.runs.value).or(workload.is_pipeline().then_some(groups.len() as u64)),
            tasks: groups.iter().filter(|group| group.per_chip.is_some()).map(tasks_of).max().unwrap_or(1),
            keeps_grace: match &workload.target {
                Target::Slurm(batch) => batch.requests.iter().all(|request| request.grace.is_some()),
                Target::Kubernetes { .. } => false,
            },
        }
    }

    pub fn is_array(&self) -> bool {
        self.parts.is_some() && self.roles.is_empty()
    }

    /// How the lines of one node are marked.
    pub fn mark(&self, role: Option<&str>, rank: u64) -> String {
        let noun = role.filter(|_| !self.roles.is_empty()).unwrap_or(if self.is_array() { "run" } else { "node" });
        format!("{noun} {rank}")
    }
}

fn tasks_of(group: &Group) -> u64 {
    group.hardware.processes_per_node()
}

#[derive(Debug, Clone, Default)]
pub struct Run {
    pub name: Text,
    /// What its scheduler knows it by.
    pub handle: Text,
    pub ticket: Ticket,
    /// The ticket is the one that `accelc run` left. Otherwise it has only what the scheduler tells.
    pub has_ticket: bool,
    pub state: State,
    pub reason: Option<String>,
    /// It waits for something that `why` can explain, and that may not clear by itself.
    pub is_stuck: bool,
    /// The seconds since it was submitted, and those for which it has held its chips.
    pub age: Option<u64>,
    pub seconds: Option<u64>,
    pub cost: Option<f64>,
    /// How to reach a service.
    pub address: Option<String>,
}

impl Run {
    /// Whether its nodes talk to each other, as far as is known.
    pub fn peers(&self) -> Option<u64> {
        if self.ticket.is_array() { Some(1) } else { Some(self.ticket.nodes).filter(|&nodes| nodes > 0) }
    }
}
