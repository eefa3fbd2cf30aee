//! accelc compiles `.accel` jobs to hardware-checked Kubernetes manifests and Slurm scripts.
//!
//! The product is the command line, so [`run`] is all that this library offers. docs/architecture.md is the map.

mod catalog;
mod check;
mod cli;
mod data;
mod diagnostic;
mod disk;
mod emit;
mod eval;
#[cfg(fuzzing)]
pub mod fuzzing;
mod host;
mod import;
mod kubernetes;
mod limits;
mod lower;
mod lsp;
mod manifest;
mod project;
mod report;
mod schema;
mod source;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod units;
mod yaml;

pub use cli::run;
