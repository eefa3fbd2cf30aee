//! The servers of models that `engine` can name, a file for each.

mod common;
pub mod flags;
mod found;
mod sglang;
pub mod syshax;
mod vllm;

use crate::catalog::{Model, Precision};
use crate::kube::Container;
use crate::plan::{Engine, Serve};

pub use found::fill_in;

/// The first is also the one by whose rules a service's own command is checked.
pub static ALL: &[&Engine] = &[&vllm::ENGINE, &sglang::ENGINE];

/// The engine that a container runs, and what it is told.
pub fn find(container: &Container) -> Option<(&'static Engine, Serve)> {
    let mut mentioned = ALL.iter().filter(|engine| is_mentioned(engine, container));
    mentioned.find_map(|engine| Some((*engine, (engine.parse)(&(engine.find)(container)?))))
}

/// Most containers run no engine, and this tells so without reading their scripts.
fn is_mentioned(engine: &Engine, container: &Container) -> bool {
    container.words().chain(&container.image).any(|word| word.contains(engine.name))
}

/// What a model is held in unless the user says: its own precision, but 16 bits for one that is published in fp32.
pub fn usual_precision(model: Option<&Model>) -> Precision {
    model.map(|model| model.precision).filter(|own| *own != Precision::Fp32).unwrap_or_default()
}
