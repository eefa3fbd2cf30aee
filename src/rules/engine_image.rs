use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::Text;
use crate::catalog::Chip;
use crate::engines;
use crate::plan::{Engine, Language, PodSet};

pub static RULE: Rule = Rule {
    name: "engine-image",
    doc: "An engine has one image for each vendor's chips. With another vendor's it finds no device, and stops.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
service "a" { accelerator = "mi300x", engine = "vllm", model = "qwen3-4b"«, image = "vllm/vllm-openai:v0.28.0"|» }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: vllm/vllm-openai«|-rocm»:v0.28.0
      resources: {limits: {amd.com/gpu: 1}}"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(chips) = &set.chips else { return };
    for image in set.chip_devices().filter_map(|device| device.container.image.as_ref()) {
        // Some vendors' builds differ only in their tag.
        let (repository, tag) = image.trim_start_matches("docker.io/").split_once(':').unwrap_or((image, ""));
        let is_plain_tag =
            tag.trim_start_matches('v').bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') || tag == "latest";
        if !image.span.is_written() || !is_plain_tag {
            continue;
        }
        let Some(engine) = engines::ALL.iter().find(|engine| repository.contains(engine.name)) else { continue };
        let all = around.catalog.chips(around.module);
        let meant_for: Vec<_> = all
            .iter()
            .filter(|chip| image_of(chip, engine).is_some_and(|known| known.split(':').next() == Some(repository)))
            .collect();
        if let Some(other) = meant_for.first()
            && meant_for.iter().all(|chip| chip.vendor != chips.family.vendor)
        {
            let own = chips.nearest();
            let help =
                image_of(own, engine).map_or("use the vendor's own build".into(), |image| format!("use {image}"));
            let message =
                format!("this image is built for {}'s chips, and cannot drive `{}`", other.vendor, chips.resource);
            found.push(Diagnostic::new(Code::Doubtful, image.span, message).help(help));
        }
    }
}

fn image_of<'c>(chip: &'c Chip, engine: &Engine) -> Option<&'c Text> {
    chip.engine(engine.name)?.image.as_ref()
}
