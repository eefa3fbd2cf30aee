//! What a group's model is estimated to take: memory, speed, time and money.

use super::{Connection, Group, Hardware, Served, Trained};
use crate::catalog::{Chip, Model, Shape};
use crate::estimate::{Devices, Estimated, Fit, Offloaded, Peak, Reach, Training};
use crate::kube::Pod;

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

/// A model on some hardware.
pub struct Work<'w> {
    hardware: &'w Hardware,
    reach: Reach,
    trained: Option<&'w Trained>,
    served: Option<&'w Served>,
}

impl Group {
    pub fn work(&self) -> Work<'_> {
        Work::new(&self.hardware, &self.pod, self.owner.is_none(), self.trained.as_deref(), self.served.as_deref())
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
        Self { hardware, reach, trained, served }
    }

    pub fn devices(&self) -> Devices {
        self.hardware.devices(self.hardware.shape, self.reach)
    }

    /// The floor of the model's memory on each device.
    pub fn fit(&self) -> Option<Fit> {
        match self.trained {
            Some(trained) => trained.setup.floor(&self.devices()),
            None => self.served?.inference()?.floor(&self.devices()),
        }
    }

    fn speed(&self, reach: Reach) -> Estimated<f64> {
        let devices = self.hardware.devices(self.hardware.shape, reach);
        if let Some(trained) = self.trained {
            return trained.setup.tokens_per_second(&devices);
        }
        let served = self.served.ok_or("the model")?;
        served.inference().ok_or("the model")?.tokens_per_second(&devices, served.load.ok_or("the service's `load`")?)
    }

    /// How many times as long it takes over TCP as over a fabric, if that is worth telling.
    pub fn slowdown_over_tcp(&self) -> Option<f64> {
        let factor = self.speed(Reach::Fabric(None)).ok()? / self.speed(Reach::Tcp).ok()?;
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
        let speed = self.speed(self.reach);
        let seconds = tokens.and_then(|tokens| Ok(tokens / speed?));
        Some(Forecast {
            parameters: model.parameters,
            peak,
            memory: devices.usable_memory(),
            tokens_per_second: speed,
            seconds,
            cost: seconds.and_then(|seconds| self.cost(seconds)),
            cost_per_million_tokens: speed.and_then(|speed| self.cost(1e6 / speed)),
            caveats: if speed.is_ok() { self.caveats(model) } else { Vec::new() },
        })
    }

    fn cost(&self, seconds: f64) -> Estimated<f64> {
        Ok(seconds * (self.hardware.price.as_ref().ok_or("the price")?.per_hour / 3_600.0))
    }

    fn caveats(&self, model: &Model) -> Vec<&'static str> {
        let Hardware { chip, shape, connection, .. } = self.hardware;
        let mut caveats = Vec::new();
        if chip.torus.is_none() && matches!(connection, Connection::Unstated) && self.reach == Reach::Tcp {
            caveats.push("nothing gives the nodes a fabric, so they talk over TCP");
        }
        if chip.torus.is_none() && shape.nodes > 1 && self.reach == Reach::Fabric(None) {
            caveats.push("the nodes are taken to have a fabric of 400 Gb/s for each chip");
        }
        if self.trained.is_some_and(|trained| trained.setup.sequence >= Some(LONG_SEQUENCE)) {
            caveats.push("runs with sequences this long were up to three times slower than estimated");
        }
        if model.experts > Some(0) {
            caveats.push("with experts, speed depends on the kernels and the routing, and can be half of this");
        }
        if shape.pods() > MANY_NODES {
            caveats.push("stragglers and restarts on so many nodes are not counted");
        }
        if chip.utilization.is_none() {
            caveats.push("no run on this chip was among the measurements");
        }
        if self.trained.is_some_and(|trained| trained.setup.offload != Offloaded::Nothing) {
            caveats.push("the host's own time for what is offloaded is not counted");
        }
        caveats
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
