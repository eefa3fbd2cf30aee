//! Chooses the scripts that stand before a program: to install, to start its tasks, and to pass a signal on.

use super::code;
use super::part::Part;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::Text;
use crate::catalog::Launcher;
use crate::kube::wrapper::{Install, Wrapper};
use crate::kube::{Container, Pod, quote};
use crate::plan::fields::{self, Tasks};
use crate::plan::{Context, Framework, USUAL_GRACE, role_variable};

/// A preempted pod is reported as ended this long after its grace, at the latest.
const SECONDS_TO_REPORT: u64 = 10;

/// The place of `tasks`, if the program is started once for each chip.
pub fn per_chip(context: &Context<'_>, framework: Framework, main: &Container) -> Option<Span> {
    let span = context.record.get(fields::TASKS).filter(|tasks| tasks.value == Tasks::PerChip)?.span;
    let has_driver = context.kind().is_some_and(|kind| kind.driver.is_some());
    let (problem, help) = if has_driver || matches!(framework, Framework::Ray | Framework::MindSpore) {
        ("this job's framework starts its own processes", "remove `tasks`")
    } else if context.record.may_have(fields::ENGINE_NAME) {
        ("an engine starts its own processes", "remove `tasks`")
    } else if main.command.is_empty() && context.owner.is_some() {
        ("an entry point that only the image knows cannot be started for each chip", "add a `command`")
    } else {
        return Some(span);
    };
    context.report.push(Diagnostic::new(Code::Conflict, span, problem).help(help));
    None
}

fn add_install(main: &mut Container, context: &Context<'_>) {
    let Some(text) = context.record.get(fields::INSTALL) else { return };
    let shell = context.record.value(fields::SHELL).unwrap_or_default().words();
    if context.owner.is_some() && main.command.is_empty() {
        let message = "`install` cannot be put before an entry point that only the image knows";
        context.report.push(Diagnostic::new(Code::MissingField, text.span, message).help("add a `command`"));
    }
    context.report.check(super::program::check_length("this script", text.len() + 1_000, text.span));
    main.wrappers.install = Some(Install { shell, text: text.value, folder: code::folder(context) });
}

/// `is_engine` says that the command is accelc's own, which takes its signals itself.
pub fn add(pod: &mut Pod, context: &Context<'_>, framework: Framework, parts: &[Part<'_>], is_engine: bool) {
    let grace = pod.settings.grace.unwrap_or(USUAL_GRACE);
    let main = &mut pod.containers[0];
    add_install(main, context);
    let Some(kind) = context.kind() else {
        main.wrappers.launch = (framework == Framework::Ray).then(|| ray_node(context, parts));
        return;
    };
    if kind.driver.is_some() || main.command.is_empty() {
        return;
    }
    let nodes = context.hardware.shape.nodes;
    let has_tasks = context.record.value(fields::TASKS) == Some(Tasks::PerChip);
    if has_tasks {
        let count = format!("tasks={}\n", context.hardware.processes_per_node());
        let purpose = "starts the program once for each chip. The first failure ends all.";
        let parts = [&count, include_str!("../../stdlib/shell/tasks.sh")];
        main.wrappers.launch = Some(Wrapper::new(shell_of(main), purpose, &parts));
    } else if main.env.has("JAX_COORDINATOR_ADDRESS") && main.env.has("ACCEL_NODE_RANK") && nodes > 1 && is_python(main)
    {
        let purpose = "waits until all pods run, since JAX gives up on a late one after five minutes.";
        let parts = [include_str!("../../stdlib/shell/jax-barrier.py")];
        main.wrappers.launch = Some(Wrapper::new(&main.command[0], purpose, &parts));
    }
    let resumes = context.outline.running.resumes.is_some();
    let has_peers = context.roles.iter().map(|(_, shape)| shape.pods()).sum::<u64>() > 1;
    let must_linger = resumes && has_peers;
    let has_a_shell = is_python(main) || launcher_of(main).is_some();
    let is_needed = has_tasks
        || main.wrappers.install.is_some()
        || (!is_engine && drops_signal(main))
        || (must_linger && has_a_shell);
    if context.record.value(fields::PASS_SIGNAL).unwrap_or(is_needed && context.outline.adds) {
        let linger = must_linger.then_some(grace + SECONDS_TO_REPORT);
        main.wrappers.relay = Some(Wrapper::relay(shell_of(main), resumes, linger));
    }
}

fn program(main: &Container) -> &str {
    main.command.first().and_then(|word| word.rsplit('/').next()).unwrap_or_default()
}

fn is_python(main: &Container) -> bool {
    program(main).starts_with("python")
}

/// The program's own shell is sure to be in the image.
fn shell_of(main: &Container) -> &'static str {
    if program(main) == "bash" { "bash" } else { "sh" }
}

fn launcher_of(main: &Container) -> Option<&'static Launcher> {
    let words: Vec<_> = main.words().cloned().collect();
    Launcher::find(&words).map(|launch| launch.launcher)
}

fn drops_signal(main: &Container) -> bool {
    let is_shell = ["sh", "bash"].contains(&program(main)) || program(main).ends_with(".sh");
    is_shell || launcher_of(main).is_some_and(|launcher| !launcher.passes_signal)
}

/// On Slurm, where no operator makes the cluster.
fn ray_node(context: &Context<'_>, parts: &[Part<'_>]) -> Wrapper {
    let hardware = context.hardware;
    let lead = parts[0].role.as_deref();
    let head = lead.map_or(Text::new_static("ACCEL_COORDINATOR"), role_variable);
    let head_rank = if lead == context.role { "0" } else { "none" };
    let nodes: u64 = context.roles.iter().map(|(_, shape)| shape.nodes).sum();
    let chips = hardware.shape.chips_per_node;
    let own_name = hardware.chip.other_names.ray_resource.as_ref();
    let resources = own_name.map(|name| format!("{{\"{name}\": {chips}}}")).unwrap_or_default();
    let gpus = if own_name.is_some() { 0 } else { chips };
    let settings =
        format!("head=${head} head_rank={head_rank} nodes={nodes} gpus={gpus} resources={}\n", quote::word(&resources));
    let purpose = "joins this node to the job's Ray cluster. The first node runs the program.";
    Wrapper::new("sh", purpose, &[&settings, include_str!("../../stdlib/shell/ray-node.sh")])
}
