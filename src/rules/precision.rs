use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::catalog::{Chip, Identified, Precision};
use crate::estimate::nearest_precision;
use crate::plan::{Language, PodSet, Served};

pub static RULE: Rule = Rule {
    name: "precision",
    doc: "A model cannot be held in a precision that its chips lack.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
service "a" { accelerator = "t4", engine = "vllm", model = "qwen2.5-0.5b", precision = "«bf16|fp16»" }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  nodeSelector: {nvidia.com/gpu.product: Tesla-T4}
  containers:
    - name: a
      image: example.com/a:1
      command: [vllm, serve, Qwen/Qwen2.5-0.5B, --dtype=«bfloat16|half»]
      resources: {limits: {nvidia.com/gpu: 1}}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Identified { chip, .. }) = set.chip() else { return };
    let trained = set.trained.map(|trained| Spanned::new(trained.setup.precision, trained.precision));
    let Some(precision) = trained.or_else(|| computed_in(set.served.as_deref()?, chip)) else { return };
    if chip.has(precision.value) {
        return;
    }
    let other = nearest_precision(chip, precision.value);
    let error = Diagnostic::new(Code::Precision, precision.span, format!("{} has no {}", chip.name, precision.value))
        .help(format!("use \"{other}\", or a chip that has it"));
    let is_the_word =
        precision.span.is_written() && around.sources().text(precision.span) == format!("\"{}\"", precision.value);
    found.push(if is_the_word { error.fix(format!("\"{other}\"")) } else { error });
}

/// An engine may keep weights in fp8 on a chip that cannot compute in it.
fn computed_in(served: &Served, chip: &Chip) -> Option<Spanned<Precision>> {
    let unpacks_fp8 = chip.engine(served.engine.name).is_some_and(|setup| setup.unpacks_fp8);
    served.given.precision.filter(|given| given.value != Precision::Fp8 || !unpacks_fp8)
}
