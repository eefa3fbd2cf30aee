//! The one view that rules have: pods that are alike, from .accel or from YAML.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Group, Hardware, Kind, SCHEDULER_ROLE, Served, Trained, Usage, Workload};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::base::value::Value;
use crate::catalog::{Allocation, Chip, Identified, Machine, Platform, Pool};
use crate::kube::{Container, Device, Pair, Pod};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Accel,
    Yaml,
}

/// Every value has the place of the user's own text, if there is one. What a placeholder hides is `None`.
#[derive(Clone)]
pub struct PodSet<'a> {
    /// What a finding with no better place points at.
    pub origin: Span,
    /// On Slurm there is none.
    pub kind: Option<&'static Kind>,
    pub pod: Cow<'a, Pod>,
    /// False where another object holds the rest of the pod, so that nothing follows from what it lacks.
    pub is_whole: bool,
    /// How many pods work together, and how many of them share one TPU slice.
    pub peers: Option<Spanned<u64>>,
    pub on_one_slice: Option<Spanned<u64>>,
    pub chips: Option<Chips>,
    pub served: Option<Cow<'a, Served>>,
    /// The YAML that it was read from.
    pub written: Option<PodTemplate<'a>>,
    /// The .accel that it was made from.
    pub planned: Option<(&'a Workload, &'a Group)>,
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
    /// The most devices that a program can see in one of them.
    pub fn processes_per_chip(&self) -> u64 {
        let of_models = self.candidates.iter().map(|candidate| candidate.chip.processes_per_chip);
        of_models.max().unwrap_or(self.family.processes_per_chip)
    }
}

/// One pod template of an object.
#[derive(Clone)]
pub struct PodTemplate<'v> {
    pub object: &'v Value,
    pub kind: &'static Kind,
    /// The dotted path to the template, with positions for list items.
    pub path: String,
    /// The replicated job, task or replica spec that holds it.
    pub holder: &'v Value,
    pub template: &'v Value,
    pub spec: &'v Value,
}

impl<'v> PodTemplate<'v> {
    /// The text of its main containers. In a kind that is not known, that is whatever asks for resources.
    pub fn containers(&self) -> impl Iterator<Item = &'v Value> + use<'v> {
        let (spec, is_unknown) = (self.spec, self.kind.paths.pods.is_empty());
        let asks = move |part: &&Value| is_unknown && Self::asks_for_resources(part);
        spec.items_at("containers")
            .iter()
            .chain(spec.entries().map(|(_, entry)| &entry.value).chain([spec]).filter(asks))
    }

    /// One map of the metadata, of the object and then of the template. A bare Pod is its own template.
    pub fn metadata(&self, key: &'static str) -> impl Iterator<Item = &'v Value> + use<'v> {
        let template = Some(self.template).filter(|template| !std::ptr::eq(*template, self.object));
        [self.object].into_iter().chain(template).filter_map(move |owner| owner.get("metadata")?.get(key))
    }

    /// Whether a part of an object asks for what a node has. A claim for storage has `resources` too.
    pub fn asks_for_resources(part: &Value) -> bool {
        let sides = ["resources.limits", "resources.requests"].into_iter().filter_map(|side| part.at(side));
        sides.flat_map(Value::entries).any(|(resource, _)| resource != "storage")
    }

    pub fn text_of(&self, container: &Container) -> Option<&'v Value> {
        let mut all = self.containers().chain(self.spec.items_at("initContainers"));
        all.find(|item| item.text_at("name") == Some(&container.name.value))
    }

    /// What every real object has and this one lacks: a key, what should have it, and where that is.
    pub fn missing_parts(&self) -> Vec<(&'static str, &'static str, Span)> {
        let mut missing = Vec::new();
        // Another object may hold the rest.
        if self.kind.paths.pods.is_empty() || self.kind.usage == Usage::Part {
            return missing;
        }
        if !self.kind.paths.selector.is_empty() && lacks(self.object.get("spec").unwrap_or(self.object), "selector") {
            missing.push(("selector", self.kind.object, self.object.at("metadata.name").unwrap_or(self.spec).span));
        }
        if lacks(self.spec, "containers") {
            missing.push(("containers", "pod", self.spec.span));
        }
        for container in self.spec.items_at("containers").iter().chain(self.spec.items_at("initContainers")) {
            if lacks(container, "image") {
                missing.push(("image", "container", container.span));
            }
        }
        missing
    }

    /// Whether it is that of a pod that only directs the workers, and follows from them.
    pub fn is_driver(&self) -> bool {
        (!self.path.is_empty() && self.path == self.kind.paths.driver)
            || self.path.split('.').any(|step| step == SCHEDULER_ROLE)
    }
}

/// A key that is only misspelt is another mistake.
fn lacks(map: &Value, key: &str) -> bool {
    map.entries().all(|(own, _)| strsim::osa_distance(own, key) > 2)
}

impl PodSet<'_> {
    pub fn language(&self) -> Language {
        if self.planned.is_some() { Language::Accel } else { Language::Yaml }
    }

    /// Its YAML, if the user wrote all of that.
    pub fn yaml(&self) -> Option<&PodTemplate<'_>> {
        self.written.as_ref().filter(|_| self.planned.is_none() && self.is_whole)
    }

    /// The wording that suits the language that the user wrote.
    pub fn either<T>(&self, for_accel: T, for_yaml: T) -> T {
        if self.language() == Language::Accel { for_accel } else { for_yaml }
    }

    pub fn hardware(&self) -> Option<&Hardware> {
        self.planned.map(|(_, group)| &group.hardware)
    }

    pub fn pool(&self) -> Option<&Pool> {
        self.hardware()?.pool.as_deref()
    }

    /// The model of its chips, if only one is possible.
    pub fn chip(&self) -> Option<&Identified> {
        if let [only] = &self.chips.as_ref()?.candidates[..] { Some(only) } else { None }
    }

    /// Its machine, if only one is possible.
    pub fn machine(&self) -> Option<&Arc<Machine>> {
        let chip = &self.chip()?.chip;
        let is_selected = |machine: &&Arc<Machine>| {
            self.pod.accepted(&machine.platform.machine_label).map(|name| &name.value).eq([&machine.name])
        };
        let selected = || chip.machines.iter().find(is_selected);
        let of_slice = || chip.torus.as_ref().and(chip.gke_machine(self.asked()?.value));
        selected().or_else(|| self.hardware()?.machine.as_deref()).or_else(of_slice)
    }

    pub fn platform(&self) -> Option<Platform> {
        self.chip()?.platform
    }

    /// What each container asks for of its chips.
    pub fn chip_devices(&self) -> impl Iterator<Item = Device<'_>> + Clone {
        let resource = self.chips.as_ref().map(|chips| &chips.resource);
        self.pod.running().filter_map(move |container| container.device(resource?))
    }

    /// The devices that the user asks for beside the chips.
    pub fn other_devices(&self) -> impl Iterator<Item = Device<'_>> {
        let is_chips =
            |device: &Device<'_>| self.chips.as_ref().is_some_and(|chips| chips.resource == device.resource.value);
        self.pod.devices().filter(move |device| !is_chips(device) && self.is_users(device.resource.span))
    }

    /// The node labels that the user selects, beside those that follow from the hardware.
    pub fn own_selectors(&self) -> impl Iterator<Item = &Pair> {
        self.pod.node_selector.iter().filter(|pair| self.is_users(pair.key.span))
    }

    /// What accelc adds for the hardware has the place of `accelerator`.
    fn is_users(&self, span: Span) -> bool {
        span.is_written() && self.hardware().is_none_or(|hardware| hardware.request.all_accelerators != span)
    }

    pub fn trained(&self) -> Option<&Trained> {
        self.planned?.1.trained.as_deref()
    }

    /// The chips of one pod.
    pub fn asked(&self) -> Option<Spanned<u64>> {
        let counts = self.chip_devices().map(|device| device.count);
        let claimed =
            self.hardware().filter(|hardware| hardware.allocation == Allocation::Dra && !hardware.chip.is_cpu());
        let claimed = claimed.map(|hardware| Spanned::new(hardware.shape.chips_per_node, hardware.request.node_size()));
        counts.reduce(|sum, next| Spanned::new(sum.value + next.value, sum.span)).or(claimed)
    }

    /// Where its size is given.
    pub fn size(&self) -> Span {
        self.hardware()
            .map(|hardware| hardware.request.size())
            .or(self.asked().map(|asked| asked.span))
            .unwrap_or(self.origin)
    }
}
