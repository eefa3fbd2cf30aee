//! A machine type that holds a chip.

use crate::base::diagnostic::Reporter;
use crate::base::text::Text;
use crate::lang::schema::{BlockSpec, Form, Record, keys};

keys! {
    static FIELDS;
    CHIPS: u64 = "chips", Form::COUNT, "Its chips. Required.";
    CPU: u64 = "cpu", Form::CORES, "Its cores.";
    MEMORY: u64 = "memory", Form::SIZE, "Its memory.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "machine",
    name: Some("type"),
    doc: "A GKE machine type that holds this chip.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

#[derive(Debug)]
pub struct Machine {
    pub name: Text,
    pub chips: u64,
    pub millicores: Option<u64>,
    pub memory: Option<u64>,
}

impl Machine {
    pub(super) fn read(record: &Record, report: &Reporter) -> Option<Self> {
        record.require(CHIPS, "8", report);
        Some(Self {
            name: record.name.value.clone(),
            chips: record.value(CHIPS)?,
            millicores: record.value(CPU),
            memory: record.value(MEMORY),
        })
    }
}
