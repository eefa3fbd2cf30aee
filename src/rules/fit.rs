//! What the rules about a model's memory share.

use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::base::text::shown;
use crate::base::units::gib;
use crate::catalog::{Chip, Model};
use crate::estimate::Fit;

/// The warning for a fit that is possible and not comfortable.
pub fn tight(fit: &Fit, model: &Model, chip: &Chip, span: Span) -> Option<Diagnostic> {
    let has = if fit.needed() > fit.least_available {
        format!("and some {} offer only {}", chip.name, gib(fit.least_available))
    } else {
        format!("of the {} that each has to give", gib(fit.least_available))
    };
    let message = format!("{} is a tight fit: each device needs at least {}, {has}", model.name, fit.sum());
    let help = "activations come on top: use more or larger chips, or set `check_memory = false`";
    (!fit.is_comfortable()).then(|| Diagnostic::new(Code::TightFit, span, message).help(help))
}

/// The note for a model or a chip that is too little known for a check.
pub fn unchecked(model: &Model, chip: &Chip, span: Span) -> Diagnostic {
    let (why, help) = match &model.uncovered {
        Some(architecture) if model.parameters.is_none() => (
            format!("the formulas do not cover its architecture, {}", shown(architecture)),
            "give the model's `parameters` to have its weights checked",
        ),
        _ => (
            format!("the memory of {} is not known", chip.name),
            "name the exact chip, or give `memory` in an `accelerator` block",
        ),
    };
    Diagnostic::new(Code::Unchecked, span, format!("the fit of {} is not checked: {why}", model.name)).help(help)
}
