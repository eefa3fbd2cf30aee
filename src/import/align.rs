//! Gives a hand-written object accelc's names for the things that accelc makes anyway, so that they are not made twice.

use super::workload::Goal;
use crate::base::data::Data;
use crate::base::text::{Text, shown};
use crate::kube::SHARED_MEMORY;
use crate::plan::{Kind, PeerService, Usage};

/// Whether a Service is the one that accelc would make for these pods.
///
/// A server's own Service is kept as it is, among the `objects`: others depend on its name and its ports.
pub fn is_service_of(service: &Data, kind: &Kind, template: &Data) -> bool {
    let selector = service.at("spec.selector").entries();
    let labels = template.at("metadata.labels");
    let selects = !selector.is_empty()
        && selector.iter().all(|(key, value)| labels.get(key) == value || key.starts_with("leaderworkerset."));
    match kind.usage {
        Usage::Service => {
            selects && super::normalize::is_ours(service) && service.at("spec.clusterIP").text() != Some("None")
        }
        _ => {
            let subdomain = template.at("spec.subdomain");
            kind.rendezvous.service == PeerService::Accelc
                && !subdomain.is_empty()
                && subdomain == service.at("metadata.name")
        }
    }
}

/// Rewrites the pod template at `path`. Gives each change that the user must know of, with what to do about it.
pub fn rewrite(
    target: &mut Goal,
    path: &str,
    kind: &Kind,
    with_chips: Option<&Text>,
    name: &str,
    is_spread: bool,
) -> Vec<(String, &'static str)> {
    let mut changes = Vec::new();
    let Goal { object, service, runtime, .. } = target;

    if object.at("metadata.name").text() != Some(name) {
        changes.push((
            format!("this is imported under the name {}", shown(name)),
            "a workload's name is a DNS label; --run makes a new one for each run",
        ));
        if let Some(metadata) = object.at_mut("metadata") {
            metadata.remove("generateName");
            metadata.remove("name");
        }
    }
    let Some(spec) = runtime.as_mut().unwrap_or(object).at_mut(path).and_then(|template| template.at_mut("spec"))
    else {
        return changes;
    };
    if let Some(Data::List(containers)) = spec.at_mut("containers") {
        let main = containers.iter().position(|container| container.get("name").scalar().as_ref() == with_chips);
        if let Some(main) = main {
            containers[..=main].rotate_right(1);
        }
    }
    if !spec.get("volumes").items().iter().any(|volume| volume.get("name").text() == Some("shm")) {
        rename_shared_memory(spec);
    }

    let needs_service = kind.rendezvous.service == PeerService::Accelc;
    if kind.rendezvous.port.is_some() {
        spec.remove("restartPolicy");
    }
    if needs_service && is_spread {
        if let Some(old) = spec.remove("subdomain").scalar().filter(|old| old != name) {
            changes.push((
                format!("the subdomain {} becomes `{name}`", shown(&old)),
                "use $(ACCEL_COORDINATOR) wherever the first pod's host name is written out",
            ));
        }
        *service = None;
    }
    changes
}

fn rename_shared_memory(spec: &mut Data) {
    let mounts = spec.at("containers.0.volumeMounts").items();
    let Some(old) = mounts
        .iter()
        .find(|mount| mount.get("mountPath").text() == Some(SHARED_MEMORY))
        .map(|mount| mount.get("name").clone())
    else {
        return;
    };
    let rename = |list: Option<&mut Data>| {
        let Some(Data::List(items)) = list else { return };
        for item in items.iter_mut().filter(|item| *item.get("name") == old) {
            item.set("name", "shm");
        }
    };
    rename(spec.at_mut("volumes"));
    for list in ["containers", "initContainers"] {
        for index in 0..spec.get(list).items().len() {
            rename(spec.at_mut(&format!("{list}.{index}.volumeMounts")));
        }
    }
}
