//! The objects and pods of a workload as the cluster gets them, read back from the output.
//!
//! What a patch or one of `objects` wrote gets its place there, and the rest the place that it had in the plan.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::base::data::Data;
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::base::value::{Entry, Value, ValueKind};
use crate::catalog::Catalog;
use crate::kube::{Container, Pair, Patch, Pod};
use crate::lang::eval::Module;
use crate::plan::{Group, PodSet, Workload, WorkloadObject};
use crate::rules::Objects;
use crate::{emit, engines, manifest, resolve};

/// The user's `objects` and then accelc's own. There are none where fields alone decide the output, which is then
/// known without being read.
pub fn objects(workload: &Workload) -> Vec<Value> {
    if !workload.is_patched() && workload.objects.is_empty() && !workload.groups.iter().any(starts_own_engine) {
        return Vec::new();
    }
    let patches: Vec<&Patch> = workload.patches().collect();
    let mut objects = Vec::new();
    for (position, object) in emit::objects(workload).iter().enumerate() {
        let own = workload.objects.get(position);
        objects.push(placed(&Text::default(), object, if own.is_some() { own.as_slice() } else { &patches }).value);
    }
    objects
}

fn starts_own_engine(group: &Group) -> bool {
    !group.served.as_ref().is_some_and(|served| served.is_launched)
        && group.pod.running().any(|container| engines::find(container).is_some())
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

/// `objects` are those of [`objects`].
pub fn pod_sets<'v, 'a>(
    workload: &'v Workload,
    objects: &Objects<'v>,
    catalog: &Catalog<'_, 'a>,
    module: &Module<'a>,
) -> Vec<PodSet<'v>> {
    let planned = resolve::pod_sets(workload);
    let (of_user, own) = objects.all().split_at(workload.objects.len().min(objects.all().len()));
    let read = own.iter().map(|object| manifest::pod_sets(object, catalog, module));
    let with_templates = read.filter(|sets| sets.iter().any(|set| set.written.is_some()));

    let mut sets = Vec::new();
    let mut plans = &planned[..];
    for (object, read) in workload.own_objects().zip(with_templates) {
        let own_plans = plans.split_off(..object.groups.len()).unwrap_or_default();
        sets.extend(with_plans(read, object, own_plans));
    }
    if sets.is_empty() {
        sets = planned;
    }
    if let Some(patch) = workload.patches().next() {
        for set in &mut sets {
            set.origin = patch.span;
        }
    }
    for object in of_user {
        let read = manifest::pod_sets(object, catalog, module);
        sets.extend(read.into_iter().map(|set| PodSet { is_final: true, ..set }));
    }
    for set in &mut sets {
        fill_in(set, objects, catalog, module);
    }
    sets
}

/// Adds what its template does not say outright: the chips that it claims, and the engines that it starts.
pub fn fill_in<'a>(set: &mut PodSet<'_>, objects: &Objects<'_>, catalog: &Catalog<'_, 'a>, module: &Module<'a>) {
    if let Some(object) = set.written.as_ref().map(|written| written.object)
        && set.asked().is_none()
        && !set.pod.claims.is_empty()
    {
        let template = |name: &str| objects.beside(object, "ResourceClaimTemplate", name);
        manifest::claims::fill_in(set, &catalog.chips(module), template);
    }
    engines::fill_in(set, catalog, module);
}

/// Adds to the templates of one object what the plans of its groups know.
fn with_plans<'v>(read: Vec<PodSet<'v>>, object: WorkloadObject<'v>, plans: &[PodSet<'v>]) -> Vec<PodSet<'v>> {
    let mut sets = Vec::new();
    let mut drivers = Vec::new();
    for mut set in read {
        set.is_final = true;
        set.origin = plans[0].origin;
        set.name.clone_from(&plans[0].name);
        set.wording = plans[0].wording;
        if set.written.as_ref().is_some_and(|template| template.is_driver()) {
            restore_pod(set.pod.to_mut(), object.lead.driver.as_deref().unwrap_or(&object.lead.pod));
            drivers.push(set);
            continue;
        }
        // Without roles, every template is the one group's. A further role that a patch adds has no plan.
        let position = if object.has_roles() { sets.len() } else { 0 };
        if let Some(group) = object.groups.get(position) {
            let is_worker = !object.has_roles() && !sets.is_empty();
            let pod = if is_worker { group.worker.as_ref().unwrap_or(&group.pod) } else { &group.pod };
            set = with_plan(set, &plans[position], pod);
        }
        sets.push(set);
    }
    sets.append(&mut drivers);
    sets
}

fn with_plan<'v>(read: PodSet<'v>, plan: &PodSet<'v>, planned: &Pod) -> PodSet<'v> {
    let mut pod = read.pod.into_owned();
    restore_pod(&mut pod, planned);
    // The driver starts the program in this pod, whose own command only waits for that.
    if plan.kind.is_some_and(|kind| kind.driver.is_some())
        && let Some(main) = pod.containers.first_mut().filter(|main| main.words().all(|word| !word.span.is_written()))
    {
        main.command.clone_from(&planned.containers[0].command);
        main.args.clone_from(&planned.containers[0].args);
    }
    let is_scaled = plan.server.is_some_and(|server| server.autoscale.is_some());
    PodSet {
        pod: Cow::Owned(pod),
        peers: read.peers.map(|size| Spanned::new(size.value, size.span.or(plan.size()))),
        on_one_slice: read.on_one_slice.map(|size| Spanned::new(size.value, size.span.or(plan.size()))),
        replicas: if is_scaled { plan.replicas } else { read.replicas },
        pods: if is_scaled { (read.pods / read.replicas.max(1)).saturating_mul(plan.replicas) } else { read.pods },
        chips: plan.chips.clone().or(read.chips),
        written: read.written,
        ..plan.clone()
    }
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
    for claim in &mut pod.claims {
        *claim = planned.claims.iter().find(|own| own.name == claim.name).unwrap_or(claim).clone();
    }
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
    let is_replaced = container.command.iter().any(|word| word.span.is_written());
    container.has_lost_prelude = planned.prelude.is_some() && is_replaced && container.prelude.is_none();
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
