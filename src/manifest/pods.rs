//! Finds the pods in an object of any kind that accelc emits, and what chips they ask for.

use std::sync::Arc;

use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::base::units::parse_size;
use crate::base::value::{Entry, Value};
use crate::catalog::{Chip, Identified, identify};
use crate::resolve::kinds::{self, KindSpec};

pub fn kind_of(object: &Value) -> Option<&'static KindSpec> {
    let text = |key: &str| object.get(key).and_then(Value::as_text);
    let group = |version: &str| version.rsplit_once('/').map(|(group, _)| Text::new(group));
    let (kind, version) = (text("kind")?, text("apiVersion")?);
    kinds::ALL.into_iter().find(|known| known.object == kind && group(known.api_version) == group(version))
}

/// One pod template of an object.
pub struct PodGroup<'v> {
    pub object: &'v Value,
    pub kind: &'static KindSpec,
    /// The dotted path to the template, with positions for list items.
    pub path: String,
    /// The replicated job, task or replica spec that holds it.
    pub holder: &'v Value,
    pub template: &'v Value,
    pub spec: &'v Value,
}

/// What one container asks for of one resource.
pub struct Device<'v> {
    pub container: &'v Value,
    pub resource: &'v Text,
    pub entry: &'v Entry,
    pub count: u64,
}

impl<'v> PodGroup<'v> {
    pub fn all(object: &'v Value) -> Vec<Self> {
        let Some(kind) = kind_of(object) else { return Vec::new() };
        let mut groups = Vec::new();
        for pattern in kind.pod_paths {
            let (before, after) =
                pattern.split_once(".*.").map_or((*pattern, None), |(before, after)| (before, Some(after)));
            let holders: Vec<(String, &Value, &str)> = match (object.at(before), after) {
                (Some(all), Some(after)) => {
                    let items = all.items().iter().enumerate().map(|(index, item)| (index.to_string(), item));
                    items
                        .chain(all.entries().map(|(key, entry)| (key.to_string(), &entry.value)))
                        .map(|(step, holder)| (format!("{before}.{step}.{after}"), holder, after))
                        .collect()
                }
                _ => vec![(before.into(), object, before)],
            };
            groups.extend(holders.into_iter().filter_map(|(path, holder, inside)| {
                let template = holder.at(inside)?;
                Some(Self { object, kind, path, holder, template, spec: template.get("spec")? })
            }));
        }
        groups
    }

    /// How many pods work together, and where that is said. It is unknown if a placeholder stands there.
    pub fn peers(&self) -> Option<Spanned<u64>> {
        let count = |holder: &Value, path: &str| match holder.at(path) {
            Some(given) => given.scalar_text()?.parse::<u32>().ok().map(|count| given.spanned(u64::from(count))),
            None => Some(self.object.at("metadata.name").unwrap_or(self.spec).spanned(1)),
        };
        match self.kind.name {
            "Job" => count(self.object, "spec.parallelism"),
            "JobSet" => count(self.holder, "template.spec.parallelism"),
            "VolcanoJob" => count(self.holder, "replicas"),
            "LeaderWorkerSet" => count(self.object, "spec.leaderWorkerTemplate.size"),
            "TrainingRuntime" => count(self.object, "spec.mlPolicy.numNodes"),
            "Pod" | "Deployment" => count(self.object, "peers"),
            _ => {
                let specs = self.object.at(self.kind.pod_paths[0].split(".*").next()?)?;
                let mut counts = specs
                    .entries()
                    .filter(|(role, _)| *role != "Scheduler")
                    .map(|(_, role)| count(&role.value, "replicas"));
                counts.try_fold(self.spec.spanned(0), |sum, next| {
                    next.map(|next| Spanned::new(sum.value + next.value, next.span))
                })
            }
        }
    }

    pub fn containers(&self) -> impl Iterator<Item = &'v Value> + use<'v> {
        let spec = self.spec;
        ["containers", "initContainers"].into_iter().filter_map(move |key| spec.get(key)).flat_map(Value::items)
    }

    /// The device resources that its running containers ask for.
    pub fn devices(&self) -> Vec<Device<'v>> {
        let runs = |container: &&Value| {
            container.get("restartPolicy").is_some()
                || self
                    .spec
                    .get("containers")
                    .is_some_and(|all| all.items().as_ptr_range().contains(&std::ptr::from_ref(*container)))
        };
        self.containers().filter(runs).flat_map(|container| devices_of(container, container.get("resources"))).collect()
    }

    /// The values that the pod accepts for a node label, from its selector and its required affinity.
    pub fn selected(&self, key: &str) -> Vec<&'v Value> {
        let terms =
            self.spec.at("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms");
        let rules = terms
            .into_iter()
            .flat_map(Value::items)
            .filter_map(|term| term.get("matchExpressions"))
            .flat_map(Value::items);
        let says = |rule: &Value, field: &str, text: &str| {
            rule.get(field).and_then(Value::as_text).is_some_and(|given| given == text)
        };
        let values = rules
            .filter(|rule| says(rule, "key", key) && says(rule, "operator", "In"))
            .filter_map(|rule| rule.get("values"))
            .flat_map(Value::items);
        self.spec.get("nodeSelector").and_then(|selector| selector.get(key)).into_iter().chain(values).collect()
    }

    pub fn identify(&self, chips: &[Arc<Chip>], resource: &str) -> Vec<Identified> {
        identify(chips, resource, &|key| self.selected(key).into_iter().filter_map(Value::scalar_text).collect())
    }
}

pub fn devices_of<'v>(container: &'v Value, resources: Option<&'v Value>) -> Vec<Device<'v>> {
    let [limits, requests] = ["limits", "requests"].map(|side| resources.and_then(|resources| resources.get(side)));
    let only_requested = requests
        .into_iter()
        .flat_map(Value::entries)
        .filter(|(name, _)| limits.and_then(|limits| limits.get(name)).is_none());
    let all = limits.into_iter().flat_map(Value::entries).chain(only_requested).filter(|(name, _)| name.contains('/'));
    let device = |(resource, entry): (&'v Text, &'v Entry)| {
        Some(Device {
            container,
            resource,
            entry,
            count: parse_size(&entry.value.scalar_text()?)?.min(u32::MAX.into()),
        })
    };
    all.filter_map(device).filter(|device| device.count > 0).collect()
}
