//! Tests that run the real binary. They are one program, so that it is linked once.
#![allow(clippy::disallowed_methods)]

mod architecture;
mod clusters;
mod diagnostics;
mod docs;
mod files;
mod hardware;
mod language;
mod library;
mod limits;
mod lsp;
mod manifests;
mod models;
mod pinned;
mod properties;
mod released;
mod scheduling;
mod slurm;
mod support;
mod workloads;
