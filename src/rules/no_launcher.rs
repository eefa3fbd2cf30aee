use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::catalog::Launcher;
use crate::kube::Container;
use crate::plan::{Framework, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "no-launcher",
    doc: "A PyTorch program that plain `python` starts once on each node has no RANK or WORLD_SIZE. It then fails, or \
          trains alone on each node. Where an operator gives each pod a rank, it uses only one of the pod's chips \
          unless it starts processes of its own, which is a note.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", nodes = 2, image = "example.com/a:1", command = "«python|torchrun» train.py" }"#;

/// A program that is given one of these joins its peers by itself.
const TELLING: [&str; 5] = ["RANK", "WORLD_SIZE", "ACCEL_COORDINATOR", "MASTER_ADDR", "ACCEL_ROLE_"];

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    found.extend(one_process_for_several_chips(set));
    let Some(framework) = set.framework.filter(|framework| framework.value == Framework::PyTorch) else { return };
    let Some(peers) = set.peers.filter(|peers| peers.value > 1) else { return };
    let Some(main) = set.pod.containers.first() else { return };
    let is_told_by_operator = set.kind.is_some_and(|kind| kind.injects(framework.value).any(|name| name == "RANK"));
    let own_variables = main.env.0.iter().filter(|variable| variable.name.span.is_written());
    let mut texts =
        main.words().chain(own_variables.flat_map(|one| [Some(&one.name), one.content.as_text()]).flatten());
    let is_told = is_told_by_operator || texts.any(|text| TELLING.iter().any(|name| text.contains(name)));
    // A TPU's hosts are introduced by its own library.
    let is_on_tpus = set.chips.as_ref().is_some_and(|chips| chips.family.torus.is_some());
    if is_told || is_on_tpus || set.tasks.is_some() || set.server.is_some() || !around.is_sound {
        return;
    }
    let Some(program) = plain_python(main) else { return };
    let message = format!("no launcher starts this program, so on each of its {} nodes it has no rank", peers.value);
    let help = "start it with torchrun, or set `tasks = \"per-chip\"`; `framework = \"none\"` says that it finds its \
                peers by itself";
    found.push(Diagnostic::new(Code::Doubtful, program.span, message).label(peers.span, "the nodes").help(help));
}

/// The word `python`, if that is what starts the program.
fn plain_python(main: &Container) -> Option<Spanned<Text>> {
    let lines = main.command_lines();
    let is_python = |program: &str| program.rsplit('/').next().is_some_and(|name| name.starts_with("python"));
    let program = lines.last()?.first().filter(|program| is_python(program))?;
    lines.iter().all(|line| Launcher::find(line).is_none()).then(|| program.clone())
}

fn one_process_for_several_chips(set: &PodSet<'_>) -> Option<Diagnostic> {
    let main = set.pod.containers.first().filter(|main| main.wrappers.launch.is_none())?;
    let chips = set.asked().filter(|chips| chips.value > 1 && set.tasks.is_none())?;
    set.kind.filter(|kind| {
        kind.rendezvous.launches.is_some() && kind.injects(Framework::PyTorch).any(|name| name == "RANK")
    })?;
    let message = format!("plain python is one process, with one rank, for these {} chips", chips.value);
    let note = Diagnostic::new(Code::Habit, plain_python(main)?.span, message);
    Some(note.help("start it with torchrun, unless it starts a process for each chip by itself"))
}
