use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{count, or_list};
use crate::estimate::Parallel;
use crate::plan::{Language, PodSet, Served};

pub static RULE: Rule = Rule {
    name: "parallelism",
    doc: "Tensor and pipeline parallelism together use each device of a replica once. The first must divide the \
          model's attention heads, and the second cannot exceed its layers.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: Some(Language::Yaml),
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
}

pub(super) fn fault(set: &PodSet<'_>, served: &Served) -> Option<Diagnostic> {
    let (Parallel { tensor, pipeline }, devices, given) = (served.parallel, served.devices, &served.given);
    let size = set.hardware().map_or(set.size(), |hardware| hardware.request.node_size());
    let error = |given: Option<Spanned<u64>>, message: String| {
        Diagnostic::new(Code::Parallelism, given.map_or(size, |given| given.span), message)
    };
    // YAML that leaves devices idle still runs.
    if let Some(chips) =
        set.chips.as_ref().filter(|_| set.either(tensor * pipeline != devices, tensor * pipeline > devices))
    {
        let per_chip = chips.family.processes_per_chip;
        let cores = if per_chip > 1 { format!(" ({per_chip} to a chip)") } else { String::new() };
        let message = format!(
            "tensor parallelism {tensor} × pipeline parallelism {pipeline} is not this replica's {}{cores}",
            count(devices, "device")
        );
        let help = format!("{}make their product the number of devices", set.either("leave both out, or ", ""));
        return Some(error(given.tensor.or(given.pipeline), message).label(size, "its size").help(help));
    }
    let model = served.model.as_ref()?;
    if !model.splits_over(tensor) {
        let kv_heads = model.kv_heads.map(|kv_heads| format!(" and {kv_heads} KV heads")).unwrap_or_default();
        let message = format!(
            "the {} attention heads{kv_heads} of {} cannot be split among {tensor} devices",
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
