//! From an object's own fields back to those that say how a workload runs.

use super::hardware::Found;
use super::source::Block;
use super::workload::Target;
use crate::base::data::Data;
use crate::base::text::Text;
use crate::kube::names::QUEUE_LABEL;
use crate::resolve::kinds::KindSpec;

/// `spec` is the first pod's. With `implies_job_set`, roles or slices already choose the kind.
pub fn describe(block: &mut Block, target: &Target, kind: &KindSpec, spec: &Data, nodes: u64, implies_job_set: bool) {
    let (object, holder) = (&target.object, target.holder());
    let first = |paths: &[&str]| {
        paths.iter().map(|path| holder.at(path)).find(|value| !value.is_empty()).unwrap_or(&Data::Null)
    };
    block.set("namespace", object.at("metadata.namespace").clone());
    let of_volcano = first(&["spec.queue", "spec.runPolicy.schedulingPolicy.queue"])
        .text()
        .filter(|queue| kind.name != "AscendJob" || *queue != "default");
    block.set(
        "queue",
        if kind.uses_volcano { of_volcano } else { object.at("metadata.labels").get(QUEUE_LABEL).text() },
    );
    if block.keyword == "service" {
        return serving(block, target, spec);
    }
    let counted = |paths: &[&str], spare: u64| first(paths).count().map_or(0, |count| count.saturating_sub(spare));
    let retries = match kind.name {
        "Job" if nodes == 1 => counted(&["spec.backoffLimit"], 0),
        "JobSet" | "TrainJob" => {
            counted(&["spec.failurePolicy.maxRestarts", "spec.template.spec.failurePolicy.maxRestarts"], 0)
        }
        "VolcanoJob" | "PyTorchJob" if target.exact => counted(&["spec.maxRetry", "spec.runPolicy.backoffLimit"], 1),
        _ => 0,
    };
    let is_default = kind.name == "Job" || (kind.name == "JobSet" && (implies_job_set || (nodes > 1 && retries > 0)));
    block.set("kind", (!is_default).then_some(kind.name));
    block.set("retries", Some(retries).filter(|&retries| retries > 0));
    let of_object = first(&[
        "spec.activeDeadlineSeconds",
        "spec.runPolicy.activeDeadlineSeconds",
        "spec.replicatedJobs.0.template.spec.activeDeadlineSeconds",
        "spec.template.spec.replicatedJobs.0.template.spec.activeDeadlineSeconds",
    ]);
    // With retries, a Job's own deadline covers all attempts, which `timeout` does not mean.
    let is_of_attempt = !of_object.is_empty() && (kind.name != "Job" || retries == 0);
    block.set_seconds("timeout", if is_of_attempt { of_object } else { spec.get("activeDeadlineSeconds") });
    block.set_seconds("keep", first(&["spec.ttlSecondsAfterFinished", "spec.runPolicy.ttlSecondsAfterFinished"]));
}

fn serving(block: &mut Block, target: &Target, spec: &Data) {
    let (main, replicas) = (spec.at("containers.0"), target.object.at("spec.replicas"));
    block.set(
        "replicas",
        if replicas.is_empty() && target.exact {
            "auto".into()
        } else {
            Data::from(replicas.count().filter(|&replicas| replicas != 1))
        },
    );
    let port = main.get("ports").items().iter().find(|port| port.get("name").text() == Some("http"));
    block.set("port", port.and_then(|port| port.get("containerPort").count()).filter(|&port| port != 8_000));
    let probe = main.get("startupProbe");
    let health = probe.at("httpGet.path").text().or((!probe.get("tcpSocket").is_empty()).then_some("tcp"));
    block.set(
        "health",
        health.filter(|health| target.exact && (*health != "/health" || super::engine::server(spec).is_none())),
    );
    block.set(
        "expose",
        target
            .service
            .as_ref()
            .map_or(Some("none"), |service| service.at("spec.type").text().filter(|kind| *kind != "ClusterIP")),
    );
}

/// The framework, where it is not the one that the chip and the kind imply.
pub fn framework(target: &Target, kind: &KindSpec, main: &Data, found: &Found) -> Option<&'static str> {
    let has = |name: &str| main.get("env").items().iter().any(|variable| variable.get("name").text() == Some(name));
    let framework = match target.object.at("metadata.labels.framework").text().filter(|_| kind.only_for_ascend) {
        Some(label) => return (label == "mindspore").then_some("mindspore"),
        None if !target.exact || !kind.frameworks.is_empty() => return None,
        None if has("PET_NNODES") || *target.holder().at("spec.mlPolicy.torch") != Data::Null => "pytorch",
        None if has("MS_SCHED_HOST") => "mindspore",
        None if has("JAX_COORDINATOR_ADDRESS") || found.is_tpu => "jax",
        None => "none",
    };
    let usual = if found.is_tpu {
        "jax"
    } else if found.resource.is_none() {
        "none"
    } else {
        "pytorch"
    };
    (framework != usual).then_some(framework)
}

/// Labels and annotations that the object and its pods both have. The others are left to the patch.
pub fn metadata(block: &mut Block, target: &Target, baseline: Option<&Target>, pod_path: &str) {
    let of_pod = target.holder().at(pod_path).get("metadata");
    for field in ["labels", "annotations"] {
        let built = baseline.map_or(&Data::Null, |baseline| baseline.object.get("metadata").get(field));
        let is_shared =
            |key: &str, value: &Data| !target.exact || of_pod.is_empty() || of_pod.get(field).get(key) == value;
        let is_own =
            |(key, value): &&(Text, Data)| built.get(key) != value && key != QUEUE_LABEL && is_shared(key, value);
        block.set(
            field,
            Data::Map(target.object.get("metadata").get(field).entries().iter().filter(is_own).cloned().collect()),
        );
    }
}
