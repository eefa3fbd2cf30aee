//! What a job becomes on Slurm: its directives, and errors for all that Slurm cannot do.

use super::assemble::Resolved;
use super::{Assignment, blocks};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, is_identifier, shown, text};
use crate::base::units::MIB;
use crate::base::value::{Value, ValueKind};
use crate::catalog::{Cluster, Runtime, mount};
use crate::kinds;
use crate::kube::Pair;
use crate::kube::names::tidy_path;
use crate::lang::schema::{FieldName, Given, Key, Record};
use crate::plan::{Batch, Running, Workload, fields};

const OF_KUBERNETES: &[FieldName] = &[
    blocks::KIND.name,
    fields::ANNOTATIONS.name,
    fields::KEEP.name,
    fields::SERVICE_ACCOUNT.name,
    fields::SCHEDULER_NAME.name,
    fields::NODE_SELECTOR.name,
    fields::TOLERATIONS.name,
    fields::PRIVILEGED.name,
    fields::CAPABILITIES.name,
    fields::PATCH.name,
    fields::RESOURCES.name,
    fields::LIMITS.name,
    fields::PULL_POLICY.name,
    fields::PULL_SECRETS.name,
    fields::ENV_FROM.name,
    fields::SHM.name,
    fields::PLATFORM.name,
];
/// Variables that bash will not let a script set, or whose value would change how the script itself runs.
const OF_BASH: [&str; 8] = ["UID", "EUID", "PPID", "SHELLOPTS", "BASHOPTS", "BASH_VERSINFO", "RANDOM", "_"];
/// Options that would make the script run something else, or start another number of copies.
const RESERVED: [&str; 5] = ["wrap", "ntasks", "ntasks-per-node", "nodes", "gres"];

pub fn batch(
    name: &Text,
    running: &Running,
    part: &Resolved<'_>,
    cluster: &Cluster,
    report: &Reporter,
) -> Option<Batch> {
    let (check, record) = (SlurmCheck { cluster, report }, &part.record);
    if record.is(&blocks::SERVICE) || part.role.is_some() {
        let what = if part.role.is_some() { "roles" } else { "services" };
        check.refuse(record.name.span, what, "send it to a Kubernetes cluster");
        return None;
    }
    check.fields(part);
    check.program(record);
    check.mounts(record);
    let mut directives = check.directives(name, running, part)?;
    for (option, entry) in record.entries(fields::SBATCH) {
        let Some(value) = report.ok(own_directive(option, entry.key, &entry.value, &directives)) else { continue };
        directives.extend(value.map(|value| (option.replace('_', "-").into(), value)));
    }
    Some(Batch { runtime: cluster.container, directives, setup: record.value(fields::SETUP) })
}

/// Holds every file of the job, also those that accelc writes, against where Slurm can put it.
pub fn check_files(workload: &Workload, batch: &Batch, report: &Reporter) {
    let Some(cluster) = &workload.cluster else { return };
    for Pair { key: path, .. } in &workload.groups[0].pod.files {
        SlurmCheck { cluster, report }.bindable(path, path.span);
        let is_system = ["/etc/", "/usr/", "/user/", "/opt/", "/app/"].iter().any(|system| path.starts_with(system));
        if batch.runtime == Runtime::None && is_system {
            let message =
                format!("without a container, {} is written on the node itself, where users rarely may", shown(path));
            let help = "use a path under /tmp or your own folder, or give the cluster a `container`";
            report.push(Diagnostic::new(Code::Doubtful, path.span, message).help(help));
        }
    }
}

struct SlurmCheck<'r> {
    cluster: &'r Cluster,
    report: &'r Reporter,
}

impl SlurmCheck<'_> {
    fn refuse(&self, span: Span, what: &str, help: &str) {
        self.report.push(
            Diagnostic::new(
                Code::Unsupported,
                span,
                format!("cluster `{}` runs Slurm, which has no {what}", self.cluster.name),
            )
            .help(help),
        );
    }

    fn fields(&self, part: &Resolved<'_>) {
        const HELP: &str = "remove it, or set it only elsewhere, with `if self.cluster != \"…\" { … }`";
        let record = &part.record;
        let is_idle = |field: &&Given| {
            matches!(field.value.kind, ValueKind::Bool(false) | ValueKind::Failed)
                || (field.name == blocks::KIND.name
                    && record.value(blocks::KIND).is_some_and(|kind| kind.is(kinds::for_job(false, 1, 0))))
        };
        for field in OF_KUBERNETES
            .iter()
            .filter_map(|name| record.field(*name))
            .chain(part.early.field(fields::SHARE))
            .filter(|field| !is_idle(field))
        {
            self.refuse(field.key, &format!("`{}`", field.name), HELP);
        }
        for block in record.blocks(&blocks::INIT).chain(record.blocks(&blocks::SIDECAR)) {
            self.refuse(
                block.name.span,
                &format!("{} containers", block.spec.keyword),
                "do its work in `setup` or in the `script`",
            );
        }
        if let Some(topology) = part.assignment.and_then(|assignment| assignment.shape.topology) {
            self.refuse(
                part.early.place(&[fields::TOPOLOGY.name, fields::ACCELERATOR.name]),
                &format!("TPU slice such as {topology}"),
                "send it to a GKE cluster",
            );
        }
    }

    fn program(&self, record: &Record) {
        for (name, entry) in record.entries(fields::ENV).filter(|(_, entry)| !entry.value.is_null()) {
            if matches!(entry.value.kind, ValueKind::Reference(_)) {
                self.refuse(
                    entry.value.span,
                    "secrets, config maps or pod fields",
                    "read it from a file in the `script`, or export it before `sbatch`",
                );
            } else if !is_identifier(name) || OF_BASH.contains(&name.as_str()) {
                self.refuse(
                    entry.key,
                    &format!("way to set {}: a batch script is bash", shown(name)),
                    "give the variable another name",
                );
            }
        }
        let has_none = !record.may_have(fields::COMMAND) && !record.may_have(fields::SCRIPT);
        if has_none && self.cluster.container != Runtime::Apptainer {
            self.refuse(record.name.span, "image entry point to run here", "add a `command` or a `script`");
        }
    }

    fn mounts(&self, record: &Record) {
        let is_bare = self.cluster.container == Runtime::None;
        for mount in record.blocks(&mount::BLOCK).filter(|mount| !mount.has_failure()) {
            let Some(host) = mount.get(mount::HOST) else {
                self.refuse(
                    mount.place(mount::SOURCES),
                    "volume but a `host` path",
                    "mount the shared file system with `host`",
                );
                continue;
            };
            let source = tidy_path(&format!("{}/{}", host.value, mount.value(mount::SUB_PATH).unwrap_or_default()));
            if is_bare && source != tidy_path(&mount.name) {
                self.refuse(
                    mount.name.span,
                    "container here to mount a path in",
                    &format!("use the path {} itself, or give the cluster a `container`", shown(&source)),
                );
            } else if is_bare && mount.is_on(mount::READ_ONLY) {
                self.report.push(
                    Diagnostic::new(
                        Code::Doubtful,
                        mount.at(mount::READ_ONLY),
                        "without a container, nothing makes this path read-only",
                    )
                    .help("rely on its permissions"),
                );
            }
            self.bindable(&source, host.span);
            self.bindable(&mount.name, mount.name.span);
        }
    }

    /// Both container runtimes take mounts as one list, which has no way to escape its separators.
    fn bindable(&self, path: &str, span: Span) {
        if self.cluster.container != Runtime::None && path.contains(|c: char| ",:\\\"".contains(c) || c.is_control()) {
            self.refuse(
                span,
                "way to mount a path that holds `,`, `:`, `\\`, a quote or a control character",
                "use another path",
            );
        }
    }

    fn directives(&self, name: &Text, running: &Running, part: &Resolved<'_>) -> Option<Vec<(Text, Option<Text>)>> {
        let (record, Assignment { chip, shape, pool, .. }) = (&part.record, part.assignment?);
        let of_site = |text: Option<&Text>| {
            text.map(|text| Spanned::new(text.clone(), pool.and_then(|pool| pool.span).unwrap_or(record.name.span)))
        };
        let checked = |text: Option<Spanned<Text>>| self.report.ok(directive_value(&text?));
        let gres = pool
            .and_then(|pool| pool.gres.as_ref())
            .or(chip.gres.as_ref())
            .map(|gres| text!("{gres}:{}", shape.chips_per_node));
        if gres.is_none() && !chip.is_cpu() && chip.torus.is_none() {
            let error = Diagnostic::new(
                Code::MissingField,
                part.early.at(fields::ACCELERATOR),
                format!("Slurm's name for {} differs from site to site", chip.name),
            );
            self.report.push(error.help("give the pool its `gres`"));
        }
        let reserved = pool.and_then(|pool| pool.capacity.reservation());
        let megabytes = |field: Key<u64>| record.value(field).map(|bytes| text!("{}M", bytes.div_ceil(MIB)));
        let time = |seconds: u64| {
            text!("{}-{:02}:{:02}:{:02}", seconds / 86_400, seconds / 3_600 % 24, seconds / 60 % 60, seconds % 60)
        };
        let options = [
            ("job-name", Some(name.clone())),
            ("nodes", Some(text!("{}", shape.nodes))),
            ("ntasks-per-node", Some("1".into())),
            ("gres", checked(of_site(gres.as_ref().filter(|_| !chip.is_cpu())))),
            ("cpus-per-task", record.value(fields::CPU).map(|millicores| text!("{}", millicores.div_ceil(1000)))),
            ("mem", megabytes(fields::MEMORY)),
            ("tmp", megabytes(fields::DISK)),
            ("time", running.timeout.map(time)),
            (
                "signal",
                record.value(fields::GRACE).filter(|&grace| grace > 0).map(|grace| text!("TERM@{}", grace.min(65_535))),
            ),
            ("partition", checked(record.get(fields::QUEUE).or_else(|| of_site((*pool)?.partition.as_ref())))),
            ("qos", checked(record.get(fields::PRIORITY))),
            ("account", checked(of_site(self.cluster.account.as_ref()))),
            ("reservation", checked(record.get(fields::RESERVATION).or_else(|| of_site(reserved)))),
            ("open-mode", (running.retries > 0).then(|| "append".into())),
        ];
        let set = options.into_iter().filter(|(_, value)| value.is_some());
        let requeue = if running.retries > 0 { "requeue" } else { "no-requeue" };
        Some(set.chain([(requeue, None)]).map(|(option, value)| (option.into(), value)).collect())
    }
}

/// An entry of `sbatch`: nothing for `false` or `null`, a bare option for `true`, and otherwise one with a value.
fn own_directive(
    key: &str,
    span: Span,
    value: &Value,
    set: &[(Text, Option<Text>)],
) -> Result<Option<Option<Text>>, Diagnostic> {
    let option = key.replace('_', "-");
    if !option.starts_with(|c: char| c.is_ascii_lowercase())
        || option.len() < 2
        || !option.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
    {
        return Err(Diagnostic::new(Code::InvalidName, span, format!("{} is not a long option of sbatch", shown(key)))
            .help("write it without dashes in front, as in `constraint`"));
    }
    // sbatch takes any unambiguous start of an option for the option.
    if RESERVED.iter().any(|reserved| reserved.starts_with(&option))
        || set.iter().any(|(other, _)| other.trim_start_matches("no-") == option.trim_start_matches("no-"))
    {
        return Err(Diagnostic::new(Code::Conflict, span, format!("`--{option}` follows from the job's own fields"))
            .help("set the field, and remove this"));
    }
    match (&value.kind, value.scalar_text()) {
        (ValueKind::Null | ValueKind::Bool(false), _) => Ok(None),
        (ValueKind::Bool(true), _) => Ok(Some(None)),
        (_, Some(text)) => directive_value(&value.spanned(text)).map(|text| Some(Some(text))),
        _ => Err(Diagnostic::new(
            Code::Type,
            value.span,
            format!("a directive takes a string, a number or `true`, not {}", value.type_name()),
        )),
    }
}

/// A directive is no shell: double quotes keep spaces together, and nothing keeps the rest.
fn directive_value(text: &Spanned<Text>) -> Result<Text, Diagnostic> {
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
