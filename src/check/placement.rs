//! Chooses the cluster and pools for a workload, and says why; or says what each pool lacks.
//!
//! Each possible choice is checked in full, so that "fits" means exactly "has no errors there".

use std::cmp::Ordering;
use std::rc::Rc;

use super::assemble::Resolved;
use super::hardware::pod_size;
use super::plan::{Placed, Workload};
use super::{Assignment, Checker, Draft, Part};
use crate::catalog::inventory::same_region;
use crate::catalog::{Cluster, Pool, Queue};
use crate::diagnostic::{Code, Diagnostic, Reporter};
use crate::schema::Record;
use crate::text::{Text, count, shown};

/// Errors that say "not here" rather than "not anywhere".
const LACKS: [Code; 12] = [
    Code::FitsNowhere,
    Code::MachineSize,
    Code::PoolMismatch,
    Code::Queue,
    Code::Unsupported,
    Code::Platform,
    Code::OutOfMemory,
    Code::Precision,
    Code::Parallelism,
    Code::MissingField,
    Code::RankTable,
    Code::Share,
];

/// How many ways of giving pools to the roles are tried in one cluster.
const MOST_COMBINATIONS: usize = 64;

/// PCM counts a cluster as roomy when it has this many times the need free.
const ROOMY: f64 = 1.5;

struct Attempt<'t, 'a> {
    cluster: &'t Cluster<'a>,
    assignments: Vec<Option<Assignment<'t, 'a>>>,
    workload: Option<Workload>,
    found: Vec<Diagnostic>,
    /// Its positions in the `accelerator` lists, then in `regions`.
    preference: (Vec<usize>, usize),
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn place(&self, draft: &Draft<'_, 'a>, clusters: &[Rc<Cluster<'a>>]) -> Option<Workload> {
        let report = self.report();
        let Some(clusters) = report.ok(self.allowed(draft, clusters)) else { return self.without_hardware(draft) };
        let wishes = draft.early().block("placement");
        let regions = wishes.map(|wishes| wishes.texts("regions")).unwrap_or_default();
        wishes.into_iter().for_each(|wishes| self.check_regions(wishes));

        let (mut attempts, mut lacks) = (Vec::new(), Vec::new());
        for cluster in clusters {
            let region = regions
                .iter()
                .position(|wanted| cluster.region.as_ref().is_some_and(|region| same_region(region, wanted)));
            for assignments in combinations(draft, cluster, &mut lacks) {
                let (workload, found) = report.capture(|| self.assemble(draft, Some(cluster), &assignments));
                let preference = (
                    assignments.iter().flatten().map(|assignment| assignment.option).collect(),
                    region.unwrap_or(regions.len()),
                );
                attempts.push(Attempt { cluster, assignments, workload, found, preference });
            }
        }
        attempts.sort_by(|a, b| a.preference.cmp(&b.preference));
        let (fitting, mut refused): (Vec<_>, Vec<_>) =
            attempts.into_iter().partition(|attempt| attempt.errors().next().is_none() && attempt.workload.is_some());
        // A plain mistake is reported, not avoided by going to a place that the user likes less.
        let is_mistaken = |attempt: &Attempt<'_, 'a>| {
            let is_preferred = fitting.first().is_none_or(|best| attempt.preference <= best.preference);
            is_preferred
                && (attempt.errors().next().is_none() || attempt.errors().any(|error| !LACKS.contains(&error.code)))
        };
        if let Some(index) = refused.iter().position(is_mistaken) {
            refused.swap_remove(index).found.into_iter().for_each(|diagnostic| report.push(diagnostic));
            return None;
        }
        if fitting.is_empty() {
            return self.fits_nowhere(draft, refused, lacks);
        }
        self.best(fitting, wishes, draft)
    }

    /// The clusters that the workload and `--cluster` leave open.
    fn allowed<'t>(
        &self,
        draft: &Draft<'_, 'a>,
        clusters: &'t [Rc<Cluster<'a>>],
    ) -> Result<Vec<&'t Cluster<'a>>, Diagnostic> {
        let named = draft.early().text_at("cluster");
        let Some(name) = named.as_deref().or(self.flags.cluster.as_ref()) else {
            return Ok(clusters.iter().map(|cluster| &**cluster).collect());
        };
        let found = clusters.iter().find(|cluster| cluster.name == *name);
        found.map(|cluster| vec![&**cluster]).ok_or_else(|| {
            let error = Diagnostic::new(
                Code::UnknownName,
                draft.early().place(&["cluster"]),
                format!("there is no cluster {} in scope", shown(name)),
            );
            let error = error.help("import the file that declares it, or pass --inventory");
            if named.is_some() {
                error.suggest_string(name, clusters.iter().map(|cluster| cluster.name.as_str()))
            } else {
                error
            }
        })
    }

    fn check_regions(&self, wishes: &Record) {
        let known = || self.clusters.into_iter().flatten().filter_map(|cluster| cluster.region.as_deref());
        for region in wishes.texts_at("regions").filter(|wanted| !known().any(|region| same_region(region, wanted))) {
            let warning =
                Diagnostic::new(Code::Doubtful, region.span, format!("no cluster is in region {}", shown(&region)));
            self.report().push(warning.suggest_string(&region, known().collect::<std::collections::BTreeSet<_>>()));
        }
    }

    fn fits_nowhere(
        &self,
        draft: &Draft<'_, 'a>,
        mut refused: Vec<Attempt<'_, 'a>>,
        mut lacks: Vec<String>,
    ) -> Option<Workload> {
        let report = self.report();
        let reason = |attempt: &Attempt<'_, 'a>| attempt.errors().next().map(|error| (error.code, error.span));
        // When every pool that has the chips fails in one way, that error says more than a list would.
        if refused.first().and_then(reason).is_some_and(|first| {
            first.0 != Code::FitsNowhere && refused.iter().all(|other| reason(other) == Some(first))
        }) {
            let first = refused.remove(0);
            lacks.extend(refused.iter().map(Attempt::lack));
            for diagnostic in first.found {
                let is_about_place =
                    diagnostic.is_error() && diagnostic.code != Code::MissingField && !lacks.is_empty();
                let help = format!(
                    "{}\nthis is in cluster `{}`; elsewhere:\n{}",
                    diagnostic.help.as_deref().unwrap_or_default(),
                    first.cluster.name,
                    listed(&lacks)
                );
                report.push(if is_about_place { diagnostic.help(help.trim_start()) } else { diagnostic });
            }
            return None;
        }
        let is_illegal = |part: &Part| refused.is_empty() && self.by_the_tables(part).is_none();
        if draft.parts.iter().filter(|part| is_illegal(part)).count() == 0 {
            lacks.splice(0..0, refused.iter().map(Attempt::lack));
            let span = draft.early().place(&["topology", "chips", "nodes", "accelerator"]);
            let message = format!("{} {} fits in no pool", draft.spec.keyword, shown(&draft.declaration.name));
            report.push(Diagnostic::new(Code::FitsNowhere, span, message).help(listed(&lacks)));
        }
        self.without_hardware(draft)
    }

    fn best(&self, fitting: Vec<Attempt<'_, 'a>>, wishes: Option<&Record>, draft: &Draft<'_, 'a>) -> Option<Workload> {
        let prefer = wishes.and_then(|wishes| wishes.text("prefer")).unwrap_or("headroom".into());
        let datasets = wishes.map(|wishes| wishes.texts("datasets")).unwrap_or_default();
        let mut ranked: Vec<_> = fitting.into_iter().map(|attempt| (Score::of(&attempt, &datasets), attempt)).collect();
        let compare = |(a, first): &(Score, Attempt<'_, 'a>), (b, second): &(Score, Attempt<'_, 'a>)| {
            let steps = [
                (first.preference.0.cmp(&second.preference.0), "it has the accelerator that is listed first"),
                (first.preference.1.cmp(&second.preference.1), "it is in the region that is listed first"),
                (if prefer == "cost" { a.cost.total_cmp(&b.cost) } else { Ordering::Equal }, "it costs least"),
                (
                    if prefer == "performance" { b.speed.total_cmp(&a.speed) } else { Ordering::Equal },
                    "its chips are fastest",
                ),
                (
                    a.level().cmp(&b.level()),
                    if a.level() == 1 { "it has 1.5 times the need free" } else { "it has enough free" },
                ),
                (if a.level() == 1 { b.datasets.cmp(&a.datasets) } else { Ordering::Equal }, "it holds the datasets"),
                (
                    if a.level() == 1 { Ordering::Equal } else { b.mean_room.total_cmp(&a.mean_room) },
                    "it has the most room",
                ),
                (first.cluster.name.cmp(&second.cluster.name), "it ties with the next, and comes first by name"),
            ];
            steps
                .into_iter()
                .find(|(order, _)| order.is_ne())
                .unwrap_or((Ordering::Equal, "its pool ties with the next, and is written first"))
        };
        ranked.sort_by(|a, b| compare(a, b).0);
        let why = match &ranked[..] {
            [first, second, ..] => format!("{} (next: {})", compare(first, second).1, second.1.place()),
            _ if draft.early().value("cluster").is_some() => "it is named in `cluster`".into(),
            _ if self.flags.cluster.is_some() => "it is named by --cluster".into(),
            _ => "it is the only pool that fits".into(),
        };
        let (score, attempt) = ranked.into_iter().next()?;
        if score.level() == 3 && attempt.pools().any(|pool| pool.observed.is_some()) {
            let message = format!("{} is large enough, but too much of it is in use now", attempt.place());
            self.report().push(
                Diagnostic::new(Code::MayWait, draft.declaration.name.span, message)
                    .help("the workload will wait for others to end"),
            );
        }
        attempt.found.into_iter().for_each(|diagnostic| self.report().push(diagnostic));
        Some(Workload { placed: Some(Placed { cluster: attempt.cluster.name.clone(), why }), ..attempt.workload? })
    }
}

impl<'t, 'a> Attempt<'t, 'a> {
    fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.found.iter().filter(|diagnostic| diagnostic.is_error())
    }

    fn pools(&self) -> impl Iterator<Item = &'t Pool<'a>> {
        self.assignments.iter().flatten().filter_map(|assignment| assignment.pool)
    }

    /// "eu/gpu", or with roles "eu/gpu+cpu".
    fn place(&self) -> String {
        format!("{}/{}", self.cluster.name, self.pools().map(|pool| pool.name.as_str()).collect::<Vec<_>>().join("+"))
    }

    fn lack(&self) -> String {
        let message = self.errors().next().map_or("", |error| &error.message);
        let without_pool = self.pools().find_map(|pool| message.strip_prefix(&format!("pool `{}` ", pool.name)));
        format!("{}: {}", self.place(), without_pool.unwrap_or(message))
    }
}

fn listed(lacks: &[String]) -> String {
    const MOST: usize = 40;
    let more = (lacks.len() > MOST).then(|| format!("and {} more", lacks.len() - MOST));
    lacks.iter().take(MOST).cloned().chain(more).collect::<Vec<_>>().join("\n")
}

/// Every way of giving each part a pool of this cluster that has its chip and shape. The pools that have not go to `lacks`.
fn combinations<'t, 'a>(
    draft: &Draft<'_, 'a>,
    cluster: &'t Cluster<'a>,
    lacks: &mut Vec<String>,
) -> Vec<Vec<Option<Assignment<'t, 'a>>>> {
    let mut all: Vec<Vec<Option<Assignment<'t, 'a>>>> = vec![Vec::new()];
    for part in &draft.parts {
        let role = part.role.map(|_| format!(" for role `{}`", part.early.name.value)).unwrap_or_default();
        let (mut suitable, mut unsuitable) = (Vec::new(), Vec::new());
        for pool in &cluster.pools {
            match offer(part, pool) {
                Ok(assignment) => suitable.push(assignment),
                Err(lack) => unsuitable.push(format!("{}/{}{role}: {lack}", cluster.name, pool.name)),
            }
        }
        lacks.extend(unsuitable.into_iter().filter(|_| role.is_empty() || suitable.is_empty()));
        lacks.extend(cluster.pools.is_empty().then(|| format!("{}: has no usable nodes", cluster.name)));
        suitable.sort_by_key(|assignment| assignment.option);
        let extended =
            all.iter().flat_map(|before| suitable.iter().map(|next| [&before[..], &[Some(next.clone())]].concat()));
        all = extended.take(MOST_COMBINATIONS.max(suitable.len())).collect();
    }
    all
}

/// What a pool can give a part, or what it lacks.
fn offer<'t, 'a>(part: &Part, pool: &'t Pool<'a>) -> Result<Assignment<'t, 'a>, String> {
    if pool.is_queued_resource {
        return Err("is made of TPU VMs outside Kubernetes".into());
    }
    let mut lack = None;
    for (option, (asked, _)) in part.options.iter().enumerate() {
        // Where no label tells a family's members apart, a pool of the family may hold any of them.
        let may_be_it = asked.chip.is_a(&pool.chip)
            && asked.chip.node_labels.is_empty()
            && asked.chip.node_selector == pool.chip.node_selector
            && asked.chip.resource == pool.chip.resource;
        if !pool.chip.is_a(&asked.chip) && !may_be_it {
            continue;
        }
        let assignments = match part.assignments(option, Some(pool)) {
            Ok(assignments) => assignments,
            Err(error) => {
                lack.get_or_insert(format!("has {}: {}", pool.describe(), error.message));
                continue;
            }
        };
        let (wanted, has) = (&assignments[0], pool.shape);
        let is_split_so = wanted.share == pool.share || (pool.share.is_none() && pool.observed.is_none());
        let needs =
            wanted.shape.topology.map_or(
                wanted.share.as_ref().map_or("whole chips".into(), |share| share.name.to_string()),
                |topology| format!("{topology} on {}", count(wanted.shape.nodes, "host")),
            );
        let has_shape = |assignment: &Assignment<'t, 'a>| {
            has.topology.is_none() || (assignment.shape.topology, assignment.shape.nodes) == (has.topology, has.nodes)
        };
        match assignments.into_iter().find(has_shape).filter(|_| is_split_so) {
            Some(assignment) => return Ok(assignment),
            None => drop(lack.get_or_insert(format!("has {}, and this needs {needs}", pool.describe()))),
        }
    }
    Err(lack.unwrap_or_else(|| format!("has {}", pool.describe())))
}

/// What `prefer` compares.
struct Score {
    /// Dollars an hour; infinite where a price is unknown.
    cost: f64,
    speed: f64,
    /// The least, over its resources, of what is free divided by what is needed; and their weighted mean.
    least_room: f64,
    mean_room: f64,
    datasets: usize,
}

impl Score {
    fn of(attempt: &Attempt<'_, '_>, datasets: &[Text]) -> Self {
        const MEMORY_WEIGHT: f64 = 1.2;
        let (mut cost, mut speed, mut rooms) = (0.0, 0.0, Vec::new());
        for (workload, (group, pool)) in attempt
            .workload
            .iter()
            .flat_map(|workload| std::iter::repeat(workload).zip(workload.groups.iter().zip(attempt.pools())))
        {
            let (hardware, chip) = (&group.hardware, &group.hardware.chip);
            cost +=
                hardware.price.as_ref().map_or(if chip.is_cpu() { 0.0 } else { f64::INFINITY }, |price| price.per_hour);
            speed += if workload.serving.is_some() { chip.bandwidth } else { chip.tflops }.unwrap_or(0.0)
                * hardware.shape.all_chips() as f64;
            let pods = (hardware.shape.pods() * workload.replicas().max(1)) as f64;
            let (millicores, memory) = pod_size(workload, group);
            let observed = pool.observed.as_ref();
            let in_all = |each: Option<u64>| each.map(|each| each.saturating_mul(pool.shape.pods()));
            let parts = pool.units_per_node(hardware.share.as_ref()) / pool.shape.chips_per_node.max(1);
            let resources = [
                (Some(pool.free_chips() * parts), hardware.shape.chips_per_node, 1.0),
                (observed.and_then(|observed| observed.free_millicores).or(in_all(pool.millicores)), millicores, 1.0),
                (observed.and_then(|observed| observed.free_memory).or(in_all(pool.memory)), memory, MEMORY_WEIGHT),
            ];
            rooms.extend(
                resources
                    .into_iter()
                    .filter(|(_, each, _)| *each > 0)
                    .filter_map(|(free, each, weight)| Some((free? as f64 / (each as f64 * pods), weight))),
            );
        }
        Self {
            cost,
            speed,
            least_room: rooms.iter().map(|(room, _)| *room).fold(f64::INFINITY, f64::min),
            mean_room: rooms.iter().map(|(room, weight)| room * weight).sum::<f64>() / rooms.len().max(1) as f64,
            datasets: datasets.iter().filter(|dataset| attempt.cluster.datasets.contains(dataset)).count(),
        }
    }

    /// PCM's levels: 1 is roomy, 2 is enough, and 3 must wait.
    fn level(&self) -> u8 {
        1 + u8::from(self.least_room < ROOMY) + u8::from(self.least_room < 1.0)
    }
}

/// In a cluster that declares queues, holds the workload's against their names, namespaces and quotas.
pub fn check_queue(workload: &Workload, whole: &Record, parts: &[Resolved<'_, '_>], report: &Reporter) {
    let Some((name, cluster)) = whole.text_at("queue").zip(parts[0].cluster) else { return };
    let error = |message: String| Diagnostic::new(Code::Queue, name.span, message);
    let pools = || parts.iter().filter_map(|part| part.assignment?.pool);
    if let Some(partition) = pools()
        .find_map(|pool| pool.partition.as_ref())
        .filter(|partition| **partition != name.value && cluster.queues.is_empty())
    {
        return report.push(
            error(format!("this pool is in partition `{partition}`, not {}", shown(&name)))
                .suggest_string(&name, [partition.as_str()]),
        );
    }
    let Some(queue) = cluster.queues.iter().find(|queue| queue.name == name.value) else {
        let unknown = error(format!("cluster `{}` has no queue {}", cluster.name, shown(&name)));
        return cluster.queues.first().into_iter().for_each(|_| {
            report.push(unknown.clone().suggest_string(&name, cluster.queues.iter().map(|queue| queue.name.as_str())))
        });
    };
    if let Some((own, theirs)) = workload
        .namespace
        .as_deref()
        .zip(Some(queue.namespace.as_deref().unwrap_or("default")))
        .filter(|(own, theirs)| own != theirs)
    {
        let mismatch =
            error(format!("queue `{}` is in namespace `{theirs}`, and this workload in `{own}`", queue.name));
        report.push(mismatch.label(queue.span, "the queue").help(format!("set `namespace = \"{theirs}\"`")));
    }
    for pool in pools() {
        report.check(check_quota(workload, queue, pool).map_err(|message| {
            error(message)
                .label(queue.span, "the queue")
                .help("Kueue would never admit it: ask for less, or raise the quota")
        }));
    }
}

fn check_quota(workload: &Workload, queue: &Queue, pool: &Pool<'_>) -> Result<(), String> {
    let here = workload
        .groups
        .iter()
        .filter(|group| group.hardware.pool.as_ref() == Some(&pool.name) && group.hardware.share.is_none());
    let each = |group: &super::plan::Group| {
        if pool.chip.is_cpu() {
            pod_size(workload, group).0.div_ceil(1000)
        } else {
            group.hardware.shape.chips_per_node
        }
    };
    let needs = here.map(|group| each(group).saturating_mul(group.hardware.shape.pods())).fold(0, u64::saturating_add);
    match queue.quota_of(pool).filter(|&quota| quota < needs) {
        Some(quota) => Err(format!(
            "queue `{}` has a quota of {quota} in pool `{}`, and this needs {needs}",
            queue.name, pool.name
        )),
        None => Ok(()),
    }
}
