use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::shown;
use crate::kube::names;
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "image-file",
    doc: "A kubelet pulls images from a registry, by name. Files and URLs are spellings of Apptainer and Pyxis.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" { accelerator = "l4", image = "«docker://|»ubuntu:22.04" }"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: «docker://|»ubuntu:22.04"#;

fn check(set: &PodSet<'_>, around: &Surroundings<'_, '_>, found: &mut Findings) {
    // After an error the cluster may be unknown, and then it may be Slurm's.
    if set.kind.is_none() || !around.is_sound {
        return;
    }
    for image in set.pod.all_containers().filter_map(|container| container.image.as_ref()) {
        // ko builds such an image, and writes its name in before it applies the manifest.
        let is_open = set.is_open(image) || (!set.is_final && image.starts_with("ko://"));
        if is_open || !(names::is_file_or_url(image) || image.contains('#')) {
            continue;
        }
        let message = format!("Kubernetes cannot pull the image {}", shown(image));
        let error = Diagnostic::new(Code::Unsupported, image.span, message);
        found.push(match image.strip_prefix("docker://") {
            Some(name) => error.help(format!("write \"{name}\", which Slurm takes too")).fix(format!("\"{name}\"")),
            None => error.help("push it to a registry, and give its name there"),
        });
    }
}
