//! The hardware as the formulas see it. A device is what one process drives, which can be a part of a chip.

use super::factors::{self, Factor, Factors, Maturity};
use crate::base::choice::Named;
use crate::catalog::{Chip, Precision, Shape, Share};

const GIGA: f64 = 1e9;
/// What NVIDIA measured between two A3 Mega machines without their fabric.
pub const TCP_BYTES_PER_SECOND: f64 = 4.0 * GIGA;
/// Assumed for a fabric whose rate is not known: one 400 Gb/s card for each chip.
const FABRIC_BYTES_PER_CHIP: f64 = 50.0 * GIGA;
/// Between the slices of TPUs, for each host (jax-ml/scaling-book, tpus.md).
const SLICE_BYTES_PER_HOST: f64 = 25.0 * GIGA;
/// The GB/s that are assumed for a link whose rate is not known: in a chip for large jobs, and in a card.
const ASSUMED_LINKS: [f64; 2] = [200.0, 32.0];

/// How a node reaches the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Tcp,
    /// With its gigabits a second, if they are known.
    Fabric(Option<f64>),
}

/// Every figure is for one device, in bytes, FLOPs and seconds.
#[derive(Clone, Copy, Debug)]
pub struct Devices {
    pub count: u64,
    pub per_node: u64,
    /// Those that the link joins: a node, a rack or a slice.
    pub linked: u64,
    /// Of the largest and the smallest chip that goes by this name.
    pub memory: Option<(f64, f64)>,
    pub flops: Option<f64>,
    /// The peaks in eight bits and in four, as multiples of `flops`.
    fp8: f64,
    fp4: Option<f64>,
    pub bandwidth: Option<f64>,
    /// The part of `flops` that the user's own training reaches.
    pub utilization: Option<f64>,
    link: f64,
    /// Its share of its node's network.
    network: f64,
    pub reach: Reach,
    factors: [f64; Factor::ALL.len()],
    pub maturity: Maturity,
}

impl Devices {
    /// `link` is the machine's, if that differs from the chip's.
    pub fn new(chip: &Chip, shape: Shape, share: Option<&Share>, link: Option<f64>, reach: Reach) -> Self {
        let in_chip = chip.processes_per_chip as f64;
        let memory = match share.and_then(|share| share.memory) {
            // Where only the size in its name is known, that can be more than the whole chip has.
            Some(bytes) => Some(bytes.min(chip.memory.unwrap_or(bytes))).map(|bytes| (bytes, bytes)),
            None => chip.memory.map(|most| (most, chip.least_memory.unwrap_or(most))),
        };
        let part = share.map_or(Some(1), |share| share.per_chip).map(|parts| 1.0 / parts as f64 / in_chip);
        let known = |figure: Option<f64>| figure.filter(|&figure| figure > 0.0);
        let of_device = |figure: Option<f64>, unit: f64| Some(known(figure)? * unit * part?);
        let ratio = |peak: Option<f64>| Some((known(peak)? / known(chip.tflops)?).max(1.0));
        let per_node = shape.chips_per_node.max(1) * chip.processes_per_chip;
        let is_for_large_jobs = chip.torus.is_some() || chip.has_own_network || chip.is_sold_with_fabric;
        let link = known(link.or(chip.link)).unwrap_or(ASSUMED_LINKS[usize::from(!is_for_large_jobs)]);
        let of_node = match reach {
            _ if chip.torus.is_some() => SLICE_BYTES_PER_HOST,
            Reach::Tcp => TCP_BYTES_PER_SECOND,
            Reach::Fabric(Some(gbps)) => gbps * GIGA / 8.0,
            Reach::Fabric(None) => FABRIC_BYTES_PER_CHIP * shape.chips_per_node.max(1) as f64,
        };
        Self {
            count: shape.all_chips().max(1) * chip.processes_per_chip,
            per_node,
            linked: per_node * if chip.torus.is_some() { shape.nodes } else { chip.linked_nodes.unwrap_or(1) },
            memory: memory.map(|(most, least)| (most as f64 / in_chip, least as f64 / in_chip)),
            flops: of_device(chip.tflops, 1e12),
            fp8: ratio(chip.fp8_tflops).unwrap_or(1.0),
            fp4: ratio(chip.fp4_tflops),
            bandwidth: of_device(chip.bandwidth, GIGA),
            utilization: known(chip.utilization).map(|part| part.min(1.0)),
            link: link * GIGA / in_chip * if is_open_mesh(shape) { 0.5 } else { 1.0 },
            network: of_node / per_node as f64,
            reach,
            factors: factors::FITTED.shared,
            maturity: factors::FITTED.maturity(&chip.vendor),
        }
    }

    pub fn with_factors(self, factors: &Factors, vendor: &str) -> Self {
        Self { factors: factors.shared, maturity: factors.maturity(vendor), ..self }
    }

    pub fn factor(&self, factor: Factor) -> f64 {
        self.factors[factor as usize]
    }

    pub fn has_faster_fp8(&self) -> bool {
        self.fp8 > 1.0
    }

    pub fn multiplies_fp4(&self) -> bool {
        self.fp4.is_some()
    }

    /// How much faster its matrix products are in a type than in 16 bits.
    pub fn speedup(&self, precision: Precision) -> f64 {
        match precision {
            Precision::Bf16 | Precision::Fp16 => 1.0,
            // It runs in TF32, at half the peak.
            Precision::Fp32 => 0.5,
            Precision::Fp8 => self.fp8.powf(self.factor(Factor::Narrow)),
            Precision::Nvfp4 => self.fp4.unwrap_or(self.fp8).powf(self.factor(Factor::Narrow)),
        }
    }

    /// The bytes a second on the link, and on the network, for some sort of traffic. The rate over TCP is a measured
    /// one, and not a peak.
    fn rates(&self, traffic: Factor) -> (f64, f64) {
        let reached = self.factor(traffic);
        (self.link * reached, self.network * if self.reach == Reach::Tcp { 1.0 } else { reached })
    }

    /// The bytes a second with which all of them send to pods on other nodes.
    pub fn rate_to_others(&self) -> f64 {
        let (link, network) = self.rates(Factor::Link);
        self.count as f64 * if self.linked > self.count { link } else { network }
    }

    /// The seconds in which each device of a ring passes on `bytes`. The ring's `size` devices are `stride` apart.
    pub fn ring_seconds(&self, bytes: f64, size: u64, stride: u64) -> f64 {
        let (inside, between) = self.legs(bytes, size, stride, Factor::Link);
        inside.max(between)
    }

    /// The same for the sums of a layer among neighbours. Each is too small to keep the link and the network busy at
    /// once.
    pub fn layer_sum_seconds(&self, bytes: f64, size: u64) -> f64 {
        let (inside, between) = self.legs(bytes, size, 1, Factor::LinkInSums);
        inside + between
    }

    /// A ring's seconds on the link, and on the network. It leaves each group of linked devices once, so the rings that
    /// share such a group share its network.
    fn legs(&self, bytes: f64, size: u64, stride: u64, traffic: Factor) -> (f64, f64) {
        let (link, network) = self.rates(traffic);
        let moved = bytes * (size - 1) as f64 / size as f64;
        let leaves = size.saturating_mul(stride) > self.linked;
        let sharing = stride.min(self.linked) as f64 / self.linked as f64;
        (moved / link, if leaves { moved * sharing / network } else { 0.0 })
    }

    /// The seconds in which each of `size` neighbours sends `bytes` of tokens to their experts, of which each token has
    /// `chosen`. A token goes once to a device or a node, however many of its experts are there.
    pub fn exchange_seconds(&self, bytes: f64, size: u64, chosen: f64) -> f64 {
        let (link, network) = self.rates(Factor::LinkInExchange);
        let others_reached = |places: u64| (places - 1) as f64 * (1.0 - (1.0 - 1.0 / places as f64).powf(chosen));
        bytes * (others_reached(size) / link).max(others_reached(size.div_ceil(self.linked)) / network)
    }
}

/// The links of a slice wrap around only in whole cubes, or on a flat one's longest axes. Without that, a ring has one
/// direction in place of two.
fn is_open_mesh(shape: Shape) -> bool {
    shape.topology.is_some_and(|topology| {
        let least = if topology.axes().len() == 3 { 4 } else { 16 };
        topology.axes().iter().any(|&axis| axis < least)
    })
}
