//! The work that a plan is wanted for.

use serde::Serialize;

use crate::base::text::Text;
use crate::catalog::{Chip, Platform, Precision};
use crate::engines;
use crate::estimate::{Load, Method, Quantity, Trainer};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Training,
    Inference,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    /// The cheapest plan that takes a reasonable time, then the fastest, then a few others
    Balanced,
    /// The least time
    Performance,
    /// The least money, at list prices
    Cost,
    /// An opinion of each vendor's software
    Ecosystem,
}

pub struct Wish {
    pub purpose: Purpose,
    pub priority: Priority,
    pub platform: Option<Platform>,
    /// What a block must call the model.
    pub model_name: Text,
    pub precision: Option<Precision>,
    pub most_chips: Option<u64>,
    pub context: Option<u64>,
    pub load: Load,
    pub method: Method,
    pub trainer: Option<Trainer>,
    pub sequence: u64,
    pub tokens: f64,
    /// In seconds.
    pub within: Option<f64>,
    /// A plan is listed for every chip.
    pub lists_all: bool,
}

impl Wish {
    pub fn quantity(&self) -> Quantity {
        if self.purpose == Purpose::Training { Quantity::Training } else { Quantity::Serving }
    }

    /// Whether a chip can do such work at all.
    pub fn suits(&self, chip: &Chip, has_model: bool) -> bool {
        let setup = chip.engine(engines::ALL[0].name);
        let unpacks = |precision: Precision| {
            self.purpose == Purpose::Inference
                && precision == Precision::Fp8
                && setup.is_some_and(|setup| setup.unpacks_fp8)
        };
        let is_offered = |platform: Platform| {
            platform.is_own_site || chip.machines.iter().any(|machine| machine.platform == platform)
        };
        let can_run = match self.purpose {
            Purpose::Training => !chip.is_inference_only,
            Purpose::Inference => !has_model || setup.is_some_and(|setup| setup.image.is_some()),
        };
        can_run
            && self.platform.is_none_or(is_offered)
            && self.precision.is_none_or(|precision| chip.has(precision) || unpacks(precision))
    }
}
