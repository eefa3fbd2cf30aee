//! The pods of a workload as they are after its patches, read back from the output.
//!
//! What a patch wrote gets its place in that patch, and the rest the place that it had in the plan.

use rustc_hash::FxHashMap;
use std::borrow::Cow;

use crate::base::data::Data;
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::base::value::{Entry, Value, ValueKind};
use crate::catalog::Catalog;
use crate::kube::{Container, Pair, Patch, Pod};
use crate::lang::eval::Module;
use crate::plan::{PodSet, Workload};
use crate::{emit, manifest, resolve};

pub fn objects(workload: &Workload) -> Vec<Value> {
    let patches: Vec<&Patch> = workload.patches().collect();
    emit::objects(workload).iter().map(|object| placed(&Text::default(), object, &patches).value).collect()
}

/// Data that stands under `key`, as a value that knows which of its parts the patches wrote.
fn placed(key: &Text, data: &Data, patches: &[&Patch]) -> Entry {
    let kind = match data {
        Data::List(items) => ValueKind::list(items.iter().map(|item| placed(key, item, patches).value).collect()),
        Data::Map(entries) => {
            ValueKind::map(entries.iter().map(|(key, part)| (key.clone(), placed(key, part, patches))).collect())
        }
        scalar => Value::from(scalar).kind,
    };
    let mut value = kind.at(Span::NOWHERE);
    // A list or a map has the place of its first part that a patch wrote.
    let parts = value.items().iter().chain(value.entries().map(|(_, entry)| &entry.value));
    let inner = parts.map(|part| part.span).fold(Span::NOWHERE, Span::or);
    let (key, span) = patches.iter().find_map(|patch| patch.place_of(key, data)).unwrap_or((inner, inner));
    value.span = span;
    Entry { key, value }
}

/// Without objects, they are those of the plan.
pub fn pod_sets<'v, 'a>(
    workload: &'v Workload,
    objects: &'v [Value],
    catalog: &Catalog<'_, 'a>,
    module: &Module<'a>,
) -> Vec<PodSet<'v>> {
    let planned = resolve::pod_sets(workload);
    if objects.is_empty() {
        return planned;
    }
    let read =
        objects.iter().skip(workload.objects.len()).flat_map(|object| manifest::pod_sets(object, catalog, module));
    let read = read.filter(|set| set.written.as_ref().is_some_and(|template| !template.is_driver()));
    let mut sets = Vec::new();
    for (index, mut set) in read.enumerate() {
        // A further role that a patch adds has no plan, and is judged as YAML is.
        let plan = planned.get(if workload.groups.iter().any(|group| group.role.is_some()) { index } else { 0 });
        if let Some((plan, (_, group))) = plan.and_then(|plan| Some((plan, plan.planned?))) {
            let worker = group
                .worker
                .as_deref()
                .filter(|_| index > 0 && !workload.groups.iter().any(|group| group.role.is_some()));
            let mut pod = set.pod.into_owned();
            restore_pod(&mut pod, worker.unwrap_or(&group.pod));
            let size =
                |read: Option<Spanned<u64>>| read.map(|read| Spanned::new(read.value, read.span.or(plan.size())));
            set = PodSet {
                pod: Cow::Owned(pod),
                peers: size(set.peers),
                on_one_slice: size(set.on_one_slice),
                chips: plan.chips.clone().or(set.chips),
                written: set.written,
                ..plan.clone()
            };
        }
        set.origin = workload.patches().next().map_or(set.origin, |patch| patch.span);
        sets.push(set);
    }
    if sets.is_empty() { planned } else { sets }
}

/// Replaces each item that no patch wrote with the plan's item of the same name.
fn restore<T: Clone>(items: &mut [T], planned: &[T], name: impl Fn(&T) -> &Spanned<Text>) {
    let by_name: FxHashMap<&Text, &T> = planned.iter().map(|item| (&name(item).value, item)).collect();
    for item in items.iter_mut().filter(|item| !name(item).span.is_written()) {
        if let Some(&original) = by_name.get(&name(item).value) {
            *item = original.clone();
        }
    }
}

fn restore_pairs(pairs: &mut [Pair], planned: &[Pair]) {
    restore(pairs, planned, |pair| &pair.key);
}

fn restore_pod(pod: &mut Pod, planned: &Pod) {
    restore_pairs(&mut pod.labels, &planned.labels);
    pod.settings.restricted = planned.settings.restricted;
    pod.claims.clone_from(&planned.claims);
    restore_pairs(&mut pod.node_selector, &planned.node_selector);
    let own = pod.containers.iter_mut().zip(&planned.containers).chain(pod.helpers.iter_mut().zip(&planned.helpers));
    for (container, original) in own {
        restore_container(container, original, planned);
    }
}

fn restore_container(container: &mut Container, planned: &Container, pod: &Pod) {
    if container.image.as_ref().is_some_and(|image| !image.span.is_written()) {
        container.image.clone_from(&planned.image);
    }
    for (words, original) in [(&mut container.command, &planned.command), (&mut container.args, &planned.args)] {
        if !words.is_empty() && words.iter().all(|word| !word.span.is_written()) {
            words.clone_from(original);
        }
    }
    container.prelude.clone_from(&planned.prelude);
    restore(&mut container.env.0, &planned.env.0, |variable| &variable.name);
    restore_pairs(&mut container.requests, &planned.requests);
    restore_pairs(&mut container.limits, &planned.limits);
    let paths = pod
        .mounts_of(planned)
        .map(|mount| &mount.path)
        .chain(pod.files.iter().chain(&planned.files).map(|file| &file.key));
    let paths: FxHashMap<&Text, Span> = paths.map(|path| (&path.value, path.span)).collect();
    for mount in &mut container.mounts {
        mount.path.span = mount.path.span.or(paths.get(&mount.path.value).copied().unwrap_or_default());
    }
    for (port, original) in container.ports.iter_mut().zip(&planned.ports) {
        port.number.span = port.number.span.or(original.number.span);
    }
    container.privileged = container.privileged.map(|span| span.or(planned.privileged.unwrap_or_default()));
}
