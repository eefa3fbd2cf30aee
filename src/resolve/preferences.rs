//! The `placement` block: how to choose among the clusters that fit.

use crate::base::choice::choices;
use crate::lang::schema::{BlockSpec, Form, List, Type, keys};

keys! {
    pub static FIELDS;
    REGIONS: List = "regions", Form::one_or_more(&Type::Text), "Regions in order of preference. Others come last.";
    DATASETS: List = "datasets", Form::one_or_more(&Type::Text),
        "The datasets that it reads. A cluster that holds them is preferred.";
    PREFER: Preference = "prefer", Form::CHOICE,
        "What decides after the accelerator and the region. Default \"headroom\".";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "placement",
    doc: "How to choose among the clusters that fit.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

choices! { pub enum Preference { Headroom = "headroom", Cost = "cost", Performance = "performance" } }
