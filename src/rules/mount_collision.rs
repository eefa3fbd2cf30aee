use rustc_hash::FxHashMap;

use super::{Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, shown};
use crate::kube::names::tidy_path;
use crate::kube::{Mount, Pair, Pod, Source};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "mount-collision",
    doc: "Kubernetes refuses a container that mounts two things at one path. It cannot start one that mounts something \
        inside a file, or a file inside a Secret or a ConfigMap.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    lenient_in: None,
    check,
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "l4", image = "example.com/a:1"
  mount "/data" { pvc = "data" }
  files = { "«/data|/etc/data.txt»" = "text" }
}"#;

const IN_YAML: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  volumes: [{name: one, emptyDir: {}}, {name: two, emptyDir: {}}]
  containers:
    - name: a
      image: example.com/a:1
      volumeMounts: [{name: one, mountPath: /a}, {name: two, mountPath: «/a|/b»}]"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    found.extend(set.planned.into_iter().flat_map(|(_, group)| nested(&group.pod)));
    let mut claim = |claimed: &mut FxHashMap<String, Span>, path: &Spanned<Text>, shared: Option<&Span>| {
        if let Some(first) = claimed.insert(tidy_path(path), path.span).or(shared.copied()) {
            let error = Diagnostic::new(
                Code::Collision,
                path.span.or(first),
                format!("two things are mounted at {}", shown(path)),
            );
            let help = if first.is_written() && path.span.is_written() {
                "move one of them"
            } else {
                "accelc mounts something there itself: use another path"
            };
            found.push(error.label(first, "the first").help(help));
        }
    };
    let pod = &set.pod;
    if pod.mounts.len() + pod.files.len() <= 1
        && pod.all_containers().all(|container| paths(&container.mounts, &container.files).next().is_none())
    {
        return;
    }
    let mut shared = FxHashMap::default();
    for path in paths(&pod.mounts, &pod.files) {
        claim(&mut shared, path, None);
    }
    for container in pod.all_containers() {
        let mut own = FxHashMap::default();
        for path in paths(&container.mounts, &container.files) {
            // A container's own mount replaces the pod's.
            let is_replacement =
                [&pod.mounts, &container.mounts].iter().all(|mounts| mounts.iter().any(|mount| mount.is_at(path)));
            claim(&mut own, path, shared.get(&tidy_path(path)).filter(|_| !is_replacement));
        }
    }
}

fn paths<'p>(mounts: &'p [Mount], files: &'p [Pair]) -> impl Iterator<Item = &'p Spanned<Text>> {
    mounts.iter().map(|mount| &mount.path).chain(files.iter().map(|file| &file.key))
}

/// A file needs an empty one in its place, which cannot be made inside another file or in what the kubelet projects.
fn nested(pod: &Pod) -> Vec<Diagnostic> {
    if pod.files.is_empty() {
        return Vec::new();
    }
    let is_projected =
        |mount: &&Mount| matches!(mount.source, Source::Secret(_) | Source::ConfigMap(_) | Source::Companion(_));
    let files = pod.files.iter().map(|file| (&file.key, true));
    let closed = files.clone().chain(pod.mounts.iter().filter(is_projected).map(|mount| (&mount.path, false)));
    let closed: FxHashMap<String, (Span, bool)> =
        closed.map(|(path, is_file)| (tidy_path(path), (path.span, is_file))).collect();
    let fault = |(path, is_file): (&Spanned<Text>, bool)| {
        let tidy = tidy_path(path);
        let mut folders = tidy.rmatch_indices('/').filter_map(|(at, _)| closed.get_key_value(&tidy[..at]));
        let (outer, (span, _)) = folders.find(|(_, (_, outer_is_file))| is_file || *outer_is_file)?;
        let message = format!("{} cannot be mounted inside {}, where nothing can be made", shown(path), shown(outer));
        Some(
            Diagnostic::new(Code::Collision, path.span.or(*span), message)
                .label(*span, "mounted here")
                .help("move one of them"),
        )
    };
    files.chain(pod.mounts.iter().map(|mount| (&mount.path, false))).filter_map(fault).collect()
}
