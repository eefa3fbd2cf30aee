//! AWS's Trainium and Inferentia.

use crate::plan::Vendor;

pub static VENDOR: Vendor = Vendor { name: "aws", product_lines: &["neuron"], ..Vendor::PLAIN };
