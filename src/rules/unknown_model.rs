use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::lang::syntax;
use crate::plan::{Language, PodSet, Served};

pub static RULE: Rule = Rule {
    name: "unknown-model",
    doc: "The fit and the parallelism of a model that accelc does not know are not checked. This note says so, lest \
        silence be taken for approval.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
service "a" { accelerator = "h100", engine = "vllm", model = "«acme/new|qwen3-4b»" }"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(Served { name, model: None, .. }) = set.served.as_deref() else { return };
    let help = match around.catalog.similar(around.module, "model", name).first() {
        // An instruction-tuned model is no slip for its base, though it has the same shape.
        Some(near) => {
            let block = format!("model \"mine\" extends \"{near}\" {{ hf_id = {} }}", syntax::quote(name));
            format!("did you mean \"{near}\"? For another model of that shape, add: {block}")
        }
        None => "describe it in a `model` block, with its Hugging Face `config`, to have them checked".into(),
    };
    let help = help + &set.wording.choose("", "\n`--with FILE` gives `lint` such blocks");
    let message = format!("the model {} is not known, so its fit and parallelism are not checked", shown(name));
    found.push(Diagnostic::new(Code::Unchecked, name.span, message).help(help));
}
