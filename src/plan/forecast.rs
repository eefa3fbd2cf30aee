//! What a group's model is estimated to take: memory, speed, time and money.

use super::{Connection, Group, Hardware, Trained};
use crate::catalog::{Chip, Model, Shape};
use crate::estimate::{Devices, Estimated, Fit, Offloaded, Peak, Reach, Training};

pub struct Forecast {
    pub parameters: Option<u64>,
    pub peak: Estimated<Peak>,
    /// What a program can have of one device.
    pub memory: Estimated<f64>,
    pub tokens_per_second: Estimated<f64>,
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
    fn on_slurm(chip: &Chip) -> Self {
        if chip.link.is_some_and(|link| link <= FASTEST_PCIE) { Self::Tcp } else { Self::Fabric(None) }
    }
}

impl Group {
    fn reach(&self) -> Reach {
        let hardware = &self.hardware;
        let of_machine = hardware.machine.as_ref().and_then(|machine| machine.gbps);

        match &hardware.connection {
            Connection::Fabric(fabric) => Reach::Fabric(fabric.gbps.or(of_machine)),
            Connection::Tcp => Reach::Tcp,
            _ if self.owner.is_none() => {
                of_machine.map_or(Reach::on_slurm(&hardware.chip), |gbps| Reach::Fabric(Some(gbps)))
            }
            _ if self.pod.has_fast_network() => Reach::Fabric(of_machine),
            _ => Reach::of_chips_alone(&hardware.chip),
        }
    }

    pub fn devices(&self) -> Devices {
        self.hardware.devices(self.hardware.shape, self.reach())
    }

    /// The floor of its model's memory on each device.
    pub fn fit(&self) -> Option<Fit> {
        match &self.trained {
            Some(trained) => trained.setup.floor(&self.devices()),
            None => self.served.as_ref()?.inference()?.floor(&self.devices()),
        }
    }

    fn speed(&self, devices: &Devices) -> Estimated<f64> {
        if let Some(trained) = &self.trained {
            return trained.setup.tokens_per_second(devices);
        }
        let served = self.served.as_ref().ok_or("the model")?;
        served.inference().ok_or("the model")?.tokens_per_second(devices, served.load.ok_or("the service's `load`")?)
    }

    /// How many times as long it takes over TCP as over a fabric.
    pub fn slowdown_over_tcp(&self) -> Option<f64> {
        let speed = |reach: Reach| self.speed(&self.hardware.devices(self.hardware.shape, reach)).ok();
        Some(speed(Reach::Fabric(None))? / speed(Reach::Tcp)?).filter(|&factor| factor >= 1.05)
    }

    /// `None` without a model.
    pub fn forecast(&self) -> Option<Forecast> {
        let devices = self.devices();
        let (model, peak, tokens) = match (&self.trained, &self.served) {
            (Some(trained), _) => (&trained.setup.model, trained.setup.peak(&devices), trained.tokens(&devices)),
            (None, served) => {
                let served = served.as_ref()?;
                let peak = served
                    .inference()
                    .ok_or("what the engine's flags make of the weights")
                    .and_then(|inference| inference.peak(&devices));
                (served.model.as_ref()?, peak, Err(""))
            }
        };
        let speed = self.speed(&devices);
        let per_second = self.hardware.price.as_ref().map(|price| price.per_hour / 3_600.0).ok_or("the price");
        let cost_of = |tokens: Estimated<f64>| Ok(tokens? / speed? * per_second?);
        Some(Forecast {
            parameters: model.parameters,
            peak,
            memory: devices.usable_memory(),
            tokens_per_second: speed,
            seconds: tokens.and_then(|tokens| Ok(tokens / speed?)),
            cost: cost_of(tokens),
            cost_per_million_tokens: cost_of(Ok(1e6)),
            caveats: if speed.is_ok() { self.caveats(model) } else { Vec::new() },
        })
    }

    fn caveats(&self, model: &Model) -> Vec<&'static str> {
        let Hardware { chip, shape, connection, .. } = &self.hardware;
        let sequence = self.trained.as_ref().and_then(|trained| trained.setup.sequence);
        let is_assumed = matches!(connection, Connection::Unstated) && chip.torus.is_none();
        let all = [
            (is_assumed && self.reach() == Reach::Tcp, "nothing gives the nodes a fabric, so they talk over TCP"),
            (
                shape.nodes > 1 && chip.torus.is_none() && self.reach() == Reach::Fabric(None),
                "the nodes are taken to have a fabric of 400 Gb/s for each chip",
            ),
            (
                sequence >= Some(LONG_SEQUENCE),
                "runs with sequences this long were up to three times slower than estimated",
            ),
            (
                model.experts > Some(0),
                "with experts, speed depends on the kernels and the routing, and can be half of this",
            ),
            (shape.pods() > MANY_NODES, "stragglers and restarts on so many nodes are not counted"),
            (chip.utilization.is_none(), "no run on this chip was among the measurements"),
            (
                self.trained.as_ref().is_some_and(|trained| trained.setup.offload != Offloaded::Nothing),
                "the host's own time for what is offloaded is not counted",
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
        let of_steps = || {
            Some(
                [self.max_steps?, sequence?, micro_batch, accumulation, split.copies(devices.count)]
                    .map(|count| count as f64)
                    .iter()
                    .product(),
            )
        };
        self.tokens.map(|tokens| tokens as f64).or_else(of_steps).ok_or("the training's `tokens`")
    }
}
