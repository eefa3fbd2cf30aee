//! The ways in which a host can serve a model: as one replica, or as a whole service for a rate.

use super::Wish;
use super::hosts::Host;
use super::way::Way;
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::catalog::{Model, Precision, Shape};
use crate::engines::demands::{self, Choice};
use crate::engines::{self, precision_on};
use crate::estimate::{Devices, Inference, Load, Parallel, Prefill, Serving, Traffic};
use crate::lang::syntax::quote;
use crate::plan::{Engine, Serve, Side, Transfer};

/// A layout that names its sizes must be faster than the engine's own by this much.
const WORTH_A_CHANGE: f64 = 1.03;
/// A replica may take this part of the memory less than the engine's budget, since the estimate may be off.
const SPARE_MEMORY: f64 = 0.01;

/// A replica that starts.
#[derive(Clone, Copy)]
struct Replica<'m> {
    shape: Shape,
    devices: Devices,
    inference: Inference<'m>,
    has_whole_experts: bool,
    /// The engine chooses these sizes by itself.
    is_usual: bool,
}

struct Search<'s, 'h> {
    host: &'h Host,
    engine: &'static Engine,
    model: &'s Model,
    wish: &'s Wish,
    load: Load,
}

pub fn ways<'h>(host: &'h Host, model: &Model, wish: &Wish) -> Vec<Way<'h>> {
    let engine = engines::ALL[0];
    let makes_fp8 = wish.precision == Some(Precision::Fp8);
    let setup = host.chip.engine(engine.name).filter(|setup| demands::is_served_by(model, makes_fp8, engine, setup));
    let Some(setup) = setup.filter(|_| wish.precision.is_none_or(|asked| model.unstable_in != Some(asked))) else {
        return Vec::new();
    };
    let whole = (wish.load.input + wish.load.output) as f64;
    let scale = wish.context.or(model.context).map_or(1.0, |context| (context as f64 / whole).min(1.0));
    let [input, output] = [wish.load.input, wish.load.output].map(|tokens| ((tokens as f64 * scale) as u64).max(1));
    let search = Search { host, engine, model, wish, load: Load { input, output, ..wish.load } };
    let replicas = search.replicas(Side::Whole);
    let mut ways: Vec<Way<'h>> = replicas
        .chunk_by(|one, next| one.shape == next.shape)
        .filter_map(|alike| search.best_of(alike, None))
        .collect();
    if setup.has_nixl
        && let Some(prefill) = search.cheapest_prefill()
    {
        let decoding = search.replicas(Side::Decode);
        ways.extend(
            decoding
                .chunk_by(|one, next| one.shape == next.shape)
                .filter_map(|alike| search.best_of(alike, Some(prefill))),
        );
    }
    ways.retain(|way| way.chips <= wish.most_chips.unwrap_or(u64::MAX).min(host.most_chips));
    ways
}

impl<'s, 'h> Search<'s, 'h> {
    /// Up to one node, or to twice the least that holds the model. A service grows by replicas.
    fn replicas(&self, side: Side) -> Vec<Replica<'s>> {
        let mut all: Vec<Replica<'s>> = Vec::new();
        for &shape in self.host.shapes.iter().filter(|shape| !side.is_half() || self.host.carries_caches(**shape)) {
            let most = all.first().map_or(256, |first| self.host.chip.node_size().max(2 * first.shape.chips()));
            if shape.chips() > most {
                break;
            }
            all.extend(self.layouts(shape, side));
        }
        all
    }

    fn layouts(&self, shape: Shape, side: Side) -> Vec<Replica<'s>> {
        let Self { host, engine, model, wish, .. } = *self;
        let devices = host.devices(shape);
        let setup = host.chip.engine(engine.name);
        let choice = Choice { engine, setup, model: Some(model), nodes: shape.nodes, per_node: devices.per_node };
        let transfer = side.is_half().then(|| Transfer { side: Spanned::nowhere(side), connector: Text::new("nixl") });
        let usual = Serve { transfer, ..Serve::default() };
        let size = |count: u64| Some(Spanned::nowhere(count));
        let mut all = vec![usual.clone()];
        let divisors = |number: u64| (1..=number).filter(move |size| number.is_multiple_of(*size));
        for tensor in divisors(devices.count).filter(|size| size.is_power_of_two()) {
            for pipeline in divisors(devices.count / tensor).filter(|&stages| stages <= shape.nodes.max(2)) {
                let data = devices.count / tensor / pipeline;
                let sized = Serve { tensor: size(tensor), pipeline: size(pipeline), data: size(data), ..usual.clone() };
                let with_whole_experts = Serve { expert_parallel: Some(Spanned::nowhere(true)), ..sized.clone() };
                all.extend(model.has_experts().then_some(with_whole_experts));
                all.extend((data == 1 || !model.has_experts()).then_some(sized));
            }
        }
        let precision = wish.precision.unwrap_or(precision_on(&host.chip, Some(model)));
        let replica = |(position, mut given): (usize, Serve)| {
            let parallel = choice.split(&mut given);
            let usual = Inference::new(model, precision, parallel, 0.9);
            let inference = Inference { context: wish.context.or(model.context), ..usual };
            let careful = Inference { memory_fraction: inference.memory_fraction - SPARE_MEMORY, ..inference };
            let has_whole_experts = given.has_whole_experts();
            (choice.starts(&given) && careful.is_likely_to_start(&devices)).then_some(Replica {
                shape,
                devices,
                inference,
                has_whole_experts,
                is_usual: position == 0,
            })
        };
        all.into_iter().enumerate().filter_map(replica).collect()
    }

    /// With a rate, the side that reads its prompts on the fewest chips, within the goal.
    fn cheapest_prefill(&self) -> Option<(Replica<'s>, Prefill)> {
        let rate = self.load.rate()?;
        let sized = self.replicas(Side::Prefill).into_iter().filter_map(|replica| {
            let one = Prefill::new(&replica.inference, &replica.devices, self.load.input, 1).ok()?;
            Some((replica, one.for_rate(rate, self.load.ttft)?))
        });
        sized.min_by_key(|(replica, prefill)| replica.shape.chips().saturating_mul(prefill.replicas))
    }

    /// Of some layouts on the same chips.
    fn best_of(&self, alike: &[Replica<'s>], prefill: Option<(Replica<'s>, Prefill)>) -> Option<Way<'h>> {
        let is_better = |next: &Way<'_>, best: &Way<'_>| match self.load.rate() {
            Some(_) => {
                next.chips < best.chips
                    || (next.chips == best.chips && next.slowness() * WORTH_A_CHANGE < best.slowness())
            }
            None => next.tokens_per_second > best.tokens_per_second.map(|speed| speed * WORTH_A_CHANGE),
        };
        let ways = alike.iter().filter_map(|replica| self.way(replica, prefill));
        ways.reduce(|best, next| if is_better(&next, &best) { next } else { best })
    }

    /// `None` if it misses a goal.
    fn way(&self, replica: &Replica<'s>, prefill: Option<(Replica<'s>, Prefill)>) -> Option<Way<'h>> {
        let Replica { shape, devices, inference, .. } = *replica;
        let Load { ttft, tpot, output, .. } = self.load;
        let mut serving = Serving::new(&inference, &devices, self.load).ok();
        if let Some(rate) = self.load.rate() {
            let serving = serving.as_mut()?;
            serving.prefill = prefill.map(|(_, prefill)| prefill);
            serving.replicas = serving.replicas_needed(rate).filter(|&count| count == 1 || !self.host.is_slurm)?;
        }
        let replicas = serving.map_or(1, |serving| serving.replicas);
        let speed = serving.map(|serving| serving.speed());
        let meets = |goal: Option<f64>, figure: Option<f64>| {
            goal.is_none_or(|goal| figure.is_some_and(|figure| figure <= goal))
        };
        if !meets(ttft, speed.map(|speed| speed.ttft)) || !meets(tpot, speed.map(|speed| speed.tpot)) {
            return None;
        }
        let of_prefill = prefill.map_or(0, |(replica, prefill)| replica.shape.chips().saturating_mul(prefill.replicas));
        let estimate = inference.least_peak(&devices).map(|peak| peak.total()).ok();
        Some(Way {
            host: self.host,
            shape,
            chips: shape.chips().saturating_mul(replicas).saturating_add(of_prefill),
            has_prefill: prefill.is_some(),
            lines: self.lines(replica, replicas, prefill),
            needed: estimate.or(inference.floor(&devices).map(|fit| fit.needed()))?,
            available: devices.usable_memory().ok()?,
            tokens_per_second: speed.map(|speed| speed.requests_per_second * output as f64 * replicas as f64),
            seconds: None,
            ttft: speed.map(|speed| speed.ttft),
            tpot: speed.map(|speed| speed.tpot),
        })
    }

    fn lines(&self, replica: &Replica<'_>, replicas: u64, prefill: Option<(Replica<'_>, Prefill)>) -> String {
        let Self { host, engine, model, wish, load } = self;
        let hardware = host.fields(replica.shape, replica.shape.nodes > 1 || prefill.is_some());
        let settings = [
            Some(format!("engine = {}, model = {}", quote(engine.name), quote(&wish.model_name))),
            wish.context.map(|tokens| format!("context = {tokens}")),
            wish.precision.map(|precision| format!("precision = \"{precision}\"")),
            (replicas > 1).then(|| format!("replicas = {replicas}")),
        ];
        let milliseconds =
            |name: &str, goal: Option<f64>| goal.map(|seconds| format!(", {name} = {}ms", (seconds * 1e3).round()));
        let traffic = match load.traffic {
            Traffic::Concurrency(clients) => format!("concurrency = {clients}"),
            Traffic::Rate(rate) => format!("rate = {rate}"),
        };
        let goals: String =
            [milliseconds("ttft", load.ttft), milliseconds("tpot", load.tpot)].into_iter().flatten().collect();
        let lines = [
            Some(hardware),
            Some(settings.into_iter().flatten().collect::<Vec<_>>().join(", ")),
            (!replica.is_usual).then(|| replica.sizes()),
            model
                .has_remote_code
                .then(|| "args = [\"--trust-remote-code\"] # it runs the Python of its repository".into()),
            prefill.map(|(own, prefill)| {
                let sizes = if own.is_usual && replica.is_usual { String::new() } else { format!(", {}", own.sizes()) };
                format!("prefill {{ {}, replicas = {}{sizes} }}", own.shape.as_field(), prefill.replicas)
            }),
            Some(format!("load {{ input = {}, output = {}, {traffic}{goals} }}", load.input, load.output)),
        ];
        lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}

impl Replica<'_> {
    fn sizes(&self) -> String {
        let Parallel { tensor, pipeline, data, .. } = self.inference.parallel;
        let sizes = format!("tensor_parallel = {tensor}, pipeline_parallel = {pipeline}, data_parallel = {data}");
        if self.inference.model.has_experts() {
            format!("{sizes}, expert_parallel = {}", self.has_whole_experts)
        } else {
            sizes
        }
    }
}
