//! Tells manifests from the other YAML of a repository.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::diagnostic::Reporter;
use crate::base::source::FileId;
use crate::base::text::Text;
use crate::base::value::Value;
use crate::kube::schema::Fault;
use crate::kube::{names, read};

/// What Helm, Jinja, ERB, envsubst or Python's `format` would fill in.
static GAP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?s:\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|<%.*?%>)|\$\{[^}\n]*\}",
        r"|\{[A-Za-z_][A-Za-z0-9_]*\}|(?m:^ *\$[A-Za-z_][A-Za-z0-9_]*)",
    );
    Regex::new(pattern).expect("the pattern is constant")
});

/// Whether a file that happens to be YAML is still one of a Helm chart's templates.
pub fn is_of_chart(path: &str, text: &str) -> bool {
    const OF_HELM: [&str; 5] = [".Values", ".Release", ".Chart", "include \"", "template \""];
    let mut actions = text.lines().filter(|line| line.contains("{{") && !line.trim_start().starts_with('#'));
    path.split(['/', '\\']).any(|folder| folder == "templates")
        && actions.any(|line| OF_HELM.iter().any(|word| line.contains(word)))
}

/// Whether a text stops being YAML at `error` only because a tool has still to fill in its gaps.
pub fn is_template(text: &str, error: usize) -> bool {
    let mut filled = text.to_owned();
    for gap in GAP.find_iter(text) {
        let before = text[..gap.start()].trim_end_matches([' ', '\t']);
        let after = text[gap.end()..].trim_start_matches([' ', '\t']);
        let is_whole_line =
            (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with('\n'));
        let filler = if is_whole_line { " " } else { "x" };
        filled.replace_range(gap.range(), &filler.repeat(gap.len()));
    }
    let report = Reporter::default();
    read::objects(&filled, FileId::default(), &report);
    !report.finish().iter().any(|found| found.is_error() && found.span.is_some_and(|span| span.range().start == error))
}

/// Whether text that is no YAML was meant as a manifest.
pub fn looks_like_manifest(text: &str) -> bool {
    has_key(text, "apiVersion") && has_key(text, "kind")
}

/// Whether text that is not judged would make pods.
pub fn has_pods(text: &str) -> bool {
    // Claims and roles have `resources` too, but only an operator's kind has them for pods that it does not show.
    let mut groups = text.lines().filter_map(|line| line.strip_prefix("apiVersion:")?.split('/').next());
    let is_operators = |group: &str| group.contains('.') && !group.ends_with(".k8s.io");
    has_key(text, "containers") || has_key(text, "resources") && groups.any(is_operators)
}

/// As `job.yaml` has, and `job.yaml.tmpl`.
pub fn has_yaml_in_name(name: &str) -> bool {
    name.contains(".yaml") || name.contains(".yml")
}

/// Whether a file that is no manifest may hold one, make one, or start a job in some other way.
pub fn may_hold_manifest(name: &str) -> bool {
    const ENDINGS: &str = "sh bash pbs lsf sge py tf hcl nomad tpl tftpl tmpl j2 jinja jsonnet libsonnet cue pkl k";
    has_yaml_in_name(name) || name.rsplit_once('.').is_some_and(|(_, own)| ENDINGS.split(' ').any(|one| one == own))
}

fn has_key(text: &str, key: &str) -> bool {
    text.match_indices(key).any(|(at, _)| {
        let before = text[..at].trim_end_matches([' ', '\t', '"']);
        (before.is_empty() || before.ends_with(['\n', '{', ',', '-'])) && text[at + key.len()..].starts_with([':', '"'])
    })
}

pub fn is_object(value: &Value) -> bool {
    let is_tools_own = value.text_at("apiVersion").is_some_and(|version| version.starts_with("kustomize."));
    value.text_at("kind").is_some() && value.get("apiVersion").is_some() && !is_tools_own
}

/// Of `apiVersion` and `kind`, the one that a map lacks though it is otherwise an object.
pub fn missing_type_key(value: &Value) -> Option<&'static str> {
    if value.at("metadata.name").is_none() || value.get("spec").is_none() {
        return None;
    }
    match (value.get("apiVersion"), value.get("kind")) {
        (None, Some(_)) => Some("apiVersion"),
        (Some(_), None) => Some("kind"),
        _ => None,
    }
}

/// Whether an object lacks what every real one has, as a patch of Kustomize does.
pub fn is_fragment(object: &Value) -> bool {
    super::misfits(object, false).iter().any(|misfit| misfit.fault == Fault::Missing)
}

/// Whether an object is one for `kubectl patch`: a fragment that is called so, or has neither a selector nor an image.
pub fn is_patch(path: &str, object: &Value) -> bool {
    let mut words = path.rsplit(['/', '\\']).take(2).flat_map(|name| name.split(|c: char| !c.is_ascii_alphabetic()));
    let is_so_called = words.any(|word| ["patch", "patches"].contains(&word.to_lowercase().as_str()));
    let is_bare = object.text_at("apiVersion").is_some_and(|version| version == "apps/v1")
        && object.at("spec.selector").is_none()
        && object.at("spec.template.spec.containers").is_some()
        && object.items_at("spec.template.spec.containers").iter().all(|container| container.get("image").is_none());
    (is_so_called || is_bare) && is_fragment(object)
}

/// Whether a Pod is one that a program completes, as Spark and Airflow do with their pod templates.
pub fn is_pod_template(path: &str, object: &Value) -> bool {
    let is_sparks =
        |container: &Value| container.text_at("name").is_some_and(|name| name.starts_with("spark-kubernetes-"));
    let is_so_called = path.rsplit(['/', '\\']).next().is_some_and(|name| name.to_lowercase().contains("template"));
    object.text_at("kind").is_some_and(|kind| kind == names::POD)
        && (is_so_called || object.items_at("spec.containers").iter().any(is_sparks))
        && is_fragment(object)
}

/// The files that a kustomization applies as patches.
pub fn patches(kustomization: &Value) -> impl Iterator<Item = &Text> {
    let lists =
        ["patches", "patchesStrategicMerge", "patchesJson6902"].into_iter().flat_map(|key| kustomization.items_at(key));
    lists.filter_map(|patch| patch.as_text().or(patch.text_at("path")))
}
