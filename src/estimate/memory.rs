//! The two figures for the memory of one device.

use super::{Devices, Estimated};
use crate::base::units::{GIB, gib};

/// What the driver keeps of a chip, and does not report to a program.
const DRIVER_BYTES: f64 = 0.5 * GIB as f64;
/// Without an estimate, a floor past this part of the memory is likely to be too much.
const TIGHT: f64 = 0.9;

/// The floor, against the memory that may be used.
#[derive(Clone, Debug)]
pub struct Fit {
    /// What is needed, by what for.
    pub parts: Vec<(&'static str, f64)>,
    /// What may be used of the largest and the smallest chip that goes by this name.
    pub available: f64,
    pub least_available: f64,
}

impl Fit {
    /// `None` where the chip's memory is not known. `fraction` is the part of it that may be used.
    pub(super) fn on(devices: &Devices, fraction: f64, parts: &[(&'static str, f64)]) -> Option<Self> {
        let (most, least) = devices.memory?;
        let parts = parts.iter().copied().filter(|(_, bytes)| *bytes > 0.0).collect();
        Some(Self { parts, available: most * fraction, least_available: least * fraction })
    }

    pub fn needed(&self) -> f64 {
        self.parts.iter().fold(0.0, |sum, (_, bytes)| sum + bytes)
    }

    pub fn is_possible(&self) -> bool {
        self.needed() <= self.available
    }

    pub fn is_comfortable(&self) -> bool {
        self.needed() <= self.least_available * TIGHT
    }

    pub fn sum(&self) -> String {
        sum(&self.parts)
    }
}

/// The estimate, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peak {
    pub weights: f64,
    pub gradients: f64,
    pub optimizer: f64,
    pub activations: f64,
    pub logits: f64,
    pub kv_cache: f64,
    pub overhead: f64,
}

impl Peak {
    /// Each with its key in JSON, and its name for people.
    pub fn parts(&self) -> [(&'static str, &'static str, f64); 7] {
        [
            ("weights", "weights", self.weights),
            ("gradients", "gradients", self.gradients),
            ("optimizer", "optimizer", self.optimizer),
            ("activations", "activations", self.activations),
            ("logits", "logits", self.logits),
            ("kv_cache", "KV cache", self.kv_cache),
            ("overhead", "overhead", self.overhead),
        ]
    }

    pub fn total(&self) -> f64 {
        self.parts().iter().map(|(.., bytes)| bytes).sum()
    }

    pub fn sum(&self) -> String {
        sum(&self.parts().map(|(_, name, bytes)| (name, bytes)))
    }
}

impl Devices {
    /// What a program can really have of the smallest chip that goes by this name.
    pub fn usable_memory(&self) -> Estimated<f64> {
        Ok((self.memory.ok_or("the chip's `memory`")?.1 - DRIVER_BYTES).max(0.0))
    }
}

/// "weights 15 GiB + KV cache 16 GiB = 31 GiB".
fn sum(parts: &[(&str, f64)]) -> String {
    let terms: Vec<String> =
        parts.iter().filter(|(_, bytes)| *bytes > 0.0).map(|(name, bytes)| format!("{name} {}", gib(*bytes))).collect();
    let total = parts.iter().map(|(_, bytes)| bytes).sum();
    if terms.len() > 1 { format!("{} = {}", terms.join(" + "), gib(total)) } else { terms.concat() }
}
