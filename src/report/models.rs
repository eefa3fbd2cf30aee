//! `accelc models`: the known models.

use serde::Serialize;

use super::{Report, large, or_dash, table};
use crate::base::choice::Named;
use crate::base::data::Data;
use crate::base::text::Text;
use crate::base::units::gib;
use crate::catalog::Model;
use crate::engines;
use crate::estimate::{Inference, Parallel};

#[derive(Serialize)]
pub struct ModelFacts {
    name: Text,
    hf_id: Option<Text>,
    ids: Vec<Text>,
    parameters: Option<u64>,
    layers: Option<u64>,
    hidden: Option<u64>,
    heads: Option<u64>,
    kv_heads: Option<u64>,
    experts: Option<u64>,
    active_experts: Option<u64>,
    context: Option<u64>,
    quantization: Option<&'static str>,
    weight_bytes: Option<u64>,
    gated: bool,
    sources: Data,
}

impl ModelFacts {
    pub fn of(model: &Model) -> Self {
        let loaded = Inference::new(model, engines::usual_precision(Some(model)), Parallel::new(1, 1, 1), 1.0);
        Self {
            name: model.name.clone(),
            hf_id: model.hf_id.clone(),
            ids: model.ids.clone(),
            parameters: model.parameters,
            layers: model.layers,
            hidden: model.hidden,
            heads: model.heads,
            kv_heads: model.kv_heads,
            experts: model.experts,
            active_experts: model.active_experts,
            context: model.context,
            quantization: model.quantized.map(|quantized| quantized.format.name()),
            weight_bytes: loaded.weight_bytes().ok().map(|bytes| bytes as u64),
            gated: model.is_gated,
            sources: Data::from_pairs(&model.sources),
        }
    }

    fn weights(&self) -> String {
        let format = self.quantization.map(|format| format!(" in {format}")).unwrap_or_default();
        or_dash(self.weight_bytes.map(|bytes| gib(bytes as f64) + &format))
    }

    /// Those of its figures that are known, by what they are.
    pub fn figures(&self) -> Vec<(&'static str, String)> {
        let counts = [
            ("layers", self.layers),
            ("width", self.hidden),
            ("heads", self.heads),
            ("KV heads", self.kv_heads),
            ("experts", self.experts),
            ("active experts", self.active_experts),
            ("context", self.context),
        ];
        let mut figures = vec![
            ("parameters", or_dash(self.parameters.map(|count| large(count as f64)))),
            ("weights", self.weights()),
        ];
        figures.extend(counts.into_iter().filter_map(|(what, count)| Some((what, count?.to_string()))));
        figures.extend(self.ids.iter().map(|id| ("id", id.to_string())));
        figures.extend(self.sources.entries().iter().map(|(_, source)| ("source", or_dash(source.text()))));
        figures
    }
}

impl Report for ModelFacts {
    fn to_text(&self) -> String {
        table([&self.name, ""], self.figures().into_iter().map(|(what, figure)| [what.into(), figure]))
    }
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct AllModels(pub Vec<ModelFacts>);

impl Report for AllModels {
    fn to_text(&self) -> String {
        let row = |facts: &ModelFacts| {
            let parameters = or_dash(facts.parameters.map(|count| large(count as f64)));
            [facts.name.to_string(), parameters, facts.weights(), or_dash(facts.context), or_dash(facts.hf_id.as_ref())]
        };
        table(["NAME", "PARAMETERS", "WEIGHTS", "CONTEXT", "ID"], self.0.iter().map(row))
            + "\nEach is also known by its Instruct and quantized ids. `accelc models NAME` gives its \
                shape and its source.\n"
    }
}
