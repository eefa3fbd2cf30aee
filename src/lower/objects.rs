//! The objects of a workload on Kubernetes: its own, and the ConfigMaps and Service that go with it.

use super::pod::{self, Pod};
use super::{Fragment, Object, launcher, vllm};
use crate::base::choice::Named;
use crate::base::data::{Data, map, upsert};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{Text, text};
use crate::kube::names::{QUEUE_LABEL, RING_LABEL, SERVICE_LABEL};
use crate::plan::{Framework, Pairs, Serving, Workload};
use crate::resolve::kinds::{self, Retries};

/// Keeps the pods of one TPU slice in one node pool, and other slices out of it.
const EXCLUSIVE_KEY: &str = "cloud.google.com/gke-nodepool";

/// The deadline that goes on the object. Where that would span several attempts, or there is none, it goes on the pods.
pub fn deadline(workload: &Workload) -> Option<u64> {
    let kind = workload.kind;
    workload.timeout.filter(|_| kind.has_deadline && (workload.retries == 0 || kind.retries == Retries::WholeJob))
}

/// The objects that an operator makes for a workload under names that another workload could also take.
pub fn reserved_names(workload: &Workload) -> Vec<(&'static str, Text)> {
    let name = &workload.object_name;
    match workload.kind.name {
        "JobSet" => workload
            .groups
            .iter()
            .map(|group| ("Job", text!("{name}-{}-0", workload.member(group).replicated_job())))
            .chain([("Service", name.clone())])
            .collect(),
        "TrainJob" | "VolcanoJob" | "LeaderWorkerSet" => vec![("Service", name.clone())],
        _ => Vec::new(),
    }
}

pub fn of_workload(workload: &Workload, found: &mut Vec<Diagnostic>) -> Vec<Object> {
    let (name, first) = (&workload.object_name, &workload.groups[0]);
    let mut objects: Vec<Object> = Vec::with_capacity(2);
    let mut pods = Vec::with_capacity(workload.groups.len());
    for group in &workload.groups {
        let (pod, bundle) = Pod::new(workload, group, found);
        pods.push(pod);
        // Roles with the same files share one ConfigMap.
        if let Some(bundle) = bundle.filter(|bundle| objects.iter().all(|object| object.identity.1 != bundle.name)) {
            let data = Data::Map(bundle.files.into_iter().map(|(_, key, content)| (key, content.into())).collect());
            objects.push(companion(
                workload,
                "ConfigMap",
                "config-map",
                &bundle.name,
                Vec::new(),
                map! { "immutable" => true, "data" => data },
            ));
        }
    }
    if launcher::has_filled_rank_table(workload, first) {
        let (ring, data) =
            (pod::ascend_marks(workload, first).0, map! { "hccl.json" => "{\"status\": \"initializing\"}" });
        objects.push(companion(
            workload,
            "ConfigMap",
            "config-map",
            &pod::rank_table_name(workload),
            ring,
            map! { "data" => data },
        ));
    }
    if workload.has_service() {
        let (name, fields) = match &workload.serving {
            Some(serving) => service(workload, serving),
            None => (name.clone(), map! { "selector" => map! { "job-name" => name } }),
        };
        objects.push(companion(workload, "Service", "service", &name, Vec::new(), fields));
        objects.last_mut().into_iter().for_each(|service| service.fragment.patch = workload.service_patch.clone());
    }
    let mut own = own_object(workload, pods);
    if workload.kind.name == "TrainJob" {
        let mut runtime = companion(
            workload,
            "TrainingRuntime",
            kinds::TRAINING_RUNTIME.template,
            name,
            Vec::new(),
            own.fields.clone(),
        );
        runtime.fragment.parts = std::mem::take(&mut own.parts);
        objects.push(runtime);
    }
    objects.push(Object { identity: (workload.kind.name, name.clone()), fragment: own });
    objects
}

fn metadata(workload: &Workload, name: &Text, more_labels: Pairs, mut annotations: Pairs) -> Data {
    let mut labels = pod::labels(workload, &workload.labels);
    more_labels.into_iter().for_each(|(key, value)| upsert(&mut labels, key, value));
    pod::apply(&mut annotations, &workload.annotations);
    map! { "name" => name, "namespace" => workload.namespace.clone(), "labels" => Data::from_pairs(&labels), "annotations" => Data::from_pairs(&annotations) }
}

fn companion(
    workload: &Workload,
    kind: &'static str,
    template: &'static str,
    name: &Text,
    labels: Pairs,
    mut fields: Data,
) -> Object {
    fields.set("metadata", metadata(workload, name, labels, Vec::new()));
    Object { identity: (kind, name.clone()), fragment: Fragment::new(template, fields) }
}

fn service(workload: &Workload, serving: &Serving) -> (Text, Data) {
    let (name, main) = (&workload.object_name, &workload.groups[0].main);
    let has_leader = workload.kind.is(&kinds::LEADER_WORKER_SET);
    let selector =
        map! { SERVICE_LABEL => name, "leaderworkerset.sigs.k8s.io/worker-index" => has_leader.then_some("0") };
    // With cpu_offload, further ports belong to the vLLM, which only the conductor may reach.
    let others = main
        .ports
        .iter()
        .filter(|&&port| port != serving.port && workload.engine().is_none_or(|engine| engine.offload.is_none()));
    let ports = std::iter::once((text!("http"), serving.port)).chain(others.map(|port| (text!("port-{port}"), *port)));
    let ports = ports.map(|(name, port)| map! { "name" => name, "port" => port }).collect::<Data>();
    // The set's own name is taken by the headless Service that its operator makes.
    (
        if has_leader { text!("{name}-leader") } else { name.clone() },
        map! { "type" => serving.expose.clone(), "selector" => selector, "ports" => ports },
    )
}

/// The workload's own object. Every kind's template is given the same fields, and uses those that it has a place for.
fn own_object(workload: &Workload, mut pods: Vec<Pod<'_>>) -> Fragment {
    let (kind, first) = (workload.kind, &workload.groups[0]);
    let shape = first.hardware.shape;
    let mut on_ascend = workload.groups.iter().map(|group| pod::ascend_marks(workload, group));
    let (mut labels, mut annotations) = on_ascend.find(|(labels, _)| !labels.is_empty()).unwrap_or_default();
    labels.extend(kind.only_for_ascend.then(|| ("framework".into(), first.framework.name().into())));
    labels
        .extend(workload.queue.iter().filter(|_| !kind.uses_volcano).map(|queue| (QUEUE_LABEL.into(), queue.clone())));
    labels.retain(|(key, _)| key != RING_LABEL || kind.uses_volcano || workload.groups.len() == 1);
    let spans_hosts =
        |group: &crate::plan::Group| group.hardware.shape.topology.is_some() && group.hardware.shape.nodes > 1;
    let exclusive = match kind.name {
        "JobSet" if !workload.has_roles() => Some("alpha.jobset.sigs.k8s.io/exclusive-topology"),
        "LeaderWorkerSet" => Some("leaderworkerset.sigs.k8s.io/exclusive-topology"),
        _ => None,
    };
    annotations.extend(exclusive.filter(|_| spans_hosts(first)).map(|key| (key.into(), EXCLUSIVE_KEY.into())));
    if kind.name == "Pod" {
        labels.splice(0..0, pods[0].labels.iter().cloned());
        annotations.clone_from(&pods[0].annotations);
    }

    let mut parts = Vec::with_capacity(2);
    if let Some(serving) = &workload.serving {
        let worker = vllm::serve(&mut pods[0], workload, serving);
        parts.push(("workers", worker.into_iter().map(Pod::into_template).collect()));
    }
    let has_scheduler =
        kind.has_scheduler_pod && first.framework == Framework::MindSpore && shape.all_chips().max(shape.nodes) > 1;
    parts.extend(has_scheduler.then(|| ("schedulers", vec![pods[0].as_scheduler().into_template()])));
    parts.push((
        "pods",
        pods.into_iter().map(if kind.name == "Pod" { Pod::into_spec } else { Pod::into_template }).collect(),
    ));

    let describe = |group: &crate::plan::Group| {
        let (member, shape) = (workload.member(group), group.hardware.shape);
        let exclusive = (exclusive.is_none() && spans_hosts(group)).then_some(EXCLUSIVE_KEY);
        map! { "replicated_job" => member.replicated_job(), "task" => member.task(), "nodes" => shape.nodes, "slices" => shape.slices, "exclusive" => exclusive }
    };
    let fields = map! {
        "metadata" => metadata(workload, &workload.object_name, labels, annotations),
        "name" => &workload.object_name,
        "nodes" => shape.nodes,
        "retries" => workload.retries,
        "deadline" => deadline(workload),
        "keep" => workload.keep,
        "all_pods" => workload.groups.iter().map(|group| group.hardware.shape.pods()).sum::<u64>() + u64::from(has_scheduler),
        "processes" => first.hardware.processes_per_node(),
        "framework" => first.framework.name(),
        "queue" => workload.queue.clone(),
        "priority" => first.pod.priority.clone(),
        "scheduler" => first.pod.scheduler.clone(),
        "replicas" => workload.serving.as_ref().and_then(|serving| serving.replicas),
        "has_roles" => workload.has_roles().then_some(true),
        "groups" => workload.groups.iter().filter(|_| kind.has_roles || kind.name == "TrainJob").map(describe).collect::<Data>(),
    };
    Fragment { template: Text::new_static(kind.template), fields, parts, patch: workload.object_patch.clone() }
}
