//! The MPI Operator's MPIJob: a launcher that starts the program through ssh, once for each chip of the workers.

use super::{bounds, kubeflow};
use crate::base::data::{Data, map};
use crate::base::diagnostic::{Code, Diagnostic, Topic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, text};
use crate::base::units::GIB;
use crate::base::value::{Reference, Value};
use crate::kube::wrapper::{self, PASS_ON, Wrapper};
use crate::kube::{Content, Pod, Port, names};
use crate::lang::schema::Record;
use crate::plan::{
    Abilities, Derived, Driver, Framework, Group, Kind, Paths, PodSet, Rendezvous, Retries, Size, Tells, UNPACKER,
    WorkloadObject, fields,
};

pub static KIND: Kind = Kind {
    name: "MPIJob",
    api_version: "kubeflow.org/v2beta1",
    object: "MPIJob",
    template: "kinds/mpi-job",
    container: "mpi",
    restart_policy: None,
    driver: Some(Driver {
        name: "launcher",
        millicores: 1_000,
        memory: 2 * GIB,
        obstacle,
        program,
        take_program,
        prepare_worker,
        submitter: |_| None,
    }),
    rendezvous: Rendezvous { tells: Tells::Size, ..Rendezvous::PLAIN },
    added_volumes: &["mpi-job-config", "ssh-auth"],
    caveats,
    can: Abilities {
        frameworks: &[Framework::Mpi],
        run_on: |chip| if chip.torus.is_some() { Err("chips that are not in slices") } else { Ok(()) },
        retry: Retries::Driver,
        ..Abilities::PLAIN
    },
    paths: Paths {
        pods: &["spec.mpiReplicaSpecs.*.template"],
        size: Size::InHolder("replicas"),
        driver: LAUNCHER,
        retries: Some(("spec.runPolicy.backoffLimit", 0)),
        ..kubeflow::PATHS
    },
    longest_suffix: |member| text!("-worker-{}", member.nodes - 1),
    derives,
    audit,
    ..Kind::PLAIN
};

const LAUNCHER: &str = "spec.mpiReplicaSpecs.Launcher.template";

/// Each pod is new, so no host key can be known.
const SSH: &str = "ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR";
const USUAL_PORT: u64 = 22;
/// On the node's network, the usual port belongs to the node's own sshd.
const PORT_ON_HOST: u64 = 2_222;
/// The operator sets only Open MPI 4's variables. Those of version 5 start with `PRTE_`.
const OF_LAUNCHER: [(&str, &str); 6] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_plm_rsh_agent", SSH),
    ("PRTE_MCA_plm_ssh_agent", SSH),
    ("PRTE_MCA_prte_default_hostfile", "/etc/mpi/hostfile"),
    ("PRTE_MCA_prte_keep_fqdn_hostnames", "true"),
];

fn derives(object: WorkloadObject<'_>) -> Vec<Derived> {
    let name = &object.owner.name;
    vec![
        Derived::one(names::SERVICE, name.clone()),
        Derived::one(names::CONFIG_MAP, text!("{name}-config")),
        Derived::one(super::job::KIND.name, text!("{name}-launcher")),
        Derived::numbered(names::POD, text!("{name}-worker"), object.lead.hardware.shape.nodes),
    ]
}

fn obstacle(object: WorkloadObject<'_>, Group { pod, .. }: &Group) -> Option<(Span, String)> {
    // Each of these is about the sshd or the mpirun that accelc starts.
    if !object.outline.adds {
        return None;
    }
    let main = &pod.containers[0];
    if let Some(user) = pod.settings.run_as.filter(|user| user.value > 0) {
        return Some((
            pod.settings.restricted.unwrap_or(user.span),
            "must run as root, since its workers run sshd".into(),
        ));
    }
    if !main.env_from.is_empty() {
        return Some((
            object.outline.name.span,
            "cannot have `env_from`: mpirun passes on only the variables that `env` names".into(),
        ));
    }
    let of_pod = main.env.0.iter().find(|variable| {
        matches!(variable.content, Content::Reference(Reference::PodField(_))) && variable.name.span.is_written()
    })?;
    Some((
        of_pod.name.span,
        "gives every rank the launcher's variables, so none can come from a field of the pod".into(),
    ))
}

/// The launcher has the program's variables, so that they expand in its words, and passes them on.
fn take_program(object: WorkloadObject<'_>, launcher: &mut Pod) -> Data {
    if !object.outline.adds {
        return Data::Map(Vec::new());
    }
    let Group { pod, hardware, .. } = object.lead;
    let worker = &pod.containers[0];
    let main = &mut launcher.containers[0];
    main.env.clone_from(&worker.env);
    let of_image = ["PATH", "LD_LIBRARY_PATH"].into_iter().filter(|name| !worker.env.has(name));
    let names = of_image.chain(worker.env.0.iter().map(|variable| variable.name.as_str()));
    let exports = names.flat_map(|name| [Text::new_static("-x"), name.into()]);
    let is_mpirun = |word: &Spanned<Text>| matches!(word.rsplit('/').next(), Some("mpirun" | "mpiexec"));
    if worker.command.first().is_some_and(is_mpirun) {
        main.command.splice(1..1, exports.map(Spanned::nowhere));
    } else if !worker.command_lines().iter().filter_map(|line| line.first()).any(is_mpirun) {
        let each = hardware.processes_per_node();
        let all = each * hardware.shape.nodes;
        let flags = format!("mpirun --allow-run-as-root -np {all} --map-by ppr:{each}:node --bind-to none");
        main.run(flags.split(' ').map(Text::new).chain(exports).chain(worker.start_of_task()));
    }
    for (name, value) in OF_LAUNCHER.into_iter().filter(|(name, _)| !worker.env.has(name)) {
        let port =
            if value == SSH && pod.settings.host_network { format!(" -p {PORT_ON_HOST}") } else { String::new() };
        main.env.set(name, Content::text(format!("{value}{port}")));
    }
    let purpose = "waits for the workers, and has them stop their ranks when this pod is stopped.";
    main.wrappers.launch = Some(Wrapper::new("sh", purpose, &[include_str!("../../stdlib/shell/mpi-launcher.sh")]));
    launcher.helpers.retain(|helper| helper.name.value == UNPACKER);
    Data::Map(Vec::new())
}

fn prepare_worker(pod: &mut Pod) {
    let purpose = "runs sshd for mpirun, and gives the ranks their grace when the job is stopped.";
    let port = format!("port={}\n", if pod.settings.host_network { PORT_ON_HOST } else { USUAL_PORT });
    let parts = [PASS_ON, &port, include_str!("../../stdlib/shell/mpi-worker.sh")];
    let main = &mut pod.containers[0];
    main.wrappers.launch = Some(Wrapper::new("sh", purpose, &parts));
    // The scheduler then puts no second worker on the node.
    if pod.settings.host_network && main.ports.iter().all(|port| port.number.value != PORT_ON_HOST) {
        main.ports.push(Port::numbered(Spanned::nowhere(PORT_ON_HOST)));
    }
}

fn caveats(object: WorkloadObject<'_>, whole: &Record) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    if let Some(keep) = whole.span(fields::KEEP) {
        let message = "`keep` removes only the launcher of an MPIJob, and the MPIJob itself stays";
        found.push(Diagnostic::new(Code::Doubtful, keep, message).help("remove it with `accelc cancel` or kubectl"));
    }
    if object.outline.running.retries > 0 {
        let message = "`retries` starts an MPIJob's launcher again, but a worker that fails ends the job";
        let help = "to survive the loss of a node, use a framework that a JobSet can restart";
        found.push(Diagnostic::new(Code::ClusterSetup, whole.at(fields::RETRIES), message).help(help));
    }
    found.into_iter().map(|finding| finding.topic(Topic::OperatorLimit)).collect()
}

/// The launcher's, less the `mpirun` that accelc would write before it.
fn program(object: &Data) -> Data {
    let mut main = object.at(LAUNCHER).at("spec.containers.0").clone();
    let mut words = main.remove("command").items().to_vec();
    words.drain(..wrapper::length(words.iter().filter_map(Data::text)));
    let flags: Vec<&str> = words.iter().filter_map(Data::text).collect();
    let mut rest = &words[..];
    if let ["mpirun", "--allow-run-as-root", "-np", _, "--map-by", _, "--bind-to", "none", ..] = flags[..] {
        rest = &rest[8..];
        while rest.len() > 2 && rest[0].text() == Some("-x") {
            rest = &rest[2..];
        }
    }
    map! { "command" => rest.to_vec(), "args" => main.remove("args") }
}

fn audit(set: &PodSet<'_>) -> Vec<Diagnostic> {
    let Some(written) = &set.written else { return Vec::new() };
    if written.is_driver() {
        return too_few_slots(written.object, &set.pod).into_iter().collect();
    }
    let Some(chips) = set.asked() else {
        return Vec::new();
    };
    let mut found = Vec::new();
    let given = written.object.at("spec.slotsPerWorker");
    // Its own count or mapping takes the place of the slots.
    let launcher =
        written.object.at(LAUNCHER).and_then(|launcher| launcher.to_data().ok()).unwrap_or_default().to_json();
    let has_own_count = ["-np", "\"-n\"", " -n ", "-N", "ppr:", "npernode"].iter().any(|flag| launcher.contains(flag));
    if let Some(slots) = given.map_or(Some(1), Value::as_amount).filter(|&slots| slots < chips.value && !has_own_count)
    {
        let message =
            format!("with {slots} in `slotsPerWorker`, mpirun fills fewer slots than a worker's {} chips", chips.value);
        let warning = Diagnostic::new(Code::Doubtful, given.map_or(chips.span, |given| given.span), message);
        found.push(
            warning.help(format!("set `slotsPerWorker: {}`, unless one process drives several chips", chips.value)),
        );
    }
    let policy = written.object.at("spec.runPolicy.cleanPodPolicy").or(written.object.at("spec.cleanPodPolicy"));
    if policy.is_none() {
        let warning =
            Diagnostic::new(Code::Doubtful, set.origin, "this job's workers outlive it, and keep their chips");
        found.push(warning.help("set `runPolicy.cleanPodPolicy: Running`"));
    }
    found
}

/// Open MPI stops when it has more processes than its hosts have slots, unless it is told where to put them.
fn too_few_slots(object: &Value, launcher: &Pod) -> Option<Diagnostic> {
    const PLACING: [&str; 9] =
        ["oversubscribe", "OVERSUBSCRIBE", "ppr:", "npernode", "-N", "-H", "host", "machinefile", "hwthread"];
    let main = launcher.containers.first()?;
    let lines = main.command_lines();
    let words = lines.iter().find(|line| line.first().is_some_and(|program| program.ends_with("mpirun")))?;
    let is_placed = words
        .iter()
        .chain(main.env.0.iter().map(|variable| &variable.name))
        .any(|word| PLACING.iter().any(|sign| word.contains(sign)));
    if is_placed || object.text_at("spec.mpiImplementation").is_some_and(|own| own != "OpenMPI") {
        return None;
    }
    let told = words.iter().skip_while(|word| !matches!(word.as_str(), "-np" | "--np")).nth(1)?;
    let workers = object.at("spec.mpiReplicaSpecs.Worker.replicas")?.as_amount()?;
    let hosts = workers.saturating_add(object.at("spec.runLauncherAsWorker").is_some().into());
    let slots = hosts.saturating_mul(bounds::count_or(object, "spec.slotsPerWorker", 1)?);
    let count = told.parse::<u64>().ok().filter(|&count| count > slots)?;
    let message = format!("mpirun is asked for {count} processes, and the workers have {slots} slots");
    Some(Diagnostic::new(Code::Doubtful, told.span, message).help("raise `slotsPerWorker`, or the workers' `replicas`"))
}
