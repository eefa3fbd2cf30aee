//! Tells manifests from the other YAML of a repository.

use crate::base::text::{Text, is_identifier};
use crate::base::value::Value;
use crate::plan::{PodTemplate, Usage};

/// Whether a tool must fill the text in before it is a manifest. `error` is where it stopped being YAML.
pub fn is_template(text: &str, error: Option<usize>) -> bool {
    const OF_HELM: [&str; 4] = [".Values", ".Release", "include \"", "template \""];
    let is_chart = text.lines().any(|line| line.contains("{{") && OF_HELM.iter().any(|word| line.contains(word)));
    let line_of = |at: usize| text[..text.floor_char_boundary(at)].matches('\n').count();
    // A placeholder may be noticed only on the line after it.
    let is_near = |at: usize| text.lines().skip(line_of(at).saturating_sub(1)).take(2).any(has_gap);
    is_chart || error.is_some_and(|at| text.contains("{{") || text.contains("{%") || text.contains("<%") || is_near(at))
}

/// Whether a line has `${NAME}` or `{name}`, or starts with a variable.
fn has_gap(line: &str) -> bool {
    let mut enclosed = line.split('{').skip(1).filter_map(|rest| rest.split_once('}'));
    line.contains("${") || line.trim_start().starts_with('$') || enclosed.any(|(name, _)| is_identifier(name))
}

/// Whether text that is no YAML was meant as a manifest.
pub fn looks_like_manifest(text: &str) -> bool {
    let has = |key: &str| {
        text.lines().any(|line| {
            line.trim_start_matches([' ', '"', '{', '-'])
                .strip_prefix(key)
                .is_some_and(|rest| rest.starts_with([':', '"']))
        })
    };
    has("apiVersion") && has("kind")
}

pub fn is_object(value: &Value) -> bool {
    let is_tools_own = value.text_at("apiVersion").is_some_and(|version| version.starts_with("kustomize."));
    value.text_at("kind").is_some() && value.get("apiVersion").is_some() && !is_tools_own
}

/// Whether an object lacks what every real one has, as a patch of Kustomize does.
pub fn is_fragment(object: &Value) -> bool {
    let lacks_parts = |template: &PodTemplate<'_>| {
        let (selector, containers) = (template.kind.paths.selector, template.spec.items_at("containers"));
        let lacks_selector = !selector.is_empty() && object.at("spec.selector").is_none();
        // A misspelt key is a mistake, and no patch.
        let lacks_image =
            |container: &Value| container.entries().all(|(key, _)| strsim::osa_distance(key, "image") > 2);
        let has_containers = template.spec.entries().any(|(key, _)| strsim::osa_distance(key, "containers") <= 2);
        !template.kind.paths.pods.is_empty()
            && template.kind.usage != Usage::Part
            && (lacks_selector || !has_containers || containers.iter().any(lacks_image))
    };
    super::templates(object).iter().any(lacks_parts)
}

/// The files that a kustomization applies as patches.
pub fn patches(kustomization: &Value) -> impl Iterator<Item = &Text> {
    let lists =
        ["patches", "patchesStrategicMerge", "patchesJson6902"].into_iter().flat_map(|key| kustomization.items_at(key));
    lists.filter_map(|patch| patch.as_text().or(patch.text_at("path")))
}
