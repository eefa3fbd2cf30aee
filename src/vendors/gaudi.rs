//! Intel's Gaudi.

use crate::base::data::{Data, map};
use crate::catalog::Chip;
use crate::plan::Vendor;

pub static VENDOR: Vendor =
    Vendor { name: "intel", product_lines: &["gaudi", "habana"], training_section, ..Vendor::PLAIN };

/// What Optimum Habana's trainer takes.
fn training_section(chip: &Chip) -> Option<(&'static str, Data)> {
    let settings = || {
        map! {
            "use_habana" => true,
            "use_lazy_mode" => true,
            "use_hpu_graphs" => true,
            "throughput_warmup_steps" => 3,
        }
    };
    (chip.device_plugin.as_deref() == Some("gaudi")).then(|| ("gaudi_config", settings()))
}
