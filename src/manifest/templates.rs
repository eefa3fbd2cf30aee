//! Finds the pod templates in an object.

use crate::base::value::Value;
use crate::kinds;
use crate::plan::PodTemplate;

pub fn templates(object: &Value) -> Vec<PodTemplate<'_>> {
    let mut found = Vec::new();
    let Some(kind) = kinds::of_object(object) else {
        // A schema describes containers, and has none.
        if object.text_at("kind").is_some_and(|kind| kind != "CustomResourceDefinition") {
            search(object, object, object, &mut found);
        }
        return found;
    };
    for pattern in kind.paths.pods {
        let mut add = |path: String, holder, inside: &str| {
            if let Some(template) = Value::at(holder, inside)
                && let Some(spec) = template.get("spec")
            {
                found.push(PodTemplate { object, kind, path, holder, template, spec });
            }
        };
        let Some((before, after)) = pattern.split_once(".*.") else {
            add((*pattern).into(), object, pattern);
            continue;
        };
        for (index, item) in object.items_at(before).iter().enumerate() {
            add(format!("{before}.{index}.{after}"), item, after);
        }
        for (key, entry) in object.at(before).into_iter().flat_map(Value::entries) {
            add(format!("{before}.{key}.{after}"), &entry.value, after);
        }
    }
    found
}

/// Whatever has a list of containers, or is itself one that asks for resources, as a model of KServe is.
fn search<'v>(object: &'v Value, parent: &'v Value, value: &'v Value, found: &mut Vec<PodTemplate<'v>>) {
    let is_container = PodTemplate::asks_for_resources;
    let has_containers =
        !value.items_at("containers").is_empty() || value.entries().any(|(_, entry)| is_container(&entry.value));
    if has_containers || is_container(value) {
        found.push(PodTemplate {
            object,
            kind: &kinds::UNKNOWN,
            path: String::new(),
            holder: parent,
            template: parent,
            spec: value,
        });
    }
    let parts = value.entries().filter(|(key, _)| !["containers", "initContainers", "status"].contains(&key.as_str()));
    for part in parts.map(|(_, entry)| &entry.value).filter(|part| !is_container(part)).chain(value.items()) {
        search(object, value, part, found);
    }
}
