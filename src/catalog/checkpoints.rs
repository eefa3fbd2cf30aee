//! Which known model an id on Hugging Face is a checkpoint of.

use std::sync::Arc;

use super::{Catalog, Model, Packing, Quantization, Quantized};
use crate::base::choice::Named;
use crate::base::library;
use crate::base::text::same_name;
use crate::lang::eval::{Declaration, Module};

const NAMING: &str = include_str!("../../stdlib/checkpoints.txt");

/// The words after the first of a line of that table.
fn listed(first: &str) -> impl Iterator<Item = &'static str> {
    NAMING.lines().find_map(|line| line.strip_prefix(first)).unwrap_or_default().split_whitespace()
}

impl<'a> Catalog<'_, 'a> {
    /// The model of this name or id. The inner `None` is a model whose errors have been reported.
    pub fn model(&self, module: &Module<'a>, name: &str) -> Option<Option<Arc<Model>>> {
        match self.listed_model(module, name) {
            // An alias is another checkpoint, and that is the one to download.
            Some(Some(model))
                if name.contains('/')
                    && !same_name(&model.name, name)
                    && model.hf_id.as_ref().is_none_or(|id| !same_name(id, name)) =>
            {
                Some(Some(Arc::new(Model { hf_id: Some(name.into()), ..(*model).clone() })))
            }
            Some(found) => Some(found),
            None if module.may_have_defined(name) => Some(None),
            None => self.derived_model(module, name).map(|model| Some(Arc::new(model))),
        }
    }

    fn listed_model(&self, module: &Module<'a>, name: &str) -> Option<Option<Arc<Model>>> {
        let has_id = |own: &Declaration<'a>| self.model_of(own).is_some_and(|model| model.has_id(name));
        self.find(module, "model", name, has_id).map(|declaration| self.model_of(&declaration))
    }

    /// A known model under the ending of a quantized checkpoint, or under the name of one who publishes others' models.
    fn derived_model(&self, module: &Module<'a>, id: &str) -> Option<Model> {
        let (owner, name) = id.split_once('/')?;
        let strip = |ending: &str| {
            name.get(..name.len().checked_sub(ending.len())?)
                .filter(|start| name[start.len()..].eq_ignore_ascii_case(ending))
        };
        let is_publisher = listed("publishers").any(|known| known.eq_ignore_ascii_case(owner));
        endings(owner).into_iter().find_map(|(ending, quantized)| {
            let plain = strip(ending)?;
            let model = self.original(module, owner, plain, is_publisher)?;
            let quantized = quantized.or(model.quantized);
            Some(Model {
                name: id.into(),
                hf_id: Some(id.into()),
                quantized,
                is_gated: model.is_gated && !is_publisher,
                ..(*model).clone()
            })
        })
    }

    /// Some makers put `-BF16` where the other checkpoints of a model have their format.
    fn original(&self, module: &Module<'a>, owner: &str, name: &str, is_publisher: bool) -> Option<Arc<Model>> {
        let has_name = |known: &&&str| known.split_once('/').is_some_and(|(_, own)| own.eq_ignore_ascii_case(name));
        let of_maker = || library::headers("model").find_map(|header| header.names.iter().find(has_name));
        self.listed_model(module, &format!("{owner}/{name}"))
            .or_else(|| self.listed_model(module, &format!("{owner}/{name}-BF16")))
            .or_else(|| self.listed_model(module, of_maker().filter(|_| is_publisher)?))?
    }
}

/// Each ending that an id of this owner can have, with the format that it means.
fn endings(owner: &str) -> Vec<(&'static str, Option<Quantized>)> {
    const FP8_BLOCK: u64 = 128;
    let packed =
        |ending: &str| Packing::ALL.iter().copied().find(|way| listed(way.name()).any(|own| ending.contains(own)));
    let mut all = Vec::new();
    for &format in Quantization::ALL {
        for ending in listed(format.name()) {
            let has_blocks = format == Quantization::Fp8
                && (ending.ends_with("block") || listed("blocks").any(|known| known.eq_ignore_ascii_case(owner)));
            let group = has_blocks.then_some(FP8_BLOCK);
            all.push((ending, Some(Quantized { group, packing: packed(ending), ..Quantized::new(format, None) })));
        }
    }
    all.extend(listed("unquantized").chain([""]).map(|ending| (ending, None)));
    all
}
