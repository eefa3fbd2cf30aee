//! What steers a pod to the right nodes: the resource, labels and tolerations for a chip on a platform.

use super::torus::Torus;
use super::{Chip, MigStrategy, Platform, Pool, Shape, Share, Term};
use crate::base::choice::Named;
use crate::base::data::{Data, lookup, map, upsert};
use crate::base::text::{Text, text};
use crate::kube::names::{
    CHIP_COUNT_LABEL, GKE_PARTITION_LABEL, GKE_RESERVATION_LABEL, GKE_SPOT_LABEL, PLACEMENT_POLICY_LABEL,
    TPU_TOPOLOGY_LABEL,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Capacity {
    #[default]
    OnDemand,
    Spot,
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

impl Selector {
    pub fn new(
        chip: &Chip,
        shape: Shape,
        share: Option<&Share>,
        platform: Option<Platform>,
        capacity: &Capacity,
        pool: Option<&Pool>,
    ) -> Self {
        let platform = if chip.torus.is_some() { Some(Platform::Gke) } else { platform };
        let mut selector =
            Self { resource: chip.resource.clone(), labels: chip.node_selector.clone(), ..Self::default() };
        if let Some(topology) = shape.topology {
            selector.labels.push((TPU_TOPOLOGY_LABEL.into(), text!("{topology}")));
            if Torus::forms(chip, topology).count() > 1 {
                selector.labels.push((CHIP_COUNT_LABEL.into(), text!("{}", shape.chips_per_node)));
            }
        }
        let names_its_nodes = pool.is_some_and(|pool| {
            !pool.node_selector.is_empty() || pool.observed.as_ref().is_some_and(|observed| !observed.counts_only)
        });
        selector.terms = terms(!names_its_nodes && !chip.node_labels.is_empty(), chip, platform, capacity);
        if let Some(share) = share {
            selector.take_share(chip, share, platform, pool);
        }
        selector.tolerations.extend((!chip.is_cpu()).then(|| tolerate(&chip.resource)));
        if *capacity == Capacity::Spot && platform.is_none_or(|platform| platform == Platform::Gke) {
            selector.tolerations.push(tolerate(GKE_SPOT_LABEL));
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
        crate::base::data::override_all(&mut self.labels, overrides.iter().cloned());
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

fn terms(tells_model: bool, chip: &Chip, platform: Option<Platform>, capacity: &Capacity) -> Vec<Term> {
    if !tells_model && *capacity == Capacity::OnDemand {
        return Vec::new();
    }
    let is_wanted = |name: &Platform| platform.map_or(chip.is_on(*name), |platform| platform == *name);
    let mut all: Vec<Term> = Vec::new();
    for name in Platform::ALL.iter().copied().filter(is_wanted) {
        let models = chip.labels_on(name).or(chip.labels_on(Platform::Generic)).filter(|_| tells_model);
        let mut models = models.map_or(vec![Vec::new()], <[Term]>::to_vec);
        if platform == Some(Platform::Gke) {
            // Autopilot makes nodes only for a plain selector, so the first spelling stands for all.
            models.truncate(1);
            for (_, values) in models.iter_mut().flatten() {
                values.truncate(1);
            }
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
