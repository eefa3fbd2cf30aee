//! From what the user asks for to nodes and chips per node, for chips that are simply counted.

use super::{Chip, Choice};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::limits;
use crate::base::source::{Span, Spanned};
use crate::base::text::{count, or_list};
use crate::base::units::Topology;

/// The hardware of one slice, and how many slices there are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub nodes: u64,
    pub chips_per_node: u64,
    pub topology: Option<Topology>,
    pub slices: u64,
}

impl Shape {
    pub fn plain(nodes: u64, chips_per_node: u64) -> Self {
        Self { nodes, chips_per_node, topology: None, slices: 1 }
    }

    /// The chips of one slice.
    pub fn chips(self) -> u64 {
        self.nodes * self.chips_per_node
    }

    pub fn all_chips(self) -> u64 {
        self.chips() * self.slices
    }

    pub fn pods(self) -> u64 {
        self.nodes * self.slices
    }

    /// The field that asks for this shape.
    pub fn as_field(self) -> String {
        self.topology.map_or(format!("chips = {}", self.chips()), |topology| format!("topology = {topology}"))
    }
}

/// The hardware fields as they were written.
#[derive(Debug, Clone, Copy, Default)]
pub struct ShapeRequest {
    /// The one name that this is about, and all of `accelerator`, which may be a list.
    pub accelerator: Span,
    pub all_accelerators: Span,
    pub chips: Option<Spanned<u64>>,
    pub nodes: Option<Spanned<u64>>,
    pub chips_per_node: Option<Spanned<u64>>,
    pub topology: Option<Spanned<Topology>>,
    pub slices: Option<Spanned<u64>>,
}

impl ShapeRequest {
    /// The field that gives the size of one slice.
    pub fn size(&self) -> Span {
        let counts = self.chips.or(self.nodes).map(|count| count.span);
        self.topology.map(|topology| topology.span).or(counts).unwrap_or(self.all_accelerators)
    }

    /// The field that gives the chips of one node.
    pub fn node_size(&self) -> Span {
        self.chips_per_node.filter(|_| self.topology.is_none()).map_or(self.size(), |each| each.span)
    }

    /// The field that says most about the size.
    pub fn span(&self) -> Span {
        let counts = self.chips.or(self.nodes).or(self.chips_per_node).map(|count| count.span);
        self.topology.map(|topology| topology.span).or(counts).unwrap_or(self.accelerator)
    }
}

impl Choice {
    /// Every shape that a request could mean, the default first. There is at least one.
    ///
    /// `node_size` is the chips of a node, where a pool tells it.
    pub fn shapes(&self, request: &ShapeRequest, node_size: Option<u64>) -> Result<Vec<Shape>, Diagnostic> {
        let chip = &*self.chip;
        let shapes = match &chip.torus {
            Some(torus) => torus.resolve(chip, self.slice, request)?,
            None => {
                let larger = request.chips_per_node.map(|each| each.value).filter(|&each| each <= chip.largest_node());
                vec![chip.counted_shape(request, node_size.unwrap_or(chip.node_size().max(larger.unwrap_or(0))))?]
            }
        };
        if shapes[0].pods() > limits::NODES {
            let span = request.slices.or(request.nodes).map_or(request.span(), |count| count.span);
            return Err(Diagnostic::new(
                Code::Limit,
                span,
                format!("{} nodes are more than the limit of 100,000", shapes[0].pods()),
            ));
        }
        Ok(shapes)
    }
}

impl Chip {
    /// The counts that a pod may have on nodes of this size.
    pub fn legal_counts(&self, nodes: u64, node_size: u64) -> Vec<u64> {
        let table = if nodes > 1 { &self.multi_node_counts } else { &self.counts };
        let mut legal: Vec<u64> = table.iter().copied().filter(|&count| count <= node_size).collect();
        // A site's nodes may be larger than any in the tables. A chip that takes every count takes these too.
        let takes_any = table.len() as u64 == self.node_size();
        legal.extend((self.node_size() + 1..=node_size).filter(|&count| takes_any || count == node_size));
        legal
    }

    /// Legal shapes from the smallest up: the counts of one node, then whole nodes.
    pub fn ladder(&self) -> Vec<Shape> {
        const MOST_NODES: u64 = 1_024;
        if let Some(torus) = &self.torus {
            return torus.ladder(self);
        }
        let on_several = self
            .multi_node_counts
            .last()
            .into_iter()
            .flat_map(|&size| (2..=MOST_NODES).map(move |nodes| Shape::plain(nodes, size)));
        self.counts.iter().map(|&chips| Shape::plain(1, chips)).chain(on_several).collect()
    }

    fn counted_shape(&self, request: &ShapeRequest, node_size: u64) -> Result<Shape, Diagnostic> {
        self.refuse_foreign_fields(request)?;
        if self.is_cpu() {
            return Ok(Shape::plain(request.nodes.map_or(1, |nodes| nodes.value), 0));
        }
        let (nodes, each) = match (request.chips, request.nodes, request.chips_per_node) {
            (None, None, None) => (1, self.counts[0]),
            (None, nodes, Some(each)) => (nodes.map_or(1, |nodes| nodes.value), each.value),
            (None, Some(nodes), None) => {
                (nodes.value, self.legal_counts(*nodes, node_size).last().copied().unwrap_or(node_size))
            }
            (Some(chips), None, None) if *chips <= node_size => (1, chips.value),
            (Some(chips), None, None) if chips.is_multiple_of(node_size) => (*chips / node_size, node_size),
            (Some(chips), None, None) => return Err(self.not_whole_nodes(chips, node_size, request)),
            (Some(chips), Some(nodes), None) => (nodes.value, share_out(chips, nodes, "among", "node")?),
            (Some(chips), None, Some(each)) => (share_out(chips, each, "into nodes of", "chip")?, each.value),
            (Some(chips), Some(nodes), Some(each)) if *chips == *nodes * *each => (nodes.value, each.value),
            (Some(chips), Some(nodes), Some(each)) => {
                let product = *nodes * *each;
                let parts = format!("{} of {}", count(*nodes, "node"), count(*each, "chip"));
                return Err(Diagnostic::new(
                    Code::ShapeConflict,
                    chips.span,
                    format!("`chips` is {}, but {parts} are {product}", *chips),
                )
                .label(nodes.span, count(*nodes, "node"))
                .label(each.span, format!("{} each", count(*each, "chip")))
                .help(format!("write `chips = {product}`, or leave one of the three out")));
            }
        };
        let is_in_table =
            each <= node_size && (if nodes > 1 { &self.multi_node_counts } else { &self.counts }).contains(&each);
        if is_in_table || self.legal_counts(nodes, node_size).contains(&each) {
            return Ok(Shape::plain(nodes, each));
        }
        let span = request.chips_per_node.map_or(request.span(), |each| each.span);
        let error = self.illegal_count(each, nodes, node_size, span).label(request.accelerator, "the chip");
        Err(request.nodes.into_iter().fold(error, |error, nodes| error.label(nodes.span, count(*nodes, "node"))))
    }

    pub fn illegal_count(&self, each: u64, nodes: u64, node_size: u64, span: Span) -> Diagnostic {
        let pod = if nodes > 1 { "each of several pods" } else { "a pod" };
        let message = format!("{pod} cannot have {each} {} chips", self.name);
        let more = if each > node_size { "; for more, use more nodes" } else { "" };
        Diagnostic::new(Code::ChipCount, span, message)
            .help(format!("{pod} can have {}{more}", describe_counts(&self.legal_counts(nodes, node_size))))
    }

    fn refuse_foreign_fields(&self, request: &ShapeRequest) -> Result<(), Diagnostic> {
        let refuse = |code, span, message: String, help: String| {
            Err(Diagnostic::new(code, span, message).label(request.accelerator, "the chip").help(help))
        };
        if let Some(topology) = request.topology {
            let help = if self.is_cpu() { "remove it".into() } else { format!("write `chips = {}`", topology.chips()) };
            return refuse(
                Code::Topology,
                topology.span,
                format!("`topology` is for TPUs, and {} has none", self.name),
                help,
            );
        }
        if let Some(slices) = request.slices.filter(|slices| slices.value > 1) {
            return refuse(
                Code::Topology,
                slices.span,
                format!("`slices` is for TPUs, and {} has none", self.name),
                "ask for more `nodes`".into(),
            );
        }
        match request.chips.or(request.chips_per_node).filter(|_| self.is_cpu()) {
            Some(chips) => refuse(
                Code::ChipCount,
                chips.span,
                "a CPU workload has no chips".into(),
                "ask for cores with `cpu`, and for pods with `nodes`".into(),
            ),
            None => Ok(()),
        }
    }

    fn not_whole_nodes(&self, chips: Spanned<u64>, node_size: u64, request: &ShapeRequest) -> Diagnostic {
        let below = *chips / node_size * node_size;
        let legal = self.legal_counts(2, node_size);
        let spread = legal.iter().rev().find(|&&each| each > 1 && chips.is_multiple_of(each));
        let spread =
            spread.map(|each| format!(", or add `nodes = {}` for {each} on each", *chips / each)).unwrap_or_default();
        Diagnostic::new(
            Code::ChipCount,
            chips.span,
            format!("{} {} chips are more than one node of {node_size}, and not whole nodes", *chips, self.name),
        )
        .label(request.accelerator, "the chip")
        .help(format!("use {below} or {}{spread}", below + node_size))
    }
}

fn share_out(chips: Spanned<u64>, by: Spanned<u64>, how: &str, noun: &str) -> Result<u64, Diagnostic> {
    if chips.is_multiple_of(*by) {
        return Ok(*chips / *by);
    }
    let below = *chips / *by * *by;
    let nearest = or_list([below, below + *by].into_iter().filter(|&chips| chips > 0));
    Err(Diagnostic::new(
        Code::ShapeConflict,
        chips.span,
        format!("{} cannot be divided evenly {how} {}", count(*chips, "chip"), count(*by, noun)),
    )
    .label(by.span, count(*by, noun))
    .help(format!("use {nearest} chips")))
}

/// "1, 2, 4 or 8", "1 to 8", "1 to 8, 10 or 12".
pub fn describe_counts(counts: &[u64]) -> String {
    let runs = counts.chunk_by(|a, b| a + 1 == *b).flat_map(|run| match run {
        [first, _, _, .., last] => vec![format!("{first} to {last}")],
        _ => run.iter().map(u64::to_string).collect(),
    });
    or_list(runs)
}
