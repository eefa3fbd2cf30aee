//! What the rules about TPUs share: the slice that a pod selects.

use crate::base::data::lookup;
use crate::base::source::Spanned;
use crate::base::text::Text;
use crate::base::units::Topology;
use crate::catalog::{Chip, Identified, Shape, Torus};
use crate::kube::names::TPU_TOPOLOGY_LABEL;
use crate::plan::PodSet;

/// A pod that asks for TPUs, and names its slice by labels.
pub struct OnSlice<'s> {
    pub chip: &'s Chip,
    pub torus: &'s Torus,
    pub label: &'s Spanned<Text>,
    pub asked: Spanned<u64>,
}

/// A compute class names the slice in an object of its own, and dynamic slicing makes one to order.
pub fn must_select_slice(set: &PodSet<'_>) -> bool {
    set.is_whole
        && set.chips.as_ref().is_some_and(|chips| chips.family.torus.is_some())
        && lookup(&set.pod.annotations, "cloud.google.com/gke-tpu-slice-topology").is_none()
        && set.pod.accepted("cloud.google.com/compute-class").next().is_none()
}

/// A capital or a sign marks a placeholder that something else fills in.
pub fn plain_label<'s>(set: &'s PodSet<'_>, key: &'s str) -> Option<&'s Spanned<Text>> {
    let label = set.pod.accepted(key).next();
    label.filter(|text| !text.contains(['$', '{', '<']) && !text.starts_with(|c: char| c.is_ascii_uppercase()))
}

impl<'s> OnSlice<'s> {
    fn of(set: &'s PodSet<'_>) -> Option<Self> {
        let Identified { chip, .. } = set.chip()?;
        if !must_select_slice(set) {
            return None;
        }
        Some(Self {
            chip,
            torus: chip.torus.as_ref()?,
            label: plain_label(set, TPU_TOPOLOGY_LABEL)?,
            asked: set.asked()?,
        })
    }

    /// The same, unless it is the very slice that the fields were resolved to, which is known to be legal.
    pub fn in_doubt(set: &'s PodSet<'_>) -> Option<Self> {
        let is_resolved = set.written.is_none() && set.is_steered_by_hardware();
        if is_resolved { None } else { Self::of(set) }
    }

    /// The topology, if the chip has it.
    pub fn topology(&self) -> Option<Topology> {
        Topology::parse(self.label).filter(|topology| self.torus.topologies(topology.chips()).contains(topology))
    }

    /// The shape, if the pod also asks for the chips of one of its hosts.
    pub fn shape(&self) -> Option<Shape> {
        Torus::forms(self.chip, self.topology()?).find(|form| form.chips_per_node == self.asked.value)
    }
}
