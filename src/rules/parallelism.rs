use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::{count, or_list};
use crate::engines::demands::{self, BrokenBlocks};
use crate::estimate::{Parallel, Training};
use crate::kube::Container;
use crate::plan::{Language, PodSet, Release, Served};

pub static RULE: Rule = Rule {
    name: "parallelism",
    doc: "Tensor, pipeline and data parallelism together use each device once: an engine stops if they need more, \
          and leaves chips idle if they need fewer. The first must divide the model's attention heads, and leave \
          whole blocks of quantized weights on each device. The second cannot exceed its layers, and some set-ups take \
          only certain numbers of stages.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
service "a" { accelerator = "h100", chips = «3|4», engine = "vllm", model = "qwen3-4b" }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      command: [vllm, serve, Qwen/Qwen3-4B, --tensor-parallel-size=«4|1»]
      resources: {limits: {nvidia.com/gpu: 1}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    if let Some(served) = &set.served {
        found.extend(
            fault(set, served)
                .or_else(|| broken_blocks(set, served))
                .or_else(|| wrong_stages(set, served))
                .or_else(|| idle_chips(set, served)),
        );
    }
    found.extend(of_training(set));
}

fn error(span: Span, message: String, help: impl Into<String>) -> Option<Diagnostic> {
    Some(Diagnostic::new(Code::Parallelism, span, message).help(help))
}

/// The sizes up to `most` that divide each of some numbers.
fn divisors(numbers: &[u64], most: u64) -> String {
    or_list((1..=most.min(1_024)).filter(|size| numbers.iter().all(|number| number.is_multiple_of(*size))))
}

pub(super) fn of_training(set: &PodSet<'_>) -> Option<Diagnostic> {
    let trained = set.trained?;
    let Training { model, split, .. } = &trained.setup;
    let devices = set.work()?.devices().count;
    let [at_tensor, at_pipeline, at_context, at_expert] = trained.split;
    if let Some(heads) = model.heads.filter(|heads| !heads.is_multiple_of(split.tensor)) {
        let message =
            format!("the {heads} attention heads of {} cannot be divided among {} devices", model.name, split.tensor);
        return error(at_tensor, message, format!("`tensor_parallel` can be {}", divisors(&[heads], devices)));
    }
    if let Some(layers) = model.layers.filter(|&layers| layers < split.pipeline) {
        let message = format!("the {layers} layers of {} cannot fill {} pipeline stages", model.name, split.pipeline);
        return error(at_pipeline, message, "use fewer");
    }
    if !devices.is_multiple_of(split.size()) {
        let message =
            format!("one copy of the model takes {} devices, which does not divide the job's {devices}", split.size());
        let help = format!("tensor × pipeline × context parallelism can be {}", divisors(&[devices], devices));
        return error(at_tensor.or(at_pipeline).or(at_context), message, help);
    }
    let experts = model.experts.unwrap_or(0);
    let of_stage = devices / split.pipeline;
    match split.expert {
        1 => None,
        _ if experts == 0 => error(at_expert, format!("{} has no experts", model.name), "remove `expert_parallel`"),
        size if experts.is_multiple_of(size) && of_stage.is_multiple_of(size) => None,
        size => {
            let message = format!(
                "{size} does not divide both the {experts} experts of {} and the {of_stage} devices of a stage",
                model.name
            );
            error(at_expert, message, format!("use {}", divisors(&[experts, of_stage], experts)))
        }
    }
}

fn size_of(set: &PodSet<'_>) -> Span {
    set.hardware.map_or(set.size(), |hardware| hardware.request.node_size())
}

fn needed_devices(served: &Served) -> u64 {
    let Parallel { tensor, pipeline, .. } = served.parallel;
    tensor.saturating_mul(pipeline).saturating_mul(served.given.copies_on(served.nodes))
}

/// Says how the sizes differ from the devices.
fn mismatch(set: &PodSet<'_>, served: &Served) -> Option<Diagnostic> {
    let Parallel { tensor, pipeline, .. } = served.parallel;
    let per_chip = set.chips.as_ref()?.family.processes_per_chip;
    let cores = if per_chip > 1 { format!(" ({per_chip} to a chip)") } else { String::new() };
    let copies = served.given.copies_on(served.nodes);
    let of_data = if copies > 1 { format!(" × data parallelism {copies}") } else { String::new() };
    let message = format!(
        "tensor parallelism {tensor} × pipeline parallelism {pipeline}{of_data} is {}, not this replica's {}{cores}",
        needed_devices(served),
        count(served.devices, "device")
    );
    let help = served.wording.choose("leave the first two out, or ", "") + "make their product the number of devices";
    Some(error(served.given.place_of_sizes().or(size_of(set)), message, help)?.label(size_of(set), "its size"))
}

/// Why the engine refuses its sizes.
pub(super) fn fault(set: &PodSet<'_>, served: &Served) -> Option<Diagnostic> {
    let Parallel { tensor, pipeline, .. } = served.parallel;
    let given = &served.given;
    if needed_devices(served) > served.devices {
        return mismatch(set, served);
    }
    let model = served.model.as_ref()?;
    if !model.splits_over(tensor) {
        let devices = (served.devices / given.copies_on(served.nodes)).max(1);
        let kv_heads = model.kv_heads.map(|kv_heads| format!(" and {kv_heads} KV heads")).unwrap_or_default();
        let message = format!(
            "the {} attention heads{kv_heads} of {} cannot be divided among {tensor} devices",
            model.heads.unwrap_or(0),
            model.name
        );
        let sizes = or_list((1..=(2 * devices).min(256)).filter(|&size| model.splits_over(size)));
        let smaller = (1..tensor.min(256)).rfind(|&size| devices.is_multiple_of(size) && model.splits_over(size));
        let setting = served.wording.choose("tensor_parallel = ", "--tensor-parallel-size=");
        let mut help = format!("tensor parallelism can be {sizes}: use as many devices");
        // Other servers spell that flag in their own ways.
        if served.is_launched || set.hardware.is_some() {
            help += &format!(", or keep these with `{setting}{}`", smaller.unwrap_or(1));
        }
        let span = given.tensor.map_or(Span::NOWHERE, |size| size.span).or(size_of(set));
        return Some(error(span, message, help)?.label(served.name.span, "the model"));
    }
    let layers = model.layers.filter(|&layers| layers < pipeline)?;
    let span = given.pipeline.map_or(Span::NOWHERE, |size| size.span).or(size_of(set));
    error(
        span,
        format!("the {layers} layers of {} cannot fill {pipeline} pipeline stages", model.name),
        "use fewer nodes",
    )
}

fn broken_blocks(set: &PodSet<'_>, served: &Served) -> Option<Diagnostic> {
    let model = served.model.as_deref().filter(|_| served.is_launched)?;
    let given = &served.given;
    let has_whole_experts = given.has_whole_experts();
    let BrokenBlocks { what, width, parts, block, is_of_experts } =
        demands::broken_blocks(model, served.parallel, has_whole_experts)?;
    let message = format!(
        "{} is quantized in blocks of {block}, and the width {width} of its {what} is no whole blocks on each of \
         {parts} devices",
        model.name
    );
    let span = given.place_of_sizes().or(size_of(set));
    if !is_of_experts {
        let sizes =
            or_list((1..parts.min(256)).filter(|size| width.is_multiple_of(size * block) && model.splits_over(*size)));
        return error(span, message, format!("tensor parallelism can be {sizes}"));
    }
    let started = set.engines.first()?;
    let help = served.wording.choose("add `expert_parallel = true`", "turn on expert parallelism")
        + ", which keeps each expert whole";
    match started.version {
        Some(version) if version >= served.engine.pads_experts_from => None,
        Some(_) if started.is_own_build => error(span, message, help),
        _ => Some(error(span, message, help)?.into_warning()),
    }
}

fn wrong_stages(set: &PodSet<'_>, served: &Served) -> Option<Diagnostic> {
    let Served { engine, given, nodes, .. } = served;
    let stages = served.parallel.pipeline;
    let setup = set.chip().and_then(|only| only.chip.engine(engine.name));
    if !served.is_launched || demands::takes_stages(given, setup, stages, *nodes) {
        return None;
    }
    let span = given.place_of_sizes().or(size_of(set));
    let message = match given.takes_one_stage() {
        true => format!("only the side that prefills can be a pipeline, and this one has {stages} stages"),
        false => format!("on {nodes} such hosts {} takes 1 pipeline stage or {nodes}, and not {stages}", engine.title),
    };
    let error = error(span, message, "share each layer among more devices, or use data parallelism")?;
    Some(if set.engines.iter().all(|started| started.release == Release::Current) {
        error
    } else {
        error.into_warning()
    })
}

/// An engine starts with chips to spare, which are then paid for and never used.
fn idle_chips(set: &PodSet<'_>, served: &Served) -> Option<Diagnostic> {
    let chips = served.devices / set.chips.as_ref()?.processes_per_chip();
    // A script may start several engines.
    let starts = set.pod.running().flat_map(Container::command_lines).filter(|line| {
        line.iter().any(|word| word.contains(served.engine.name)) && line.iter().any(|word| word.starts_with("--"))
    });
    if needed_devices(served) >= chips || starts.count() > 1 {
        return None;
    }
    // Pods that do not join each other are each a server of their own.
    if served.nodes > 1 && !served.given.spans_nodes && set.server.is_none() {
        return None;
    }
    Some(mismatch(set, served)?.into_warning())
}
