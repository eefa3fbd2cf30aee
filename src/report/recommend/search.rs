//! Tries the ways in which one chip could run a model, and keeps the best.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Priority, Purpose, Wish};
use crate::base::choice::Named;
use crate::catalog::{Chip, Machine, Model, Precision, Shape};
use crate::engines;
use crate::estimate::{Devices, Inference, Load, Method, Reach, Recompute, Trainer, Training, nearest_precision};
use crate::lang::syntax::quote;
use crate::plan::{Price, Serve};

/// With nothing to bound it, the fastest plan would be the largest. So only a deadline or the model's size takes more
/// chips.
const USUAL_MOST_CHIPS: u64 = 64;
/// A plan must leave this part of the memory free, since the estimate may be that far off.
const SPARE_MEMORY: f64 = 0.08;

/// One way to do the work.
pub struct Way {
    pub machine: Option<Arc<Machine>>,
    pub shape: Shape,
    /// The lines that say what runs on it.
    pub lines: String,
    pub needed: f64,
    pub available: f64,
    pub tokens_per_second: Option<f64>,
    pub cost_per_hour: Option<f64>,
}

impl Way {
    pub fn seconds(&self, tokens: f64) -> Option<f64> {
        Some(tokens / self.tokens_per_second?)
    }

    pub fn cost(&self, tokens: f64) -> Option<f64> {
        Some(self.seconds(tokens)? / 3_600.0 * self.cost_per_hour?)
    }

    /// Less is better. What is not known comes last.
    pub fn demerit(&self, priority: Priority) -> [f64; 2] {
        let [time, cost] = [self.seconds(1.0), self.cost(1.0)].map(|figure| figure.unwrap_or(f64::INFINITY));
        if priority == Priority::Performance {
            [time, cost]
        } else {
            [cost, if cost.is_finite() { time } else { time * self.shape.chips() as f64 }]
        }
    }
}

pub enum Verdict {
    Best(Way),
    TooSmall,
    TooSlow,
}

pub fn best(chip: &Chip, model: &Arc<Model>, wish: &Wish) -> Verdict {
    let mut best = None::<Way>;
    let mut fits = false;
    let machines = chip.machines.iter().filter(|machine| {
        chip.torus.is_none()
            && machine.is_candidate_on(wish.platform)
            && wish.platform.is_none_or(|platform| !platform.is_own_site)
    });
    let mut hosts: Vec<Option<&Arc<Machine>>> = machines.map(Some).collect();
    if hosts.is_empty() {
        hosts.push(None);
    }
    for machine in hosts {
        for shape in shapes(chip, machine) {
            let Some(way) = on_shape(chip, machine, shape, model, wish) else { continue };
            fits = true;
            let is_in_time =
                wish.within.is_none_or(|limit| way.seconds(wish.tokens).is_some_and(|seconds| seconds <= limit));
            // More nodes cost more for each token, and a service grows by replicas.
            let is_enough = match (wish.purpose, wish.priority) {
                _ if way.tokens_per_second.is_none() => true,
                (Purpose::Inference, _) => shape.chips() >= chip.node_size(),
                (Purpose::Training, _) => is_in_time && shape.chips() >= USUAL_MOST_CHIPS,
            };
            if is_in_time && best.as_ref().is_none_or(|best| way.demerit(wish.priority) < best.demerit(wish.priority)) {
                best = Some(way);
            }
            if is_enough {
                break;
            }
        }
    }
    best.map_or(if fits { Verdict::TooSlow } else { Verdict::TooSmall }, Verdict::Best)
}

/// Whole machines, or the chip's own shapes. The larger ones are each at least a third more than the one before.
fn shapes(chip: &Chip, machine: Option<&Arc<Machine>>) -> Vec<Shape> {
    const NODES: [u64; 16] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1_024];
    match machine {
        // Machines with a part of a node's chips are not meant to be joined.
        Some(machine) if machine.chips < chip.node_size() => vec![Shape::plain(1, machine.chips)],
        Some(machine) => NODES.map(|nodes| Shape::plain(nodes, machine.chips)).into(),
        None => chip
            .ladder()
            .into_iter()
            .filter(|shape| NODES.contains(&shape.nodes) && (shape.nodes > 1 || shape.chips().is_power_of_two()))
            .collect(),
    }
}

fn on_shape(chip: &Chip, machine: Option<&Arc<Machine>>, shape: Shape, model: &Arc<Model>, wish: &Wish) -> Option<Way> {
    let needs_fabric = machine.is_none() && shape.nodes > 1 && chip.is_sold_with_fabric;
    let reach = match machine {
        Some(machine) if machine.fabric.is_some() => Reach::Fabric(machine.gbps),
        Some(_) if !chip.has_own_network => Reach::Tcp,
        _ if needs_fabric => Reach::Fabric(None),
        _ => Reach::of_chips_alone(chip),
    };
    let devices = Devices::new(chip, shape, None, machine.and_then(|machine| machine.link), reach);
    let precision = wish.precision.unwrap_or(nearest_precision(chip, Precision::Bf16));
    let (lines, needed, tokens_per_second) = match wish.purpose {
        Purpose::Training => train(chip, &devices, Training::new(model.clone(), precision), wish)?,
        Purpose::Inference => serve(chip, &devices, model, precision, wish)?,
    };
    let price = Price::of_one(chip, machine.map(Arc::as_ref), false).filter(|price| !price.is_unconfirmed);
    Some(Way {
        machine: machine.cloned(),
        shape,
        lines: if needs_fabric { format!("network = \"rdma\"\n{lines}") } else { lines },
        needed,
        available: devices.usable_memory().ok()?,
        tokens_per_second,
        cost_per_hour: price.map(|price| price.per_hour * shape.chips() as f64),
    })
}

/// The lines of the fastest settings that fit, the bytes that they need, and their speed.
fn train(chip: &Chip, devices: &Devices, mut setup: Training, wish: &Wish) -> Option<(String, f64, Option<f64>)> {
    let memory = devices.usable_memory().ok()? * (1.0 - SPARE_MEMORY);
    let trainer = if chip.torus.is_some() { Trainer::MaxText } else { Trainer::DeepSpeed };
    (setup.method, setup.sequence, setup.trainer) = (wish.method, Some(wish.sequence), trainer);
    let mut best: Option<(Training, f64, Option<f64>)> = None;
    // Each list starts with the simplest, which a later one must beat by a hundredth.
    for tensor in [1, devices.per_node]
        .into_iter()
        .filter(|&size| size == 1 || setup.model.heads.is_some_and(|heads| heads.is_multiple_of(size)))
        .collect::<BTreeSet<_>>()
    {
        for zero in [0, 1, 3].into_iter().filter(|&zero| zero == 0 || devices.count > 1) {
            for &recompute in Recompute::ALL {
                for micro_batch in [1, 2, 4, 8] {
                    (setup.split.tensor, setup.zero, setup.recompute, setup.micro_batch) =
                        (tensor, zero, recompute, micro_batch);
                    let floor = || Some(setup.floor(devices)?.needed());
                    let Some(needed) = setup
                        .peak(devices)
                        .ok()
                        .map(|peak| peak.total())
                        .or_else(floor)
                        .filter(|&needed| needed <= memory)
                    else {
                        break;
                    };
                    let speed = setup.tokens_per_second(devices).ok();
                    if best.as_ref().is_none_or(|(.., best)| speed > best.map(|best| best * 1.01)) {
                        best = Some((setup.clone(), needed, speed));
                    }
                }
            }
        }
    }
    let (setup, needed, speed) = best?;
    let fields = [
        Some(format!("model = {}", quote(&wish.model_name))),
        (setup.trainer != Trainer::DeepSpeed).then(|| format!("trainer = \"{}\"", setup.trainer)),
        (setup.method != Method::Full).then(|| format!("method = \"{}\"", setup.method)),
        wish.precision.map(|precision| format!("precision = \"{precision}\"")),
        (setup.zero > 0).then(|| format!("zero = {}", setup.zero)),
        (setup.split.tensor > 1).then(|| format!("tensor_parallel = {}", setup.split.tensor)),
        (setup.recompute != Recompute::None).then(|| format!("recompute = \"{}\"", setup.recompute)),
        Some(format!("micro_batch = {}, sequence = {}, tokens = {:e}", setup.micro_batch, wish.sequence, wish.tokens)),
    ];
    Some((format!("training {{ {} }}", fields.into_iter().flatten().collect::<Vec<_>>().join(", ")), needed, speed))
}

fn serve(
    chip: &Chip,
    devices: &Devices,
    model: &Model,
    precision: Precision,
    wish: &Wish,
) -> Option<(String, f64, Option<f64>)> {
    let engine = engines::ALL[0];
    let parallel = (engine.split)(&Serve::default(), devices.count / devices.per_node, devices.per_node);
    let has_stages = parallel.pipeline == 1 || !chip.engine(engine.name)?.lacks_pipeline;
    let can_split = has_stages
        && model.splits_over(parallel.tensor)
        && model.layers.is_none_or(|layers| parallel.pipeline <= layers);
    let mut inference = Inference::new(model, precision, parallel, 0.9);
    inference.context = wish.context.or(inference.context);
    if !can_split || !inference.is_likely_to_start(devices) {
        return None;
    }
    let scale = inference
        .context
        .map_or(1.0, |context| (context as f64 / (Load::USUAL.input + Load::USUAL.output) as f64).min(1.0));
    let [input, output] = [Load::USUAL.input, Load::USUAL.output].map(|tokens| ((tokens as f64 * scale) as u64).max(1));
    let fields = [
        Some(format!("engine = {}, model = {}", quote(engine.name), quote(&wish.model_name))),
        wish.context.map(|tokens| format!("context = {tokens}")),
        wish.precision.map(|precision| format!("precision = \"{precision}\"")),
    ];
    let load = format!("load {{ input = {input}, output = {output}, concurrency = {} }}", wish.concurrency);
    let needed = inference
        .least_peak(devices)
        .map(|peak| peak.total())
        .ok()
        .or(inference.floor(devices).map(|fit| fit.needed()))?;
    let speed = inference.tokens_per_second(devices, Load { input, output, concurrency: wish.concurrency }).ok();
    Some((format!("{}\n{load}", fields.into_iter().flatten().collect::<Vec<_>>().join(", ")), needed, speed))
}
