//! KubeRay's RayJob: a cluster that lives as long as its program, with a worker group for each role.

use super::ray_cluster;
use super::ray_pods::{self, prepare_worker, submitter};
use crate::base::data::{Data, map, variables};
use crate::base::diagnostic::{Change, Code, Diagnostic, Topic};
use crate::base::source::Span;
use crate::base::text::Text;
use crate::base::units::GIB;
use crate::base::value::Value;
use crate::kube::expansion::{self, Piece, verbatim};
use crate::kube::names::QUEUE_LABEL;
use crate::kube::quote::{self, in_quotes};
use crate::kube::{Content, Pod, Variables};
use crate::lang::schema::Record;
use crate::plan::{
    Abilities, Derived, Driver, Framework, Group, Hardware, Kind, Paths, PodSet, Queueing, Rendezvous, Retries, Size,
    Tells, WorkloadObject, fields,
};

pub static KIND: Kind = Kind {
    name: "RayJob",
    api_version: "ray.io/v1",
    object: "RayJob",
    template: "kinds/ray-job",
    container: "ray",
    default_role: "workers",
    restart_policy: None,
    driver: Some(Driver {
        name: HEAD,
        millicores: 2_000,
        memory: 8 * GIB,
        obstacle,
        program,
        take_program,
        prepare_worker,
        submitter,
    }),
    rendezvous: Rendezvous { tells: Tells::Size, ..Rendezvous::PLAIN },
    caveats,
    longest_name: 47,
    ending: |job| match job.at("status.jobDeploymentStatus").text()? {
        "Complete" => Some(job.at("status.jobStatus").text() == Some("SUCCEEDED")),
        "Failed" | "ValidationFailed" => Some(false),
        _ => None,
    },
    mounts_shared_memory: true,
    added_volumes: ray_pods::ADDED_VOLUMES,
    audit,
    refusals: |object| [ray_cluster::refusals(object), refusals_of_kueue(object)].concat(),
    // Its own time to live delays the end of the cluster, and so holds the chips.
    can: Abilities {
        frameworks: &[Framework::None, Framework::Ray],
        span_tpu_hosts: true,
        have_roles: true,
        expire: false,
        retry: Retries::WholeJob,
        ..Abilities::PLAIN
    },
    paths: Paths {
        pods: &[HEAD_TEMPLATE, "spec.rayClusterSpec.workerGroupSpecs.*.template"],
        size: Size::InHolder("replicas"),
        hosts: "numOfHosts",
        driver: HEAD_TEMPLATE,
        retries: Some(("spec.backoffLimit", 0)),
        deadline: "spec.activeDeadlineSeconds",
        ..Paths::PLAIN
    },
    longest_suffix: |_| Text::default(),
    // This Job submits the program, and shows its output.
    derives: |object| vec![Derived::one(super::job::KIND.name, object.owner.name.clone())],
    ..Kind::PLAIN
};

const SHUTDOWN: &str = "shutdownAfterJobFinishes";
const HEAD: &str = "head";
const HEAD_TEMPLATE: &str = "spec.rayClusterSpec.headGroupSpec.template";
const PROGRAM_VARIABLE: &str = "ACCEL_ENTRYPOINT";
/// Kueue takes 18 sets of pods, of which the head and the submitter are two.
const MOST_QUEUED_GROUPS: usize = 16;

fn obstacle(object: WorkloadObject<'_>, group: &Group) -> Option<(Span, String)> {
    let words =
        |group: &Group| -> Vec<Text> { group.pod.containers[0].words().map(|word| word.value.clone()).collect() };
    let queue = object.outline.running.queue_of(Queueing::Kueue).map(|queue| queue.span);
    if words(group) != words(object.lead) {
        let span = group.pod.containers[0].words().fold(Span::NOWHERE, |span, word| span.or(word.span));
        return Some((
            span.or(object.outline.name.span),
            "runs one program, on its head, so its roles cannot have different ones".into(),
        ));
    }
    if group.role.as_deref() == Some(HEAD) {
        return queue.map(|span| {
            (span, format!("in a queue cannot have a role `{HEAD}`: Kueue keeps that name for Ray's own head"))
        });
    }
    let span = queue.filter(|_| object.groups.len() > MOST_QUEUED_GROUPS)?;
    Some((span, format!("in a queue can have at most {MOST_QUEUED_GROUPS} roles")))
}

/// The entry point passes through two shells and is quoted anew between them. Only plain words survive that, so any
/// other program waits in a variable of the head.
fn take_program(object: WorkloadObject<'_>, head: &mut Pod) -> Data {
    let main = &mut head.containers[0];
    let words: Vec<Text> = std::mem::take(&mut main.command)
        .into_iter()
        .chain(std::mem::take(&mut main.args))
        .map(|word| word.value)
        .collect();
    let is_plain = |word: &Text| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./:=@%+, ".contains(&byte))
    };
    let entrypoint = if words.iter().all(is_plain) {
        let quoted = words.iter().map(|word| quote::word(word));
        quoted.collect::<Vec<_>>().join(" ")
    } else {
        let quoted: Vec<String> = words.iter().map(|word| for_shell(word, &main.env)).collect();
        main.env.set(PROGRAM_VARIABLE, Content::text(verbatim(&format!("exec {} </dev/null", quoted.join(" ")))));
        format!("bash -c 'printenv {PROGRAM_VARIABLE} | bash'")
    };
    let version = ray_pods::version_with_tokens(main.image.as_deref()).filter(|_| object.outline.adds);
    if object.outline.adds {
        ray_pods::prepare_head(head);
    }
    let groups: Data = object.groups.iter().map(worker_group).collect();
    variables! { "entrypoint" => entrypoint, "ray_version" => version, "worker_groups" => groups }
}

fn caveats(object: WorkloadObject<'_>, whole: &Record) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    if let Some(timeout) = whole.span(fields::TIMEOUT).filter(|_| object.outline.running.retries > 0) {
        let message = "KubeRay does not retry a job that has passed its `timeout`, whatever its `retries`";
        found.push(Diagnostic::new(Code::ClusterSetup, timeout, message).help("give it the time that it needs"));
    }
    let mut all_hardware = object.groups.iter().map(|group| &group.hardware);
    if let Some(slice) = all_hardware.find(|hardware| hardware.chip.torus.is_some() && hardware.shape.nodes > 1) {
        let message = "the hosts of a TPU slice learn of each other only through GKE's webhook for Ray";
        let help = "turn on the cluster's Ray add-on, or install kuberay-tpu-webhook";
        found.push(Diagnostic::new(Code::ClusterSetup, slice.request.size(), message).help(help));
    }
    found.into_iter().map(|finding| finding.topic(Topic::OperatorLimit)).collect()
}

/// A word in which the shell expands what the kubelet would have.
fn for_shell(word: &str, env: &Variables) -> String {
    let piece = |piece: Piece<'_>| match piece {
        Piece::Variable(name) if env.has(name) => format!("\"$(printenv {name})\""),
        Piece::Variable(name) => in_quotes(&format!("$({name})")),
        Piece::Text(text) => in_quotes(text),
    };
    if word.is_empty() { in_quotes("") } else { expansion::pieces(word).into_iter().map(piece).collect() }
}

fn worker_group(group: &Group) -> Data {
    let Hardware { chip, shape, .. } = &group.hardware;
    // A TPU slice is one replica of several hosts.
    let (replicas, hosts) = if chip.torus.is_some() { (1, shape.nodes) } else { (shape.nodes, 1) };
    // The operator pastes this into a shell line, so the JSON needs quotes of its own.
    let resources =
        chip.other_names.ray_resource.as_ref().map(|name| format!(r#""{{\"{name}\": {}}}""#, shape.chips_per_node));
    let name = group.member(&KIND).role;
    variables! { "name" => name, "replicas" => replicas, "hosts" => hosts, "resources" => resources }
}

fn program(object: &Data) -> Data {
    let line = object.at("spec.entrypoint").text().unwrap_or_default();
    let variables = object.at(HEAD_TEMPLATE).at("spec.containers.0.env").items();
    let kept = variables.iter().find(|variable| variable.get("name").text() == Some(PROGRAM_VARIABLE));
    let line = kept
        .and_then(|variable| variable.get("value").text()?.strip_prefix("exec ")?.strip_suffix(" </dev/null"))
        .unwrap_or(line);
    let words =
        shlex::split(line).filter(|_| kept.is_some() || !line.contains(['$', '&', '|', ';', '<', '>', '`', '\n']));
    map! { "command" => words.unwrap_or_else(|| vec!["bash".into(), "-c".into(), line.into()]) }
}

fn audit(set: &PodSet<'_>) -> Vec<Diagnostic> {
    let Some(spec) = set.written.as_ref().and_then(|written| written.object.get("spec")) else { return Vec::new() };
    let ends = spec.get(SHUTDOWN).is_some() || spec.get("deletionStrategy").is_some();
    if ends || set.chips.is_none() {
        return Vec::new();
    }
    let warning = Diagnostic::new(Code::Doubtful, set.origin, "this job's cluster outlives it, and keeps its chips");
    vec![warning.help(format!("set `{SHUTDOWN}: true`")).safe_fix([Change::insert(spec, SHUTDOWN, true)])]
}

/// After Kueue's webhook, in pkg/controller/jobs/rayjob/rayjob_webhook.go.
fn refusals_of_kueue(object: &Value) -> Vec<Diagnostic> {
    let queue = object.at("metadata.labels").and_then(|labels| labels.get(QUEUE_LABEL));
    let Some((queue, spec)) = queue.zip(object.get("spec")) else { return Vec::new() };
    if spec.get("clusterSelector").is_some() || spec.get(SHUTDOWN).is_some_and(|ends| ends.as_flag() != Some(false)) {
        return Vec::new();
    }
    let error = Diagnostic::new(Code::Conflict, queue.span, "Kueue refuses a RayJob whose cluster outlives it");
    vec![error.help(format!("set `{SHUTDOWN}: true`"))]
}
