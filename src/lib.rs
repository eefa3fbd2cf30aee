//! accelc compiles `.accel` jobs to hardware-checked Kubernetes manifests and Slurm scripts.
//!
//! [`build`], [`check`], [`plan()`] and [`format()`] read files through a [`Host`], and give an [`Outcome`]. They touch
//! neither the disk nor the terminal. The default feature `cli` adds `run`, which is the whole command.
//!
//! ```
//! use accelc::{MemoryHost, Request};
//!
//! let job = r#"job "train" { accelerator = "tpu-v5e", topology = 4x4, image = "example.com/train:1" }"#;
//! let request = Request::new(["train.accel"]);
//!
//! let files = accelc::build(&MemoryHost::default().with("train.accel", job), &request).value.unwrap();
//! assert_eq!(files[0].path, "train.yaml");
//! assert!(files[0].text.contains("google.com/tpu: 4"));
//!
//! let refused = accelc::check(&MemoryHost::default().with("train.accel", job.replace("4x4", "3x3")), &request);
//! assert_eq!(refused.diagnostics[0].message, "tpu-v5e has no topology 3x3");
//! ```

#![warn(missing_docs)]
#![cfg_attr(not(feature = "cli"), expect(dead_code, unused_imports, reason = "only the command uses some parts"))]

mod api;
mod base;
mod catalog;
#[cfg(feature = "cli")]
mod cli;
mod diagnose;
#[cfg(feature = "cli")]
mod disk;
mod emit;
mod engines;
mod estimate;
#[cfg(fuzzing)]
pub mod fuzzing;
mod import;
mod kinds;
mod kube;
mod lang;
#[cfg(feature = "cli")]
mod launch;
mod lower;
#[cfg(feature = "cli")]
mod lsp;
mod manifest;
mod plan;
mod project;
mod report;
mod resolve;
mod rules;
mod script;
#[cfg(test)]
mod tests;
mod vendors;

pub use api::{File, Outcome, Request, build, check, format, plan, why};
pub use base::diagnostic::{Edit, Fix, Located};
pub use base::host::{Host, Listed, MemoryHost};
#[cfg(feature = "cli")]
pub use cli::run;
