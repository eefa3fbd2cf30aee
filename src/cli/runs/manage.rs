//! `accelc status`, `logs` and `cancel`.

use std::process::ExitCode;

use super::Stop;
use super::arguments::{Cancel, Logs, Status};
use super::find::{Finder, Found};
use super::places::{Connected, Survey};
use super::screen::Screen;
use super::watch::{Followed, Watch};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, and_list, count, shown};
use crate::cli::Invocation;
use crate::diagnose::{Run, Ticket};
use crate::kube::names::is_label_value;
use crate::launch::{self, Wanted, Which};
use crate::report::{self, Report};

pub fn status(call: &Invocation, request: &Status) -> Result<ExitCode, Stop> {
    let mut finder = Finder::new(Survey::of_folder(call).places(&request.place, request.name.as_deref())?);
    let (runs, mut stops) = match &request.name {
        Some(name) if request.all => {
            let (mut runs, stops) = finder.all(Which::Everyones);
            runs.retain(|(_, run)| run.name == *name || run.ticket.job == *name);
            (runs, stops)
        }
        Some(name) => (vec![finder.require(name)?], Vec::new()),
        None => finder.all(if request.all { Which::Everyones } else { Which::Own }),
    };
    let mut screen = Screen::new(call);
    if runs.is_empty() && !finder.connected.is_empty() && stops.is_empty() && !request.format.json {
        let whose = if request.all { "there are" } else { "you have" };
        screen.say(&format!("{whose} no runs in {}", and_list(finder.connected.iter().map(Connected::describe))));
    }
    let mut table = report::status::Status::default();
    let has_answer = !runs.is_empty() || stops.is_empty();
    for (index, run) in runs {
        table.add(finder.connected[index].name(), run);
    }
    if has_answer {
        crate::cli::print(vec![if request.format.json { table.to_json() } else { table.to_text() }])?;
    }
    let last = stops.pop();
    call.tell(&stops.iter().map(Stop::diagnostic).collect::<Vec<_>>());
    last.map_or(Ok(ExitCode::SUCCESS), Err)
}

pub fn logs(call: &Invocation, request: &Logs) -> Result<ExitCode, Stop> {
    let mut finder = Finder::new(Survey::of_folder(call).places(&request.place, Some(&request.name))?);
    let (index, run) = finder.require(&request.name)?;
    check_node(request, &run)?;
    let wanted = Wanted { rank: request.rank, role: request.role.clone(), is_following: request.follow };
    let watch = Watch::of_logs(call, finder.connected, wanted);
    let followed = Followed::new(index, run.clone(), None);
    if request.follow {
        launch::catch_interrupts();
        return watch.follow(vec![followed]);
    }
    if watch.print_once(followed)? == 0 {
        let why =
            if run.state.has_ended() { "it printed nothing, or its logs are gone" } else { "it has no output yet" };
        Screen::new(call).say(&format!("{} is {}: {why}", run.name, run.state));
    }
    Ok(ExitCode::SUCCESS)
}

fn check_node(request: &Logs, run: &Run) -> Result<(), Diagnostic> {
    let ticket = &run.ticket;
    if let Some(role) = request.role.as_ref().filter(|role| run.has_ticket && !ticket.roles.contains(role)) {
        let error = Diagnostic::general(Code::Flag, format!("{} has no role {}", run.name, shown(role)));
        return Err(error.suggest_name(role, ticket.roles.iter().map(Text::as_str)));
    }
    let all = ticket.parts.filter(|_| ticket.is_array()).unwrap_or(ticket.nodes);
    match request.rank.filter(|&rank| run.has_ticket && rank >= all) {
        Some(rank) => {
            let message = format!("{} has {}, and so no rank {rank}", run.name, count(all, "node"));
            Err(Diagnostic::general(Code::Flag, message).help("--rank counts nodes, from 0"))
        }
        None => Ok(()),
    }
}

pub fn cancel(call: &Invocation, request: &Cancel) -> Result<ExitCode, Stop> {
    let first = request.names.first().map(Text::as_str);
    let mut finder = Finder::new(Survey::of_folder(call).places(&request.place, first)?);
    let mut screen = Screen::new(call);
    let mut mistakes = Vec::new();
    // Every name is looked up first, so that one which is given twice does not come to mean an older run.
    let mut chosen: Vec<Found> = Vec::new();
    for name in &request.names {
        match finder.find(name)? {
            Some((index, run)) if !request.force && run.ticket.owner != *finder.connected[index].scheduler.owner() => {
                mistakes.push(not_yours(&run));
            }
            Some(found) => chosen.push(found),
            None if remove_remains(&mut finder, name)? => screen.say(&format!("what was left of {name} is removed")),
            None => mistakes.push(finder.unknown(name)),
        }
    }
    for (index, run) in chosen {
        let Connected { place, scheduler } = &mut finder.connected[index];
        screen.say(&match scheduler.cancel(&run).map_err(|failure| place.stop(failure))? {
            true if run.state.has_ended() => format!("{} had ended, and is removed", run.name),
            true => format!("{} is cancelled", run.name),
            false => format!("{} has ended already", run.name),
        });
    }
    call.tell(&mistakes);
    Ok(if mistakes.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn not_yours(run: &Run) -> Diagnostic {
    let owner = &run.ticket.owner;
    let whose = if owner.is_empty() { "was not made by `accelc run`".into() } else { format!("is {owner}'s") };
    Diagnostic::general(Code::NotYours, format!("{} {whose}, so it is left as it is", run.name))
        .help("--force cancels it all the same")
}

/// A submission that was cut short may have left objects, and no run.
fn remove_remains(finder: &mut Finder, name: &Text) -> Result<bool, Stop> {
    let mut has_removed = false;
    for Connected { place, scheduler } in
        finder.connected.iter_mut().filter(|_| is_label_value(name) && !name.is_empty())
    {
        let ticket = Ticket { owner: scheduler.owner().clone(), ..Ticket::default() };
        let remains = Run { name: name.clone(), ticket, has_ticket: true, ..Run::default() };
        has_removed |= scheduler.cancel(&remains).map_err(|failure| place.stop(failure))?;
    }
    Ok(has_removed)
}
