use indexmap::IndexSet;

use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::{and_list, or_list, shown};
use crate::base::value::Value;
use crate::kube::Source;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "pod-security",
    doc: "Pod Security's level `restricted` forbids host paths, the node's namespaces, privilege, root, and nearly all \
        capabilities. A namespace that enforces it accepts such a workload, and then refuses each of its pods.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "«gaudi2|l4»", security = "restricted", image = "example.com/a:1" }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Namespace
metadata: {name: ml, labels: {pod-security.kubernetes.io/enforce: «restricted|baseline»}}
---
apiVersion: v1
kind: Pod
metadata: {name: a, namespace: ml}
spec: {containers: [{name: a, image: example.com/a:1}]}"#;

const BASELINE_CAPABILITIES: [&str; 13] = [
    "NET_BIND_SERVICE",
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some((level, asked)) =
        set.pod.settings.restricted.map(|span| ("restricted", span)).or_else(|| enforced(set, around))
    else {
        return;
    };
    let pod = &*set.pod;
    let is_restricted = level == "restricted";
    let mut faults: Vec<(Span, String)> = Vec::new();
    for mount in pod.mounts.iter().chain(pod.all_containers().flat_map(|container| &container.mounts)) {
        match mount.source {
            Source::Host(_) => faults.push((mount.path.span, format!("the node's path at {}", shown(&mount.path)))),
            Source::Nfs { .. } if is_restricted => {
                faults.push((mount.path.span, "an NFS volume that is not a claim".into()))
            }
            _ => {}
        }
    }
    let allowed = &BASELINE_CAPABILITIES[..if is_restricted { 1 } else { BASELINE_CAPABILITIES.len() }];
    for container in pod.all_containers() {
        faults.extend(container.privileged.map(|span| (span, "a privileged container".into())));
        let forbidden = container.capabilities.iter().filter(|name| !allowed.contains(&name.as_str()));
        faults.extend(forbidden.map(|name| (container.name.span, format!("the capability {name}"))));
        faults.extend(
            container.ports.iter().filter_map(|port| port.on_host).map(|port| (port.span, "a port of the node".into())),
        );
    }
    faults.extend(pod.settings.host_ipc.then(|| (Span::NOWHERE, "the node's IPC namespace".into())));
    faults.extend(pod.settings.host_network.then(|| (Span::NOWHERE, "the node's network".into())));
    if is_restricted {
        faults.extend(
            pod.settings.run_as.filter(|user| user.value == 0).map(|user| (user.span, "running as root".into())),
        );
        faults.extend(set.written.as_ref().and_then(|written| unconfined(written.spec)));
    }
    let Some((span, _)) = faults.first() else { return };
    let message = format!(
        "Pod Security's level `{level}` forbids {}",
        and_list(faults.iter().map(|(_, what)| what).collect::<IndexSet<_>>())
    );
    let help = set.wording.choose(
        "remove that, or `security`; a chip or a fabric that needs it cannot run at this level",
        "remove that, or use another namespace",
    );
    found.push(
        Diagnostic::new(Code::Security, span.or(pod.settings.restricted.unwrap_or(set.origin)), message)
            .label(asked, "the level")
            .help(help),
    );
}

/// The level of the pod's namespace, if that is among the objects.
fn enforced(set: &PodSet<'_>, around: &Surroundings<'_, '_>) -> Option<(&'static str, Span)> {
    let object = set.written.as_ref()?.object;
    let namespace = around.objects.named("Namespace", object.text_at("metadata.namespace")?).next()?;
    let level = namespace.at("metadata.labels")?.get("pod-security.kubernetes.io/enforce")?;
    Some((
        ["restricted", "baseline"].into_iter().find(|known| level.as_text().is_some_and(|name| name == known))?,
        level.span,
    ))
}

/// The first container that lacks a setting which the level demands.
fn unconfined(spec: &Value) -> Option<(Span, String)> {
    for container in spec.items_at("containers").iter().chain(spec.items_at("initContainers")) {
        let own = container.get("securityContext").unwrap_or(container);
        let of_pod = spec.get("securityContext").unwrap_or(own);
        let mut lacking = Vec::new();
        if own.get("allowPrivilegeEscalation").and_then(Value::as_flag) != Some(false) {
            lacking.push("`allowPrivilegeEscalation: false`");
        }
        if !own.items_at("capabilities.drop").iter().filter_map(Value::as_text).any(|name| name == "ALL") {
            lacking.push("`capabilities.drop: [ALL]`");
        }
        if own.get("runAsNonRoot").or(of_pod.get("runAsNonRoot")).and_then(Value::as_flag) != Some(true) {
            lacking.push("`runAsNonRoot: true`");
        }
        let profile = own.text_at("seccompProfile.type").or(of_pod.text_at("seccompProfile.type"));
        if profile.is_none_or(|kind| kind == "Unconfined") {
            lacking.push("a `seccompProfile`");
        }
        if !lacking.is_empty() {
            return Some((container.span, format!("a container without {}", or_list(lacking))));
        }
    }
    None
}
