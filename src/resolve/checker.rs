//! What every step of checking a workload is given.

use std::sync::Arc;

use crate::base::diagnostic::{Reporter, Verdict};
use crate::base::text::Text;
use crate::catalog::{Catalog, Cluster, Platform};
use crate::lang::eval::Module;
use crate::plan::{Submission, Workload};

/// The flags that change what a workload becomes.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub cluster: Option<Text>,
    pub platform: Option<Platform>,
    pub namespace: Option<Text>,
    pub run: Option<Text>,
    pub submission: Option<Arc<Submission>>,
    /// Neither patches nor pods are judged. Import wants only the objects, of an input that may have faults.
    pub trusts_patches: bool,
}

#[derive(Clone, Copy)]
pub struct Checker<'c, 'a> {
    pub catalog: &'c Catalog<'c, 'a>,
    pub module: &'c Module<'a>,
    /// The clusters in scope; `None` if one of them has errors.
    pub clusters: Option<&'c [Arc<Cluster>]>,
    pub flags: &'c Flags,
    /// What is wrong with each plan. It is asked about each candidate, so that "fits" means "has no errors there".
    /// The flag is false after an error, which may be why something is missing from the plan.
    pub judge: &'c dyn Fn(&Workload, bool) -> Verdict,
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn report(&self) -> &'a Reporter {
        self.catalog.report()
    }
}
