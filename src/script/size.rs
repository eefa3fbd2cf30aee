//! The nodes, tasks and GPUs that some options come to.

use crate::base::source::Spanned;
use crate::catalog::inventory::Gres;
use crate::catalog::slurm_units;
use crate::plan::{JobSize, SlurmOptions};

/// With one of these, the number of tasks follows from the node.
const TASKS_BY_HARDWARE: [&str; 4] = ["ntasks-per-gpu", "ntasks-per-socket", "ntasks-per-core", "multi-prog"];
const OF_GPUS: [&str; 5] = ["gres", "gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket"];

fn spread(all: Spanned<u64>, nodes: Option<Spanned<u64>>) -> Option<Spanned<u64>> {
    Some(Spanned::new(all.div_ceil(nodes?.value.max(1)), all.span))
}

pub fn of_job(options: &SlurmOptions) -> JobSize {
    let tasks = options.count("ntasks");
    let each = options.count("ntasks-per-node");
    let nodes = match (options.get("nodes"), tasks, each) {
        (Some(_), ..) => options.count("nodes"),
        _ if options.is_open || options.has_any(&["nodelist", "nodefile"]) => None,
        (None, Some(all), Some(_)) => spread(all, each),
        (None, Some(all), None) if all.value > 1 => None,
        _ if options.count("gpus").is_some_and(|gpus| gpus.value > 1) && tasks.is_none() => None,
        _ => Some(Spanned::nowhere(1)),
    };
    let follows_gpus = options.has_any(&["gpus-per-task"]) && options.has_any(&["gpus"]);
    let tasks_per_node = match tasks {
        Some(all) => spread(all, nodes).or(each),
        None if options.has_any(&["ntasks"]) => None,
        None if options.has_any(&["ntasks-per-node"]) => each,
        None if options.is_open || options.has_any(&TASKS_BY_HARDWARE) || follows_gpus => None,
        None => Some(Spanned::nowhere(1)),
    };
    let size = JobSize { nodes, tasks_per_node, gpus_per_node: None, cores_per_task: options.count("cpus-per-task") };
    JobSize { gpus_per_node: gpus_per_node(options, &size), ..size }
}

/// A step inherits what it does not give. Where the two would combine in a way that differs among Slurm's releases,
/// the result is left unknown.
pub fn of_step(options: &SlurmOptions, of_job: &SlurmOptions, job: &JobSize) -> JobSize {
    if options.is_open || options.has_any(&["het-group", "jobid"]) {
        return JobSize { gpus_per_node: job.gpus_per_node, ..JobSize::default() };
    }
    let tasks = options.count("ntasks");
    let nodes = match (options.get("nodes"), tasks, job.nodes) {
        (Some(_), ..) => options.count("nodes"),
        _ if options.has_any(&["nodelist", "exclude", "relative"]) => tasks.filter(|tasks| tasks.value == 1),
        (None, Some(tasks), Some(nodes)) if tasks.value < nodes.value => Some(tasks),
        (None, None, _) if options.has_any(&["ntasks"]) => None,
        _ => job.nodes,
    };
    let has_all_nodes = nodes.map(|nodes| nodes.value) == job.nodes.map(|nodes| nodes.value);
    let tasks_per_node = match (tasks, options.count("ntasks-per-node")) {
        (Some(all), each) => spread(all, nodes).or(each),
        (None, Some(each)) => Some(each).filter(|_| options.has_any(&["ntasks"]) || !of_job.has_any(&["ntasks"])),
        _ if options.has_any(&["ntasks", "ntasks-per-node"]) || options.has_any(&TASKS_BY_HARDWARE) => None,
        _ => job.tasks_per_node.filter(|_| has_all_nodes),
    };
    let cores_per_task =
        if options.has_any(&["cpus-per-task"]) { options.count("cpus-per-task") } else { job.cores_per_task };
    let size = JobSize { nodes, tasks_per_node, gpus_per_node: job.gpus_per_node, cores_per_task };
    if options.has_any(&OF_GPUS) { JobSize { gpus_per_node: gpus_per_node(options, &size), ..size } } else { size }
}

/// What one of the options about GPUs asks for, as a gres.
pub fn gpus(options: &SlurmOptions, name: &str) -> Option<Spanned<Gres>> {
    let text = options.text(name)?;
    let prefix = if name == "gres" { "" } else { "gpu:" };
    let all = slurm_units::items(text.value).into_iter().filter_map(|item| Gres::parse(&format!("{prefix}{item}")));
    let sum =
        all.filter(|gres| gres.name == "gpu").reduce(|sum, next| Gres { count: sum.count + next.count, ..sum })?;
    Some(Spanned::new(sum, text.span))
}

fn gpus_per_node(options: &SlurmOptions, size: &JobSize) -> Option<Spanned<u64>> {
    let count = |name: &str| gpus(options, name).map(|gres| Spanned::new(gres.count, gres.span));
    let of_tasks = || {
        count("gpus-per-task")
            .zip(size.tasks_per_node)
            .map(|(each, tasks)| Spanned::new(each.saturating_mul(tasks.value), each.span))
    };
    count("gres").or(count("gpus-per-node")).or_else(|| spread(count("gpus")?, size.nodes)).or_else(of_tasks)
}
