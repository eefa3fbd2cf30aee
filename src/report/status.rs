//! `accelc status`: a row for each run.

use serde::Serialize;

use super::{Report, dollars, or_dash, table, time_span};
use crate::base::choice::Named;
use crate::base::text::Text;
use crate::diagnose::Run;

#[derive(Serialize, Default)]
pub struct Status {
    runs: Vec<RunRow>,
}

#[derive(Serialize)]
struct RunRow {
    name: Text,
    job: Text,
    owner: Text,
    cluster: Text,
    state: &'static str,
    reason: Option<String>,
    age_seconds: Option<u64>,
    chips: u64,
    /// In dollars, so far.
    cost: Option<f64>,
    address: Option<String>,
}

impl Status {
    pub fn add(&mut self, cluster: Text, run: Run) {
        self.runs.push(RunRow {
            name: run.name,
            job: run.ticket.job,
            owner: run.ticket.owner,
            cluster,
            state: run.state.name(),
            reason: run.reason,
            age_seconds: run.age,
            chips: run.ticket.chips,
            cost: run.cost.map(|cost| (cost * 100.0).round() / 100.0),
            address: run.address,
        });
    }
}

impl Report for Status {
    fn to_text(&self) -> String {
        let row = |run: &RunRow| {
            [
                run.name.to_string(),
                run.state.into(),
                or_dash(run.age_seconds.map(|age| time_span(age as f64))),
                run.chips.to_string(),
                or_dash(run.cost.map(dollars)),
                run.owner.to_string(),
                run.cluster.to_string(),
                run.reason
                    .clone()
                    .or(run.address.as_ref().and_then(|all| all.split(' ').next().map(String::from)))
                    .unwrap_or_default(),
            ]
        };
        if self.runs.is_empty() {
            return String::new();
        }
        table(["NAME", "STATE", "AGE", "CHIPS", "COST", "OWNER", "CLUSTER", "NOTE"], self.runs.iter().map(row))
    }
}
