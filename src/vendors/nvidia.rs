//! NVIDIA's GPUs.

use crate::catalog::Habits;
use crate::plan::Vendor;

pub static VENDOR: Vendor = Vendor {
    name: "nvidia",
    habits: Habits {
        labels_its_shares: true,
        comes_with_gke: true,
        shuns_privilege: true,
        shares_cache_with_cpu: true,
    },
    ..Vendor::PLAIN
};
