use super::{Findings, Rule, Surroundings};
use crate::base::data::map;
use crate::base::diagnostic::{Change, Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::kube::{Container, Device, SHARED_MEMORY};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "shared-memory",
    doc: "The processes of several GPUs talk through /dev/shm, and a container has only 64 MB of that unless more is \
        mounted.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: Some(Language::Accel),
    check,
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", chips = 2, image = "example.com/a:1"
  patch = { container = { «volumeMounts = null|» } }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  volumes: [{name: shm, emptyDir: {medium: Memory}}]
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {nvidia.com/gpu: 2}}
      volumeMounts: [«|{name: shm, mountPath: /dev/shm}»]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let is_gpu = set.chips.as_ref().is_some_and(|chips| chips.resource.ends_with("/gpu"));
    let is_given = set.pod.settings.host_ipc || set.kind.is_some_and(|kind| kind.mounts_shared_memory);
    if !is_gpu || !set.is_whole || is_given {
        return;
    }
    for Device { container, count, .. } in set.chip_devices() {
        if count.value > 1 && !set.pod.mounts_of(container).any(|mount| mount.is_at(SHARED_MEMORY)) {
            // These drive all GPUs from one process, which needs no shared memory where the GPUs reach each other.
            let is_one_process =
                container.image.as_ref().is_some_and(|image| image.contains("jax") || image.contains("tensorflow"));
            let code = if is_one_process { Code::Doubtful } else { Code::SharedMemory };
            let message =
                format!("{} GPUs talk through /dev/shm, and this container has only the default 64 MB", count.value);
            let finding = Diagnostic::new(code, count.span, message)
                .help("mount an `emptyDir` with `medium: Memory` at /dev/shm")
                .safe_fix(mounted(set, container).into_iter().flatten());
            found.push(if only_waits(container) { finding.lenient() } else { finding });
        }
    }
}

/// Such a container runs, and it is not known what someone will start in it.
fn only_waits(container: &Container) -> bool {
    let is_idle = |line: &Vec<Spanned<Text>>| {
        matches!(line.first().map(|word| word.as_str()), Some("sleep" | "tail" | "nvidia-smi"))
    };
    container
        .command_lines()
        .iter()
        .rfind(|line| line.first().is_some_and(|word| word.value != "done"))
        .is_some_and(is_idle)
}

fn mounted(set: &PodSet<'_>, container: &Container) -> Option<[Change; 2]> {
    let written = set.yaml()?;
    let is_free = |name: &&str| {
        written.spec.items_at("volumes").iter().all(|volume| volume.text_at("name").is_none_or(|own| own != name))
    };
    let (name, text) = (["shm", "dev-shm", "accel-shm"].into_iter().find(is_free)?, written.text_of(container)?);
    Some([
        Change::append(text, "volumeMounts", map! { "name" => name, "mountPath" => SHARED_MEMORY }),
        Change::append(written.spec, "volumes", map! { "name" => name, "emptyDir" => map! { "medium" => "Memory" } }),
    ])
}
