//! The shapes of TPU slices, by Google's rules.

use super::{Chip, Shape, ShapeRequest};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, count, or_list};
use crate::base::units::Topology;
use crate::base::value::Value;
use crate::lang::schema::{BlockSpec, Form, List, Record, Type, keys};

keys! {
    static FIELDS;
    TOPOLOGIES: List = "topologies", Form::list(&Type::Topology), "The shapes that are listed one by one. Required.";
    DEFAULT: Topology = "default", Form::TOPOLOGY,
        "The shape of a workload that gives no size. By default the smallest.";
    MAX_CHIPS: u64 = "max_chips", Form::integer(1, 1_000_000),
        "Up to this size, shapes of whole 4x4x4 cubes are legal too.";
    SLICE_NAME: Text = "slice_name", Form::TEXT, "What Google's slice names start with.";
    CORES_PER_CHIP: u64 = "cores_per_chip", Form::integer(1, 64),
        "The number in a slice name is the chips times this. Default 1.";
    ZONES: List = "zones", Form::TEXTS, "The zones where GKE offers it.";
    API_TYPE: Text = "api_type", Form::TEXT, "Its type in the Cloud TPU API, if that has it.";
    RUNTIME: Text = "runtime", Form::TEXT, "Its runtime version in the Cloud TPU API.";
    NEEDS_POLICY: bool = "needs_policy", Form::FLAG,
        "A multi-host pool is made with a workload policy, which pods select.";
}

pub static BLOCK: BlockSpec = BlockSpec {
    keyword: "torus",
    doc: "Marks a TPU: its chips come in slices of fixed shapes.",
    fields: &[FIELDS],
    ..BlockSpec::EMPTY
};

/// Large slices are made of cubes with this edge.
const CUBE_EDGE: u64 = 4;
const CUBE: u64 = CUBE_EDGE.pow(3);
const LONGEST_AXIS: u64 = 256;
/// The chips of each host in a slice of several.
const HOST_CHIPS: u64 = 4;

#[derive(Debug)]
pub struct Torus {
    listed: Vec<Topology>,
    default: Topology,
    /// The largest slice of cubes; 0 where there are none.
    max_chips: u64,
    slice_name: Option<Text>,
    cores_per_chip: u64,
    pub zones: Vec<Text>,
    pub api_type: Option<Text>,
    pub runtime: Option<Text>,
    pub needs_policy: bool,
}

impl Torus {
    pub(super) fn read(record: &Record, report: &Reporter) -> Option<Self> {
        let mut listed: Vec<Topology> = record.items(TOPOLOGIES).iter().filter_map(Value::as_topology).collect();
        listed.sort_by_key(Topology::chips);
        if listed.is_empty() && !record.has_failure() {
            report.push(
                Diagnostic::new(Code::MissingField, record.name.span, "this torus has no `topologies`")
                    .help("add `topologies = [2x2, 4x4]`"),
            );
        }
        (!listed.is_empty()).then(|| Self {
            default: record.value(DEFAULT).filter(|default| listed.contains(default)).unwrap_or(listed[0]),
            listed,
            max_chips: record.value(MAX_CHIPS).unwrap_or(0),
            slice_name: record.value(SLICE_NAME),
            cores_per_chip: record.value(CORES_PER_CHIP).unwrap_or(1),
            zones: record.texts(ZONES),
            api_type: record.value(API_TYPE),
            runtime: record.value(RUNTIME),
            needs_policy: record.is_on(NEEDS_POLICY),
        })
    }

    /// Google's name for a slice of this many chips.
    pub fn slice_name(&self, chips: u64) -> String {
        format!("{}-{}", self.slice_name.as_deref().unwrap_or("slice"), chips * self.cores_per_chip)
    }

    /// The topologies with this many chips, the most compact first.
    pub fn topologies(&self, chips: u64) -> Vec<Topology> {
        let mut found: Vec<Topology> =
            self.listed.iter().copied().filter(|topology| topology.chips() == chips).collect();
        if chips <= self.max_chips && chips.is_multiple_of(CUBE) {
            let axes = |longest: u64| (CUBE_EDGE..=longest).step_by(CUBE_EDGE as usize);
            for c in axes(LONGEST_AXIS).filter(|&c| chips.is_multiple_of(c)) {
                for b in axes(c).filter(|&b| (chips / c).is_multiple_of(b)) {
                    let a = chips / c / b;
                    found.extend(
                        Topology::new(&[a, b, c].map(|axis| axis as u32))
                            .filter(|_| a <= b && a.is_multiple_of(CUBE_EDGE)),
                    );
                }
            }
        }
        found
    }

    /// Every number of chips that a slice can have, ascending.
    pub fn sizes(&self) -> Vec<u64> {
        let cubes = (CUBE..=self.max_chips).step_by(CUBE as usize).filter(|&chips| !self.topologies(chips).is_empty());
        let mut sizes: Vec<u64> = self.listed.iter().map(Topology::chips).chain(cubes).collect();
        sizes.dedup();
        sizes
    }

    /// The ways in which a topology is divided among hosts: on one where a machine is that large, and on several.
    pub fn forms(chip: &Chip, topology: Topology) -> impl Iterator<Item = Shape> + use<> {
        let chips = topology.chips();
        let on_one = chip.counts.contains(&chips).then_some((1, chips));
        let on_several =
            (chips > HOST_CHIPS && chips.is_multiple_of(HOST_CHIPS)).then_some((chips / HOST_CHIPS, HOST_CHIPS));
        let forms = on_one
            .into_iter()
            .chain(on_several)
            .chain((on_one.is_none() && on_several.is_none()).then_some((1, chips)));
        forms.map(move |(nodes, chips_per_node)| Shape { nodes, chips_per_node, topology: Some(topology), slices: 1 })
    }

    /// The default shape of each size.
    pub(super) fn ladder(&self, chip: &Chip) -> Vec<Shape> {
        self.sizes()
            .into_iter()
            .filter_map(|chips| Self::forms(chip, *self.topologies(chips).first()?).next())
            .collect()
    }

    pub fn resolve(&self, chip: &Chip, slice: Option<u64>, request: &ShapeRequest) -> Result<Vec<Shape>, Diagnostic> {
        let named = slice.map(|number| self.named_size(chip, number, request.accelerator)).transpose()?;
        let topologies = match request.topology {
            Some(topology) if self.topologies(topology.chips()).contains(&topology) => vec![topology.value],
            Some(topology) => return Err(self.illegal_topology(chip, topology).label(request.accelerator, "the chip")),
            None => self.topologies_for(chip, named, request)?,
        };
        let chips = topologies[0].chips();
        if let Some(named) = named.filter(|named| named.value != chips) {
            return Err(self.name_conflict(named, chips, request));
        }
        if let Some(given) = request.chips.filter(|given| given.value != chips) {
            let error = Diagnostic::new(
                Code::ShapeConflict,
                given.span,
                format!("`chips` is {}, but {} has {chips}", *given, topologies[0]),
            );
            return Err(error.label(request.span(), count(chips, "chip")).help("leave one of the two out"));
        }
        let mut shapes: Vec<Shape> = topologies.iter().flat_map(|topology| Self::forms(chip, *topology)).collect();
        let all = shapes.clone();
        let slices = request.slices.filter(|slices| slices.value > 1);
        type Sieve<'r> = (Option<Spanned<u64>>, &'r dyn Fn(&Shape, u64) -> bool);
        let rules: [Sieve<'_>; 3] = [
            (request.nodes, &|shape, nodes| shape.nodes == nodes),
            (request.chips_per_node, &|shape, each| shape.chips_per_node == each),
            (slices, &|shape, _| shape.nodes > 1),
        ];
        for (given, holds) in rules {
            let Some(given) = given else { continue };
            shapes.retain(|shape| holds(shape, given.value));
            if shapes.is_empty() {
                return Err(wrong_hosts(chip, &all, given.span, Some(given) == slices, request));
            }
        }
        for shape in &mut shapes {
            shape.slices = slices.map_or(1, |slices| slices.value);
        }
        Ok(shapes)
    }

    /// The chips of a slice name that ends in `number`.
    fn named_size(&self, chip: &Chip, number: u64, span: Span) -> Result<Spanned<u64>, Diagnostic> {
        let chips = number / self.cores_per_chip;
        if number.is_multiple_of(self.cores_per_chip) && !self.topologies(chips).is_empty() {
            return Ok(Spanned::new(chips, span));
        }
        let counts = if self.cores_per_chip > 1 {
            format!("; the number counts cores, {} to a chip", self.cores_per_chip)
        } else {
            String::new()
        };
        let nearest =
            or_list(self.nearest_sizes(chips).into_iter().map(|chips| format!("\"{}\"", self.slice_name(chips))));
        Err(Diagnostic::new(Code::Topology, span, format!("{} has no slice of size {number}", chip.name))
            .help(format!("use {nearest}{counts}")))
    }

    fn topologies_for(
        &self,
        chip: &Chip,
        named: Option<Spanned<u64>>,
        request: &ShapeRequest,
    ) -> Result<Vec<Topology>, Diagnostic> {
        let each = request.chips_per_node.map(|each| each.value);
        let from_nodes = request.nodes.map(|nodes| Spanned::new(*nodes * each.unwrap_or(HOST_CHIPS), nodes.span));
        let wanted = request.chips.or(named).or(from_nodes).or(request.chips_per_node);
        let Some(chips) = wanted else { return Ok(vec![self.default]) };
        let found = self.topologies(chips.value);
        if !found.is_empty() {
            return Ok(found);
        }
        let by_nodes = wanted == from_nodes;
        let describe = |size: u64| match (self.topologies(size)[0], by_nodes) {
            (topology, true) => format!("{} ({topology})", count(size.div_ceil(HOST_CHIPS), "node")),
            (topology, false) => format!("{} ({topology})", count(size, "chip")),
        };
        let error = Diagnostic::new(
            Code::ChipCount,
            chips.span,
            format!("{} has no slice of {}", chip.name, count(*chips, "chip")),
        );
        Err(error
            .label(request.accelerator, "the chip")
            .help(format!("use {}", or_list(self.nearest_sizes(*chips).into_iter().map(describe)))))
    }

    /// This size if it is legal, or else the legal ones on either side.
    fn nearest_sizes(&self, chips: u64) -> Vec<u64> {
        let sizes = self.sizes();
        match sizes.binary_search(&chips) {
            Ok(_) => vec![chips],
            Err(above) => sizes[above.saturating_sub(1)..sizes.len().min(above + 1)].to_vec(),
        }
    }

    pub fn illegal_topology(&self, chip: &Chip, topology: Spanned<Topology>) -> Diagnostic {
        let error =
            Diagnostic::new(Code::Topology, topology.span, format!("{} has no topology {}", chip.name, *topology));
        let sorted = |topology: &Topology| {
            let mut axes = topology.axes().to_vec();
            axes.sort_unstable();
            axes
        };
        let same_size = self.topologies(topology.chips());
        if let Some(reordered) = same_size.iter().find(|legal| sorted(legal) == sorted(&topology)) {
            return error.help(format!("the axes go in another order: write {reordered}")).fix(reordered.to_string());
        }
        let axes = self.listed[0].axes().len();
        let rule = if axes == topology.axes().len() { String::new() } else { format!("its slices have {axes} axes: ") };
        let nearest: Vec<Topology> =
            self.nearest_sizes(topology.chips()).into_iter().map(|chips| self.topologies(chips)[0]).collect();
        let shapes = or_list(nearest.iter().map(|near| format!("{near} ({})", count(near.chips(), "chip"))));
        let error = error.help(format!("{rule}use {shapes}; `accelc chips {}` lists all", chip.name));
        if let [only] = nearest[..] { error.fix(only.to_string()) } else { error }
    }

    fn name_conflict(&self, named: Spanned<u64>, chips: u64, request: &ShapeRequest) -> Diagnostic {
        let name = self.slice_name(*named);
        let default = self.topologies(*named)[0];
        let why = if self.cores_per_chip > 1 {
            format!("Google's name counts cores, {} to a chip: ", self.cores_per_chip)
        } else {
            String::new()
        };
        Diagnostic::new(
            Code::ShapeConflict,
            request.span(),
            format!("{name} has {}, not {chips}", count(*named, "chip")),
        )
        .label(named.span, count(*named, "chip"))
        .help(format!("{why}{name} is {default}, and {chips} chips are \"{}\"", self.slice_name(chips)))
    }
}

fn wrong_hosts(chip: &Chip, forms: &[Shape], span: Span, is_multislice: bool, request: &ShapeRequest) -> Diagnostic {
    let topology = forms[0].topology.map(|topology| topology.to_string()).unwrap_or_default();
    let same = forms.iter().filter(|form| form.topology == forms[0].topology);
    let hosts =
        or_list(same.map(|form| format!("{} of {}", count(form.nodes, "host"), count(form.chips_per_node, "chip"))));
    let error = match is_multislice {
        true => Diagnostic::new(
            Code::Topology,
            span,
            format!("multislice needs slices of several hosts, and {topology} is on one host"),
        )
        .help("use a larger slice, or one slice"),
        false => Diagnostic::new(Code::ShapeConflict, span, format!("a {} {topology} slice is {hosts}", chip.name))
            .help("a slice has one pod on each host, so leave `nodes` and `chips_per_node` out"),
    };
    let slice = request.topology.map(|topology| topology.span).or(request.chips.map(|chips| chips.span));
    error.label(slice.unwrap_or(request.accelerator), "the slice")
}
