//! The one model that rules see: pods that are alike, as they will really run.

use std::borrow::Cow;
use std::sync::Arc;

use super::forecast::Work;
use super::{Framework, Hardware, Kind, PodTemplate, Running, Served, Server, Started, Trained};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::catalog::{Chip, Cluster, Identified, Machine, Platform, Pool};
use crate::kube::names::has_placeholder;
use crate::kube::{Container, Device, Pair, Pod};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Language {
    Accel,
    #[default]
    Yaml,
    Batch,
}

/// The language that advice is given in. It can only choose between words, so no rule can depend on it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wording(Language);

impl Wording {
    pub fn of(language: Language) -> Self {
        Self(language)
    }

    pub fn choose(self, for_fields: impl Into<String>, for_others: impl Into<String>) -> String {
        if self.0 == Language::Accel { for_fields.into() } else { for_others.into() }
    }
}

/// Every value has the place of the user's own text, if there is one. A reader leaves out what it cannot know.
#[derive(Clone, Default)]
pub struct PodSet<'a> {
    /// What a finding with no better place points at.
    pub origin: Span,
    /// The name by which its pods address each other, at the place of the workload's.
    pub name: Option<Spanned<Text>>,
    pub namespace: Option<Text>,
    /// Pods on Slurm have no kind.
    pub kind: Option<&'static Kind>,
    pub pod: Cow<'a, Pod>,
    /// False where another object holds the rest of the pod, so that nothing follows from what it lacks.
    pub is_whole: bool,
    /// No tool will fill in a placeholder before the cluster gets it.
    pub is_final: bool,
    /// How many pods work together, and how many of them share one TPU slice.
    pub peers: Option<Spanned<u64>>,
    pub on_one_slice: Option<Spanned<u64>>,
    /// How many copies of those run side by side as the replicas of a service, at most.
    pub replicas: u64,
    /// How many pods are made from this very template at once, in all slices, replicas and runs.
    pub pods: u64,
    /// Sets of one workload have the same number if they are one role, as a Master and its Workers are.
    pub role: Option<usize>,
    /// On Slurm, the roles whose first hosts the batch script names.
    pub roles_of_script: Vec<&'a Text>,
    /// Its role is a step of a pipeline, and so does not run beside the others.
    pub is_step: bool,
    pub chips: Option<Chips>,
    /// Someone has said which network the peers use, if only that it is TCP.
    pub has_chosen_network: bool,
    /// The engines that its containers start, and the model that the one with the chips loads.
    pub engines: Vec<Started>,
    pub served: Option<Cow<'a, Served>>,
    pub trained: Option<&'a Trained>,
    pub framework: Option<Spanned<Framework>>,
    /// How often the program is started on each node, if that is more than once.
    pub tasks: Option<Spanned<u64>>,
    pub server: Option<&'a Server>,
    pub running: Option<&'a Running>,
    /// The hardware that it is meant for, and the cluster that has it.
    pub hardware: Option<&'a Hardware>,
    pub cluster: Option<&'a Cluster>,
    /// Its template as Kubernetes gets it. One that accelc makes from fields alone is not read back.
    pub written: Option<PodTemplate<'a>>,
    pub operated: Option<Operated>,
    pub wording: Wording,
}

/// What the object of an operator that accelc only reads says beside its pods.
#[derive(Clone)]
pub struct Operated {
    pub operator: &'static str,
    /// It loads this, in a way of its own.
    pub model: Option<Spanned<Text>>,
    /// A machine type or a profile whose chips are not known.
    pub unknown_hardware: Option<Spanned<Text>>,
}

/// The accelerators of a pod.
#[derive(Clone)]
pub struct Chips {
    pub resource: Text,
    /// Some chip that has this resource, for what all such chips have in common.
    pub family: Arc<Chip>,
    /// The models that it may be. There are none if its labels fit no known one.
    pub candidates: Vec<Identified>,
}

impl Chips {
    /// Their model if only one is possible, and else their family.
    pub fn nearest(&self) -> &Arc<Chip> {
        if let [only] = &self.candidates[..] { &only.chip } else { &self.family }
    }

    /// The most devices that a program can see in one of them.
    pub fn processes_per_chip(&self) -> u64 {
        let of_models = self.candidates.iter().map(|candidate| candidate.chip.processes_per_chip);
        of_models.max().unwrap_or(self.family.processes_per_chip)
    }
}

impl PodSet<'_> {
    /// Its template, if no other object holds a part of it.
    pub fn whole_template(&self) -> Option<&PodTemplate<'_>> {
        if self.is_whole { self.written.as_ref() } else { None }
    }

    /// Whether some tool may still put something else in the place of this text.
    pub fn is_open(&self, text: &str) -> bool {
        !self.is_final && has_placeholder(text)
    }

    /// What messages call one of its pods.
    pub fn noun(&self) -> &'static str {
        if self.kind.is_some() { "pod" } else { "node" }
    }

    pub fn pool(&self) -> Option<&Pool> {
        self.hardware?.pool.as_deref()
    }

    pub fn is_in(&self, pool: &Pool) -> bool {
        self.pool().is_some_and(|own| std::ptr::eq(own, pool))
    }

    /// The pods that work together in every slice and replica. A service that is scaled to zero must have room for one.
    pub fn pods_of_role(&self) -> u64 {
        let slices = self.hardware.map_or(1, |hardware| hardware.shape.slices);
        self.peers.map_or(1, |peers| peers.value).saturating_mul(slices).saturating_mul(self.replicas.max(1))
    }

    /// The model of its chips, if only one is possible.
    pub fn chip(&self) -> Option<&Identified> {
        if let [only] = &self.chips.as_ref()?.candidates[..] { Some(only) } else { None }
    }

    /// Its machine, if only one is possible.
    pub fn machine(&self) -> Option<&Arc<Machine>> {
        let chip = &self.chip()?.chip;
        for machine in chip.machines.iter() {
            if self.pod.accepted(&machine.platform.machine_label).map(|name| &name.value).eq([&machine.name]) {
                return Some(machine);
            }
        }
        if let Some(machine) = self.hardware.and_then(|hardware| hardware.machine.as_deref()) {
            return Some(machine);
        }
        if chip.torus.is_some() { chip.gke_machine(self.asked()?.value) } else { None }
    }

    pub fn platform(&self) -> Option<Platform> {
        self.chip()?.platform
    }

    /// What a container asks for of the pod's chips, by a resource or through claims.
    pub fn chips_of<'s>(&'s self, container: &'s Container) -> Option<Device<'s>> {
        container.device(&self.chips.as_ref()?.resource).or_else(|| self.pod.claimed_by(container))
    }

    pub fn chip_devices(&self) -> impl Iterator<Item = Device<'_>> + Clone {
        self.pod.running().filter_map(|container| self.chips_of(container))
    }

    /// The devices that the user asks for beside the chips.
    pub fn other_devices(&self) -> impl Iterator<Item = Device<'_>> {
        let resource = self.chips.as_ref().map(|chips| &chips.resource);
        let others = self.pod.devices().filter(move |device| resource != Some(&device.resource.value));
        others.filter(|device| self.is_users(device.resource.span))
    }

    /// The node labels that the user selects, beside those that follow from the hardware.
    pub fn own_selectors(&self) -> impl Iterator<Item = &Pair> {
        self.pod.node_selector.iter().filter(|pair| self.is_users(pair.key.span))
    }

    /// Whether only the labels of its hardware steer it, which are known to be right.
    pub fn is_steered_by_hardware(&self) -> bool {
        let has_own_terms = self.pod.terms.iter().flatten().any(|rule| rule.key.span.is_written());
        self.hardware.is_some() && self.own_selectors().next().is_none() && !has_own_terms
    }

    /// What accelc adds for the hardware has the place of `accelerator`.
    fn is_users(&self, span: Span) -> bool {
        span.is_written() && self.hardware.is_none_or(|hardware| hardware.request.all_accelerators != span)
    }

    /// Each engine with the container that starts it.
    pub fn started(&self) -> impl Iterator<Item = (&Container, &Started)> {
        self.engines.iter().filter_map(|started| Some((self.pod.running().nth(started.container)?, started)))
    }

    /// The chips of one pod. Containers may share a claim, so each is counted once.
    pub fn asked(&self) -> Option<Spanned<u64>> {
        let resource = &self.chips.as_ref()?.resource;
        let devices = self.pod.running().filter_map(|container| container.device(resource));
        let claimed = self.pod.claims.iter().filter_map(|claim| Some(claim.chips.as_ref()?.count));
        let counts = devices.map(|device| device.count).chain(claimed);
        counts.reduce(|sum, next| Spanned::new(sum.value.saturating_add(next.value), sum.span))
    }

    /// The place that gives its size.
    pub fn size(&self) -> Span {
        match self.hardware {
            Some(hardware) => hardware.request.size(),
            None => self.asked().map_or(self.origin, |asked| asked.span),
        }
    }

    pub fn work(&self) -> Option<Work<'_>> {
        Some(
            Work::new(self.hardware?, &self.pod, self.kind.is_none(), self.trained, self.served.as_deref())
                .times(self.replicas),
        )
    }
}
