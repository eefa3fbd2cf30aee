//! Finds the engines in the final commands of a pod, whoever wrote those, and the model that they load.

use std::borrow::Cow;
use std::sync::Arc;

use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::catalog::{Catalog, Model, Version};
use crate::kube::Container;
use crate::lang::eval::Module;
use crate::plan::{Engine, PodSet, Release, Serve, Served, Side, Started, Wording};

/// Sets `engines`, and `served` where a command tells more than the fields that `served` may already hold.
pub fn fill_in<'a>(set: &mut PodSet<'_>, catalog: &Catalog<'_, 'a>, module: &Module<'a>) {
    let mut engines = Vec::new();
    for (position, container) in set.pod.running().enumerate() {
        let Some((engine, mut given)) = super::find(container) else { continue };
        if let Some(described) = &set.served {
            given.place_at(&described.given);
        }
        let release = release(engine, container, set);
        let image = container.image.as_ref().map_or("", |image| image.as_str());
        let own = version_of(image).filter(|(repository, _)| engine.flags.images.contains(repository));
        let version =
            own.map(|(_, version)| version).or_else(|| version_in(image).filter(|_| release == Release::Current));
        engines.push(Started { container: position, engine, given, release, version, is_own_build: own.is_some() });
    }
    set.engines = engines;
    // A command that accelc wrote, and that no patch has touched, says just what the fields do.
    if set.written.is_none() && set.served.as_ref().is_some_and(|served| served.is_launched) {
        return;
    }
    if let Some(served) = served(set, catalog, module) {
        set.served = Some(Cow::Owned(served));
    }
}

fn release(engine: &Engine, container: &Container, set: &PodSet<'_>) -> Release {
    let Some(image) = &container.image else { return Release::Unknown };
    let Some(chips) = &set.chips else { return Release::Unknown };
    for chip in chips.candidates.iter().map(|candidate| &candidate.chip).chain([&chips.family]) {
        let Some(default) = chip.engine(engine.name).and_then(|setup| setup.image.as_ref()) else { continue };
        if *default == image.value {
            return Release::Current;
        }
        if let Some((repository, version)) = version_of(image)
            && let Some((usual_repository, usual)) = version_of(default)
            && repository == usual_repository
        {
            return if version >= usual { Release::Current } else { Release::Older };
        }
    }
    Release::Unknown
}

/// The repository of an image, and the version that its tag starts with.
fn version_of(image: &str) -> Option<(&str, Version)> {
    let (repository, tag) = image.trim_start_matches("docker.io/").split('@').next()?.rsplit_once(':')?;
    Some((repository, Version::parse(tag.strip_prefix('v')?)?))
}

/// A vendor's image has the engine's version at the start of its tag, or else in its name.
pub(super) fn version_in(image: &str) -> Option<Version> {
    let (name, tag) = image.rsplit('/').next()?.split_once(':')?;
    Version::parse(tag).or_else(|| name.split('-').find_map(Version::parse))
}

/// The model that guesses tokens ahead, if it is known.
pub fn draft<'a>(given: &Serve, catalog: &Catalog<'_, 'a>, module: &Module<'a>) -> Option<Arc<Model>> {
    catalog.model(module, given.speculation.as_ref()?.model.as_ref()?)?
}

/// A server that accelc only reads, in a container with chips.
pub fn other_server<'s>(set: &'s PodSet<'_>) -> Option<(&'s Container, &'static Engine, Serve)> {
    set.pod.running().find_map(|container| {
        let (engine, given) = super::others::find(container, set.chips_of(container)?.count.value)?;
        Some((container, engine, given))
    })
}

/// The model that the engine with the chips loads, where its flags tell all that matters.
fn served<'a>(set: &PodSet<'_>, catalog: &Catalog<'_, 'a>, module: &Module<'a>) -> Option<Served> {
    let own = set.started().find(|(container, _)| set.chips_of(container).is_some());
    let of_own = own.map(|(container, own)| (container, own.engine, own.given.clone()));
    let (container, engine, given) = &of_own.or_else(|| other_server(set))?;
    let chips = set.chips_of(container)?.count.value;
    if given.is_opaque {
        return None;
    }
    let described = set.served.as_deref();
    let (name, model) = model(given, described, catalog, module)?;
    let nodes = nodes(given, set)?;
    let per_node = chips * set.chips.as_ref()?.processes_per_chip();
    let usual = match set.chip() {
        Some(only) => super::precision_on(&only.chip, model.as_deref()),
        None => super::usual_precision(model.as_deref()),
    };
    let is_its_id =
        |model: &Arc<Model>| given.source.as_ref().is_some_and(|source| model.hf_id.as_ref() == Some(source));
    // Here nothing fills in what the flags leave out, and each size is 1.
    let one = Some(Spanned::nowhere(1));
    let sizes = Serve { tensor: given.tensor.or(one), pipeline: given.pipeline.or(one), ..given.clone() };
    let launched = described.filter(|described| described.is_launched);
    Some(Served {
        engine,
        name,
        is_as_published: model.as_ref().is_some_and(|model| model.is_builtin && is_its_id(model)),
        model,
        draft: draft(given, catalog, module),
        side: described.map_or(Side::Whole, |described| described.side),
        parallel: (engine.split)(&sizes, nodes, per_node),
        devices: per_node * nodes,
        nodes,
        load: described.and_then(|described| described.load),
        is_launched: own.is_some(),
        wording: launched.map_or(Wording::default(), |launched| launched.wording),
        precision: given.precision.map_or(usual, |precision| precision.value),
        given: given.clone(),
        budget: launched.map_or((engine.budget)(None), |launched| launched.budget),
        checks_memory: described.is_none_or(|described| described.checks_memory),
    })
}

/// The name of the model, and the model if that is known.
fn model<'a>(
    given: &Serve,
    described: Option<&Served>,
    catalog: &Catalog<'_, 'a>,
    module: &Module<'a>,
) -> Option<(Spanned<Text>, Option<Arc<Model>>)> {
    let of_fields = described.map(|described| (described.name.clone(), described.model.clone()));
    let Some(source) = given.source.as_ref().filter(|source| source.span.is_written()) else { return of_fields };
    // A path says nothing of its model, but the name that it is served under may.
    let name = if source.starts_with('/') { given.served_name.as_ref().unwrap_or(source) } else { source };
    match catalog.model(module, name).flatten() {
        Some(model) => Some((name.clone(), Some(model))),
        None => of_fields.or(Some((source.clone(), None))),
    }
}

/// The nodes of one replica, if that is known.
fn nodes(given: &Serve, set: &PodSet<'_>) -> Option<u64> {
    // Ray has the chips of its whole cluster, which may be larger than this object.
    if set.kind.is_some_and(|kind| !kind.paths.hosts.is_empty()) {
        return None;
    }
    let may_be_larger = given.spans_nodes && given.nodes.is_none() && set.peers.is_some_and(|peers| peers.value <= 1);
    if may_be_larger {
        return None;
    }
    // The pods of a StatefulSet are each a server, unless something joins them.
    let joins = |word: &Spanned<Text>| word.contains("ray") || word.contains("data-parallel-address");
    let is_alone = set.is_whole
        && set.kind.is_some()
        && !given.spans_nodes
        && !set.pod.running().flat_map(Container::words).any(joins);
    set.peers.or(given.nodes).map(|nodes| nodes.value.max(1)).or(is_alone.then_some(1))
}
