//! Kubernetes' own Job: indexed, with a headless Service, when it has several pods.

use crate::base::data::Data;
use crate::plan::{Abilities, Kind, Paths, PeerService, Rendezvous, Retries, Size};

pub static KIND: Kind = Kind {
    name: "Job",
    api_version: "batch/v1",
    object: "Job",
    template: "kinds/job",
    can: Abilities { span_tpu_hosts: true, retry: Retries::OnePod, ..Abilities::PLAIN },
    rendezvous: Rendezvous { service: PeerService::Accelc, describes_itself: true, ..Rendezvous::PLAIN },
    paths: Paths {
        size: Size::InObject("spec.parallelism"),
        indexed: Some(("spec.completionMode", "Indexed")),
        retries: Some(("spec.backoffLimit", 0)),
        deadline: "spec.activeDeadlineSeconds",
        keep: "spec.ttlSecondsAfterFinished",
        ..Paths::PLAIN
    },
    normalize,
    ..Kind::PLAIN
};

fn normalize(object: &mut Data, is_stored: bool) {
    let Some(spec) = object.at_mut("spec") else { return };
    if is_stored && *spec.get("manualSelector") != Data::Bool(true) {
        spec.remove("selector");
    }
    // Kubernetes retries six times unless it is told otherwise; accelc, never.
    if spec.get("backoffLimit").is_empty() {
        spec.set("backoffLimit", 6);
    }
}
