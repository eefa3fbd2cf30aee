use super::{Check, Findings, Rule, Surroundings};
use crate::base::data::map;
use crate::base::diagnostic::{Change, Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::catalog::Launcher;
use crate::kube::{Container, Device, SHARED_MEMORY};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "shared-memory",
    doc: "The processes of several GPUs talk through /dev/shm, and a container has only 64 MB of that unless more is \
          mounted. It is an error where a launcher, an engine or a variable of NCCL shows such processes, and \
          otherwise a warning.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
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
        let is_mounted = set.pod.mounts_of(container).any(|mount| mount.is_at(SHARED_MEMORY));
        if count.value <= 1 || is_mounted || only_holds_chips(container) {
            continue;
        }
        let message =
            format!("{} GPUs talk through /dev/shm, and this container has only the default 64 MB", count.value);
        let error = Diagnostic::new(Code::SharedMemory, count.span, message)
            .help("mount an `emptyDir` with `medium: Memory` at /dev/shm")
            .safe_fix(mounted(set, container).into_iter().flatten());
        found.push(if has_several_processes(set, container) { error } else { error.into_warning() });
    }
}

/// One that sleeps for ever is meant to be entered, and then runs anything.
fn only_holds_chips(container: &Container) -> bool {
    let lines = container.command_lines();
    let is_idle = |line: &[Spanned<Text>]| match line {
        [program, time] if program.value == "sleep" => !time.starts_with("inf"),
        [program, ..] => program.value == "echo",
        [] => false,
    };
    container.image.as_ref().is_some_and(|image| image.contains("/pause"))
        || (!lines.is_empty() && lines.iter().all(|line| is_idle(line)))
}

/// Whether something shows that a process runs on each GPU. One that drives them all needs no shared memory.
fn has_several_processes(set: &PodSet<'_>, container: &Container) -> bool {
    let lines = container.command_lines();
    let sets_nccl = container.env.0.iter().any(|variable| variable.name.starts_with("NCCL_"));
    let avoids_it = container.env.has("NCCL_SHM_DISABLE");
    let splits_model = set.served.as_ref().is_some_and(|served| served.parallel.tensor * served.parallel.pipeline > 1);
    let is_launched = set.kind.is_some_and(|kind| kind.rendezvous.launches.is_some() || kind.driver.is_some());
    !avoids_it && (sets_nccl || splits_model || is_launched || lines.iter().any(|line| Launcher::find(line).is_some()))
}

fn mounted(set: &PodSet<'_>, container: &Container) -> Option<[Change; 2]> {
    let written = set.whole_template()?;
    let taken: Vec<_> = written.spec.items_at("volumes").iter().filter_map(|volume| volume.text_at("name")).collect();
    let name = ["shm", "dev-shm", "accel-shm"].into_iter().find(|name| taken.iter().all(|own| own != name))?;
    Some([
        Change::append(
            written.text_of(container)?,
            "volumeMounts",
            map! { "name" => name, "mountPath" => SHARED_MEMORY },
        ),
        Change::append(written.spec, "volumes", map! { "name" => name, "emptyDir" => map! { "medium" => "Memory" } }),
    ])
}
