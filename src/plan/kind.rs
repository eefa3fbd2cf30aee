//! What a kind of object is like. Each kind fills this in, in a file of its own under src/kinds.

use super::{Framework, Group, PodSet, WorkloadObject};
use crate::base::data::Data;
use crate::base::diagnostic::Diagnostic;
use crate::base::limits;
use crate::base::source::Span;
use crate::base::text::{Text, text};
use crate::base::value::Value;
use crate::catalog::Chip;
use crate::kube::names::LONGEST_LABEL;
use crate::kube::{Marks, Pod};
use crate::lang::schema::Record;

#[derive(Debug)]
pub struct Kind {
    /// As the `kind` field spells it.
    pub name: &'static str,
    pub api_version: &'static str,
    /// As the object spells it.
    pub object: &'static str,
    pub usage: Usage,
    pub template: &'static str,
    /// A template for the part of the object that another kind has too.
    pub inner_template: Option<&'static str>,
    pub container: &'static str,
    pub driver: Option<Driver>,
    /// Its operator's own limit on the object's name.
    pub longest_name: usize,
    /// What its one group of pods is called, where there are no roles.
    pub default_role: &'static str,
    /// The `restartPolicy` of its pods, unless the operator sets one.
    pub restart_policy: Option<&'static str>,
    /// Volcano schedules it, and `queue` is Volcano's.
    pub uses_volcano: bool,
    /// Its pods belong to Kubernetes' own Jobs.
    pub runs_as_jobs: bool,
    /// Its operator gives every pod a /dev/shm in memory.
    pub mounts_shared_memory: bool,
    /// How the names end of the volumes that its operator may add to a pod.
    pub added_volumes: &'static [&'static str],
    /// Its name among Kueue's integrations, if that one is off by default.
    pub kueue_integration: Option<&'static str>,
    pub can: Abilities,
    pub rendezvous: Rendezvous,
    pub paths: Paths,
    /// The object that holds its pods, if it does not itself.
    pub holder: Option<Holder>,
    /// What the longest name that is derived from the object's adds to it.
    pub longest_suffix: fn(Member<'_>) -> Text,
    /// The objects that its operator makes, whose names another workload could also take.
    pub derives: fn(WorkloadObject<'_>) -> Vec<Derived>,
    /// Gives a pod of the named object all nodes with one value of a label, where no mark on the object can.
    pub confine: fn(&mut Pod, &Text, &'static str),
    /// What follows the object's name in the names of its pods, as a regular expression.
    pub pod_suffix: &'static str,
    /// What is wrong with pods of it in YAML that accelc would have written otherwise.
    pub audit: fn(&PodSet<'_>) -> Vec<Diagnostic>,
    /// Why its operator refuses an object that its schema allows.
    pub refusals: fn(&Value) -> Vec<Diagnostic>,
    /// What its operator does not honour of a workload's own fields.
    pub caveats: fn(WorkloadObject<'_>, &Record) -> Vec<Diagnostic>,
    /// What its operator reads from the object's metadata.
    pub marks: fn(WorkloadObject<'_>) -> Marks,
    /// Whether a live object has succeeded, once it has ended.
    pub ending: fn(&Data) -> Option<bool>,
    /// Writes out the defaults of an imported object that differ from accelc's. It is told if a server stored it.
    pub normalize: fn(&mut Data, bool),
}

/// A pod without chips that starts the program on the others, which run only what their operator gives them.
#[derive(Debug)]
pub struct Driver {
    /// What its operator calls it.
    pub name: &'static str,
    pub millicores: u64,
    pub memory: u64,
    /// Why the job's pods cannot be driven.
    pub obstacle: fn(WorkloadObject<'_>, &Group) -> Option<(Span, String)>,
    /// The command and the arguments of an object's program.
    pub program: fn(&Data) -> Data,
    /// Moves the program into the driver's pod, and gives the further fields of the kind's template.
    pub take_program: fn(WorkloadObject<'_>, &mut Pod) -> Data,
    /// Makes a pod without a command wait for the driver.
    pub prepare_worker: fn(&mut Pod),
    /// A further pod that hands the program to the driver, made from the driver's.
    pub submitter: fn(&Pod) -> Option<Pod>,
}

/// One object, or several whose names end in `-0`, `-1` and so on.
#[derive(Debug, Clone)]
pub struct Derived {
    pub kind: Text,
    pub name: Text,
    pub count: Option<u64>,
    /// The digest of one of the user's `objects`. Several workloads may bring such an object, if it is the same.
    pub content: Option<String>,
}

impl Derived {
    pub fn one(kind: &str, name: Text) -> Self {
        Self { kind: kind.into(), name, count: None, content: None }
    }

    pub fn numbered(kind: &str, name: Text, count: u64) -> Self {
        Self { count: Some(count), ..Self::one(kind, name) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Job,
    Service,
    /// It is read, and never written.
    Other,
    /// It only holds the pods of another kind.
    Part,
}

#[derive(Debug)]
pub struct Abilities {
    pub most_nodes: u64,
    /// The frameworks that it can carry, the default first. None listed means any.
    pub frameworks: &'static [Framework],
    pub run_on: fn(&Chip) -> Result<(), &'static str>,
    /// Its pods have the index and subdomain from which GKE tells a TPU slice's hosts about each other.
    pub span_tpu_hosts: bool,
    pub have_roles: bool,
    pub order_roles: bool,
    pub have_arrays: bool,
    pub keep_schedule: bool,
    /// It can tell a preemption from a failure.
    pub resume: bool,
    /// Its schema is new enough for sidecars, and for claims.
    pub have_sidecars: bool,
    /// Its schema has a place for its pods' labels and annotations.
    pub mark_pods: bool,
    /// It can be removed some time after it ends.
    pub expire: bool,
    /// The object has a deadline of its own. Otherwise that goes on the pods.
    pub time_out: bool,
    pub retry: Retries,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retries {
    Never,
    /// It restarts pods one by one, which is the whole job only when there is one.
    OnePod,
    /// The same, but within the pod, so that a deadline covers all attempts together.
    OneContainer,
    /// It starts its driver again, so that a deadline of the object covers all attempts together.
    Driver,
    WholeJob,
}

/// How its pods find each other.
#[derive(Debug)]
pub struct Rendezvous {
    /// The host name of rank 0, given the object's name.
    pub coordinator: fn(&str, Member<'_>) -> Text,
    /// The field of the pod that holds its rank.
    pub rank: &'static str,
    /// The field that holds the number of its slice, if it can have several.
    pub slice: Option<&'static str>,
    /// The field that holds the name of this run's Job, where that is not the object's.
    pub run: Option<&'static str>,
    /// The name and number of the port through which the operator's pods meet.
    pub port: Option<(&'static str, u64)>,
    pub service: PeerService,
    /// The label that only a replica's first pod has.
    pub leader_label: Option<(&'static str, &'static str)>,
    /// The label that tells one replica's pods from another's.
    pub replica_label: Option<&'static str>,
    pub tells: Tells,
    /// The launchers are set up from the `ACCEL_` variables alone, so a job may not set those.
    pub describes_itself: bool,
    /// The variables that the operator sets in every container, before the container's own.
    pub sets_first: &'static [&'static str],
    /// For each framework, those that it sets after them.
    pub sets_last: &'static [(Framework, &'static [&'static str])],
    /// The operator sets all that the launcher of this framework needs.
    pub launches: Option<Framework>,
    /// Rank 0 must be reached through a Service of its own, at the operator's port.
    pub leader_has_service: bool,
    /// With MindSpore, a further pod without chips schedules the others.
    pub has_scheduler_pod: bool,
    /// Huawei's operator writes the rank table of such a job.
    pub gets_rank_table: bool,
}

/// How much the `ACCEL_` variables can say of a pod's place. Each includes the ones before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tells {
    Size,
    Coordinator,
    Rank,
}

/// Who makes the headless Service through which the pods' names resolve.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PeerService {
    Nobody,
    Accelc,
    Operator,
}

/// Where things are in the object, as dotted paths. An empty path means that it has no such field.
#[derive(Debug)]
pub struct Paths {
    /// Its pod templates. `*` is every item or key, and an empty path the object itself.
    pub pods: &'static [&'static str],
    pub size: Size,
    /// The pods of one TPU slice, where that need not be all of them.
    pub slice_size: &'static str,
    /// The template of a first pod, which may stay off the chips.
    pub leader: &'static str,
    /// The labels by which it selects its pods.
    pub selector: &'static str,
    /// How it replaces its pods.
    pub strategy: &'static str,
    /// The template of its driver.
    pub driver: &'static str,
    /// In the list item that holds a template: the pods of each of its replicas.
    pub hosts: &'static str,
    /// The fields from which its operator tells torchrun how many processes a pod has.
    pub processes: &'static [&'static str],
    /// What is there only if its pods are runs of their own.
    pub independent: &'static str,
    /// What must hold this value for its pods to have an index.
    pub indexed: Option<(&'static str, &'static str)>,
    /// The field, and by how much it exceeds `retries`.
    pub retries: Option<(&'static str, u64)>,
    /// Volcano's queue, and the one that is written where the user names none.
    pub queue: &'static str,
    pub default_queue: Option<&'static str>,
    pub deadline: &'static str,
    pub keep: &'static str,
    /// What is there only if PyTorch is launched.
    pub launches_pytorch: &'static str,
    /// The label that names the framework.
    pub framework_label: &'static str,
}

/// Where an object says how many pods work together.
#[derive(Debug)]
pub enum Size {
    Unknown,
    One,
    InObject(&'static str),
    /// In the list item that holds the template.
    InHolder(&'static str),
    /// The sum of `replicas` in the entries of this map, but for MindSpore's scheduler.
    OfAllRoles(&'static str),
}

pub const SCHEDULER_ROLE: &str = "Scheduler";

#[derive(Debug)]
pub struct Holder {
    pub kind: &'static Kind,
    /// Where the object names it.
    pub name: &'static str,
    pub own: OwnSize,
}

/// The part of an object that overrides its holder's main container, and the keys in that part.
#[derive(Debug)]
pub struct OwnSize {
    pub path: &'static str,
    pub resources: &'static str,
    pub nodes: &'static str,
}

/// One group of pods, as far as names depend on it.
#[derive(Clone, Copy)]
pub struct Member<'m> {
    pub role: &'m str,
    pub nodes: u64,
    /// Slices or replicas.
    pub copies: u64,
    pub framework: Framework,
}

impl Kind {
    pub const PLAIN: Self = Self {
        name: "",
        api_version: "",
        object: "",
        usage: Usage::Job,
        template: "",
        inner_template: None,
        driver: None,
        longest_name: LONGEST_LABEL,
        container: "main",
        default_role: "main",
        restart_policy: Some("Never"),
        uses_volcano: false,
        runs_as_jobs: false,
        mounts_shared_memory: false,
        added_volumes: &[],
        kueue_integration: None,
        can: Abilities::PLAIN,
        rendezvous: Rendezvous::PLAIN,
        paths: Paths::PLAIN,
        holder: None,
        longest_suffix: |member| if member.nodes > 1 { text!("-{}", member.nodes - 1) } else { Text::default() },
        derives: |_| Vec::new(),
        pod_suffix: "-[a-z0-9]+-[a-z0-9]+",
        confine: |_, _, _| {},
        marks: |_| Marks::default(),
        audit: |_| Vec::new(),
        refusals: |_| Vec::new(),
        caveats: |_, _| Vec::new(),
        ending: ending_by_conditions,
        normalize: |_, _| {},
    };

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    /// The object is the pod, and no template of one.
    pub fn is_bare(&self) -> bool {
        self.paths.pods == [""]
    }

    /// The type of its `spec` in the tables of `kube::schema`.
    pub fn spec_type(&self) -> String {
        if self.api_version.contains('.') { format!("{}.spec", self.name) } else { format!("{}Spec", self.name) }
    }

    /// All that its operator sets in a container of this framework.
    pub fn injects(&self, framework: Framework) -> impl Iterator<Item = &'static str> + use<> {
        let last =
            self.rendezvous.sets_last.iter().filter(move |(with, _)| *with == framework).flat_map(|(_, names)| *names);
        self.rendezvous.sets_first.iter().chain(last).copied()
    }
}

fn ending_by_conditions(object: &Data) -> Option<bool> {
    let holds = |condition: &&Data| condition.get("status").text() == Some("True");
    object.at("status.conditions").items().iter().filter(holds).find_map(|condition| {
        match condition.get("type").text()? {
            "Complete" | "Completed" | "Succeeded" => Some(true),
            "Failed" => Some(false),
            _ => None,
        }
    })
}

impl Abilities {
    pub const PLAIN: Self = Self {
        most_nodes: limits::NODES,
        frameworks: &[],
        run_on: |_| Ok(()),
        span_tpu_hosts: false,
        have_roles: false,
        order_roles: false,
        have_arrays: false,
        keep_schedule: false,
        resume: false,
        have_sidecars: true,
        mark_pods: true,
        expire: true,
        time_out: true,
        retry: Retries::Never,
    };
}

impl Rendezvous {
    pub const PLAIN: Self = Self {
        coordinator: |name, _| text!("{name}-0.{name}"),
        rank: "metadata.annotations['batch.kubernetes.io/job-completion-index']",
        slice: None,
        run: None,
        port: None,
        service: PeerService::Operator,
        leader_label: None,
        replica_label: None,
        tells: Tells::Rank,
        describes_itself: false,
        sets_first: &[],
        sets_last: &[],
        launches: None,
        leader_has_service: false,
        has_scheduler_pod: false,
        gets_rank_table: false,
    };

    /// It holds the number of a pod's slice, for the coordinator's name to expand.
    pub const SLICE_VARIABLE: &str = "ACCEL_SLICE_INDEX";
    /// The same for the name of its run.
    pub const RUN_VARIABLE: &str = "ACCEL_JOB_NAME";
}

impl Paths {
    pub const PLAIN: Self = Self {
        pods: &["spec.template"],
        size: Size::One,
        slice_size: "",
        leader: "",
        driver: "",
        selector: "",
        strategy: "",
        hosts: "",
        processes: &[],
        independent: "",
        indexed: None,
        retries: None,
        queue: "",
        default_queue: None,
        deadline: "",
        keep: "",
        launches_pytorch: "",
        framework_label: "",
    };
}
