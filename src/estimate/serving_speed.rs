//! The speed and the latency of an engine under some traffic. The more requests run at once, the more it does in a
//! second and the longer each waits, so every question here is a search for that number.

use super::factors::Factor;
use super::serving_pass::Pass;
use super::{Devices, Estimated, Inference, Parallel};

/// Requests come unevenly, so a replica is sized to be no busier than this.
const BUSIEST: f64 = 0.85;

#[derive(Clone, Copy, Debug)]
pub enum Traffic {
    /// The requests that one replica has at once.
    Concurrency(u64),
    /// Requests a second, for the whole service.
    Rate(f64),
}

#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub input: u64,
    pub output: u64,
    pub traffic: Traffic,
    /// The goals, in seconds.
    pub ttft: Option<f64>,
    pub tpot: Option<f64>,
}

impl Load {
    pub const USUAL: Self =
        Self { input: 1_000, output: 200, traffic: Traffic::Concurrency(64), ttft: None, tpot: None };

    pub fn rate(&self) -> Option<f64> {
        if let Traffic::Rate(rate) = self.traffic { Some(rate) } else { None }
    }
}

/// Of one replica. Times are means, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Speed {
    pub requests_per_second: f64,
    pub ttft: f64,
    pub tpot: f64,
    /// The requests that it has at once.
    population: f64,
}

/// Replicas that only read prompts.
#[derive(Clone, Copy, Debug)]
pub struct Prefill {
    /// Of one replica, at most.
    pub requests_per_second: f64,
    /// For one request, with the transfer of its cache.
    seconds: f64,
    pub replicas: u64,
}

impl Prefill {
    pub fn new(inference: &Inference<'_>, devices: &Devices, input: u64, replicas: u64) -> Estimated<Self> {
        let input = input as f64;
        let pass = Pass::new(inference, devices, input, input)?;
        let Parallel { tensor, pipeline, data, .. } = inference.parallel;
        let (_, most) = inference.batch(devices);
        let chunk = input.min(most);
        let holders = if inference.model.latent.is_some() { 1 } else { tensor };
        let cache = inference.cache_of(input, 0.0).ok_or("the model's cache")? * (holders * pipeline) as f64;
        let sending = cache / devices.rate_to_others();
        let computed = (data * pipeline) as f64 * most / input / pass.seconds(0.0, most);
        Ok(Self {
            requests_per_second: computed.min(sending.recip()),
            seconds: pass.seconds(0.0, chunk) * input / chunk + sending * data as f64,
            replicas,
        })
    }

    /// With the fewest replicas that read prompts at a rate, and leave a quarter of the goal to the side that decodes.
    pub fn for_rate(self, rate: f64, ttft: Option<f64>) -> Option<Self> {
        let waiting = ttft.map_or(f64::INFINITY, |goal| 0.75 * goal / self.seconds - 1.0);
        // The inverse of `Self::waiting`.
        let busiest = if waiting.is_finite() { (2.0 * waiting / (1.0 + 2.0 * waiting)).min(BUSIEST) } else { BUSIEST };
        let replicas = (rate / (self.requests_per_second * busiest)).ceil().max(1.0) as u64;
        (waiting > 0.0).then_some(Self { replicas, ..self })
    }

    /// How long a prompt waits behind others, as a multiple of its own time. They come at random and take equally long.
    fn waiting(&self, rate: f64) -> f64 {
        let busy = rate / (self.requests_per_second * self.replicas as f64);
        if busy < 1.0 { busy / (2.0 * (1.0 - busy)) } else { f64::INFINITY }
    }
}

/// One of some replicas that are alike.
#[derive(Clone, Copy)]
pub struct Serving {
    pass: Pass,
    load: Load,
    parallel: Parallel,
    /// The most sequences that one copy runs, and the most tokens in a pass.
    room: f64,
    batch_tokens: f64,
    of_request: f64,
    bunching: f64,
    pub replicas: u64,
    pub prefill: Option<Prefill>,
}

impl Serving {
    pub fn new(inference: &Inference<'_>, devices: &Devices, load: Load) -> Estimated<Self> {
        if inference.model.is_encoder {
            return Err("a model that generates tokens");
        }
        let input = load.input as f64;
        let context = input + load.output as f64 / 2.0;
        let pass = Pass::new(inference, devices, input, context)?;
        let (sequences, batch_tokens) = inference.batch(devices);
        let each = inference.cache_of(context, 0.0).ok_or("the model's cache")?;
        Ok(Self {
            pass,
            load,
            parallel: inference.parallel,
            room: (inference.peak(devices)?.kv_cache / each).floor().max(1.0).min(sequences),
            batch_tokens,
            of_request: devices.factor(Factor::Request) * devices.maturity.fixed_costs,
            bunching: devices.factor(Factor::Bunching),
            replicas: 1,
            prefill: None,
        })
    }

    /// With this many requests running on the whole replica, on average.
    fn at(&self, running: f64) -> Speed {
        let input = self.load.input as f64;
        let output = self.load.output as f64;
        // A pipeline deals its requests out among its stages.
        let batch = (running / (self.parallel.data * self.parallel.pipeline) as f64).max(1.0);
        let step = self.pass.seconds(batch, 0.0);
        if let Some(prefill) = self.prefill {
            let rate = running / (output * step);
            let waiting = prefill.waiting(rate * self.replicas as f64);
            let ttft = self.of_request + prefill.seconds * (1.0 + waiting) + step;
            return Speed { requests_per_second: rate, ttft, tpot: step, population: running + rate * ttft };
        }
        // Prompts ride along with the passes that decode, several at once if they come that fast.
        let chunk = (input * (batch / output).max(1.0)).min(self.batch_tokens);
        let of_prompt = (self.pass.seconds(batch, chunk) - step) * input / chunk;
        let tpot = step + (batch - 1.0) * of_prompt / output;
        let passes = (input / chunk).max(1.0);
        let ttft = self.of_request + step * passes + of_prompt * (1.0 + self.bunching * (batch - 1.0));
        Speed { requests_per_second: running / (ttft + (output - 1.0) * tpot), ttft, tpot, population: running }
    }

    /// The state with the most requests that passes a test, which fewer requests pass too.
    fn busiest(&self, is_met: impl Fn(&Speed) -> bool) -> Speed {
        const FEWEST: f64 = 1e-6;
        let most = self.room * self.parallel.data as f64;
        let full = self.at(most);
        if is_met(&full) {
            return full;
        }
        let (mut low, mut high) = (FEWEST, most);
        while high > low * 1.0001 {
            let middle = (low * high).sqrt();
            *(if is_met(&self.at(middle)) { &mut low } else { &mut high }) = middle;
        }
        self.at(low)
    }

    /// For a request that has the replica to itself.
    pub fn unloaded(&self) -> Speed {
        self.busiest(|_| false)
    }

    /// The most requests a second that it can answer, however long they wait.
    pub fn capacity(&self) -> f64 {
        self.busiest(|speed| speed.ttft.is_finite()).requests_per_second
    }

    /// Under its load. Above its capacity requests queue without end, and `ttft` is infinite.
    pub fn speed(&self) -> Speed {
        match self.load.traffic {
            Traffic::Concurrency(clients) => {
                let clients = clients as f64;
                let speed = self.busiest(|speed| speed.population <= clients);
                let queued = (clients - speed.population).max(0.0);
                let is_full = queued > clients / 100.0;
                Speed { ttft: speed.ttft + if is_full { queued / speed.requests_per_second } else { 0.0 }, ..speed }
            }
            Traffic::Rate(rate) => {
                let each = rate / self.replicas.max(1) as f64;
                let speed = self.busiest(|speed| speed.requests_per_second <= each && speed.ttft.is_finite());
                if each > self.capacity() {
                    return Speed { ttft: f64::INFINITY, ..speed };
                }
                Speed { requests_per_second: each, ..speed }
            }
        }
    }

    /// With so many replicas of `prefill` that no prompt waits.
    pub fn with_ample_prefill(self) -> Self {
        Self { prefill: self.prefill.map(|own| Prefill { replicas: u64::MAX, ..own }), ..self }
    }

    /// The fewest replicas that answer a rate within the goals. `None` if no number does.
    pub fn replicas_needed(self, rate: f64) -> Option<u64> {
        let alone = self.with_ample_prefill();
        let Load { ttft, tpot, .. } = alone.load;
        let is_met =
            |speed: &Speed| ttft.is_none_or(|goal| speed.ttft <= goal) && tpot.is_none_or(|goal| speed.tpot <= goal);
        let each = Some(alone.busiest(is_met)).filter(is_met)?.requests_per_second.min(alone.capacity() * BUSIEST);
        Some((rate / each).ceil().max(1.0) as u64)
    }
}
