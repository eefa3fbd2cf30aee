//! Runs on Slurm. Each has a folder, which is its record: the script, the ticket, the logs and the results.

mod shell;

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use rustc_hash::FxHashMap;

use super::log_files::{self, BATCH_LOG, LogFiles};
use super::{
    Evidence, Failure, Job, Line, MOST_WITNESSES, Outcome, Pace, Scheduler, Submitted, Wanted, Which, owner, persist,
};
use crate::base::text::Text;
use crate::diagnose::queue::{Folder, ROW_FORMAT, Row};
use crate::diagnose::{Run, tame};
use crate::kube::quote;
use shell::Shell;

const SUBMIT: &str = include_str!("../../../stdlib/shell/submit.sh");
const BROKEN: [&str; 3] = ["Unable to contact slurm controller", "Socket timed out", "Zero Bytes were transmitted"];

/// Of one file, in one answer.
const BYTES_OF_A_READ: u64 = 1 << 20;

pub struct Slurm {
    shell: Shell,
    user: Text,
    owner: Text,
    /// The folder of all runs, as the login node spells it.
    runs: String,
    /// The user's jobs, as squeue last showed them.
    queue: Vec<Row>,
    pace: Pace,
    watched: FxHashMap<Text, Watched>,
}

struct Watched {
    folder: Folder,
    /// The time on the login node when that was read.
    time: u64,
    pace: Pace,
    logs: LogFiles,
    pace_of_logs: Pace,
}

/// A file and its size.
type Sized = (String, u64);

impl Slurm {
    /// `runs` is a word of the shell.
    pub fn connect(login: Option<Text>, runs: &str) -> Outcome<Self> {
        let mut shell = Shell::new(login);
        let (status, said) = shell.run(&format!("command -v squeue >/dev/null || exit 127; id -un; echo {runs}"))?;
        let said = String::from_utf8_lossy(&said);
        let Some((user, runs)) = said.trim_end().split_once('\n').filter(|_| status == 0) else {
            return Err(match &shell.login {
                _ if status != 127 => Failure::Refused(format!("the run folder has no name there: {}", said.trim())),
                Some(login) => Failure::Barred {
                    problem: format!("{login} has no `squeue` on its PATH"),
                    help: "load Slurm's commands in your profile there, or name another `login`".into(),
                },
                None => Failure::Barred {
                    problem: "Slurm's commands are not installed on this machine".into(),
                    help: "give the cluster its `login` node, or pass --login HOST".into(),
                },
            });
        };
        Ok(Self {
            owner: owner::name(Some(user), false),
            user: user.into(),
            runs: runs.into(),
            shell,
            queue: Vec::new(),
            pace: Pace::new(3.0, 30.0),
            watched: FxHashMap::default(),
        })
    }

    fn bytes(&mut self, script: &str) -> Outcome<Vec<u8>> {
        let (status, output) = self.shell.run(script)?;
        if status == 0 {
            return Ok(output);
        }
        let said = output.trim_ascii().split(|&byte| byte == b'\n').map(tame).collect::<Vec<_>>().join("\n");
        let is_broken = BROKEN.iter().any(|words| said.contains(words));
        Err(if is_broken { Failure::Unreachable(said) } else { Failure::Refused(said) })
    }

    fn text(&mut self, script: &str) -> Outcome<String> {
        Ok(String::from_utf8_lossy(&self.bytes(script)?).into_owned())
    }

    fn folder_of(&self, name: &str) -> String {
        quote::word(&format!("{}/{name}", self.runs))
    }

    fn rows(&mut self, filter: &str) -> Outcome<Vec<Row>> {
        let script =
            format!("SLURM_TIME_FORMAT=%s squeue --all --noheader --states=all {filter} --format='{ROW_FORMAT}'");
        Ok(self.text(&script)?.lines().filter_map(Row::parse).collect())
    }

    fn refresh_queue(&mut self) -> Outcome<()> {
        self.queue = self.rows(&format!("--user={}", quote::word(&self.user)))?;
        self.pace.has_asked();
        Ok(())
    }

    /// The small files of one run or of all, and the time there.
    fn folders(&mut self, only: Option<&str>) -> Outcome<(BTreeMap<Text, Folder>, u64)> {
        let (start, depth) = only.map_or((".".into(), 2), |name| (quote::word(&format!("./{name}")), 1));
        let find = format!("find {start} -mindepth {depth} -maxdepth {depth} -user \"$(id -u)\"");
        let small =
            ["run.json", "job", "steps", "address", "cancelled", "'result.*'", "'attempts.*'"].join(" -o -name ");
        let listing = self.text(&format!(
            "date +%s; cd {} 2>/dev/null || exit 0
             {find} \\( -name {small} \\) -exec grep -aH '' {{}} + 2>/dev/null
             {find} -name {BATCH_LOG} -exec grep -aHo 'JOB [0-9]* ON .* CANCELLED AT.*' {{}} + 2>/dev/null
             exit 0",
            quote::word(&self.runs)
        ))?;
        let time = listing.lines().next().and_then(|time| time.parse().ok()).unwrap_or_default();
        Ok((Folder::all(&listing), time))
    }

    /// The paths of its logs. Those of a job that `run` did not make are where Slurm says.
    fn logs_of(&mut self, run: &Run) -> Outcome<Vec<Sized>> {
        let script = match run.has_ticket {
            true => format!("cd {} && stat -c '%s %n' -- *.log 2>/dev/null; exit 0", self.folder_of(&run.name)),
            false => format!(
                "scontrol show job {} 2>/dev/null | sed -n 's/^ *Std\\(Out\\|Err\\)=//p' | sort -u |
                 while IFS= read -r file; do [ -f \"$file\" ] && [ -r \"$file\" ] && stat -c '%s %n' -- \"$file\"; done
                 exit 0",
                run.handle
            ),
        };
        let listing = self.text(&script)?;
        let sized = |line: &str| line.split_once(' ').and_then(|(size, file)| Some((file.into(), size.parse().ok()?)));
        Ok(listing.lines().filter_map(sized).collect())
    }

    /// A piece of each file, from an offset.
    fn read(&mut self, run: &Run, pieces: &[(&str, u64)]) -> Outcome<Vec<Vec<u8>>> {
        let mut script = format!("cd {} 2>/dev/null || true\n", self.folder_of(&run.name));
        for (file, offset) in pieces {
            let from = format!("tail -c +{} -- {} 2>/dev/null", offset + 1, quote::word(file));
            script += &format!("{from} | head -c {BYTES_OF_A_READ} | base64 -w0; echo\n");
        }
        Ok(self.text(&script)?.lines().map(|line| STANDARD.decode(line).unwrap_or_default()).collect())
    }

    fn watch(&mut self, run: &Run) -> &mut Watched {
        self.watched.entry(run.name.clone()).or_insert_with(|| Watched {
            folder: Folder::default(),
            time: 0,
            pace: Pace::new(1.0, 5.0),
            logs: LogFiles::default(),
            pace_of_logs: Pace::new(0.5, 3.0),
        })
    }

    fn ids_of(&mut self, run: &Run) -> Outcome<Vec<Text>> {
        if !run.has_ticket {
            return Ok(vec![run.handle.clone()]);
        }
        self.refresh_queue()?;
        let folder = self.folders(Some(&run.name))?.0.remove(&run.name).unwrap_or_default();
        let live = folder.rows(&run.name, &self.queue).into_iter().filter(|row| row.is_live());
        let mut ids: Vec<Text> = live.map(|row| row.whole_id.clone()).collect();
        ids.sort();
        ids.dedup();
        Ok(ids)
    }
}

/// The log of the task that srun first tells to have failed.
fn first_to_fail(batch_log: &[u8], tasks_of_a_node: u64) -> Option<String> {
    let log = String::from_utf8_lossy(batch_log);
    let line = log.lines().find(|line| line.starts_with("srun: error:") && !line.ends_with("Terminated"))?;
    let task = line.split_once(": task")?.1.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?;
    Some(format!("-{}.log", task.parse::<u64>().ok()? / tasks_of_a_node.max(1)))
}

impl Scheduler for Slurm {
    fn describe(&self) -> String {
        self.shell.login.as_ref().map_or("Slurm on this machine".into(), |login| format!("Slurm at {login}"))
    }

    fn name(&self) -> Text {
        self.shell.login.clone().unwrap_or("slurm".into())
    }

    fn owner(&self) -> &Text {
        &self.owner
    }

    fn runs(&mut self, which: Which<'_>) -> Outcome<Vec<Run>> {
        self.refresh_queue()?;
        let (folders, time) = self.folders(None)?;
        let mut runs: Vec<Run> =
            folders.iter().filter_map(|(name, folder)| folder.run(name, &self.queue, time)).collect();
        if !matches!(which, Which::Everyones) {
            runs.retain(|run| run.ticket.owner == self.owner);
            return Ok(runs);
        }
        let mut others = BTreeMap::new();
        for row in self.rows("")? {
            if let Some(name) = row.run_name().filter(|name| row.user != self.user || !folders.contains_key(*name))
                && (row.is_live() || !others.contains_key(name))
            {
                others.insert(name.to_owned(), row.run(time));
            }
        }
        Ok(runs.into_iter().chain(others.into_values()).collect())
    }

    fn workload(&mut self, name: &str) -> Outcome<Option<Run>> {
        if !name.split('_').all(|part| part.parse::<u32>().is_ok()) {
            return Ok(None);
        }
        let time = super::now().as_secs();
        let row = match self.rows(&format!("--jobs={name}")) {
            Ok(rows) => rows.into_iter().min_by_key(|row| !row.is_live()),
            // Slurm forgets a job some minutes after its end. Only a site with accounting knows it then.
            Err(Failure::Refused(_)) => {
                let fields = "JobIDRaw,JobIDRaw,User,State,Submit,Elapsed,NNodes,Reservation,Partition,Reason,JobName";
                let script =
                    format!("SLURM_TIME_FORMAT=%s sacct -nXp --jobs={name} --format={fields} 2>/dev/null; exit 0");
                self.text(&script)?.lines().find_map(Row::parse)
            }
            Err(failure) => return Err(failure),
        };
        if let Some(own) = row.as_ref().filter(|row| row.user == self.user).and_then(Row::run_name)
            && let Some(run) = self.runs(Which::Own)?.into_iter().find(|run| run.name == own)
        {
            return Ok(Some(run));
        }
        Ok(row.map(|row| Run { name: name.into(), handle: name.into(), ..row.run(time) }))
    }

    fn submit(&mut self, job: &Job, replaced: &[Run]) -> Outcome<Submitted> {
        let name = &job.workload.object_name;
        let text = format!("text={}\n", quote::in_quotes(&job.output.text));
        if !replaced.is_empty() {
            persist(|| self.bytes(&format!("{text}printf %s \"$text\" | sbatch --test-only")))?;
        }
        for run in replaced {
            persist(|| self.cancel(run))?;
        }
        let ticket = quote::in_quotes(&job.ticket_text());
        let script = format!("{text}ticket={ticket} folder={}\n{SUBMIT}", self.folder_of(name));
        let answer = persist(|| self.text(&script))?;
        let (id, warnings) = answer.split_once('\n').unwrap_or((&answer, ""));
        let mut notes = vec![format!("it is Slurm job {id}, and its folder is {}/{name}", self.runs)];
        notes.extend(warnings.lines().map(|line| tame(line.as_bytes())));
        self.pace = Pace::new(3.0, 30.0);
        Ok(Submitted { run: Run { handle: id.into(), ..job.run() }, notes })
    }

    fn look(&mut self, run: &Run) -> Outcome<Option<Run>> {
        if !run.has_ticket {
            if !self.pace.is_due() {
                return Ok(Some(run.clone()));
            }
            self.pace.has_asked();
            return Ok(self.workload(&run.handle)?.map(|now| Run { name: run.name.clone(), ..now }));
        }
        // The queue comes first, so that the files are never older than its word that a job has ended.
        let asks_slurm = self.pace.is_due();
        if asks_slurm {
            self.refresh_queue()?;
        }
        if asks_slurm || self.watch(run).pace.is_due() {
            let (mut folders, time) = self.folders(Some(&run.name))?;
            let folder = folders.remove(&run.name).unwrap_or_default();
            let watched = self.watch(run);
            watched.pace.has_asked();
            watched.time = time;
            if std::mem::replace(&mut watched.folder, folder) != watched.folder {
                watched.pace.hurry();
                self.pace.hurry();
            }
        }
        let watched = &self.watched[&run.name];
        Ok(watched.folder.run(&run.name, &self.queue, watched.time))
    }

    fn output(&mut self, run: &Run, wanted: &Wanted, sink: &mut dyn FnMut(Line<'_>)) -> Outcome<()> {
        if wanted.is_following && !self.watch(run).pace_of_logs.is_due() {
            return Ok(());
        }
        self.watch(run).pace_of_logs.has_asked();
        let mut files = self.logs_of(run)?;
        files.retain(|(file, _)| !run.has_ticket || log_files::is_wanted(file, &run.ticket, wanted));
        files.sort_by_key(|(file, _)| (file != BATCH_LOG, file.len(), file.clone()));
        for group in files.chunks(32) {
            loop {
                let logs = &self.watch(run).logs;
                let unread = group.iter().filter(|(file, size)| logs.offset(file) < *size);
                let pieces: Vec<(&str, u64)> = unread.map(|(file, _)| (file.as_str(), logs.offset(file))).collect();
                let contents = if pieces.is_empty() { Vec::new() } else { self.read(run, &pieces)? };
                if contents.iter().all(Vec::is_empty) {
                    break;
                }
                let watched = self.watch(run);
                watched.pace_of_logs.hurry();
                for ((file, _), bytes) in pieces.iter().zip(&contents) {
                    watched.logs.add(file, bytes, &run.ticket, sink);
                }
            }
        }
        if !wanted.is_following {
            self.watch(run).logs.finish(&run.ticket, sink);
        }
        Ok(())
    }

    fn cancel(&mut self, run: &Run) -> Outcome<bool> {
        let ids = self.ids_of(run)?.join(" ");
        if ids.is_empty() {
            return Ok(false);
        }
        let mut script = String::new();
        if run.has_ticket {
            script += &format!("echo yes >{}/cancelled\n", self.folder_of(&run.name));
        }
        // scancel alone would kill the program after the site's own delay, which is usually half a minute.
        script += &match run.ticket.keeps_grace {
            true => format!(
                "for state in PENDING SUSPENDED; do scancel --state=$state {ids} 2>/dev/null; done
                 running=$(squeue --noheader --states=RUNNING --jobs={} --format=%A)
                 [ -z \"$running\" ] || scancel --quiet --signal=TERM $running",
                ids.replace(' ', ",")
            ),
            false => format!("scancel --quiet {ids}"),
        };
        self.bytes(&script).map(|_| true)
    }

    fn evidence(&mut self, run: &Run) -> Outcome<Evidence> {
        let mut evidence = Evidence::default();
        let mut files = self.logs_of(run)?;
        let end_of = |(_, size): &Sized| size.saturating_sub(BYTES_OF_A_READ);
        let batch = files.iter().position(|(file, _)| file == BATCH_LOG).map(|at| files.remove(at));
        let batch_log = match &batch {
            Some(batch) => self.read(run, &[(BATCH_LOG, end_of(batch))])?.pop().unwrap_or_default(),
            None => Vec::new(),
        };
        let first = first_to_fail(&batch_log, run.ticket.tasks);
        let script = format!("cd {} && grep -lE 'Traceback|Error' -- *.log; exit 0", self.folder_of(&run.name));
        let with_errors = if files.len() > 1 { self.text(&script)? } else { String::new() };
        files.sort_by_key(|(file, _)| {
            let is_first = first.as_ref().is_some_and(|ending| file.ends_with(ending));
            (!with_errors.lines().any(|other| other == file), !is_first, file.len(), file.clone())
        });
        files.truncate(MOST_WITNESSES);

        let mut pieces: Vec<(&str, u64)> = files.iter().map(|file| (file.0.as_str(), end_of(file))).collect();
        // What NCCL chose stands at the start.
        pieces.extend(files.first().filter(|file| end_of(file) > 0).map(|(file, _)| (file.as_str(), 0)));
        for (&(file, offset), content) in pieces.iter().zip(self.read(run, &pieces)?) {
            let name = if run.has_ticket { log_files::mark(file, &run.ticket) } else { file.into() };
            evidence.logs.push((if offset > 0 { format!("the last MiB of {name}") } else { name }, content));
        }
        evidence.logs.push((BATCH_LOG.into(), batch_log));

        let waiting = self.queue.iter().find(|row| row.name.starts_with(&*run.name) && row.state == "PENDING");
        let id = waiting.map_or(&run.handle, |row| &row.id);
        let account = self.bytes(&format!("scontrol show job {id} 2>/dev/null | grep 'JobState='; exit 0"))?;
        if account.is_empty() && !run.has_ticket {
            evidence.gaps.push("Slurm no longer tells where its log is; give that file to `accelc why --log`".into());
        }
        let reason = run.reason.iter().filter_map(|reason| reason.strip_prefix("Slurm says "));
        let of_accounting: String = reason.map(|state| format!("JobState={state}\n")).collect();
        evidence.logs.push(("Slurm's account".into(), [account, of_accounting.into_bytes()].concat()));
        Ok(evidence)
    }

    fn nodes(&mut self) -> Outcome<String> {
        self.text("scontrol show node && scontrol show partition")
    }
}
