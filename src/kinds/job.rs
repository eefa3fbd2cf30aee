//! Kubernetes' own Job: indexed, with a headless Service, when it has several pods.

use crate::base::data::{Data, map};
use crate::base::text::{Text, text};
use crate::kube::names::{KAI_GANG_ANNOTATION, KAI_SCHEDULER, VOLCANO_GANG_ANNOTATION, VOLCANO_SCHEDULER};
use crate::kube::{Marks, Pod};
use crate::plan::{Abilities, Kind, Paths, PeerService, Rendezvous, Retries, Size, WorkloadObject};

pub static KIND: Kind = Kind {
    name: "Job",
    api_version: "batch/v1",
    object: "Job",
    template: "kinds/job",
    inner_template: Some(SPEC_TEMPLATE),
    can: CAN,
    rendezvous: Rendezvous { service: PeerService::Accelc, describes_itself: true, ..Rendezvous::PLAIN },
    paths: Paths {
        size: Size::InObject("spec.parallelism"),
        indexed: Some(("spec.completionMode", "Indexed")),
        retries: Some(("spec.backoffLimit", 0)),
        deadline: "spec.activeDeadlineSeconds",
        keep: "spec.ttlSecondsAfterFinished",
        independent: "spec.backoffLimitPerIndex",
        ..Paths::PLAIN
    },
    runs_as_jobs: true,
    confine: |pod, name, label| confine(pod, map! { NAME_LABEL => name }, label),
    marks,
    normalize,
    ..Kind::PLAIN
};

pub const SPEC_TEMPLATE: &str = "kinds/job-spec";
pub const CAN: Abilities =
    Abilities { span_tpu_hosts: true, have_arrays: true, resume: true, retry: Retries::OnePod, ..Abilities::PLAIN };
const NAME_LABEL: &str = "batch.kubernetes.io/job-name";

/// The pods follow the first of them, and shun the pods of every other Job and LeaderWorkerSet, in any namespace.
pub fn confine(pod: &mut Pod, own_labels: Data, label: &'static str) {
    let own = map! { "matchLabels" => own_labels };
    pod.together.push(map! { "topologyKey" => Text::new_static(label), "labelSelector" => own });
    pod.alone_in = Some(label);
}

/// Neither KAI nor Volcano places the pods of a Job together unless it tells them how many there are.
pub fn marks(object: WorkloadObject<'_>) -> Marks {
    let key = match object.lead.pod.settings.scheduler.as_deref() {
        Some(KAI_SCHEDULER) if object.pods() > 1 => KAI_GANG_ANNOTATION,
        Some(VOLCANO_SCHEDULER) if object.pods() > 1 => VOLCANO_GANG_ANNOTATION,
        _ => return Marks::default(),
    };
    Marks { annotations: vec![(key.into(), text!("{}", object.pods()))], ..Marks::default() }
}

fn normalize(object: &mut Data, is_stored: bool) {
    let Some(spec) = object.at_mut("spec") else { return };
    if is_stored && *spec.get("manualSelector") != Data::Bool(true) {
        spec.remove("selector");
    }
}
