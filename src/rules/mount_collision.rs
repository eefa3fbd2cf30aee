use rustc_hash::FxHashMap;

use super::{Check, Findings, Rule, Surroundings};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, shown};
use crate::kube::names::tidy_path;
use crate::kube::{Mount, Pair, Source};
use crate::plan::{Language, PodSet};

pub static RULE: Rule = Rule {
    name: "mount-collision",
    doc: "Kubernetes refuses a container that mounts two things at one path. It cannot start one that mounts something \
        inside a file, or a file inside a Secret or a ConfigMap.",
    examples: &[(Language::Accel, IN_ACCEL), (Language::Yaml, IN_YAML)],
    check: Check::Pods(check),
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
    let pod = &*set.pod;
    let has_own = pod.all_containers().any(|container| !container.mounts.is_empty() || !container.files.is_empty());
    if pod.mounts.len() + pod.files.len() <= 1 && !has_own {
        return;
    }
    let shared = places(&pod.mounts, &pod.files);
    let shared_by_path = by_path(&shared, found);
    check_nesting(&shared, &[&shared_by_path], found);
    for container in pod.all_containers() {
        let own = places(&container.mounts, &container.files);
        let own_by_path = by_path(&own, found);
        for place in &own {
            // A container's own mount replaces the pod's.
            if let Some(first) = shared_by_path.get(&tidy_path(place.path))
                && (place.is_file || first.is_file)
            {
                found.push(collision(place, first));
            }
        }
        check_nesting(&own, &[&own_by_path, &shared_by_path], found);
    }
}

/// Something that is mounted.
struct Place<'p> {
    path: &'p Spanned<Text>,
    is_file: bool,
    /// The kubelet makes it from a Secret or a ConfigMap, and nothing else can be made in it.
    is_projected: bool,
}

type ByPath<'p> = FxHashMap<String, &'p Place<'p>>;

fn places<'p>(mounts: &'p [Mount], files: &'p [Pair]) -> Vec<Place<'p>> {
    let mut places = Vec::new();
    for mount in mounts {
        let is_projected = matches!(mount.source, Source::Secret(_) | Source::ConfigMap(_) | Source::Companion(_));
        places.push(Place { path: &mount.path, is_file: is_projected && mount.sub_path.is_some(), is_projected });
    }
    places.extend(files.iter().map(|file| Place { path: &file.key, is_file: true, is_projected: true }));
    places
}

fn by_path<'p>(places: &'p [Place<'p>], found: &mut Findings) -> ByPath<'p> {
    let mut by_path = ByPath::default();
    for place in places {
        if let Some(first) = by_path.insert(tidy_path(place.path), place) {
            found.push(collision(place, first));
        }
    }
    by_path
}

fn collision(place: &Place<'_>, first: &Place<'_>) -> Diagnostic {
    let message = format!("two things are mounted at {}", shown(place.path));
    let help = if first.path.span.is_written() && place.path.span.is_written() {
        "move one of them"
    } else {
        "accelc mounts something there itself: use another path"
    };
    let error = Diagnostic::new(Code::Collision, place.path.span.or(first.path.span), message);
    error.label(first.path.span, "the first").help(help)
}

/// A file needs an empty one in its place, which cannot be made inside another file or in what the kubelet projects.
fn check_nesting(places: &[Place<'_>], others: &[&ByPath<'_>], found: &mut Findings) {
    for place in places {
        let path = tidy_path(place.path);
        let folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]);
        let mut outer = folders.filter_map(|folder| others.iter().find_map(|others| others.get(folder)));
        if let Some(outer) = outer.find(|outer| outer.is_file || (outer.is_projected && place.is_file)) {
            let message = format!(
                "{} cannot be mounted inside {}, where nothing can be made",
                shown(place.path),
                shown(outer.path)
            );
            let error = Diagnostic::new(Code::Collision, place.path.span.or(outer.path.span), message);
            found.push(error.label(outer.path.span, "mounted here").help("move one of them"));
        }
    }
}
