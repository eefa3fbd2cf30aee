use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, shown};
use crate::kube::names::{self, JOB_NAME_LABEL};
use crate::plan::{Language, PeerService, PodSet, PodTemplate};

pub static RULE: Rule = Rule {
    name: "peer-service",
    doc: "A pod's name in its `subdomain` resolves only through a headless Service of that name, which selects the \
        pod.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", nodes = 2, image = "example.com/a:1"
  patch = { pod = { subdomain = "«peers|a»" } }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Service
metadata: {name: peers}
spec: {«type: ClusterIP|clusterIP: None», selector: {app: a}}
---
apiVersion: v1
kind: Pod
metadata: {name: a, labels: {app: a}}
spec: {subdomain: peers, containers: [{name: a, image: example.com/a:1}]}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(name) = &set.pod.subdomain else { return };
    let Some(PodTemplate { object, kind, .. }) = &set.written else { return };
    if kind.rendezvous.service == PeerService::Operator {
        return;
    }
    let Some(service) = around.objects.beside(object, names::SERVICE, name) else {
        if !around.objects.is_elsewhere(names::SERVICE, name) && !set.is_open(name) {
            let help =
                "add one with `clusterIP: None` that selects these pods, or check its file together with this one";
            found.push(unresolved(name, "there is no Service of that name").help(help));
        }
        return;
    };
    let job = service.at("spec.selector").and_then(|selector| selector.get(JOB_NAME_LABEL));
    let selects_another = job.zip(object.at("metadata.name")).is_some_and(|(job, own)| !own.equals(job));
    let error = if service.text_at("spec.clusterIP").is_none_or(|address| address != "None") {
        unresolved(name, "its Service is not headless").help("give the Service `clusterIP: None`")
    } else if selects_another && kind.paths.indexed.is_some() {
        unresolved(name, "its Service selects another Job").help("set the Service's `job-name` to this Job's name")
    } else {
        return;
    };
    found.push(error.label(service.at("metadata.name").unwrap_or(service).span, "the Service"));
}

fn unresolved(name: &Spanned<Text>, problem: &str) -> Diagnostic {
    let message = format!("the pods' names in subdomain {} will not resolve: {problem}", shown(name));
    Diagnostic::new(Code::NoPeers, name.span, message)
}
