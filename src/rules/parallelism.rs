use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{count, or_list};
use crate::estimate::Parallel;
use crate::plan::{Group, Language, PodSet, Served, Trained};

pub static RULE: Rule = Rule {
    name: "parallelism",
    doc: "Tensor, pipeline and data parallelism together use each device once. The first must divide the model's \
        attention heads, and the second cannot exceed its layers.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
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
    found.extend(set.served.as_ref().and_then(|served| fault(set, served)));
    found.extend(set.planned.and_then(|(_, group)| of_training(group.trained.as_ref()?, group)));
}

pub(super) fn of_training(trained: &Trained, group: &Group) -> Option<Diagnostic> {
    let (model, split, devices) = (&trained.setup.model, trained.setup.split, group.devices().count);
    let [at_tensor, at_pipeline, at_context, at_expert] = trained.split;
    let error =
        |span: Span, message: String, help: String| Some(Diagnostic::new(Code::Parallelism, span, message).help(help));
    let divisors =
        |number: u64| or_list((1..=number.min(devices).min(1_024)).filter(|size| number.is_multiple_of(*size)));
    if let Some(heads) = model.heads.filter(|heads| !heads.is_multiple_of(split.tensor)) {
        let message =
            format!("the {heads} attention heads of {} cannot be divided among {} devices", model.name, split.tensor);
        return error(at_tensor, message, format!("`tensor_parallel` can be {}", divisors(heads)));
    }
    if let Some(layers) = model.layers.filter(|&layers| layers < split.pipeline) {
        return error(
            at_pipeline,
            format!("the {layers} layers of {} cannot fill {} pipeline stages", model.name, split.pipeline),
            "use fewer".into(),
        );
    }
    if !devices.is_multiple_of(split.size()) {
        let message =
            format!("one copy of the model takes {} devices, which does not divide the job's {devices}", split.size());
        return error(
            at_tensor.or(at_pipeline).or(at_context),
            message,
            format!("tensor × pipeline × context parallelism can be {}", divisors(devices)),
        );
    }
    let (experts, of_stage) = (model.experts.unwrap_or(0), devices / split.pipeline);
    match split.expert {
        1 => None,
        _ if experts == 0 => {
            error(at_expert, format!("{} has no experts", model.name), "remove `expert_parallel`".into())
        }
        size if experts.is_multiple_of(size) && of_stage.is_multiple_of(size) => None,
        size => {
            let message = format!(
                "{size} does not divide both the {experts} experts of {} and the {of_stage} devices of a stage",
                model.name
            );
            error(
                at_expert,
                message,
                format!(
                    "use {}",
                    or_list(
                        (1..=experts.min(1_024))
                            .filter(|size| experts.is_multiple_of(*size) && of_stage.is_multiple_of(*size))
                    )
                ),
            )
        }
    }
}

pub(super) fn fault(set: &PodSet<'_>, served: &Served) -> Option<Diagnostic> {
    let (Parallel { tensor, pipeline, .. }, given) = (served.parallel, &served.given);
    let size = set.hardware().map_or(set.size(), |hardware| hardware.request.node_size());
    let error = |given: Option<Spanned<u64>>, message: String| {
        Diagnostic::new(Code::Parallelism, given.map_or(size, |given| given.span), message)
    };
    let copies = given.copies_on(served.nodes);
    let (needed, devices) = (tensor.saturating_mul(pipeline).saturating_mul(copies), (served.devices / copies).max(1));
    // YAML that leaves devices idle still runs.
    let is_wrong = needed > served.devices || set.either(tensor * pipeline != devices, false);
    if let Some(chips) = set.chips.as_ref().filter(|_| is_wrong) {
        let per_chip = chips.family.processes_per_chip;
        let cores = if per_chip > 1 { format!(" ({per_chip} to a chip)") } else { String::new() };
        let of_data = if copies > 1 { format!(" × data parallelism {copies}") } else { String::new() };
        let has = count(served.devices, "device");
        let message = format!(
            "tensor parallelism {tensor} × pipeline parallelism {pipeline}{of_data} is {needed}, not this replica's \
             {has}{cores}"
        );
        let help =
            format!("{}make their product the number of devices", set.either("leave the first two out, or ", ""));
        let error = error(given.tensor.or(given.pipeline).or(given.data), message).label(size, "its size").help(help);
        return Some(if needed < served.devices && given.leaves_devices_idle { error.lenient() } else { error });
    }
    let model = served.model.as_ref()?;
    if !model.splits_over(tensor) {
        let kv_heads = model.kv_heads.map(|kv_heads| format!(" and {kv_heads} KV heads")).unwrap_or_default();
        let message = format!(
            "the {} attention heads{kv_heads} of {} cannot be divided among {tensor} devices",
            model.heads.unwrap_or(0),
            model.name
        );
        let sizes = or_list((1..=(2 * devices).min(256)).filter(|&size| model.splits_over(size)));
        let split = (1..tensor.min(256))
            .rev()
            .find(|&size| devices.is_multiple_of(size) && model.splits_over(size))
            .unwrap_or(1);
        let setting = set.either("tensor_parallel = ", "--tensor-parallel-size=");
        let help =
            format!("tensor parallelism can be {sizes}: use as many devices, or keep these with `{setting}{split}`");
        return Some(error(given.tensor, message).label(served.name.span, "the model").help(help));
    }
    let layers = model.layers.filter(|&layers| layers < pipeline)?;
    Some(
        error(given.pipeline, format!("the {layers} layers of {} cannot fill {pipeline} pipeline stages", model.name))
            .help("use fewer nodes"),
    )
}
