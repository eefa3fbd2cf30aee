//! Chooses a workload's kind, and refuses what that kind cannot honour.

use super::keys;
use super::part::Part;
use crate::base::choice::Named;
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::Span;
use crate::base::text::{count, or_list, shown};
use crate::catalog::{Shape, mount};
use crate::kinds::{self, Wishes};
use crate::kube::Needs;
use crate::kube::names::{LONGEST_LABEL, is_dns_label};
use crate::lang::schema::{Given, Record};
use crate::plan::{
    Abilities, Connection, Framework, Group, Hardware, Kind, Member, PeerService, Queueing, Retries, Side, Workload,
    WorkloadObject, fields,
};

pub fn choose(whole: &Record, first: &Part<'_>) -> &'static Kind {
    let Shape { nodes, slices, .. } = first.assignment.map_or(Shape::plain(1, 0), |assignment| assignment.shape);
    if keys::is_service(whole) {
        return kinds::for_service(nodes);
    }
    let restarts = whole.value(fields::RETRIES) > Some(0) || whole.is_on(fields::RESUME);
    let wishes = Wishes {
        is_composite: slices > 1 || first.role.is_some(),
        restarts_together: nodes > 1 && restarts && !whole.may_have(fields::ARRAY),
        has_schedule: whole.may_have(fields::SCHEDULE),
        framework: first.record.value(fields::FRAMEWORK),
    };
    match whole.value(keys::KIND) {
        // A schedule makes plain Jobs, so a template may well say that.
        Some(kind) if !(wishes.has_schedule && kind.is(kinds::plain())) => kind,
        _ => kinds::for_job(&wishes),
    }
}

/// `parts` are those that the workload's groups were made from, in the same order.
pub fn check(workload: &Workload, whole: &Record, mut parts: &[Part<'_>], report: &Reporter) {
    for object in workload.own_objects() {
        let own_parts = parts.split_off(..object.groups.len()).unwrap_or_default();
        KindCheck { object, kind: object.owner.kind, whole, report }.all(own_parts);
    }
}

fn use_kind(test: impl Fn(&Kind) -> bool) -> String {
    format!("use kind {}", kinds::names_where(test))
}

/// Why a kind cannot run this hardware at all.
fn obstacle(kind: &Kind, group: &Group) -> Option<(Span, String)> {
    let can = &kind.can;
    let Hardware { chip, shape, request, .. } = &group.hardware;
    if let Err(wanted) = (can.run_on)(chip) {
        return Some((request.all_accelerators, format!("runs only on {wanted}, not on {}", chip.name)));
    }
    if group.role.is_some() && !can.have_roles {
        return Some((request.size(), "cannot have roles".into()));
    }
    if shape.nodes > can.most_nodes {
        return Some((
            request.size(),
            format!("can have at most {}, and this needs {}", count(can.most_nodes, "node"), shape.nodes),
        ));
    }
    if let Some(slices) = request.slices
        && shape.slices > 1
        && kind.rendezvous.slice.is_none()
    {
        return Some((slices.span, "cannot span several slices".into()));
    }
    if shape.nodes > 1 && chip.torus.is_some() && !can.span_tpu_hosts {
        let why = "GKE introduces them only to the pods of an indexed Job";
        return Some((request.size(), format!("cannot run a TPU slice of {} hosts: {why}", shape.nodes)));
    }
    if can.frameworks.iter().any(|framework| chip.runs(framework.name())) {
        return None;
    }
    let usual = can.frameworks.first()?;
    Some((request.all_accelerators, format!("runs {usual}, which is not known to run on {}", chip.name)))
}

struct KindCheck<'r> {
    object: WorkloadObject<'r>,
    kind: &'r Kind,
    whole: &'r Record,
    report: &'r Reporter,
}

impl KindCheck<'_> {
    fn all(&self, parts: &[Part<'_>]) {
        if self.object.has_roles() && !self.kind.can.have_roles {
            return self.refuse(parts[0].record.name.span, "cannot have roles", use_kind(|kind| kind.can.have_roles));
        }
        for (group, part) in self.object.groups.iter().zip(parts) {
            match obstacle(self.kind, group) {
                Some((span, problem)) => {
                    self.refuse(span, &problem, use_kind(|other| obstacle(other, group).is_none()));
                }
                None => self.framework(group),
            }
            self.pod(&part.record);
            self.additions(group);
            self.program(group, &part.record);
            self.name(group);
        }
        self.running();
        self.repeating();
        self.report.extend((self.kind.caveats)(self.object, self.whole));
    }

    fn refuse(&self, span: Span, problem: &str, help: impl Into<String>) {
        let article = if self.kind.name.starts_with(['A', 'M']) { "an" } else { "a" };
        let error = Diagnostic::new(Code::Unsupported, span, format!("{article} {} {problem}", self.kind.name));
        let chosen_by =
            self.whole.span(keys::KIND).or(self.whole.span(fields::SCHEDULE)).filter(|chosen_by| *chosen_by != span);
        self.report.push(error.help(help).label(chosen_by.unwrap_or_default(), "this sets the kind"));
    }

    fn framework(&self, group: &Group) {
        let carried = self.kind.can.frameworks;
        let framework = group.framework;
        if !carried.is_empty() && !carried.contains(&framework) {
            let others = or_list(carried.iter().map(|known| format!("\"{known}\"")));
            let help = format!(
                "use framework {others}, or kind \"{}\"",
                kinds::for_job(&Wishes { framework: Some(framework.value), ..Wishes::default() }).name
            );
            self.refuse(framework.span, &format!("cannot carry framework \"{}\"", framework.value), help);
        } else if carried.is_empty() && matches!(framework.value, Framework::Mpi | Framework::Ray) {
            let what = if framework.value == Framework::Mpi { "the ranks of an MPI program" } else { "a Ray cluster" };
            let help = use_kind(|kind| kind.can.frameworks.contains(&framework));
            self.refuse(framework.span, &format!("cannot start {what}"), help);
        }
    }

    /// What the hardware adds to a pod must have a place in the kind's schema too.
    fn additions(&self, Group { pod, hardware, .. }: &Group) {
        let of_fabric = match &hardware.connection {
            Connection::Fabric(fabric) => fabric.needs(1, None, false),
            _ => Needs::default(),
        };
        let problem = match &self.kind.can {
            Abilities { have_sidecars: false, .. } if !pod.claims.is_empty() => "cannot claim devices",
            Abilities { have_sidecars: false, .. } if !of_fabric.helpers.is_empty() => {
                "cannot have its fabric's sidecar"
            }
            Abilities { mark_pods: false, .. } if !of_fabric.on_pod.is_empty() => {
                "cannot annotate its pods for their fabric"
            }
            _ => return,
        };
        let problem = format!("{problem}: its schema has no place for that");
        self.refuse(
            hardware.request.all_accelerators,
            &problem,
            use_kind(|kind| kind.can.have_sidecars && kind.can.most_nodes > 1),
        );
    }

    fn program(&self, group: &Group, record: &Record) {
        if let Some(after) = record.span(fields::AFTER)
            && !self.kind.can.order_roles
        {
            self.refuse(after, "starts all its roles at once", use_kind(|kind| kind.can.order_roles));
        }
        let Some(driver) = &self.kind.driver else { return };
        if !record.may_have(fields::COMMAND) && !record.may_have(fields::SCRIPT) {
            self.refuse(
                self.object.outline.name.span,
                &format!("needs a program for its {} to start", driver.name),
                "add a `command` or a `script`",
            );
        } else if let Some((span, problem)) = (driver.obstacle)(self.object, group) {
            self.refuse(span, &problem, "remove that, or use another kind");
        }
    }

    fn repeating(&self) {
        let can = &self.kind.can;
        let running = &self.object.outline.running;
        match &running.schedule {
            Some(schedule) if !can.keep_schedule => self.refuse(
                schedule.times.span,
                "cannot have a schedule, which makes only plain Jobs",
                "remove `kind`, or `schedule`",
            ),
            None if can.keep_schedule && !self.whole.may_have(fields::SCHEDULE) => {
                self.refuse(self.whole.at(keys::KIND), "needs a `schedule`", "add one, such as \"0 2 * * *\"")
            }
            _ => {}
        }
        if let Some(array) = running.array
            && !can.have_arrays
        {
            self.refuse(array.runs.span, "cannot be an array", "write a job for each run with `for`");
        }
        let is_piecemeal = can.retry == Retries::OnePod && self.object.pods() > 1;
        if let Some(span) = running.resumes
            && (!can.resume || is_piecemeal)
        {
            let problem = if can.resume {
                "cannot restart several nodes as a whole"
            } else {
                "cannot tell a preemption from a failure"
            };
            self.refuse(
                span,
                problem,
                use_kind(|kind| kind.can.resume && kind.can.retry == Retries::WholeJob) + ", or `retries`",
            );
        }
    }

    fn pod(&self, record: &Record) {
        let kind = self.kind;
        if let Some(sidecar) = record.block(&keys::SIDECAR)
            && !kind.can.have_sidecars
        {
            self.refuse(
                sidecar.name.span,
                "cannot have a sidecar: its schema has no place for one",
                use_kind(|kind| kind.can.have_sidecars),
            );
        }
        if kind.can.mark_pods {
            return;
        }
        for Given { name, key, .. } in
            [fields::LABELS, fields::ANNOTATIONS].into_iter().filter_map(|key| record.field(key))
        {
            let message =
                format!("`{name}` reach only the {} itself: its schema has no place for those of pods", kind.name);
            let help = use_kind(|other| other.can.mark_pods && other.rendezvous.launches == kind.rendezvous.launches);
            self.report.push(
                Diagnostic::new(Code::Doubtful, *key, message)
                    .topic(Topic::UnusedField)
                    .help(help + " if the pods need them"),
            );
        }
        let annotated = record.blocks(&mount::BLOCK).filter(|block| !super::buckets::is_in_s3(block));
        for bucket in annotated.filter_map(|block| block.span(mount::BUCKET)) {
            self.refuse(bucket, "cannot annotate its pods, which mounting a bucket needs", "mount a claim with `pvc`");
        }
    }

    fn name(&self, group: &Group) {
        let workload = self.object.outline;
        let kind = self.kind;
        let name = &self.object.owner.name;
        if !is_dns_label(&workload.name) {
            return;
        }
        // Each run of an array is a pod with an index, as each node of another job is.
        let member = group.member(kind);
        let suffix = (kind.longest_suffix)(Member {
            nodes: workload.running.array.map_or(member.nodes, |array| array.runs.value),
            ..member
        });
        let most = LONGEST_LABEL.saturating_sub(suffix.len()).min(kind.longest_name);
        if name.len() > most {
            let run = match group.side {
                _ if *name == workload.name.value => String::new(),
                Side::Whole => " with the suffix of --run".into(),
                side => format!(" with `-{side}`"),
            };
            let message =
                format!("this name has {} characters{run}, and this {} can have at most {most}", name.len(), kind.name);
            let mut help = format!("shorten it by {}", name.len() - most);
            if !suffix.is_empty() {
                help += &format!(": names are made from it by adding `{suffix}`, and end at {LONGEST_LABEL}");
            }
            self.report.push(Diagnostic::new(Code::NameTooLong, workload.name.span, message).help(help));
        }
        let names_a_service = self.object.has_service() || kind.rendezvous.service == PeerService::Operator;
        if names_a_service && name.starts_with(|c: char| c.is_ascii_digit()) {
            let message = format!("{} must start with a letter, since a Service is named after it", shown(name));
            let error = Diagnostic::new(Code::InvalidName, workload.name.span, message);
            self.report.push(error.help(format!("write \"job-{}\", say", workload.name.value)));
        }
    }

    fn running(&self) {
        let can = &self.kind.can;
        let workload = self.object.outline;
        let whole = self.whole;
        let problem = match can.retry {
            _ if workload.running.retries == 0 => None,
            Retries::Never => Some("cannot restart a limited number of times"),
            Retries::OnePod | Retries::OneContainer if self.object.pods() > 1 => {
                Some("restarts pods one by one, and cannot restart a job of several as a whole")
            }
            Retries::OneContainer if workload.running.timeout.is_some() => {
                Some("with retries has one deadline for all attempts, so it cannot give each the `timeout`")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            let help = format!("remove `retries`, or {}", use_kind(|kind| kind.can.retry == Retries::WholeJob));
            self.refuse(whole.at(fields::RETRIES), problem, help);
        }
        if let Some(keep) = whole.span(fields::KEEP)
            && !can.expire
        {
            let help = format!("remove it, or {}", use_kind(|kind| kind.can.expire));
            self.refuse(keep, "is never removed by itself, so it cannot have `keep`", help);
        }
        if let Some(queue) = whole.span(fields::QUEUE)
            && !can.mark_pods
        {
            self.refuse(queue, "cannot be queued: Kueue does not know the kind", use_kind(|kind| kind.uses_volcano));
        }
        if let Some(queue) = workload.running.queue_of(Queueing::Volcano)
            && workload.cluster.as_ref().is_some_and(|cluster| cluster.queue(queue).is_some())
        {
            let message =
                format!("{} is a queue of Kueue's, and Volcano refuses a job in a queue that it lacks", shown(queue));
            let help = format!("create a Volcano queue of this name too, or {}", use_kind(|kind| kind.runs_as_jobs));
            self.report
                .push(Diagnostic::new(Code::Doubtful, queue.span, message).topic(Topic::OperatorLimit).help(help));
        }
        if let Some(patch) = &self.object.owner.service_patch
            && !self.object.has_service()
        {
            self.refuse(patch.span, "like this one has no Service to patch", "remove `service` from the patch");
        }
    }
}
