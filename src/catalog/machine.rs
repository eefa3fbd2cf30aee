//! A machine type that holds a chip: a row of the standard library's table, or a `machine` block.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Catalog, Chip, Choice, Platform};
use crate::base::data::{lookup, override_all};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::library::{self, MachineRow};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, or_list, shown};
use crate::base::units::{GIB, MIB};
use crate::kube::resources;
use crate::lang::eval::Module;
use crate::lang::schema::{BlockSpec, Form, INT32, Map, Record, Type, keys};

keys! {
    static FIELDS;
    CHIPS: u64 = "chips", Form::COUNT, "Its chips. Required.";
    CPU: u64 = "cpu", Form::CORES, "Its cores.";
    MEMORY: u64 = "memory", Form::SIZE, "Its memory.";
    PLATFORM: Platform = "platform", Platform::FORM, "Where it is offered. Default \"gke\".";
    FABRIC: Text = "fabric", Form::TEXT, "The name of its fast network.";
    PRICE: f64 = "price", Form::NUMBER, "US dollars an hour for the whole machine.";
    RESOURCES: Map = "resources", Form::map(&Type::Int(0, INT32)),
        "Its further devices, such as { \"vpc.amazonaws.com/efa\" = 4 }.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "machine",
    name: Some("type"),
    doc: "A machine type that holds this chip, which `machine_type` can then name.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

const EFA: &str = "vpc.amazonaws.com/efa";

#[derive(Debug, Default)]
pub struct Machine {
    pub name: Text,
    pub platform: Platform,
    pub chips: u64,
    pub millicores: Option<u64>,
    pub memory: Option<u64>,
    /// What pods can have of its cores, its memory and its further devices, where that is known.
    pub allocatable: Vec<(Text, u64)>,
    pub fabric: Option<Spanned<Text>>,
    pub gbps: Option<f64>,
    /// GB/s between its chips, if that is not the chip's own.
    pub link: Option<f64>,
    pub price: Option<f64>,
    pub spot_price: Option<f64>,
    pub region: Option<Text>,
    pub price_date: Option<Text>,
    /// GKE's accelerator label, if that is not the chip's own.
    pub label: Option<Text>,
    pub unconfirmed: Vec<&'static str>,
}

impl Machine {
    /// The user's own machines of a chip, then the table's for the nearest chip of the standard library that it
    /// extends.
    pub(super) fn of_chip(record: &Record, lineage: &[Text], report: &Reporter) -> Vec<Arc<Self>> {
        let standard =
            lineage.iter().rev().find_map(|name| library::headers("accelerator").find(|header| header.name() == name));
        let rows = library::MACHINES.iter().filter(|row| standard.is_some_and(|header| header.name() == row.chip));
        let mut all: Vec<Self> = rows.clone().map(Self::of_row).collect();
        for platform in Platform::all() {
            all.extend(rows.clone().filter_map(|row| Self::resold(row, platform)));
        }
        let mut own = Vec::new();
        for block in record.blocks(&BLOCK) {
            let adjusted = all.extract_if(.., |machine| machine.name == block.name.value).next();
            own.extend(Self::read(block, adjusted, report));
        }
        own.into_iter().chain(all).map(Arc::new).collect()
    }

    fn read(record: &Record, adjusted: Option<Self>, report: &Reporter) -> Option<Self> {
        if adjusted.is_none() {
            record.require(CHIPS, "8", report);
        }
        let mut base = adjusted.unwrap_or_default();
        let resized = [(resources::CPU, CPU), (resources::MEMORY, MEMORY)];
        base.allocatable
            .retain(|(name, _)| resized.iter().all(|(resource, key)| name != resource || record.raw(*key).is_none()));
        for (name, entry) in record.entries(RESOURCES) {
            override_all(&mut base.allocatable, [(name.clone(), entry.value.as_amount())]);
        }
        Some(Self {
            name: record.name.value.clone(),
            platform: record.value(PLATFORM).unwrap_or(base.platform),
            chips: record.value(CHIPS).or(Some(base.chips)).filter(|&chips| chips > 0)?,
            millicores: record.value(CPU).or(base.millicores),
            memory: record.value(MEMORY).or(base.memory),
            fabric: record.get(FABRIC).or(base.fabric),
            price: record.value(PRICE).or(base.price),
            price_date: base.price_date.filter(|_| record.raw(PRICE).is_none()),
            ..base
        })
    }

    fn of_row(row: &MachineRow) -> Self {
        let count = |cell: &str| cell.parse::<u64>().ok();
        let text = |cell: &'static str| (!cell.is_empty()).then(|| Text::new_static(cell));
        let (device, devices) = row.devices.split_once(':').unwrap_or((EFA, row.devices));
        let for_pods = [
            (resources::CPU, count(row.pod_cores)),
            (resources::MEMORY, count(row.pod_mib).map(|mib| mib * MIB)),
            (device, count(devices)),
        ];
        Self {
            name: Text::new_static(row.name),
            platform: Platform::named(row.platform).unwrap_or_default(),
            chips: count(row.chips).unwrap_or(1),
            millicores: count(row.cores).map(|cores| cores * 1000),
            memory: count(row.gib).map(|gib| gib * GIB),
            allocatable: for_pods
                .into_iter()
                .filter_map(|(name, amount)| Some((Text::new_static(name), amount?)))
                .collect(),
            fabric: text(row.fabric).map(Spanned::nowhere),
            gbps: row.gbps.parse().ok(),
            link: row.link.parse().ok(),
            price: row.price.parse().ok(),
            spot_price: row.spot.parse().ok(),
            region: text(row.region),
            price_date: text(row.date),
            label: text(row.label),
            unconfirmed: row.unconfirmed.split_whitespace().collect(),
        }
    }

    /// A machine as another platform offers it, which has prices of its own and keeps its own share for the system.
    fn resold(row: &MachineRow, platform: Platform) -> Option<Self> {
        let name = platform.name_for(Platform::named(row.platform)?, row.name)?;
        let mut machine = Self { name, platform, price: None, spot_price: None, region: None, ..Self::of_row(row) };
        machine.unconfirmed.push("allocatable");
        Some(machine)
    }

    pub fn for_pods(&self, resource: &str) -> Option<u64> {
        lookup(&self.allocatable, resource).copied()
    }

    /// All that it has of a resource, of which the system keeps some.
    pub fn whole(&self, resource: &str) -> Option<u64> {
        match resource {
            resources::CPU => self.millicores,
            resources::MEMORY => self.memory,
            _ => self.for_pods(resource),
        }
    }

    pub fn is_unconfirmed(&self, what: &str) -> bool {
        self.unconfirmed.contains(&what)
    }

    /// A cluster that is run by hand may stand in any cloud.
    pub fn is_on(&self, platform: Option<Platform>) -> bool {
        platform.is_none_or(|platform| platform == self.platform || platform.is_own_site)
    }

    /// Whether it may be chosen for a workload that names no machine.
    pub fn is_candidate_on(&self, platform: Option<Platform>) -> bool {
        platform == Some(self.platform) || (self.is_on(platform) && self.platform.machines_by_default)
    }

    pub fn check_platform(&self, platform: Option<Platform>, span: Span) -> Result<(), Diagnostic> {
        let Some(other) = platform.filter(|_| !self.is_on(platform)) else { return Ok(()) };
        let message = format!("{} is a machine of \"{}\", and this is on \"{other}\"", self.name, self.platform);
        Err(Diagnostic::new(Code::Platform, span, message)
            .help(format!("`accelc machines --platform {other}` lists those that are")))
    }
}

/// A machine type, and the chip that it holds.
#[derive(Clone)]
pub struct MachineChoice {
    pub chip: Arc<Chip>,
    pub machine: Arc<Machine>,
}

impl MachineChoice {
    /// The more exact of its own chip and another that is named beside it, if the two agree.
    pub fn agree(&self, named: &Choice) -> Option<Choice> {
        if named.chip.is_a(&self.chip) {
            return Some(named.clone());
        }
        self.chip.is_a(&named.chip).then(|| Choice { chip: self.chip.clone(), slice: named.slice })
    }

    pub fn conflict(&self, named: &Chip, span: Span, machine: Span) -> Diagnostic {
        let message = format!("{} has {} chips, not {}", self.machine.name, self.chip.name, named.name);
        let others =
            named.machines.iter().filter(|other| other.platform == self.machine.platform).map(|other| &other.name);
        let help = match others.clone().next() {
            Some(_) => format!("leave `accelerator` out, or use the machine {}", or_list(others)),
            None => "leave `accelerator` out, or set `machine_type = null`".into(),
        };
        Diagnostic::new(Code::Conflict, span, message).label(machine, "the machine").help(help)
    }
}

impl<'a> Catalog<'_, 'a> {
    /// The machine type of this name, if one is known.
    pub fn machine(&self, module: &Module<'a>, name: &str) -> Option<MachineChoice> {
        let holding = |chip: Arc<Chip>| {
            let machine = chip.machines.iter().find(|machine| machine.name.eq_ignore_ascii_case(name))?.clone();
            Some(MachineChoice { chip, machine })
        };
        let listed = || {
            let row = library::MACHINES.iter().find(|row| row.name.eq_ignore_ascii_case(name))?;
            holding(self.chip_of(&*self.find(module, "accelerator", row.chip, |_| false)?)?)
        };
        listed().or_else(|| self.chips(module).iter().cloned().find_map(holding))
    }

    /// Every machine type, each once.
    pub fn machines(&self, module: &Module<'a>) -> Vec<MachineChoice> {
        let mut seen = FxHashSet::default();
        let mut all = Vec::new();
        for chip in self.chips(module).iter() {
            let new = chip.machines.iter().filter(|machine| seen.insert(machine.name.clone()));
            all.extend(new.map(|machine| MachineChoice { chip: chip.clone(), machine: machine.clone() }));
        }
        all
    }

    pub fn unknown_machine(&self, module: &Module<'a>, name: &Spanned<Text>) -> Diagnostic {
        const MOST: usize = 3;
        let error =
            Diagnostic::new(Code::UnknownAccelerator, name.span, format!("unknown machine type {}", shown(name)));
        let wanted = name.to_lowercase();
        let all =
            if name.len() < 100 && self.report().wants_suggestions() { self.machines(module) } else { Vec::new() };
        let distance = |known: &Text| strsim::osa_distance(&wanted, &known.to_lowercase());
        let mut near: Vec<(usize, &Text)> =
            all.iter().map(|each| (distance(&each.machine.name), &each.machine.name)).collect();
        near.retain(|(distance, known)| *distance <= name.len() / 3 + 1 || known.to_lowercase().starts_with(&wanted));
        near.sort();
        if near.is_empty() {
            return error.help(
                "`accelc machines` lists those that are known, and a `machine` block in an accelerator adds one",
            );
        }
        let error = error.help(format!(
            "did you mean {}?",
            or_list(near.iter().take(MOST).map(|(_, known)| format!("\"{known}\"")))
        ));
        let is_clear = near.get(1).is_none_or(|second| second.0 > near[0].0);
        if is_clear { error.fix(format!("\"{}\"", near[0].1)) } else { error }
    }
}
