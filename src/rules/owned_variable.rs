use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::kube::Variable;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "owned-variable",
    doc: "The device plugin tells a container which chips are its own through a variable. A list of your own can name \
        chips that belong to another pod.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", image = "example.com/a:1"«, env = { CUDA_VISIBLE_DEVICES = 0 }|» }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: example.com/a:1
      resources: {limits: {nvidia.com/gpu: 1}}
      env: [«{name: CUDA_VISIBLE_DEVICES, value: "0"}|»]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(chips) = &set.chips else { return };
    for container in set.pod.all_containers() {
        let is_owned =
            |variable: &&Variable| variable.name.span.is_written() && chips.family.owned_env.contains(&variable.name);
        for Variable { name, content } in container.env.0.iter().filter(is_owned) {
            let has_chips = set.chip_devices().any(|device| std::ptr::eq(device.container, container));
            // In YAML, Volcano's own form is a reference, and "none" keeps chips out of a container that asks for none.
            if set.either(true, has_chips && content.as_text().is_some()) {
                let help = match has_chips {
                    true => format!(
                        "remove it: a list of your own can name chips that belong to another pod{}",
                        set.either(". Ask for `chips`", "")
                    ),
                    false => "remove it: only the main container has chips".into(),
                };
                let message = format!("`{}` is set by the device plugin", name.value);
                let error = Diagnostic::new(Code::OwnedVariable, name.span, message).help(help);
                // CUDA counts only the chips that the container has, so its list can at worst hide some.
                let can_run = set.planned.is_none() && name.starts_with("CUDA_");
                found.push(if can_run { error.lenient() } else { error });
            }
        }
    }
}
