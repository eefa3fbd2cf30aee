//! Which known model an id on Hugging Face is a checkpoint of.

use std::sync::Arc;

use super::{Catalog, Model, Quantization, Quantized};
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
        let endings =
            Quantization::ALL.iter().flat_map(|format| listed(format.name()).map(|ending| (ending, Some(*format))));
        let is_publisher = listed("publishers").any(|known| known.eq_ignore_ascii_case(owner));
        endings.chain(listed("unquantized").chain([""]).map(|ending| (ending, None))).find_map(|(ending, format)| {
            let plain = strip(ending)?;
            let has_name =
                |known: &&&str| known.split_once('/').is_some_and(|(_, own)| own.eq_ignore_ascii_case(plain));
            let original = || {
                library::headers("model").find_map(|header| header.names.iter().find(has_name)).filter(|_| is_publisher)
            };
            let model = self
                .listed_model(module, &format!("{owner}/{plain}"))
                .or_else(|| self.listed_model(module, original()?))??;
            let quantized = format.map(|format| Quantized::new(format, None)).or(model.quantized);
            Some(Model {
                name: id.into(),
                hf_id: Some(id.into()),
                quantized,
                is_gated: model.is_gated && !is_publisher,
                ..(*model).clone()
            })
        })
    }
}
