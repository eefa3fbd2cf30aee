//! The objects of a workload on Kubernetes: its own, and those that go with it.

use super::files::Bundle;
use super::{Object, autoscale, pod};
use crate::base::choice::Named;
use crate::base::data::{Data, map, override_last, upsert, upsert_all, variables};
use crate::base::text::{Text, digest, text};
use crate::kube::names::{self, JOB_NAME_LABEL, QUEUE_LABEL, SERVICE_LABEL};
use crate::kube::{Claim, Companion, Marks, Pair, Pod, Port};
use crate::plan::{Derived, Fragment, Group, Holder, Kind, Queueing, Workload};

pub fn of_workload(workload: &Workload, kind: &'static Kind) -> Vec<Object> {
    let name = &workload.object_name;
    let bundles: Vec<Option<Bundle>> = workload.groups.iter().map(|group| Bundle::of(name, &group.pod)).collect();
    let of_groups = workload.groups.iter().flat_map(|group| group.companions.iter().cloned());
    let mut objects: Vec<Object> = workload.objects.iter().map(|object| of_user(workload, object)).collect();
    let claims = workload.groups.iter().flat_map(|group| &group.pod.claims).filter(|claim| claim.template.is_none());
    for companion in
        bundles.iter().flatten().map(config_map).chain(claims.map(|claim| claim_template(name, claim))).chain(of_groups)
    {
        // Roles that need the same object share it.
        if !objects[workload.objects.len()..]
            .iter()
            .any(|Object { identity, .. }| identity.kind == companion.kind && identity.name == companion.name)
        {
            objects.push(object(workload, companion));
        }
    }
    if workload.has_service() {
        let mut service = object(workload, service(workload, kind));
        service.fragment.patch.clone_from(&workload.service_patch);
        objects.push(service);
    }
    if workload.groups[0].server.is_some() {
        let scalers = autoscale::objects(workload, kind, serving_pods(workload, kind));
        objects.extend(scalers.into_iter().map(|scaler| object(workload, scaler)));
    }
    let mut own = own_object(workload, kind, &bundles);
    if let Some(Holder { kind: holder, .. }) = kind.holder {
        let fields = own.fields.clone();
        let mut holder = object(
            workload,
            Companion { kind: holder.name, name: name.clone(), labels: Vec::new(), template: holder.template, fields },
        );
        holder.fragment.parts = std::mem::take(&mut own.parts);
        objects.push(holder);
    }
    objects.push(Object {
        identity: Derived::one(kind.name, name.clone()),
        fragment: own,
        is_held: kind.holder.is_some(),
    });
    objects
}

fn metadata(workload: &Workload, name: &Text, marks: Marks) -> Data {
    let (mut labels, mut annotations) = (workload.labels.iter().map(Pair::plain).collect(), marks.annotations);
    upsert_all(&mut labels, &marks.labels);
    override_last(&mut annotations, &workload.annotations);
    map! {
        "name" => name,
        "namespace" => workload.namespace(),
        "labels" => Data::from_pairs(&labels),
        "annotations" => Data::from_pairs(&annotations),
    }
}

fn object(workload: &Workload, Companion { kind, name, labels, template, mut fields }: Companion) -> Object {
    fields.set("metadata", metadata(workload, &name, Marks { labels, annotations: Vec::new() }));
    Object { identity: Derived::one(kind, name), fragment: Fragment::new(template, fields), is_held: false }
}

fn of_user(workload: &Workload, object: &Data) -> Object {
    let (mut object, kind) = (object.clone(), object.get("kind").text().unwrap_or_default());
    let elsewhere = object.at("metadata.namespace").scalar().filter(|own| Some(own) != workload.namespace());
    if let Some((metadata, namespace)) = object
        .at_mut("metadata")
        .zip(workload.namespace())
        .filter(|_| elsewhere.is_none() && !names::has_no_namespace(kind))
    {
        metadata.set("namespace", namespace);
    }
    let name = object.at("metadata.name").scalar().unwrap_or_default();
    let name = elsewhere.map_or(name.clone(), |namespace| text!("{namespace}/{name}"));
    let identity = Derived { content: Some(digest([object.to_json().as_str()], 16)), ..Derived::one(kind, name) };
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

fn service(workload: &Workload, kind: &Kind) -> Companion {
    let (name, first) = (&workload.object_name, &workload.groups[0]);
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
        variables! { "type" => server.exposure.name(), "selector" => serving_pods(workload, kind), "ports" => ports },
    )
}

/// The labels of the pods that take requests.
fn serving_pods(workload: &Workload, kind: &Kind) -> Data {
    let mut selector = map! { SERVICE_LABEL => &workload.object_name };
    let all_serve = workload.groups[0].server.as_ref().is_some_and(|server| server.all_pods_serve);
    if let Some((label, value)) = kind.rendezvous.leader_label.filter(|_| !all_serve) {
        selector.set(label, value);
    }
    selector
}

fn own_marks(workload: &Workload, kind: &Kind) -> Marks {
    let mut marks = Marks::default();
    if kind.is_bare() {
        let pod = &workload.groups[0].pod;
        marks = Marks { labels: pod.labels.iter().map(Pair::plain).collect(), annotations: pod.annotations.clone() };
    } else if let Some(needed) = workload.groups.iter().map(|group| &group.on_owner).find(|marks| !marks.is_empty()) {
        marks.add(needed);
    }
    marks.add(&(kind.marks)(workload));
    match (&workload.running.queue, workload.running.queueing) {
        (Some(queue), Queueing::Kueue) => marks.labels.push((QUEUE_LABEL.into(), queue.value.clone())),
        (Some(queue), Queueing::Kai) => upsert(&mut marks.labels, names::KAI_QUEUE_LABEL.into(), queue.value.clone()),
        _ => {}
    }
    marks
}

/// Every kind's template is given the same fields, and uses those that it has a place for.
fn own_object(workload: &Workload, kind: &Kind, bundles: &[Option<Bundle>]) -> Fragment {
    let first = &workload.groups[0];
    let fragment = |pod: &Pod, bundle: &Option<Bundle>| {
        let (owner, bundle) = (&workload.object_name, bundle.as_ref());
        if kind.is_bare() { pod::spec(pod, owner, bundle) } else { pod::template(pod, owner, bundle, kind) }
    };
    let pods = |pick: fn(&Group) -> Option<&Pod>| -> Vec<Fragment> {
        workload.groups.iter().zip(bundles).filter_map(|(group, bundle)| Some(fragment(pick(group)?, bundle))).collect()
    };
    let mut fields = own_fields(workload, kind);
    let mut parts = match kind.driver.as_ref().zip(first.driver.as_deref()) {
        Some((driver, pod)) => {
            let mut pod = pod.clone();
            for (name, value) in (driver.take_program)(workload, &mut pod).entries() {
                fields.set(name, value.clone());
            }
            let workers =
                workload.groups.iter().zip(bundles).map(|(group, bundle)| fragment(&driven(&group.pod), bundle));
            vec![("pods", workers.collect()), ("drivers", vec![fragment(&pod, &bundles[0])])]
        }
        None => vec![
            ("pods", pods(|group| Some(&group.pod))),
            ("workers", pods(|group| group.worker.as_deref())),
            ("drivers", pods(|group| group.driver.as_deref())),
        ],
    };
    if let Some(template) = kind.inner_template {
        parts = vec![(
            "inner",
            vec![Fragment { parts, ..Fragment::new(Text::new_static(template), job_fields(workload)) }],
        )];
    }
    Fragment { template: Text::new_static(kind.template), fields, parts, patch: workload.object_patch.clone() }
}

/// A pod that waits for its driver. Its operator gives it a command, and the deadline is the driver's.
fn driven(pod: &Pod) -> Pod {
    let mut pod = pod.clone();
    (pod.containers[0].command, pod.containers[0].args, pod.settings.deadline) = Default::default();
    pod
}

fn job_fields(workload: &Workload) -> Data {
    let running = &workload.running;
    variables! {
        "nodes" => workload.groups[0].hardware.shape.nodes,
        "retries" => running.retries,
        "deadline" => workload.deadline(),
        "keep" => running.keep,
        "resumes" => running.resumes.map(|_| true),
        "array" => running.array.map(|array| map! { "runs" => array.runs.value, "at_once" => array.at_once }),
    }
}

fn own_fields(workload: &Workload, kind: &Kind) -> Data {
    let (first, schedule) = (&workload.groups[0], workload.running.schedule.as_ref());
    let describe = |group: &Group| {
        variables! {
            "name" => group.member(kind).role,
            "nodes" => group.hardware.shape.nodes,
            "slices" => group.hardware.shape.slices,
            "exclusive" => group.exclusive_to,
            "after" => group.after.clone(),
        }
    };
    let size = |group: &Group| group.hardware.shape.pods() + u64::from(group.driver.is_some());
    variables! {
        "metadata" => metadata(workload, &workload.object_name, own_marks(workload, kind)),
        "name" => &workload.object_name,
        "nodes" => first.hardware.shape.nodes,
        "retries" => workload.running.retries,
        "deadline" => workload.deadline(),
        "keep" => workload.running.keep,
        "resumes" => workload.running.resumes.map(|_| true),
        "schedule" => schedule.map(|schedule| &schedule.times.value),
        "time_zone" => schedule.and_then(|schedule| schedule.zone.as_ref()),
        "is_pipeline" => workload.is_pipeline().then_some(true),
        "all_pods" => workload.groups.iter().map(size).sum::<u64>(),
        "processes" => first.hardware.processes_per_node(),
        "framework" => first.framework.name(),
        "queue" => workload.running.queue.as_deref(),
        "is_kai" => (workload.running.queueing == Queueing::Kai).then_some(true),
        "priority" => first.pod.settings.priority.as_ref(),
        "scheduler" => first.pod.settings.scheduler.as_ref(),
        "replicas" => first.server.as_ref().and_then(|server| server.replicas),
        "surge" => first.server.as_ref().and_then(|server| server.surge).map(|_| true),
        "exclusive" => first.exclusive_to,
        "has_roles" => workload.has_roles().then_some(true),
        "groups" => workload.groups.iter().filter(|_| kind.can.have_roles).map(describe).collect::<Data>(),
    }
}
