//! The objects that one block must build to, and the pods in them.

use super::Original;
use super::hardware::Found;
use super::pod::Parts;
use super::source::Printed;
use crate::base::data::Data;
use crate::engines::syshax;
use crate::kube::names;
use crate::plan::{Kind, PeerService, Usage};

#[derive(Clone)]
pub struct Goal {
    pub object: Data,
    pub service: Option<Data>,
    /// A TrainJob's pods are in its runtime.
    pub runtime: Option<Data>,
    /// accelc wrote them, with its additions.
    pub has_additions: bool,
}

impl Goal {
    pub fn holder(&self) -> &Data {
        self.runtime.as_ref().unwrap_or(&self.object)
    }

    pub fn of_built(objects: &[Data], kind: &Kind) -> Self {
        let of_kind = |kind: &str| objects.iter().find(|object| object.get("kind").text() == Some(kind)).cloned();
        Self {
            object: objects.last().cloned().unwrap_or_default(),
            service: of_kind(names::SERVICE),
            runtime: kind.holder.as_ref().and_then(|holder| of_kind(holder.kind.object)),
            has_additions: true,
        }
    }
}

/// Whether a Service is the one that accelc would make for these pods.
pub fn is_service_of(service: &Original<'_>, kind: &Kind, template: &Data) -> bool {
    let selector = service.data.at("spec.selector").entries();
    let labels = template.at("metadata.labels");
    let selects = !selector.is_empty()
        && selector.iter().all(|(key, value)| labels.get(key) == value || key.starts_with("leaderworkerset."));
    let is_it = match kind.usage {
        Usage::Service => selects && service.data.at("spec.clusterIP").text() != Some("None"),
        _ => {
            kind.rendezvous.service == PeerService::Accelc
                && template.at("spec.subdomain").text() == Some(service.name())
        }
    };
    is_it && service.kind() == names::SERVICE && super::normalize::is_ours(&service.data)
}

/// A pod template that becomes the workload's own fields, or a role.
pub struct Template {
    pub path: String,
    /// Where it is in what is built, which may have other templates than the original.
    pub built_path: String,
    pub found: Found,
    /// Its position among the block's inner blocks, if it is a role.
    pub role: Option<usize>,
}

impl Template {
    pub fn block<'b>(&self, workload: &'b mut Printed) -> &'b mut Printed {
        match self.role {
            Some(index) => &mut workload.blocks[index],
            None => workload,
        }
    }

    /// Its main container is the one with the chips.
    pub fn parts<'d>(&self, holder: &'d Data) -> Parts<'d> {
        let spec = holder.at(&self.path).get("spec");
        let has_chips = |container: &&Data| container.get("name").scalar() == self.found.container;
        let main = spec.get("containers").items().iter().find(has_chips).unwrap_or(spec.at("containers.0"));
        Parts { spec, main: offloading_server(spec).unwrap_or(main) }
    }

    pub fn built_parts<'d>(&self, holder: &'d Data) -> Parts<'d> {
        let spec = holder.at(&self.built_path).get("spec");
        Parts { spec, main: offloading_server(spec).unwrap_or(spec.at("containers.0")) }
    }
}

fn offloading_server(spec: &Data) -> Option<&Data> {
    spec.get("initContainers").items().iter().find(|helper| helper.get("name").text() == Some(syshax::ACCELERATOR_SIDE))
}
