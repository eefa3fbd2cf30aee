//! A rehearsal on this machine: each node is a group of processes on loopback.

mod tasks;

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::log_files::{self, LogFiles};
use super::{Evidence, Failure, Job, Line, Outcome, Scheduler, Submitted, Wanted, Which, owner, process};
use crate::base::host;
use crate::base::text::Text;
use crate::diagnose::{Run, State};
use crate::plan::USUAL_GRACE;
use tasks::{Stage, Task};

/// The process groups that have been started and not yet reaped.
static GROUPS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

pub struct Local {
    owner: Text,
    folder: PathBuf,
    /// The tasks that have not started, a list for each step.
    steps: Vec<Vec<Task>>,
    started: Vec<Started>,
    /// The logs, that of the first task to fail first.
    files: Vec<String>,
    logs: LogFiles,
    grace: Duration,
    since: Instant,
    ending: Option<Ending>,
}

struct Started {
    child: Child,
    group: usize,
    log: String,
    status: Option<ExitStatus>,
}

/// It is decided, and the processes that are left have been told to stop.
struct Ending {
    state: State,
    reason: Option<String>,
    since: Instant,
}

#[cfg(unix)]
fn signal(group: u32, is_final: bool) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = i32::try_from(group).ok().and_then(Pid::from_raw) {
        let _ = kill_process_group(group, if is_final { Signal::KILL } else { Signal::TERM });
    }
}

#[cfg(not(unix))]
fn signal(_: u32, _: bool) {}

pub(super) fn kill_all() {
    for group in GROUPS.lock().map(|mut groups| std::mem::take(&mut *groups)).unwrap_or_default() {
        signal(group, true);
    }
}

fn cannot(action: &str, error: &io::Error) -> Failure {
    Failure::Barred { problem: format!("cannot {action}: {}", host::cause(error)), help: String::new() }
}

impl Local {
    pub fn new() -> Self {
        Self {
            owner: owner::name(None, true),
            folder: PathBuf::new(),
            steps: Vec::new(),
            started: Vec::new(),
            files: Vec::new(),
            logs: LogFiles::default(),
            grace: Duration::from_secs(USUAL_GRACE),
            since: Instant::now(),
            ending: None,
        }
    }

    fn make_folder(&mut self, job: &Job) -> io::Result<()> {
        if cfg!(not(unix)) {
            return Err(io::Error::other("a rehearsal needs Linux or macOS"));
        }
        let runs = std::env::home_dir().ok_or(io::Error::other("HOME is not set"))?.join(".accelc/runs");
        fs::create_dir_all(&runs)?;
        self.folder = runs.join(&*job.workload.object_name);
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.create(&self.folder)?;
        job.workload.code.iter().try_for_each(|code| code.unpack(&self.folder.join("code")))
    }

    fn start_next_step(&mut self) -> Outcome<()> {
        for task in self.steps.remove(0) {
            let open = || File::options().create(true).append(true).open(self.folder.join(&task.log));
            let (output, errors) =
                open().and_then(|one| Ok((one, open()?))).map_err(|error| cannot("write a log", &error))?;
            let mut command = Command::new(&task.words[0]);
            command.args(&task.words[1..]).envs(task.variables.iter().map(|(name, value)| (name.as_str(), value)));
            command.stdin(Stdio::null()).stdout(output).stderr(errors);
            if let Some(folder) = &task.workdir {
                command.current_dir(folder);
            }
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
            let child =
                process::spawn(&mut command, "a rehearsal has no image and skips `install`, so install it here")?;
            GROUPS.lock().map(|mut groups| groups.push(child.id())).ok();
            if !self.files.contains(&task.log) {
                self.files.push(task.log.clone());
            }
            self.started.push(Started { child, group: task.group, log: task.log, status: None });
        }
        Ok(())
    }

    fn end(&mut self, state: State, reason: Option<String>) {
        if self.ending.is_none() {
            self.ending = Some(Ending { state, reason, since: Instant::now() });
            for task in self.started.iter().filter(|task| task.status.is_none()) {
                signal(task.child.id(), false);
            }
        }
    }

    fn reap(&mut self, run: &Run) {
        let mut failure = None;
        for task in self.started.iter_mut().filter(|task| task.status.is_none()) {
            task.status = task.child.try_wait().ok().flatten();
            if task.status.is_some_and(|status| !status.success()) {
                failure = failure.or(task.status.map(|status| (task.log.clone(), status)));
            }
        }
        if let Some((log, status)) = failure.filter(|_| self.ending.is_none()) {
            let how = status.code().map_or(format!("by a {status}"), |code| format!("with status {code}"));
            self.files.sort_by_key(|file| *file != log);
            self.end(State::Failed, Some(format!("{} ended {how}", log_files::mark(&log, &run.ticket))));
        }
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        kill_all();
    }
}

impl Scheduler for Local {
    fn describe(&self) -> String {
        "this machine".into()
    }

    fn name(&self) -> Text {
        "local".into()
    }

    fn owner(&self) -> &Text {
        &self.owner
    }

    fn runs(&mut self, _: Which<'_>) -> Outcome<Vec<Run>> {
        Ok(Vec::new())
    }

    fn workload(&mut self, _: &str) -> Outcome<Option<Run>> {
        Ok(None)
    }

    fn submit(&mut self, job: &Job, _: &[Run]) -> Outcome<Submitted> {
        let workload = &job.workload;
        self.make_folder(job).map_err(|error| cannot("make the run's folder", &error))?;
        let mut stage = Stage::new(workload, &self.folder).map_err(|error| cannot("write its files", &error))?;
        for task in stage.tasks() {
            let step = if workload.is_pipeline() { task.group } else { 0 };
            self.steps.resize_with(self.steps.len().max(step + 1), Vec::new);
            self.steps[step].push(task);
        }
        let what = if workload.code.is_some() { "its logs and its copy of the code are" } else { "its logs are" };
        let notes = stage.notes.into_iter().chain([format!("{what} in {}", self.folder.display())]).collect();
        let grace = workload.groups.iter().filter_map(|group| group.pod.settings.grace).max();
        self.grace = Duration::from_secs(grace.unwrap_or(USUAL_GRACE));
        self.start_next_step()?;
        Ok(Submitted { run: job.run(), notes })
    }

    fn look(&mut self, run: &Run) -> Outcome<Option<Run>> {
        self.reap(run);
        // A job ends with its first role, and a pipeline with its last step.
        let leads = |task: &&Started| run.ticket.parts.is_some() || task.group == 0;
        if self.ending.is_none() && self.started.iter().filter(leads).all(|task| task.status.is_some()) {
            if self.steps.is_empty() { self.end(State::Succeeded, None) } else { self.start_next_step()? }
        }
        let mut now = Run { state: State::Running, seconds: Some(self.since.elapsed().as_secs()), ..run.clone() };
        if let Some(ending) = &self.ending {
            if self.started.iter().all(|task| task.status.is_some()) || ending.since.elapsed() > self.grace {
                kill_all();
                (now.state, now.reason) = (ending.state, ending.reason.clone());
            } else if ending.state == State::Cancelled {
                now.reason = Some("it is stopping; a second Ctrl-C kills it".into());
            }
        }
        Ok(Some(now))
    }

    fn output(&mut self, run: &Run, wanted: &Wanted, sink: &mut dyn FnMut(Line<'_>)) -> Outcome<()> {
        for name in &self.files {
            let mut bytes = Vec::new();
            let mut read = || {
                let mut file = File::open(self.folder.join(name))?;
                file.seek(SeekFrom::Start(self.logs.offset(name)))?;
                file.read_to_end(&mut bytes)
            };
            read().map_err(|error| cannot("read a log", &error))?;
            self.logs.add(name, &bytes, &run.ticket, sink);
        }
        if !wanted.is_following {
            self.logs.finish(&run.ticket, sink);
        }
        Ok(())
    }

    fn cancel(&mut self, _: &Run) -> Outcome<bool> {
        self.end(State::Cancelled, None);
        Ok(true)
    }

    fn evidence(&mut self, run: &Run) -> Outcome<Evidence> {
        let read = |name: &String| Some((log_files::mark(name, &run.ticket), fs::read(self.folder.join(name)).ok()?));
        Ok(Evidence { logs: self.files.iter().filter_map(read).collect(), ..Evidence::default() })
    }

    fn nodes(&mut self) -> Outcome<String> {
        Err(Failure::Refused("this machine is no cluster".into()))
    }
}
