//! Google's TPUs.

use crate::catalog::Pool;
use crate::kube::Needs;
use crate::plan::{Context, Vendor};
use std::sync::Arc;

/// Each slice of several hosts is a node pool of its own.
const NODE_POOL_LABEL: &str = "cloud.google.com/gke-nodepool";

pub static VENDOR: Vendor = Vendor { name: "google", product_lines: &["tpu"], needs, ..Vendor::PLAIN };

fn needs(context: &Context<'_>) -> Option<Needs> {
    let shape = context.hardware.shape;
    // An inventory may show that these nodes are not in node pools of GKE's.
    let has_label =
        |pool: &Arc<Pool>| pool.nodes().iter().any(|node| node.may_have(NODE_POOL_LABEL, |value| value.is_some()));
    (shape.topology.is_some() && shape.nodes > 1 && context.hardware.pool.as_ref().is_none_or(has_label))
        .then(|| Needs { exclusive_to: Some(NODE_POOL_LABEL), ..Needs::default() })
}
