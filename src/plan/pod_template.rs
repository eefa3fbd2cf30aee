//! One pod template of an object, as it is written.

use super::{Kind, SCHEDULER_ROLE};
use crate::base::text::Text;
use crate::base::value::Value;
use crate::kube::Container;
use crate::kube::names::QUEUE_LABEL;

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
        let mut containers: Vec<&Value> = self.spec.items_at("containers").iter().collect();
        if self.kind.paths.pods.is_empty() {
            let parts = self.spec.entries().map(|(_, entry)| &entry.value).chain([self.spec]);
            containers.extend(parts.filter(|part| Self::asks_for_resources(part)));
        }
        containers.into_iter()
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

    /// The queue of Kueue that it names.
    pub fn queue(&self) -> Option<&'v Text> {
        [self.object, self.template]
            .into_iter()
            .find_map(|part| part.at("metadata.labels")?.get(QUEUE_LABEL)?.as_text())
    }

    /// Whether it is that of a pod that only directs the workers, and follows from them.
    pub fn is_driver(&self) -> bool {
        (!self.path.is_empty() && self.path == self.kind.paths.driver)
            || self.path.split('.').any(|step| step == SCHEDULER_ROLE)
    }
}
