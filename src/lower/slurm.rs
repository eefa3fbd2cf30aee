//! A job as one batch script.

use rustc_hash::FxHashSet;

use crate::base::choice::Named;
use crate::base::data::{Data, variables};
use crate::base::text::{Text, text};
use crate::catalog::Runtime;
use crate::kube::expansion::{self, Piece};
use crate::kube::names::is_file_or_url;
use crate::kube::{Content, Mount, Pair, Source, Variable};
use crate::plan::{Batch, Fragment, Framework, Group, SLURM_VARIABLES, Workload};

pub fn script(workload: &Workload, batch: &Batch) -> Fragment {
    let [group @ Group { pod, hardware, framework, .. }] = &workload.groups[..] else {
        unreachable!("roles are refused on Slurm")
    };
    let main = &pod.containers[0];
    let (mut env, mut defined): (_, FxHashSet<&str>) = (Vec::new(), SLURM_VARIABLES.iter().copied().collect());
    for Variable { name, content } in &main.env.0 {
        let Content::Text(value) = content else { continue };
        env.push(variables! { "name" => &name.value, "value" => word(value, &defined) });
        defined.insert(name);
    }
    let bind = |mount: &Mount| {
        let Source::Host(host) = &mount.source else { return None };
        let source =
            mount.sub_path.as_ref().map_or(host.clone(), |part| text!("{}/{part}", host.trim_end_matches('/')));
        Some(text!("{source}:{}{}", mount.path.value, if mount.read_only { ":ro" } else { "" }))
    };
    let directive = |(option, value): &(Text, Option<Text>)| match value {
        Some(value) => format!("--{option}={value}"),
        None => format!("--{option}"),
    };
    let mut private_files = Vec::new();
    let mut lasting_files = Vec::new();
    for (index, Pair { key: path, value: content }) in pod.files.iter().enumerate() {
        let name = if workload.has_container() {
            Some(text!("{}", index + 1))
        } else {
            group.config_name(path).map(Text::new)
        };
        let files = if name.is_some() { &mut private_files } else { &mut lasting_files };
        files.push(variables! { "name" => name, "path" => &path.value, "content" => &content.value });
    }
    let fields = variables! {
        "directives" => batch.directives.iter().map(directive).collect::<Data>(),
        "setup" => batch.setup.clone(),
        "retries" => workload.running.retries,
        "nodes" => hardware.shape.nodes,
        "resumes" => workload.running.resumes.is_some(),
        "warning" => batch.warning,
        "is_array" => workload.running.array.is_some(),
        "mpi" => workload.cluster.as_ref().filter(|_| framework.value == Framework::Mpi).map(|cluster| variables! {
            "tasks" => hardware.processes_per_node(),
            "plugin" => cluster.mpi.name(),
        }),
        "has_cpus" => batch.directives.iter().any(|(option, _)| option == "cpus-per-task"),
        "timeout" => workload.running.timeout,
        // The script starts a little after Slurm's own clock does.
        "nearly_timeout" => workload.running.timeout.map(|seconds| seconds.saturating_sub(10).max(seconds / 2 + 1)),
        "has_grace" => pod.settings.grace.is_some_and(|grace| grace > 0),
        "env" => env,
        "workdir" => main.workdir.clone(),
        "has_command" => !main.command.is_empty(),
        "words" => main.start().iter().chain(main.args.iter().map(|text| &text.value)).map(|text| word(text, &defined))
            .collect::<Data>(),
        "private_files" => private_files,
        "lasting_files" => lasting_files,
        "apptainer" => batch.runtime == Runtime::Apptainer,
        "pyxis" => batch.runtime == Runtime::Pyxis,
        "device_flag" => hardware.chip.apptainer_flag.clone(),
        "image" => main.image.as_ref().map(|image| image_reference(image, batch.runtime)),
        "binds" => pod.mounts.iter().filter(|_| batch.runtime != Runtime::None).filter_map(bind).collect::<Data>(),
    };
    Fragment::new("slurm/job.sh", fields)
}

/// A word as pieces of text and variables. As on Kubernetes, a variable that is not defined stays text.
fn word(text: &str, defined: &FxHashSet<&str>) -> Data {
    let piece = |piece| match piece {
        Piece::Variable(name) if defined.contains(name) => variables! { "variable" => name },
        Piece::Variable(name) => format!("$({name})").into(),
        Piece::Text(text) => text.into(),
    };
    let pieces: Vec<Data> = expansion::pieces(text).into_iter().map(piece).collect();
    if pieces.is_empty() { vec![""].into() } else { pieces.into() }
}

/// An image as the container runtime spells it. A file or a URL is the user's own spelling.
fn image_reference(image: &Text, container: Runtime) -> Text {
    match image.split_once('/').filter(|(registry, _)| registry.contains(['.', ':'])) {
        // Pyxis takes whatever does not start like a path for the name of an image in a registry.
        _ if container == Runtime::Pyxis && image.ends_with(".sqsh") && !image.starts_with(['/', '.']) => {
            text!("./{image}")
        }
        _ if is_file_or_url(image) || image.contains('#') => image.clone(),
        Some((registry, path)) if container == Runtime::Pyxis => text!("{registry}#{path}"),
        _ if container == Runtime::Pyxis => image.clone(),
        _ => text!("docker://{image}"),
    }
}
