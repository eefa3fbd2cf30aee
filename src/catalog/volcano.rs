//! What Huawei's plugin for Volcano must be told about a chip.

use crate::base::diagnostic::Reporter;
use crate::base::text::Text;
use crate::lang::schema::{BlockSpec, Form, Record, keys};

keys! {
    static FIELDS;
    RING: Text = "ring", Form::TEXT, "The value of the label ring-controller.atlas. Required.";
    POLICY: Text = "policy", Form::TEXT, "The value of the annotation huawei.com/schedule_policy.";
    SUPER_POD: bool = "super_pod", Form::FLAG, "Jobs need the annotation sp-block.";
    RANK_TABLE: bool = "rank_table", Form::FLAG, "Its chips have addresses, and find each other through a rank table.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "volcano",
    doc: "Marks an Ascend chip: what Huawei's plugin for Volcano must be told.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

#[derive(Debug)]
pub struct Volcano {
    pub ring: Text,
    pub policy: Option<Text>,
    pub super_pod: bool,
    pub rank_table: bool,
}

impl Volcano {
    pub(super) fn read(record: &Record, report: &Reporter) -> Option<Self> {
        record.require(RING, "\"ascend-910b\"", report);
        Some(Self {
            ring: record.value(RING)?,
            policy: record.value(POLICY),
            super_pod: record.is_on(SUPER_POD),
            rank_table: record.is_on(RANK_TABLE),
        })
    }
}
