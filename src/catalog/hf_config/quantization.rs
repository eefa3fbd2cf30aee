//! The format of a checkpoint, from its `quantization_config` or from ModelOpt's file.

use crate::base::choice::Named;
use crate::base::data::Data;
use crate::catalog::{Packing, Quantization, Quantized, QuantizedPart};

/// The weights that share a scale in MXFP4. In NVFP4 they are half as many.
const MXFP4_GROUP: u64 = 32;

pub fn read(settings: &Data) -> Option<Quantized> {
    let groups = settings.get("config_groups").entries().iter().map(|(_, group)| group.get("weights"));
    let narrowest = groups.min_by_key(|weights| weights.get("num_bits").count()).unwrap_or(&Data::Null);
    let is_on = |key: &str| *settings.get(key) == Data::Bool(true);
    let method = settings.get("quant_method").text().unwrap_or_default();
    // With mixed precision, ModelOpt names an algorithm for each layer.
    let of_layers = settings.get("quantized_layers").entries().iter().map(|(_, layer)| layer);
    let algorithms: Vec<&str> = of_layers.chain([settings]).filter_map(|one| one.get("quant_algo").text()).collect();
    let has_algorithm = |part: &str| algorithms.iter().any(|algorithm| algorithm.contains(part));
    let bits = match method {
        _ if is_on("load_in_4bit") || has_algorithm("4") => 4,
        _ if is_on("load_in_8bit") || has_algorithm("8") => 8,
        "fp8" | "fbgemm_fp8" => 8,
        "mxfp4" => 4,
        _ => settings.get("bits").count().or(settings.get("w_bit").count()).or(narrowest.get("num_bits").count())?,
    };
    let group = settings.get("group_size").count().or(narrowest.get("group_size").count());
    let block = settings.at("weight_block_size.1").count().or(narrowest.at("block_structure.1").count());
    let is_float = method.contains("fp")
        || has_algorithm(if bits == 4 { "FP4" } else { "FP8" })
        || narrowest.get("type").text() == Some("float");
    let format = match bits {
        4 if method == "mxfp4" || (is_float && group == Some(MXFP4_GROUP)) => Quantization::Mxfp4,
        4 if is_float => Quantization::Nvfp4,
        1..=4 => Quantization::Int4,
        8 if is_float => Quantization::Fp8,
        5..=16 => Quantization::Int8,
        _ => return None,
    };
    Some(Quantized {
        bits: bits as f64,
        group: block.or(group).filter(|&size| size > 0),
        packing: Packing::named(method),
        ..Quantized::new(format, part(settings, format))
    })
}

/// `None` if it keeps no more than is usual for the format.
fn part(settings: &Data, format: Quantization) -> Option<QuantizedPart> {
    let lists = ["modules_to_not_convert", "ignore", "exclude_modules"];
    let kept: Vec<&str> = lists.iter().flat_map(|key| settings.get(key).items()).filter_map(Data::text).collect();
    let keeps_attention = kept
        .iter()
        .any(|name| name.trim_end_matches(['.', '*']).ends_with("self_attn") || name.ends_with("self_attn.o_proj"));
    match (keeps_attention, kept.iter().any(|name| name.contains("shared_expert"))) {
        (true, true) => Some(QuantizedPart::Experts),
        (true, false) if format != Quantization::Mxfp4 => Some(QuantizedPart::Mlp),
        _ => None,
    }
}
