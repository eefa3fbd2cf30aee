//! From a workload to what templates are given: its objects, or its batch script; and a cluster's own side.

mod autoscale;
mod choices;
mod container;
mod files;
pub mod infra;
mod objects;
mod pod;
mod slurm;
mod volumes;

use crate::plan::{Derived, Fragment, Target, Workload};

/// One document of the output.
#[derive(Debug)]
pub struct Object {
    /// Its resource and name, which no other object of its namespace may share.
    pub identity: Derived,
    pub fragment: Fragment,
    /// Its pods are in the object before it, of which its template is given a digest.
    pub is_held: bool,
}

pub enum Lowered {
    Manifest(Vec<Object>),
    /// The script to submit, and then those that it submits.
    Scripts(Vec<Fragment>),
}

pub fn lower(workload: &Workload) -> Lowered {
    match &workload.target {
        Target::Kubernetes { .. } => Lowered::Manifest(objects::of_workload(workload)),
        Target::Slurm(batch) => Lowered::Scripts(slurm::scripts(workload, batch)),
    }
}
