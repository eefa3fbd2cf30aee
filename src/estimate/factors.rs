//! What real programs make of a chip's peaks, as stdlib/speeds.txt has it.

use std::sync::LazyLock;

use crate::base::choice::{Named, choices};
use crate::base::text::Text;

pub const TEXT: &str = include_str!("../../stdlib/speeds.txt");
pub static FITTED: LazyLock<Factors> = LazyLock::new(|| Factors::read(Column::Fitted));
/// No run can beat an estimate that is made with these.
pub static IDEAL: LazyLock<Factors> = LazyLock::new(|| Factors::read(Column::Ideal));

pub const OTHER_VENDOR: &str = "other";

choices! {
    /// Each is a part of a peak, unless it is a time or a count.
    pub enum Factor {
        // The parts of a link's rate that large collectives, a layer's sums and the experts' exchange reach.
        Link = "link",
        LinkInSums = "link-in-sums",
        LinkInExchange = "link-in-exchange",
        // A narrower type is faster by the ratio of the two peaks, to this power.
        Narrow = "narrow",
        TrainingMatrices = "training.matrices",
        // The bytes that a matrix product fetches from memory for each FLOP, which starve a chip of little bandwidth.
        TileBytes = "training.tile-bytes",
        TrainingAttention = "training.attention",
        // Against large matrices.
        TrainingExperts = "training.experts",
        // How often a layer's activations cross the memory bus, and how often more without kernels that are
        // written by hand, and without compiling.
        TunedPasses = "training.passes",
        CompiledPasses = "training.untuned-passes",
        EagerPasses = "training.uncompiled-passes",
        // The seconds in which the host launches the kernels of a layer.
        TrainingLayer = "training.layer",
        // The further seconds where nothing is compiled, so that Python launches each small kernel.
        EagerLayer = "training.uncompiled-layer",
        // The parts of Megatron's sums, and of the experts' exchange, that no arithmetic hides.
        ExposedSums = "training.exposed-sums",
        ExposedExchange = "training.exposed-exchange",
        ServingMatrices = "serving.matrices",
        ServingAttention = "serving.attention",
        ServingExperts = "serving.experts",
        // The parts of the bandwidth with which weights and the cache are read.
        Weights = "serving.weights",
        Cache = "serving.cache",
        // Against plain weights, for those of four bits that the chip cannot multiply as they are.
        Unpacked = "serving.unpacked",
        // How often a layer moves a token's hidden state through memory.
        ServingPasses = "serving.passes",
        // The seconds of a layer's small kernels, what experts add to them, and those of launching it without a graph.
        ServingLayer = "serving.layer",
        ExpertLayer = "serving.expert-layer",
        PrefillLayer = "serving.prefill-layer",
        // The seconds of one sum over the devices of a node, however small.
        Sum = "serving.sum",
        // The host's seconds for each sequence in a step, and for each request.
        Sequence = "serving.sequence",
        Request = "serving.request",
        // The part of the other requests whose prefill a new one waits for.
        Bunching = "serving.bunching",
    }
}

choices! {
    pub enum Quantity { Training = "training", Serving = "serving", Tpot = "tpot", Ttft = "ttft" }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Fitted,
    #[cfg(test)]
    Assumed,
    Ideal,
}

/// A vendor's software against NVIDIA's.
#[derive(Clone, Copy, Debug)]
pub struct Maturity {
    pub training: f64,
    pub serving: f64,
    pub fixed_costs: f64,
}

#[derive(Clone, Debug)]
pub struct Factors {
    pub shared: [f64; Factor::ALL.len()],
    pub vendors: Vec<(Text, Maturity)>,
}

/// The further words of each line that starts with this one.
fn lines(first: &str) -> impl Iterator<Item = Vec<&'static str>> {
    let words = TEXT.lines().map(str::split_whitespace);
    words.filter_map(move |mut words| (words.next()? == first).then(|| words.collect()))
}

fn number(word: &str) -> f64 {
    word.parse().expect("speeds.txt has numbers here")
}

impl Factors {
    pub fn read(column: Column) -> Self {
        let position = match column {
            Column::Fitted => 0,
            #[cfg(test)]
            Column::Assumed => 1,
            Column::Ideal => 2,
        };
        let shared = std::array::from_fn(|index| {
            number(lines(Factor::ALL[index].name()).next().expect("speeds.txt has every factor")[position])
        });
        let vendor = |words: Vec<&str>| {
            let figure = |index: usize| if column == Column::Ideal { 1.0 } else { number(words[index]) };
            (words[0].into(), Maturity { training: figure(1), serving: figure(2), fixed_costs: figure(3) })
        };
        Self { shared, vendors: lines("vendor").map(vendor).collect() }
    }

    pub fn maturity(&self, vendor: &str) -> Maturity {
        let of = |name: &str| self.vendors.iter().find(|(known, _)| known == name);
        of(vendor).or(of(OTHER_VENDOR)).expect("speeds.txt has a line for other vendors").1
    }
}

impl Quantity {
    /// The figures between which four runs in five fall, around an estimate.
    pub fn range(self, estimate: f64) -> [f64; 2] {
        static RANGES: LazyLock<Vec<f64>> = LazyLock::new(|| {
            let of = |quantity: &Quantity| lines("range").find(|words| words[0] == quantity.name());
            Quantity::ALL.iter().filter_map(of).map(|words| number(words[1])).collect()
        });
        [estimate / RANGES[self as usize], estimate * RANGES[self as usize]]
    }

    pub fn was_measured_on(self, chip: &str) -> bool {
        lines("measured").any(|words| words[0] == self.name() && words.contains(&chip))
    }
}
