//! Google's TPUs.

use crate::kube::Needs;
use crate::plan::{Context, Vendor};

/// Each slice of several hosts is a node pool of its own.
const NODE_POOL_LABEL: &str = "cloud.google.com/gke-nodepool";

pub static VENDOR: Vendor = Vendor { name: "google", product_lines: &["tpu"], needs, ..Vendor::PLAIN };

fn needs(context: &Context<'_>) -> Option<Needs> {
    let shape = context.hardware.shape;
    (shape.topology.is_some() && shape.nodes > 1)
        .then(|| Needs { exclusive_to: Some(NODE_POOL_LABEL), ..Needs::default() })
}
