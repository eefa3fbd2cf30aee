//! What a template is given.

use std::sync::Arc;

use crate::base::data::Data;
use crate::base::text::Text;
use crate::kube::Patch;

#[derive(Debug, Clone)]
pub struct Fragment {
    pub template: Text,
    /// A map.
    pub fields: Data,
    /// Lists of fragments that are rendered first, and become further fields.
    pub parts: Vec<(&'static str, Vec<Fragment>)>,
    /// What is merged into the template's output.
    pub patch: Option<Arc<Patch>>,
}

impl Fragment {
    pub fn new(template: impl Into<Text>, fields: Data) -> Self {
        Self { template: template.into(), fields, parts: Vec::new(), patch: None }
    }
}
