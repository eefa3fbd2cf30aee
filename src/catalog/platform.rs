//! Who runs a Kubernetes cluster, and so which labels and taints its nodes have. stdlib/platforms.accel is the table.

use std::fmt;
use std::ops::Deref;
use std::sync::LazyLock;

use super::{Term, builtin};
use crate::base::data::Data;
use crate::base::text::Text;
use crate::base::value::Value;
use crate::kube::names::INSTANCE_TYPE_LABEL;
use crate::lang::schema::{BlockSpec, Form, List, Map, Record, Type, keys};

keys! {
    static FIELDS;
    OWN_SITE: bool = "own_site", Form::FLAG, "It stands for clusters that are run by hand, in any cloud or none.";
    LABELS_BY_DEFAULT: bool = "labels_by_default", Form::FLAG, "Pods that name no platform accept its labels.";
    MACHINES_BY_DEFAULT: bool = "machines_by_default", Form::FLAG,
        "Its machines are considered where nothing names a platform.";
    LABEL_PREFIXES: List = "label_prefixes", Form::TEXTS, "An inventory with a label that starts so is of this one.";
    NODE_SELECTOR: Map = "node_selector", Form::TEXT_MAP, "Labels that every pod selects.";
    MACHINE_LABEL: Text = "machine_label", Form::TEXT, "The label that holds a node's machine type.";
    SELECTS_BY_CHIP: bool = "selects_by_chip", Form::FLAG,
        "It makes nodes for a plain selector of the chip, so pods select neither a machine nor alternatives.";
    MACHINES_OF: Text = "machines_of", Form::TEXT, "Another platform, whose machines it offers under other names.";
    MACHINE_PREFIX: Text = "machine_prefix", Form::TEXT, "What it puts before those names.";
    MISSING_MACHINES: List = "missing_machines", Form::TEXTS, "How the names start of those that it does not offer.";
    CHIP_TOLERATIONS: List = "chip_tolerations", Form::MAPS, "What pods with chips must tolerate.";
    SPOT: List = "spot", Form::list(&Type::Map(&Type::Scalar)), "The labels of spot nodes, as alternatives.";
    SPOT_TAINT: Text = "spot_taint", Form::TEXT, "The taint of spot nodes.";
    FLEX_START_LABEL: Text = "flex_start_label", Form::TEXT, "The label that is true on flex-start nodes.";
    RESERVATION_LABEL: Text = "reservation_label", Form::TEXT, "The label that holds a node's reservation.";
    LEVELS: List = "levels", Form::TEXTS, "The labels that tell where in the network a node is, widest first.";
    MOUNTS_BUCKETS: bool = "mounts_buckets", Form::FLAG, "It may have the driver that mounts Cloud Storage.";
}

static BLOCK: BlockSpec = BlockSpec { keyword: "platform", name: Some("name"), fields: &[FIELDS], ..BlockSpec::EMPTY };

static ALL: LazyLock<Vec<Facts>> =
    LazyLock::new(|| builtin::read_all(include_str!("../../stdlib/platforms.accel"), &BLOCK, Facts::read));

/// The fields of a `platform` block.
#[derive(Debug)]
pub struct Facts {
    name: Text,
    pub is_own_site: bool,
    pub labels_by_default: bool,
    pub machines_by_default: bool,
    pub label_prefixes: Vec<Text>,
    pub node_selector: Vec<(Text, Text)>,
    pub machine_label: Text,
    pub selects_by_chip: bool,
    machines_of: Option<Text>,
    machine_prefix: Text,
    missing_machines: Vec<Text>,
    pub chip_tolerations: Vec<Data>,
    pub spot: Vec<Term>,
    pub spot_taint: Option<Text>,
    pub flex_start_label: Option<Text>,
    pub reservation_label: Option<Text>,
    pub levels: Vec<Text>,
    pub mounts_buckets: bool,
}

impl Facts {
    fn read(record: &Record) -> Self {
        Self {
            name: record.name.value.clone(),
            is_own_site: record.is_on(OWN_SITE),
            labels_by_default: record.is_on(LABELS_BY_DEFAULT),
            machines_by_default: record.is_on(MACHINES_BY_DEFAULT),
            label_prefixes: record.texts(LABEL_PREFIXES),
            node_selector: record.text_map(NODE_SELECTOR),
            machine_label: record.value(MACHINE_LABEL).unwrap_or(INSTANCE_TYPE_LABEL.into()),
            selects_by_chip: record.is_on(SELECTS_BY_CHIP),
            machines_of: record.value(MACHINES_OF),
            machine_prefix: record.value(MACHINE_PREFIX).unwrap_or_default(),
            missing_machines: record.texts(MISSING_MACHINES),
            chip_tolerations: record.items(CHIP_TOLERATIONS).iter().filter_map(|item| item.to_data().ok()).collect(),
            spot: record.items(SPOT).iter().map(term).collect(),
            spot_taint: record.value(SPOT_TAINT),
            flex_start_label: record.value(FLEX_START_LABEL),
            reservation_label: record.value(RESERVATION_LABEL),
            levels: record.texts(LEVELS),
            mounts_buckets: record.is_on(MOUNTS_BUCKETS),
        }
    }
}

fn term(labels: &Value) -> Term {
    labels.entries().map(|(key, entry)| (key.clone(), entry.value.scalar_text().into_iter().collect())).collect()
}

#[derive(Debug, Clone, Copy)]
pub struct Platform(&'static Facts);

impl Platform {
    pub const FORM: Form<Self> = Form { ty: Type::Choice(Self::names), read: |value| Self::named(value.as_text()?) };

    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        ALL.iter().map(Self)
    }

    pub fn names() -> Vec<&'static str> {
        Self::all().map(Self::name).collect()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|platform| platform.name() == name)
    }

    pub fn name(self) -> &'static str {
        &self.0.name
    }

    /// It has the TPUs, and `infra` writes its node pools.
    pub fn gke() -> Self {
        Self::named("gke").expect("the table has it")
    }

    /// Its labels are those of the vendors' own operators.
    pub fn generic() -> Self {
        Self::named("generic").expect("the table has it")
    }

    /// The platform whose machines it offers.
    pub fn base(self) -> Self {
        self.machines_of.as_deref().and_then(Self::named).unwrap_or(self)
    }

    /// What it calls a machine of another platform, if it offers that.
    pub fn name_for(self, platform: Self, machine: &str) -> Option<Text> {
        let is_missing = self.missing_machines.iter().any(|start| machine.starts_with(start.as_str()));
        (self != platform && self.base() == platform && !is_missing)
            .then(|| format!("{}{machine}", self.machine_prefix).into())
    }
}

impl Deref for Platform {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        self.0
    }
}

impl PartialEq for Platform {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Default for Platform {
    fn default() -> Self {
        Self::gke()
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
