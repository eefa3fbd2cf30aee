//! One way to do the work.

use super::hosts::Host;
use crate::catalog::Shape;

#[derive(Clone)]
pub struct Way<'h> {
    pub host: &'h Host,
    /// Of one replica.
    pub shape: Shape,
    /// Those of all replicas and sides.
    pub chips: u64,
    pub has_prefill: bool,
    /// What is pasted.
    pub lines: String,
    pub needed: f64,
    pub available: f64,
    pub tokens_per_second: Option<f64>,
    /// For training, with the time to start.
    pub seconds: Option<f64>,
    pub ttft: Option<f64>,
    pub tpot: Option<f64>,
}

impl Way<'_> {
    pub fn cost_per_hour(&self) -> Option<f64> {
        Some(self.host.price? * self.chips as f64)
    }

    pub fn cost(&self) -> Option<f64> {
        Some(self.seconds? / 3_600.0 * self.cost_per_hour()?)
    }

    pub fn cost_per_million_tokens(&self) -> Option<f64> {
        Some(1e6 / self.tokens_per_second? / 3_600.0 * self.cost_per_hour()?)
    }

    /// What it is ranked by. Less is better, and what is not known comes last.
    pub fn expense(&self) -> f64 {
        self.cost().or(self.cost_per_million_tokens()).unwrap_or(f64::INFINITY)
    }

    pub fn slowness(&self) -> f64 {
        self.seconds.or(self.tpot).unwrap_or(f64::INFINITY)
    }
}
