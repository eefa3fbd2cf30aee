use super::{Check, Findings, Rule, Surroundings, fit};
use crate::base::choice::Named;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::or_list;
use crate::base::units::{gib, parse_size};
use crate::catalog::Shape;
use crate::estimate::layouts::{self, Limits};
use crate::estimate::{Devices, Loss, Offloaded, Reach, Recompute, Training};
use crate::kube::{Pair, resources};
use crate::plan::{Hardware, Language, PodSet, Trained};

pub static RULE: Rule = Rule {
    name: "training-memory",
    doc: "The weights, gradients and optimizer state of a `training` block must fit each device, and what is offloaded \
        must fit each node. With a `sequence`, the activations are estimated too, and a peak above the memory is a \
        warning.",
    examples: &[(Language::Accel, IN_ACCEL)],
    check: Check::Pods(check),
};

const IN_ACCEL: &str = r#"
job "a" {
  accelerator = "h100", chips = 8, image = "example.com/a:1"
  training { model = "llama-3.1-8b", zero = «0|3» }
}"#;

fn check(set: &PodSet<'_>, _: &Surroundings<'_, '_>, found: &mut Findings) {
    let Some(trained) = set.trained.filter(|trained| trained.checks_memory) else { return };
    if let Some(hardware) = set.hardware
        && super::parallelism::of_training(set).is_none()
    {
        found.extend(fault(set, trained, hardware));
    }
}

fn fault(set: &PodSet<'_>, trained: &Trained, hardware: &Hardware) -> Option<Diagnostic> {
    let work = set.work()?;
    let model = &trained.setup.model;
    let search = Search { set, hardware, most: f64::INFINITY };
    let Some(fit) = work.fit() else { return Some(fit::unchecked(model, &hardware.chip, trained.model)) };
    if !fit.is_possible() {
        let message = format!(
            "{} does not fit: each device needs at least {}, and has {} ({})",
            model.name,
            fit.sum(),
            gib(fit.available),
            hardware.chip.name
        );
        let error = Diagnostic::new(Code::OutOfMemory, trained.model, message).label(set.size(), "on these chips");
        return Some(error.help(search.ways_out(&trained.setup)));
    }
    if let Some(error) = host_memory(trained, hardware, set) {
        return Some(error);
    }
    let devices = work.devices();
    match (trained.setup.peak(&devices), devices.usable_memory()) {
        (Ok(peak), Ok(memory)) if peak.total() > memory => {
            Some(fit::unlikely(&peak, memory, model, trained.model).help(search.ways_out(&trained.setup)))
        }
        (Ok(_), Ok(_)) => None,
        _ => fit::tight(&fit, model, &hardware.chip, trained.model),
    }
}

/// For a run that has run out of memory: the least changes that save a good part.
pub fn ways_to_save(set: &PodSet<'_>) -> Option<String> {
    const PART_TO_KEEP: f64 = 0.85;
    let training = &set.trained?.setup;
    let devices = set.work()?.devices();
    let now =
        training.peak(&devices).map(|peak| peak.total()).ok().or(training.floor(&devices).map(|fit| fit.needed()))?;
    let memory = devices.usable_memory().unwrap_or(now);
    let search = Search { set, hardware: set.hardware?, most: now.min(memory) * PART_TO_KEEP };
    let how_much = if now > memory { "about" } else { "more than" };
    Some(format!("it needs {how_much} the {} of the estimate; {}", gib(now), search.ways_out(training)))
}

/// Looks for the least changes with which a run fits, and tries each of them.
struct Search<'s> {
    set: &'s PodSet<'s>,
    hardware: &'s Hardware,
    /// The most bytes that a device may need, where that is less than it has.
    most: f64,
}

impl Search<'_> {
    fn ways_out(&self, training: &Training) -> String {
        let mut ways = Vec::new();
        for knob in KNOBS {
            ways.extend(knob(training).into_iter().find(|step| self.fits(&step.training)).map(|step| step.line));
        }
        let has_knob = !ways.is_empty();
        ways.extend(self.more_chips(training));
        if training.zero > 0 && self.fits(&Training { offload: Offloaded::Optimizer, ..training.clone() }) {
            ways.push("`offload = \"optimizer\"`".into());
        }
        if !has_knob {
            ways.splice(0..0, self.combined(training).or_else(|| self.laid_out(training, self.hardware.shape)));
        }
        if ways.is_empty() {
            ways.extend(self.laid_out_on_more(training));
        }
        if ways.is_empty() {
            "use a chip with more memory".into()
        } else {
            format!("the least that can fit is {}", or_list(ways))
        }
    }

    /// For where no change is enough alone.
    fn combined(&self, training: &Training) -> Option<String> {
        let mut lines = Vec::new();
        let mut changed = training.clone();
        for knob in KNOBS {
            let steps = knob(&changed);
            if !self.fits(&changed)
                && let Some(step) = steps.iter().find(|step| self.fits(&step.training)).or(steps.last())
            {
                lines.push(step.line.clone());
                changed = step.training.clone();
            }
        }
        self.fits(&changed).then(|| lines.join(" with "))
    }

    /// The fastest of the layouts that `recommend` would try, with a batch that is no larger.
    fn laid_out(&self, training: &Training, shape: Shape) -> Option<String> {
        let devices = self.devices(shape);
        let sequences = training.micro_batch as f64 * training.accumulation as f64 * devices.count as f64;
        let limits = Limits {
            memory: devices.usable_memory().ok()?.min(self.most),
            batch_tokens: sequences * training.sequence.unwrap_or(1) as f64,
        };
        // Offloading needs the stage that the user gave.
        let on_devices = Training { offload: Offloaded::Nothing, ..training.clone() };
        let layout = layouts::fastest(&on_devices, &layouts::splits(training, &devices), &devices, limits)?;
        let mut lines = layouts::changes(training, &layout.setup);
        lines.extend((training.offload != Offloaded::Nothing).then(|| "offload = \"none\"".into()));
        lines.extend((shape != self.hardware.shape).then(|| shape.as_field()));
        Some(format!("`{}`", lines.join("` with `")))
    }

    fn laid_out_on_more(&self, training: &Training) -> Option<String> {
        let shapes = fit::larger_shapes(self.set, &self.hardware.chip, self.hardware.shape.chips());
        let mut doubling =
            shapes.into_iter().filter(|shape| shape.chips().is_power_of_two() && self.hardware.share.is_none());
        doubling.find_map(|shape| self.laid_out(training, shape))
    }

    fn devices(&self, shape: Shape) -> Devices {
        let reach = self.set.work().map_or(Reach::Tcp, |work| work.devices().reach);
        self.hardware.devices(Shape { slices: self.hardware.shape.slices, ..shape }, reach)
    }

    fn more_chips(&self, training: &Training) -> Option<String> {
        if self.hardware.share.is_some() {
            return None;
        }
        let shapes = fit::larger_shapes(self.set, &self.hardware.chip, self.hardware.shape.chips());
        let shape = shapes.into_iter().find(|shape| self.fits_on(training, *shape))?;
        Some(format!("`{}`", shape.as_field()))
    }

    fn fits(&self, training: &Training) -> bool {
        self.fits_on(training, self.hardware.shape)
    }

    fn fits_on(&self, training: &Training, shape: Shape) -> bool {
        let devices = self.devices(shape);
        if !devices.count.is_multiple_of(training.split.size()) {
            return false;
        }
        match (training.peak(&devices), devices.usable_memory()) {
            (Ok(peak), Ok(memory)) => peak.total() <= memory.min(self.most),
            _ => training.floor(&devices).is_some_and(|fit| fit.is_possible() && fit.needed() <= self.most),
        }
    }
}

/// A change that saves memory, and the line that makes it.
struct Step {
    line: String,
    training: Training,
}

/// Each gives the steps of one setting, the smallest first.
const KNOBS: [fn(&Training) -> Vec<Step>; 4] = [more_sharding, smaller_batches, more_recomputing, chunked_loss];

fn more_sharding(training: &Training) -> Vec<Step> {
    let stages = training.zero + 1..=3;
    stages
        .map(|zero| Step { line: format!("`zero = {zero}`"), training: Training { zero, ..training.clone() } })
        .collect()
}

fn smaller_batches(training: &Training) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut micro_batch = training.micro_batch / 2;
    while micro_batch > 0 && training.sequence.is_some() {
        let line = format!("`micro_batch = {micro_batch}`");
        steps.push(Step { line, training: Training { micro_batch, ..training.clone() } });
        micro_batch /= 2;
    }
    steps
}

fn more_recomputing(training: &Training) -> Vec<Step> {
    let mut steps = Vec::new();
    for &recompute in Recompute::ALL {
        if recompute > training.recompute && training.sequence.is_some() {
            let line = format!("`recompute = \"{recompute}\"`");
            steps.push(Step { line, training: Training { recompute, ..training.clone() } });
        }
    }
    steps
}

fn chunked_loss(training: &Training) -> Vec<Step> {
    let loss = Loss::Chunked;
    if training.loss == loss || training.sequence.is_none() {
        return Vec::new();
    }
    vec![Step { line: format!("`loss = \"{loss}\"`"), training: Training { loss, ..training.clone() } }]
}

/// Offloaded states must fit the memory that the program is limited to.
fn host_memory(trained: &Trained, hardware: &Hardware, set: &PodSet<'_>) -> Option<Diagnostic> {
    let limit = Pair::find(&set.pod.containers.first()?.limits, resources::MEMORY).map(|limit| &limit.value);
    let of_node =
        hardware.pool.as_ref().and_then(|pool| pool.most(resources::MEMORY)).or_else(|| set.machine()?.memory);
    let has = limit.and_then(|limit| parse_size(limit)).or(of_node)? as f64;
    let needs = trained.setup.per_host(hardware.shape.pods()).filter(|&needs| needs > has)?;
    let message = format!("offloading puts at least {} in the memory of each node, which has {}", gib(needs), gib(has));
    let error = Diagnostic::new(
        Code::OutOfMemory,
        limit.map_or(trained.offload, |limit| limit.span.or(trained.offload)),
        message,
    );
    Some(error.label(trained.offload, "offloaded here").help("raise `memory`, or use more nodes"))
}
