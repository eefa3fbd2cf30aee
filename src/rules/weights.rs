use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::base::units::{gib, parse_size};
use crate::engines;
use crate::engines::flags::CommandLine;
use crate::estimate::Inference;
use crate::kube::{Pair, Source, resources};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "weights",
    doc: "An engine finds out only on its chips that it cannot get its weights: their path is under no mount, the \
        download is larger than the pod's disk, or the model is gated and there is no token.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
service "a" { accelerator = "h100", engine = "vllm", model = "qwen3-8b", disk = «10Gi|50Gi» }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      command: [vllm, serve, Qwen/Qwen3-8B]
      resources: {limits: {nvidia.com/gpu: 1, ephemeral-storage: «10Gi|50Gi»}}"#;

/// Where the libraries keep what they download, unless a variable says otherwise.
const CACHE: &str = "/root/.cache/huggingface/hub";
const TOKENS: [&str; 4] = ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE"];

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(served) = set.served.as_deref().filter(|served| served.is_launched && set.is_whole) else { return };
    let Some((container, source)) =
        set.pod.running().find_map(|container| Some((container, engines::find(container)?.1.source?)))
    else {
        return;
    };
    let is_mounted = |path: &str| {
        set.pod.mounts_of(container).any(|mount| !matches!(mount.source, Source::Scratch(_)) && mount.holds(path))
    };
    let span = source.span.or(served.name.span);
    if source.starts_with('/') {
        // An image of the user's own may hold them, and a step before the engine may fetch them.
        let is_stock = container
            .image
            .as_ref()
            .is_some_and(|image| !image.span.is_written() || image.starts_with(&format!("{}/", served.engine.name)));
        let is_under_any = set.pod.mounts_of(container).any(|mount| mount.holds(&source));
        if is_stock && !is_under_any && container.command_lines().len() == 1 {
            let warning =
                Diagnostic::new(Code::Doubtful, span, format!("the weights at {} are under no mount", shown(&source)));
            found.push(warning.help("mount the volume that holds them"));
        }
        return;
    }
    let Some(model) = served.model.as_ref().filter(|_| !source.contains("://")) else { return };
    let variable = |name: &str| {
        container
            .env
            .0
            .iter()
            .find(|variable| variable.name.value == name)?
            .content
            .as_text()
            .map(|text| text.value.clone())
    };
    let of_flag = container
        .command_lines()
        .iter()
        .find_map(|words| CommandLine::new(words).text(&["--download-dir"]))
        .map(|path| path.value);
    let cache = of_flag
        .or_else(|| ["HF_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", "HOME"].into_iter().find_map(variable))
        .unwrap_or(CACHE.into());
    let bytes = Inference::new(model, model.precision, served.parallel, 1.0)
        .weight_bytes()
        .ok()
        .filter(|_| served.given.quantization.is_none());
    if let Some((disk, bytes)) =
        Pair::find(&container.limits, resources::DISK).zip(bytes).filter(|_| !is_mounted(&cache))
        && parse_size(&disk.value).is_some_and(|limit| bytes > limit as f64)
    {
        let message = format!(
            "{} is a download of {}, and the pod is evicted once its disk holds {}",
            model.name,
            gib(bytes),
            disk.value.value
        );
        found.push(
            Diagnostic::new(Code::Doubtful, disk.value.span, message)
                .help(format!("raise this, or mount a volume at {cache}")),
        );
    }
    if model.is_gated
        && container.env_from.is_empty()
        && !is_mounted(&cache)
        && !TOKENS.iter().any(|name| container.env.has(name))
    {
        let help = set.either("add env = { HF_TOKEN = secret(\"hf\", \"token\") }", "set HF_TOKEN from a Secret");
        found.push(
            Diagnostic::new(
                Code::ClusterSetup,
                span,
                format!("{} is gated, and no token for Hugging Face is set", shown(&source)),
            )
            .help(help),
        );
    }
}
