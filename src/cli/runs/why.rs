//! `accelc why`: the reason why a run waits, failed or is slow.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use super::Stop;
use super::arguments::Why;
use super::find::Finder;
use super::places::{Connected, Survey};
use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::host::{self, MemoryHost};
use crate::base::text::{Text, printable};
use crate::cli::{Effect, Invocation};
use crate::diagnose::symptom::{self, Role};
use crate::diagnose::{Finding, Known, Origin, Reading, Run, State};
use crate::disk;
use crate::lang::eval::Session;
use crate::launch::{Evidence, Failure, Outcome};
use crate::project::{self, Options};
use crate::rules::Objects;

pub fn why(call: &Invocation, request: &Why) -> Result<ExitCode, Stop> {
    let (found, closing) = match &request.name {
        Some(name) => of_run(call, request, name)?,
        None => of_logs(call, &request.log)?,
    };
    Ok(call.finish(Effect::Judged { findings: call.rendered(&found), diff: None, closing: Some(closing) }))
}

fn of_logs(call: &Invocation, paths: &[PathBuf]) -> Result<(Vec<Diagnostic>, String), Diagnostic> {
    let mut reading = Reading::new();
    for path in paths {
        let name = disk::name_of(path);
        let read = match disk::is_standard_input(path) {
            true => reading.read(&name, io::stdin().lock()),
            false => File::open(path).and_then(|file| reading.read(&name, file)),
        };
        read.map_err(|error| host::unreadable(&name, &error))?;
    }
    let findings = reading.findings(Known::default());
    if findings.is_empty() {
        return Ok((Vec::new(), format!("None of the {} known symptoms is in this log.\n", symptom::ALL.len())));
    }
    // A log does not say whose it is, so it is held against the source only where there is no choice.
    let survey = Survey::of_folder(call);
    let origin = if let [only] = &survey.workloads[..] { Some(&only.origin) } else { None };
    Ok((findings.iter().map(|finding| finding.diagnostic(&call.session.sources, origin)).collect(), String::new()))
}

fn of_run(call: &Invocation, request: &Why, name: &Text) -> Result<(Vec<Diagnostic>, String), Stop> {
    let survey = Survey::of_folder(call);
    let mut finder = Finder::new(survey.places(&request.place, Some(name))?);
    let (index, run) = finder.require(name)?;
    let cluster = &mut finder.connected[index];
    let origin = survey.origin(&run.ticket.job).filter(|_| run.ticket.owner == *cluster.scheduler.owner());
    let found = explain(call, cluster, &run, origin).map_err(|failure| cluster.place.stop(failure))?;
    let reason = run.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let verdict = if found.is_empty() { " Nothing is known to be wrong with it." } else { "" };
    let verb = if matches!(run.state, State::Succeeded | State::Failed) { "has" } else { "is" };
    Ok((found, printable(format!("{} {verb} {}{reason}.{verdict}\n", run.name, run.state))))
}

pub fn explain(
    call: &Invocation,
    cluster: &mut Connected,
    run: &Run,
    origin: Option<&Origin>,
) -> Outcome<Vec<Diagnostic>> {
    let mut evidence = cluster.scheduler.evidence(run)?;
    let mut reading = Reading::new();
    for (name, log) in &evidence.logs {
        reading.read_text(name, log);
    }
    let mut findings = reading.findings(Known { state: Some(run.state), nodes: run.peers() });
    let mut nodes = None;
    // Nodes that an autoscaler is adding are in no listing yet.
    if evidence.unplaced.is_some() && !findings.iter().any(Finding::says_that_nodes_come) {
        match cluster.scheduler.nodes() {
            Ok(listing) => nodes = Some(listing),
            Err(Failure::Refused(_)) => {
                evidence.gaps.push("you may not list the nodes, so this rests on the scheduler's word alone".into());
            }
            Err(failure) => return Err(failure),
        }
    }
    let mut found = by_rules(&evidence, nodes, origin);
    if found.iter().any(Diagnostic::is_error) {
        findings.retain(|finding| !finding.is_of(Role::Waits));
    }
    if findings.iter().any(|finding| finding.is_of(Role::Slow)) || run.state != State::Running || origin.is_some() {
        found.retain(|one| one.code != Code::Slow);
    }
    found.splice(0..0, findings.iter().map(|finding| finding.diagnostic(&call.session.sources, origin)));
    found.extend(
        evidence.gaps.into_iter().map(|gap| Diagnostic::general(Code::Unchecked, gap).topic(Topic::NotChecked)),
    );
    Ok(found)
}

/// What `lint --inventory` says of the live objects about waiting and speed. The user has no file of those, so each
/// finding moves to the source, or has no place.
fn by_rules(evidence: &Evidence, nodes: Option<String>, origin: Option<&Origin>) -> Vec<Diagnostic> {
    const NODES: &str = "cluster.json";
    let options = Options { inventories: nodes.iter().map(|_| NODES.into()).collect(), ..Options::default() };
    let host = MemoryHost::default().with(NODES, nodes.unwrap_or_default());
    let session = Session::default();
    let mut found = Vec::new();
    // The pod is as admission has left it, and only the workload tells how many there are.
    for text in [&evidence.unplaced, &evidence.workload].into_iter().flatten() {
        project::open(&session, &host, Vec::new(), &options, |project| {
            let objects = project::read_manifest("", text.clone(), &session).unwrap_or_default();
            project.check_named(&Objects::new(&objects));
        });
        found = session.report.finish();
        found.retain(|one| one.rule == Some("pending") || one.code == Code::Slow);
        if found.iter().any(Diagnostic::is_error) {
            break;
        }
    }
    let moved = |one: &Diagnostic| {
        let fields: &[&str] = match &one.message {
            _ if one.code == Code::Slow => &["network", "nodes", "chips"],
            message if message.contains("taint") => &["tolerations", "accelerator"],
            message if message.contains("`memory`") => &["memory", "accelerator"],
            message if message.contains("`cpu`") => &["cpu", "accelerator"],
            message if message.contains("room for") || message.contains("less than") => &["nodes", "chips", "replicas"],
            _ => &["node_selector", "topology", "accelerator", "machine_type"],
        };
        let moved = Diagnostic::general(one.code, &one.message).with_severity(one.severity());
        let moved = moved.at_any(origin.map(|origin| origin.place(fields.iter().copied())));
        one.help.iter().fold(one.rule.into_iter().fold(moved, Diagnostic::of_rule), Diagnostic::help)
    };
    found.iter().map(moved).collect()
}
