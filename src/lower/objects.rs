//! The objects of a workload on Kubernetes: its own, and those that go with it.

use super::files::Bundle;
use super::{Object, autoscale, choices, pod};
use crate::base::choice::Named;
use crate::base::data::{Data, map, override_last, upsert, upsert_all, variables};
use crate::base::text::{Text, digest, text};
use crate::kube::names::{self, JOB_NAME_LABEL, QUEUE_LABEL, SERVICE_LABEL};
use crate::kube::{Claim, Companion, Marks, Pair, Pod, Port};
use crate::plan::{Derived, Driver, Fragment, Group, Holder, Outline, Owner, Queueing, Side, Workload, WorkloadObject};

pub fn of_workload(workload: &Workload) -> Vec<Object> {
    let mut own: Vec<Object> = Vec::new();
    for object in workload.own_objects() {
        let bundles: Vec<Option<Bundle>> =
            object.groups.iter().map(|group| Bundle::of(&object.owner.name, &group.pod)).collect();
        for needed in needed_by_pods(object, &bundles) {
            // Groups that need the same object share it.
            if !own.iter().any(|Object { identity, .. }| identity.kind == needed.kind && identity.name == needed.name) {
                own.push(companion(workload, needed));
            }
        }
        own.extend(service_and_scalers(object));
        own.extend(with_holder(object, &bundles));
    }
    workload.objects.iter().map(|object| of_user(workload, &object.data)).chain(own).collect()
}

fn needed_by_pods(object: WorkloadObject<'_>, bundles: &[Option<Bundle>]) -> Vec<Companion> {
    let mut needed: Vec<Companion> = bundles.iter().flatten().map(config_map).collect();
    let claims = object.groups.iter().flat_map(|group| &group.pod.claims).filter(|claim| claim.template.is_none());
    needed.extend(claims.map(|claim| claim_template(&object.owner.name, claim)));
    needed.extend(object.groups.iter().flat_map(|group| group.companions.iter().cloned()));
    needed
}

fn service_and_scalers(object: WorkloadObject<'_>) -> Vec<Object> {
    let mut objects = Vec::new();
    if object.has_service() {
        let mut service = companion(object.outline, service(object));
        service.fragment.patch.clone_from(&object.owner.service_patch);
        objects.push(service);
    }
    for scaler in autoscale::objects(object, serving_pods(object)) {
        objects.push(companion(object.outline, scaler));
    }
    objects
}

/// The object itself, after the one that holds its pods if it does not.
fn with_holder(object: WorkloadObject<'_>, bundles: &[Option<Bundle>]) -> Vec<Object> {
    let Owner { kind, name, .. } = object.owner;
    let mut objects = Vec::new();
    let mut fragment = own_object(object, bundles);
    if let Some(Holder { kind, .. }) = kind.holder {
        let fields = fragment.fields.clone();
        let holder =
            Companion { kind: kind.name, name: name.clone(), labels: Vec::new(), template: kind.template, fields };
        let mut holder = companion(object.outline, holder);
        let marks = Marks { labels: Vec::new(), annotations: choices::of(object) };
        holder.fragment.fields.set("metadata", metadata(object.outline, name, marks));
        holder.fragment.parts = std::mem::take(&mut fragment.parts);
        objects.push(holder);
    }
    objects.push(Object { identity: Derived::one(kind.name, name.clone()), fragment, is_held: kind.holder.is_some() });
    objects
}

fn metadata(outline: &Outline, name: &Text, marks: Marks) -> Data {
    let mut labels = outline.labels.iter().map(Pair::plain).collect();
    let mut annotations = marks.annotations;
    upsert_all(&mut labels, &marks.labels);
    override_last(&mut annotations, &outline.annotations);
    map! {
        "name" => name,
        "namespace" => outline.namespace(),
        "labels" => Data::from_pairs(&labels),
        "annotations" => Data::from_pairs(&annotations),
    }
}

fn companion(outline: &Outline, Companion { kind, name, labels, template, mut fields }: Companion) -> Object {
    fields.set("metadata", metadata(outline, &name, Marks { labels, annotations: Vec::new() }));
    Object { identity: Derived::one(kind, name), fragment: Fragment::new(template, fields), is_held: false }
}

fn of_user(outline: &Outline, object: &Data) -> Object {
    let (mut object, kind) = (object.clone(), object.get("kind").text().unwrap_or_default());
    let elsewhere = object.at("metadata.namespace").scalar().filter(|own| Some(own) != outline.namespace());
    if let Some((metadata, namespace)) = object
        .at_mut("metadata")
        .zip(outline.namespace())
        .filter(|_| elsewhere.is_none() && !names::has_no_namespace(kind))
    {
        metadata.set("namespace", namespace);
    }
    // Workloads that share an object may ignore different rules.
    let content = Some(digest([object.to_json().as_str()], 16));
    if let Some((key, names)) = choices::silenced(outline.silenced.clone())
        && let Some(metadata) = object.at_mut("metadata")
    {
        let mut annotations = metadata.get("annotations").clone();
        annotations.set(&key, names);
        metadata.set("annotations", annotations);
    }
    let name = object.at("metadata.name").scalar().unwrap_or_default();
    let name = elsewhere.map_or(name.clone(), |namespace| text!("{namespace}/{name}"));
    let identity = Derived { content, ..Derived::one(kind, name) };
    Object { identity, fragment: Fragment::new("object", map! { "object" => object }), is_held: false }
}

fn claim_template(owner: &str, claim: &Claim) -> Companion {
    let fields = variables! {
        "class" => &claim.class,
        "count" => claim.count,
        "selectors" => claim.selectors.clone(),
        "shared_attribute" => claim.shared_attribute.clone(),
    };
    Companion {
        kind: "ResourceClaimTemplate",
        name: claim.template_name(owner),
        labels: Vec::new(),
        template: "claim-template",
        fields,
    }
}

fn config_map(bundle: &Bundle) -> Companion {
    let data = Data::Map(bundle.files.iter().map(|(_, key, content)| (key.clone(), content.into())).collect());
    let fields = map! { "immutable" => true, "data" => data };
    Companion { kind: names::CONFIG_MAP, name: bundle.name.clone(), labels: Vec::new(), template: "config-map", fields }
}

fn service(object: WorkloadObject<'_>) -> Companion {
    let kind = object.owner.kind;
    let name = &object.owner.name;
    let first = object.lead;
    let companion = |name: Text, fields: Data| Companion {
        kind: names::SERVICE,
        name,
        labels: Vec::new(),
        template: "service",
        fields,
    };
    let Some(server) = &first.server else {
        let label = if kind.rendezvous.run.is_some() { SERVICE_LABEL } else { JOB_NAME_LABEL };
        return companion(name.clone(), variables! { "type" => Data::Null, "selector" => map! { label => name } });
    };
    let port = |Port { name, number, .. }: &Port| {
        let outside = server.service_port.filter(|_| number.value == server.port.value);
        map! { "name" => name.clone(), "port" => outside.unwrap_or(number.value), "targetPort" => number.value }
    };
    let ports: Data = first.pod.containers[0].ports.iter().map(port).collect();
    // The object's own name is taken by the headless Service that its operator makes.
    let name = if kind.rendezvous.leader_label.is_some() { text!("{name}-leader") } else { name.clone() };
    companion(
        name,
        variables! { "type" => server.exposure.name(), "selector" => serving_pods(object), "ports" => ports },
    )
}

/// The labels of the pods that take requests.
fn serving_pods(object: WorkloadObject<'_>) -> Data {
    let kind = object.owner.kind;
    let mut selector = map! { SERVICE_LABEL => &object.owner.name };
    let all_serve = object.lead.server.as_ref().is_some_and(|server| server.all_pods_serve);
    if let Some((label, value)) = kind.rendezvous.leader_label.filter(|_| !all_serve) {
        selector.set(label, value);
    }
    selector
}

fn own_marks(object: WorkloadObject<'_>) -> Marks {
    let kind = object.owner.kind;
    let mut marks = Marks::default();
    if kind.is_bare() {
        let pod = &object.lead.pod;
        marks = Marks { labels: pod.labels.iter().map(Pair::plain).collect(), annotations: pod.annotations.clone() };
    } else if let Some(needed) = object.groups.iter().map(|group| &group.on_owner).find(|marks| !marks.is_empty()) {
        marks.add(needed);
    }
    if object.outline.adds {
        marks.add(&(kind.marks)(object));
    }
    marks.annotations.extend(choices::of(object));
    // A router holds no chips, and must run while the engines wait for theirs.
    let queue = object.outline.running.queue.as_ref().filter(|_| object.lead.side != Side::Router);
    match (queue, object.outline.running.queueing) {
        (Some(queue), Queueing::Kueue) => marks.labels.push((QUEUE_LABEL.into(), queue.value.clone())),
        (Some(queue), Queueing::Kai) => upsert(&mut marks.labels, names::KAI_QUEUE_LABEL.into(), queue.value.clone()),
        _ => {}
    }
    marks
}

/// Every kind's template is given the same fields, and uses those that it has a place for.
fn own_object(object: WorkloadObject<'_>, bundles: &[Option<Bundle>]) -> Fragment {
    let kind = object.owner.kind;
    let first = object.lead;
    let fragment = |pod: &Pod, bundle: &Option<Bundle>| {
        let owner = &object.owner.name;
        let bundle = bundle.as_ref();
        if kind.is_bare() { pod::spec(pod, owner, bundle) } else { pod::template(pod, owner, bundle, kind) }
    };
    let pods = |pick: fn(&Group) -> Option<&Pod>| -> Vec<Fragment> {
        object.groups.iter().zip(bundles).filter_map(|(group, bundle)| Some(fragment(pick(group)?, bundle))).collect()
    };
    let mut fields = own_fields(object);
    let mut parts = match kind.driver.as_ref().zip(first.driver.as_deref()) {
        Some((driver, pod)) => {
            let mut pod = pod.clone();
            for (name, value) in (driver.take_program)(object, &mut pod).entries() {
                fields.set(name, value.clone());
            }
            let adds = object.outline.adds;
            let worker = |(group, bundle): (&Group, _)| fragment(&driven(&group.pod, adds.then_some(driver)), bundle);
            let workers = object.groups.iter().zip(bundles).map(worker);
            let submitters =
                (driver.submitter)(&pod).filter(|_| adds).iter().map(|submitter| fragment(submitter, &None)).collect();
            vec![
                ("pods", workers.collect()),
                ("drivers", vec![fragment(&pod, &bundles[0])]),
                ("submitters", submitters),
            ]
        }
        None => vec![
            ("pods", pods(|group| Some(&group.pod))),
            ("workers", pods(|group| group.worker.as_deref())),
            ("drivers", pods(|group| group.driver.as_deref())),
        ],
    };
    if let Some(template) = kind.inner_template {
        parts =
            vec![("inner", vec![Fragment { parts, ..Fragment::new(Text::new_static(template), job_fields(object)) }])];
    }
    Fragment { template: Text::new_static(kind.template), fields, parts, patch: object.owner.patch.clone() }
}

/// A pod that waits for its driver. The program and the deadline are the driver's.
fn driven(pod: &Pod, prepared_for: Option<&Driver>) -> Pod {
    let mut pod = pod.clone();
    (pod.containers[0].command, pod.containers[0].args, pod.settings.deadline) = Default::default();
    if let Some(driver) = prepared_for {
        (driver.prepare_worker)(&mut pod);
    }
    pod
}

fn job_fields(object: WorkloadObject<'_>) -> Data {
    let running = &object.outline.running;
    variables! {
        "states_retries" => running.states_retries,
        "nodes" => object.lead.hardware.shape.nodes,
        "retries" => running.retries,
        "deadline" => object.deadline(),
        "keep" => running.keep,
        "resumes" => running.resumes.map(|_| true),
        "array" => running.array.map(|array| map! { "runs" => array.runs.value, "at_once" => array.at_once }),
    }
}

fn own_fields(object: WorkloadObject<'_>) -> Data {
    let kind = object.owner.kind;
    let first = object.lead;
    let schedule = object.outline.running.schedule.as_ref();
    let describe = |group: &Group| {
        variables! {
            "name" => group.member(kind).role,
            "nodes" => group.hardware.shape.nodes,
            "slices" => group.hardware.shape.slices,
            "exclusive" => group.exclusive_to,
            "after" => group.after.clone(),
            "is_gang" => group.hardware.shape.nodes > 1
                && group.pod.settings.scheduler.as_deref() == Some(names::VOLCANO_SCHEDULER),
        }
    };
    let size = |group: &Group| group.hardware.shape.pods() + u64::from(group.driver.is_some());
    variables! {
        "metadata" => metadata(object.outline, &object.owner.name, own_marks(object)),
        "name" => &object.owner.name,
        "adds" => object.outline.adds,
        "nodes" => first.hardware.shape.nodes,
        "retries" => object.outline.running.retries,
        "states_retries" => object.outline.running.states_retries,
        "deadline" => object.deadline(),
        "keep" => object.outline.running.keep,
        "resumes" => object.outline.running.resumes.map(|_| true),
        "schedule" => schedule.map(|schedule| &schedule.times.value),
        "time_zone" => schedule.and_then(|schedule| schedule.zone.as_ref()),
        "is_pipeline" => object.groups.iter().any(|group| !group.after.is_empty()).then_some(true),
        "all_pods" => object.groups.iter().map(size).sum::<u64>(),
        "processes" => first.hardware.processes_per_node(),
        "framework" => first.framework.name(),
        "queue" => object.outline.running.queue.as_deref(),
        "is_kai" => (object.outline.running.queueing == Queueing::Kai).then_some(true),
        "priority" => first.pod.settings.priority.as_ref(),
        "scheduler" => first.pod.settings.scheduler.as_ref(),
        "replicas" => first.server.as_ref().and_then(|server| server.replicas),
        "surge" => first.server.as_ref().and_then(|server| server.surge).map(|_| true),
        "exclusive" => first.exclusive_to,
        "has_ports" => object.groups.iter().any(|group| !group.pod.containers[0].ports.is_empty()),
        "has_roles" => object.has_roles().then_some(true),
        "groups" => object.groups.iter().filter(|_| kind.can.have_roles).map(describe).collect::<Data>(),
    }
}
