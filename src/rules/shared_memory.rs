use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::{Device, SHARED_MEMORY};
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
    if !is_gpu || !set.is_whole || set.pod.settings.host_ipc {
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
            found.push(
                Diagnostic::new(code, count.span, message)
                    .help("mount an `emptyDir` with `medium: Memory` at /dev/shm"),
            );
        }
    }
}
