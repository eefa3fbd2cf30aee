//! Follows runs to their end: their state, their output, and why they wait or failed.

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::places::Connected;
use super::screen::Screen;
use super::{INTERRUPTED, JOB_FAILED, Stop, why};
use crate::base::choice::Named;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::count;
use crate::base::units::duration_text;
use crate::cli::Invocation;
use crate::diagnose::{Origin, Purpose, Reading, Run, State, tame};
use crate::launch::{self, Failure, Line, Outcome, Wanted};

/// Of a larger run, `run` shows the first node alone.
const MOST_NODES_SHOWN: u64 = 32;
/// A run is explained once it has waited for one thing this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// An API server that has just started refuses for a moment.
const MOST_REFUSALS: u32 = 3;
/// NCCL says how it talks within the first lines.
const LINES_TO_JUDGE: usize = 20_000;

#[derive(PartialEq, Clone, Copy)]
enum Mode {
    Run,
    Rehearsal,
    Logs,
}

pub struct Watch<'c> {
    call: &'c Invocation,
    screen: Screen,
    clusters: Vec<Connected>,
    mode: Mode,
    wanted: Wanted,
    has_several: bool,
}

pub struct Followed {
    cluster: usize,
    run: Run,
    origin: Option<Origin>,
    reading: Reading,
    lines: usize,
    has_logs: bool,
    /// Since when it has had its state and reason, unless those have been explained.
    unexplained: Option<Instant>,
    told: FxHashSet<String>,
    /// The failures in a row, and when to try again.
    failures: u32,
    refusals: u32,
    next_try: Instant,
}

impl Followed {
    pub fn new(cluster: usize, run: Run, origin: Option<Origin>) -> Self {
        Self {
            cluster,
            run,
            origin,
            reading: Reading::new(),
            lines: 0,
            has_logs: true,
            unexplained: None,
            told: FxHashSet::default(),
            failures: 0,
            refusals: 0,
            next_try: Instant::now(),
        }
    }

    fn state(&self) -> String {
        let Run { name, state, reason, .. } = &self.run;
        match (self.failures, reason) {
            (1.., _) => format!("{name}: the connection is broken; the run goes on, and accelc tries again"),
            (0, Some(reason)) => format!("{name} is {state}: {reason}"),
            (0, None) => format!("{name} is {state}"),
        }
    }
}

impl<'c> Watch<'c> {
    pub fn of_run(call: &'c Invocation, screen: Screen, clusters: Vec<Connected>) -> Self {
        Self { call, screen, clusters, mode: Mode::Run, wanted: Wanted::default(), has_several: false }
    }

    pub fn of_rehearsal(call: &'c Invocation, screen: Screen, machine: Connected) -> Self {
        Self { mode: Mode::Rehearsal, ..Self::of_run(call, screen, vec![machine]) }
    }

    pub fn of_logs(call: &'c Invocation, clusters: Vec<Connected>, wanted: Wanted) -> Self {
        Self { mode: Mode::Logs, wanted, ..Self::of_run(call, Screen::new(call), clusters) }
    }

    pub fn follow(mut self, mut all: Vec<Followed>) -> Result<ExitCode, Stop> {
        let start = Instant::now();
        let mut have_succeeded = true;
        self.has_several = all.len() > 1;
        for large in &all {
            if self.wanted_of(&large.run, true).rank == self.wanted.rank {
                continue;
            }
            let logs = self.clusters[large.cluster].place.command("logs", &large.run.name);
            self.screen.say(&format!("only the first node's output is shown; {logs} has that of all"));
        }
        while !all.is_empty() {
            if launch::is_interrupted() || self.screen.is_closed {
                if self.mode != Mode::Rehearsal {
                    return Ok(self.leave(&all));
                }
                let _ = self.clusters[0].scheduler.cancel(&all[0].run);
            }
            let mut going_on = Vec::new();
            for mut one in all {
                match self.try_step(&mut one)? {
                    true => have_succeeded &= self.close(&one),
                    false => going_on.push(one),
                }
            }
            all = going_on;
            if !all.is_empty() {
                self.show(&all, start);
                thread::sleep(Duration::from_millis(100));
            }
        }
        Ok(match have_succeeded {
            _ if self.mode == Mode::Rehearsal && launch::is_interrupted() => INTERRUPTED.into(),
            false if self.mode != Mode::Logs => JOB_FAILED.into(),
            _ => ExitCode::SUCCESS,
        })
    }

    /// Prints the output so far, and gives how many lines that were.
    pub fn print_once(mut self, mut one: Followed) -> Result<usize, Stop> {
        self.print(&mut one, false).map_err(|failure| self.clusters[one.cluster].place.stop(failure))?;
        Ok(one.lines)
    }

    fn show(&mut self, all: &[Followed], start: Instant) {
        let mut states: Vec<String> = all.iter().take(4).map(Followed::state).collect();
        if all.len() > states.len() {
            let in_state = |state: State| all.iter().filter(|one| one.run.state == state).count();
            let counts = State::ALL.iter().filter(|&&state| in_state(state) > 0);
            states = counts.map(|&state| format!("{} {state}", in_state(state))).collect();
        }
        self.screen.show(&states.join("; "), &duration_text(start.elapsed().as_secs()));
    }

    fn leave(&mut self, all: &[Followed]) -> ExitCode {
        for Followed { cluster, run, .. } in all.iter().filter(|_| self.mode == Mode::Run) {
            let [follow, cancel] =
                ["logs --follow", "cancel"].map(|verb| self.clusters[*cluster].place.command(verb, &run.name));
            self.screen.say(&format!("{} goes on; {follow} follows it again, and {cancel} stops it", run.name));
        }
        if self.mode == Mode::Logs && self.screen.is_closed { ExitCode::SUCCESS } else { INTERRUPTED.into() }
    }

    /// Gives whether the run is done with. A broken connection is tried again, less often as it stays broken.
    fn try_step(&mut self, one: &mut Followed) -> Result<bool, Stop> {
        if Instant::now() < one.next_try {
            return Ok(false);
        }
        let failure = match self.step(one) {
            Ok(is_done) => {
                one.failures = 0;
                one.refusals = 0;
                return Ok(is_done);
            }
            Err(failure) => failure,
        };
        one.failures += 1;
        one.next_try = Instant::now() + Duration::from_secs(u64::from(one.failures.min(30)));
        match failure {
            Failure::Unreachable(_) => Ok(false),
            Failure::Refused(_) if one.refusals < MOST_REFUSALS => {
                one.refusals += 1;
                Ok(false)
            }
            failure => {
                self.leave(std::slice::from_ref(one));
                Err(self.clusters[one.cluster].place.stop(failure))
            }
        }
    }

    fn step(&mut self, one: &mut Followed) -> Outcome<bool> {
        let gone = || Run { state: State::Cancelled, reason: Some("it was removed".into()), ..one.run.clone() };
        let now = self.clusters[one.cluster].scheduler.look(&one.run)?.unwrap_or_else(gone);
        if (now.state, &now.reason) != (one.run.state, &one.run.reason) {
            one.unexplained = Some(Instant::now());
        }
        let has_just_started = self.mode == Mode::Run && now.state == State::Running && one.run.state != now.state;
        one.run = now;
        let is_served =
            self.mode == Mode::Run && one.run.ticket.purpose == Purpose::Service && one.run.state == State::Running;
        let is_done = one.run.state.has_ended() || is_served;
        // Its new state is shown before its first lines.
        if one.has_logs && (is_done || !has_just_started) {
            match self.print(one, !is_done) {
                Err(Failure::Refused(said)) if self.mode == Mode::Run => {
                    one.has_logs = false;
                    self.screen.say(&format!("its output cannot be shown: {said}"));
                }
                result => result?,
            }
        }
        if self.mode == Mode::Logs {
            return Ok(is_done);
        }
        let slow = one.reading.slowness(one.run.peers().filter(|_| self.mode == Mode::Run).or(Some(1)));
        let mut found: Vec<Diagnostic> = slow
            .iter()
            .filter(|slow| !one.told.contains(&slow.message))
            .map(|slow| slow.diagnostic(&self.call.session.sources, one.origin.as_ref()))
            .collect();
        let has_waited = one.run.is_stuck && one.unexplained.is_some_and(|since| since.elapsed() > PATIENCE);
        if has_waited || one.run.state == State::Failed {
            found.extend(why::explain(self.call, &mut self.clusters[one.cluster], &one.run, one.origin.as_ref())?);
            one.unexplained = None;
        }
        found.retain(|diagnostic| one.told.insert(diagnostic.message.clone()));
        if !found.is_empty() {
            self.screen.clear();
            self.call.tell(&found);
        }
        Ok(is_done)
    }

    fn wanted_of(&self, run: &Run, is_following: bool) -> Wanted {
        let is_large = self.mode == Mode::Run && run.ticket.nodes > MOST_NODES_SHOWN;
        Wanted { rank: self.wanted.rank.or(is_large.then_some(0)), is_following, ..self.wanted.clone() }
    }

    fn print(&mut self, one: &mut Followed, is_following: bool) -> Outcome<()> {
        let wanted = self.wanted_of(&one.run, is_following);
        let Followed { run, reading, lines, .. } = one;
        let has_one_node = run.ticket.nodes == 1 && run.ticket.parts.is_none();
        let is_marked = wanted.rank.is_none() && (self.mode == Mode::Logs || !has_one_node);
        let job = if self.has_several { format!("{} ", run.ticket.job) } else { String::new() };
        let screen = &mut self.screen;
        let mut sink = |Line { mark, text }: Line<'_>| {
            let text = tame(text);
            if *lines < LINES_TO_JUDGE {
                reading.read_line("the output", &text, *lines);
            }
            *lines += 1;
            match is_marked || !job.is_empty() {
                true => screen.print(&format!("[{job}{mark}] {text}")),
                false => screen.print(&text),
            }
        };
        self.clusters[one.cluster].scheduler.output(run, &wanted, &mut sink)
    }

    /// Says how a run has ended, and gives whether that is well.
    fn close(&mut self, Followed { run, cluster, .. }: &Followed) -> bool {
        let name = &run.name;
        let cancel = self.clusters[*cluster].place.command("cancel", name);
        if run.state == State::Running {
            let address = run.address.as_ref().map(|address| format!(" at {address}")).unwrap_or_default();
            self.screen.say(&format!("{name} is ready{address}"));
            self.screen.say(&format!("it holds {} until {cancel}", count(run.ticket.chips, "chip")));
            return true;
        }
        let verb = if run.state == State::Cancelled { "was cancelled" } else { run.state.name() };
        let time = run.seconds.map(|seconds| format!(" after {}", duration_text(seconds))).unwrap_or_default();
        let cost = match run.cost {
            Some(cost) => format!(", for about ${cost:.2}"),
            None if self.mode == Mode::Run && run.ticket.chips > 0 => ", at a cost that is not known".into(),
            None => String::new(),
        };
        let reason = run.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        self.screen.say(&format!("{name} {verb}{time}{cost}{reason}"));
        if run.state == State::Failed && run.ticket.purpose == Purpose::Service && run.handle.contains('/') {
            self.screen.say(&format!("Kubernetes starts it again and again, until it is mended or {cancel}"));
        }
        run.state == State::Succeeded
    }
}
