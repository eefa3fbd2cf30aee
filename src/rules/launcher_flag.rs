use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::count;
use crate::catalog::{Launch, Launcher, Meaning};
use crate::engines::flags::CommandLine;
use crate::kube::Container;
use crate::kube::names::PROCESSES_VARIABLE;
use crate::plan::{Language, OWN_HOST, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "launcher-flag",
    doc: "The flags of torchrun, accelerate, deepspeed and Ray must agree with the pods. With more processes than \
        chips two share a device and fail. With a wrong count or address of nodes, each waits for ever or trains \
        alone.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", chips = 2, image = "example.com/a:1"
  command = "torchrun« --nproc_per_node=4|» train.py"
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      command: [torchrun, --nproc_per_node=«2|1», train.py]
      resources: {limits: {nvidia.com/gpu: 1}}"#;

/// No server has more cores than this, let alone devices.
const MOST_OF_ANY_NODE: u64 = 384;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let asked = set.asked().zip(set.chips.as_ref());
    let devices = asked.map(|(asked, chips)| Spanned::new(asked.value * chips.processes_per_chip(), asked.span));
    // A batch script may get whole nodes without counting their chips.
    if devices.is_none() && set.kind.is_some() {
        return;
    }
    if let Some(told) = set.written.as_ref().and_then(gpus_told_to_ray) {
        found.extend(too_many(set, told, "num-gpus", devices));
    }
    let lines = set.pod.containers.iter().flat_map(|own| own.command_lines().into_iter().map(move |line| (own, line)));
    for (container, line) in lines {
        let Some(launch) = Launcher::find(&line) else { continue };
        if let Some(tasks) = set.tasks.filter(|tasks| tasks.value > 1) {
            found.extend(once_for_each_task(&launch, tasks, line[launch.end - 1].span));
        }
        let names = launch.launcher.flags_for(Meaning::ProcessesOfNode);
        // The processes of a TPU are not counted by its chips.
        if set.chips.as_ref().is_none_or(|chips| chips.family.torus.is_none()) {
            let by_flag = CommandLine::new(launch.own_words).count(&names);
            let told = by_flag
                .map(|each| (each, spelling(&launch, names[0])))
                .or_else(|| by_variable(set, container, &launch));
            found.extend(told.and_then(|(each, name)| too_many(set, each, name, devices)));
        }
        if let Some(peers) = set.peers
            && let Some(warning) =
                all_processes(&launch, peers.value, devices).or_else(|| against_peers(set, &launch, peers.value))
        {
            found.push(warning.label(peers.span, format!("the {}s", set.noun())));
        }
    }
}

fn once_for_each_task(launch: &Launch<'_>, tasks: Spanned<u64>, span: Span) -> Option<Diagnostic> {
    let each = CommandLine::new(launch.own_words).count(&launch.launcher.flags_for(Meaning::ProcessesOfNode));
    if each.is_some_and(|each| each.value == 1) {
        return None;
    }
    let name = &launch.launcher.name;
    let message =
        format!("{name} starts a process for each chip, and is itself started {} times on each node", tasks.value);
    let warning = Diagnostic::new(Code::Doubtful, span, message).label(tasks.span, "the tasks");
    Some(warning.help(format!("start one task on each node, or start the program without {name}")))
}

/// The processes of a pod as torchrun is told them without its flag, and the name of that field or variable.
fn by_variable(set: &PodSet<'_>, container: &Container, launch: &Launch<'_>) -> Option<(Spanned<u64>, &'static str)> {
    let flags = launch.launcher.flags_for(Meaning::ProcessesOfNode);
    if launch.launcher.name != "torchrun" || flags.iter().any(|flag| spelling_of(launch, flag).is_some()) {
        return None;
    }
    let of_object = set.written.as_ref().and_then(|written| {
        written.kind.paths.processes.iter().find_map(|path| Some((written.object.at(path)?.spanned_text()?, *path)))
    });
    let own = container.env.text_of(PROCESSES_VARIABLE).map(|text| (text.clone(), PROCESSES_VARIABLE));
    let (given, name) = of_object.or(own).filter(|(given, _)| given.span.is_written())?;
    Some((Spanned::new(given.parse().ok()?, given.span), name.rsplit('.').next()?))
}

fn gpus_told_to_ray(written: &PodTemplate<'_>) -> Option<Spanned<u64>> {
    let head = written.path.strip_suffix(".template").and_then(|path| written.object.at(path));
    let given = head.unwrap_or(written.holder).at("rayStartParams.num-gpus")?;
    Some(given.spanned(given.scalar_text()?.parse().ok()?))
}

/// A flag as the user spelt it.
fn spelling<'w>(launch: &Launch<'w>, flag: &'w str) -> &'w str {
    spelling_of(launch, flag).unwrap_or(flag)
}

fn spelling_of<'w>(launch: &Launch<'w>, flag: &str) -> Option<&'w str> {
    let mut names = launch.own_words.iter().filter_map(|word| word.split('=').next());
    names.find(|name| name.replace('_', "-") == flag.replace('_', "-"))
}

fn too_many(set: &PodSet<'_>, told: Spanned<u64>, flag: &str, devices: Option<Spanned<u64>>) -> Option<Diagnostic> {
    let Some(devices) = devices else {
        let message = format!("`{flag}` is {}, and no node has that many devices or cores", told.value);
        return (told.value > MOST_OF_ANY_NODE)
            .then(|| Diagnostic::new(Code::Doubtful, told.span, message).help("it counts the processes of one node"));
    };
    if told.value <= devices.value {
        return None;
    }
    let message = format!("`{flag}` is {}, and the {} has {}", told.value, set.noun(), count(devices.value, "device"));
    let warning = Diagnostic::new(Code::Doubtful, told.span, message).label(devices.span, "its chips");
    Some(warning.help(format!("make it {}, or leave it out", devices.value)))
}

fn all_processes(launch: &Launch<'_>, pods: u64, devices: Option<Spanned<u64>>) -> Option<Diagnostic> {
    let line = CommandLine::new(launch.own_words);
    let names = launch.launcher.flags_for(Meaning::AllProcesses);
    let all = line.count(&names)?;
    let each = devices?.value;
    let nodes = line.count(&launch.launcher.flags_for(Meaning::Nodes)).map_or(pods, |nodes| nodes.value);
    let right = each.saturating_mul(nodes);
    let message = if all.value > right {
        format!("{} processes are more than the job has devices", all.value)
    } else if all.value == each && nodes > 1 {
        format!(
            "`{}` counts the processes of all nodes together, so {each} of the {right} devices are used",
            spelling(launch, names[0])
        )
    } else {
        return None;
    };
    Some(Diagnostic::new(Code::Doubtful, all.span, message).help(format!("make it {right}")))
}

fn against_peers(set: &PodSet<'_>, launch: &Launch<'_>, pods: u64) -> Option<Diagnostic> {
    let launcher = launch.launcher;
    let line = CommandLine::new(launch.own_words);
    let noun = set.noun();
    // One pod may be written out for each node.
    if pods == 1 {
        return None;
    }
    let alone_flags = launcher.flags_for(Meaning::Alone);
    if let Some(span) = line.place(&alone_flags) {
        let message = format!("with `{}` each of the {pods} {noun}s trains alone", alone_flags[0]);
        return Some(Diagnostic::new(Code::Doubtful, span, message).help("remove it"));
    }
    // A Job starts its later pods only when the first have ended.
    let completions = set.written.as_ref().and_then(|written| written.object.at("spec.completions")?.as_amount());
    // Several objects may make up one job, and several tasks of a node may each count as a node.
    let agrees = |told: u64| match set.kind {
        Some(_) => told == pods || told.is_multiple_of(pods) && completions != Some(told),
        None => {
            told == pods || set.tasks.is_some_and(|tasks| told == pods * tasks.value) || set.roles_of_script.len() > 1
        }
    };
    let node_flags = launcher.flags_for(Meaning::Nodes);
    if let Some(nodes) = line.count(&node_flags).filter(|nodes| !agrees(nodes.value)) {
        let message = format!("`{}` is {}, and there are {pods} {noun}s", spelling(launch, node_flags[0]), nodes.value);
        return Some(Diagnostic::new(Code::Doubtful, nodes.span, message).help("make the two agree"));
    }
    let address = line.text(&[launcher.flags_for(Meaning::Address), launcher.flags_for(Meaning::Endpoint)].concat())?;
    if !matches!(address.split(':').next(), Some("localhost" | "127.0.0.1" | OWN_HOST)) {
        return None;
    }
    let message = format!("each of the {pods} {noun}s looks for the others at {}, which is itself", address.value);
    let help = format!("give the host name of the first {noun}, or leave it out where it is set for you");
    Some(Diagnostic::new(Code::Doubtful, address.span, message).help(help))
}
