use super::{Check, Findings, Rule, Surroundings, known_flags};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::count;
use crate::kube::Container;
use crate::plan::{Language, PodSet, Serve, Served, Started};

pub static RULE: Rule = Rule {
    name: "engine-flag",
    doc: "An engine stops at once on a flag that its version lacks, on JSON that it cannot read, or on flags that \
        exclude each other. One that listens only on loopback starts, and neither its probes nor its \
        Service can reach it.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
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
    for (container, started) in set.started() {
        let Started { engine, given, .. } = started;
        for (flag, value) in &given.flags {
            found.extend(known_flags::fault(flag, value.as_deref(), started, container, set));
        }
        found.extend(given.memory_fraction.and_then(Serve::wrong_fraction));
        for refusal in &given.refusals {
            let message = format!("{} refuses this: {}", engine.title, refusal.value);
            found.push(Diagnostic::new(Code::Conflict, refusal.span, message));
        }
        if let Some(nodes) = given.nodes
            && let Some(peers) = set.peers
            && peers.value > 1
            && nodes.value != peers.value
        {
            let told = count(nodes.value, "node");
            let message = format!("{} is told of {told}, and there are {} pods", engine.title, peers.value);
            let warning = Diagnostic::new(Code::Doubtful, nodes.span, message);
            found.push(warning.label(peers.span, "the pods").help("make the two agree"));
        }
        if let Some(span) = given.headless
            && span.is_written()
            && set.server.is_some()
        {
            let warning = Diagnostic::new(Code::Doubtful, span, "with this flag in `args` no pod takes requests");
            found.push(warning.help("remove it: accelc gives it to the workers that need it"));
        }
        found.extend(on_loopback(set, container, started));
    }
    found.extend(set.served.as_deref().and_then(against_model));
}

fn against_model(served: &Served) -> Option<Diagnostic> {
    let Served { engine, given, parallel, .. } = served;
    let model = served.model.as_ref()?;
    if let Some(span) = given.external_copies.filter(|_| parallel.data > 1 && !model.has_experts()) {
        let message = format!("{} takes this only for a model with experts, and {} is dense", engine.title, model.name);
        return Some(
            Diagnostic::new(Code::Conflict, span, message).help("use `replicas` in place of data parallelism"),
        );
    }
    let batch = given.batch_tokens?;
    let context = served.context().filter(|&context| context > batch)?;
    let message = format!(
        "without chunked prefill, `--max-num-batched-tokens` must hold the context of {context}, and is {batch}"
    );
    Some(Diagnostic::new(Code::Conflict, given.unchunked?, message).help("raise it, or shorten the context"))
}

fn on_loopback(set: &PodSet<'_>, container: &Container, Started { engine, given, .. }: &Started) -> Option<Diagnostic> {
    // Another container of the pod may be the one that takes the requests.
    let is_reached = set.pod.running().count() == 1 && (!container.ports.is_empty() || container.probe.is_some());
    let host = match &given.host {
        Some(host) => host.clone(),
        None if given.is_opaque => return None,
        None => {
            let first_word = container.words().next().map(|word| word.span).unwrap_or_default();
            Spanned::new(engine.default_host.into(), container.name.span.or(first_word))
        }
    };
    if !is_reached || !matches!(host.as_str(), "127.0.0.1" | "localhost" | "::1") {
        return None;
    }
    let message =
        format!("{} listens only on {}, where nothing outside its pod can reach it", engine.title, host.value);
    let error = Diagnostic::new(Code::Conflict, host.span, message).help("pass `--host 0.0.0.0`");
    Some(if container.probe.is_some() { error } else { error.into_warning() })
}
