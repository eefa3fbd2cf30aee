//! Nodes that are alike, declared in a `pool` block or found in an inventory.

pub mod keys;

use std::borrow::Cow;
use std::sync::Arc;

use super::chip::check_resource;
use super::{
    Allocation, Capacity, Catalog, Chip, Choice, Cluster, Defaults, Machine, MachineChoice, MigStrategy, Network,
    NodeWish, Platform, Selector, Shape, ShapeRequest, Share, label_overrides, tolerations,
};
use crate::base::data::Data;
use crate::base::diagnostic::{Code, Diagnostic, Reporter, Topic};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, count};
use crate::catalog::Node;
use crate::kube::names::{CHIP_COUNT_LABEL, check_dns_label, check_label_value};
use crate::kube::resources;
use crate::lang::eval::Module;
use crate::lang::schema::Record;

#[derive(Debug)]
pub struct Pool {
    pub name: Text,
    pub span: Option<Span>,
    pub chip: Arc<Chip>,
    /// Its nodes. For TPUs, one slice and how many there are.
    pub shape: Shape,
    pub share: Option<Share>,
    pub millicores: Option<u64>,
    pub memory: Option<u64>,
    pub price: Option<f64>,
    pub capacity: Capacity,
    pub resource: Option<Text>,
    pub node_selector: Vec<(Text, Option<Text>)>,
    pub tolerations: Vec<Data>,
    pub partition: Option<Text>,
    pub gres: Option<Text>,
    pub has_no_gres: bool,
    pub max_time: Option<u64>,
    pub is_queued_resource: bool,
    /// The least nodes that it keeps, if it is autoscaled.
    pub min_nodes: Option<u64>,
    pub machine_type: Option<Text>,
    /// What is known about that type.
    pub machine: Option<Arc<Machine>>,
    /// It is never `Auto`, which has been looked up.
    pub network: Option<Network>,
    pub allocation: Option<Allocation>,
    pub placement_policy: Option<Text>,
    pub mig_strategy: Option<MigStrategy>,
    pub defaults: Option<Defaults>,
    pub observed: Option<Observed>,
}

/// What an inventory says about a pool beyond its shape.
#[derive(Debug, Clone, Default)]
pub struct Observed {
    pub free_chips: u64,
    pub free_millicores: Option<u64>,
    pub free_memory: Option<u64>,
    /// The working chips of each node that has fewer than the others.
    pub partial_nodes: Vec<u64>,
    /// Every usable node of the cluster, and the positions of this pool's among them.
    pub all: Arc<[Node]>,
    pub own: Vec<usize>,
    /// The inventory counts chips and not nodes, so CPU and memory are an average node's.
    pub counts_only: bool,
    /// How many pods take turns on each chip, if it is time-sliced.
    pub time_slices: Option<u64>,
}

impl Pool {
    pub fn new(name: Text, chip: Arc<Chip>, shape: Shape) -> Self {
        Self {
            name,
            span: None,
            chip,
            shape,
            share: None,
            millicores: None,
            memory: None,
            price: None,
            capacity: Capacity::OnDemand,
            resource: None,
            node_selector: Vec::new(),
            tolerations: Vec::new(),
            partition: None,
            gres: None,
            has_no_gres: false,
            max_time: None,
            is_queued_resource: false,
            min_nodes: None,
            machine_type: None,
            machine: None,
            network: None,
            allocation: None,
            placement_policy: None,
            mig_strategy: None,
            defaults: None,
            observed: None,
        }
    }

    /// `cluster` has no pools yet.
    pub(super) fn read<'a>(
        record: &Record,
        cluster: &Cluster,
        catalog: &Catalog<'_, 'a>,
        module: &Module<'a>,
    ) -> Option<Self> {
        let report = catalog.report();
        report.check(check_dns_label(&record.name, "a pool"));

        if let Some(resource) = record.get(keys::RESOURCE) {
            report.check(check_resource(&resource));
        }
        if let Some(policy) = record.get(keys::PLACEMENT_POLICY) {
            report.check(check_dns_label(&policy, "a workload policy"));
        }
        let (choice, machine) = hardware(record, cluster, catalog, module).filter(|_| !record.has_failure())?;
        let accelerator = record.place(&[keys::ACCELERATOR.name, keys::MACHINE_TYPE.name]);
        let of_machine = machine.as_ref().map(|machine| Spanned::new(machine.chips, record.at(keys::MACHINE_TYPE)));
        let is_sized = choice.chip.torus.is_some() && (choice.slice.is_some() || record.raw(keys::TOPOLOGY).is_some());
        let request = ShapeRequest {
            accelerator,
            all_accelerators: accelerator,
            chips: record.get(keys::CHIPS),
            nodes: record.get(keys::NODES),
            chips_per_node: record.get(keys::CHIPS_PER_NODE).or(of_machine.filter(|_| !is_sized)),
            topology: record.get(keys::TOPOLOGY),
            slices: record.get(keys::SLICES),
        };
        let share = record.get(keys::SHARE).and_then(|name| report.ok(choice.chip.share(&name, &request))).cloned();
        let shape = report.ok(pool_shape(&choice, request))?;
        // `infra` writes a node pool for each slice.
        catalog.evaluator.copy(shape.slices * 8_192, record.at(keys::SLICES)).then_some(())?;
        let capacity = Capacity::read(record.get(keys::SPOT), record.get(keys::RESERVATION), report).or_flex_start(
            record.get(keys::FLEX_START),
            cluster.platform,
            report,
        );
        let is_scaled = record.is_on(keys::AUTOSCALE) || capacity == Capacity::FlexStart;
        let min_nodes = record.value(keys::MIN_NODES).or(is_scaled.then_some(0));
        if capacity == Capacity::FlexStart && (min_nodes > Some(0) || record.value(keys::AUTOSCALE) == Some(false)) {
            let error = Diagnostic::new(
                Code::Conflict,
                record.place(&[keys::MIN_NODES.name, keys::AUTOSCALE.name]),
                "a flex-start pool has nodes only while pods need them",
            );
            report.push(error.help("leave `min_nodes` and `autoscale` out"));
        }
        if let Some(least) = record.get(keys::MIN_NODES).filter(|least| least.value > shape.pods()) {
            report.push(Diagnostic::new(
                Code::Conflict,
                least.span,
                format!("`min_nodes` is more than the pool's {}", count(shape.pods(), "node")),
            ));
        }
        if let Some(given) = of_machine.filter(|chips| chips.value != shape.chips_per_node) {
            let message =
                format!("this machine has {}, and the pool's nodes {}", count(*given, "chip"), shape.chips_per_node);
            report.push(
                Diagnostic::new(Code::Doubtful, given.span, message)
                    .topic(Topic::UnusedField)
                    .help("leave `chips_per_node` out"),
            );
        }
        let allocation = record.value(keys::ALLOCATION).or(cluster.allocation);
        report.check(
            choice
                .chip
                .check_allocation(record.value(keys::ALLOCATION).unwrap_or_default(), record.at(keys::ALLOCATION)),
        );
        let mut machine = machine;
        let mut network = None;
        if let Some(name) = record.get(keys::NETWORK) {
            let hosts = cluster.hosts(&choice.chip, shape.chips_per_node, machine.as_ref());
            let wiring =
                report.ok(catalog.wire(module, &Spanned::new(catalog.network(module, &name)?, name.span), hosts))?;
            (machine, network) = (wiring.machine, Some(wiring.fabric.map_or(Network::Tcp, Network::Named)));
        }
        let for_pods = |resource: &str| machine.as_ref()?.for_pods(resource);
        Some(Self {
            span: Some(record.name.span),
            share,
            millicores: record.value(keys::CPU).or(for_pods(resources::CPU)),
            memory: record.value(keys::MEMORY).or(for_pods(resources::MEMORY)),
            machine_type: machine.as_ref().map(|machine| machine.name.clone()).or(record.value(keys::MACHINE_TYPE)),
            machine,
            network,
            allocation,
            price: record.value(keys::PRICE),
            capacity,
            resource: record.value(keys::RESOURCE),
            node_selector: label_overrides(record.entries(keys::NODE_SELECTOR), report),
            tolerations: tolerations(record.items(keys::TOLERATIONS), report),
            partition: record.value(keys::QUEUE),
            gres: record.value(keys::GRES).filter(|name| name.parse::<bool>().is_err()),
            has_no_gres: record.value(keys::GRES).is_some_and(|name| name == "false"),
            max_time: record.value(keys::MAX_TIME),
            is_queued_resource: record.value(keys::PROVISION) == Some(keys::Provision::QueuedResource),
            min_nodes: min_nodes.filter(|_| record.value(keys::AUTOSCALE) != Some(false)),

            placement_policy: record.value(keys::PLACEMENT_POLICY),
            mig_strategy: record.value(keys::MIG_STRATEGY),
            defaults: catalog.defaults(record.get(keys::DEFAULTS), module),
            ..Self::new(record.name.value.clone(), choice.chip, shape)
        })
    }

    /// What steers a pod to this pool, before the workload has its say.
    pub fn selector(&self, cluster: &Cluster, share: Option<&Share>) -> Selector {
        Selector::new(NodeWish {
            chip: &self.chip,
            shape: self.shape,
            share,
            platform: cluster.platform.or(self.machine.as_ref().map(|machine| machine.platform)),
            capacity: &self.capacity,
            pool: Some(self),
            machine: self.machine.as_deref(),
            allocation: self.allocation.unwrap_or_default(),
        })
    }

    /// What a node offers pods: its chips, or the parts that a declared pool splits them into.
    pub fn units_per_node(&self, share: Option<&Share>) -> u64 {
        let parts = share.filter(|_| self.observed.is_none()).and_then(|share| share.per_chip);
        self.shape.chips_per_node * parts.unwrap_or(1)
    }

    /// Its nodes as an inventory lists them, or else one that stands for all.
    pub fn nodes(&self) -> Vec<Cow<'_, Node>> {
        if let Some(observed) = self.observed.as_ref().filter(|observed| !observed.counts_only) {
            return observed.own.iter().map(|&index| Cow::Borrowed(&observed.all[index])).collect();
        }
        let sizes = [(resources::CPU, self.millicores), (resources::MEMORY, self.memory)];
        vec![Cow::Owned(Node {
            labels: self.node_selector.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?))).collect(),
            resources: sizes.into_iter().filter_map(|(name, amount)| Some((Text::new_static(name), amount?))).collect(),
            ..Node::default()
        })]
    }

    /// The most that one of its nodes has of a resource, if that is known.
    pub fn most(&self, resource: &str) -> Option<u64> {
        self.nodes().iter().filter_map(|node| node.allocatable(resource)).max()
    }

    /// The labels of its Kueue flavor, which has one value for each. `is_ambiguous` says that other flavors have the
    /// same resource, so that one of the alternatives must stand for all.
    pub fn flavor_labels(&self, cluster: &Cluster, share: Option<&Share>, is_ambiguous: bool) -> Vec<(Text, Text)> {
        const MOST_LABELS: usize = 8;
        let Selector { mut labels, terms, .. } = self.selector(cluster, share);
        let term = terms.first().filter(|_| is_ambiguous);
        labels.extend(term.into_iter().flatten().map(|(key, values)| (key.clone(), values[0].clone())));
        labels.sort_by_key(|(key, _)| key == CHIP_COUNT_LABEL);
        labels.truncate(MOST_LABELS);
        labels
    }

    pub fn total_chips(&self) -> u64 {
        self.shape.all_chips() + self.observed.iter().flat_map(|observed| &observed.partial_nodes).sum::<u64>()
    }

    /// The chips that are not in use, as far as is known.
    pub fn free_chips(&self) -> u64 {
        self.observed.as_ref().map_or(self.total_chips(), |observed| observed.free_chips)
    }

    /// Whether an inventory shows that others hold some of it.
    pub fn is_in_use(&self) -> bool {
        self.observed.as_ref().is_some_and(|observed| observed.counts_only || observed.free_chips < self.total_chips())
    }

    /// "32 h100 (4 nodes of 8)", "2 tpu-v5e slices of 4x4".
    pub fn describe(&self) -> String {
        let shape = self.shape;
        let chip = &self.chip.name;
        let part = self.share.as_ref().map(|share| format!(" as {}", share.name)).unwrap_or_default();
        match shape.topology {
            Some(topology) => format!(
                "{} of {topology} on {}",
                count(shape.slices, &format!("{chip} slice")),
                count(shape.nodes, "host")
            ),
            None if self.chip.is_cpu() => count(shape.nodes, "CPU node"),
            None if self.observed.as_ref().is_some_and(|observed| observed.counts_only) => {
                format!("{} {chip}", self.total_chips())
            }
            None => format!(
                "{} {chip}{part} ({} of {})",
                self.total_chips(),
                count(shape.nodes, "node"),
                shape.chips_per_node
            ),
        }
    }
}

/// The chip and the machine that a pool names.
fn hardware<'a>(
    record: &Record,
    cluster: &Cluster,
    catalog: &Catalog<'_, 'a>,
    module: &Module<'a>,
) -> Option<(Choice, Option<Arc<Machine>>)> {
    let report = catalog.report();
    let name = record.get(keys::MACHINE_TYPE);
    let known = name.as_ref().and_then(|name| catalog.machine(module, name));
    let span = record.at(keys::MACHINE_TYPE);
    let on_platform = |known: &MachineChoice| known.machine.check_platform(cluster.platform, span);
    let Some(accelerator) = record.get(keys::ACCELERATOR) else {
        match (&name, &known) {
            (Some(name), None) if !record.may_have(keys::ACCELERATOR) => {
                report.push(catalog.unknown_machine(module, name))
            }
            (None, _) if !record.may_have(keys::MACHINE_TYPE) => record.require(keys::ACCELERATOR, "\"h100\"", report),
            _ => {}
        }
        let known = known.filter(|known| report.ok(on_platform(known)).is_some())?;
        return Some((Choice { chip: known.chip, slice: None }, Some(known.machine)));
    };
    let choice = catalog.choice(module, &accelerator)?;
    let Some(known) = known else { return Some((choice, None)) };
    report.ok(on_platform(&known))?;
    let agreed = known.agree(&choice).ok_or_else(|| known.conflict(&choice.chip, accelerator.span, span));
    Some((report.ok(agreed)?, Some(known.machine)))
}

/// A pool's size is a fact about a site, so unlike a job's it is not held to the counts that a pod may ask for.
fn pool_shape(choice: &super::Choice, request: ShapeRequest) -> Result<Shape, Diagnostic> {
    let chip = &choice.chip;
    if chip.torus.is_some() {
        // Several one-host slices are a pool, though no multislice job.
        let slice = choice.shapes(&ShapeRequest { slices: None, ..request }, None)?[0];
        return Ok(Shape { slices: request.slices.map_or(1, |slices| slices.value), ..slice });
    }
    let from_total =
        request.chips.map(|chips| request.nodes.map_or(chips.min(chip.node_size()), |nodes| chips.div_ceil(*nodes)));
    let each = request.chips_per_node.map(|each| each.value).or(from_total).unwrap_or(chip.node_size());
    if each > 4_096 {
        return Err(Diagnostic::new(Code::ChipCount, request.span(), format!("no node holds {each} chips"))
            .help("say how many `nodes` hold them"));
    }
    let nodes =
        request.nodes.map(|nodes| nodes.value).or(request.chips.map(|chips| chips.div_ceil(each.max(1)))).unwrap_or(1);
    if request.topology.is_some() || request.slices.is_some() || chip.is_cpu() {
        choice.shapes(&request, Some(each))?;
    }
    match request.chips.filter(|chips| chips.value != nodes * each) {
        Some(chips) => Err(Diagnostic::new(
            Code::ShapeConflict,
            chips.span,
            format!("`chips` is {}, but {} of {each} have {}", *chips, count(nodes, "node"), nodes * each),
        )
        .help("give `nodes` and `chips_per_node`, and leave `chips` out")),
        None => Ok(Shape::plain(nodes, each)),
    }
}

impl Capacity {
    pub fn or_flex_start(self, asked: Option<Spanned<bool>>, platform: Option<Platform>, report: &Reporter) -> Self {
        let Some(asked) = asked.filter(|asked| asked.value) else { return self };
        let error = match platform.filter(|platform| platform.flex_start_label.is_none()) {
            Some(platform) => {
                Diagnostic::new(Code::Platform, asked.span, format!("flex-start is GKE's, and this is on {platform}"))
                    .help("remove `flex_start`")
            }
            None if self == Self::OnDemand => return Self::FlexStart,
            None => {
                let other = if self == Self::Spot { "spot" } else { "reservation" };
                Diagnostic::new(
                    Code::Conflict,
                    asked.span,
                    format!("`flex_start` and `{other}` are two different kinds of capacity"),
                )
                .help("keep one of them")
            }
        };
        report.push(error);
        self
    }
    pub fn read(spot: Option<Spanned<bool>>, reservation: Option<Spanned<Text>>, report: &Reporter) -> Self {
        match (spot.filter(|spot| spot.value).map(|spot| spot.span), reservation) {
            (Some(spot), Some(reservation)) => {
                let error =
                    Diagnostic::new(Code::Conflict, reservation.span, "spot capacity cannot come from a reservation");
                report.push(
                    error
                        .label(spot, "spot is asked for here")
                        .help("keep one of `spot` and `reservation`; `spot = false` undoes an inherited one"),
                );
                Self::OnDemand
            }
            (Some(_), None) => Self::Spot,
            (None, Some(reservation)) => {
                report.check(check_label_value(&reservation, reservation.span));
                Self::Reserved(reservation.value)
            }
            (None, None) => Self::OnDemand,
        }
    }
}
