//! What vendors' chips need that their data in stdlib/ cannot say, a file for each.

pub mod ascend;
mod gaudi;
mod neuron;
mod nvidia;
mod rank_table;
mod tpu;

use crate::base::text::same_name;
use crate::catalog::Habits;
use crate::plan::Vendor;

pub static ALL: &[&Vendor] = &[&tpu::VENDOR, &nvidia::VENDOR, &gaudi::VENDOR, &neuron::VENDOR, &ascend::VENDOR];

pub fn habits(name: &str) -> Habits {
    ALL.iter().find(|vendor| vendor.name == name).map_or(Habits::NONE, |vendor| vendor.habits)
}

/// The vendor that a word such as "tpu" stands for.
pub fn of_product_line(word: &str) -> Option<&'static str> {
    ALL.iter().find(|vendor| vendor.product_lines.iter().any(|line| same_name(line, word))).map(|vendor| vendor.name)
}
