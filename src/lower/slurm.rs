//! A job as one batch script.

use rustc_hash::FxHashSet;

use super::{Fragment, files, launcher};
use crate::base::data::{Data, map};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{Text, text};
use crate::catalog::Runtime;
use crate::kube::expansion::{self, Piece};
use crate::plan::{Batch, Source, Variable, Workload};
use crate::resolve::{is_file_or_url, kinds};

/// Variables that are set before the program's, which `$(NAME)` may therefore name.
const OF_SLURM: [&str; 3] = ["SLURM_NODEID", "SLURM_JOB_ID", "ACCEL_COORDINATOR"];

pub fn script(workload: &Workload, batch: &Batch, found: &mut Vec<Diagnostic>) -> Fragment {
    let group = &workload.groups[0];
    let (program, hardware) = (&group.main, &group.hardware);
    let mut variables = launcher::description(workload, group);
    launcher::add_needs(&mut variables, workload, group);
    variables.add_own(program);
    variables.check_references(program, &OF_SLURM, found);

    let mut defined: FxHashSet<&str> = OF_SLURM.into_iter().collect();
    let mut env = Vec::new();
    for (name, value) in &variables.0 {
        let Variable::Text(value) = value else { continue };
        env.push(map! { "name" => name, "value" => word(value, &defined) });
        defined.insert(name);
    }
    let command = launcher::command(&program.launch, kinds::SLURM.container, !program.args.is_empty(), &variables);
    let words: Data =
        command.iter().chain(program.args.iter().map(|word| &word.value)).map(|text| word(text, &defined)).collect();

    let files = files::of_group(group);
    let binds = group.mounts.iter().filter_map(|mount| {
        let Source::Host(host) = &mount.source else { return None };
        let source =
            mount.sub_path.as_ref().map_or(host.clone(), |part| text!("{}/{part}", host.trim_end_matches('/')));
        Some(text!("{source}:{}{}", mount.path, if mount.read_only { ":ro" } else { "" }))
    });
    let is_contained = batch.container != Runtime::None;
    let fields = map! {
        "directives" => batch.directives.iter().map(|(option, value)| value.iter().fold(format!("--{option}"), |line, value| format!("{line}={value}"))).collect::<Data>(),
        "setup" => batch.setup.clone(),
        "retries" => workload.retries,
        "nodes" => hardware.shape.nodes,
        "has_cpus" => program.millicores.map(|_| true),
        "env" => env,
        "workdir" => program.workdir.clone(),
        "has_command" => !command.is_empty(),
        "words" => words,
        "files" => files.iter().map(|(path, content)| map! { "path" => path, "content" => content }).collect::<Data>(),
        "apptainer" => batch.container == Runtime::Apptainer,
        "pyxis" => batch.container == Runtime::Pyxis,
        "device_flag" => hardware.chip.apptainer_flag.clone(),
        "image" => program.image.as_ref().map(|image| image_reference(image, batch.container)),
        "binds" => binds.filter(|_| is_contained).collect::<Data>(),
    };
    Fragment::new(kinds::SLURM.template, fields)
}

/// A word as pieces of text and variables. As on Kubernetes, a variable that is not defined stays text.
fn word(text: &str, defined: &FxHashSet<&str>) -> Data {
    let piece = |piece| match piece {
        Piece::Variable(name) if defined.contains(name) => map! { "variable" => name },
        Piece::Variable(name) => format!("$({name})").into(),
        Piece::Text(text) => text.into(),
    };
    let pieces: Vec<Data> = expansion::pieces(text).into_iter().map(piece).collect();
    if pieces.is_empty() { vec![""].into() } else { pieces.into() }
}

/// An image as the container runtime spells it. A file or a URL is the user's own spelling.
fn image_reference(image: &Text, container: Runtime) -> Text {
    match image.split_once('/').filter(|(registry, _)| registry.contains(['.', ':'])) {
        _ if is_file_or_url(image) || image.contains('#') => image.clone(),
        Some((registry, path)) if container == Runtime::Pyxis => text!("{registry}#{path}"),
        _ if container == Runtime::Pyxis => image.clone(),
        _ => text!("docker://{image}"),
    }
}
