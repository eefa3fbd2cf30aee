//! A job on Slurm, and errors for all that Slurm cannot do.

use super::part::Part;
use super::{directives, keys};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::Span;
use crate::base::text::{Text, is_identifier, shown};
use crate::base::value::ValueKind;
use crate::catalog::{Allocation, Cluster, Runtime, mount};
use crate::kinds;
use crate::kube::names::tidy_path;
use crate::kube::{Content, Pair, Pod};
use crate::lang::schema::{Applies, Given, Record};
use crate::plan::{Batch, CONFIG_FOLDER, Group, Running, Workload, fields};

/// Variables that bash will not let a script set, or whose value would change how the script itself runs.
const OF_BASH: [&str; 8] = ["UID", "EUID", "PPID", "SHELLOPTS", "BASHOPTS", "BASH_VERSINFO", "RANDOM", "_"];

const USUAL_ARRAY_SIZE: u64 = 1_001;

pub fn batch(name: &Text, running: &Running, part: &Part<'_>, cluster: &Cluster, report: &Reporter) -> Option<Batch> {
    let check = SlurmCheck { cluster, report };
    let record = &part.record;
    if keys::is_service(record) || part.role.is_some() {
        let what = if part.role.is_some() { "roles" } else { "services" };
        check.refuse(record.name.span, what, "send it to a Kubernetes cluster");
        return None;
    }
    check.fields(part);
    check.program(record);
    check.mounts(record);
    let directives = directives::of_job(name, running, part, cluster, report)?;
    Some(Batch {
        runtime: cluster.container,
        directives,
        setup: record.value(fields::SETUP),
        warning: directives::warning(record),
    })
}

/// Holds every file of the job, also those that accelc writes, against where Slurm can put it.
pub fn check_files(workload: &Workload, batch: &Batch, report: &Reporter) {
    let Some(cluster) = &workload.cluster else { return };
    for group in &workload.groups {
        check_files_of(group, batch, cluster, report);
    }
}

fn check_files_of(group: &Group, batch: &Batch, cluster: &Cluster, report: &Reporter) {
    if batch.runtime == Runtime::None && group.trained.is_some() {
        report.extend(check_config_path(&group.pod));
    }
    for Pair { key: path, .. } in &group.pod.files {
        SlurmCheck { cluster, report }.bindable(path, path.span);
        let is_system = ["/etc/", "/usr/", "/user/", "/opt/", "/app/"].iter().any(|system| path.starts_with(system));
        if batch.runtime == Runtime::None && is_system && group.config_name(path).is_none() {
            let message =
                format!("without a container, {} is written on the node itself, where users rarely may", shown(path));
            let help = "use a path under /tmp or your own folder, or give the cluster a `container`";
            report.push(Diagnostic::new(Code::Doubtful, path.span, message).topic(Topic::SlurmPath).help(help));
        }
    }
}

fn check_config_path(pod: &Pod) -> Option<Diagnostic> {
    let main = &pod.containers[0];
    let values = main.env.0.iter().filter_map(|variable| match &variable.content {
        Content::Text(value) => Some(value),
        Content::Reference(_) => None,
    });
    let word = main.command.iter().chain(&main.args).chain(values).find(|word| word.contains(CONFIG_FOLDER))?;
    let message = format!("without a container, the files of `training` are not in {CONFIG_FOLDER}");
    let help = "write $(ACCEL_CONFIG) in its place, or in a script $ACCEL_CONFIG";
    Some(Diagnostic::new(Code::Doubtful, word.span, message).topic(Topic::SlurmPath).help(help))
}

/// A template that is meant for both schedulers may turn a field off, or name the plain kind.
fn asks_for_nothing(field: &Given, record: &Record) -> bool {
    matches!(field.value.kind, ValueKind::Bool(false) | ValueKind::Failed)
        || (field.name == keys::KIND.name && record.value(keys::KIND).is_some_and(|kind| kind.is(kinds::plain())))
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

    fn fields(&self, part: &Part<'_>) {
        const HELP: &str = "remove it, or set it only elsewhere, with `if self.cluster != \"…\" { … }`";
        let record = &part.record;
        for field in record.fields_that(Applies::OnKubernetes).chain(part.early.fields_that(Applies::OnKubernetes)) {
            if !asks_for_nothing(field, record) {
                self.refuse(field.key, &format!("`{}`", field.name), HELP);
            }
        }
        if let Some(runs) = record.get(fields::ARRAY).filter(|runs| runs.value > USUAL_ARRAY_SIZE) {
            let note = Diagnostic::new(
                Code::ClusterSetup,
                runs.span,
                format!("by default Slurm refuses an array of more than {USUAL_ARRAY_SIZE} runs"),
            )
            .topic(Topic::SlurmSite);
            self.report.push(note.help("`scontrol show config` tells the site's `MaxArraySize`"));
        }
        if let Some(allocation) = part.early.get(fields::ALLOCATION).filter(|given| given.value != Allocation::Plugin) {
            self.refuse(allocation.span, &format!("allocation \"{}\"", allocation.value), HELP);
        }
        for block in record.blocks(&keys::INIT).chain(record.blocks(&keys::SIDECAR)) {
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
        if self.cluster.container == Runtime::Apptainer && !record.may_have(fields::WORKDIR) {
            let message =
                "Apptainer starts the program in the folder that it was submitted from, not in the image's own";
            let note = Diagnostic::new(Code::ClusterSetup, record.at(fields::IMAGE), message).topic(Topic::SlurmPath);
            self.report.push(note.help("set `workdir` if the program relies on the image's working directory"));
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
                    .topic(Topic::SlurmPath)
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
}
