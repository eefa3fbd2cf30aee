use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::catalog::Identified;
use crate::catalog::Precision;
use crate::estimate::nearest_precision;
use crate::plan::{Language, PodSet, Served};

pub static RULE: Rule = Rule {
    name: "precision",
    doc: "A model cannot be held in a precision that its chips lack.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: Some(Language::Yaml),
    check,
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

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Identified { chip, .. }) = set.chip() else { return };
    let trained = set.trained().map(|trained| Spanned::new(trained.setup.precision, trained.precision));
    // An engine may keep weights in fp8 on a chip that cannot compute in it.
    let unpacks_fp8 = |served: &Served| chip.engine(served.engine.name).is_some_and(|setup| setup.unpacks_fp8);
    let served = set.served.as_deref().and_then(|served| {
        served.given.precision.filter(|given| given.value != Precision::Fp8 || !unpacks_fp8(served))
    });
    if let Some(precision) = trained.or(served).filter(|precision| !chip.has(precision.value)) {
        let other = nearest_precision(chip, precision.value);
        let error =
            Diagnostic::new(Code::Precision, precision.span, format!("{} has no {}", chip.name, precision.value));
        let error = error.help(format!("use \"{other}\", or a chip that has it"));
        found.push(set.either(error.clone().fix(format!("\"{other}\"")), error));
    }
}
