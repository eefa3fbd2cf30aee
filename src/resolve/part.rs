//! A role, or a workload without roles, once all its fields are read.

use super::assignment::Assignment;
use super::checker::Checker;
use crate::base::text::Text;
use crate::catalog::Cluster;
use crate::lang::schema::Record;
use crate::plan::Side;

pub struct Part<'r> {
    /// The fields of the first round, and all the others.
    pub early: &'r Record,
    pub record: Record,
    pub role: Option<Text>,
    pub side: Side,
    /// `None` if its hardware has errors.
    pub assignment: Option<&'r Assignment<'r>>,
    pub cluster: Option<&'r Cluster>,
}

impl Part<'_> {
    pub fn is_on_slurm(&self) -> bool {
        self.cluster.is_some_and(Cluster::is_slurm)
    }

    /// Without hardware the cluster is not known either, so any in scope may be the one.
    pub fn may_be_on_slurm(&self, checker: &Checker<'_, '_>) -> bool {
        if self.cluster.is_some() || self.assignment.is_some() {
            return self.is_on_slurm();
        }
        checker.clusters.is_none_or(|clusters| clusters.iter().any(|cluster| cluster.is_slurm()))
    }
}
