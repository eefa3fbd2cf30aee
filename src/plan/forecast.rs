//! What a group's model is estimated to take: memory, speed, time and money.

use super::{Connection, Group, Hardware, Served, Side, Trained, Workload};
use crate::catalog::{Chip, Model, Shape};
use crate::estimate::factors::{self, Factors};
use crate::estimate::{Devices, Estimated, Fit, Load, Offloaded, Peak, Prefill, Quantity, Reach, Serving, Training};
use crate::kube::Pod;

pub struct Forecast {
    pub parameters: Option<u64>,
    pub peak: Estimated<Peak>,
    /// What a program can have of one device.
    pub memory: Estimated<f64>,
    /// For a service, those that one replica writes or, in `prefill`, can read.
    pub tokens_per_second: Estimated<f64>,
    /// Four runs in five fall between these.
    pub range: Option<[f64; 2]>,
    /// In seconds.
    pub ttft: Option<f64>,
    pub tpot: Option<f64>,
    pub replicas_needed: Option<u64>,
    pub seconds: Estimated<f64>,
    pub cost: Estimated<f64>,
    pub cost_per_million_tokens: Estimated<f64>,
    /// Where the formulas are known to miss, or rest on an assumption.
    pub caveats: Vec<&'static str>,
}

/// From this length, published runs were much slower than the formulas say.
const LONG_SEQUENCE: u64 = 32_768;
const MANY_NODES: u64 = 64;
/// A chip whose link is no faster is a PCIe card, whose nodes seldom have a fabric.
const FASTEST_PCIE: f64 = 64.0;

impl Reach {
    /// That of pods which are given nothing but their chips.
    pub fn of_chips_alone(chip: &Chip) -> Self {
        if chip.has_own_network || chip.torus.is_some() { Self::Fabric(None) } else { Self::Tcp }
    }

    /// A Slurm job has whatever network its nodes have. A chip that is sold for large jobs is taken to have a fabric.
    pub fn on_slurm(chip: &Chip) -> Self {
        if chip.link.is_some_and(|link| link <= FASTEST_PCIE) { Self::Tcp } else { Self::Fabric(None) }
    }
}

/// A model on some hardware.
#[derive(Clone)]
pub struct Work<'w> {
    hardware: &'w Hardware,
    reach: Reach,
    trained: Option<&'w Trained>,
    served: Option<&'w Served>,
    replicas: u64,
    /// What reads the prompts for it.
    prefill: Option<Box<Work<'w>>>,
    factors: &'w Factors,
}

impl Workload {
    pub fn work<'w>(&'w self, group: &'w Group) -> Work<'w> {
        let of = |group: &'w Group| {
            let (trained, served) = (group.trained.as_deref(), group.served.as_deref());
            Work::new(&group.hardware, &group.pod, group.owner.is_none(), trained, served).times(group.replicas())
        };
        of(group).with_prefill(self.groups.iter().find(|other| other.side == Side::Prefill).map(of))
    }
}

impl<'w> Work<'w> {
    pub fn new(
        hardware: &'w Hardware,
        pod: &Pod,
        is_on_slurm: bool,
        trained: Option<&'w Trained>,
        served: Option<&'w Served>,
    ) -> Self {
        let of_machine = hardware.machine.as_ref().and_then(|machine| machine.gbps);
        let reach = match &hardware.connection {
            Connection::Fabric(fabric) => Reach::Fabric(fabric.gbps.or(of_machine)),
            Connection::Tcp => Reach::Tcp,
            _ if is_on_slurm && of_machine.is_none() => Reach::on_slurm(&hardware.chip),
            _ if is_on_slurm || pod.has_fast_network() => Reach::Fabric(of_machine),
            _ => Reach::of_chips_alone(&hardware.chip),
        };
        Self { hardware, reach, trained, served, replicas: 1, prefill: None, factors: &factors::FITTED }
    }

    pub fn times(self, replicas: u64) -> Self {
        Self { replicas: replicas.max(1), ..self }
    }

    /// Only the side that decodes takes it.
    pub fn with_prefill(self, prefill: Option<Self>) -> Self {
        Self { prefill: prefill.filter(|_| self.side() == Side::Decode).map(Box::new), ..self }
    }

    pub fn with_factors(&self, factors: &'w Factors) -> Self {
        let prefill = self.prefill.as_ref().map(|prefill| Box::new(prefill.with_factors(factors)));
        Self { factors, prefill, ..*self }
    }

    fn side(&self) -> Side {
        self.served.map_or(Side::Whole, |served| served.side)
    }

    pub fn devices(&self) -> Devices {
        let devices = self.hardware.devices(self.hardware.shape, self.reach);
        devices.with_factors(self.factors, &self.hardware.chip.vendor)
    }

    /// The floor of the model's memory on each device.
    pub fn fit(&self) -> Option<Fit> {
        match self.trained {
            Some(trained) => trained.setup.floor(&self.devices()),
            None => self.served?.inference()?.floor(&self.devices()),
        }
    }

    fn load(&self) -> Estimated<Load> {
        Ok(self.served.ok_or("the model")?.load.ok_or("the service's `load`")?.value)
    }

    /// As the side that only reads prompts.
    pub fn as_prefill(&self) -> Estimated<Prefill> {
        let inference = self.served.and_then(Served::inference).ok_or("the model")?;
        Prefill::new(&inference, &self.devices(), self.load()?.input, self.replicas)
    }

    pub fn serving(&self) -> Estimated<Serving> {
        let inference = self.served.and_then(Served::inference).ok_or("the model")?;
        let mut serving = Serving::new(&inference, &self.devices(), self.load()?)?;
        serving.replicas = self.replicas;
        serving.prefill = self.prefill.as_ref().map(|prefill| prefill.as_prefill()).transpose()?;
        Ok(serving)
    }

    pub fn tokens_per_second(&self) -> Estimated<f64> {
        match self.trained {
            Some(trained) => trained.setup.tokens_per_second(&self.devices()),
            None if self.side() == Side::Prefill => {
                Ok(self.as_prefill()?.requests_per_second * self.load()?.input as f64)
            }
            None => Ok(self.serving()?.speed().requests_per_second * self.load()?.output as f64),
        }
    }

    fn quantity(&self) -> Quantity {
        if self.trained.is_some() { Quantity::Training } else { Quantity::Serving }
    }

    fn range(&self, speed: f64) -> Option<[f64; 2]> {
        let ideal = self.with_factors(&factors::IDEAL).tokens_per_second().ok()?;
        // Under a rate, what is uncertain is how much it could do.
        let most = match self.load() {
            Ok(load) if load.rate().is_some() && self.side() != Side::Prefill => {
                self.serving().ok()?.capacity() * load.output as f64
            }
            _ => speed,
        };
        Some(self.quantity().range(most).map(|end| end.min(ideal.max(speed))))
    }

    pub fn replicas_needed(&self) -> Option<u64> {
        let rate = self.load().ok()?.rate()?;
        match self.side() {
            Side::Prefill => Some(self.as_prefill().ok()?.for_rate(rate, self.load().ok()?.ttft)?.replicas),
            _ => self.serving().ok()?.replicas_needed(rate),
        }
    }

    /// How many times as long it takes over TCP as over a fabric, if that is worth telling.
    pub fn slowdown_over_tcp(&self) -> Option<f64> {
        let speed = |reach: Reach| Self { reach, ..self.clone() }.tokens_per_second().ok();
        let factor = speed(Reach::Fabric(None))? / speed(Reach::Tcp)?;
        (factor >= 1.05).then_some(factor)
    }

    /// `None` without a model.
    pub fn forecast(&self) -> Option<Forecast> {
        let devices = self.devices();
        let (model, peak, tokens) = match self.trained {
            Some(trained) => (&trained.setup.model, trained.setup.peak(&devices), trained.tokens(&devices)),
            None => {
                let inference = self.served?.inference().ok_or("what the engine's flags make of the weights");
                (self.served?.model.as_ref()?, inference.and_then(|inference| inference.peak(&devices)), Err(""))
            }
        };
        let speed = self.tokens_per_second();
        let seconds = tokens.and_then(|tokens| Ok(tokens / speed?));
        let is_prefill = self.side() == Side::Prefill;
        let latency = self.serving().ok().filter(|_| !is_prefill).map(|serving| serving.speed());
        Some(Forecast {
            parameters: model.parameters,
            peak,
            memory: devices.usable_memory(),
            tokens_per_second: speed,
            range: speed.ok().and_then(|speed| self.range(speed)),
            ttft: latency.map(|speed| speed.ttft).filter(|seconds| seconds.is_finite()),
            tpot: latency.map(|speed| speed.tpot),
            replicas_needed: self.replicas_needed(),
            seconds,
            cost: seconds.and_then(|seconds| self.cost(seconds)),
            // The price of the tokens that are written includes their prefill.
            cost_per_million_tokens: if is_prefill { Err("") } else { speed.and_then(|speed| self.cost(1e6 / speed)) },
            caveats: if speed.is_ok() { self.caveats(model) } else { Vec::new() },
        })
    }

    /// Of one replica, with its share of `prefill`.
    fn cost(&self, seconds: f64) -> Estimated<f64> {
        let own = seconds * self.hardware.price.as_ref().ok_or("the price")?.per_hour / 3_600.0;
        let Some(prefill) = &self.prefill else { return Ok(own) };
        Ok(own + prefill.cost(seconds)? * prefill.replicas as f64 / self.replicas as f64)
    }

    fn caveats(&self, model: &Model) -> Vec<&'static str> {
        let Hardware { chip, shape, connection, .. } = self.hardware;
        let devices = self.devices();
        let crosses_network = chip.torus.is_none() && (devices.count > devices.linked || self.side().is_half());
        let setup = self.trained.map(|trained| &trained.setup);
        let all = [
            (
                crosses_network && matches!(connection, Connection::Unstated) && self.reach == Reach::Tcp,
                "nothing gives the nodes a fabric, so they talk over TCP",
            ),
            (
                crosses_network && self.reach == Reach::Fabric(None),
                "the nodes are taken to have a fabric of 400 Gb/s for each chip",
            ),
            (
                chip.linked_nodes.is_some_and(|rack| shape.nodes > rack),
                "neighbouring ranks are taken to be in one rack",
            ),
            (chip.link.is_none() && devices.count > 1, "the rate of the link between these chips is assumed"),
            (
                setup.is_some_and(|setup| setup.sequence >= Some(LONG_SEQUENCE)),
                "the range was measured on sequences of up to 8,192 tokens, and longer ones can be slower",
            ),
            (shape.pods() > MANY_NODES, "stragglers and restarts on so many nodes are not counted"),
            (
                !(self.quantity().was_measured_on(&chip.name) || (setup.is_some() && chip.utilization.is_some())),
                "no such run on this chip was among the measurements, so the truth may lie outside the range",
            ),
            (
                setup.is_some_and(|setup| setup.offload != Offloaded::Nothing),
                "the host's own time for what is offloaded is not counted",
            ),
            (
                self.served.is_some_and(|served| served.given.speculation.is_some()),
                "what speculative decoding gains is not counted",
            ),
            (
                self.served.is_some() && model.vision_parameters > Some(0),
                "requests are taken to be text, without images",
            ),
        ];
        all.into_iter().filter(|(applies, _)| *applies).map(|(_, caveat)| caveat).collect()
    }
}

impl Hardware {
    /// Its chips in some shape, which need not be its own.
    pub fn devices(&self, shape: Shape, reach: Reach) -> Devices {
        Devices::new(
            &self.chip,
            shape,
            self.share.as_ref(),
            self.machine.as_ref().and_then(|machine| machine.link),
            reach,
        )
    }
}

impl Trained {
    /// Those of the whole run.
    fn tokens(&self, devices: &Devices) -> Estimated<f64> {
        let Training { sequence, micro_batch, accumulation, split, .. } = self.setup;
        if let Some(tokens) = self.tokens {
            return Ok(tokens as f64);
        }
        let (steps, sequence) = self.max_steps.zip(sequence).ok_or("the training's `tokens`")?;
        let factors = [steps, sequence, micro_batch, accumulation, split.copies(devices.count)];
        Ok(factors.iter().map(|&factor| factor as f64).product())
    }
}
