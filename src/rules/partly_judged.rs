use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::kinds;
use crate::plan::{Language, Operated, PodSet};

pub static RULE: Rule = Rule {
    name: "partly-judged",
    doc: "Silence means that a workload was checked. This note names one that asks for an accelerator, and whose kind, \
        chip or settings accelc cannot read.",
    examples: &[(Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
  containers:
    - name: a
      image: example.com/a:1
      command: [vllm, serve, Qwen/Qwen3-4B, «--config=/etc/vllm.yaml|--max-model-len=8192»]
      resources: {limits: {nvidia.com/gpu: 1}}"#;

/// What the resources of accelerators have in their names.
const SIGNS: [&str; 7] = ["gpu", "npu", "tpu", "xpu", "mlu", "hpu", "dcu"];

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    // One note is enough for the pods of one object.
    let mut of_object = around.sets.iter().filter(|other| other.origin == set.origin);
    let first = of_object.find_map(|other| Some((other, note(other, around)?)));
    found.extend(first.filter(|(other, _)| std::ptr::eq(*other, set)).map(|(_, note)| note));
}

fn note(set: &PodSet<'_>, around: &Surroundings<'_, '_>) -> Option<Diagnostic> {
    let unchecked = |span, message: String| Diagnostic::new(Code::Unchecked, span, message);
    if let Some(name) = set.operated.as_ref().and_then(|operated| operated.unknown_hardware.as_ref()) {
        return Some(unchecked(
            name.span,
            format!("the chips of {} are not known, so this is not checked", shown(name)),
        ));
    }
    let Some(asked) = set.asked() else {
        let is_unknown = |name: &str| {
            let (_, own) = name.split_once('/').unwrap_or_default();
            if !SIGNS.iter().any(|sign| own.to_lowercase().contains(sign)) {
                return false;
            }
            let chips = around.catalog.chips(around.module);
            let is_known = chips.iter().any(|chip| chip.other_names.hami_resource.as_deref() == Some(name))
                || super::misspelt_resource::meant(name, &chips).is_some();
            !is_known
        };
        let resource = set.pod.devices().map(|device| device.resource).find(|name| is_unknown(name))?;
        let message = format!("no chip is known to have the resource {}, so it is not checked", shown(resource));
        return Some(unchecked(resource.span, message).help("describe it in an `accelerator` block"));
    };
    if set.served.is_some() || asked.value == 0 {
        return None;
    }
    if let Some(Operated { operator, model: None, .. }) = &set.operated {
        let message = format!("this does not show what {operator} will load, so only its chips are checked");
        return Some(unchecked(asked.span, message));
    }
    if set.operated.is_none() && set.kind.is_some_and(|kind| kind.is(&kinds::UNKNOWN)) {
        // A kind without a domain is a misspelt one of Kubernetes' own.
        let object = set.written.as_ref()?.object;
        object.text_at("apiVersion").filter(|version| version.contains('.'))?;
        let kind = object.get("kind")?.spanned_text()?;
        let message =
            format!("the kind {} is not known, so only the chips of each container are checked", shown(&kind));
        return Some(unchecked(kind.span, message).help("lint the pods that its operator makes"));
    }
    let (container, started) = set.started().next().filter(|_| set.operated.is_none())?;
    let why = match started.given.is_opaque || started.given.source.is_none() {
        true => "its model or a size is in a variable or a file",
        false => "it is not known how many nodes it has",
    };
    let message = format!("the fit and the parallelism of this {} are not checked: {why}", started.engine.title);
    Some(unchecked(container.words().fold(asked.span, |span, word| word.span.or(span)), message))
}
