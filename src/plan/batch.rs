//! What only Slurm needs to know of a workload.

use crate::base::text::{Text, text};
use crate::catalog::Runtime;

/// An option of sbatch or srun, and its value if it takes one.
pub type Directive = (Text, Option<Text>);

#[derive(Debug)]
pub struct Batch {
    pub runtime: Runtime,
    pub setup: Option<Text>,
    /// One for each group.
    pub requests: Vec<Request>,
}

/// What one group asks of Slurm.
#[derive(Debug)]
pub struct Request {
    /// Every `#SBATCH` line. All are safe to write as they are.
    pub directives: Vec<Directive>,
    /// The user's further options of srun.
    pub srun: Vec<Directive>,
    /// The seconds after which Slurm ends an attempt.
    pub limit: Option<u64>,
    /// Slurm signals the program this many seconds before that.
    pub grace: Option<u64>,
}

impl Request {
    pub fn value_of(&self, option: &str) -> Option<&Text> {
        self.directives.iter().find(|(name, _)| name == option)?.1.as_ref()
    }
}

/// A batch script has these before it sets the program's, which may therefore name them.
pub const SLURM_VARIABLES: &[&str] = &[
    "SLURM_NODEID",
    "SLURM_PROCID",
    "SLURM_LOCALID",
    "SLURM_ARRAY_TASK_ID",
    "SLURM_JOB_ID",
    "ACCEL_COORDINATOR",
    "ACCEL_PORT",
    "ACCEL_FILES",
    "ACCEL_RUN",
];

/// The variable that holds the first host of a role.
pub fn role_variable(role: &str) -> Text {
    text!("ACCEL_ROLE_{}", role.to_uppercase().replace('-', "_"))
}
