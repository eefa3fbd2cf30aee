//! Submits, watches and cancels runs, through the user's own kubectl, ssh and Slurm.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod kubernetes;
mod local;
mod log_files;
mod owner;
mod process;
mod slurm;

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::base::text::Text;
use crate::diagnose::{Run, Ticket};
use crate::emit::Output;
use crate::plan::Workload;

pub use kubernetes::Kubernetes;
pub use local::Local;
pub use process::{catch_interrupts, is_interrupted};
pub use slurm::Slurm;

/// The nodes whose logs `why` reads.
const MOST_WITNESSES: usize = 8;

pub trait Scheduler {
    /// Which cluster this is, in the words by which its user reaches it.
    fn describe(&self) -> String;

    /// The same in one word.
    fn name(&self) -> Text;

    /// The user, as runs are labelled.
    fn owner(&self) -> &Text;

    fn runs(&mut self, which: Which<'_>) -> Outcome<Vec<Run>>;

    /// Any workload, by its scheduler's own name for it.
    fn workload(&mut self, name: &str) -> Outcome<Option<Run>>;

    /// The `replaced` runs are cancelled once the cluster has accepted the job in a dry run.
    fn submit(&mut self, job: &Job, replaced: &[Run]) -> Outcome<Submitted>;

    /// The run as it is now, or `None` if it is gone. This may be called often, and asks the cluster at its own pace.
    fn look(&mut self, run: &Run) -> Outcome<Option<Run>>;

    /// Hands on the lines that have not been handed on yet.
    fn output(&mut self, run: &Run, wanted: &Wanted, sink: &mut dyn FnMut(Line<'_>)) -> Outcome<()>;

    /// Removes or stops a run, and gives whether there was anything of it.
    fn cancel(&mut self, run: &Run) -> Outcome<bool>;

    fn evidence(&mut self, run: &Run) -> Outcome<Evidence>;

    /// Its nodes, as an inventory.
    fn nodes(&mut self) -> Outcome<String>;
}

pub type Outcome<T> = Result<T, Failure>;

#[derive(Debug, Clone)]
pub enum Failure {
    /// The connection failed, and another try may succeed.
    Unreachable(String),
    /// No further try helps: a program is missing, or a log-in has expired.
    Barred { problem: String, help: String },
    /// What the cluster answered.
    Refused(String),
    /// It would change what is not this user's.
    NotYours(String),
}

#[derive(Clone, Copy)]
pub enum Which<'w> {
    Own,
    Everyones,
    /// The user's own that are like this job. Looking for those alone is faster.
    Like(&'w Job),
}

pub struct Job {
    pub workload: Workload,
    pub output: Output,
    pub ticket: Ticket,
}

impl Job {
    fn run(&self) -> Run {
        Run { name: self.workload.object_name.clone(), ticket: self.ticket.clone(), has_ticket: true, ..Run::default() }
    }

    fn ticket_text(&self) -> String {
        serde_json::to_string(&self.ticket).expect("keys are strings")
    }
}

pub struct Submitted {
    pub run: Run,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
}

/// Whose lines are wanted.
#[derive(Default, Clone)]
pub struct Wanted {
    pub rank: Option<u64>,
    pub role: Option<Text>,
    /// More will be asked for, so a line that has not ended can wait.
    pub is_following: bool,
}

impl Wanted {
    /// A rank without a role is one of the first role.
    fn includes(&self, ticket: &Ticket, role: Option<&str>, rank: u64) -> bool {
        let of_rank = self.rank.and(ticket.roles.first());
        let is_in_role = self.role.as_ref().or(of_rank).is_none_or(|wanted| role.is_none_or(|role| role == wanted));
        is_in_role && self.rank.is_none_or(|wanted| wanted == rank)
    }
}

pub struct Line<'l> {
    /// Its node, such as `node 0`.
    pub mark: &'l str,
    pub text: &'l [u8],
}

#[derive(Default)]
pub struct Evidence {
    /// Each with its name, the likeliest to hold the cause first.
    pub logs: Vec<(String, Vec<u8>)>,
    /// As JSON: the workload, and one of its pods that is not placed.
    pub workload: Option<String>,
    pub unplaced: Option<String>,
    /// What could not be looked at, and why.
    pub gaps: Vec<String>,
}

pub fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Five letters and digits, without the vowels that would spell words.
pub fn new_run_id() -> Text {
    let pick = |choices: &str| fastrand::choice(choices.as_bytes()).map_or('x', |&byte| char::from(byte));
    let rest = (0..4).map(|_| pick("bcdfghjkmnpqrstvwxz23456789"));
    std::iter::once(pick("bcdfghjkmnpqrstvwxz")).chain(rest).collect()
}

/// Spaces out the questions to a cluster, the more so the longer nothing changes.
struct Pace {
    least: Duration,
    most: Duration,
    gap: Duration,
    asked: Option<Instant>,
}

impl Pace {
    fn new(least_seconds: f64, most_seconds: f64) -> Self {
        let [least, most] = [least_seconds, most_seconds].map(Duration::from_secs_f64);
        Self { least, most, gap: least, asked: None }
    }

    fn is_due(&self) -> bool {
        self.asked.is_none_or(|asked| asked.elapsed() >= self.gap)
    }

    fn has_asked(&mut self) {
        if self.asked.is_some() {
            self.gap = self.most.min(self.gap.mul_f64(1.25));
        }
        self.asked = Some(Instant::now());
    }

    fn hurry(&mut self) {
        self.gap = self.least;
    }
}

/// Repeats a step of a submission while the connection is broken. The step must be safe to repeat.
fn persist<T>(mut step: impl FnMut() -> Outcome<T>) -> Outcome<T> {
    const PATIENCE: Duration = Duration::from_secs(40);
    /// A server that has just started refuses everyone until it has read who may do what.
    const TIME_TO_SETTLE: Duration = Duration::from_secs(8);
    let start = Instant::now();
    let mut last_break: Option<Instant> = None;
    loop {
        match step() {
            Err(Failure::Unreachable(_)) if start.elapsed() < PATIENCE => last_break = Some(Instant::now()),
            Err(Failure::Refused(_)) if last_break.is_some_and(|time| time.elapsed() < TIME_TO_SETTLE) => {}
            result => return result,
        }
        std::thread::sleep(Duration::from_secs(2));
    }
}
