//! What steers a pod to the right nodes: the resource, labels and tolerations for a chip on a platform.

use super::torus::Torus;
use super::{Allocation, Chip, Machine, MigStrategy, Platform, Pool, Shape, Share, Term};
use crate::base::data::{Data, lookup, map, override_all, upsert};
use crate::base::text::{Text, text};
use crate::kube::names::{
    CHIP_COUNT_LABEL, GKE_GPU_LABEL, GKE_PARTITION_LABEL, INSTANCE_TYPE_LABEL, PLACEMENT_POLICY_LABEL,
    TPU_TOPOLOGY_LABEL,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Capacity {
    #[default]
    OnDemand,
    Spot,
    /// GKE makes the nodes when it can, for at most a week.
    FlexStart,
    Reserved(Text),
}

impl Capacity {
    pub fn reservation(&self) -> Option<&Text> {
        if let Self::Reserved(name) = self { Some(name) } else { None }
    }

    /// The labels that mark such nodes on a platform, as alternatives. There are none where it has no such label.
    pub fn terms(&self, platform: Platform) -> Vec<Term> {
        let (key, value) = match self {
            Self::OnDemand => return vec![Vec::new()],
            Self::Spot => return platform.spot.clone(),
            Self::FlexStart => (&platform.flex_start_label, "true"),
            Self::Reserved(name) => (&platform.reservation_label, name.as_str()),
        };
        key.iter().map(|key| vec![(key.clone(), vec![value.into()])]).collect()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Selector {
    /// Empty without an accelerator.
    pub resource: Text,
    pub labels: Vec<(Text, Text)>,
    /// Alternatives, of which a node must meet one. There may be none.
    pub terms: Vec<Term>,
    pub tolerations: Vec<Data>,
}

/// The nodes that a selector is to find.
#[derive(Clone, Copy)]
pub struct NodeWish<'w> {
    pub chip: &'w Chip,
    pub shape: Shape,
    pub share: Option<&'w Share>,
    pub platform: Option<Platform>,
    pub capacity: &'w Capacity,
    pub pool: Option<&'w Pool>,
    pub machine: Option<&'w Machine>,
    pub allocation: Allocation,
}

impl Selector {
    pub fn new(wish: NodeWish<'_>) -> Self {
        let NodeWish { chip, shape, share, platform, capacity, pool, machine, allocation } = wish;
        let platform =
            if chip.torus.is_some() || *capacity == Capacity::FlexStart { Some(Platform::gke()) } else { platform };
        let mut selector =
            Self { resource: chip.resource.clone(), labels: chip.node_selector.clone(), ..Self::default() };
        if let Some(topology) = shape.topology {
            selector.labels.push((Text::new_static(TPU_TOPOLOGY_LABEL), text!("{topology}")));
            if Torus::forms(chip, topology).count() > 1 {
                selector.labels.push((CHIP_COUNT_LABEL.into(), text!("{}", shape.chips_per_node)));
            }
        }
        let names_its_nodes = pool.is_some_and(|pool| {
            !pool.node_selector.is_empty() || pool.observed.as_ref().is_some_and(|observed| !observed.counts_only)
        });
        let is_claimed = allocation == Allocation::Dra && chip.products().next().is_some();
        // Autopilot makes nodes for the accelerator label, and a TPU's labels tell its machine.
        let by_type = if platform.is_some_and(|platform| platform.selects_by_chip) { None } else { machine };
        let tells_model =
            !names_its_nodes && !chip.node_labels.is_empty() && by_type.is_none() && (!is_claimed || machine.is_some());
        selector.terms = terms(tells_model, NodeWish { platform, ..wish });
        selector.labels.extend(by_type.map(|machine| (machine.platform.machine_label.clone(), machine.name.clone())));
        selector.labels.extend(platform.iter().flat_map(|platform| platform.node_selector.clone()));
        match (allocation, share) {
            (Allocation::Hami, _) => {
                selector.resource = chip.other_names.hami_resource.clone().unwrap_or(selector.resource)
            }
            (Allocation::Plugin, Some(share)) => selector.take_share(chip, share, platform, pool),
            _ => {}
        }
        if !chip.is_cpu() {
            selector.tolerations.push(tolerate(&chip.resource));
            selector.tolerations.extend(platform.iter().flat_map(|platform| platform.chip_tolerations.clone()));
        }
        if *capacity == Capacity::Spot {
            let taints = accepted(platform).filter_map(|platform| platform.spot_taint.clone());
            selector.tolerations.extend(taints.map(|taint| tolerate(&taint)));
        }
        selector.tolerate_all(&chip.tolerations);
        if let Some(pool) = pool {
            selector.take_pool(pool, share.is_some());
        }
        selector.simplify();
        selector
    }

    fn take_share(&mut self, chip: &Chip, share: &Share, platform: Option<Platform>, pool: Option<&Pool>) {
        let is_mig = chip.habits.labels_its_shares;
        if is_mig && platform == Some(Platform::gke()) {
            self.labels.push((GKE_PARTITION_LABEL.into(), share.name.clone()));
        } else if is_mig && pool.is_some_and(|pool| pool.mig_strategy == Some(MigStrategy::Single)) {
            let products = self
                .terms
                .iter_mut()
                .flatten()
                .filter(|(key, _)| key.ends_with(".product"))
                .flat_map(|(_, values)| values);
            for product in products {
                *product = text!("{product}-MIG-{}", share.name);
            }
        } else {
            self.resource = share.resource.clone();
        }
    }

    fn take_pool(&mut self, pool: &Pool, is_share: bool) {
        if let Some(resource) = pool.resource.as_ref().filter(|_| is_share == pool.share.is_some()) {
            self.resource = resource.clone();
            self.tolerate_all(&[tolerate(resource)]);
        }
        self.labels.extend(pool.placement_policy.iter().map(|policy| (PLACEMENT_POLICY_LABEL.into(), policy.clone())));
        self.override_labels(&pool.node_selector);
        self.tolerate_all(&pool.tolerations);
    }

    pub fn tolerate_all(&mut self, tolerations: &[Data]) {
        let own = self.tolerations.len();
        for toleration in tolerations {
            if !self.tolerations[..own].contains(toleration) {
                self.tolerations.push(toleration.clone());
            }
        }
    }

    /// Sets or removes labels. What is said about a key replaces all that was said about it before.
    pub fn override_labels(&mut self, overrides: &[(Text, Option<Text>)]) {
        for term in &mut self.terms {
            term.retain(|(key, _)| lookup(overrides, key).is_none());
        }
        override_all(&mut self.labels, overrides.iter().cloned());
        self.simplify();
    }

    /// Says as much as it can with plain labels, which are easier to read and all that Kueue and Autopilot understand.
    fn simplify(&mut self) {
        if self.terms.iter().any(Vec::is_empty) {
            self.terms.clear();
        }
        if let [only] = self.terms.as_mut_slice() {
            for (key, mut values) in only.extract_if(.., |(_, values)| values.len() == 1) {
                upsert(&mut self.labels, key, values.remove(0));
            }
            self.terms.retain(|term| !term.is_empty());
        }
    }
}

/// The platform that is named, or else those whose labels a pod accepts by default.
fn accepted(named: Option<Platform>) -> impl Iterator<Item = Platform> {
    Platform::all().filter(move |platform| named.map_or(platform.labels_by_default, |named| named == *platform))
}

fn terms(tells_model: bool, wish: NodeWish<'_>) -> Vec<Term> {
    if !tells_model && *wish.capacity == Capacity::OnDemand {
        return Vec::new();
    }
    let is_named = wish.platform.is_some();
    let mut all: Vec<Term> = Vec::new();
    for platform in accepted(wish.platform).filter(|platform| is_named || wish.chip.is_on(*platform)) {
        let models = if tells_model { model_terms(platform, wish) } else { vec![Vec::new()] };
        let mut capacities = wish.capacity.terms(platform);
        if capacities.is_empty() && is_named {
            capacities.push(Vec::new());
        }
        for model in &models {
            for capacity in &capacities {
                let term = [&model[..], capacity].concat();
                if !all.contains(&term) {
                    all.push(term);
                }
            }
        }
    }
    all
}

/// The labels that tell the chip's model on one platform, as alternatives.
fn model_terms(platform: Platform, NodeWish { chip, shape, platform: named, machine, .. }: NodeWish<'_>) -> Vec<Term> {
    let known = chip.labels_on(platform).or(chip.labels_on(Platform::generic()));
    let mut models = known.map_or(vec![Vec::new()], <[Term]>::to_vec);
    if named.is_none() {
        return models;
    }
    if platform.selects_by_chip {
        // The first spelling stands for all.
        models.truncate(1);
        for (key, values) in models.iter_mut().flatten() {
            values.truncate(1);
            if key == GKE_GPU_LABEL
                && let Some(label) = machine.and_then(|machine| machine.label.clone())
            {
                *values = vec![label];
            }
        }
        return models;
    }
    if platform.base() != platform {
        models.retain(|model| lookup(model, INSTANCE_TYPE_LABEL).is_none());
    }
    // Plain node groups have no label for the model, but every node has its machine type.
    if models.iter().all(|model| lookup(model, INSTANCE_TYPE_LABEL).is_none()) {
        let machines = chip.machines.iter().filter(|machine| machine.platform == platform);
        let large_enough = machines.filter(|machine| machine.chips >= shape.chips_per_node);
        let types: Vec<Text> = large_enough.map(|machine| machine.name.clone()).collect();
        if !types.is_empty() {
            models.push(vec![(platform.machine_label.clone(), types)]);
        }
    }
    models
}

pub fn tolerate(key: &str) -> Data {
    map! { "key" => key, "operator" => "Exists", "effect" => "NoSchedule" }
}
