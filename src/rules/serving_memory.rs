use super::{Findings, Rule, Surroundings, fit};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::or_list;
use crate::base::units::gib;
use crate::catalog::{Chip, Share};
use crate::estimate::{Fit, Inference, Parallel};
use crate::plan::{Headroom, Language, PodSet, Served};

pub static RULE: Rule = Rule {
    name: "serving-memory",
    doc: "An engine starts only if the weights and one sequence of the full context fit in the memory that it may \
          use.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: Some(Language::Yaml),
    check,
};

const IN_ACCEL: &str = r#"
service "a" { accelerator = "h100", chips = «1|4», engine = "vllm", model = "llama-3.1-70b" }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
  containers:
    - name: a
      image: example.com/a:1
      command: [vllm, serve, meta-llama/Llama-3.1-«70B|8B»]
      resources: {limits: {nvidia.com/gpu: 1}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(served) = set.served.as_deref().filter(|served| served.checks_memory) else { return };
    if super::parallelism::fault(set, served).is_none() && super::context_length::fault(served).is_none() {
        let finding = fault(set, served).filter(|finding| set.either(true, finding.code == Code::OutOfMemory));
        found.extend(finding.map(|finding| finding.label(set.size(), "on these chips")));
    }
}

fn fault(set: &PodSet<'_>, served: &Served) -> Option<Diagnostic> {
    let (chip, share) = set
        .hardware()
        .map(|hardware| (&hardware.chip, &hardware.share))
        .or(set.chip().map(|only| (&only.chip, &only.share)))?;
    let (inference, span) = (served.inference()?, served.name.span);
    if let Some(flag) = served.given.changes_weights {
        let message =
            format!("the fit of {} is not checked: `--{}` changes what is loaded", inference.model.name, flag.value);
        return Some(Diagnostic::new(Code::Unchecked, flag.span, message));
    }
    let Some(fit) = served.fit(chip, share.as_ref()) else { return Some(fit::unchecked(inference.model, chip, span)) };
    if fit.is_possible() {
        let lacks_headroom = served.budget.headroom.and_then(|headroom| lacks(headroom, &fit, span));
        return lacks_headroom.or_else(|| fit::tight(&fit, inference.model, chip, span));
    }
    let context = inference.context.map(|tokens| format!(" with a context of {tokens}")).unwrap_or_default();
    let has = format!(
        "{} may use {} of its {}",
        served.engine.title,
        gib(fit.available),
        gib(fit.available / inference.memory_fraction)
    );
    let message = format!(
        "{}{context} does not fit: each device needs at least {}, and {has} ({})",
        inference.model.name,
        fit.sum(),
        chip.name
    );
    Some(Diagnostic::new(Code::OutOfMemory, span, message).help(ways_out(
        set,
        &inference,
        served.parallel,
        chip,
        share.as_ref(),
    )))
}

fn ways_out(
    set: &PodSet<'_>,
    inference: &Inference<'_>,
    parallel: Parallel,
    chip: &Chip,
    share: Option<&Share>,
) -> String {
    let fits_with = |context: u64| {
        Inference { context: Some(context), ..*inference }
            .fit(chip, share, parallel)
            .is_some_and(|fit| fit.is_comfortable())
    };
    let shorter =
        (9..31).rev().map(|power| 1 << power).find(|&context| Some(context) < inference.context && fits_with(context));
    let shorter = shorter.map(|context| format!("`{}{context}`", set.either("context = ", "--max-model-len=")));
    let larger = chip
        .ladder()
        .into_iter()
        .find(|shape| inference.default_fit(chip, *shape).is_some_and(|fit| fit.is_possible()));
    let whole = if share.is_some() { " without `share`" } else { "" };
    let larger = larger.map(|shape| {
        set.either(
            format!("`{}`{whole}", shape.as_field()),
            format!("the model split over {} whole chips", shape.chips()),
        )
    });
    let ways: Vec<String> = shorter.into_iter().chain(larger).collect();
    if ways.is_empty() { "use a chip with more memory".into() } else { format!("it can fit with {}", or_list(ways)) }
}

fn lacks(headroom: Headroom, fit: &Fit, span: Span) -> Option<Diagnostic> {
    let weights = fit.parts.first()?.1;
    let (code, factor) = [(Code::OutOfMemory, headroom.least), (Code::TightFit, headroom.advised)]
        .into_iter()
        .find(|(_, factor)| weights * factor > fit.available)?;
    let message = format!(
        "{} asks for {factor} times the weights on each device, {}, and may use {}",
        headroom.asked_by,
        gib(weights * factor),
        gib(fit.available)
    );
    Some(Diagnostic::new(code, span, message).help("use more or larger chips"))
}
