//! Each command of a script as pods, so that the rules about launchers, engines and memory judge it.

use std::borrow::Cow;
use std::sync::Arc;

use super::size;
use crate::base::source::{Span, Spanned};
use crate::base::text::text;
use crate::catalog::{Catalog, Chip, Cluster, Identified, Pool, chip_of_words};
use crate::kube::{Container, Pair, Pod};
use crate::lang::eval::Module;
use crate::plan::{BatchScript, Call, Chips, PodSet};

/// A GPU whose model is not known is taken to be of this family, of which rules then know only how it counts.
const ANY_GPU: &str = "nvidia.com/gpu";

pub fn pod_sets<'s, 'a>(
    script: &'s BatchScript,
    sites: &[Arc<Cluster>],
    catalog: &Catalog<'_, 'a>,
    module: &Module<'a>,
) -> Vec<PodSet<'s>> {
    let options = &script.options;
    let asked = ["gres", "gpus-per-node", "gpus-per-task", "gpus"].iter().find_map(|name| size::gpus(options, name));
    let model = asked.as_ref().and_then(|gres| gres.model.as_deref());
    let pool = only_pool(script, model, sites);
    let constraint = options.text("constraint").map(|text| text.value).filter(|text| !text.contains('|'));
    let words: Vec<&str> = model.into_iter().chain(constraint).collect();
    let named =
        || (!words.is_empty()).then(|| chip_of_words(&catalog.chips(module), words.iter().copied()).cloned())?;
    let chip = pool.map(|pool| pool.chip.clone()).or_else(named);
    let whole_node =
        options.get("exclusive").zip(pool).map(|(option, pool)| Spanned::new(pool.shape.chips_per_node, option.span));

    let mut sets = Vec::new();
    for call in script.calls.iter().filter(|call| call.is_judged()) {
        let size = script.size_of(call);
        let gpus = whole_node.or(size.gpus_per_node).filter(|gpus| gpus.value > 0);
        let chips = gpus.and_then(|_| chips(chip.clone(), catalog, module));
        let mut set = pod_set(call, gpus, chips);
        match &call.step {
            // In a branch, the tasks may each do something else.
            Some(_) if call.is_conditional => {}
            Some(_) => {
                set.peers = size.nodes.map(|nodes| Spanned::new(nodes.value, nodes.span.or(set.origin)));
                set.tasks = size.tasks_per_node.filter(|tasks| tasks.value > 1);
            }
            None => {
                set.peers = Some(Spanned::new(1, set.origin))
                    .filter(|_| script.size.nodes.is_some_and(|nodes| nodes.value == 1))
            }
        }
        set.pods = set.peers.map_or(1, |peers| peers.value);
        sets.push(set);
    }
    sets
}

/// The pool of an inventory that the job is sure to get.
fn only_pool<'p>(script: &BatchScript, model: Option<&str>, sites: &'p [Arc<Cluster>]) -> Option<&'p Arc<Pool>> {
    let site = sites.iter().find(|site| site.slurm.is_some())?;

    let partition = match script.options.get("partition") {
        Some(option) => option.value.as_deref()?,
        None => site.slurm.as_ref()?.default_partition()?,
    };
    let is_possible = |pool: &&Arc<Pool>| {
        let has_model = model.is_none_or(|model| pool.gres.as_ref().is_some_and(|gres| gres.ends_with(model)));
        pool.partition.as_deref() == Some(partition) && !pool.chip.is_cpu() && has_model
    };
    let mut pools = site.pools.iter().filter(is_possible);
    pools.next().filter(|_| pools.next().is_none())
}

fn chips<'a>(chip: Option<Arc<Chip>>, catalog: &Catalog<'_, 'a>, module: &Module<'a>) -> Option<Chips> {
    let family = chip.clone().or_else(|| catalog.chip_with_resource(module, &ANY_GPU.into()))?;
    let known = chip.map(|chip| Identified { chip, share: None, keys: Vec::new(), platform: None });
    Some(Chips { resource: family.resource.clone(), family, candidates: known.into_iter().collect() })
}

fn pod_set(call: &Call, gpus: Option<Spanned<u64>>, chips: Option<Chips>) -> PodSet<'_> {
    let origin = call.words.first().map_or(Span::NOWHERE, |word| word.span);
    let limit = gpus
        .zip(chips.as_ref())
        .map(|(gpus, chips)| Pair::at(chips.resource.clone(), text!("{}", gpus.value), gpus.span));
    let container = Container {
        command: call.words.clone(),
        env: call.env.clone(),
        limits: limit.into_iter().collect(),
        ..Container::default()
    };
    PodSet {
        origin,
        pod: Cow::Owned(Pod { containers: vec![container], ..Pod::default() }),
        is_whole: true,
        replicas: 1,
        chips,
        ..PodSet::default()
    }
}
