//! Makes a run's objects, so that a refusal leaves nothing behind and a repeated step makes nothing twice.
//!
//! The companions come first, then the object that leads the run, and last the references by which they go with it.

use super::Kubernetes;
use super::kubectl::{Kubectl, objects};
use crate::base::data::{Data, map};
use crate::diagnose::{Purpose, Run, pods};
use crate::kube::names::{self, OWNER_LABEL, RUN_LABEL, TICKET_ANNOTATION};
use crate::launch::{Failure, Job, Outcome, Scheduler, Submitted, persist};
use crate::plan::Usage;

pub const ADDRESS_ANNOTATION: &str = "accelc/address";
/// A job that went at once when it ended could not be told from one that was cancelled.
const LEAST_SECONDS_TO_KEEP: u64 = 60;
const APPLY: [&str; 4] = ["apply", "--server-side", "--force-conflicts", "--field-manager=accelc"];

struct Parts {
    /// The user's `objects`, which several runs may share.
    shared: Vec<Data>,
    companions: Vec<Data>,
    lead: Data,
}

pub fn submit(cluster: &mut Kubernetes, job: &Job, replaced: &[Run]) -> Outcome<Submitted> {
    let kubectl = cluster.kubectl.clone();
    let mut parts = Parts::of(job, &kubectl);
    let mut notes = Vec::new();
    let is_in_place = job.ticket.purpose != Purpose::Job;
    let mut asked = parts.shared.clone();
    if is_in_place {
        asked.extend(parts.companions.iter().chain([&parts.lead]).cloned());
    }
    let existing = find(&kubectl, &asked)?;
    for object in existing.iter().filter(|object| pods::label(object, OWNER_LABEL) != Some(&job.ticket.owner)) {
        let whose = pods::label(object, OWNER_LABEL)
            .map_or("was not made by `accelc run`".into(), |owner| format!("is {owner}'s"));
        let handle = pods::handle(object);
        if parts.shared.extract_if(.., |own| pods::handle(own) == handle).count() == 0 {
            return Err(Failure::NotYours(format!("{handle} exists already, and {whose}")));
        }
        notes.push(format!("{handle} {whose}, so it is used as it is"));
    }

    let mut made = Vec::new();
    let lead = match make(cluster, &parts, job, replaced, &existing, &mut made) {
        Ok(lead) => lead,
        // The lead may be there, and then needs the others.
        Err(Failure::Unreachable(said)) => return Err(Failure::Unreachable(said)),
        Err(failure) => {
            if !made.is_empty() {
                persist(|| kubectl.with_objects(&["delete", "--wait=false", "--ignore-not-found"], &made)?.result())?;
            }
            return Err(failure);
        }
    };
    if job.ticket.purpose == Purpose::Service {
        notes.extend(persist(|| remove_former_sides(cluster, &parts, job))?);
    }
    match persist(|| adopt(&kubectl, &parts, &lead)) {
        Ok(()) => {}
        Err(_) => notes.push("its other objects could not be tied to it, so only `accelc cancel` removes them".into()),
    }
    Ok(Submitted { run: Run { handle: pods::handle(&lead), ..job.run() }, notes })
}

/// A service that was edited may have lost its `prefill` or its router, whose pods would keep their chips.
fn remove_former_sides(cluster: &mut Kubernetes, parts: &Parts, job: &Job) -> Outcome<Vec<String>> {
    let kinds = cluster.served(super::resources_of(&[Usage::Service]))?;
    let selector = format!("{RUN_LABEL}={},{OWNER_LABEL}={}", job.workload.object_name, job.ticket.owner);
    let wanted: Vec<_> = parts.companions.iter().chain([&parts.lead]).map(pods::handle).collect();
    let mut former = cluster.list(&kinds, &selector)?;
    former.retain(|object| !wanted.contains(&pods::handle(object)));
    if !former.is_empty() {
        let names: Vec<Data> = former.iter().map(identity).collect();
        cluster.kubectl.with_objects(&["delete", "--wait=false", "--ignore-not-found"], &names)?.result()?;
    }
    Ok(former
        .iter()
        .map(|object| format!("{} is no longer a part of it, and was removed", pods::handle(object)))
        .collect())
}

/// Gives the lead as the server has it. What is new is added to `made`.
fn make(
    cluster: &mut Kubernetes,
    parts: &Parts,
    job: &Job,
    replaced: &[Run],
    existing: &[Data],
    made: &mut Vec<Data>,
) -> Outcome<Data> {
    let kubectl = cluster.kubectl.clone();
    let lead = std::slice::from_ref(&parts.lead);
    let is_old = |object: &Data| existing.iter().any(|old| pods::handle(old) == pods::handle(object));
    let others = parts.shared.iter().chain(&parts.companions).cloned();
    let (mut changed, new): (Vec<Data>, Vec<Data>) = others.partition(is_old);
    create(&kubectl, &new, job, made)?;
    if is_old(&parts.lead) {
        changed.push(parts.lead.clone());
    }
    // Nothing that is there already changes before all is known to be accepted.
    if !changed.is_empty() {
        persist(|| kubectl.with_objects(&[&APPLY[..], &["--dry-run=server"]].concat(), &changed)?.result())?;
    }
    let touches_old_objects = !changed.is_empty() || !replaced.is_empty();
    if touches_old_objects && !is_old(&parts.lead) {
        persist(|| kubectl.with_objects(&["create", "--dry-run=server"], lead)?.result())?;
    }
    for run in replaced {
        persist(|| cluster.cancel(run))?;
    }
    let apply =
        |all: &[Data]| persist(|| kubectl.with_objects(&[&APPLY[..], &["--output=json"]].concat(), all)?.result());
    let mut stored = if changed.is_empty() { Vec::new() } else { objects(&apply(&changed)?) };
    if !is_old(&parts.lead) {
        stored = create(&kubectl, lead, job, &mut Vec::new())?;
    }
    stored.pop().ok_or(Failure::Refused("kubectl did not print the object that it made".into()))
}

/// Makes objects that must not exist yet, but for those that an earlier try of this very call has made.
fn create(kubectl: &Kubectl, wanted: &[Data], job: &Job, made: &mut Vec<Data>) -> Outcome<Vec<Data>> {
    // What is later applied must have been, or the fields that an edit removes would stay.
    let verb: &[&str] = if job.ticket.purpose == Purpose::Job { &["create"] } else { &APPLY };
    let mut stored: Vec<Data> = Vec::new();
    let mut was_cut_short = false;
    let result = persist(|| {
        if was_cut_short {
            let is_of_this_try = |object: &Data| {
                pods::label(object, OWNER_LABEL) == Some(&job.ticket.owner)
                    && pods::ticket(object).is_none_or(|ticket| ticket == job.ticket)
            };
            stored = find(kubectl, wanted)?.into_iter().filter(is_of_this_try).collect();
        }
        let is_missing = |object: &&Data| stored.iter().all(|other| pods::handle(other) != pods::handle(object));
        let missing: Vec<Data> = wanted.iter().filter(is_missing).cloned().collect();
        if missing.is_empty() {
            return Ok(());
        }
        was_cut_short = true;
        let answer = kubectl.with_objects(&[verb, &["--output=json"]].concat(), &missing)?;
        stored.extend(objects(&answer.output));
        // Of an unknown kind, kubectl tells a user who is no admin only that it may not look it up. A `get` says more.
        if answer.errors.contains("failed to list CRDs") {
            find(kubectl, &missing)?;
        }
        answer.result().map(drop)
    });
    made.extend(stored.iter().map(identity));
    result.map(|()| stored)
}

fn find(kubectl: &Kubectl, wanted: &[Data]) -> Outcome<Vec<Data>> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let names: Vec<Data> = wanted.iter().map(identity).collect();
    Ok(objects(&kubectl.with_objects(&["get", "--ignore-not-found", "--output=json"], &names)?.result()?))
}

fn identity(object: &Data) -> Data {
    let metadata = map! { "name" => pods::name(object), "namespace" => object.at("metadata.namespace").clone() };
    let [version, kind] = ["apiVersion", "kind"].map(|key| object.get(key).clone());
    map! { "apiVersion" => version, "kind" => kind, "metadata" => metadata }
}

/// Each run has a manager of its own, so that an object which several share goes with the last of them.
fn adopt(kubectl: &Kubectl, parts: &Parts, lead: &Data) -> Outcome<()> {
    let uid = lead.at("metadata.uid").text().unwrap_or_default();
    let reference = map! {
        "apiVersion" => lead.get("apiVersion").clone(),
        "kind" => lead.get("kind").clone(),
        "name" => pods::name(lead),
        "uid" => uid,
    };
    let may_go = |object: &&Data| {
        let kind = object.get("kind").text().unwrap_or_default();
        kind != names::VOLUME_CLAIM && !names::has_no_namespace(kind)
    };
    // A shared one is sent whole, since it may just have gone with a run that was replaced.
    let whole = parts.shared.iter().filter(may_go).cloned();
    let mut all: Vec<Data> = whole.chain(parts.companions.iter().filter(may_go).map(identity)).collect();
    for metadata in all.iter_mut().filter_map(|object| object.at_mut("metadata")) {
        metadata.set("ownerReferences", vec![reference.clone()]);
    }
    if all.is_empty() {
        return Ok(());
    }
    let manager = format!("--field-manager=accelc-{uid}");
    kubectl.with_objects(&["apply", "--server-side", "--force-conflicts", &manager], &all)?.result().map(drop)
}

impl Parts {
    fn of(job: &Job, kubectl: &Kubectl) -> Self {
        let mut shared = job.output.objects();
        let mut companions = shared.split_off(job.workload.objects.len());
        for object in &mut shared {
            mark(object, "labels", OWNER_LABEL, &job.ticket.owner);
        }
        for object in &mut companions {
            sign(object, &job.ticket.owner);
        }
        let leads = |object: &Data| {
            let first = job.workload.front().map(|own| own.owner);
            first
                .is_some_and(|own| own.name == pods::name(object) && object.get("kind").text() == Some(own.kind.object))
        };
        let mut lead = companions.remove(companions.iter().position(leads).unwrap_or(companions.len() - 1));
        let keep = job.workload.front().map(|own| own.owner.kind.paths.keep).filter(|path| !path.is_empty());
        if let Some(seconds) = keep.and_then(|path| lead.at_mut(path)) {
            *seconds = seconds.count().unwrap_or(0).max(LEAST_SECONDS_TO_KEEP).into();
        }
        mark(&mut lead, "annotations", TICKET_ANNOTATION, &job.ticket_text());
        if let Some(address) = companions.iter().find_map(|object| address(object, kubectl)) {
            mark(&mut lead, "annotations", ADDRESS_ANNOTATION, &address);
        }
        Self { shared, companions, lead }
    }
}

fn mark(object: &mut Data, map: &str, key: &str, value: &str) {
    let Some(metadata) = object.at_mut("metadata") else { return };
    let mut all = metadata.get(map).clone();
    all.set(key, value);
    metadata.set(map, all);
}

/// Adds the owner wherever the run is a label. Who that is, only the cluster can tell, after the job is built.
fn sign(data: &mut Data, owner: &str) {
    match data {
        Data::List(items) => items.iter_mut().for_each(|item| sign(item, owner)),
        Data::Map(entries) => {
            for (key, value) in entries {
                if key == "labels" && !value.get(RUN_LABEL).is_empty() {
                    value.set(OWNER_LABEL, owner);
                }
                sign(value, owner);
            }
        }
        _ => {}
    }
}

fn address(object: &Data, kubectl: &Kubectl) -> Option<String> {
    let port = object.at("spec.ports.0.port").count().filter(|_| object.get("kind").text() == Some(names::SERVICE))?;
    let name = pods::name(object);
    let namespace = kubectl.namespace.as_deref().unwrap_or("default");
    let local = if port < 1_024 { 8_000 } else { port };
    Some(format!(
        "http://{name}.{namespace}:{port} within the cluster, or at http://localhost:{local} while \
         `kubectl port-forward -n {namespace} service/{name} {local}:{port}` runs"
    ))
}
