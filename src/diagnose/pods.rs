//! The state of a workload on Kubernetes, from its object and its pods as the API server has them.

use std::time::UNIX_EPOCH;

use super::{Purpose, Run, State, Ticket};
use crate::base::data::Data;
use crate::base::text::{Text, count, text};
use crate::kinds;
use crate::kube::names::{JOB_POD_LABEL, POD, PRICE_ANNOTATION, QUEUE_LABEL, RUN_LABEL, TICKET_ANNOTATION};
use crate::plan::{Kind, Rendezvous, Usage};

/// Why a container may wait in the ordinary course of things.
const ON_ITS_WAY: [&str; 2] = ["ContainerCreating", "PodInitializing"];
const ROLE_LABELS: [&str; 3] =
    ["jobset.sigs.k8s.io/replicatedjob-name", "volcano.sh/task-spec", "training.kubeflow.org/replica-type"];

#[derive(Clone, Default)]
pub struct Live {
    pub lead: Data,
    pub pods: Vec<Data>,
}

/// A pod whose log is part of the run's output.
#[derive(Clone)]
pub struct Speaker {
    pub pod: Text,
    pub mark: String,
    pub role: Option<Text>,
    pub rank: u64,
    pub restarts: u64,
    pub is_running: bool,
}

pub fn name(object: &Data) -> &str {
    object.at("metadata.name").text().unwrap_or_default()
}

pub fn label<'o>(object: &'o Data, key: &str) -> Option<&'o str> {
    object.at("metadata.labels").get(key).text()
}

/// Controllers copy annotations to what they make, so only an object without an owner leads a run.
pub fn ticket(object: &Data) -> Option<Ticket> {
    if !object.at("metadata.ownerReferences").is_empty() {
        return None;
    }
    serde_json::from_str(object.at("metadata.annotations").get(TICKET_ANNOTATION).text()?).ok()
}

/// `job.batch/train`, as kubectl takes it.
pub fn handle(object: &Data) -> Text {
    let kind = object.get("kind").text().unwrap_or_default();
    text!("{}/{}", resource(kind, object.get("apiVersion").text().unwrap_or_default()), name(object))
}

pub fn resource(kind: &str, api_version: &str) -> String {
    let group = api_version.split_once('/').map(|(group, _)| format!(".{group}"));
    kind.to_lowercase() + &group.unwrap_or_default()
}

fn time(stamp: &Data) -> Option<u64> {
    Some(humantime::parse_rfc3339(stamp.text()?).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
}

fn containers(pod: &Data) -> impl Iterator<Item = &Data> + Clone {
    pod.at("status.initContainerStatuses").items().iter().chain(pod.at("status.containerStatuses").items())
}

fn phase(pod: &Data) -> &str {
    pod.at("status.phase").text().unwrap_or("Pending")
}

fn has_ended(pod: &Data) -> bool {
    matches!(phase(pod), "Succeeded" | "Failed")
}

fn finished(pod: &Data) -> Option<u64> {
    containers(pod).filter_map(|container| time(container.at("state.terminated.finishedAt"))).max()
}

/// The last ending of a container of this pod that was no success.
fn failure(pod: &Data) -> Option<&Data> {
    let endings = containers(pod).flat_map(|one| [one.at("state.terminated"), one.at("lastState.terminated")]);
    endings.into_iter().find(|ending| ending.get("exitCode").count() > Some(0))
}

fn obstacle(pod: &Data) -> Option<&str> {
    containers(pod).filter_map(|one| one.at("state.waiting.reason").text()).find(|why| !ON_ITS_WAY.contains(why))
}

/// A number among the variables of a pod's first container.
fn number(pod: &Data, variable: &str) -> Option<u64> {
    let own = pod.at("spec.containers.0.env").items().iter().rfind(|one| one.get("name").text() == Some(variable))?;
    let Some(path) = own.at("valueFrom.fieldRef.fieldPath").text() else { return own.get("value").count() };
    let (map, key) = path.strip_suffix("']")?.split_once("['")?;
    pod.at(map).get(key).count()
}

fn rank(pod: &Data) -> u64 {
    let names = ["ACCEL_ARRAY_INDEX", "ACCEL_NODE_RANK", "PET_NODE_RANK", "RANK", "JOB_COMPLETION_INDEX"];
    let slice = number(pod, Rendezvous::SLICE_VARIABLE).zip(number(pod, "ACCEL_NUM_NODES"));
    names.iter().find_map(|name| number(pod, name)).unwrap_or(0) + slice.map_or(0, |(slice, nodes)| slice * nodes)
}

impl Live {
    pub fn kind(&self) -> &'static Kind {
        let [name, version] = ["kind", "apiVersion"].map(|key| self.lead.get(key).text().unwrap_or_default());
        kinds::named(name, version).unwrap_or(&kinds::UNKNOWN)
    }

    pub fn run(&self, now: u64) -> Run {
        let created = time(self.lead.at("metadata.creationTimestamp"));
        let own = ticket(&self.lead);
        let has_ticket = own.is_some();
        let ticket = own.unwrap_or_else(|| Ticket {
            job: name(&self.lead).into(),
            purpose: if self.kind().usage == Usage::Job { Purpose::Job } else { Purpose::Service },
            ..Ticket::default()
        });
        let mut run = Run {
            name: label(&self.lead, RUN_LABEL).filter(|_| has_ticket).map_or(handle(&self.lead), Text::new),
            has_ticket,
            handle: handle(&self.lead),
            age: created.map(|created| now.saturating_sub(created)),
            ticket,
            ..Run::default()
        };
        self.add_state(&mut run);
        self.add_cost(&mut run, now);
        run
    }

    fn add_state(&self, run: &mut Run) {
        let is_leaving = |pod: &&Data| !pod.at("metadata.deletionTimestamp").is_empty();
        let active: Vec<&Data> = self.pods.iter().filter(|pod| !has_ended(pod) && !is_leaving(pod)).collect();
        let placed = active.iter().filter(|pod| !pod.at("spec.nodeName").is_empty()).count();
        let started = active.iter().filter(|pod| phase(pod) == "Running").count();
        let all = count(active.len() as u64, "pod");
        let is_service = run.ticket.purpose == Purpose::Service;
        let obstacle = active.iter().find_map(|pod| obstacle(pod));

        let (state, reason) = if is_leaving(&&self.lead) {
            (State::Cancelled, None)
        } else if let Some(has_succeeded) = (self.kind().ending)(&self.lead) {
            if has_succeeded { (State::Succeeded, None) } else { (State::Failed, self.why_it_failed(&run.ticket)) }
        } else if run.ticket.purpose == Purpose::Schedule && active.is_empty() {
            let times = self.lead.at("spec.schedule").text().unwrap_or_default();
            (State::Queued, Some(format!("waits for its schedule, {times}")))
        } else if is_service && self.is_ready() {
            (State::Running, None)
        } else if is_service && obstacle == Some("CrashLoopBackOff") && self.crashes_as_it_is_now(&active) {
            (State::Failed, self.why_it_failed(&run.ticket))
        } else if ["spec.suspend", "spec.runPolicy.suspend"].iter().any(|path| *self.lead.at(path) == Data::Bool(true))
        {
            run.is_stuck = true;
            let queue = label(&self.lead, QUEUE_LABEL).map(|queue| format!("waits in queue {queue}"));
            (State::Queued, queue.or(Some("it is suspended".into())))
        } else if self.pods.is_empty() {
            run.is_stuck = true;
            (State::Queued, Some("no pod has been made yet".into()))
        } else if placed < active.len() {
            let refusal = active.iter().find_map(|pod| why_not_placed(pod));
            run.is_stuck = refusal.is_some();
            let why = refusal.map(|why| format!(": {why}")).unwrap_or_default();
            (State::Queued, Some(format!("{placed} of {all} placed{why}")))
        } else if let Some(obstacle) = obstacle {
            run.is_stuck = true;
            (State::Starting, Some(obstacle.into()))
        } else if started < active.len() {
            (State::Starting, Some(format!("{started} of {all} running; the others pull the image or prepare")))
        } else if is_service {
            (State::Starting, Some("the server is not ready yet".into()))
        } else {
            (State::Running, None)
        };
        run.state = state;
        run.reason = reason;
    }

    fn is_ready(&self) -> bool {
        let status = |field: &str| self.lead.get("status").get(field).count();
        let wanted = self.lead.at("spec.replicas").count().unwrap_or(1);
        let generation = self.lead.at("metadata.generation").count();
        status("observedGeneration").is_none_or(|seen| Some(seen) >= generation)
            && status("readyReplicas").unwrap_or(0) >= wanted
            && status("updatedReplicas").unwrap_or(0) >= wanted.max(status("replicas").unwrap_or(0))
    }

    /// The pods of an earlier version may still crash while their mended successors start.
    fn crashes_as_it_is_now(&self, active: &[&Data]) -> bool {
        let newest = active.iter().max_by_key(|pod| time(pod.at("metadata.creationTimestamp")));
        let updated = self.lead.at("status.updatedReplicas").count();
        let seen = self.lead.at("status.observedGeneration").count();
        newest.is_some_and(|pod| obstacle(pod).is_some())
            && updated > Some(0)
            && seen.is_none_or(|seen| Some(seen) >= self.lead.at("metadata.generation").count())
    }

    fn why_it_failed(&self, ticket: &Ticket) -> Option<String> {
        let conditions = self.lead.at("status.conditions").items();
        if conditions.iter().any(|condition| condition.get("reason").text() == Some("DeadlineExceeded")) {
            return Some("it reached its time limit".into());
        }
        let of_pod = self.by_failure().into_iter().find_map(|pod| {
            let ending = failure(pod)?;
            let word = ending.get("reason").text().filter(|word| *word != "Error").map(|word| format!(" ({word})"));
            let status = ending.get("exitCode").count()?;
            Some(format!("{} ended with status {status}{}", self.speaker(pod, ticket).mark, word.unwrap_or_default()))
        });
        of_pod.or_else(|| Some(conditions.last()?.get("message").text()?.into()))
    }

    fn add_cost(&self, run: &mut Run, now: u64) {
        let began = self.pods.iter().filter_map(|pod| time(pod.at("status.startTime"))).min();
        let conditions = self.lead.at("status.conditions").items().iter();
        let changes = conditions.filter_map(|condition| time(condition.get("lastTransitionTime")));
        let last = self.pods.iter().filter_map(finished).chain(changes).max();
        let end = last.filter(|_| run.state.has_ended()).unwrap_or(now);
        // Pods are removed when a job starts again, and often when it ends.
        let has_lost_pods =
            self.lead.at("status.restarts").count() > Some(0) || (began.is_none() && run.state.has_ended());
        let began = if has_lost_pods { time(self.lead.at("status.startTime")).or(began) } else { began };
        run.seconds = began.map(|began| end.saturating_sub(began));

        let cost_of = |pod: &Data| {
            let price: f64 = pod.at("metadata.annotations").get(PRICE_ANNOTATION).text()?.parse().ok()?;
            let end = finished(pod).filter(|_| has_ended(pod)).unwrap_or(end);
            Some(price * end.saturating_sub(time(pod.at("status.startTime"))?) as f64 / 3_600.0)
        };
        let takes_turns =
            run.ticket.parts.is_some() || run.ticket.purpose != Purpose::Job || run.state == State::Queued;
        run.cost = run.ticket.price.map(|price| match takes_turns {
            true => self.pods.iter().filter_map(cost_of).fold(0.0, |sum, cost| sum + cost),
            false => price * run.seconds.unwrap_or(0) as f64 / 3_600.0,
        });
    }

    fn speaker(&self, pod: &Data, ticket: &Ticket) -> Speaker {
        let role = ROLE_LABELS.iter().find_map(|key| label(pod, key));
        let rank = rank(pod);
        let is_replica = ticket.purpose != Purpose::Job || ticket.owner.is_empty();
        let is_driver = self.kind().driver.is_some() && label(pod, JOB_POD_LABEL).is_some();
        let mark = if is_driver {
            "driver".into()
        } else if is_replica || self.kind().driver.is_some() {
            name(pod).strip_prefix(name(&self.lead)).and_then(|rest| rest.strip_prefix('-')).unwrap_or(name(pod)).into()
        } else {
            ticket.mark(role, rank)
        };
        Speaker {
            pod: name(pod).into(),
            mark,
            role: role.map(Text::new),
            rank,
            restarts: containers(pod).filter_map(|one| one.get("restartCount").count()).sum(),
            is_running: !has_ended(pod),
        }
    }

    /// The pods that have a log, by role and rank. Under a driver, all output passes through that.
    pub fn speakers(&self, ticket: &Ticket) -> Vec<Speaker> {
        let speaks = |pod: &&Data| self.kind().driver.is_none() || label(pod, JOB_POD_LABEL).is_some();
        let mut all: Vec<_> =
            self.pods.iter().filter(|pod| has_log(pod)).filter(speaks).map(|pod| self.speaker(pod, ticket)).collect();
        all.sort_by_key(|one| (ticket.roles.iter().position(|role| Some(role) == one.role.as_ref()), one.rank));
        all
    }

    /// All pods: first those that failed, in the order in which they did, and then the others by rank.
    fn by_failure(&self) -> Vec<&Data> {
        let mut pods: Vec<&Data> = self.pods.iter().collect();
        pods.sort_by_key(|pod| {
            let ending = failure(pod);
            let was_stopped = ending.is_some_and(|ending| ending.get("exitCode").count() == Some(143));
            (ending.is_none(), was_stopped, ending.and_then(|ending| time(ending.get("finishedAt"))), rank(pod))
        });
        pods
    }

    /// The pods whose logs may tell why, each with whether that is the log of its previous container.
    pub fn witnesses(&self, ticket: &Ticket) -> Vec<(Speaker, bool)> {
        let waits_to_restart = |pod: &Data| !pod.at("status.containerStatuses.0.lastState.terminated").is_empty();
        let with_logs = self.by_failure().into_iter().filter(|pod| has_log(pod));
        with_logs.map(|pod| (self.speaker(pod, ticket), waits_to_restart(pod) && !has_ended(pod))).collect()
    }

    /// A pod, and its init container that has failed.
    pub fn failed_init(&self) -> Option<(&str, &str)> {
        self.pods.iter().find_map(|pod| {
            let has_failed = |init: &&Data| init.at("state.terminated.exitCode").count() > Some(0);
            Some((
                name(pod),
                pod.at("status.initContainerStatuses").items().iter().find(has_failed)?.get("name").text()?,
            ))
        })
    }

    pub fn unplaced(&self) -> Option<&Data> {
        self.pods.iter().find(|pod| !has_ended(pod) && pod.at("spec.nodeName").is_empty())
    }

    /// What the object and its pods say of themselves, in the words of `kubectl describe`.
    pub fn statuses(&self) -> String {
        let mut text = conditions(&self.lead);
        for pod in self.by_failure().into_iter().take(100) {
            text += &line(pod, pod.get("status"));
            text += &conditions(pod);
            for container in containers(pod) {
                for path in ["state.waiting", "state.terminated", "lastState.terminated"] {
                    text += &line(pod, container.at(path));
                }
            }
        }
        text
    }

    /// The events that still bear on it. Those of a start that has since succeeded do not.
    pub fn events(&self, events: &[Data], run: &Run) -> String {
        let mut text = String::new();
        for event in events {
            let about = event.at("involvedObject.name").text().unwrap_or_default();
            let reason = event.get("reason").text().unwrap_or_default();
            let pod = self.pods.iter().find(|pod| name(pod) == about);
            let is_ours = pod.is_some() || about.contains(name(&self.lead));
            let is_ending = ["Killing", "Evicted", "Preempted", "Stopped"].iter().any(|word| reason.starts_with(word));
            let is_current = match pod {
                Some(pod) => phase(pod) == "Pending" && (reason != "FailedScheduling" || why_not_placed(pod).is_some()),
                None => run.state == State::Queued && event.at("involvedObject.kind").text() != Some(POD),
            };
            if is_ours && (is_ending || (is_current && reason != "Scheduled")) {
                text += &format!("{about}: {reason}: {}\n", one_line(event.get("message")));
            }
        }
        text
    }
}

fn has_log(pod: &Data) -> bool {
    let main = pod.at("spec.containers.0.name");
    let status = pod.at("status.containerStatuses").items().iter().find(|status| status.get("name") == main);
    status.is_some_and(|status| {
        ["state.running", "state.terminated", "lastState.terminated"].iter().any(|path| *status.at(path) != Data::Null)
    })
}

/// The part of the scheduler's message that comes nearest to the truth: resources are the last thing that it tries.
fn why_not_placed(pod: &Data) -> Option<String> {
    let is_refusal =
        |one: &&Data| one.get("type").text() == Some("PodScheduled") && one.get("status").text() == Some("False");
    let message = pod.at("status.conditions").items().iter().find(is_refusal)?.get("message").text()?;
    let listed = message.split_once("available: ").map_or(message, |(_, listed)| listed);
    let reasons: Vec<&str> = listed.split(". ").next()?.trim_end_matches('.').split(", ").collect();
    let nearest = reasons.iter().find(|reason| reason.contains("Insufficient") && reason.contains('/'));
    Some(nearest.map_or(reasons.join(", "), |reason| reason.trim_start_matches(|c: char| !c.is_alphabetic()).into()))
}

fn one_line(message: &Data) -> String {
    message.text().unwrap_or_default().replace('\n', " ")
}

pub fn conditions(object: &Data) -> String {
    object.at("status.conditions").items().iter().map(|condition| line(object, condition)).collect()
}

fn line(object: &Data, status: &Data) -> String {
    let Some(reason) = status.get("reason").text() else { return String::new() };
    let code = status.get("exitCode").count().map(|code| format!(", Exit Code: {code}")).unwrap_or_default();
    format!("{}: Reason: {reason}{code}. {}\n", name(object), one_line(status.get("message")))
}
