//! accelc compiles `.accel` jobs to hardware-checked Kubernetes manifests and Slurm scripts.
//!
//! The product is the command line, so [`run`] is all that this library offers. docs/architecture.md is the map.

mod base;
mod catalog;
mod cli;
mod emit;
mod engines;
mod estimate;
#[cfg(fuzzing)]
pub mod fuzzing;
mod import;
mod kinds;
mod kube;
mod lang;
mod lower;
mod lsp;
mod manifest;
mod plan;
mod project;
mod report;
mod resolve;
mod rules;
#[cfg(test)]
mod tests;
mod vendors;

pub use cli::run;
