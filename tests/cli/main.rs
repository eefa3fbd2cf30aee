//! Tests that run the real binary. They are one program, so that it is linked once.
#![allow(clippy::disallowed_methods)]

mod agreement;
mod architecture;
mod clusters;
mod diagnostics;
mod docs;
mod engines;
mod estimates;
mod files;
mod fixes;
mod hardware;
mod import;
mod language;
mod library;
mod limits;
mod lint;
mod lsp;
mod machines;
mod manifests;
mod models;
mod operators;
mod pinned;
mod properties;
mod recommend;
mod rehearsal;
mod released;
mod running;
mod scheduling;
mod scripts;
mod secrets;
mod serving;
mod slurm;
mod support;
mod totals;
mod why;
mod workloads;
