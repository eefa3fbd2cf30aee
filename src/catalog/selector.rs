//! What steers a pod to the right nodes: the resource, labels and tolerations for a chip on a platform.

use super::torus::Torus;
use super::{Allocation, Chip, Machine, MigStrategy, Platform, Pool, Shape, Share, Term};
use crate::base::choice::Named;
use crate::base::data::{Data, lookup, map, override_all, upsert};
use crate::base::text::{Text, text};
use crate::kube::names::{
    CHIP_COUNT_LABEL, GKE_FLEX_START_LABEL, GKE_GPU_LABEL, GKE_PARTITION_LABEL, GKE_RESERVATION_LABEL, GKE_SPOT_LABEL,
    INSTANCE_TYPE_LABEL, PLACEMENT_POLICY_LABEL, TPU_TOPOLOGY_LABEL,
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
    fn terms(&self, platform: Platform) -> Vec<Term> {
        let label = |key: &'static str, value: &str| vec![(Text::new_static(key), vec![Text::new(value)])];
        match (self, platform) {
            (Self::OnDemand, _) => vec![Vec::new()],
            (Self::Spot, Platform::Gke) => vec![label(GKE_SPOT_LABEL, "true")],
            (Self::Spot, Platform::Eks) => {
                vec![label("karpenter.sh/capacity-type", "spot"), label("eks.amazonaws.com/capacityType", "SPOT")]
            }
            (Self::Spot, Platform::Aks) => {
                vec![label("kubernetes.azure.com/priority", "spot"), label(AKS_SPOT_TAINT, "spot")]
            }
            (Self::FlexStart, Platform::Gke) => vec![label(GKE_FLEX_START_LABEL, "true")],
            (Self::Reserved(name), Platform::Gke) => vec![label(GKE_RESERVATION_LABEL, name)],
            (Self::Reserved(id), Platform::Eks) => vec![label("karpenter.k8s.aws/capacity-reservation-id", id)],
            _ => Vec::new(),
        }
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
            if chip.torus.is_some() || *capacity == Capacity::FlexStart { Some(Platform::Gke) } else { platform };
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
        let by_type = machine.filter(|_| platform != Some(Platform::Gke));
        let tells_model =
            !names_its_nodes && !chip.node_labels.is_empty() && by_type.is_none() && (!is_claimed || machine.is_some());
        selector.terms = terms(tells_model, NodeWish { platform, ..wish });
        selector.labels.extend(by_type.map(|machine| (INSTANCE_TYPE_LABEL.into(), machine.name.clone())));
        match (allocation, share) {
            (Allocation::Hami, _) => {
                selector.resource = chip.other_names.hami_resource.clone().unwrap_or(selector.resource)
            }
            (Allocation::Plugin, Some(share)) => selector.take_share(chip, share, platform, pool),
            _ => {}
        }
        selector.tolerations.extend((!chip.is_cpu()).then(|| tolerate(&chip.resource)));
        if *capacity == Capacity::Spot && platform.is_none_or(|platform| platform == Platform::Gke) {
            selector.tolerations.push(tolerate(GKE_SPOT_LABEL));
        }
        if platform == Some(Platform::Aks) {
            selector.tolerations.extend(
                (!chip.is_cpu()).then(
                    || map! { "key" => "sku", "operator" => "Equal", "value" => "gpu", "effect" => "NoSchedule" },
                ),
            );
            selector.tolerations.extend((*capacity == Capacity::Spot).then(|| tolerate(AKS_SPOT_TAINT)));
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
        if is_mig && platform == Some(Platform::Gke) {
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

const AKS_SPOT_TAINT: &str = "kubernetes.azure.com/scalesetpriority";

fn terms(tells_model: bool, NodeWish { chip, shape, platform, capacity, machine, .. }: NodeWish<'_>) -> Vec<Term> {
    if !tells_model && *capacity == Capacity::OnDemand {
        return Vec::new();
    }
    // AKS's spot nodes have a taint of their own, so its labels are selected only where it is named.
    let is_wanted =
        |name: &Platform| platform.map_or(chip.is_on(*name) && *name != Platform::Aks, |platform| platform == *name);
    let mut all: Vec<Term> = Vec::new();
    for name in Platform::ALL.iter().copied().filter(is_wanted) {
        let models = chip.labels_on(name).or(chip.labels_on(Platform::Generic)).filter(|_| tells_model);
        let mut models = models.map_or(vec![Vec::new()], <[Term]>::to_vec);
        if platform == Some(Platform::Gke) {
            // Autopilot makes nodes only for a plain selector, so the first spelling stands for all.
            models.truncate(1);
            for (key, values) in models.iter_mut().flatten() {
                let of_machine = machine.and_then(|machine| machine.label.clone()).filter(|_| key == GKE_GPU_LABEL);
                *values = of_machine.or(values.first().cloned()).into_iter().collect();
            }
        } else if tells_model
            && platform.is_some()
            && models.iter().all(|model| lookup(model, INSTANCE_TYPE_LABEL).is_none())
        {
            // Plain node groups have no label for the model.
            let machines = chip
                .machines
                .iter()
                .filter(|machine| machine.platform == name && machine.chips >= shape.chips_per_node);
            let types: Vec<Text> = machines.map(|machine| machine.name.clone()).collect();
            models.extend((!types.is_empty()).then(|| vec![(INSTANCE_TYPE_LABEL.into(), types)]));
        }
        let mut capacities = capacity.terms(name);
        if capacities.is_empty() && platform.is_some() {
            capacities.push(Vec::new());
        }
        for term in
            models.iter().flat_map(|model| capacities.iter().map(move |capacity| [&model[..], capacity].concat()))
        {
            if !all.contains(&term) {
                all.push(term);
            }
        }
    }
    all
}

pub fn tolerate(key: &str) -> Data {
    map! { "key" => key, "operator" => "Exists", "effect" => "NoSchedule" }
}
