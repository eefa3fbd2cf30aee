//! The hardware as the formulas see it. A device is what one process drives, which can be a part of a chip.

use crate::catalog::{Chip, Shape, Share};

const GIGA: f64 = 1e9;
/// What NVIDIA measured between two A3 Mega machines without their fabric.
pub const TCP_BYTES_PER_SECOND: f64 = 4.0 * GIGA;
/// Assumed for a fabric whose rate is not known: one 400 Gb/s card for each chip.
const FABRIC_BYTES_PER_CHIP: f64 = 50.0 * GIGA;
/// The part of a link's rate that collectives reach.
const LINK_EFFICIENCY: f64 = 0.8;
/// A chip with fewer FLOPs than this for each byte of bandwidth keeps its cores as busy as an A100 does, and others as
/// an H100.
const WELL_FED: f64 = 200.0;
const UTILIZATION_IF_WELL_FED: f64 = 0.55;
const UTILIZATION_OTHERWISE: f64 = 0.38;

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
    /// Of the largest and the smallest chip that goes by this name.
    pub memory: Option<(f64, f64)>,
    pub flops: Option<f64>,
    pub has_faster_fp8: bool,
    pub bandwidth: Option<f64>,
    /// The part of `flops` that plain training reaches.
    pub utilization: f64,
    /// To the others of its node.
    pub link: Option<f64>,
    /// From its whole node to others. It is `None` where the link itself joins the nodes.
    pub network: Option<f64>,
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
        let of_device = |figure: Option<f64>, unit: f64| Some(figure.filter(|&figure| figure > 0.0)? * unit * part?);
        let flops = of_device(chip.tflops, 1e12);
        let bandwidth = of_device(chip.bandwidth, GIGA);
        let is_well_fed = flops.zip(bandwidth).is_some_and(|(flops, bandwidth)| flops / bandwidth < WELL_FED);
        let is_linked = chip.torus.is_some() || chip.linked_nodes.is_some_and(|rack| shape.nodes <= rack);
        Self {
            count: shape.all_chips().max(1) * chip.processes_per_chip,
            per_node: shape.chips_per_node.max(1) * chip.processes_per_chip,
            memory: memory.map(|(most, least)| (most as f64 / in_chip, least as f64 / in_chip)),
            flops,
            has_faster_fp8: chip.fp8_tflops > chip.tflops,
            bandwidth,
            utilization: chip.utilization.filter(|&part| part > 0.0).unwrap_or(if is_well_fed {
                UTILIZATION_IF_WELL_FED
            } else {
                UTILIZATION_OTHERWISE
            }),
            link: of_device(link.or(chip.link), GIGA * LINK_EFFICIENCY),
            network: (!is_linked).then(|| match reach {
                Reach::Tcp => TCP_BYTES_PER_SECOND,
                Reach::Fabric(gbps) => {
                    gbps.map_or(FABRIC_BYTES_PER_CHIP * shape.chips_per_node as f64, |gbps| gbps * GIGA / 8.0)
                        * LINK_EFFICIENCY
                }
            }),
        }
    }

    /// The seconds in which each device of a ring passes on `bytes`. The ring's `size` devices are `stride` apart.
    ///
    /// A ring leaves each node once, so the rings that share a node share its network.
    pub fn ring_seconds(&self, bytes: f64, size: u64, stride: u64) -> f64 {
        let (inside, between) = self.legs(bytes, size, stride);
        inside.max(between)
    }

    /// The same for the sums of a layer among neighbours. Each is too small to keep the link and the network busy at
    /// once.
    pub fn layer_sum_seconds(&self, bytes: f64, size: u64) -> f64 {
        let (inside, between) = self.legs(bytes, size, 1);
        inside + between
    }

    /// A ring's seconds inside a node, and between nodes.
    fn legs(&self, bytes: f64, size: u64, stride: u64) -> (f64, f64) {
        let moved = bytes * (size - 1) as f64 / size as f64;
        let network = self.network.filter(|_| size.saturating_mul(stride) > self.per_node);
        let between = network.map_or(0.0, |network| moved * stride.min(self.per_node) as f64 / network);
        (self.link.map_or(0.0, |link| moved / link), between)
    }

    /// The seconds in which each of `size` neighbours deals out `bytes` among all of them.
    pub fn exchange_seconds(&self, bytes: f64, size: u64) -> f64 {
        let leaving = bytes * size.saturating_sub(self.per_node) as f64 / size as f64;
        let inside = self.link.map_or(0.0, |link| bytes * (size - 1) as f64 / size as f64 / link);
        self.network.map_or(inside, |network| inside.max(leaving * self.per_node as f64 / network))
    }
}
