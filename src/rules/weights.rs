use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, shown};
use crate::base::units::{gib, parse_size};
use crate::engines::flags::CommandLine;
use crate::estimate::Inference;
use crate::kube::{Container, Pair, Source, resources};
use crate::plan::{Language, PodSet, Release};

pub static RULE: Rule = Rule {
    name: "weights",
    doc: "An engine finds out only on its chips that it cannot get its weights: their path is under no mount, the \
        download is larger than the pod's disk, or the model is gated and there is no token.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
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
    let Some((container, started)) = set.started().find(|(_, started)| started.given.source.is_some()) else { return };
    let Some(source) = &started.given.source else { return };
    let span = source.span.or(served.name.span);
    if source.starts_with('/') {
        // An image of the user's own may hold them, and a step before the engine may fetch them.
        let is_mounted = set.pod.mounts_of(container).any(|mount| mount.holds(source));
        if started.release != Release::Unknown && !is_mounted && container.command_lines().len() == 1 {
            let message = format!("the weights at {} are under no mount", shown(source));
            found.push(Diagnostic::new(Code::Doubtful, span, message).help("mount the volume that holds them"));
        }
        return;
    }
    let Some(model) = &served.model else { return };
    let cache = cache_of(container);
    let mut lasting = set.pod.mounts_of(container).filter(|mount| !matches!(mount.source, Source::Scratch(_)));
    if source.contains("://") || lasting.any(|mount| mount.holds(&cache)) {
        return;
    }
    if let Some(disk) = Pair::find(&container.limits, resources::DISK)
        && (served.given.quantization.is_none() || served.is_as_published)
        && let Ok(bytes) = Inference::new(model, model.precision, served.parallel, 1.0).weight_bytes()
        && parse_size(&disk.value).is_some_and(|limit| bytes > limit as f64)
    {
        let message = format!(
            "{} is a download of {}, and the pod is evicted once its disk holds {}",
            model.name,
            gib(bytes),
            disk.value.value
        );
        let help = format!("raise this, or mount a volume at {cache}");
        found.push(Diagnostic::new(Code::Doubtful, disk.value.span, message).help(help));
    }
    if model.is_gated && container.env_from.is_empty() && !TOKENS.iter().any(|name| container.env.has(name)) {
        let message = format!("{} is gated, and no token for Hugging Face is set", shown(source));
        let help =
            set.wording.choose("add env = { HF_TOKEN = secret(\"hf\", \"token\") }", "set HF_TOKEN from a Secret");
        found.push(Diagnostic::new(Code::ClusterSetup, span, message).help(help));
    }
}

/// The folder that downloads go to.
fn cache_of(container: &Container) -> Text {
    for words in container.command_lines() {
        if let Some(path) = CommandLine::new(&words).text(&["--download-dir"]) {
            return path.value;
        }
    }
    let mut variables = ["HF_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", "HOME"].into_iter();
    variables.find_map(|name| container.env.text_of(name)).map_or(CACHE.into(), |path| path.value.clone())
}
