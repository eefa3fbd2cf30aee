use super::{Findings, Rule, Surroundings, launches};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::count;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "engine-flag",
    doc: "An engine stops at once on a flag that it no longer has, or on flags that exclude each other. One that \
        listens only on loopback starts, and neither its probes nor its Service can reach it.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
service "a" { accelerator = "h100", engine = "vllm", model = "qwen3-4b", args = ["--host=«127.0.0.1|0.0.0.0»"] }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      command: [sglang, serve, --model-path=Qwen/Qwen3-4B«|, --host=0.0.0.0»]
      ports: [{containerPort: 30000}]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    for (container, engine, given) in launches::engines(set) {
        // Only of an image that accelc chose is the version known.
        let is_current =
            container.image.as_ref().is_some_and(|image| !image.span.is_written() || image.ends_with(":latest"));
        for (flag, advice) in given.removed.iter().filter(|_| is_current || set.planned.is_some()) {
            let finding = Diagnostic::new(
                Code::Unsupported,
                flag.span,
                format!("today's {} has no flag `{}`, and stops on it", engine.title, flag.value),
            );
            found.push(if is_current && set.planned.is_some() {
                finding.help(*advice)
            } else {
                finding.help(*advice).lenient()
            });
        }
        for refusal in &given.refusals {
            found.push(Diagnostic::new(
                Code::Conflict,
                refusal.span,
                format!("{} refuses this: {}", engine.title, refusal.value),
            ));
        }
        if let Some((nodes, peers)) = given
            .nodes
            .zip(set.peers)
            .filter(|(nodes, peers)| set.yaml().is_some() && peers.value > 1 && nodes.value != peers.value)
        {
            let message = format!(
                "{} is told of {}, and there are {} pods",
                engine.title,
                count(nodes.value, "node"),
                peers.value
            );
            found.push(
                Diagnostic::new(Code::Doubtful, nodes.span, message)
                    .label(peers.span, "the pods")
                    .help("make the two agree"),
            );
        }
        if let Some(span) = given.headless.filter(|_| set.planned.is_some()) {
            let message = "with this flag in `args` no pod takes requests";
            found.push(
                Diagnostic::new(Code::Doubtful, span, message)
                    .help("remove it: accelc gives it to the workers that need it"),
            );
        }
        let host = given.host.clone().or((set.planned.is_none() && !given.is_opaque)
            .then(|| Spanned::new(engine.default_host.into(), container.name.span)));
        // Another container of the pod may be the one that takes the requests.
        let is_reached = set.pod.running().count() == 1
            && (set.planned.is_some() || !container.ports.is_empty() || container.probe.is_some());
        if let Some(host) = host.filter(|host| is_reached && matches!(host.as_str(), "127.0.0.1" | "localhost" | "::1"))
        {
            let message =
                format!("{} listens only on {}, where nothing outside its pod can reach it", engine.title, host.value);
            let error = Diagnostic::new(Code::Conflict, host.span, message).help("pass `--host 0.0.0.0`");
            found.push(if container.probe.is_some() { error } else { error.lenient() });
        }
    }
}
