//! Memory and speed, as arithmetic. docs/models.md gives the method and its errors.
//!
//! There are two figures for memory. The floor leaves out whatever could be left out, so it can prove that something
//! does not fit. The estimate is the likely peak.

mod devices;
pub mod factors;
pub mod layouts;
mod memory;
mod serving;
mod serving_pass;
mod serving_speed;
mod training;
mod training_speed;
mod weights;

use crate::catalog::{Chip, Precision};

pub use devices::{Devices, Reach};
pub use factors::Quantity;
pub use memory::{Fit, Peak};
pub use serving::{Adapters, Draft, Inference, Parallel};
pub use serving_speed::{Load, Prefill, Serving, Traffic};
pub use training::{LoraTargets, Loss, Method, Offloaded, Recompute, Split, Trainer, Training};

/// An estimate, or the figure that it lacks, such as "the chip's `tflops`".
pub type Estimated<T> = Result<T, &'static str>;

/// A precision that a chip has: the wanted one if it can, else the other of 16 bits.
pub fn nearest_precision(chip: &Chip, wanted: Precision) -> Precision {
    [wanted, Precision::Bf16, Precision::Fp16].into_iter().find(|precision| chip.has(*precision)).unwrap_or(wanted)
}
