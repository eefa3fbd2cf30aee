//! `accelc chips`: the tables of chips, and one chip's legal shapes.

use serde::Serialize;

use super::{Report, dollars, or_dash, table};
use crate::base::data::Data;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{Text, and_list};
use crate::base::units::gib;
use crate::catalog::{Chip, Choice, Shape, ShapeRequest, Torus, describe_counts};

const UNCONFIRMED: &str = "? marks a figure that is unconfirmed, and - one that is unknown.";

#[derive(Serialize)]
pub struct Facts {
    name: Text,
    vendor: Text,
    description: Text,
    aliases: Vec<Text>,
    resource: Option<Text>,
    memory_bytes: Option<u64>,
    least_memory_bytes: Option<u64>,
    tflops: Option<f64>,
    fp8_tflops: Option<f64>,
    bandwidth_gb_per_s: Option<f64>,
    link_gb_per_s: Option<f64>,
    capability: Option<f64>,
    architecture: Option<Text>,
    #[serde(skip)]
    listed_as: Text,
    price_per_hour: Option<f64>,
    price_date: Option<Text>,
    chips_per_node: Vec<u64>,
    multi_node_chips: Vec<u64>,
    precisions: Vec<String>,
    shares: Vec<Text>,
    unconfirmed: Vec<Text>,
    sources: Data,
}

impl Facts {
    pub fn of(chip: &Chip) -> Self {
        let counts = |counts: &[u64]| counts.iter().copied().filter(|&count| count > 0).collect();
        Self {
            name: chip.name.clone(),
            vendor: chip.vendor.clone(),
            description: chip.description.clone(),
            aliases: chip.aliases.clone(),
            resource: Some(chip.resource.clone()).filter(|resource| !resource.is_empty()),
            memory_bytes: chip.memory,
            least_memory_bytes: chip.least_memory,
            tflops: chip.tflops,
            fp8_tflops: chip.fp8_tflops,
            bandwidth_gb_per_s: chip.bandwidth,
            link_gb_per_s: chip.link,
            capability: chip.capability,
            architecture: chip.architecture.clone(),
            listed_as: chip.listed_as.clone().unwrap_or(chip.name.clone()),
            price_per_hour: chip.price,
            price_date: chip.price.and(chip.price_date.clone()),
            chips_per_node: counts(&chip.counts),
            multi_node_chips: if chip.torus.is_some() { Vec::new() } else { counts(&chip.multi_node_counts) },
            precisions: chip.precisions.iter().map(ToString::to_string).collect(),
            shares: chip.shares.iter().map(|share| share.name.clone()).collect(),
            unconfirmed: chip.unconfirmed.clone(),
            sources: Data::from_pairs(&chip.sources),
        }
    }

    fn marked(&self, field: &str, figure: Option<String>) -> String {
        or_dash(
            figure.map(|figure| if self.unconfirmed.iter().any(|name| name == field) { figure + "?" } else { figure }),
        )
    }

    /// Its figures, by what they are.
    pub fn figures(&self) -> [(&'static str, String); 8] {
        let least = self
            .least_memory_bytes
            .map(|bytes| format!("{} to ", gib(bytes as f64).trim_end_matches(" GiB")))
            .unwrap_or_default();
        [
            ("memory", self.marked("memory", self.memory_bytes.map(|bytes| least + &gib(bytes as f64)))),
            ("TFLOPS", self.marked("tflops", self.tflops.map(|tflops| tflops.to_string()))),
            ("fp8 TFLOPS", self.marked("fp8_tflops", self.fp8_tflops.map(|tflops| tflops.to_string()))),
            ("link GB/s", self.marked("link", self.link_gb_per_s.map(|link| link.to_string()))),
            ("GB/s", self.marked("bandwidth", self.bandwidth_gb_per_s.map(|bandwidth| bandwidth.to_string()))),
            ("$/hour", self.marked("price", self.price_per_hour.map(dollars))),
            (
                "per pod",
                self.marked(
                    "chips_per_node",
                    Some(describe_counts(&self.chips_per_node)).filter(|_| !self.chips_per_node.is_empty()),
                ),
            ),
            ("resource", self.marked("resource", self.resource.as_ref().map(Text::to_string))),
        ]
    }
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct AllChips(pub Vec<Facts>);

impl Report for AllChips {
    fn to_text(&self) -> String {
        let row = |facts: &Facts| {
            let [memory, tflops, fp8, link, bandwidth, price, counts, _] = facts.figures().map(|(_, figure)| figure);
            [facts.listed_as.to_string(), facts.vendor.to_string(), memory, tflops, fp8, bandwidth, link, price, counts]
        };
        let table = table(
            ["NAME", "VENDOR", "MEMORY", "TFLOPS", "FP8", "GB/S", "LINK", "$/HOUR", "PER POD"],
            self.0.iter().map(row),
        );
        format!("{table}\n{UNCONFIRMED} `accelc chips NAME` gives the resource, shapes, dates and sources.\n")
    }
}

#[derive(Serialize)]
pub struct OneChip {
    #[serde(flatten)]
    facts: Facts,
    /// For a TPU.
    slices: Vec<Slice>,
}

#[derive(Serialize)]
struct Slice {
    name: String,
    topology: String,
    chips: u64,
    hosts: u64,
    chips_per_host: u64,
    machine_type: Option<Text>,
}

impl OneChip {
    /// `shapes` are those of a slice name; without one, all are listed.
    pub fn of(Choice { chip, slice }: &Choice, request: &ShapeRequest) -> Result<Self, Diagnostic> {
        let mut slices = Vec::new();
        if let Some(torus) = &chip.torus {
            let all = || {
                torus
                    .sizes()
                    .into_iter()
                    .flat_map(|chips| torus.topologies(chips))
                    .flat_map(|topology| Torus::forms(chip, topology))
                    .collect()
            };
            let shapes: Vec<Shape> = if slice.is_some() { torus.resolve(chip, *slice, request)? } else { all() };
            slices.extend(shapes.into_iter().map(|shape| Slice {
                name: torus.slice_name(shape.chips()),
                topology: or_dash(shape.topology),
                chips: shape.chips(),
                hosts: shape.nodes,
                chips_per_host: shape.chips_per_node,
                machine_type: chip.gke_machine(shape.chips_per_node).map(|machine| machine.name.clone()),
            }));
        }
        Ok(Self { facts: Facts::of(chip), slices })
    }
}

impl Report for OneChip {
    fn to_text(&self) -> String {
        let facts = &self.facts;
        let list = |items: &[Text]| Some(and_list(items)).filter(|_| !items.is_empty());
        let several = Some(describe_counts(&facts.multi_node_chips)).filter(|_| !facts.multi_node_chips.is_empty());
        let more = [
            ("price of", facts.price_date.as_ref().map(Text::to_string)),
            ("compute capability", facts.capability.map(|capability| format!("{capability:.1}"))),
            ("CPU", facts.architecture.as_ref().map(Text::to_string)),
            ("each of several pods", several),
            ("precisions", Some(and_list(&facts.precisions)).filter(|_| !facts.precisions.is_empty())),
            ("shares", list(&facts.shares)),
            ("also called", list(&facts.aliases)),
            ("unconfirmed", list(&facts.unconfirmed)),
        ];
        let rows = facts.figures().into_iter().chain(more.into_iter().filter_map(|(name, text)| Some((name, text?))));
        let mut sections = vec![table([&facts.name, &facts.description], rows.map(|(name, text)| [name.into(), text]))];
        if !self.slices.is_empty() {
            let row = |slice: &Slice| {
                [
                    slice.name.clone(),
                    slice.topology.clone(),
                    slice.chips.to_string(),
                    format!("{} × {}", slice.hosts, slice.chips_per_host),
                    or_dash(slice.machine_type.as_ref()),
                ]
            };
            sections
                .push(table(["SLICE", "TOPOLOGY", "CHIPS", "HOSTS × CHIPS", "MACHINE"], self.slices.iter().map(row)));
        }
        if !facts.sources.is_empty() {
            sections.push(table(
                ["FOR", "SOURCE"],
                facts.sources.entries().iter().map(|(subject, source)| [subject.to_string(), or_dash(source.text())]),
            ));
        }
        sections.join("\n") + "\n" + UNCONFIRMED + "\n"
    }
}
