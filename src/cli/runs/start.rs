//! `accelc run`: checks, submits and follows.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;

use super::Stop;
use super::arguments::Start;
use super::places::{self, Connected, Place};
use super::screen::Screen;
use super::watch::{Followed, Watch};
use crate::base::diagnostic::{Code, Diagnostic, Severity};
use crate::base::text::{and_list, count};
use crate::catalog::Cluster;
use crate::cli::Invocation;
use crate::diagnose::{Purpose, Run, State, Ticket};
use crate::launch::{self, Failure, Job, Local, Which};
use crate::plan::{Framework, Group, Submission};
use crate::project::Launchable;

pub fn run(call: &Invocation, request: &Start) -> Result<ExitCode, Stop> {
    let Some((all, clusters)) = compile(call, request)? else { return Ok(ExitCode::FAILURE) };
    let mut screen = Screen::new(call);
    if request.local {
        return rehearse(call, all, screen);
    }
    let mut places = Vec::new();
    for Launchable { workload, .. } in &all {
        let cluster = places::meant(workload.cluster.as_deref(), &clusters, &request.reach)?;
        places::check_route(cluster, &clusters, &request.reach, request.sources.cluster.is_some())?;
        places.push(Place::of(cluster, workload.namespace(), &request.reach));
    }
    let mut connected: Vec<Connected> = Vec::new();
    let mut jobs = Vec::new();
    for (Launchable { workload, output, origin, .. }, place) in all.into_iter().zip(places) {
        let index = connected.iter().position(|other| other.place.route == place.route).unwrap_or(connected.len());
        if index == connected.len() {
            connected.push(place.connect()?);
        }
        let mut ticket = Ticket::of(&workload, launch::now().as_millis() as u64);
        ticket.owner = connected[index].scheduler.owner().clone();
        jobs.push((index, Job { workload, output, ticket }, origin));
    }
    for (index, job, _) in &jobs {
        screen.say(&format!("{}: {} on {}", job.workload.object_name, size(job), connected[*index].describe()));
    }
    if jobs.len() > 1 && !request.yes {
        confirm(jobs.iter().map(|(_, job, _)| &job.ticket), &mut screen)?;
    }

    launch::catch_interrupts();
    let mut followed = Vec::new();
    for (index, job, origin) in jobs.into_iter().take_while(|_| !launch::is_interrupted()) {
        let run = submit(&mut connected[index], &job, request, &mut screen)?;
        if request.detach {
            screen.print(&run.name);
            let follow = connected[index].place.command("logs --follow", &run.name);
            screen.say(&format!("{} is submitted; {follow} follows it", run.name));
        } else if job.ticket.purpose == Purpose::Schedule {
            let cancel = connected[index].place.command("cancel", &run.name);
            screen.say(&format!("{} runs on its schedule until {cancel}", run.name));
        } else {
            followed.push(Followed::new(index, run, Some(origin)));
        }
    }
    Watch::of_run(call, screen, connected).follow(followed)
}

/// The workloads, and all clusters in scope.
type Compiled = (Vec<Launchable>, Vec<Arc<Cluster>>);

/// It gives `None` after errors, which have been shown.
fn compile(call: &Invocation, request: &Start) -> Result<Option<Compiled>, Diagnostic> {
    let mut sources = request.sources.clone();
    if sources.run_hash {
        return Err(Diagnostic::general(Code::Flag, "each call of `run` is a new run, so it takes no --run-hash"));
    }
    let id = sources.run.get_or_insert_with(launch::new_run_id).clone();
    sources.submission = Some(Arc::new(Submission { id, words: request.words.clone() }));
    if request.reach.is_given()
        && sources.cluster.is_none()
        && sources.paths.iter().all(|path| path.is_dir() || path.is_file())
    {
        let (clusters, _) = call.session.report.capture(|| call.open(sources.clone(), |project| project.clusters()));
        sources.cluster = places::named_by(&request.reach, &clusters).map(|cluster| cluster.name.clone());
    }
    let (all, clusters) = call.open(sources, |project| {
        let clusters = project.modules.iter().filter_map(|module| project.clusters_of(module)).flatten().collect();
        (project.launchable(request.local), clusters)
    });
    let mut findings = call.session.findings();
    call.session.report.finish();
    // Notes are about the cluster, which a rehearsal has none of.
    findings.retain(|one| !request.local || one.severity() != Severity::Note);
    let findings = call.rendered(&findings);
    call.say(&findings, None);
    if findings.iter().any(|one| call.is_fatal(one)) {
        return Ok(None);
    }
    if all.is_empty() {
        let error = Diagnostic::general(Code::NoRun, "these files have no job or service to run");
        return Err(error.help("`accelc init` writes a first one"));
    }
    Ok(Some((all, clusters)))
}

/// "16 h100 on 2 nodes, $110.08 an hour".
fn size(job: &Job) -> String {
    let Ticket { chips, nodes, price, .. } = job.ticket;
    let with_chips = job.workload.groups.iter().map(|group| &group.hardware.chip).filter(|chip| !chip.is_cpu());
    let models: indexmap::IndexSet<&str> = with_chips.map(|chip| chip.name.as_str()).collect();
    let what = if models.is_empty() { String::new() } else { format!("{chips} {} in ", and_list(models)) };
    let price = price.map(|price| format!(", ${price:.2} an hour,")).unwrap_or_default();
    format!("{what}{}{price}", count(nodes, "node"))
}

fn confirm<'t>(tickets: impl Iterator<Item = &'t Ticket>, screen: &mut Screen) -> Result<(), Diagnostic> {
    let (mut workloads, mut chips, mut price) = (0, 0, 0.0);
    for ticket in tickets {
        workloads += 1;
        chips += ticket.chips;
        price += ticket.price.unwrap_or(0.0);
    }
    let cost =
        if price > 0.0 { format!(", for ${price:.2} an hour as far as prices are known") } else { String::new() };
    let summary = format!("{workloads} workloads with {}{cost}", count(chips, "chip"));
    let mut answer = String::new();
    if io::stdin().is_terminal() && io::stderr().is_terminal() {
        screen.say(&format!("Submit these {summary}? [y/N]"));
        let _ = io::stdin().read_line(&mut answer);
    }
    if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        return Ok(());
    }
    let error = Diagnostic::general(Code::Flag, format!("nothing was submitted of these {summary}"));
    Err(error.help("pass --yes for all of them, or --only NAME for one"))
}

fn submit(cluster: &mut Connected, job: &Job, request: &Start, screen: &mut Screen) -> Result<Run, Stop> {
    let Connected { place, scheduler } = cluster;
    let name = &job.workload.object_name;
    let mut earlier = match scheduler.runs(if request.replace { Which::Own } else { Which::Like(job) }) {
        Err(Failure::Refused(_)) if !request.replace => Vec::new(),
        runs => runs.map_err(|failure| place.stop(failure))?,
    };
    earlier.retain(|run| run.ticket.job == job.ticket.job && run.name != *name && !run.state.has_ended());
    let submitted = match scheduler.submit(job, if request.replace { &earlier } else { &[] }) {
        Ok(submitted) => submitted,
        Err(Failure::Unreachable(said)) => {
            let [status, cancel] = ["status", "cancel"].map(|verb| place.command(verb, name));
            return Err(place.stop(Failure::Barred {
                problem: format!("the connection broke while {name} was being submitted: {said}"),
                help: format!("once it is back, {status} tells whether it runs, and {cancel} removes all of it"),
            }));
        }
        Err(failure) => return Err(place.stop(failure)),
    };
    for note in &submitted.notes {
        screen.say(&format!("{name}: {note}"));
    }
    for run in &earlier {
        let verb = if run.state == State::Queued { "waits for" } else { "holds" };
        screen.say(&match request.replace {
            true => format!("{} is cancelled", run.name),
            false => {
                let cancel = place.command("cancel", &run.name);
                format!(
                    "an earlier run still {verb} {}; {cancel} ends it, as --replace would",
                    count(run.ticket.chips, "chip")
                )
            }
        });
    }
    Ok(submitted.run)
}

fn rehearse(call: &Invocation, mut all: Vec<Launchable>, mut screen: Screen) -> Result<ExitCode, Stop> {
    if all.len() > 1 {
        let names = and_list(all.iter().map(|one| &one.workload.name.value));
        let error = Diagnostic::general(Code::Flag, format!("--local rehearses one workload, and there are {names}"));
        return Err(error.help("pick one with --only NAME").into());
    }
    let Launchable { workload: real, output, origin, rehearsal } = all.remove(0);
    let has_command = |group: &Group| !group.pod.containers[0].command.is_empty();
    let Some(rehearsal) = rehearsal.filter(|one| one.workload.groups.iter().all(has_command)) else {
        let message = "a rehearsal has no image, and so no entry point to run";
        return Err(Diagnostic::new(Code::MissingField, real.name.span, message).help("add a `command`").into());
    };
    let workload = rehearsal.workload;
    let mut ticket = Ticket { price: None, ..Ticket::of(&workload, 0) };
    if ticket.is_array() {
        (ticket.parts, ticket.nodes) = (None, 1);
    }
    let lead = &workload.groups[0];
    let has_ranks = lead.per_chip.is_some() || matches!(lead.framework.value, Framework::PyTorch | Framework::Mpi);
    let each =
        if has_ranks { format!(" of {}", count(lead.hardware.processes_per_node(), "rank")) } else { String::new() };
    let name = workload.object_name.clone();
    screen.say(&format!("{name}: a rehearsal of {}{each} on this machine", count(ticket.nodes, "node")));
    if !rehearsal.left_out.is_empty() {
        screen.say(&format!("{name}: it leaves out {}", and_list(&rehearsal.left_out)));
    }

    launch::catch_interrupts();
    let mut cluster =
        Connected { place: Place::of(None, None, &Default::default()), scheduler: Box::new(Local::new()) };
    let submitted = cluster.scheduler.submit(&Job { workload, output, ticket }, &[]);
    let submitted = submitted.map_err(|failure| Stop::Mistake(cluster.place.stop(failure).diagnostic()))?;
    for note in &submitted.notes {
        screen.say(&format!("{name}: {note}"));
    }
    Watch::of_rehearsal(call, screen, cluster).follow(vec![Followed::new(0, submitted.run, Some(origin))])
}
