//! The state of a run on Slurm, from squeue and from the files in its folder. Those outlast the queue's memory, so no
//! accounting is needed.

use std::collections::BTreeMap;

use super::{Purpose, Run, State, Ticket};
use crate::base::text::{Text, count};
use crate::catalog::slurm_units;

/// The name of the batch script in a run's folder, by which squeue shows whose job it is.
pub const SCRIPT: &str = "accelc.sbatch";

/// What squeue is asked for. The last two fields are the user's own text.
pub const ROW_FORMAT: &str = "%A|%F|%u|%T|%V|%M|%D|%b|%P|%r|%j|%o";

#[derive(Clone, Debug)]
pub struct Row {
    pub id: Text,
    /// That of its array, or else its own.
    pub whole_id: Text,
    pub user: Text,
    pub state: Text,
    submitted: Option<u64>,
    seconds: Option<u64>,
    nodes: u64,
    chips_per_node: u64,
    partition: Text,
    reason: Text,
    pub name: Text,
    command: Text,
}

impl Row {
    pub fn parse(line: &str) -> Option<Self> {
        let cells: Vec<&str> = line.splitn(12, '|').collect();
        let [id, whole_id, user, state, submitted, used, nodes, gres, partition, reason, name, command] = cells[..]
        else {
            return None;
        };
        Some(Self {
            id: id.parse::<u64>().ok().map(|_| id.into())?,
            whole_id: whole_id.into(),
            user: user.into(),
            state: state.into(),
            submitted: submitted.parse().ok(),
            seconds: slurm_units::seconds(used),
            nodes: nodes.parse().unwrap_or(1),
            chips_per_node: gres.rsplit([':', '=']).next().and_then(|count| count.parse().ok()).unwrap_or(0),
            partition: partition.into(),
            reason: reason.into(),
            name: name.into(),
            command: command.into(),
        })
    }

    pub fn is_live(&self) -> bool {
        let ends = ["COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED"];
        !ends.iter().chain(&["BOOT_FAIL", "DEADLINE"]).any(|end| self.state == *end)
    }

    /// The name of the run whose script it is.
    pub fn run_name(&self) -> Option<&str> {
        self.command.strip_suffix(SCRIPT)?.strip_suffix('/')?.rsplit('/').next()
    }

    /// All that squeue alone can tell, for a job whose folder cannot be read.
    pub fn run(&self, now: u64) -> Run {
        let name = self.run_name().unwrap_or(&self.id);
        let job = self.run_name().and_then(|name| name.rsplit_once('-')).map_or(self.name.as_str(), |(job, _)| job);
        let (state, reason) = if self.is_live() { live_state(&[self]) } else { ended_state(&self.state) };
        let ticket = Ticket {
            job: job.into(),
            owner: self.run_name().map(|_| self.user.clone()).unwrap_or_default(),
            submitted: self.submitted.unwrap_or(0) * 1_000,
            chips: self.nodes * self.chips_per_node,
            nodes: self.nodes,
            ..Ticket::default()
        };
        let age = self.submitted.map(|submitted| now.saturating_sub(submitted));
        Run {
            name: name.into(),
            handle: self.id.clone(),
            ticket,
            state,
            reason,
            age,
            seconds: self.seconds,
            ..Run::default()
        }
    }
}

/// The lines of the small files in one run's folder, by the file's name.
#[derive(Default, Clone, PartialEq)]
pub struct Folder(BTreeMap<String, Vec<String>>);

impl Folder {
    /// From lines of the form `./RUN/FILE:LINE`.
    pub fn all(listing: &str) -> BTreeMap<Text, Self> {
        let mut all: BTreeMap<Text, Self> = BTreeMap::new();
        for line in listing.lines() {
            let Some((path, content)) = line.trim_start_matches("./").split_once(':') else { continue };
            let Some((run, file)) = path.split_once('/') else { continue };
            all.entry(run.into()).or_default().0.entry(file.into()).or_default().push(content.into());
        }
        all
    }

    fn lines(&self, file: &str) -> &[String] {
        self.0.get(file).map_or(&[], Vec::as_slice)
    }

    fn of_each_job(&self, stem: &'static str) -> impl Iterator<Item = (&str, &Vec<String>)> {
        self.0.iter().filter_map(move |(file, lines)| Some((file.strip_prefix(stem)?.strip_prefix('.')?, lines)))
    }

    /// The ids of its Slurm jobs, as far as they are written down.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        let ids = self.lines("job").iter().chain(self.lines("steps")).filter_map(|line| line.split(';').next());
        ids.filter(|id| id.parse::<u64>().is_ok())
    }

    /// Slurm uses an id again in time, so the id alone proves nothing.
    pub fn rows<'r>(&self, name: &str, queue: &'r [Row]) -> Vec<&'r Row> {
        let is_own = |row: &&Row| {
            row.run_name() == Some(name) || (row.name.starts_with(name) && self.ids().any(|id| row.whole_id == id))
        };
        queue.iter().filter(is_own).collect()
    }

    /// `None` if it is not the folder of a run that was submitted.
    pub fn run(&self, name: &Text, queue: &[Row], now: u64) -> Option<Run> {
        let ticket: Ticket = serde_json::from_str(self.lines("run.json").first()?).ok()?;
        let rows = self.rows(name, queue);
        let handle = self.ids().next().or(rows.first().map(|row| row.whole_id.as_str()))?.into();
        let live: Vec<&Row> = rows.iter().copied().filter(|row| row.is_live()).collect();
        let address = self.lines("address").first().cloned();

        let (state, reason) = match live_state(&live) {
            _ if !self.lines("cancelled").is_empty() && !self.has_succeeded(&ticket) => {
                (State::Cancelled, (!live.is_empty()).then(|| "it is stopping".into()))
            }
            _ if live.is_empty() => self.ending(&ticket, &rows),
            (State::Running, _) if ticket.purpose == Purpose::Service && address.is_none() => {
                (State::Starting, Some("the server is not ready yet".into()))
            }
            other => other,
        };
        let is_ordinary =
            |row: &&Row| ["None", "Priority", "Resources", "Dependency", "BeginTime"].contains(&&*row.reason);
        let (seconds, cost) = self.use_so_far(&live, now);
        Some(Run {
            name: name.clone(),
            handle,
            has_ticket: true,
            is_stuck: state == State::Queued && !live.iter().any(is_ordinary),
            age: Some(now.saturating_sub(ticket.submitted / 1_000)),
            cost: ticket.price.map(|_| cost),
            address: address.filter(|_| !state.has_ended()),
            ticket,
            state,
            reason,
            seconds,
        })
    }

    fn statuses(&self) -> impl Iterator<Item = &str> {
        self.of_each_job("result").filter_map(|(_, lines)| Some(lines.first()?.as_str()))
    }

    fn has_succeeded(&self, ticket: &Ticket) -> bool {
        self.statuses().filter(|status| *status == "0").count() as u64 >= ticket.parts.unwrap_or(1)
    }

    fn ending(&self, ticket: &Ticket, rows: &[&Row]) -> (State, Option<String>) {
        // A shared file system may show a result later than squeue does.
        let all_completed = rows.iter().all(|row| row.state == "COMPLETED");
        if self.has_succeeded(ticket) || (all_completed && rows.len() as u64 >= ticket.parts.unwrap_or(1)) {
            return (State::Succeeded, None);
        }
        let stop = self.lines("batch.log").last().filter(|line| !line.contains("REQUEUE"));
        let has_timed_out =
            stop.is_some_and(|line| line.contains("TIME LIMIT")) || rows.iter().any(|row| row.state == "TIMEOUT");
        let own_failure = self.statuses().find(|status| !["0", "143"].contains(status));
        match (own_failure, stop.map(|line| line.split_once(" DUE TO "))) {
            _ if has_timed_out && ticket.purpose == Purpose::Service => {
                (State::Succeeded, Some("it ran until its timeout".into()))
            }
            _ if has_timed_out => ended_state("TIMEOUT"),
            (Some("124"), _) if ticket.keeps_grace => {
                (State::Failed, Some("it was told to stop, as it is before its time limit".into()))
            }
            (Some(status), _) => (State::Failed, Some(format!("it ended with status {status}"))),
            (None, Some(Some((_, why)))) => (State::Failed, Some(why.trim_end_matches([' ', '*']).to_lowercase())),
            (None, Some(None)) => (State::Cancelled, None),
            (None, None) => match rows.iter().find(|row| row.state != "COMPLETED") {
                Some(row) => ended_state(&row.state),
                None if self.of_each_job("attempts").next().is_none() && self.lines("batch.log").is_empty() => {
                    (State::Cancelled, Some("it left the queue before it started".into()))
                }
                None => (State::Failed, Some("it ended without a result".into())),
            },
        }
    }

    /// Each attempt writes `start TIME PRICE` and then `end TIME`.
    fn use_so_far(&self, live: &[&Row], now: u64) -> (Option<u64>, f64) {
        let mut periods = Vec::new();
        let mut cost = 0.0;
        for (id, lines) in self.of_each_job("attempts") {
            for (index, line) in lines.iter().enumerate() {
                let Some((start, price)) = line.strip_prefix("start ").and_then(|rest| rest.split_once(' ')) else {
                    continue;
                };
                let end = match lines.get(index + 1) {
                    Some(next) => next.strip_prefix("end ").and_then(|end| end.parse().ok()),
                    None => live.iter().any(|row| row.id == id).then_some(now),
                };
                let Some((start, end)) = start.parse::<u64>().ok().zip(end) else { continue };
                cost += end.saturating_sub(start) as f64 * price.parse::<f64>().unwrap_or(0.0) / 3_600.0;
                periods.push((start, end));
            }
        }
        periods.sort_unstable();
        let mut seconds = None;
        let mut reached = 0;
        for (start, end) in periods {
            *seconds.get_or_insert(0) += end.saturating_sub(start.max(reached));
            reached = reached.max(end);
        }
        (seconds, cost)
    }
}

fn live_state(live: &[&Row]) -> (State, Option<String>) {
    let has = |state: &str| live.iter().any(|row| row.state == state);
    if has("RUNNING") || has("COMPLETING") || has("SIGNALING") {
        return (State::Running, None);
    }
    if has("CONFIGURING") {
        return (State::Starting, Some("its nodes are being prepared".into()));
    }
    let first = live.iter().min_by_key(|row| row.reason == "Dependency");
    let reason = first.map(|row| {
        let why = if row.reason == "None" { String::new() } else { format!(": {}", row.reason) };
        format!("waits for {} in partition {}{why}", count(row.nodes, "node"), row.partition)
    });
    (State::Queued, reason)
}

fn ended_state(word: &str) -> (State, Option<String>) {
    match word {
        "COMPLETED" => (State::Succeeded, None),
        "CANCELLED" => (State::Cancelled, None),
        "TIMEOUT" => (State::Failed, Some("it reached its time limit".into())),
        _ => (State::Failed, Some(format!("Slurm says {word}"))),
    }
}
