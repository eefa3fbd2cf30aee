//! How a serving engine runs on one chip. Each engine has a block of these fields, under its own name.

use crate::base::text::Text;
use crate::lang::schema::{Form, Map, Record, keys};

keys! {
    pub static FIELDS;
    IMAGE: Text = "image", Form::TEXT, "The vendor's image.";
    PARALLEL_ENV: Map = "parallel_env", Form::TEXT_MAP, "Variables for a replica of more than one device.";
    MULTI_NODE_ENV: Map = "multi_node_env", Form::TEXT_MAP, "Variables for a replica of more than one node.";
    RAY: bool = "ray", Form::FLAG, "Its nodes are joined by Ray, not by vLLM's own flags.";
    PIPELINE: bool = "pipeline", Form::FLAG, "`false` if that image has no pipeline parallelism.";
    UNPACKS_FP8: bool = "unpacks_fp8", Form::FLAG, "It serves weights in fp8 even where the chip cannot compute in it.";
    OFFLOAD_IMAGE: Text = "offload_image", Form::TEXT, "The image for the accelerator's side of `cpu_offload`.";
    OFFLOAD_PROGRAM: Text = "offload_program", Form::TEXT, "The program in that image. Default \"vllm\".";
    OFFLOAD_PRIVILEGED: bool = "offload_privileged", Form::FLAG, "That side runs privileged.";
}

#[derive(Debug, Default)]
pub struct EngineSetup {
    pub image: Option<Text>,
    pub parallel_env: Vec<(Text, Text)>,
    pub multi_node_env: Vec<(Text, Text)>,
    pub ray: bool,
    pub lacks_pipeline: bool,
    pub unpacks_fp8: bool,
    pub offload_image: Option<Text>,
    pub offload_program: Option<Text>,
    pub offload_privileged: bool,
}

impl EngineSetup {
    /// `None` for a block of other fields.
    pub(super) fn read(record: &Record) -> Option<Self> {
        record.spec.fields.iter().any(|table| std::ptr::eq(*table, FIELDS)).then(|| Self {
            image: record.value(IMAGE),
            parallel_env: record.text_map(PARALLEL_ENV),
            multi_node_env: record.text_map(MULTI_NODE_ENV),
            ray: record.is_on(RAY),
            lacks_pipeline: record.value(PIPELINE) == Some(false),
            unpacks_fp8: record.is_on(UNPACKS_FP8),
            offload_image: record.value(OFFLOAD_IMAGE),
            offload_program: record.value(OFFLOAD_PROGRAM),
            offload_privileged: record.is_on(OFFLOAD_PRIVILEGED),
        })
    }
}
