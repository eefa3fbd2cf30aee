//! What can be said of a model's fit where the chip or the engine is not known.

use super::{Surroundings, fit};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{count, shown};
use crate::base::units::gib;
use crate::catalog::{Identified, Shape};
use crate::engines;
use crate::estimate::{Devices, Inference, Parallel, Reach};
use crate::plan::{PodSet, Served};

/// The error for weights that not even the largest chip of the pod's resource holds.
pub fn on_any_chip(set: &PodSet<'_>, served: &Served, around: &Surroundings<'_, '_>) -> Option<Diagnostic> {
    let resource = &set.chips.as_ref()?.resource;
    if set.chip().is_some_and(|only| only.chip.memory.is_some() || only.share.is_some()) {
        return None;
    }
    let inference = Inference { context: None, ..served.inference()? };
    let all = around.catalog.chips(around.module);
    let largest = all.iter().filter(|chip| chip.resource == *resource).max_by_key(|chip| chip.memory)?;
    let shape = Shape::plain(served.nodes, served.devices / served.nodes / largest.processes_per_chip);
    let fit =
        inference.floor(&Devices::new(largest, shape, None, None, Reach::Tcp)).filter(|fit| !fit.is_possible())?;
    let message = format!(
        "{} fits on no chip of `{resource}`: each device needs at least {}, and the largest, {}, has {} to give",
        inference.model.name,
        fit.sum(),
        largest.name,
        gib(fit.available)
    );
    Some(Diagnostic::new(Code::OutOfMemory, served.name.span, message).help("split it over more chips"))
}

/// An operator chooses its own sizes and formats, so this is never sure.
pub fn of_operator(set: &PodSet<'_>, around: &Surroundings<'_, '_>) -> Option<Diagnostic> {
    let operated = set.operated.as_ref().filter(|_| set.served.is_none())?;
    let (name, asked) = (operated.model.as_ref()?, set.asked()?);
    let unchecked = |why: &str| {
        Diagnostic::new(Code::Unchecked, name.span, format!("the fit of {} is not checked: {why}", shown(name)))
    };
    let mut spellings = [name.as_str(), name.trim_end_matches("-instruct")].into_iter();
    let Some(model) = spellings.find_map(|name| around.catalog.model(around.module, name).flatten()) else {
        return Some(unchecked("the model is not known"));
    };
    let Some((Identified { chip, share, .. }, nodes)) = set.chip().zip(set.peers) else {
        return Some(unchecked("its chips or its nodes are not known"));
    };
    let shape = Shape::plain(nodes.value.max(1), asked.value.max(1));
    let devices = Devices::new(chip, shape, share.as_ref(), None, Reach::Tcp);
    let parallel = Parallel::new(devices.count, 1, 1);
    let usual = Inference::new(&model, engines::usual_precision(Some(&model)), parallel, 1.0);
    let Some(fit) = (Inference { context: None, ..usual }).floor(&devices) else {
        return Some(fit::unchecked(&model, chip, name.span));
    };
    let message = format!(
        "{} does not fit on {} of {}: each needs at least {}, and has {}",
        model.name,
        count(shape.chips(), "chip"),
        chip.name,
        fit.sum(),
        gib(fit.available)
    );
    let help = format!("use more or larger chips, unless {} adds nodes or shrinks the weights", operated.operator);
    (!fit.is_possible()).then(|| Diagnostic::new(Code::TightFit, name.span, message).help(help))
}
