//! The user's own options of sbatch and srun, held against Slurm's table and against those that accelc sets.

use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, nearest, or_list, shown, text};
use crate::base::units::MIB;
use crate::base::units::whole_seconds;
use crate::base::value::{Value, ValueKind};
use crate::catalog::slurm_options::{OF_MEMORY, SlurmCommand, exclude_each_other};
use crate::lang::schema::Record;
use crate::plan::{Directive, fields};

/// Options that would make the script run something else, or start another number of copies.
const RESERVED: [&str; 10] = [
    "wrap",
    "ntasks",
    "ntasks-per-node",
    "tasks-per-node",
    "ntasks-per-gpu",
    "nodes",
    "het-group",
    "relative",
    "multi-prog",
    "kill-on-bad-exit",
];

/// Adds the entries of `sbatch` or `srun` to the options that are set.
pub fn add(command: SlurmCommand, record: &Record, set: &mut Vec<Directive>, report: &Reporter) {
    let field = if command == SlurmCommand::Sbatch { fields::SBATCH } else { fields::SRUN };
    for (key, entry) in record.entries(field) {
        let key = Spanned::new(key.clone(), entry.key);
        set.extend(report.ok(read(command, &key, &entry.value, set, report)).flatten());
    }
}

pub fn sets_any(record: &Record, options: &[&str]) -> bool {
    record.entries(fields::SBATCH).any(|(key, entry)| {
        let is_on = !entry.value.is_null() && entry.value.as_flag() != Some(false);
        is_on && SlurmCommand::Sbatch.meanings(&key.replace('_', "-")).iter().any(|own| options.contains(&own.name))
    })
}

/// Nothing for `false` or `null`, a bare option for `true`, and otherwise one with a value.
fn read(
    command: SlurmCommand,
    key: &Spanned<Text>,
    value: &Value,
    set: &[Directive],
    report: &Reporter,
) -> Result<Option<Directive>, Diagnostic> {
    let option = full_name(command, key, report)?;
    let is_set = set.iter().any(|(other, _)| other.trim_start_matches("no-") == option.trim_start_matches("no-"));
    if is_set || RESERVED.contains(&option.as_str()) || (command == SlurmCommand::Srun && option == "input") {
        let error =
            Diagnostic::new(Code::Conflict, key.span, format!("`--{option}` follows from the job's own fields"));
        return Err(error.help(match option.as_str() {
            "account" => "write the job's field `account`, and remove this",
            "gres" => "give the pool its `gres`, or `gres = false` to write your own",
            _ if option.contains("tasks") => "for a task on each chip, write `tasks = \"per-chip\"`",
            _ => "set the field, and remove this",
        }));
    }
    let text = match &value.kind {
        ValueKind::Null | ValueKind::Bool(false) => return Ok(None),
        ValueKind::Bool(true) => None,
        _ => Some(value_text(command, &option, value)?),
    };
    check_company(&option, text.as_deref(), set, key.span, report)?;
    Ok(Some((option, text)))
}

fn full_name(command: SlurmCommand, key: &Spanned<Text>, report: &Reporter) -> Result<Text, Diagnostic> {
    let name = key.replace('_', "-");
    let program = command.name();
    let refuse = |message: String| Diagnostic::new(Code::InvalidName, key.span, message);
    let is_name = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) || name.len() < 2 || !is_name {
        let error = refuse(format!("{} is not a long option of {program}", shown(key)));
        return Err(error.help("write it without dashes in front, as in `constraint`"));
    }
    match command.meanings(&name)[..] {
        [only] => return Ok(only.name.into()),
        [] => {}
        ref several => {
            let names = or_list(several.iter().map(|option| format!("`{}`", option.name)));
            return Err(refuse(format!("`--{name}` is the start of several options")).help(format!("write {names}")));
        }
    }
    if command.other().options().any(|option| option.name == name) {
        let other = command.other().name();
        let error = refuse(format!("`--{name}` is an option of {other}, and {program} refuses it"));
        return Err(error.help(format!("move it to `{other} = {{ … }}`")));
    }
    // A site's plugin may add options, so only what looks like a slip is reported.
    if let Some(near) = nearest(&name, command.options().map(|option| option.name)) {
        let warning =
            Diagnostic::new(Code::Doubtful, key.span, format!("{program} has no option `--{name}` of its own"));
        report.push(warning.topic(Topic::SlurmSite).help(format!("did you mean `{near}`?")));
    }
    Ok(name.into())
}

fn value_text(command: SlurmCommand, option: &str, value: &Value) -> Result<Text, Diagnostic> {
    match (&value.kind, value.scalar_text()) {
        (ValueKind::Duration(amount, _), _) if matches!(option, "begin" | "deadline") => {
            Ok(text!("now+{}", whole_seconds(*amount)))
        }
        (ValueKind::Duration(amount, _), _) if matches!(option, "time" | "time-min" | "delay-boot") => {
            Ok(time(whole_seconds(*amount)))
        }
        (ValueKind::Size(bytes, _), Some(written)) if OF_MEMORY.contains(&option) || option == "tmp" => {
            // Slurm reads `8G` as 8 GiB.
            let is_slurms = written.strip_suffix(['K', 'M', 'G', 'T']).is_some_and(|size| size.parse::<u64>().is_ok());
            Ok(if is_slurms { written } else { megabytes(*bytes) })
        }
        (_, Some(text)) if command == SlurmCommand::Srun => Ok(text),
        (_, Some(text)) => quoted(&value.spanned(text)),
        _ => {
            let message = format!("an option takes a string, a number or `true`, not {}", value.type_name());
            Err(Diagnostic::new(Code::Type, value.span, message))
        }
    }
}

/// Holds an option against those that it cannot stand beside.
fn check_company(
    option: &str,
    value: Option<&str>,
    set: &[Directive],
    span: Span,
    report: &Reporter,
) -> Result<(), Diagnostic> {
    let refuse = |other: &str| {
        let help = "remove one of the two; `--mem`, `--cpus-per-task` and `--gres` follow from `memory`, `cpu` and the \
            chips";
        Diagnostic::new(Code::Conflict, span, format!("Slurm refuses `--{option}` together with `--{other}`"))
            .help(help)
    };
    if let Some((other, _)) = set.iter().find(|(other, _)| exclude_each_other(option, other)) {
        return Err(refuse(other));
    }
    let gres = set.iter().find(|(other, _)| other == "gres").and_then(|(_, gres)| gres.as_ref()?.strip_prefix("gpu:"));
    let Some((gres, own)) = gres.zip(value).filter(|_| option.starts_with("gpus")) else { return Ok(()) };
    // GPUs cannot be asked for both with a type and without one.
    if gres.contains(':') != own.contains(':') {
        return Err(refuse("gres"));
    }
    if option == "gpus-per-node" {
        let message = "from Slurm 26.05 on, sbatch refuses `--gpus-per-node` beside `--gres=gpu`";
        let help = "remove it, or give the pool `gres = false` if the site wants this form";
        report.push(Diagnostic::new(Code::Doubtful, span, message).topic(Topic::SlurmSite).help(help));
    }
    Ok(())
}

pub fn megabytes(bytes: u64) -> Text {
    text!("{}M", bytes.div_ceil(MIB))
}

pub fn time(seconds: u64) -> Text {
    text!("{}-{:02}:{:02}:{:02}", seconds / 86_400, seconds / 3_600 % 24, seconds / 60 % 60, seconds % 60)
}

/// A directive is no shell: double quotes keep spaces together, and nothing keeps the rest.
pub fn quoted(text: &Spanned<Text>) -> Result<Text, Diagnostic> {
    if text.is_empty() || text.contains(|c: char| c.is_control() || "\"'\\#\u{2028}\u{2029}".contains(c)) {
        let message = format!("{} cannot be written in a Slurm directive", shown(text));
        let help = "a directive's value is one line of text without quotes, `\\` or `#`";
        return Err(Diagnostic::new(Code::InvalidValue, text.span, message).help(help));
    }
    Ok(if text.contains(char::is_whitespace) { text!("\"{}\"", text.value) } else { text.value.clone() })
}
