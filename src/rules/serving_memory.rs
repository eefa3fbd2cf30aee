use super::{Check, Findings, Rule, Surroundings, fit, weights_alone};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::{or_list, shown};
use crate::base::units::gib;
use crate::catalog::{Chip, Identified, Precision, Shape};
use crate::engines::demands::Choice;
use crate::estimate::{Devices, Fit, Inference, Reach};
use crate::plan::{Headroom, Language, PodSet, Release, Serve, Served};

pub static RULE: Rule = Rule {
    name: "serving-memory",
    doc: "An engine starts only if the weights and one sequence of the full context fit in the memory that it may use.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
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

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    found.extend(weights_alone::of_operator(set, around));
    let Some(served) = set.served.as_deref().filter(|served| served.checks_memory) else { return };
    if super::parallelism::fault(set, served).is_none()
        && super::context_length::fault(served).is_none()
        && let Some(finding) = weights_alone::on_any_chip(set, served, around).or_else(|| fault(set, served))
    {
        found.push(finding.label(set.size(), "on these chips"));
    }
    if let Some(how) = served.given.speculation.as_ref().filter(|_| served.draft.is_none() && served.model.is_some())
        && let Some(name) = &how.model
    {
        let message = format!("the draft model {} is not known, so its memory is not counted", shown(name));
        found.push(Diagnostic::new(Code::Unchecked, how.span, message).help("describe it in a `model` block"));
    }
}

fn fault(set: &PodSet<'_>, served: &Served) -> Option<Diagnostic> {
    let model = served.model.as_deref()?;
    let span = served.name.span;
    let Some(Identified { chip, share, .. }) = set.chip() else {
        let message = format!("the fit of {} is not checked: its labels do not tell one chip", model.name);
        return set.kind.map(|_| Diagnostic::new(Code::Unchecked, span, message));
    };
    if let Some(flag) = served.unknown_weights() {
        let message = format!("the fit of {} is not checked: `--{}` changes what is loaded", model.name, flag.value);
        return Some(Diagnostic::new(Code::Unchecked, flag.span, message));
    }
    let shape = Shape::plain(served.nodes, served.devices / served.nodes / chip.processes_per_chip);
    let inference = served.inference()?;
    let devices = Devices::new(chip, shape, share.as_ref(), None, Reach::Tcp);
    let Some(fit) = inference.floor(&devices) else { return Some(fit::unchecked(model, chip, span)) };
    let search = Search { set, served, inference, devices: &devices, chip };
    let too_few = shape.chips().saturating_sub(share.is_some().into());
    if fit.is_possible() {
        if let Some(finding) = served.budget.headroom.and_then(|headroom| lacks(headroom, &fit, span)) {
            return Some(finding);
        }
        return match (inference.least_peak(&devices), inference.budget(&devices)) {
            _ if inference.is_likely_to_start(&devices) => None,
            (Ok(peak), Ok(budget)) => Some(fit::unlikely(&peak, budget, model, span).help(search.ways_out(too_few))),
            _ => fit::tight(&fit, model, chip, span),
        };
    }
    let context = inference.context.map(|tokens| format!(" with a context of {tokens}")).unwrap_or_default();
    let message = format!(
        "{}{context} does not fit: each device needs at least {}, and {} may use {} of its {} ({})",
        model.name,
        fit.sum(),
        served.engine.title,
        gib(fit.available),
        gib(fit.available / inference.memory_fraction),
        chip.name
    );
    let error = Diagnostic::new(Code::OutOfMemory, span, message).help(search.ways_out(too_few));
    // Another version of the engine may shorten a context that nobody asked for. None can shrink the weights.
    let weights_fit = Inference { context: None, ..inference }.floor(&devices).is_some_and(|fit| fit.is_possible());
    let is_other_version = set.engines.iter().any(|started| started.release != Release::Current);
    Some(if weights_fit && is_other_version && served.given.context.is_none() { error.into_warning() } else { error })
}

/// Looks for the least changes with which a model is likely to start, and tries each of them.
struct Search<'s> {
    set: &'s PodSet<'s>,
    served: &'s Served,
    inference: Inference<'s>,
    devices: &'s Devices,
    chip: &'s Chip,
}

impl Search<'_> {
    /// So many whole chips are known to be `too_few`.
    fn ways_out(&self, too_few: u64) -> String {
        const HIGHEST_SAFE_FRACTION: f64 = 0.95;
        let Self { inference, devices, .. } = *self;
        let wording = self.served.wording;
        let mut ways = Vec::new();
        let mut shorter = (9..31).rev().map(|power| 1 << power).filter(|&context| Some(context) < inference.context);
        if let Some(context) =
            shorter.find(|&context| Inference { context: Some(context), ..inference }.is_likely_to_start(devices))
        {
            ways.push(wording.choose(format!("`context = {context}`"), format!("a context of {context}")));
        }
        if (Inference { memory_fraction: HIGHEST_SAFE_FRACTION, ..inference }).is_likely_to_start(devices) {
            let of_field = format!("`memory_fraction = {HIGHEST_SAFE_FRACTION}`");
            ways.push(wording.choose(of_field, format!("{HIGHEST_SAFE_FRACTION} of the memory")));
        } else if self.chip.has(Precision::Fp8)
            && (Inference { cache_bytes: 1.0, ..inference }).is_likely_to_start(devices)
        {
            ways.push(wording.choose("`kv_precision = \"fp8\"`", "a KV cache in fp8"));
        }
        ways.extend(self.more_chips(too_few));
        if ways.is_empty() {
            "use a chip with more memory".into()
        } else {
            format!("it can fit with {}", or_list(ways))
        }
    }

    fn more_chips(&self, too_few: u64) -> Option<String> {
        let has_sizes = self.served.given.place_of_sizes().is_written();
        let shapes = fit::larger_shapes(self.set, self.chip, too_few.saturating_sub(has_sizes.into()));
        let shape = shapes.into_iter().find(|shape| self.starts_on(*shape))?;
        let without = if self.set.hardware.is_some_and(|hardware| hardware.share.is_some()) {
            " without `share`"
        } else if has_sizes {
            " and the default parallel sizes"
        } else {
            ""
        };
        let in_words = format!("the model split over {} whole chips", shape.chips());
        Some(self.served.wording.choose(format!("`{}`{without}", shape.as_field()), in_words))
    }

    fn starts_on(&self, shape: Shape) -> bool {
        let devices = Devices::new(self.chip, shape, None, None, Reach::Tcp);
        let engine = self.served.engine;
        let model = Some(self.inference.model);
        let choice = Choice {
            engine,
            setup: self.chip.engine(engine.name),
            model,
            nodes: shape.nodes,
            per_node: devices.per_node,
        };
        let mut given = Serve { transfer: self.served.given.transfer.clone(), ..Serve::default() };
        let parallel = choice.split(&mut given);
        choice.starts(&given) && Inference { parallel, ..self.inference }.is_likely_to_start(&devices)
    }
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
