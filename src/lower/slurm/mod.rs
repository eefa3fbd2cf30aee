//! A workload as a batch script. Roles are steps of one job, and each step of a pipeline is a job of its own.

mod container;
mod step;
mod words;

use indexmap::IndexSet;

use crate::base::data::{Data, variables};
use crate::base::text::{Text, text};
use crate::base::value::Reference;
use crate::kube::Content;
use crate::plan::{Batch, Directive, Fragment, Framework, Group, Request, Server, Workload, role_variable};
use step::Step;
use words::Known;

/// The width of the lines that hold a snapshot.
const CHARACTERS_OF_A_LINE: usize = 4_000;

/// The script to submit, and then those that it submits.
pub fn scripts(workload: &Workload, batch: &Batch) -> Vec<Fragment> {
    let all: Vec<(&Group, &Request)> = workload.groups.iter().zip(&batch.requests).collect();
    if !workload.is_pipeline() {
        return vec![script(workload, batch, &all, true)];
    }
    all.chunks(1).enumerate().map(|(index, own)| script(workload, batch, own, index == 0)).collect()
}

fn script(workload: &Workload, batch: &Batch, groups: &[(&Group, &Request)], is_first: bool) -> Fragment {
    let running = &workload.running;
    let (lead, request) = groups[0];
    let is_mixed = groups.iter().any(|(_, other)| !differ_only_in_nodes(request, other));
    let steps = Step::all(workload, batch, groups, is_mixed);
    let has_private_files = steps.iter().any(Step::has_private_files);
    let restarts = running.retries > 0 || running.resumes.is_some();
    let is_tracked = workload.submission.is_some();
    let code = workload.code.as_ref().filter(|_| is_first);
    let prices = groups.iter().filter_map(|(group, _)| group.hardware.price.as_ref());
    let fields = variables! {
        "components" => components(groups, is_mixed),
        "folder" => folder(workload, is_first),
        "code" => code.map(|code| code.pieces(CHARACTERS_OF_A_LINE).collect::<Vec<_>>().join("\n")),
        "later_steps" => if is_first { later_steps(workload) } else { Vec::new() },
        "is_step" => workload.is_pipeline(),
        "is_tracked" => is_tracked,
        "price" => format!("{:.4}", prices.fold(0.0, |sum, price| sum + price.per_hour)),
        "setup" => batch.setup.clone(),
        "host_variables" => host_variables(groups),
        "addresses" => steps.iter().filter_map(|step| address(step, !workload.is_pipeline())).collect::<Data>(),
        "runs_ray" => lead.framework.value == Framework::Ray,
        "retries" => running.retries,
        "resumes" => running.resumes.is_some(),
        "is_array" => running.array.is_some(),
        "limit" => request.limit,
        "grace" => groups.iter().filter_map(|(_, request)| request.grace).max(),
        "has_private_files" => has_private_files,
        "has_traps" => restarts || is_tracked || has_private_files || workload.is_pipeline(),
        "has_roles" => groups.len() > 1,
        "service" => lead.server.as_ref().map(service),
        "steps" => steps.iter().map(Step::fields).collect::<Data>(),
    };
    Fragment::new("slurm/job.sh", fields)
}

fn differ_only_in_nodes(one: &Request, other: &Request) -> bool {
    let is_kept = |(option, _): &&Directive| option != "nodes";
    one.directives.iter().filter(is_kept).eq(other.directives.iter().filter(is_kept))
}

/// Roles on nodes that are alike share one allocation, since not every site allows a heterogeneous job.
fn components(groups: &[(&Group, &Request)], is_mixed: bool) -> Data {
    let lines = |request: &Request, nodes: u64| -> Data {
        let with_nodes = |(option, value): &Directive| match option.as_str() {
            "nodes" => text!("--nodes={nodes}"),
            _ => words::option(option, value.as_deref()),
        };
        request.directives.iter().map(with_nodes).collect()
    };
    if is_mixed {
        return groups.iter().map(|(group, request)| lines(request, group.hardware.shape.nodes)).collect();
    }
    vec![lines(groups[0].1, groups.iter().map(|(group, _)| group.hardware.shape.nodes).sum())].into()
}

/// The run's own folder as a word of the shell, if anything is kept there.
fn folder(workload: &Workload, is_first: bool) -> Option<String> {
    let installs = workload.groups.iter().any(|group| group.pod.containers[0].wrappers.install.is_some());
    let all_runs = workload.cluster.as_ref()?.run_folder_word();
    let name = &workload.object_name;
    if !is_first {
        Some("\"$1\"".into())
    } else if let Some(submission) = &workload.submission {
        Some(format!("{all_runs}/{}", submission.run_name(&workload.name)))
    } else if workload.code.is_some() || installs || workload.is_pipeline() {
        Some(format!("{all_runs}/{name}-\"${{SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}}\""))
    } else {
        None
    }
}

fn later_steps(workload: &Workload) -> Vec<Data> {
    let position = |role: &Text| workload.groups.iter().position(|group| group.role.as_ref() == Some(role));
    let describe = |group: &Group| {
        let after: Data = group.after.iter().filter_map(position).map(|index| index as u64).collect();
        variables! { "name" => group.role.as_ref(), "after" => after }
    };
    workload.groups.iter().skip(1).filter(|_| workload.is_pipeline()).map(describe).collect()
}

fn host_variables(groups: &[(&Group, &Request)]) -> Data {
    let mut names = IndexSet::new();
    for variable in groups.iter().flat_map(|(group, _)| &group.pod.containers[0].env.0) {
        if let Content::Reference(Reference::Host(name)) = &variable.content {
            names.insert(name);
        }
    }
    names.into_iter().collect()
}

/// The variable that gets the address of a step's first node, and where that node is listed.
fn address(step: &Step<'_>, runs_beside_others: bool) -> Option<Data> {
    let group = step.group;
    let name = match &group.role {
        Some(role) if runs_beside_others => role_variable(role),
        _ if group.hardware.shape.nodes > 1 || group.server.is_some() => "ACCEL_COORDINATOR".into(),
        _ => return None,
    };
    let list =
        step.component.map_or("SLURM_JOB_NODELIST".into(), |index| text!("SLURM_JOB_NODELIST_HET_GROUP_{index}"));
    Some(variables! { "name" => name, "list" => list, "line" => step.first_node + 1 })
}

fn service(server: &Server) -> Data {
    let port = if server.takes_port_of_job { "$(ACCEL_PORT)".into() } else { server.port.value.to_string() };
    let health = server.health.as_ref().filter(|health| health.starts_with('/'));
    variables! { "port" => Known::default().word(&port), "health" => health }
}
