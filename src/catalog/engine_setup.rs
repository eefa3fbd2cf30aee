//! How a serving engine runs on one chip. Each engine has a block of these fields, under its own name.

use super::{Packing, Quantization};
use crate::base::choice::Named;
use crate::base::text::Text;
use crate::lang::schema::{Form, List, Map, Record, Type, keys};

pub const ONLINE_FP8: &str = "online-fp8";

fn formats() -> Vec<&'static str> {
    [Quantization::names(), Packing::names(), vec![ONLINE_FP8]].concat()
}

keys! {
    pub static FIELDS;
    IMAGE: Text = "image", Form::TEXT, "The vendor's image.";
    PARALLEL_ENV: Map = "parallel_env", Form::TEXT_MAP, "Variables for a replica of more than one device.";
    MULTI_NODE_ENV: Map = "multi_node_env", Form::TEXT_MAP, "Variables for a replica of more than one node.";
    RAY: bool = "ray", Form::FLAG, "Its nodes are joined by Ray, not by vLLM's own flags.";
    PIPELINE: bool = "pipeline", Form::FLAG, "`false` if that image has no pipeline parallelism.";
    PIPELINE_BY_HOST: bool = "pipeline_by_host", Form::FLAG, "On several nodes it takes one stage, or one a node.";
    FORMATS: List = "formats", Form::list(&Type::Choice(formats)),
        "The quantized checkpoints that the image loads. With \"online-fp8\" it also makes fp8 from 16 bits.";
    LATENT_NEEDS: List = "latent_needs", Form::TEXTS,
        "The variables and settings without which it refuses a model with latent attention.";
    NIXL: bool = "nixl", Form::FLAG, "The image has NIXL, by which `prefill` hands over its cache.";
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
    pub has_pipeline_by_host: bool,
    /// `None` if they are not known.
    pub formats: Option<Vec<Text>>,
    pub latent_needs: Vec<Text>,
    pub has_nixl: bool,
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
            has_pipeline_by_host: record.is_on(PIPELINE_BY_HOST),
            formats: record.raw(FORMATS).map(|_| record.texts(FORMATS)),
            latent_needs: record.texts(LATENT_NEEDS),
            has_nixl: record.is_on(NIXL),
            unpacks_fp8: record.is_on(UNPACKS_FP8),
            offload_image: record.value(OFFLOAD_IMAGE),
            offload_program: record.value(OFFLOAD_PROGRAM),
            offload_privileged: record.is_on(OFFLOAD_PRIVILEGED),
        })
    }
}
