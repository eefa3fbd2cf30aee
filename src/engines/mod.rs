//! The servers of models that `engine` can name, a file for each.

mod common;
pub mod flags;
mod sglang;
pub mod syshax;
mod vllm;

use crate::catalog::{Model, Precision};
use crate::kube::Container;
use crate::plan::{Engine, Serve};

/// The first is also the one by whose rules a service's own command is checked.
pub static ALL: &[&Engine] = &[&vllm::ENGINE, &sglang::ENGINE];

/// The engine that a container runs, and what it is told.
pub fn find(container: &Container) -> Option<(&'static Engine, Serve)> {
    ALL.iter().find_map(|engine| Some((*engine, (engine.parse)(&(engine.find)(container)?))))
}

/// What a model is held in unless the user says: its own precision, but 16 bits for one that is published in fp32.
pub fn usual_precision(model: Option<&Model>) -> Precision {
    model.map(|model| model.precision).filter(|own| *own != Precision::Fp32).unwrap_or_default()
}
