//! What the rules about a model's memory share.

use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::shown;
use crate::base::units::gib;
use crate::catalog::{Chip, Model, Shape};
use crate::estimate::{Fit, Peak};
use crate::plan::PodSet;

/// The warning for a floor that is possible and not comfortable, where there is no estimate to go by.
pub fn tight(fit: &Fit, model: &Model, chip: &Chip, span: Span) -> Option<Diagnostic> {
    let has = if fit.needed() > fit.least_available {
        format!("and some {} offer only {}", chip.name, gib(fit.least_available))
    } else {
        format!("of the {} that each has to give", gib(fit.least_available))
    };
    let message = format!("{} is a tight fit: each device needs at least {}, {has}", model.name, fit.sum());
    let help = "activations come on top: use more or larger chips";
    (!fit.is_comfortable()).then(|| Diagnostic::new(Code::TightFit, span, message).help(help))
}

/// The warning for an estimate that is above, or very near, what there is.
pub fn unlikely(peak: &Peak, available: f64, model: &Model, span: Span) -> Diagnostic {
    let message = format!(
        "{} is likely to run out of memory: each device needs about {}, and has {} to give",
        model.name,
        peak.sum(),
        gib(available)
    );
    Diagnostic::new(Code::TightFit, span, message)
}

/// The note for a model or a chip that is too little known for a check.
pub fn unchecked(model: &Model, chip: &Chip, span: Span) -> Diagnostic {
    let (why, help) = match &model.uncovered {
        Some(architecture) if model.parameters.is_none() => (
            format!("the formulas do not cover its architecture, {}", shown(architecture)),
            "give the model's `parameters` to have its weights checked",
        ),
        _ if chip.name == chip.vendor => {
            (format!("it may get any chip of {}", chip.vendor), "name the exact chip, or select its nodes")
        }
        _ => (
            format!("the memory of {} is not known", chip.name),
            "name the exact chip, or give `memory` in an `accelerator` block",
        ),
    };
    Diagnostic::new(Code::Unchecked, span, format!("the fit of {} is not checked: {why}", model.name)).help(help)
}

/// The chip's shapes above a number of chips, on the machine that is named, if one is.
pub fn larger_shapes(set: &PodSet<'_>, chip: &Chip, chips: u64) -> Vec<Shape> {
    let mut shapes = chip.ladder();
    if let Some(machine) = set.machine()
        && chip.torus.is_none()
    {
        shapes = (1..=1_024).map(|nodes| Shape::plain(nodes, machine.chips)).collect();
    }
    shapes.retain(|shape| shape.chips() > chips);
    shapes
}
