//! The `#SBATCH` lines of a job: those that follow from its fields, then the user's own.

use super::assignment::Assignment;
use super::part::Part;
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, count, or_list, shown, text};
use crate::base::units::MIB;
use crate::base::value::{Value, ValueKind};
use crate::catalog::{Cluster, Pool, Shape};
use crate::lang::schema::Record;
use crate::plan::{Array, Framework, Running, fields};

/// An option, and its value if it takes one.
type Directive = (Text, Option<Text>);

/// Options that would make the script run something else, or start another number of copies.
const RESERVED: [&str; 7] = ["wrap", "ntasks", "ntasks-per-node", "tasks-per-node", "ntasks-per-gpu", "nodes", "gres"];
const OF_CORES: &[&str] = &["cpus-per-task", "cpus-per-gpu"];
const OF_MEMORY: &[&str] = &["mem", "mem-per-cpu", "mem-per-gpu"];
/// sbatch takes at most one of each list.
const EXCLUSIVE: [&[&str]; 6] = [
    OF_CORES,
    OF_MEMORY,
    &["exclusive", "oversubscribe"],
    &["core-spec", "thread-spec"],
    &["hint", "threads-per-core"],
    &["hint", "ntasks-per-core"],
];
/// Slurm may send the signal before a time limit up to this many seconds early.
const SIGNAL_SLACK: u64 = 60;
/// What a program that resumes gets to save its checkpoint, as on Kubernetes.
const USUAL_GRACE: u64 = 30;

pub fn of_job(
    name: &Text,
    running: &Running,
    part: &Part<'_>,
    cluster: &Cluster,
    report: &Reporter,
) -> Option<Vec<Directive>> {
    let record = &part.record;
    let Assignment { chip, shape, pool, .. } = part.assignment?;
    let at_site = pool.and_then(|pool| pool.span).unwrap_or(record.name.span);
    let gres = pool
        .and_then(|pool| pool.gres.as_ref())
        .or(chip.gres.as_ref())
        .map(|gres| text!("{gres}:{}", shape.chips_per_node));
    if gres.is_none() && !chip.is_cpu() && chip.torus.is_none() {
        let message = format!("Slurm's name for {} differs from site to site", chip.name);
        report.push(
            Diagnostic::new(Code::MissingField, part.early.at(fields::ACCELERATOR), message)
                .help("give the pool its `gres`"),
        );
    }
    let reserved = pool.and_then(|pool| pool.capacity.reservation());
    let (cores, memory) = host_share(part, report);
    let grace = grace(record);
    let is_mpi = record.value(fields::FRAMEWORK) == Some(Framework::Mpi);
    let tasks = if is_mpi { (shape.chips_per_node * chip.processes_per_chip).max(1) } else { 1 };
    let cores = cores.map(|cores| (cores / tasks).max(1));
    let restarts = running.retries > 0 || running.resumes.is_some();
    let partition = pool.and_then(|pool| pool.partition.as_ref());
    let options = [
        ("job-name", Some(name.clone())),
        ("nodes", Some(text!("{}", shape.nodes))),
        ("ntasks-per-node", Some(text!("{tasks}"))),
        ("array", running.array.map(array_range)),
        ("gres", if chip.is_cpu() { None } else { value(None, gres.as_ref(), at_site, report) }),
        ("cpus-per-task", cores.map(|cores| text!("{cores}"))),
        ("mem", memory.map(megabytes)),
        ("tmp", record.value(fields::DISK).map(megabytes)),
        ("time", running.timeout.map(|timeout| time(timeout + warning(record)))),
        ("signal", grace.map(|grace| text!("TERM@{grace}"))),
        ("partition", value(record.get(fields::QUEUE), partition, at_site, report)),
        ("qos", value(record.get(fields::PRIORITY), None, at_site, report)),
        ("account", value(None, cluster.account.as_ref(), at_site, report)),
        ("reservation", value(record.get(fields::RESERVATION), reserved, at_site, report)),
        ("open-mode", restarts.then(|| "append".into())),
    ];
    let requeue = if restarts { "requeue" } else { "no-requeue" };
    let set = options.into_iter().filter(|(_, value)| value.is_some()).chain([(requeue, None)]);
    let mut directives: Vec<Directive> = set.map(|(option, value)| (option.into(), value)).collect();
    for (key, entry) in record.entries(fields::SBATCH) {
        directives.extend(report.ok(own(key, entry.key, &entry.value, &directives)).flatten());
    }
    Some(directives)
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

/// The seconds between the signal and the time limit.
fn grace(record: &Record) -> Option<u64> {
    let given = record.value(fields::GRACE).filter(|&grace| grace > 0);
    given.or(record.is_on(fields::RESUME).then_some(USUAL_GRACE)).map(|grace| grace.min(65_535))
}

/// How long before the time limit that signal may come.
pub fn warning(record: &Record) -> u64 {
    grace(record).map_or(0, |grace| grace + SIGNAL_SLACK)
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
        if cores.is_none() {
            let message = format!(
                "Slurm gives this job one core on each node, unless the site has a default for {}",
                count(shape.chips_per_node, "chip")
            );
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

fn sets_any(record: &Record, options: &[&str]) -> bool {
    record.entries(fields::SBATCH).any(|(key, entry)| {
        let is_on = !entry.value.is_null() && entry.value.as_flag() != Some(false);
        is_on && meanings(&key.replace('_', "-")).iter().any(|option| options.contains(option))
    })
}

fn megabytes(bytes: u64) -> Text {
    text!("{}M", bytes.div_ceil(MIB))
}

fn time(seconds: u64) -> Text {
    text!("{}-{:02}:{:02}:{:02}", seconds / 86_400, seconds / 3_600 % 24, seconds / 60 % 60, seconds % 60)
}

/// An entry of `sbatch`: nothing for `false` or `null`, a bare option for `true`, and otherwise one with a value.
fn own(key: &str, span: Span, value: &Value, set: &[Directive]) -> Result<Option<Directive>, Diagnostic> {
    let option = key.replace('_', "-");
    let is_name = option.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if !option.starts_with(|c: char| c.is_ascii_lowercase()) || option.len() < 2 || !is_name {
        let error = Diagnostic::new(Code::InvalidName, span, format!("{} is not a long option of sbatch", shown(key)));
        return Err(error.help("write it without dashes in front, as in `constraint`"));
    }
    let option = match meanings(&option)[..] {
        // A site's plugin may add options.
        [] => option,
        [only] => only.to_owned(),
        ref several => {
            let error =
                Diagnostic::new(Code::InvalidName, span, format!("`--{option}` is the start of several options"));
            return Err(error.help(format!("write {}", or_list(several.iter().map(|name| format!("`{name}`"))))));
        }
    };
    let is_set = set.iter().any(|(other, _)| other.trim_start_matches("no-") == option.trim_start_matches("no-"));
    if is_set || RESERVED.contains(&option.as_str()) {
        let error = Diagnostic::new(Code::Conflict, span, format!("`--{option}` follows from the job's own fields"));
        return Err(error.help("set the field, and remove this"));
    }
    let text = match (&value.kind, value.scalar_text()) {
        (ValueKind::Null | ValueKind::Bool(false), _) => return Ok(None),
        (ValueKind::Bool(true), _) => None,
        (ValueKind::Duration(seconds, _), _) if matches!(&*option, "begin" | "deadline") => {
            Some(text!("now+{seconds}"))
        }
        (ValueKind::Duration(seconds, _), _) if matches!(&*option, "time" | "time-min" | "delay-boot") => {
            Some(time(*seconds))
        }
        (ValueKind::Size(bytes, _), written) if OF_MEMORY.contains(&&*option) || option == "tmp" => {
            // Slurm reads `8G` as 8 GiB, and jobs rely on that.
            Some(
                written
                    .filter(|written| {
                        written.strip_suffix(['K', 'M', 'G', 'T']).is_some_and(|number| number.parse::<u64>().is_ok())
                    })
                    .unwrap_or(megabytes(*bytes)),
            )
        }
        (_, Some(text)) => Some(quoted(&value.spanned(text))?),
        _ => {
            let message = format!("a directive takes a string, a number or `true`, not {}", value.type_name());
            return Err(Diagnostic::new(Code::Type, value.span, message));
        }
    };
    match set.iter().find(|other| excludes((&option, text.as_deref()), other)) {
        Some((other, _)) => {
            let error =
                Diagnostic::new(Code::Conflict, span, format!("sbatch refuses `--{option}` together with `--{other}`"));
            Err(error.help(
                "remove one of the two; `--mem`, `--cpus-per-task` and `--gres` follow from `memory`, `cpu` and the \
                 chips",
            ))
        }
        None => Ok(Some((option.into(), text))),
    }
}

/// The options that a name could mean: sbatch takes the start of an option for the option.
fn meanings(name: &str) -> Vec<&'static str> {
    let lines = include_str!("../../stdlib/sbatch-options.txt").lines().filter(|line| !line.starts_with('#'));
    let starting: Vec<&str> = lines.flat_map(str::split_whitespace).filter(|option| option.starts_with(name)).collect();
    starting.iter().find(|option| **option == name).map_or_else(|| starting.clone(), |exact| vec![exact])
}

fn excludes((option, value): (&str, Option<&str>), (other, theirs): &Directive) -> bool {
    // GPUs cannot be asked for both with a type and without one.
    let of_gres = theirs.as_deref().and_then(|gres| gres.strip_prefix("gpu:"));
    let differs = other == "gres"
        && option.starts_with("gpus")
        && of_gres.zip(value).is_some_and(|(gres, own)| gres.contains(':') != own.contains(':'));
    differs || EXCLUSIVE.iter().any(|list| list.contains(&option) && list.contains(&other.as_str()))
}

/// A directive is no shell: double quotes keep spaces together, and nothing keeps the rest.
fn quoted(text: &Spanned<Text>) -> Result<Text, Diagnostic> {
    if text.is_empty() || text.contains(|c: char| c.is_control() || "\"'\\#\u{2028}\u{2029}".contains(c)) {
        let error = Diagnostic::new(
            Code::InvalidValue,
            text.span,
            format!("{} cannot be written in a Slurm directive", shown(text)),
        );
        return Err(error.help("a directive's value is one line of text without quotes, `\\` or `#`"));
    }
    Ok(if text.contains(char::is_whitespace) { text!("\"{}\"", text.value) } else { text.value.clone() })
}
