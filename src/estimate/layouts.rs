//! The search for the fastest settings with which a training run fits some devices.

use super::{Devices, Loss, Recompute, Split, Training};
use crate::base::choice::Named;

/// A later layout is less plain, and must be faster by this much.
const WORTH_A_CHANGE: f64 = 1.02;
const MICRO_BATCHES: [u64; 5] = [16, 8, 4, 2, 1];

/// What a search may use.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The bytes of each device.
    pub memory: f64,
    /// The tokens between two updates, unless the smallest batch has more.
    pub batch_tokens: f64,
}

#[derive(Clone)]
pub struct Layout {
    pub setup: Training,
    pub bytes: f64,
    /// It is 0 where a figure of the chip or the model is not known.
    pub tokens_per_second: f64,
}

/// Every way to split a model among some devices that is worth trying, the plainest first.
pub fn splits(setup: &Training, devices: &Devices) -> Vec<Split> {
    /// Below this a device's part of a sequence is too short to keep it busy.
    const FEWEST_TOKENS: u64 = 2_048;
    const MOST_STAGES: u64 = 32;
    let model = &setup.model;
    let count = devices.count;
    let powers = |most: u64| (0..12).map(|power| 1 << power).take_while(move |&size| size <= most);
    let mut all = Vec::new();
    for context in powers((setup.sequence.unwrap_or(0) / FEWEST_TOKENS).max(1)) {
        for pipeline in (1..=model.layers.unwrap_or(1).min(MOST_STAGES)).filter(|size| count.is_multiple_of(*size)) {
            for tensor in powers(devices.linked.min(16)).filter(|size| model.heads.unwrap_or(1).is_multiple_of(*size)) {
                if !count.is_multiple_of(context * pipeline * tensor) {
                    continue;
                }
                let divides = |size: &u64| {
                    model.experts.unwrap_or(0).max(1).is_multiple_of(*size) && (count / pipeline).is_multiple_of(*size)
                };
                all.extend(powers(count / pipeline).filter(divides).map(|expert| Split {
                    tensor,
                    pipeline,
                    context,
                    expert,
                }));
            }
        }
    }
    all
}

/// The fastest that fits, of those with the model, the method, the precision and the trainer of `setup`.
pub fn fastest(setup: &Training, splits: &[Split], devices: &Devices, limits: Limits) -> Option<Layout> {
    let mut search = Search { setup: setup.clone(), devices, limits, best: None };
    for &split in splits {
        for zero in [0, 1, 3] {
            let has_copies = devices.count > split.tensor * split.pipeline;
            if zero == 0 || has_copies {
                (search.setup.split, search.setup.zero) = (split, zero);
                search.try_batches();
            }
        }
    }
    let mut best = search.best.take()?;
    // Accumulation that gains next to nothing only makes the updates rarer, and a chunked loss needs a library.
    let simpler: [fn(&Training) -> Option<Training>; 2] = [
        |setup| (setup.loss != Loss::Eager).then(|| Training { loss: Loss::Eager, ..setup.clone() }),
        |setup| (setup.accumulation > 1).then(|| Training { accumulation: setup.accumulation / 2, ..setup.clone() }),
    ];
    let least = best.tokens_per_second / WORTH_A_CHANGE;
    for simplify in simpler {
        while let Some(setup) = simplify(&best.setup) {
            search.setup = setup;
            let speed = search.setup.tokens_per_second(devices).unwrap_or(0.0);
            let Some(bytes) = search.bytes().filter(|_| speed >= least) else { break };
            best = Layout { setup: search.setup.clone(), bytes, tokens_per_second: speed };
        }
    }
    Some(best)
}

/// The fields that a search may set, as a `training` block has them, where they differ from those of `before`.
pub fn changes(before: &Training, after: &Training) -> Vec<String> {
    let fields = |setup: &Training| {
        let Split { tensor, pipeline, context, expert } = setup.split;
        [
            format!("zero = {}", setup.zero),
            format!("tensor_parallel = {tensor}"),
            format!("pipeline_parallel = {pipeline}"),
            format!("context_parallel = {context}"),
            format!("expert_parallel = {expert}"),
            format!("recompute = \"{}\"", setup.recompute),
            format!("loss = \"{}\"", setup.loss),
            format!("micro_batch = {}", setup.micro_batch),
            format!("accumulation = {}", setup.accumulation),
        ]
    };
    fields(before).into_iter().zip(fields(after)).filter(|(old, new)| old != new).map(|(_, new)| new).collect()
}

struct Search<'s> {
    setup: Training,
    devices: &'s Devices,
    limits: Limits,
    best: Option<Layout>,
}

impl Search<'_> {
    /// Tries what is left once the split and the sharding are set.
    fn try_batches(&mut self) {
        self.set(Recompute::Full, 1, Loss::Chunked);
        if self.bytes().is_none() {
            return;
        }
        for &recompute in Recompute::ALL {
            for micro_batch in MICRO_BATCHES {
                if !self.set(recompute, micro_batch, Loss::Chunked) {
                    continue;
                }
                let speed = self.setup.tokens_per_second(self.devices).unwrap_or(0.0);
                let is_faster = self.best.as_ref().is_none_or(|best| speed > best.tokens_per_second * WORTH_A_CHANGE);
                // A smaller batch is faster only in a pipeline, which it fills better.
                if !is_faster && self.setup.split.pipeline == 1 {
                    break;
                }
                if is_faster && let Some(bytes) = self.bytes() {
                    self.best = Some(Layout { setup: self.setup.clone(), bytes, tokens_per_second: speed });
                }
            }
        }
    }

    /// Accumulates as much as is allowed, and says whether the batch is allowed at all.
    fn set(&mut self, recompute: Recompute, micro_batch: u64, loss: Loss) -> bool {
        let setup = &mut self.setup;
        let tokens = micro_batch * setup.split.copies(self.devices.count) * setup.sequence.unwrap_or(1);
        let steps = (self.limits.batch_tokens / tokens as f64) as u64;
        (setup.recompute, setup.micro_batch, setup.loss) = (recompute, micro_batch, loss);
        setup.accumulation = 1 << steps.max(1).ilog2();
        steps > 0 || micro_batch == 1
    }

    /// What each device needs, if it has that much.
    fn bytes(&self) -> Option<f64> {
        let estimate = self.setup.peak(self.devices).map(|peak| peak.total()).ok();
        estimate.or_else(|| Some(self.setup.floor(self.devices)?.needed())).filter(|&bytes| bytes <= self.limits.memory)
    }
}
