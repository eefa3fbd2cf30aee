//! What a program needs to find its peers. A launcher sees only a [`Rendezvous`], whichever kind or scheduler gives it.

use super::variables::Variables;
use crate::base::text::{Text, text};
use crate::base::value::Reference;
use crate::plan::{Framework, Group, Launch, Variable, Workload};
use crate::resolve::kinds::{self, SLICE_VARIABLE};
use crate::resolve::{RANK_TABLE_FILE, role_variable};

const TORCHRUN_PORT: u64 = 29_500;
const JAX_PORT: u64 = 1_234;
const MINDSPORE_PORT: u64 = 8_118;

struct Rendezvous {
    nodes: u64,
    processes_per_node: u64,
    rank: Variable,
    host: Text,
}

impl Rendezvous {
    fn of(workload: &Workload, group: &Group) -> Self {
        let (kind, nodes) = (workload.kind, group.hardware.shape.nodes);
        let (rank, host) = match nodes {
            1 => (Variable::number(0), "localhost".into()),
            _ if kind.is(&kinds::SLURM) => {
                (Variable::text("$(SLURM_NODEID)"), (kind.coordinator)("", workload.member(group)))
            }
            _ => (Variable::pod_field(kind.rank), (kind.coordinator)(&workload.object_name, workload.member(group))),
        };
        Self { nodes, processes_per_node: group.hardware.processes_per_node(), rank, host }
    }
}

/// The `ACCEL_` variables, which every container of a pod gets.
pub fn description(workload: &Workload, group: &Group) -> Variables {
    let (mut variables, shape) = (Variables(Vec::with_capacity(12)), group.hardware.shape);
    if shape.slices > 1 {
        variables.set(SLICE_VARIABLE, Variable::pod_field("metadata.annotations['jobset.sigs.k8s.io/job-index']"));
        variables.set("ACCEL_NUM_SLICES", Variable::number(shape.slices));
    }
    if workload.kind.describes_itself {
        let rendezvous = Rendezvous::of(workload, group);
        variables.set("ACCEL_NODE_RANK", rendezvous.rank);
        variables.set("ACCEL_NUM_NODES", Variable::number(shape.nodes));
        variables.set("ACCEL_CHIPS_PER_NODE", Variable::number(shape.chips_per_node));
        variables.set("ACCEL_COORDINATOR", Variable::text(rendezvous.host));
    }
    for (role, other) in workload.groups.iter().filter_map(|other| Some((other.role.as_ref()?, other))) {
        let first_slice = kinds::Member { copies: 1, ..workload.member(other) };
        variables.0.push((
            role_variable(role),
            Variable::text((workload.kind.coordinator)(&workload.object_name, first_slice)),
        ));
    }
    variables
}

/// Adds what the framework's launcher and the chip need.
pub fn add_needs(variables: &mut Variables, workload: &Workload, group: &Group) {
    let (kind, hardware) = (workload.kind, &group.hardware);
    let rendezvous = || Rendezvous::of(workload, group);
    match group.framework {
        framework if kind.launches == Some(framework) => {}
        Framework::PyTorch => {
            torchrun(variables, rendezvous(), kind.port.filter(|_| kind.leader_has_service).map(|(_, port)| port))
        }
        Framework::Jax if hardware.chip.torus.is_none() => {
            variables.set("JAX_COORDINATOR_ADDRESS", Variable::text(text!("{}:{JAX_PORT}", rendezvous().host)))
        }
        Framework::MindSpore if group.rank_table.is_empty() => mindspore(variables, rendezvous()),
        Framework::Jax | Framework::MindSpore | Framework::None => {}
    }
    variables.set_all(&hardware.chip.needs.env);
    if hardware.shape.nodes > 1 {
        variables.set_all(&hardware.chip.needs.multi_node_env);
    }
    if is_volcano_ascend(workload, group) && hardware.share.is_none() {
        // Volcano picks the chips, and tells the pod in an annotation named after the resource.
        let picked = Reference::PodField(text!("metadata.annotations['{}']", hardware.selector.resource));
        variables.set("ASCEND_VISIBLE_DEVICES", Variable::Reference(picked));
    }
    if !group.rank_table.is_empty() || has_filled_rank_table(workload, group) {
        variables.set("RANK_TABLE_FILE", Variable::text(RANK_TABLE_FILE));
        variables.set("RANK_SIZE", Variable::number(hardware.shape.chips()));
    }
}

/// torchrun takes each of its options from `PET_<OPTION>`. `service_port` is set when rank 0 is behind a Service.
fn torchrun(variables: &mut Variables, rendezvous: Rendezvous, service_port: Option<u64>) {
    variables.set("PET_NNODES", Variable::number(rendezvous.nodes));
    variables.set("PET_NPROC_PER_NODE", Variable::number(rendezvous.processes_per_node));
    variables.set("PET_NODE_RANK", rendezvous.rank);
    match service_port.filter(|_| rendezvous.nodes > 1) {
        Some(port) => variables.set("PET_RDZV_ENDPOINT", Variable::text(text!("{}:{port}", rendezvous.host))),
        None => {
            variables.set("PET_MASTER_ADDR", Variable::text(rendezvous.host));
            variables.set("PET_MASTER_PORT", Variable::number(TORCHRUN_PORT));
        }
    }
}

/// The names that MindSpore's own operators use.
fn mindspore(variables: &mut Variables, rendezvous: Rendezvous) {
    variables
        .set("MS_SCHED_HOST", Variable::text(if rendezvous.nodes == 1 { "127.0.0.1".into() } else { rendezvous.host }));
    variables.set("MS_SCHED_PORT", Variable::number(MINDSPORE_PORT));
    variables.set("MS_WORKER_NUM", Variable::number(rendezvous.nodes * rendezvous.processes_per_node));
    variables.set("MS_LOCAL_WORKER", Variable::number(rendezvous.processes_per_node));
    variables.set("MS_NODE_RANK", rendezvous.rank);
}

/// The words that start a program, before its `args`.
pub fn command(launch: &Launch, name: &str, has_args: bool, variables: &Variables) -> Vec<Text> {
    match launch {
        Launch::EntryPoint => Vec::new(),
        Launch::Script { text, is_posix } => {
            let shell: &[&'static str] =
                if *is_posix { &["sh", "-e", "-c"] } else { &["bash", "-e", "-o", "pipefail", "-c"] };
            // The word after the script is its `$0`.
            shell
                .iter()
                .copied()
                .map(Text::new_static)
                .chain([crate::kube::expansion::verbatim(text).into()])
                .chain(has_args.then(|| name.into()))
                .collect()
        }
        Launch::Command(words) => {
            let mut words: Vec<Text> = words.iter().map(|word| word.value.clone()).collect();
            if words[0].rsplit('/').next() == Some("msrun")
                && crate::base::data::lookup(&variables.0, "MS_NODE_RANK").is_some()
            {
                complete_msrun(&mut words);
            }
            words
        }
    }
}

/// msrun reads no variables, so a plain `msrun train.py` gets them as flags. Without `--join` it would return at once.
fn complete_msrun(words: &mut Vec<Text>) {
    const FLAGS: [(&str, &str); 6] = [
        ("--worker_num", "$(MS_WORKER_NUM)"),
        ("--local_worker_num", "$(MS_LOCAL_WORKER)"),
        ("--master_addr", "$(MS_SCHED_HOST)"),
        ("--master_port", "$(MS_SCHED_PORT)"),
        ("--node_rank", "$(MS_NODE_RANK)"),
        ("--join", "True"),
    ];
    let missing = FLAGS.iter().filter(|(flag, _)| !words.iter().any(|word| word.split('=').next() == Some(flag)));
    let flags: Vec<Text> = missing.map(|(flag, value)| text!("{flag}={value}")).collect();
    words.splice(1..1, flags);
}

/// Whether Huawei's plugin for Volcano places this group.
pub fn is_volcano_ascend(workload: &Workload, group: &Group) -> bool {
    group.hardware.chip.volcano.is_some()
        && group.pod.scheduler.as_ref().map_or(workload.kind.uses_volcano, |scheduler| scheduler == "volcano")
}

/// Whether Huawei's operator writes a rank table for this group. An AscendJob's processes meet without one.
pub fn has_filled_rank_table(workload: &Workload, group: &Group) -> bool {
    let hardware = &group.hardware;
    is_volcano_ascend(workload, group)
        && workload.kind.name == "VolcanoJob"
        && workload.groups.len() == 1
        && group.rank_table.is_empty()
        && hardware.shape.chips() > 1
        && hardware.chip.volcano.as_ref().is_some_and(|volcano| volcano.rank_table)
}
