//! A workload on Slurm, and errors for all that Slurm cannot do.

use super::part::Part;
use super::{keys, mounts, request, serving};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, is_identifier, shown, text};
use crate::base::value::{Reference, ValueKind};
use crate::catalog::{Allocation, Cluster, Runtime, mount};
use crate::kinds;
use crate::kube::names::tidy_path;
use crate::kube::{Content, Pair, Pod};
use crate::lang::schema::{Applies, Given, Record};
use crate::plan::{Batch, CONFIG_FOLDER, Framework, Group, Running, SLURM_VARIABLES, Workload, fields};

/// Variables that bash will not let a script set, or whose value would change how the script itself runs.
const OF_BASH: [&str; 8] = ["UID", "EUID", "PPID", "SHELLOPTS", "BASHOPTS", "BASH_VERSINFO", "RANDOM", "_"];

const USUAL_ARRAY_SIZE: u64 = 1_001;

pub fn batch(
    name: &Text,
    running: &Running,
    parts: &[Part<'_>],
    cluster: &Cluster,
    report: &Reporter,
) -> Option<Batch> {
    let check = SlurmCheck { cluster, report };
    let first = &parts[0];
    if let Some(array) = running.array.filter(|_| first.role.is_some()) {
        check.refuse(array.runs.span, "array of jobs with roles", "write a job for each run with `for`");
    }
    let is_pipeline = parts.iter().any(|part| part.record.may_have(fields::AFTER));
    let mut requests = Vec::new();
    for part in parts {
        check.fields(part);
        check.program(&part.record);
        check.mounts(&part.record);
        check.service(&part.record);
        let name = part.role.as_ref().filter(|_| is_pipeline).map_or(name.clone(), |role| text!("{name}-{role}"));
        requests.push(request::read(name, running, part, cluster, report));
    }
    let requests = requests.into_iter().collect::<Option<_>>()?;
    Some(Batch { runtime: cluster.container, setup: first.record.value(fields::SETUP), requests })
}

/// What only Slurm can expand is an error on Kubernetes.
pub fn refuse_elsewhere(record: &Record, report: &Reporter) {
    for block in std::iter::once(record).chain(&record.blocks) {
        for (_, entry) in block.entries(fields::ENV).filter(|(_, entry)| is_of_host(&entry.value.kind)) {
            let message = "a pod has none of its node's variables, so `host_env` is only for Slurm";
            let help = "give the value itself, or choose with `if self.cluster == \"…\" { … }`";
            report.push(Diagnostic::new(Code::Unsupported, entry.value.span, message).help(help));
        }
        for path in paths(block).filter(|path| mounts::starts_with_variable(path).is_some()) {
            let message = format!("{} is no absolute path, since Kubernetes expands no variable here", shown(&path));
            report.push(Diagnostic::new(Code::Unsupported, path.span, message).help("start it with `/`"));
        }
    }
}

fn is_of_host(value: &ValueKind) -> bool {
    matches!(value, ValueKind::Reference(reference) if matches!(**reference, Reference::Host(_)))
}

/// The paths of a block in which Slurm expands variables.
fn paths(block: &Record) -> impl Iterator<Item = Spanned<Text>> {
    let of_mounts = block.blocks(&mount::BLOCK).flat_map(|mount| [Some(mount.name.clone()), mount.get(mount::HOST)]);
    of_mounts.chain([block.get(fields::WORKDIR)]).flatten()
}

/// What can be told only once the groups are made.
pub fn check_groups(workload: &Workload, batch: &Batch, report: &Reporter) {
    let Some(cluster) = &workload.cluster else { return };
    for group in &workload.groups {
        check_files_of(group, batch, cluster, report);
        report.extend(check_ray(workload, group));
    }
}

/// All roles are nodes of one Ray cluster, whose first runs the program.
fn check_ray(workload: &Workload, group: &Group) -> Option<Diagnostic> {
    let asked = workload.groups.iter().find(|group| group.framework.value == Framework::Ray)?.framework.span;
    let words = |group: &Group| group.pod.containers[0].words().map(|word| word.value.clone()).collect::<Vec<_>>();
    let (problem, help) = if workload.is_pipeline() {
        ("starts all its roles at once", "remove `after`")
    } else if group.framework.value != Framework::Ray {
        ("has all its roles in one cluster", "set `framework` in the job")
    } else if group.pod.containers[0].command.is_empty() {
        ("needs a program to start", "add a `command` or a `script`")
    } else if words(group) != words(&workload.groups[0]) {
        ("runs one program, so its roles cannot have different ones", "set the program in the job")
    } else {
        return None;
    };
    Some(Diagnostic::new(Code::Unsupported, asked, format!("a job on Ray {problem}")).help(help))
}

/// Holds every file of the job, also those that accelc writes, against where Slurm can put it.
fn check_files_of(group: &Group, batch: &Batch, cluster: &Cluster, report: &Reporter) {
    if !batch.runtime.binds_files() && group.trained.is_some() {
        report.extend(check_config_path(&group.pod));
    }
    for Pair { key: path, .. } in &group.pod.files {
        SlurmCheck { cluster, report }.bindable(path, path.span);
        let is_system = ["/etc/", "/usr/", "/user/", "/opt/", "/app/"].iter().any(|system| path.starts_with(system));
        if !batch.runtime.binds_files() && is_system && group.config_name(path).is_none() {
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
            if matches!(entry.value.kind, ValueKind::Reference(_)) && !is_of_host(&entry.value.kind) {
                self.refuse(
                    entry.value.span,
                    "secrets, config maps or pod fields",
                    "read it from a file in the `script`, or export it before `sbatch` and take it with `host_env`",
                );
            } else if !is_identifier(name) || OF_BASH.contains(&name.as_str()) {
                self.refuse(
                    entry.key,
                    &format!("way to set {}: a batch script is bash", shown(name)),
                    "give the variable another name",
                );
            }
        }
        for path in paths(record) {
            let is_set =
                |name: &&str| SLURM_VARIABLES.contains(name) || record.entries(fields::ENV).any(|(own, _)| own == name);
            if let Some(name) = mounts::starts_with_variable(&path).filter(|name| !is_set(name)) {
                let message = format!("nothing defines `$({name})`, so this is no absolute path");
                let help = format!("add env = {{ {name} = host_env(\"{name}\") }}");
                self.report.push(Diagnostic::new(Code::InvalidValue, path.span, message).help(help));
            }
        }
        let has_folder = record.may_have(fields::WORKDIR) || record.block(&super::code::BLOCK).is_some();
        if self.cluster.container.variable_prefix().is_some() && !has_folder {
            let message =
                "Apptainer starts the program in the folder that it was submitted from, not in the image's own";
            let note = Diagnostic::new(Code::ClusterSetup, record.at(fields::IMAGE), message).topic(Topic::SlurmPath);
            self.report.push(note.help("set `workdir` if the program relies on the image's working directory"));
        }
        let has_none =
            [fields::COMMAND.name, fields::SCRIPT.name, fields::ENGINE_NAME].iter().all(|name| !record.may_have(*name));
        if has_none && self.cluster.container.program().is_none() {
            self.refuse(record.name.span, "image entry point to run here", "add a `command` or a `script`");
        }
    }

    fn service(&self, record: &Record) {
        const HELP: &str = "send it to a Kubernetes cluster";
        if let Some(replicas) = record.raw(fields::REPLICAS).filter(|replicas| replicas.as_amount() != Some(1)) {
            self.refuse(replicas.span, "address that several replicas could share", HELP);
        }
        if let Some(block) = record.block(&serving::AUTOSCALE) {
            self.refuse(block.name.span, "autoscaler", HELP);
        }
        if let Some(engine) = record.get(keys::ENGINE).filter(|engine| !(engine.sidecars)(record).is_empty()) {
            self.refuse(engine.span, "sidecar containers", HELP);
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
