//! Finds the pod templates in an object, and how many pods each stands for.

use crate::base::source::{Span, Spanned};
use crate::base::value::Value;
use crate::kinds;
use crate::kube::names::TPU_TOPOLOGY_LABEL;
use crate::plan::{Paths, PodTemplate, SCHEDULER_ROLE, Size};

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

/// A count that is 1, at `otherwise`, if it is left out. It is unknown if a placeholder stands there.
pub(super) fn size_at(holder: &Value, path: &str, otherwise: Span) -> Option<Spanned<u64>> {
    let Some(given) = holder.at(path) else { return Some(Spanned::new(1, otherwise)) };
    Some(given.spanned(given.scalar_text()?.parse::<u32>().ok()?.into()))
}

/// How many pods work together, and where that is said.
pub fn peers(template: &PodTemplate<'_>) -> Option<Spanned<u64>> {
    let name = template.object.at("metadata.name").unwrap_or(template.spec).span;
    let Paths { hosts, independent, .. } = template.kind.paths;
    // So are the pods of a work queue, which have no index.
    let lacks_index = template
        .kind
        .paths
        .indexed
        .is_some_and(|(path, mode)| template.object.text_at(path).is_none_or(|given| given != mode));
    let is_on_slice = template.spec.at("nodeSelector").is_some_and(|labels| labels.get(TPU_TOPOLOGY_LABEL).is_some());
    let are_apart =
        (lacks_index && !is_on_slice) || (!independent.is_empty() && template.object.at(independent).is_some());
    if are_apart && template.spec.get("subdomain").is_none() {
        return Some(Spanned::new(1, name));
    }
    match template.kind.paths.size {
        Size::InHolder(path) if !hosts.is_empty() => {
            let replicas = size_at(template.holder, path, name)?;
            Some(Spanned::new(replicas.value * size_at(template.holder, hosts, name)?.value, replicas.span))
        }
        Size::Unknown => None,
        Size::One => Some(Spanned::new(1, name)),
        Size::InObject(path) => size_at(template.object, path, name),
        Size::InHolder(path) => size_at(template.holder, path, name),
        Size::OfAllRoles(path) => {
            let mut sum = template.spec.spanned(0);
            for (_, role) in template.object.at(path)?.entries().filter(|(role, _)| *role != SCHEDULER_ROLE) {
                let replicas = size_at(&role.value, "replicas", name)?;
                sum = Spanned::new(sum.value + replicas.value, replicas.span);
            }
            Some(sum)
        }
    }
}

/// A kind may give each of its subgroups a slice, and may keep its leader off the chips.
pub(super) fn on_one_slice(template: &PodTemplate<'_>) -> Option<Spanned<u64>> {
    let Paths { slice_size, leader, hosts, .. } = template.kind.paths;
    if !hosts.is_empty() {
        return size_at(template.holder, hosts, template.spec.span);
    }
    if let Some(size) = template.object.at(slice_size).filter(|_| !slice_size.is_empty()) {
        return Some(size.spanned(size.as_amount()?));
    }
    let is_apart = |other: &PodTemplate<'_>| other.path == leader && super::pod(other).devices().next().is_none();
    let apart = !leader.is_empty() && templates(template.object).iter().any(is_apart);
    peers(template).map(|pods| Spanned::new(pods.saturating_sub(apart.into()), pods.span))
}
