//! The servers of models that `engine` can name, a file for each.

mod common;
pub mod demands;
pub mod flags;
mod found;
mod others;
mod sglang;
pub mod syshax;
mod vllm;

use crate::catalog::{Chip, Model, Precision};
use crate::estimate::nearest_precision;
use crate::kube::Container;
use crate::plan::{Engine, Serve};

pub use found::{draft, fill_in, other_server};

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

/// The same on a chip that may lack that one. A model that overflows in the other of 16 bits gets 32.
pub fn precision_on(chip: &Chip, model: Option<&Model>) -> Precision {
    let nearest = nearest_precision(chip, usual_precision(model));
    if model.is_some_and(|model| model.unstable_in == Some(nearest)) { Precision::Fp32 } else { nearest }
}
