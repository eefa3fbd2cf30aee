use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::shown;
use crate::engines;
use crate::kinds;
use crate::kube::{Pair, resources};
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

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    // One note is enough for the pods of one object.
    let mut of_object = around.sets.iter().filter(|other| other.origin == set.origin);
    let first = of_object.find_map(|other| Some((other, note(other, around)?)));
    found.extend(first.filter(|(other, _)| std::ptr::eq(*other, set)).map(|(_, note)| note));
}

fn note(set: &PodSet<'_>, around: &Surroundings<'_, '_>) -> Option<Diagnostic> {
    if let Some(name) = set.operated.as_ref().and_then(|operated| operated.unknown_hardware.as_ref()) {
        return Some(unchecked(
            name.span,
            format!("the chips of {} are not known, so this is not checked", shown(name)),
        ));
    }
    let Some(asked) = set.asked() else {
        return unread_resource(set, around).or_else(|| unread_claim(set)).or_else(|| annotated_share(set));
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
    if set.operated.is_some() {
        return None;
    }
    let own = set.started().next().map(|(container, started)| (container, started.engine, started.given.clone()));
    let (container, engine, given) = own.or_else(|| engines::other_server(set))?;
    let why = match given.is_opaque || given.source.is_none() {
        true => "its model or a size is in a variable or a file",
        false => "it is not known how many nodes it has",
    };
    let message = format!("the fit and the parallelism of this {} are not checked: {why}", engine.title);
    Some(unchecked(container.words().fold(asked.span, |span, word| word.span.or(span)), message))
}

fn unread_resource(set: &PodSet<'_>, around: &Surroundings<'_, '_>) -> Option<Diagnostic> {
    let pairs = set.pod.all_containers().flat_map(|container| container.limits.iter().chain(&container.requests));
    for Pair { key, value } in pairs.filter(|pair| resources::is_accelerator(&pair.key) || set.is_open(&pair.key)) {
        if set.is_open(key) || set.is_open(value) {
            let message = "the chips are not checked, since a placeholder stands for their name or their number";
            return Some(unchecked(key.span, message.into()).help("lint the file once it is filled in"));
        }
        let chips = around.catalog.chips(around.module);
        // `missing-share` judges the profiles of MIG.
        let is_known = key.contains("/mig-")
            || around.catalog.chip_with_resource(around.module, key).is_some()
            || chips.iter().any(|chip| chip.other_names.hami_resource.as_ref() == Some(&key.value))
            || super::misspelt_resource::meant(key, &chips).is_some();
        if !is_known && value.value != "0" {
            let message = format!("no chip is known to have the resource {}, so it is not checked", shown(key));
            return Some(unchecked(key.span, message).help("describe it in an `accelerator` block"));
        }
    }
    None
}

/// KAI and Run:ai hand out parts of a chip by an annotation.
fn annotated_share(set: &PodSet<'_>) -> Option<Diagnostic> {
    let mut annotations = set.written.as_ref()?.template.at("metadata.annotations")?.entries();
    let (key, entry) = annotations.find(|(key, _)| matches!(key.as_str(), "gpu-fraction" | "gpu-memory"))?;
    Some(unchecked(entry.key, format!("the part of a chip that `{key}` asks for is not checked")))
}

fn unread_claim(set: &PodSet<'_>) -> Option<Diagnostic> {
    let claims = set.written.as_ref()?.spec.items_at("resourceClaims");
    let name =
        claims.iter().filter_map(|claim| claim.get("name")?.spanned_text()).find(|name| name.span.is_written())?;
    let message = format!("it is not known which chips the claim {} gives, so they are not checked", shown(&name));
    let help = "accelc reads a ResourceClaimTemplate in the same folder that asks for a number of known chips";
    Some(unchecked(name.span, message).help(help))
}

fn unchecked(span: Span, message: String) -> Diagnostic {
    Diagnostic::new(Code::Unchecked, span, message)
}
