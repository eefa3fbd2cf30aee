use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::plan::{Language, PodSet, Served};

pub static RULE: Rule = Rule {
    name: "context-length",
    doc: "An engine refuses to start with a longer context than the model was made for.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
service "a" { accelerator = "h100", engine = "vllm", model = "qwen3-4b", context = «50000|40960» }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      command: [vllm, serve, Qwen/Qwen3-4B, --max-model-len=«50000|40960»]
      resources: {limits: {nvidia.com/gpu: 1}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(error) = set.served.as_deref().and_then(fault) else { return };
    // Both engines have a variable that lifts the limit.
    let mut variables = set.pod.running().flat_map(|container| &container.env.0);
    if !variables.any(|variable| variable.name.contains("_ALLOW_") && variable.name.contains("LONG")) {
        found.push(error);
    }
}

pub(super) fn fault(Served { name, model, given, .. }: &Served) -> Option<Diagnostic> {
    let most = model.as_ref()?.context?;
    let context = given.context.filter(|context| context.value > most && !given.stretches_context)?;
    let message = format!("a context of {} tokens is more than the {most} of {}", context.value, name.value);
    Some(
        Diagnostic::new(Code::Context, context.span, message)
            .label(name.span, "the model")
            .help(format!("use {most} or less")),
    )
}
