use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::Variable;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "owned-variable",
    doc: "The device plugin tells a container which chips are its own through a variable. A list of your own can name \
        chips that belong to another pod.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", image = "example.com/a:1"«, env = { CUDA_VISIBLE_DEVICES = 3 }|» }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {nvidia.com/gpu: 1}}
      env: [«{name: CUDA_VISIBLE_DEVICES, value: "3"}|»]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(chips) = &set.chips else { return };
    for container in set.pod.all_containers() {
        let own = set.chips_of(container).map(|device| device.count.value);
        for Variable { name, content } in &container.env.0 {
            // Volcano's own form is a reference to the pod's annotation.
            let Some(value) = content.as_text() else { continue };
            if !name.span.is_written() || !chips.family.owned_env.contains(name) || is_harmless(name, value, own) {
                continue;
            }
            let help = match own {
                Some(_) => "remove it: a list of your own can name chips that belong to another pod",
                None => "remove it: this container asks for no chips",
            };
            let message = format!("`{}` is set by the device plugin", name.value);
            let error = Diagnostic::new(Code::OwnedVariable, name.span, message).help(help);
            let can_run = own.is_none() || name.starts_with("CUDA_") || name.starts_with("NVIDIA_");
            found.push(if can_run { error.into_warning() } else { error });
        }
    }
}

/// CUDA numbers the container's own chips from 0, so a list of just those changes nothing. `chips` are its own.
fn is_harmless(name: &str, value: &str, chips: Option<u64>) -> bool {
    match chips {
        None => matches!(value, "" | "none" | "void" | "-1"),
        Some(chips) => {
            name.starts_with("CUDA_") && value.split(',').map(|id| id.trim().parse().ok()).eq((0..chips).map(Some))
        }
    }
}
