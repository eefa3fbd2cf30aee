//! Runs on Kubernetes. The object that leads a run carries its ticket, and all others go when that one does.

mod kubectl;
mod logs;
mod submit;

use std::thread;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Evidence, Failure, Job, Line, MOST_WITNESSES, Outcome, Pace, Scheduler, Submitted, Wanted, Which, now, owner,
};
use crate::base::data::Data;
use crate::base::text::Text;
use crate::diagnose::pods::{self, Live};
use crate::diagnose::{Purpose, Run, State};
use crate::kinds;
use crate::kube::names::{JOB_LABEL, OWNER_LABEL, POD, RUN_LABEL};
use crate::plan::Usage;
use kubectl::{Kubectl, objects};
use logs::Logs;

/// What accelc may make beside a run's own object, and what Kubernetes makes for it.
const COMPANIONS: [&str; 12] = [
    "serviceaccounts",
    "roles.rbac.authorization.k8s.io",
    "rolebindings.rbac.authorization.k8s.io",
    "configmaps",
    "services",
    "horizontalpodautoscalers.autoscaling",
    "resourceclaimtemplates.resource.k8s.io",
    "trainingruntimes.trainer.kubeflow.org",
    "computedomains.resource.nvidia.com",
    "scaledobjects.keda.sh",
    "podmonitorings.monitoring.googleapis.com",
    "replicasets.apps",
];
const KUEUE_WORKLOADS: &str = "workloads.kueue.x-k8s.io";

pub struct Kubernetes {
    kubectl: Kubectl,
    owner: Text,
    /// The kinds of resource that the cluster has, once they have been asked for.
    served: Option<FxHashSet<String>>,
    watched: FxHashMap<Text, Watched>,
}

struct Watched {
    live: Option<Live>,
    pace: Pace,
    logs: Logs,
}

impl Kubernetes {
    pub fn connect(context: Option<Text>, namespace: Option<Text>) -> Outcome<Self> {
        let kubectl = Kubectl::pinned(context, namespace)?;
        let user = match kubectl.json(&["auth", "whoami", "--output=json"]) {
            Ok(review) => review.at("status.userInfo").clone(),
            // Before 1.28, Kubernetes does not tell.
            Err(Failure::Refused(_)) => Data::Null,
            Err(failure) => return Err(failure),
        };
        let account = user.get("username").text();
        let is_of_admins = |group: &Data| matches!(group.text(), Some("system:masters" | "kubeadm:cluster-admins"));
        let is_shared = account.is_some_and(|name| name.starts_with("system:"))
            || user.get("groups").items().iter().any(is_of_admins);
        Ok(Self { kubectl, owner: owner::name(account, is_shared), served: None, watched: FxHashMap::default() })
    }

    /// Those of some resources that the cluster has. kubectl lists nothing if it is asked for one that is unknown.
    fn served(&mut self, wanted: impl IntoIterator<Item = String>) -> Outcome<Vec<String>> {
        if self.served.is_none() {
            let answer =
                self.kubectl.answer(&["api-resources", "--namespaced", "--verbs=list", "--output=name"], None)?;
            // One broken extension fails the call, which still lists the rest.
            if answer.output.is_empty() {
                return Err(answer.failure());
            }
            self.served = Some(String::from_utf8_lossy(&answer.output).lines().map(String::from).collect());
        }
        Ok(wanted.into_iter().filter(|name| self.served.iter().any(|served| served.contains(name))).collect())
    }

    fn workload_kinds(&mut self) -> Outcome<Vec<String>> {
        self.served(resources_of(&[Usage::Job, Usage::Service]))
    }

    /// A user need not have the right to list every kind.
    fn list(&self, kinds: &[String], selector: &str) -> Outcome<Vec<Data>> {
        let answer = self
            .kubectl
            .answer(&["get", &kinds.join(","), &format!("--selector={selector}"), "--output=json"], None)?;
        if answer.complaints().count() >= kinds.len() {
            return answer.result().map(|output| objects(&output));
        }
        Ok(objects(&answer.tolerating(&["(Forbidden)"])?))
    }

    fn fetch(&mut self, run: &Run) -> Outcome<Option<Live>> {
        let kind = run.handle.split('/').next().unwrap_or_default();
        if run.has_ticket {
            let mut kinds = vec![kind.to_owned(), "pod".into()];
            kinds.dedup();
            let found = self.kubectl.call(&["get", &kinds.join(","), &selector_of(run), "--output=json"])?;
            match lives(objects(&found)).pop() {
                Some(live) if !live.kind().can.mark_pods => {}
                live => return Ok(live),
            }
        }
        let found = self.kubectl.call(&["get", "--ignore-not-found", "--output=json", "--", &run.handle])?;
        let Some(lead) = objects(&found).pop() else { return Ok(None) };
        let kinds = ["pods", "jobs.batch", "replicasets.apps", "statefulsets.apps", "rayclusters.ray.io"];
        let kinds = self.served(kinds.into_iter().chain(["jobsets.jobset.x-k8s.io"]).map(String::from))?;
        Ok(Some(Live { pods: descendants(&lead, self.list(&kinds, "")?), lead }))
    }

    fn live(&mut self, run: &Run) -> Outcome<Option<Live>> {
        match self.watched.get(&run.name) {
            Some(watched) => Ok(watched.live.clone()),
            None => self.fetch(run),
        }
    }

    fn run_of(&self, live: &Live) -> Run {
        let mut run = live.run(now().as_secs());
        if run.ticket.purpose == Purpose::Service && run.state == State::Running {
            run.address = live.lead.at("metadata.annotations").get(submit::ADDRESS_ANNOTATION).text().map(String::from);
        }
        run
    }

    fn statuses(&mut self, live: &Live, run: &Run, evidence: &mut Evidence) -> Outcome<String> {
        let mut text = live.statuses();
        match self.kubectl.call(&["get", "events", "--output=json"]) {
            Ok(events) => text += &live.events(&objects(&events), run),
            Err(Failure::Refused(said)) => evidence.gaps.push(format!("the events could not be read: {said}")),
            Err(failure) => return Err(failure),
        }
        let queued = self.served([KUEUE_WORKLOADS.to_owned()])?;
        if !queued.is_empty() && !run.state.has_ended() {
            let uid = live.lead.at("metadata.uid").text().unwrap_or_default();
            match self.list(&queued, &format!("kueue.x-k8s.io/job-uid={uid}")) {
                Ok(workloads) => text.extend(workloads.iter().map(pods::conditions)),
                Err(Failure::Refused(said)) => evidence.gaps.push(format!("Kueue's answer could not be read: {said}")),
                Err(failure) => return Err(failure),
            }
        }
        Ok(text)
    }
}

fn resources_of(usages: &[Usage]) -> Vec<String> {
    let kinds = kinds::ALL.iter().filter(|kind| usages.contains(&kind.usage));
    kinds.map(|kind| pods::resource(&format!("{}s", kind.object), kind.api_version)).collect()
}

fn selector_of(run: &Run) -> String {
    format!("--selector={RUN_LABEL}={},{OWNER_LABEL}={}", run.name, run.ticket.owner)
}

fn is_pod(object: &Data) -> bool {
    object.get("kind").text() == Some(POD)
}

/// The runs among some objects, each with its pods.
fn lives(objects: Vec<Data>) -> Vec<Live> {
    let mut by_run: FxHashMap<String, Live> = FxHashMap::default();
    for object in objects {
        let live = by_run.entry(pods::label(&object, RUN_LABEL).unwrap_or_default().into()).or_default();
        if pods::ticket(&object).is_some() {
            live.lead = object.clone();
        }
        if is_pod(&object) {
            live.pods.push(object);
        }
    }
    by_run.into_values().filter(|live| !live.lead.is_empty()).collect()
}

/// The pods that belong to an object, through any others.
fn descendants(lead: &Data, mut others: Vec<Data>) -> Vec<Data> {
    let uid = |object: &Data| object.at("metadata.uid").scalar();
    let mut family = FxHashSet::from_iter([uid(lead)]);
    let mut found = vec![lead.clone()];
    loop {
        let is_child = |object: &mut Data| {
            object
                .at("metadata.ownerReferences")
                .items()
                .iter()
                .any(|owner| family.contains(&owner.get("uid").scalar()))
        };
        let children: Vec<Data> = others.extract_if(.., is_child).collect();
        if children.is_empty() {
            return found.into_iter().filter(is_pod).collect();
        }
        family.extend(children.iter().map(uid));
        found.extend(children);
    }
}

impl Scheduler for Kubernetes {
    fn describe(&self) -> String {
        let context =
            self.kubectl.context.as_ref().map_or("this pod's cluster".into(), |name| format!("context {name}"));
        self.kubectl.namespace.iter().fold(context, |context, name| format!("{context}, namespace {name}"))
    }

    fn name(&self) -> Text {
        self.kubectl.context.clone().unwrap_or("kubernetes".into())
    }

    fn owner(&self) -> &Text {
        &self.owner
    }

    fn runs(&mut self, which: Which<'_>) -> Outcome<Vec<Run>> {
        let own = format!("{OWNER_LABEL}={}", self.owner);
        let (kinds, selector) = match which {
            Which::Own => (self.workload_kinds()?, own),
            Which::Everyones => (self.workload_kinds()?, OWNER_LABEL.into()),
            Which::Like(job) => {
                let kind = job.workload.front().map(|object| object.owner.kind).filter(|kind| !kind.is_bare());
                let name = kind.map(|kind| pods::resource(kind.object, kind.api_version));
                (name.into_iter().chain(["pod".into()]).collect(), format!("{own},{JOB_LABEL}={}", job.ticket.job))
            }
        };
        Ok(lives(self.list(&kinds, &selector)?).iter().map(|live| self.run_of(live)).collect())
    }

    fn workload(&mut self, name: &str) -> Outcome<Option<Run>> {
        if !name.contains('/') {
            return Ok(None);
        }
        let live = self.fetch(&Run { handle: name.into(), ..Run::default() })?;
        Ok(live.map(|live| self.run_of(&live)))
    }

    fn submit(&mut self, job: &Job, replaced: &[Run]) -> Outcome<Submitted> {
        submit::submit(self, job, replaced)
    }

    fn look(&mut self, run: &Run) -> Outcome<Option<Run>> {
        if self.watched.get(&run.name).is_none_or(|watched| watched.pace.is_due()) {
            let live = self.fetch(run)?;
            let fresh = || Watched { live: None, pace: Pace::new(0.5, 5.0), logs: Logs::default() };
            let watched = self.watched.entry(run.name.clone()).or_insert_with(fresh);
            watched.pace.has_asked();
            let summary =
                |live: &Option<Live>| live.as_ref().map(|live| live.run(0)).map(|run| (run.state, run.reason));
            if summary(&live) != summary(&watched.live) {
                watched.pace.hurry();
            }
            watched.live = live;
        }
        Ok(self.watched[&run.name].live.as_ref().map(|live| self.run_of(live)))
    }

    fn output(&mut self, run: &Run, wanted: &Wanted, sink: &mut dyn FnMut(Line<'_>)) -> Outcome<()> {
        if !self.watched.contains_key(&run.name) {
            self.look(run)?;
        }
        let Some(Watched { live, logs, pace }) = self.watched.get_mut(&run.name) else { return Ok(()) };
        let has_stopped = logs.read(&self.kubectl, live.as_ref(), run, wanted, sink)?;
        if has_stopped {
            pace.hurry();
        }
        Ok(())
    }

    fn cancel(&mut self, run: &Run) -> Outcome<bool> {
        let delete = ["delete", "--wait=false", "--ignore-not-found", "--output=name"];
        let mut removed = Vec::new();
        if !run.handle.is_empty() {
            removed = self.kubectl.call(&[&delete[..], &["--", &run.handle]].concat())?;
        }
        // The garbage collector would come to these too, but for those of a submission that was cut short.
        if run.has_ticket {
            let others = COMPANIONS.into_iter().chain(["jobs.batch", "pods"]).map(String::from);
            let kinds = self.served(resources_of(&[Usage::Service]).into_iter().chain(others))?.join(",");
            let answer = self.kubectl.answer(&[&delete[..], &[&kinds, &selector_of(run)]].concat(), None)?;
            removed.extend(answer.tolerating(&["(Forbidden)"])?);
        }
        Ok(removed.contains(&b'/'))
    }

    fn evidence(&mut self, run: &Run) -> Outcome<Evidence> {
        let mut evidence = Evidence::default();
        let Some(live) = self.live(run)? else { return Ok(evidence) };
        let statuses = self.statuses(&live, run, &mut evidence)?;
        let witnesses = live.witnesses(&run.ticket);
        let kubectl = &self.kubectl;
        let answers: Vec<_> = thread::scope(|scope| {
            let read = |(index, (speaker, is_previous)): (usize, &(pods::Speaker, bool))| {
                let tail = if index == 0 { "--tail=-1" } else { "--tail=2000" };
                let words = ["logs".into(), speaker.pod.to_string(), tail.into(), format!("--previous={is_previous}")];
                scope.spawn(move || kubectl.call(&words.each_ref().map(String::as_str)))
            };
            let readers: Vec<_> = witnesses.iter().take(MOST_WITNESSES).enumerate().map(read).collect();
            readers.into_iter().filter_map(|reader| reader.join().ok()).collect()
        });
        for ((speaker, _), answer) in witnesses.iter().zip(answers) {
            match answer {
                Ok(log) => evidence.logs.push((speaker.mark.clone(), log)),
                Err(Failure::Refused(said)) => {
                    evidence.gaps.push(format!("the log of {} could not be read: {said}", speaker.mark));
                }
                Err(failure) => return Err(failure),
            }
        }
        if let Some(init) = live.failed_init() {
            let words = ["logs", init.0, "--tail=200", &format!("--container={}", init.1)];
            evidence.logs.splice(0..0, kubectl.call(&words).ok().map(|log| (format!("container {}", init.1), log)));
        }
        evidence.logs.push(("the cluster's account".into(), statuses.into_bytes()));
        evidence.unplaced = live.unplaced().map(Data::to_json);
        evidence.workload = Some(live.lead.to_json());
        Ok(evidence)
    }

    fn nodes(&mut self) -> Outcome<String> {
        Ok(String::from_utf8_lossy(&self.kubectl.call(&["get", "nodes", "--output=json"])?).into_owned())
    }
}
