use super::slice::OnSlice;
use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::count;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "tpu-hosts",
    doc: "A TPU slice works only when every one of its hosts runs a pod, and those pods can find each other.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "v5e-16", image = "example.com/a:1"
  patch = { object = { spec = { parallelism = «2|4» } } }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  nodeSelector:
    cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice
    cloud.google.com/gke-tpu-topology: «4x4|2x2»
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {google.com/tpu: 4}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(slice) = OnSlice::in_doubt(set) else { return };
    let Some(kind) = set.kind else { return };
    let Some(pods) = set.on_one_slice else { return };
    // Bare pods that share a subdomain may be a slice written out by hand.
    let is_by_hand = kind.is_bare() && set.pod.subdomain.is_some();
    let Some(shape) = slice.shape().filter(|shape| shape.nodes > 1 && !is_by_hand) else { return };
    if pods.value != shape.nodes {
        let how = if kind.can.span_tpu_hosts {
            "run exactly that many pods"
        } else {
            "use an indexed Job, a JobSet or a LeaderWorkerSet of that size"
        };
        let message = format!(
            "this runs {} on a {} slice, which has {} hosts",
            count(pods.value, "pod"),
            slice.label.value,
            shape.nodes
        );
        let error = Diagnostic::new(Code::ShapeConflict, pods.span, message).label(slice.label.span, "the slice");
        found.push(error.help(format!("every host must take part: {how}")));
    } else if let Some(((path, mode), written)) = kind.paths.indexed.zip(set.written.as_ref())
        && (written.object.text_at(path).is_none_or(|given| given != mode) || set.pod.subdomain.is_none())
    {
        let help = "set `completionMode: Indexed`, and give the pods the `subdomain` of a headless Service";
        found.push(
            Diagnostic::new(Code::NoPeers, pods.span, "the hosts of this slice cannot find each other").help(help),
        );
    }
}
