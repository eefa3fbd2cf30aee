//! The ways in which a host can train a model: for each size, the fastest layout.

use std::sync::Arc;

use super::Wish;
use super::hosts::Host;
use super::way::Way;
use crate::catalog::{Model, Precision, Shape};
use crate::estimate::layouts::{self, Layout, Limits};
use crate::estimate::{Devices, Method, Split, Trainer, Training, nearest_precision};
use crate::lang::syntax::quote;

/// With nothing to bound it, the fastest plan would be the largest. So only a deadline or the model's size takes more.
const USUAL_MOST_CHIPS: u64 = 64;
/// A plan must leave this part of the memory free, since the estimate may be that far off.
const SPARE_MEMORY: f64 = 0.08;
/// Assumed for getting the nodes, pulling the image and loading the weights, and what each node adds to that.
const SECONDS_TO_START: f64 = 600.0;
const SECONDS_OF_A_NODE: f64 = 2.0;
/// A run needs at least so many updates, and the largest published batches of dense models have so many tokens.
const FEWEST_UPDATES: f64 = 200.0;
const MOST_BATCH_TOKENS: f64 = 16_777_216.0;
/// A trainer that takes more work to use must be faster by this much.
const WORTH_ANOTHER_TRAINER: f64 = 1.04;

pub fn ways<'h>(host: &'h Host, model: &Arc<Model>, wish: &Wish) -> Vec<Way<'h>> {
    let precision = wish.precision.unwrap_or(nearest_precision(&host.chip, Precision::Bf16));
    let plain =
        Training { method: wish.method, sequence: Some(wish.sequence), ..Training::new(model.clone(), precision) };
    let mut ways: Vec<Way<'h>> = Vec::new();
    for &shape in host.shapes.iter().filter(|shape| wish.most_chips.is_none_or(|most| shape.chips() <= most)) {
        if let Some((first, last)) = ways.first().zip(ways.last()) {
            let is_late = wish.within.is_some_and(|limit| last.slowness() > limit);
            let is_large = wish.most_chips.is_none() && shape.chips() > USUAL_MOST_CHIPS.max(2 * first.chips);
            if last.tokens_per_second.is_none() || (is_large && !is_late) {
                break;
            }
        }
        ways.extend(on_shape(host, shape, &plain, wish));
    }
    ways
}

fn on_shape<'h>(host: &'h Host, shape: Shape, plain: &Training, wish: &Wish) -> Option<Way<'h>> {
    let devices = host.devices(shape);
    let Layout { setup, bytes, tokens_per_second } = fastest(host, &devices, plain, wish)?;
    let speed = Some(tokens_per_second).filter(|&speed| speed > 0.0);
    let fields = [
        Some(format!("model = {}", quote(&wish.model_name))),
        (setup.trainer != Trainer::DeepSpeed).then(|| format!("trainer = \"{}\"", setup.trainer)),
        (setup.method != Method::Full).then(|| format!("method = \"{}\"", setup.method)),
        wish.precision.map(|precision| format!("precision = \"{precision}\"")),
        Some(format!("sequence = {}, tokens = {:e}", wish.sequence, wish.tokens)),
    ];
    let what = fields.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let mut how = layouts::changes(plain, &setup);
    how.extend(setup.is_compiled.then(|| "compile = true".into()));
    let block = if how.is_empty() {
        format!("training {{ {what} }}")
    } else {
        format!("training {{\n  {what}\n  {}\n}}", how.join(", "))
    };
    Some(Way {
        host,
        shape,
        chips: shape.chips(),
        has_prefill: false,
        lines: format!("{}\n{block}", host.fields(shape, shape.nodes > 1)),
        needed: bytes,
        available: devices.usable_memory().ok()?,
        tokens_per_second: speed,
        seconds: speed.map(|speed| wish.tokens / speed + SECONDS_TO_START + SECONDS_OF_A_NODE * shape.nodes as f64),
        ttft: None,
        tpot: None,
    })
}

fn fastest(host: &Host, devices: &Devices, plain: &Training, wish: &Wish) -> Option<Layout> {
    let limits = Limits {
        memory: devices.usable_memory().ok()? * (1.0 - SPARE_MEMORY),
        batch_tokens: (wish.tokens / FEWEST_UPDATES).min(MOST_BATCH_TOKENS),
    };
    let trainers: &[Trainer] = match &wish.trainer {
        Some(asked) => std::slice::from_ref(asked),
        None if host.chip.torus.is_some() => &[Trainer::MaxText],
        None if wish.method == Method::Qlora => &[Trainer::DeepSpeed],
        None => &[Trainer::DeepSpeed, Trainer::Megatron],
    };
    let all = layouts::splits(plain, devices);
    let mut best: Option<Layout> = None;
    for &trainer in trainers {
        // The file that accelc writes for DeepSpeed can ask only for tensor parallelism.
        let is_its = |split: &Split| {
            wish.trainer.is_some()
                || trainer != Trainer::DeepSpeed
                || (split.size() == split.tensor && split.expert == 1)
        };
        let splits: Vec<Split> = all.iter().copied().filter(is_its).collect();
        let setup = Training { trainer, ..plain.clone() };
        let setup = Training { is_compiled: !setup.is_fused(), ..setup };
        let Some(layout) = layouts::fastest(&setup, &splits, devices, limits) else { continue };
        if best.as_ref().is_none_or(|best| layout.tokens_per_second > best.tokens_per_second * WORTH_ANOTHER_TRAINER) {
            best = Some(layout);
        }
    }
    best
}
