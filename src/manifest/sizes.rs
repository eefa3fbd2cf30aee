//! How many pods a template stands for.

use super::templates::templates;
use crate::base::source::{Span, Spanned};
use crate::base::value::Value;
use crate::kube::names::TPU_TOPOLOGY_LABEL;
use crate::plan::{Paths, PodTemplate, SCHEDULER_ROLE, Size, Usage};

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

/// The copies that run side by side, and know nothing of each other.
pub(super) fn replicas(template: &PodTemplate<'_>) -> u64 {
    if template.kind.usage == Usage::Job { 1 } else { count(template.object, "spec.replicas") }
}

/// The most pods that are made from this template at once. A service that is scaled to zero counts as one replica.
pub(super) fn at_once(template: &PodTemplate<'_>) -> u64 {
    let PodTemplate { object, holder, kind, path, .. } = template;
    let of_one_replica = match kind.paths.size {
        Size::Unknown | Size::One => 1,
        Size::InObject(_) if !path.is_empty() && path == kind.paths.leader => 1,
        Size::InObject(size) => {
            let has_leader = !kind.paths.leader.is_empty() && object.at(kind.paths.leader).is_some();
            count(object, size).saturating_sub(has_leader.into())
        }
        Size::InHolder(_) if template.is_driver() => 1,
        Size::InHolder(size) if kind.rendezvous.slice.is_some() => {
            count(holder, size).saturating_mul(count(holder, "replicas"))
        }
        Size::InHolder(size) if !kind.paths.hosts.is_empty() => {
            let most = holder.get("maxReplicas").and_then(Value::as_amount).unwrap_or(0);
            count(holder, size).max(most).saturating_mul(count(holder, kind.paths.hosts))
        }
        Size::InHolder(size) => count(holder, size),
        Size::OfAllRoles(_) => count(holder, "replicas"),
    };
    of_one_replica.saturating_mul(replicas(template).max(1))
}

fn count(holder: &Value, path: &str) -> u64 {
    holder.at(path).and_then(Value::as_amount).unwrap_or(1)
}
