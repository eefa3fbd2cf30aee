use super::{Check, Findings, Rule, Surroundings};
use crate::base::data::lookup;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{and_list, shown};
use crate::catalog::engine_setup::ONLINE_FP8;
use crate::catalog::{Chip, Model, Precision};
use crate::engines::demands;
use crate::kube::Container;
use crate::plan::{Language, PodSet, Release, Served, Started};

pub static RULE: Rule = Rule {
    name: "model-demands",
    doc: "A model may need a newer engine, a loader for its format, the code of its own repository, or another type \
        than the one that it is given. What depends on the engine's build is an error only for an image whose version \
        is known.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
service "a" { accelerator = "ascend-910b3", chips = 2, engine = "vllm", model = "qwen3-32b«-fp8|»" }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: vllm/vllm-openai:v0.«11|28».0
      args: [Qwen/Qwen3.5-9B]
      resources: {limits: {nvidia.com/gpu: 1}}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(served) = set.served.as_deref().filter(|served| served.is_launched) else { return };
    let Some(model) = served.model.as_deref() else { return };
    let Some((container, started)) = set.started().find(|(_, started)| started.given.source.is_some()) else { return };
    found.extend(too_old(served, model, started));
    found.extend(unstable(served, model));
    found.extend(false_format(served));
    found.extend(remote_code(served, model, started));
    found.extend(plain_cache(served, model));
    // Where the model of the chip is open, its family may still have one image.
    if let Some(chip) = set.chips.as_ref().map(|chips| chips.nearest()) {
        let image = Image { chip, container, started };
        found.extend(image.lacks_format(served, model).or_else(|| image.refuses_latent(served, model)));
    }
}

fn too_old(served: &Served, model: &Model, started: &Started) -> Option<Diagnostic> {
    let least = lookup(&model.least_versions, served.engine.name)?;
    let version = started.version.filter(|version| version < least)?;
    let title = served.engine.title;
    let message = format!("{} needs {title} {least} or later, and this image has {version}", model.name);
    let error = Diagnostic::new(Code::Model, served.name.span, message).help("use a newer `image`");
    // A recipe names the release that it was tried with, so a patch level or a model's own build proves nothing.
    Some(if started.is_own_build && version.series() < least.series() { error } else { error.into_warning() })
}

fn unstable(served: &Served, model: &Model) -> Option<Diagnostic> {
    let asked = served.given.precision.filter(|asked| Some(asked.value) == model.unstable_in)?;
    let message = format!("{} overflows in {}, so {} refuses that", model.name, asked.value, served.engine.title);
    Some(Diagnostic::new(Code::Precision, asked.span, message).help("use bf16, or fp32 on a chip that lacks it"))
}

fn false_format(served: &Served) -> Option<Diagnostic> {
    let format = served.false_format()?;
    let message =
        format!("{} is a checkpoint of 16 bits, and this quantizes nothing to {}", shown(&served.name), format.value);
    let in_fp8 = served.wording.choose("`precision = \"fp8\"`", "`--quantization fp8`");
    let help = format!("name a quantized checkpoint, or have the weights converted as they load with {in_fp8}");
    Some(Diagnostic::new(Code::Doubtful, format.span, message).help(help))
}

fn remote_code(served: &Served, model: &Model, started: &Started) -> Option<Diagnostic> {
    if !model.has_remote_code || started.given.trusts_remote_code || started.given.is_opaque {
        return None;
    }
    let message = format!("{} loads only with `--trust-remote-code`, which runs its repository's Python", model.name);
    Some(Diagnostic::new(Code::Doubtful, served.name.span, message).help("add that flag to `args` if you trust it"))
}

fn plain_cache(served: &Served, model: &Model) -> Option<Diagnostic> {
    let is_fp8 = served.given.caches_in_fp8();
    let message = format!("{} keeps its KV cache only in fp8", model.name);
    let warning = Diagnostic::new(Code::Doubtful, served.name.span, message).help("pass `--kv-cache-dtype fp8`");
    (model.needs_fp8_cache && !is_fp8).then_some(warning)
}

/// An engine's image on a chip.
struct Image<'i> {
    chip: &'i Chip,
    container: &'i Container,
    started: &'i Started,
}

impl Image<'_> {
    /// What is known of the chip's own image is only likely of another.
    fn graded(&self, error: Diagnostic) -> Option<Diagnostic> {
        let usual = self.chip.engine(self.started.engine.name)?.image.as_ref();
        match self.started.release {
            Release::Older => None,
            _ if self.started.is_own_build && usual == self.container.image.as_deref() => Some(error),
            _ => Some(error.into_warning()),
        }
    }

    fn lacks_format(&self, served: &Served, model: &Model) -> Option<Diagnostic> {
        let engine = served.engine;
        let setup = self.chip.engine(engine.name)?;
        if let Some(quantized) = model.quantized.filter(|_| setup.formats.is_none()) {
            let message =
                format!("whether {} loads {} on {} is not checked", engine.title, quantized.loader(), self.chip.name);
            return Some(Diagnostic::new(Code::Unchecked, served.name.span, message).help("the vendor's guide tells"));
        }
        // Without the type at all, the rule on precisions speaks.
        let makes_fp8 = served.precision == Precision::Fp8 && self.chip.has(Precision::Fp8);
        let lacking = demands::lacking_format(model, makes_fp8, setup)?;
        let (what, span) = match served.given.precision {
            Some(asked) if lacking == ONLINE_FP8 => ("cannot convert weights to fp8".into(), asked.span),
            _ => (format!("cannot load a checkpoint in {lacking}"), served.name.span),
        };
        let loaded = setup.formats.iter().flatten().filter(|format| *format != ONLINE_FP8);
        let error = Diagnostic::new(Code::Precision, span, format!("{} on {} {what}", engine.title, self.chip.name));
        self.graded(error.help(format!("it loads checkpoints of 16 bits, and those in {}", and_list(loaded))))
    }

    fn refuses_latent(&self, served: &Served, model: &Model) -> Option<Diagnostic> {
        let needs = &self.chip.engine(served.engine.name).filter(|_| model.latent.is_some())?.latent_needs;
        if needs.iter().all(|name| self.container.mentions(name)) || !self.container.env_from.is_empty() {
            return None;
        }
        let message = format!(
            "{} on {} refuses the latent attention of {} without {}",
            served.engine.title,
            self.chip.name,
            model.name,
            and_list(needs.iter().map(|name| format!("`{name}`")))
        );
        self.graded(
            Diagnostic::new(Code::Model, served.name.span, message).help("set those as the vendor's recipe does"),
        )
    }
}
