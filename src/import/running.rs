//! From an object's own fields back to those that say how a workload runs.

use super::goal::Goal;
use super::hardware::Found;
use super::source::Printed;
use crate::base::choice::Named;
use crate::base::data::Data;
use crate::kinds;
use crate::kube::names::{KAI_QUEUE_LABEL, KAI_SCHEDULER, QUEUE_LABEL};
use crate::plan::fields::Closeness;
use crate::plan::{Kind, Paths, Retries, Usage};
use crate::resolve;

/// `spec` is the first pod's. `is_composite` says that the workload has roles or slices.
pub fn describe(block: &mut Printed, target: &Goal, kind: &Kind, spec: &Data, nodes: u64, is_composite: bool) {
    let object = &target.object;
    let holder = target.holder();
    let paths = &kind.holder.as_ref().map_or(kind, |holder| holder.kind).paths;
    let at = |path: &str| if path.is_empty() { &Data::Null } else { holder.at(path) };
    block.set("namespace", object.at("metadata.namespace").clone());
    let of_volcano = at(paths.queue).text().filter(|queue| Some(*queue) != paths.default_queue);
    let label = if spec.get("schedulerName").text() == Some(KAI_SCHEDULER) { KAI_QUEUE_LABEL } else { QUEUE_LABEL };
    block.set("queue", if kind.uses_volcano { of_volcano } else { object.at("metadata.labels").get(label).text() });
    if kind.usage == Usage::Service {
        return serving(block, target, spec);
    }
    // Where an operator counts otherwise than `retries`, only accelc's own number is sure to mean the same.
    let means_retries = |&(_, spare): &(&str, u64)| {
        (spare == 0 || target.has_additions) && (kind.can.retry != Retries::OnePod || nodes == 1)
    };
    let stated = paths.retries.filter(means_retries).and_then(|(path, spare)| at(path).count()?.checked_sub(spare));
    let stated = if paths.independent.is_empty() { stated } else { repetition(block, target, paths).or(stated) };
    let retries = stated.unwrap_or(0);
    let resumes = target.has_additions && kind.can.resume && holder.to_json().contains("\"DisruptionTarget\"");
    block.set("resume", resumes.then_some(true));
    block.set(
        "kind",
        (!kind.is(kinds::for_job(&kinds::Wishes {
            is_composite,
            restarts_together: nodes > 1 && (retries > 0 || resumes),
            has_schedule: kind.can.keep_schedule,
            ..Default::default()
        })))
        .then_some(kind.name),
    );
    block.set("retries", stated.filter(|&retries| retries > 0 || !target.has_additions));
    // With retries, a Job's own deadline covers all attempts, which `timeout` does not mean.
    let is_of_attempt =
        !at(paths.deadline).is_empty() && (kind.can.retry == Retries::WholeJob || retries == 0) && !block.has("array");
    block.set_seconds("timeout", if is_of_attempt { at(paths.deadline) } else { spec.get("activeDeadlineSeconds") });
    block.set_seconds("keep", at(paths.keep));
}

/// Sets the fields of a schedule and of an array. Gives the retries of each run of the latter.
fn repetition(block: &mut Printed, target: &Goal, paths: &Paths) -> Option<u64> {
    let object = &target.object;
    block.set("schedule", object.at("spec.schedule").clone());
    block.set("time_zone", object.at("spec.timeZone").clone());
    let job = object.at(paths.independent.rsplit_once('.')?.0);
    let per_run = object.at(paths.independent).count()?;
    let runs = job.get("completions").count()?;
    let at_once = job.get("parallelism").count().unwrap_or(1);
    if target.object.at(paths.pods[0]).at("spec.subdomain").is_empty() {
        block.set("array", runs);
        block.set("array_limit", (at_once < runs).then_some(at_once));
    }
    block.has("array").then_some(per_run)
}

fn serving(block: &mut Printed, target: &Goal, spec: &Data) {
    let main = spec.at("containers.0");
    let replicas = target.object.at("spec.replicas");
    block.set(
        "replicas",
        if replicas.is_empty() {
            "auto".into()
        } else {
            Data::from(replicas.count().filter(|&replicas| replicas != 1))
        },
    );
    if !target.has_additions {
        return block.set("expose", "none");
    }
    let strategy = target.object.at("spec.strategy.rollingUpdate");
    let of_groups = target.object.at("spec.rolloutStrategy.rollingUpdateConfiguration");
    block.set("surge", [strategy, of_groups].iter().any(|way| way.get("maxSurge").count() == Some(1)).then_some(true));
    let grace = spec.get("terminationGracePeriodSeconds").count().filter(|_| !main.at("lifecycle.preStop").is_empty());
    block.set_seconds("drain", &grace.and_then(|grace| grace.checked_sub(resolve::SECONDS_AROUND_A_DRAIN)).into());
    let ports = main.get("ports").items();
    let port = ports.iter().find(|port| port.get("name").text() == Some("http")).or(ports.first());
    let port = port.and_then(|port| port.get("containerPort").count());
    block.set("port", port.filter(|&port| port != 8_000));
    let outside = target.service.as_ref().and_then(|service| service.at("spec.ports.0.port").count());
    block.set("service_port", outside.filter(|_| outside != port));
    let probe = main.get("startupProbe");
    let health = probe.at("httpGet.path").text().or((!probe.get("tcpSocket").is_empty()).then_some("tcp"));
    block.set("health", health.filter(|health| *health != "/health" || super::engine::server(spec).is_none()));
    block.set(
        "expose",
        target
            .service
            .as_ref()
            .map_or(Some("none"), |service| service.at("spec.type").text().filter(|kind| *kind != "ClusterIP")),
    );
}

/// The fields of a pod that change what accelc adds to it.
pub fn of_pod(block: &mut Printed, template: &Data) {
    let spec = template.get("spec");
    let annotations = template.at("metadata.annotations");
    if *spec.at("securityContext.runAsNonRoot") == Data::Bool(true)
        && !spec.at("securityContext.seccompProfile").is_empty()
    {
        block.set("security", "restricted");
        block.set("run_as", spec.at("securityContext.runAsUser").count().filter(|&user| user != 1_000));
    }
    let is_asked = |how: &&str| !annotations.get(&format!("kueue.x-k8s.io/podset-{how}-topology")).is_empty();
    block.set("colocate", Closeness::names().into_iter().find(is_asked));
}

/// The framework, where it is not the one that the chip and the kind imply.
pub fn framework(target: &Goal, kind: &Kind, main: &Data, found: &Found) -> Option<&'static str> {
    let has = |name: &str| main.get("env").items().iter().any(|variable| variable.get("name").text() == Some(name));
    let launches = kind
        .holder
        .as_ref()
        .is_some_and(|holder| *target.holder().at(holder.kind.paths.launches_pytorch) != Data::Null);
    let framework = match target.object.at("metadata.labels").get(kind.paths.framework_label).text() {
        Some(label) => return (label == "mindspore").then_some("mindspore"),
        None if !target.has_additions || !kind.can.frameworks.is_empty() => return None,
        None if has("PET_NNODES") || launches => "pytorch",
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
