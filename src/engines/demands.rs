//! What a model and an engine's image demand of the parallel sizes and of each other, and the defaults that meet it.

use crate::base::data::lookup;
use crate::base::source::Spanned;
use crate::catalog::engine_setup::ONLINE_FP8;
use crate::catalog::{EngineSetup, Model, Packing, Quantization, QuantizedPart};
use crate::estimate::Parallel;
use crate::plan::{Engine, Serve};

/// A matrix whose part on each device is not whole blocks of quantized weights.
pub struct BrokenBlocks {
    pub what: &'static str,
    pub width: u64,
    pub parts: u64,
    pub block: u64,
    /// It would do to keep each expert on one device.
    pub is_of_experts: bool,
}

pub fn broken_blocks(model: &Model, parallel: Parallel, has_whole_experts: bool) -> Option<BrokenBlocks> {
    let quantized = model.quantized.filter(|own| own.packing != Some(Packing::Bitsandbytes))?;
    let has_blocks = matches!(quantized.format, Quantization::Fp8 | Quantization::Int4 | Quantization::Mxfp4);
    let block = quantized.group.filter(|_| has_blocks)?;
    let mut matrices = Vec::new();
    if !model.has_experts() {
        matrices.push(("MLP", model.intermediate, parallel.tensor, false));
    } else if quantized.part != QuantizedPart::Experts {
        let dense = model.dense_intermediate.filter(|_| model.dense_layers > Some(0));
        matrices.push(("first MLPs", dense, parallel.tensor, false));
        matrices.push(("shared expert", model.shared_intermediate, parallel.tensor, false));
    }
    // For integers, engines choose smaller groups that fit an expert's parts.
    if model.has_experts() && !has_whole_experts && quantized.format == Quantization::Fp8 {
        matrices.push(("experts", model.intermediate, parallel.expert_shards, true));
    }
    matrices.into_iter().find_map(|(what, width, parts, is_of_experts)| {
        let width = width.filter(|width| parts > 1 && !width.is_multiple_of(parts.saturating_mul(block)))?;
        Some(BrokenBlocks { what, width, parts, block, is_of_experts })
    })
}

/// Whether the engine takes so many stages on so many nodes.
pub fn takes_stages(given: &Serve, setup: Option<&EngineSetup>, stages: u64, nodes: u64) -> bool {
    let by_host = nodes > 1 && setup.is_some_and(|setup| setup.has_pipeline_by_host);
    stages == 1 || (!given.takes_one_stage() && (!by_host || stages == nodes))
}

/// The format that must be loaded, if the image is known to lack it.
pub fn lacking_format(model: &Model, makes_fp8: bool, setup: &EngineSetup) -> Option<&'static str> {
    let needed = model.quantized.map(|quantized| quantized.loader()).or(makes_fp8.then_some(ONLINE_FP8))?;
    setup.formats.as_ref()?.iter().all(|format| format != needed).then_some(needed)
}

/// Whether all that is known says that the chip's own image serves the model as it is.
pub fn is_served_by(model: &Model, makes_fp8: bool, engine: &Engine, setup: &EngineSetup) -> bool {
    let Some(image) = &setup.image else { return false };
    let least = lookup(&model.least_versions, engine.name);
    super::found::version_in(image).is_none_or(|version| least.is_none_or(|least| version >= *least))
        && (model.quantized.is_none() || setup.formats.is_some())
        && lacking_format(model, makes_fp8, setup).is_none()
        && (model.latent.is_none() || setup.latent_needs.is_empty())
}

/// A replica whose sizes are still to be chosen.
pub struct Choice<'c> {
    pub engine: &'c Engine,
    pub setup: Option<&'c EngineSetup>,
    pub model: Option<&'c Model>,
    pub nodes: u64,
    pub per_node: u64,
}

impl Choice<'_> {
    /// The engine's own split, or else the nearest one that starts. What that takes is added to the settings.
    pub fn split(&self, given: &mut Serve) -> Parallel {
        let is_free = given.tensor.is_none();
        if is_free && given.pipeline.is_none() && !self.has_legal_stages(given) {
            given.pipeline = Some(Spanned::nowhere(1));
        }
        let usual = self.of(given);
        if is_free
            && self.has_broken_blocks(given)
            && let Some(mended) = self.others(given, usual.tensor).into_iter().find(|other| self.starts(other))
        {
            *given = mended;
        }
        self.of(given)
    }

    /// Whether nothing in the sizes keeps it from starting.
    pub fn starts(&self, given: &Serve) -> bool {
        let Parallel { tensor, pipeline, expert_shards, .. } = self.of(given);
        let has_whole_experts = given.has_whole_experts();
        let suits = |model: &Model| {
            model.splits_over(tensor)
                && model.layers.is_none_or(|layers| pipeline <= layers)
                && (!has_whole_experts || model.experts.is_some_and(|experts| experts.is_multiple_of(expert_shards)))
        };
        self.model.is_none_or(suits)
            && tensor * pipeline * given.copies_on(self.nodes) == self.nodes * self.per_node
            && self.has_legal_stages(given)
            && (pipeline == 1 || !self.setup.is_some_and(|setup| setup.lacks_pipeline))
            && !self.has_broken_blocks(given)
    }

    fn of(&self, given: &Serve) -> Parallel {
        (self.engine.split)(given, self.nodes, self.per_node)
    }

    fn has_legal_stages(&self, given: &Serve) -> bool {
        takes_stages(given, self.setup, self.of(given).pipeline, self.nodes)
    }

    fn has_broken_blocks(&self, given: &Serve) -> bool {
        let has_whole_experts = given.has_whole_experts();
        self.model.is_some_and(|model| broken_blocks(model, self.of(given), has_whole_experts).is_some())
    }

    /// Settings that keep all that the user gave: with whole experts, and with ever fewer devices to a layer. The
    /// others are then copies that share the experts, or stages.
    fn others(&self, given: &Serve, tensor: u64) -> Vec<Serve> {
        let has_experts = self.model.is_some_and(Model::has_experts);
        let expert_parallel = given.expert_parallel.or(has_experts.then(|| Spanned::nowhere(true)));
        let mut all = vec![Serve { expert_parallel, ..given.clone() }];
        for size in (1..tensor).rev().filter(|size| tensor.is_multiple_of(*size)) {
            let smaller = Serve { tensor: Some(Spanned::nowhere(size)), expert_parallel, ..given.clone() };
            if has_experts && given.data.is_none() {
                let pipeline = Some(Spanned::nowhere(self.of(given).pipeline));
                all.push(Serve { data: Some(Spanned::nowhere(tensor / size)), pipeline, ..smaller.clone() });
            }
            all.push(smaller);
        }
        all
    }
}
