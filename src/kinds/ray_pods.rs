//! The three sorts of pod of a RayJob: its head, its workers, and the one that submits the program.

use crate::base::data::map;
use crate::base::source::Spanned;
use crate::base::text::{Text, text};
use crate::base::units::GIB;
use crate::catalog::Version;
use crate::kube::expansion::verbatim;
use crate::kube::wrapper::PASS_ON;
use crate::kube::{Container, Pod, PodSettings};

pub const ADDED_VOLUMES: &[&str] = &["shared-mem", "ray-logs", "ray-token", "ray-tls"];

/// Ray has tokens since this version, and KubeRay gives one only to a cluster that names it or a later one.
const FIRST_WITH_TOKENS: Version = Version::new(2, 52, 0);
/// KubeRay leaves these out of the head's Service as soon as the head lists a port of its own.
const PORTS_OF_HEAD: [(&str, u64); 5] =
    [("serve", 8_000), ("metrics", 8_080), ("client", 10_001), ("gcs-server", 6_379), ("dashboard", 8_265)];
const HEALTH_OF_NODE: &str = "52365/api/local_raylet_healthz";
const HEALTH_OF_HEAD: &str = "8265/api/gcs_healthz";

/// The version to tell KubeRay, unless the image's is known to be too old. One that has no tokens ignores them.
pub fn version_with_tokens(image: Option<&Text>) -> Option<Text> {
    let version = image.and_then(|image| version_in(image)).unwrap_or(FIRST_WITH_TOKENS);
    (version >= FIRST_WITH_TOKENS).then(|| text!("{version}"))
}

/// Only the project's own images are known to have Ray's version as their tag.
pub fn version_in(image: &str) -> Option<Version> {
    let (_, tag) = image.split_once("rayproject/ray")?.1.split_once(':')?;
    Version::parse(tag)
}

pub fn prepare_head(pod: &mut Pod) {
    let main = &mut pod.containers[0];
    if !main.ports.is_empty() {
        for (name, number) in PORTS_OF_HEAD {
            main.listen(name, Spanned::nowhere(number));
        }
    }
    prepare(
        pod,
        &[HEALTH_OF_NODE, HEALTH_OF_HEAD],
        &[PASS_ON, include_str!("../../stdlib/shell/ray-stop.sh")].concat(),
    );
}

pub fn prepare_worker(pod: &mut Pod) {
    // The program needs its actors while it saves.
    prepare(pod, &[HEALTH_OF_NODE], include_str!("../../stdlib/shell/ray-await-head.sh"));
}

/// KubeRay joins a container's command into shell text, and puts `&& ray start` behind it.
fn prepare(pod: &mut Pod, health: &[&str], before_stop: &str) {
    let main = &mut pod.containers[0];
    let install = main.wrappers.install.take().map(|install| install.commands() + "\n");
    let first: String = main.prelude.take().map(String::from).into_iter().chain(install).collect();
    if !first.is_empty() {
        main.run([verbatim(&format!("{first}true"))]);
    }
    // KubeRay's own probes need wget, and allow no time to install.
    let requests: String = health.iter().map(|path| format!("; urlopen('http://localhost:{path}')")).collect();
    let check = format!("from urllib.request import urlopen{requests}");
    main.probe = Some(map! { "exec" => map! { "command" => vec!["python3", "-c", &check] } });
    main.before_stop = pod.settings.grace.map(|_| before_stop.into());
}

/// KubeRay's own has the head's image, and none of what that needs to be pulled, admitted and placed.
pub fn submitter(head: &Pod) -> Option<Pod> {
    let main = &head.containers[0];
    let container = Container {
        name: Spanned::nowhere("ray-job-submitter".into()),
        image: main.image.clone(),
        pull_policy: main.pull_policy.clone(),
        ..Container::default()
    };
    Some(Pod {
        labels: head.labels.clone(),
        annotations: head.annotations.clone(),
        node_selector: head.node_selector.clone(),
        tolerations: head.tolerations.clone(),
        containers: vec![container.sized(Some(Spanned::nowhere(500)), Some(Spanned::nowhere(GIB)))],
        settings: PodSettings { restart_policy: Some("Never"), grace: None, ..head.settings.clone() },
        ..Pod::default()
    })
}
