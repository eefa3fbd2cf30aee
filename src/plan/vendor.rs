//! What a vendor's chips need that data cannot say.

use super::{Hardware, Kind, Outline, Owner, PodSet, PodTemplate, Side};
use crate::base::data::Data;
use crate::base::diagnostic::{Diagnostic, Reporter};
use crate::catalog::{Chip, Habits, Identified, Shape};
use crate::kube::{Needs, Pod};
use crate::lang::schema::{BlockSpec, Record};

/// What a vendor or an engine is told about the pods that it adds to.
#[derive(Clone, Copy)]
pub struct Context<'c> {
    /// The fields and inner blocks of the job, role or service.
    pub record: &'c Record,
    pub role: Option<&'c str>,
    pub side: Side,
    pub outline: &'c Outline,
    /// The object that holds the pods. On Slurm there is none.
    pub owner: Option<&'c Owner>,
    pub hardware: &'c Hardware,
    /// The hardware of each group of the workload, this one included.
    pub roles: &'c [(&'c Chip, Shape)],
    /// The scheduler that places the pods, unless that is Kubernetes' own.
    pub scheduler: Option<&'c str>,
    pub report: &'c Reporter,
}

impl Context<'_> {
    pub fn kind(&self) -> Option<&'static Kind> {
        self.owner.map(|owner| owner.kind)
    }
}

pub struct Vendor {
    /// As its chips give it in `vendor`.
    pub name: &'static str,
    /// Other words for all of its chips.
    pub product_lines: &'static [&'static str],
    pub habits: Habits,
    /// The inner blocks of a workload that it reads.
    pub blocks: &'static [&'static BlockSpec],
    /// It is asked about every pod, since its blocks are a mistake with others' chips.
    pub needs: fn(&Context<'_>) -> Option<Needs>,
    /// A further section of training.json.
    pub training_section: fn(&Chip) -> Option<(&'static str, Data)>,
    /// What is wrong with pods in YAML that accelc would have written otherwise.
    pub audit: fn(&PodSet<'_>) -> Option<Diagnostic>,
    /// Drops the chips that a manifest cannot mean, where its labels do not tell.
    pub narrow: fn(&PodTemplate<'_>, &Pod, &mut Vec<Identified>),
}

impl Vendor {
    pub const PLAIN: Self = Self {
        name: "",
        product_lines: &[],
        habits: Habits::NONE,
        blocks: &[],
        needs: |_| None,
        training_section: |_| None,
        audit: |_| None,
        narrow: |_, _, _| {},
    };
}
