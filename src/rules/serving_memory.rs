use super::{Findings, Rule, Surroundings, fit};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::or_list;
use crate::base::units::gib;
use crate::catalog::{Chip, Precision, Shape};
use crate::estimate::{Devices, Fit, Inference, Reach};
use crate::plan::{Headroom, Language, PodSet, Serve, Served};

pub static RULE: Rule = Rule {
    name: "serving-memory",
    doc: "An engine starts only if the weights and one sequence of the full context fit in the memory that it may use.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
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
    if super::parallelism::fault(set, served).is_none_or(|fault| !fault.is_error())
        && super::context_length::fault(served).is_none()
    {
        let finding = fault(set, served).filter(|finding| set.either(true, finding.code == Code::OutOfMemory));
        found.extend(finding.map(|finding| finding.label(set.size(), "on these chips")));
    }
}

fn fault(set: &PodSet<'_>, served: &Served) -> Option<Diagnostic> {
    let (chip, share) = set
        .hardware()
        .map(|hardware| (&hardware.chip, &hardware.share))
        .or(set.chip().map(|only| (&only.chip, &only.share)))?;
    let (model, span) = (served.model.as_deref()?, served.name.span);
    if let Some(flag) = served.given.changes_weights {
        let message = format!("the fit of {} is not checked: `--{}` changes what is loaded", model.name, flag.value);
        return Some(Diagnostic::new(Code::Unchecked, flag.span, message));
    }
    let shape = Shape::plain(served.nodes, served.devices / served.nodes / chip.processes_per_chip);
    let (inference, devices) = (served.inference()?, Devices::new(chip, shape, share.as_ref(), None, Reach::Tcp));
    let Some(fit) = inference.floor(&devices) else { return Some(fit::unchecked(model, chip, span)) };
    let help = || ways_out(set, &inference, &devices, chip, shape.chips().saturating_sub(share.is_some().into()));
    if fit.is_possible() {
        let lacks_headroom = served.budget.headroom.and_then(|headroom| lacks(headroom, &fit, span));
        return lacks_headroom.or_else(|| match (inference.least_peak(&devices), inference.budget(&devices)) {
            _ if inference.is_likely_to_start(&devices) => None,
            (Ok(peak), Ok(budget)) => Some(fit::unlikely(&peak, budget, model, span).help(help())),
            _ => fit::tight(&fit, model, chip, span),
        });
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
        model.name,
        fit.sum(),
        chip.name
    );
    let error = Diagnostic::new(Code::OutOfMemory, span, message).help(help());
    // YAML may run a version of the engine that shortens the context by itself. None can shrink the weights.
    let weights_fit = Inference { context: None, ..inference }.floor(&devices).is_some_and(|fit| fit.is_possible());
    Some(if set.language() == Language::Yaml && weights_fit { error.lenient() } else { error })
}

/// The least changes with which it is likely to start, each of them tried. `chips` whole ones are known to be too few.
fn ways_out(set: &PodSet<'_>, inference: &Inference<'_>, devices: &Devices, chip: &Chip, chips: u64) -> String {
    const HIGHEST_SAFE_FRACTION: f64 = 0.95;
    let mut ways = Vec::new();
    let fits_with = |context: u64| Inference { context: Some(context), ..*inference }.is_likely_to_start(devices);
    let shorter =
        (9..31).rev().map(|power| 1 << power).find(|&context| Some(context) < inference.context && fits_with(context));
    ways.extend(shorter.map(|context| set.either(format!("`context = {context}`"), format!("a context of {context}"))));
    if (Inference { memory_fraction: HIGHEST_SAFE_FRACTION, ..*inference }).is_likely_to_start(devices) {
        ways.push(set.either(
            format!("`memory_fraction = {HIGHEST_SAFE_FRACTION}`"),
            format!("{HIGHEST_SAFE_FRACTION} of the memory"),
        ));
    } else if chip.has(Precision::Fp8) && (Inference { cache_bytes: 1.0, ..*inference }).is_likely_to_start(devices) {
        ways.push(set.either("`kv_precision = \"fp8\"`", "a KV cache in fp8").into());
    }
    let starts_on = |shape: &Shape| {
        let (larger, served) = (Devices::new(chip, *shape, None, None, Reach::Tcp), set.served.as_deref());
        let parallel = served.map_or(inference.parallel, |served| {
            (served.engine.split)(&Serve::default(), shape.nodes, larger.per_node)
        });
        let can_split = inference.model.splits_over(parallel.tensor)
            && inference.model.layers.is_none_or(|layers| parallel.pipeline <= layers);
        can_split && Inference { parallel, ..*inference }.is_likely_to_start(&larger)
    };
    let has_sizes = set
        .served
        .as_ref()
        .is_some_and(|served| served.given.tensor.or(served.given.pipeline).or(served.given.data).is_some());
    let without = match (set.hardware().is_some_and(|hardware| hardware.share.is_some()), has_sizes) {
        (true, _) => " without `share`",
        (_, true) => " and the default parallel sizes",
        _ => "",
    };
    let larger = fit::larger_shapes(set, chip, chips - u64::from(has_sizes && chips > 0)).into_iter().find(starts_on);
    ways.extend(larger.map(|shape| {
        set.either(
            format!("`{}`{without}", shape.as_field()),
            format!("the model split over {} whole chips", shape.chips()),
        )
    }));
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
