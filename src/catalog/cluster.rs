//! A place where workloads run: its pools, its queues and its site's names.

use std::rc::Rc;
use std::sync::Arc;

use super::{Allocation, Catalog, Chip, Hosts, Machine, Platform, Pool, Queue, inventory, pool, queue};
use crate::base::choice::{Named, choices};
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::limits;
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, and_list, is_identifier, shown};
use crate::kube::expansion::{self, Piece};
use crate::kube::names::{HOSTNAME_LABEL, check_dns_label, check_key};
use crate::kube::quote;
use crate::lang::eval::{Declaration, Module};
use crate::lang::schema::{Applies, BlockSpec, Form, List, Record, Type, keys};

keys! {
    static FIELDS;
    SCHEDULER: Scheduler = "scheduler", Form::CHOICE, "Default \"kubernetes\".";
    PLATFORM: Platform = "platform", Platform::FORM, "Whose node labels it has.", OnKubernetes;
    PROJECT: Text = "project", Form::TEXT, "The Google Cloud project, for `infra`.";
    ZONE: Text = "zone", Form::TEXT, "The Google Cloud zone of its nodes, for `infra`.";
    LOCATION: Text = "location", Form::TEXT, "The region of a regional GKE cluster. By default `zone`.";
    REGION: Text = "region", Form::TEXT, "A name of your choice, for `placement`.";
    DATASETS: List = "datasets", Form::one_or_more(&Type::Text), "The datasets that it holds, for `placement`.";
    ACCOUNT: Text = "account", Form::TEXT, "The Slurm account.", OnSlurm;
    CONTAINER: Runtime = "container", Form::CHOICE, "How Slurm runs an image. Default \"none\": it does not.", OnSlurm;
    CONTEXT: Text = "context", Form::TEXT, "kubectl's context, for `run`. By default the current one.", OnKubernetes;
    LOGIN: Text = "login", Form::TEXT,
        "The ssh host of a login node, for `run`. Without it, Slurm's commands run here.", OnSlurm;
    RUN_FOLDER: Text = "run_folder", Form::TEXT,
        "Where each run keeps its script, code, logs and result. All nodes must see it. Default \"~/.accelc/runs\".",
        OnSlurm;
    INVENTORY: Text = "inventory", Form::TEXT,
        "A file to read pools from: what `kubectl get nodes,pods -A -o json` or `scontrol show node` prints.";
    VOLCANO: bool = "volcano", Form::FLAG,
        "Volcano schedules its Ascend chips, so `infra` sets the device plugin up for that. By default, if a workload \
         needs it.";
    ALLOCATION: Allocation = "allocation", Form::CHOICE,
        "How its chips are handed out. Default \"plugin\".", OnKubernetes;
    LEVELS: List = "levels", Form::TEXTS,
        "The node labels that tell where in the network a node is, widest first, for `colocate`. By default the \
         platform's.", OnKubernetes;
    MPI: Mpi = "mpi", Form::CHOICE, "How Slurm starts the ranks of an MPI program. Default \"pmix\".", OnSlurm;
    DEFAULTS: Text = "defaults", Form::TEXT, "A template whose fields lie beneath those of whatever runs here.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "cluster",
    name: Some("name"),
    doc: "A place where workloads can run. With any in scope, each workload must fit a pool.",
    fields: &[FIELDS],
    blocks: &[&pool::keys::BLOCK, &queue::BLOCK],
    ..BlockSpec::EMPTY
};

choices! {
    /// How Slurm runs an image.
    pub enum Runtime {
        None = "none",
        Apptainer = "apptainer",
        Singularity = "singularity",
        Pyxis = "pyxis",
        Shifter = "shifter",
    }
}

impl Runtime {
    /// The command that each task starts it with. srun starts Pyxis by itself.
    pub fn program(self) -> Option<&'static str> {
        matches!(self, Self::Apptainer | Self::Singularity | Self::Shifter).then(|| self.name())
    }

    /// What a variable needs before its name to win over the image's own.
    pub fn variable_prefix(self) -> Option<&'static str> {
        match self {
            Self::Apptainer => Some("APPTAINERENV_"),
            Self::Singularity => Some("SINGULARITYENV_"),
            Self::None | Self::Pyxis | Self::Shifter => None,
        }
    }

    /// Whether it can put a single file at any path. Shifter mounts only folders, and none under /etc.
    pub fn binds_files(self) -> bool {
        !matches!(self, Self::None | Self::Shifter)
    }
}

pub const USUAL_RUN_FOLDER: &str = "~/.accelc/runs";

/// A run folder as a word of the shell, in which `~` and `$(NAME)` expand.
pub fn run_folder_word(folder: &str) -> String {
    let spelt = folder.strip_prefix("~/").map_or(folder.into(), |rest| format!("$(HOME)/{rest}"));
    let piece = |piece| match piece {
        Piece::Variable(name) if is_identifier(name) => format!("\"${{{name}:?}}\""),
        Piece::Variable(name) => quote::word(&format!("$({name})")),
        Piece::Text(text) => quote::word(text),
    };
    expansion::pieces(spelt.trim_end_matches('/')).into_iter().map(piece).collect()
}

choices! { pub enum Mpi { Pmix = "pmix", Pmi2 = "pmi2", None = "none" } }

choices! { pub enum Scheduler { Kubernetes = "kubernetes", Slurm = "slurm" } }

/// The template that a cluster or pool names as `defaults`. [`Catalog::template_of`] gives it.
#[derive(Debug, Clone, Copy)]
pub struct Defaults(usize);

#[derive(Debug, Default)]
pub struct Cluster {
    pub name: Text,
    pub span: Option<Span>,
    pub scheduler: Scheduler,
    pub platform: Option<Platform>,
    pub project: Option<Text>,
    pub zone: Option<Text>,
    pub location: Option<Text>,
    pub region: Option<Text>,
    pub datasets: Vec<Text>,
    pub account: Option<Text>,
    pub container: Runtime,
    pub context: Option<Text>,
    pub login: Option<Text>,
    pub run_folder: Option<Text>,
    pub mpi: Mpi,
    /// Its own, which may be none.
    pub levels: Vec<Text>,
    pub volcano: Option<bool>,
    pub allocation: Option<Allocation>,
    pub defaults: Option<Defaults>,
    pub pools: Vec<Arc<Pool>>,
    pub queues: Vec<Queue>,
    /// Its nodes and partitions, if scontrol has listed them.
    pub slurm: Option<Arc<inventory::SlurmSite>>,
}

impl Cluster {
    pub fn queue(&self, name: &str) -> Option<&Queue> {
        self.queues.iter().find(|queue| queue.name == name)
    }

    /// The levels of its network above the single node, widest first.
    pub fn network_levels(&self) -> Vec<Text> {
        if !self.levels.is_empty() {
            return self.levels.iter().filter(|level| *level != HOSTNAME_LABEL).cloned().collect();
        }
        self.platform.iter().flat_map(|platform| platform.levels.clone()).collect()
    }

    pub fn run_folder_word(&self) -> String {
        run_folder_word(self.run_folder.as_deref().unwrap_or(USUAL_RUN_FOLDER))
    }

    pub fn is_slurm(&self) -> bool {
        self.scheduler == Scheduler::Slurm
    }

    pub fn hosts<'h>(&self, chip: &'h Chip, chips: u64, machine: Option<&'h Arc<Machine>>) -> Hosts<'h> {
        let is_own_site = self.is_slurm() || self.platform.is_some_and(|platform| platform.is_own_site);
        Hosts { chip, chips, machine, platform: self.platform, is_own_site, is_slurm: self.is_slurm() }
    }

    pub(super) fn read<'a>(record: &Record, catalog: &Catalog<'_, 'a>, module: &Module<'a>) -> Option<Self> {
        let report = catalog.report();
        report.check(check_dns_label(&record.name, "a cluster"));

        let mut cluster = Self {
            name: record.name.value.clone(),
            span: Some(record.name.span),
            scheduler: record.value(SCHEDULER).unwrap_or_default(),
            platform: record.value(PLATFORM),
            project: record.value(PROJECT),
            zone: record.value(ZONE),
            location: record.value(LOCATION),
            region: record.value(REGION),
            datasets: record.texts(DATASETS),
            account: record.value(ACCOUNT),
            container: record.value(CONTAINER).unwrap_or_default(),
            context: record.value(CONTEXT),
            login: record.get(LOGIN).and_then(|login| report.ok(check_login(login))),
            run_folder: record.get(RUN_FOLDER).and_then(|folder| report.ok(check_run_folder(folder))),
            mpi: record.value(MPI).unwrap_or_default(),
            levels: levels(record, report),
            volcano: record.value(VOLCANO),
            defaults: catalog.defaults(record.get(DEFAULTS), module),
            allocation: record.value(ALLOCATION),
            pools: Vec::new(),
            queues: Vec::new(),
            slurm: None,
        };
        let pools: Vec<_> = record
            .blocks(&pool::keys::BLOCK)
            .map(|pool| Pool::read(pool, &cluster, catalog, module).map(Arc::new))
            .collect();
        cluster.pools = pools.into_iter().collect::<Option<_>>()?;
        if !cluster.is_slurm() && cluster.platform.is_none() {
            let mut of_machines = cluster.pools.iter().filter_map(|pool| Some(pool.machine.as_ref()?.platform));
            let names_chips = record.blocks(&pool::keys::BLOCK).all(|pool| pool.may_have(pool::keys::ACCELERATOR));
            cluster.platform =
                of_machines.next().filter(|first| !names_chips && of_machines.all(|other| other == *first));
        }
        if let Some(path) = record.get(INVENTORY) {
            let (name, text) = report.ok(catalog.evaluator.read_beside(&path, path.span, limits::INVENTORY_BYTES))?;
            let listing = report.ok(inventory::Listing::parse(&name, &text).map_err(|error| error.at(path.span)))?;
            for found in inventory::sites(vec![listing], &catalog.chips(module)) {
                report.extend(found.unknown_chips().map(|warning| warning.at(path.span)));
                if found.cluster.is_slurm() != cluster.is_slurm() {
                    let message = format!("this is an inventory of a {} cluster", found.cluster.scheduler);
                    let help = format!("set `scheduler = \"{}\"`", found.cluster.scheduler);
                    report.push(Diagnostic::new(Code::Inventory, path.span, message).help(help));
                }
                cluster.slurm = found.cluster.slurm;
                cluster.platform = cluster.platform.or(found.cluster.platform);
                cluster.pools.extend(found.cluster.pools);
            }
        } else if cluster.pools.is_empty() && !record.may_have(INVENTORY) {
            let help = "add `pool \"gpu\" { accelerator = \"h100\", nodes = 4 }`, or an `inventory`";
            report.push(Diagnostic::new(Code::MissingField, record.name.span, "this cluster has no pool").help(help));
        }
        cluster.queues = record.blocks(&queue::BLOCK).map(|queue| Queue::read(queue, &cluster, report)).collect();
        if !record.may_have(SCHEDULER) || record.raw(SCHEDULER).is_some() {
            cluster.check_fields(record, report);
        }
        Some(cluster)
    }

    /// Refuses what belongs to the other scheduler, and what the platform or the zone does not have.
    fn check_fields(&self, record: &Record, report: &Reporter) {
        let (misplaced, scheduler, help) = match self.scheduler {
            Scheduler::Slurm => (Applies::OnKubernetes, "Kubernetes", "remove it"),
            Scheduler::Kubernetes => {
                (Applies::OnSlurm, "Slurm", "remove it, or add `scheduler = \"slurm\"` to the cluster")
            }
        };
        for block in std::iter::once(record).chain(record.blocks(&pool::keys::BLOCK)) {
            for field in block.fields_that(misplaced) {
                let message = format!("`{}` is for {scheduler} clusters", field.name);
                report.push(Diagnostic::new(Code::Unsupported, field.key, message).help(help));
            }
        }
        for (pool, block) in self.pools.iter().zip(record.blocks(&pool::keys::BLOCK)) {
            let at = block.at(pool::keys::ACCELERATOR);
            let torus = pool.chip.torus.as_ref();
            if pool.is_queued_resource {
                report.check(self.check_queued_resource(pool, block.at(pool::keys::PROVISION)));
            } else if let Some(platform) = self.platform {
                report.check(pool.chip.check_platform(platform, at));
            }
            let zones = torus.map(|torus| &torus.zones).filter(|zones| !zones.is_empty());
            if let Some((zone, zones)) = record.get(ZONE).zip(zones).filter(|(zone, zones)| !zones.contains(zone)) {
                let warning = Diagnostic::new(
                    Code::MayWait,
                    at,
                    format!("{} is not known to be offered in {}", pool.chip.name, shown(&zone)),
                )
                .topic(Topic::UnknownPlace);
                report.push(
                    warning
                        .label(zone.span, "the zone")
                        .help(format!("Google lists {}; the list changes", and_list(zones))),
                );
            }
        }
    }

    fn check_queued_resource(&self, pool: &Pool, span: Span) -> Result<(), Diagnostic> {
        if pool.chip.torus.as_ref().is_none_or(|torus| torus.runtime.is_none() || torus.api_type.is_none()) {
            let message = format!("the Cloud TPU API has no {}, so it cannot be a queued resource", pool.chip.name);
            return Err(
                Diagnostic::new(Code::Unsupported, span, message).help("remove `provision`, for a GKE node pool")
            );
        }
        if self.project.is_none() || self.zone.is_none() {
            return Err(Diagnostic::new(
                Code::MissingField,
                span,
                "a queued resource needs the cluster's `project` and `zone`",
            )
            .help("add them to the cluster"));
        }
        Ok(())
    }
}

impl<'a> Catalog<'_, 'a> {
    pub(super) fn defaults(&self, name: Option<Spanned<Text>>, module: &Module<'a>) -> Option<Defaults> {
        let name = name?;
        let Some(template) = module.find("template", &name) else {
            if !module.may_have_defined(&name) {
                self.report().push(self.evaluator.unknown_base(module, "template", &name));
            }
            return None;
        };
        template.used.set(true);
        let mut all = self.defaults.borrow_mut();
        all.push(template.clone());
        Some(Defaults(all.len() - 1))
    }

    pub fn template_of(&self, defaults: Defaults) -> Rc<Declaration<'a>> {
        self.defaults.borrow()[defaults.0].clone()
    }
}

/// Whether ssh takes this for a host, and for nothing else.
pub fn is_login(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.@:/[]+".contains(c);
    !text.is_empty() && !text.starts_with('-') && text.chars().all(is_plain)
}

fn check_login(login: Spanned<Text>) -> Result<Text, Diagnostic> {
    if is_login(&login) {
        return Ok(login.value);
    }
    let error = Diagnostic::new(Code::InvalidValue, login.span, format!("{} is no host for ssh", shown(&login)));
    Err(error.help("write \"user@host\", or the name of a `Host` in ~/.ssh/config, where any options go"))
}

fn check_run_folder(folder: Spanned<Text>) -> Result<Text, Diagnostic> {
    let is_rooted = ["/", "~/", "$("].iter().any(|start| folder.starts_with(start));
    // Slurm reads `%` and `\` in the name of a log, and the container runtimes `,` and `:` in a mount.
    if is_rooted && !folder.contains(|c: char| c.is_control() || "%\\,:".contains(c)) {
        return Ok(folder.value);
    }
    let error = Diagnostic::new(Code::InvalidValue, folder.span, format!("{} cannot hold runs", shown(&folder)));
    Err(error.help("start it with `/`, `~/` or `$(NAME)`, and use no `%`, `\\`, `,` or `:`"))
}

fn levels(record: &Record, report: &Reporter) -> Vec<Text> {
    /// Kueue takes 16, of which the last is the node itself.
    const MOST: usize = 15;
    let mut levels: Vec<Text> = Vec::new();
    for level in record.texts_at(LEVELS) {
        report.check(check_key(&level, level.span, "a label"));
        let problem = if levels.contains(&level) {
            "this level is listed twice"
        } else if levels.last().is_some_and(|last| last == HOSTNAME_LABEL) {
            "no level is narrower than the node itself, so kubernetes.io/hostname must be last"
        } else if levels.len() == MOST && level.value != HOSTNAME_LABEL {
            "Kueue takes at most 15 levels above the node"
        } else {
            levels.push(level.value);
            continue;
        };
        report.push(Diagnostic::new(Code::InvalidValue, level.span, problem));
        break;
    }
    levels
}
