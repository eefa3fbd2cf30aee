//! What one group asks of Slurm: the directives that follow from its fields, and then the user's own.

use super::assignment::Assignment;
use super::own_options::{self, megabytes, quoted, sets_any, time};
use super::part::Part;
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, count, text};
use crate::base::units::{MIB, duration_text};
use crate::catalog::slurm_options::{OF_CORES, OF_MEMORY, SlurmCommand};
use crate::catalog::{Cluster, Pool, Shape};
use crate::plan::fields::{self, Tasks};
use crate::plan::{Array, Directive, Framework, Request, Running, USUAL_GRACE};

/// Slurm may send the signal before a time limit up to this many seconds early.
const SIGNAL_SLACK: u64 = 60;
/// The longest time before the limit at which Slurm can signal.
const LONGEST_GRACE: u64 = 65_535;

pub fn read(name: Text, running: &Running, part: &Part<'_>, cluster: &Cluster, report: &Reporter) -> Option<Request> {
    let record = &part.record;
    let Assignment { chip, shape, pool, .. } = part.assignment?;
    let at_site = pool.and_then(|pool| pool.span).unwrap_or(record.name.span);
    let reserved = pool.and_then(|pool| pool.capacity.reservation());
    let partition = pool.and_then(|pool| pool.partition.as_ref());
    let (cores, memory) = host_share(part, report);
    let written_grace = record.value(fields::GRACE).filter(|&grace| grace > 0).map(|grace| grace.min(LONGEST_GRACE));
    let grace = written_grace.or(running.resumes.map(|_| USUAL_GRACE));
    let limit = limit(running, written_grace, pool.map(AsRef::as_ref), report);
    let is_per_chip =
        record.value(fields::FRAMEWORK) == Some(Framework::Mpi) || record.value(fields::TASKS) == Some(Tasks::PerChip);
    let tasks = if is_per_chip { (shape.chips_per_node * chip.processes_per_chip).max(1) } else { 1 };
    let restarts = running.retries > 0 || running.resumes.is_some();
    let options = [
        ("job-name", Some(name)),
        ("nodes", Some(text!("{}", shape.nodes))),
        ("ntasks-per-node", Some(text!("{tasks}"))),
        ("array", running.array.map(array_range)),
        ("gres", value(None, gres(part, report).as_ref(), at_site, report)),
        ("cpus-per-task", cores.map(|cores| text!("{}", (cores / tasks).max(1)))),
        ("mem", memory.map(megabytes)),
        ("tmp", record.value(fields::DISK).map(megabytes)),
        ("time", limit.map(time)),
        ("signal", grace.map(|grace| text!("TERM@{grace}"))),
        ("partition", value(record.get(fields::QUEUE), partition, at_site, report)),
        ("qos", value(record.get(fields::PRIORITY), None, at_site, report)),
        ("account", value(record.get(fields::ACCOUNT), cluster.account.as_ref(), at_site, report)),
        ("reservation", value(record.get(fields::RESERVATION), reserved, at_site, report)),
        ("open-mode", restarts.then(|| "append".into())),
    ];
    let requeue = if restarts { "requeue" } else { "no-requeue" };
    let set = options.into_iter().filter(|(_, value)| value.is_some()).chain([(requeue, None)]);
    let mut directives: Vec<Directive> = set.map(|(option, value)| (option.into(), value)).collect();
    own_options::add(SlurmCommand::Sbatch, record, &mut directives, report);
    let mut srun = Vec::new();
    own_options::add(SlurmCommand::Srun, record, &mut srun, report);
    Some(Request { directives, srun, limit, grace })
}

fn gres(part: &Part<'_>, report: &Reporter) -> Option<Text> {
    let Assignment { chip, shape, pool, .. } = part.assignment?;
    if chip.is_cpu() || pool.is_some_and(|pool| pool.has_no_gres) {
        return None;
    }
    let name = pool.and_then(|pool| pool.gres.as_ref()).or(chip.gres.as_ref());
    if name.is_none() && chip.torus.is_none() {
        let message = format!("Slurm's name for {} differs from site to site", chip.name);
        let error = Diagnostic::new(Code::MissingField, part.early.at(fields::ACCELERATOR), message);
        report.push(error.help("give the pool its `gres`"));
    }
    Some(text!("{}:{}", name?, shape.chips_per_node))
}

/// The seconds of `--time`. A written grace comes after the timeout, as on Kubernetes.
fn limit(running: &Running, grace: Option<u64>, pool: Option<&Pool>, report: &Reporter) -> Option<u64> {
    let added = grace.map_or(0, |grace| grace + SIGNAL_SLACK);
    let wanted = running.timeout.map(|timeout| timeout + added);
    let Some((pool, most)) = pool.and_then(|pool| Some((pool, pool.max_time?))) else { return wanted };
    if running.resumes.is_some() && added < most {
        return Some(wanted.map_or(most, |wanted| wanted.min(most)));
    }
    let needed = wanted.unwrap_or(added);
    if needed > most {
        let with_grace = if added > 0 { " with its grace" } else { "" };
        let message = format!(
            "pool `{}` lets a job run for {}, and this one asks for {}{with_grace}",
            pool.name,
            duration_text(most),
            duration_text(needed)
        );
        let help = "shorten `timeout`, or save checkpoints and set `resume = true` to run in pieces";
        report.push(Diagnostic::new(Code::PoolMismatch, running.timeout_at, message).help(help));
    }
    wanted
}

/// The job's own value of a directive, or else the site's.
fn value(own: Option<Spanned<Text>>, of_site: Option<&Text>, at_site: Span, report: &Reporter) -> Option<Text> {
    report.ok(quoted(&own.or_else(|| Some(Spanned::new(of_site?.clone(), at_site)))?))
}

fn array_range(array: Array) -> Text {
    let last = array.runs.value - 1;
    if array.at_once < array.runs.value { text!("0-{last}%{}", array.at_once) } else { text!("0-{last}") }
}

/// The part of a node's cores or memory that goes with a job's chips.
fn share(of_node: u64, shape: &Shape, pool: &Pool) -> u64 {
    (u128::from(of_node) * u128::from(shape.chips_per_node) / u128::from(pool.shape.chips_per_node.max(1))) as u64
}

/// The cores and bytes of each node: the user's, or else the chips' share of the pool's. Slurm itself gives one core.
fn host_share(part: &Part<'_>, report: &Reporter) -> (Option<u64>, Option<u64>) {
    let record = &part.record;
    let mut cores = record.value(fields::CPU).map(|millicores| millicores.div_ceil(1000));
    let mut memory = record.value(fields::MEMORY);
    let Some(Assignment { shape, pool: Some(pool), .. }) = part.assignment.filter(|given| !given.chip.is_cpu()) else {
        return (cores, memory);
    };
    if !record.may_have(fields::CPU) && !sets_any(record, OF_CORES) && !sets_any(record, &["exclusive"]) {
        cores = pool.millicores.map(|millicores| (share(millicores, shape, pool) / 1000).max(1));
        if cores.is_none() && !pool.has_no_gres {
            let chips = count(shape.chips_per_node, "chip");
            let message =
                format!("Slurm gives this job one core on each node, unless the site has a default for {chips}");
            let warning = Diagnostic::new(Code::Doubtful, record.name.span, message)
                .topic(Topic::SlurmCores)
                .label(pool.span.unwrap_or_default(), "its pool");
            report
                .push(warning.help("give the pool its `cpu`, so that jobs get their chips' share; or set `cpu` here"));
        }
    }
    if memory.is_none() && !sets_any(record, OF_MEMORY) {
        memory = pool.memory.map(|bytes| (share(bytes, shape, pool) / MIB).max(1) * MIB);
    }
    (cores, memory)
}
