//! What a program needs to find its peers, whichever kind or scheduler introduces them.

use super::launch_flags::{self, Nodes};
use super::part::Part;
use super::{code, keys};
use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::catalog::{Launcher, Shape};
use crate::kube::{Container, Content, Needs, Variable, Variables, names};
use crate::plan::{
    Context, Framework, Hardware, Kind, Member, Outline, Owner, Rendezvous, Served, Server, Tells, USUAL_GRACE, fields,
    role_variable,
};

const TORCHRUN_PORT: u64 = 29_500;
const JAX_PORT: u64 = 1_234;
const MINDSPORE_PORT: u64 = 8_118;

/// What accelc tells a program about itself.
pub const OWN_VARIABLES: [&str; 6] = [
    "ACCEL_NODE_RANK",
    "ACCEL_NUM_NODES",
    "ACCEL_CHIPS_PER_NODE",
    "ACCEL_COORDINATOR",
    Rendezvous::SLICE_VARIABLE,
    "ACCEL_NUM_SLICES",
];

/// The pods that work together, as one of them sees it.
pub struct Peers<'p> {
    context: Context<'p>,
    outline: &'p Outline,
    owner: Option<&'p Owner>,
    hardware: &'p Hardware,
    framework: Framework,
    roles: Vec<Text>,
    rank: Content,
    /// The host of rank 0.
    coordinator: Text,
    /// The port that a service serves on.
    served_port: Option<u64>,
}

impl<'p> Peers<'p> {
    pub fn new(
        context: &Context<'p>,
        parts: &[Part<'_>],
        framework: Framework,
        server: Option<&Server>,
        served: Option<&Served>,
    ) -> Self {
        let Context { outline, owner, hardware, role, .. } = *context;
        let Shape { nodes, slices, .. } = hardware.shape;
        let is_pipeline = parts.iter().any(|part| part.record.may_have(fields::AFTER));
        let (rank, coordinator) = match owner {
            _ if nodes == 1 => (Content::number(0), "localhost".into()),
            None => {
                let name = role.filter(|_| !is_pipeline).map_or("ACCEL_COORDINATOR".into(), role_variable);
                (Content::text("$(SLURM_NODEID)"), text!("$({name})"))
            }
            Some(Owner { kind, name, .. }) => {
                let copies = slices * Server::copies(server);
                let member = Member { role: role.unwrap_or(kind.default_role), nodes, copies, framework };
                (
                    Content::pod_field(Text::new_static(kind.rendezvous.rank)),
                    (kind.rendezvous.coordinator)(name, member),
                )
            }
        };
        let roles = parts.iter().filter_map(|part| part.role.clone()).collect();
        let served_port = served.and_then(|served| served.given.port).or(server.map(|server| server.port));
        let served_port = served_port.map(|port| port.value);
        Self { context: *context, outline, owner, hardware, framework, roles, rank, coordinator, served_port }
    }

    fn tells(&self) -> Tells {
        match self.kind() {
            Some(kind) if kind.driver.is_some() || self.hardware.shape.nodes > 1 => kind.rendezvous.tells,
            _ => Tells::Rank,
        }
    }

    fn kind(&self) -> Option<&'static Kind> {
        self.owner.map(|owner| owner.kind)
    }

    /// The port of the Service through which the operator lets the pods reach rank 0, if it makes one.
    fn port_of_leader(&self) -> Option<u64> {
        let rendezvous = &self.kind()?.rendezvous;
        let (_, port) = rendezvous.port?;
        (rendezvous.leader_has_service && self.hardware.shape.nodes > 1).then_some(port)
    }

    /// An operator that introduces the pods names rank 0 in a variable of its own, so ours is there only on demand.
    fn wants_coordinator(&self) -> bool {
        let is_introduced = self.kind().is_some_and(|kind| kind.rendezvous.port.is_some());
        let mut values = self.context.record.fields.iter().filter_map(|field| field.value.to_data().ok());
        let mut variables = self.context.record.entries(fields::ENV).filter_map(|(_, entry)| entry.value.as_text());
        !is_introduced
            || self.hardware.shape.nodes == 1
            || variables.any(|text| text.contains("ACCEL_COORDINATOR"))
            || values.any(|value| value.to_json().contains("ACCEL_COORDINATOR"))
    }

    /// The `ACCEL_` variables, which every container of a pod gets.
    pub fn description(&self) -> Variables {
        let mut variables = Variables::default();
        let shape = self.hardware.shape;
        let rendezvous = self.kind().map(|kind| &kind.rendezvous);
        if let Some(field) = rendezvous.and_then(|rendezvous| rendezvous.slice)
            && shape.slices > 1
        {
            variables.set(Rendezvous::SLICE_VARIABLE, Content::pod_field(field));
            variables.set("ACCEL_NUM_SLICES", Content::number(shape.slices));
        }
        if let Some(field) = rendezvous.and_then(|rendezvous| rendezvous.run)
            && shape.nodes > 1
        {
            variables.set(Rendezvous::RUN_VARIABLE, Content::pod_field(field));
        }
        if self.outline.running.array.is_some() {
            let index = match rendezvous {
                Some(rendezvous) => Content::pod_field(rendezvous.rank),
                None => Content::text("$(SLURM_ARRAY_TASK_ID)"),
            };
            variables.set("ACCEL_ARRAY_INDEX", index);
        }
        if self.tells() >= Tells::Rank {
            variables.set("ACCEL_NODE_RANK", self.rank.clone());
        }
        variables.set("ACCEL_NUM_NODES", Content::number(shape.nodes));
        variables.set("ACCEL_CHIPS_PER_NODE", Content::number(shape.chips_per_node));
        if self.tells() >= Tells::Coordinator && self.wants_coordinator() {
            variables.set("ACCEL_COORDINATOR", Content::text(self.coordinator.clone()));
        }
        if self.owner.is_some() {
            variables.set("ACCEL_PORT", Content::number(self.served_port.unwrap_or(self.port_of_peers())));
        }
        if let Some(folder) = code::folder(&self.context) {
            variables.set("ACCEL_CODE", Content::text(folder));
        }
        // A driver finds its own workers.
        let Some(owner) = self.owner.filter(|owner| owner.kind.driver.is_none()) else { return variables };
        for role in &self.roles {
            let first = Member { role, nodes: 1, copies: 1, framework: self.framework };
            let name = Spanned::nowhere(role_variable(role));
            variables.0.push(Variable {
                name,
                content: Content::text((owner.kind.rendezvous.coordinator)(&owner.name, first)),
            });
        }
        variables
    }

    /// What the framework's launcher needs. `are_listed` says that a file already names the peers.
    pub fn needs(&self, are_listed: bool) -> Needs {
        let mut env = Variables::default();
        match self.framework {
            framework if self.kind().is_some_and(|kind| kind.rendezvous.launches == Some(framework)) => {}
            Framework::PyTorch => self.torchrun(&mut env),
            Framework::Jax if self.hardware.chip.torus.is_none() => {
                env.set(
                    "JAX_COORDINATOR_ADDRESS",
                    Content::text(text!("{}:{}", self.coordinator, self.port(JAX_PORT))),
                );
                // Under Slurm, JAX takes each task for the owner of one chip.
                let chips = self.hardware.shape.chips_per_node;
                if self.kind().is_none() && chips > 0 && !self.is_per_chip() {
                    let ids: Vec<String> = (0..chips).map(|id| id.to_string()).collect();
                    env.set("JAX_LOCAL_DEVICE_IDS", Content::text(ids.join(",")));
                }
            }
            Framework::MindSpore if !are_listed => self.mindspore(&mut env),
            Framework::Jax | Framework::MindSpore | Framework::Mpi | Framework::Ray | Framework::None => {}
        }
        Needs { env, ..Needs::default() }
    }

    fn is_per_chip(&self) -> bool {
        self.context.record.value(fields::TASKS) == Some(fields::Tasks::PerChip)
    }

    /// The port at which rank 0 can be reached on Kubernetes.
    fn port_of_peers(&self) -> u64 {
        self.kind().and_then(|kind| kind.rendezvous.port).map_or(TORCHRUN_PORT, |(_, port)| port)
    }

    /// What the launchers in a container read beside torchrun's variables, or what each task needs without a launcher.
    pub fn for_launchers(&self, main: &Container, is_per_chip: bool) -> Variables {
        let mut env = Variables::default();
        let nodes = self.hardware.shape.nodes;
        let each = self.hardware.processes_per_node();
        let port = self.port(self.port_of_peers());
        if is_per_chip {
            if self.owner.is_none() {
                env.set("RANK", Content::text("$(SLURM_PROCID)"));
                env.set("LOCAL_RANK", Content::text("$(SLURM_LOCALID)"));
                env.set("NODE_RANK", self.rank.clone());
            }
            env.set("WORLD_SIZE", Content::number(nodes * each));
            env.set("LOCAL_WORLD_SIZE", Content::number(each));
            env.set("MASTER_ADDR", Content::text(self.coordinator.clone()));
            env.set("MASTER_PORT", Content::text(port));
        } else if let Some(of_torch) = self.of_torch().filter(|_| nodes > 1) {
            // An operator's variables come after the container's, which therefore cannot name them.
            let rank = if self.tells() == Tells::Rank { "$(ACCEL_NODE_RANK)" } else { "" };
            let direct = Nodes { rank: rank.into(), address: self.coordinator.clone(), port, ..of_torch };
            env = launch_flags::variables(main, &direct);
        }
        if let Some(grace) = self.context.record.value(fields::GRACE).filter(|&grace| grace > USUAL_GRACE)
            && !self.context.record.may_have(keys::ENGINE)
            && (self.framework == Framework::PyTorch
                || main.command_lines().iter().any(|line| Launcher::find(line).is_some()))
        {
            // torchrun would kill its workers 30 seconds after it has told them to stop.
            env.set("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", Content::number(grace));
        }
        let injected: Vec<&str> = self.kind().into_iter().flat_map(|kind| kind.injects(self.framework)).collect();
        env.0.retain(|variable| !injected.contains(&variable.name.as_str()));
        env
    }

    /// What other launchers than torchrun are told, if there are several nodes or one that other jobs share.
    pub fn of_torch(&self) -> Option<Nodes> {
        let shape = self.hardware.shape;
        if self.framework != Framework::PyTorch || (shape.nodes == 1 && self.owner.is_some()) {
            return None;
        }
        let is_launched = self.kind().is_some_and(|kind| kind.rendezvous.launches.is_some());
        let (address, port) = match self.port_of_leader() {
            Some(port) if !is_launched => (self.coordinator.clone(), text!("{port}")),
            _ => ("$(PET_MASTER_ADDR)".into(), "$(PET_MASTER_PORT)".into()),
        };
        let processes_each = self.hardware.processes_per_node();
        let has_chips = !self.hardware.chip.is_cpu();
        Some(Nodes { count: shape.nodes, processes_each, has_chips, rank: "$(PET_NODE_RANK)".into(), address, port })
    }

    /// Slurm's jobs share the ports of their nodes, so there each job has its own.
    fn port(&self, usual: u64) -> Text {
        if self.kind().is_some() { text!("{usual}") } else { Text::new_static("$(ACCEL_PORT)") }
    }

    /// torchrun takes each of its options from `PET_<OPTION>`.
    fn torchrun(&self, env: &mut Variables) {
        let nodes = self.hardware.shape.nodes;
        env.set("PET_NNODES", Content::number(nodes));
        env.set(names::PROCESSES_VARIABLE, Content::number(self.hardware.processes_per_node()));
        env.set("PET_NODE_RANK", self.rank.clone());
        match self.port_of_leader() {
            Some(port) => env.set("PET_RDZV_ENDPOINT", Content::text(text!("{}:{port}", self.coordinator))),
            None => {
                env.set("PET_MASTER_ADDR", Content::text(self.coordinator.clone()));
                env.set("PET_MASTER_PORT", Content::text(self.port(TORCHRUN_PORT)));
            }
        }
    }

    /// The names that MindSpore's own operators use.
    fn mindspore(&self, env: &mut Variables) {
        let nodes = self.hardware.shape.nodes;
        let processes = self.hardware.processes_per_node();
        env.set("MS_SCHED_HOST", Content::text(if nodes == 1 { "127.0.0.1" } else { &self.coordinator }));
        env.set("MS_SCHED_PORT", Content::text(self.port(MINDSPORE_PORT)));
        env.set("MS_WORKER_NUM", Content::number(nodes * processes));
        env.set("MS_LOCAL_WORKER", Content::number(processes));
        env.set("MS_NODE_RANK", self.rank.clone());
    }
}
