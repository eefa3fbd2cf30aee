//! The hardware that a role or a workload accepts, and the hardware that it gets.

use std::sync::Arc;

use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Span, Spanned};
use crate::base::text::Text;
use crate::base::units::parse_size;
use crate::catalog::{Allocation, Chip, Choice, Machine, Pool, Shape, ShapeRequest, Share};
use crate::lang::schema::Record;
use crate::plan::fields;

/// One accelerator that is acceptable, and the size that is asked of it.
#[derive(Clone)]
pub struct Alternative {
    pub choice: Choice,
    pub request: ShapeRequest,
}

/// What the first round has read of a role, or of a workload without roles.
pub struct Demand {
    /// Its position among the roles.
    pub role: Option<usize>,
    pub early: Record,
    /// In order of preference. There are none if any of its fields has an error.
    pub alternatives: Vec<Alternative>,
    pub machine: Option<Spanned<Arc<Machine>>>,
}

#[derive(Clone)]
pub struct Assignment<'p> {
    /// The position of the alternative that it meets. A pool may have a more exact chip than that.
    pub alternative: usize,
    pub request: ShapeRequest,
    pub chip: Arc<Chip>,
    pub shape: Shape,
    pub share: Option<Share>,
    pub pool: Option<&'p Arc<Pool>>,
    /// It has a place if the workload names it.
    pub machine: Option<Spanned<Arc<Machine>>>,
    pub allocation: Allocation,
}

impl Demand {
    /// The first alternative that has the shape that is asked for, when there are no pools to choose from.
    pub fn by_the_tables<'p>(&self, report: &Reporter) -> Option<Assignment<'p>> {
        let mut first_error = None;
        for alternative in 0..self.alternatives.len() {
            match self.assignments(alternative, None) {
                Ok(assignments) => return assignments.into_iter().next(),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        report.extend(first_error);
        None
    }

    /// What one alternative could mean, the default first, alone or on the nodes of a pool.
    pub fn assignments<'p>(
        &self,
        alternative: usize,
        pool: Option<&'p Arc<Pool>>,
    ) -> Result<Vec<Assignment<'p>>, Diagnostic> {
        let Alternative { choice: asked, request } = &self.alternatives[alternative];
        let chip = pool.map(|pool| &pool.chip).filter(|chip| chip.is_a(&asked.chip)).unwrap_or(&asked.chip);
        let allocation = self.allocation(chip, pool.map(Arc::as_ref))?;
        let share = self.early.get(fields::SHARE).map(|name| share(chip, &name, request, allocation)).transpose()?;

        let node_size = self.machine.as_ref().map(|machine| machine.chips);
        let node_size = node_size.or(pool.map(|pool| pool.shape.chips_per_node));
        let choice = Choice { chip: chip.clone(), slice: asked.slice };
        let shapes = choice.shapes(&self.completed(*request, chip, share.as_ref()), node_size)?;

        let machine = self.machine.clone().or_else(|| pool?.machine.clone().map(Spanned::nowhere));
        let assignments = shapes.into_iter().map(|shape| Assignment {
            alternative,
            request: *request,
            chip: chip.clone(),
            shape,
            share: share.clone(),
            pool,
            machine: machine.clone(),
            allocation,
        });
        Ok(assignments.collect())
    }

    fn allocation(&self, chip: &Chip, pool: Option<&Pool>) -> Result<Allocation, Diagnostic> {
        if chip.is_cpu() {
            return Ok(Allocation::default());
        }
        // A cluster's way is meant for those of its chips that can be handed out in that way.
        let of_pool =
            pool.and_then(|pool| pool.allocation).filter(|way| chip.check_allocation(*way, Span::NOWHERE).is_ok());
        let allocation = self.early.value(fields::ALLOCATION).or(of_pool).unwrap_or_default();
        chip.check_allocation(allocation, self.early.at(fields::ALLOCATION))?;
        Ok(allocation)
    }

    /// The request with what follows from a share or a machine.
    fn completed(&self, mut request: ShapeRequest, chip: &Chip, share: Option<&Share>) -> ShapeRequest {
        if share.is_some_and(|share| !share.is_sized) {
            request.nodes = None;
        }
        let has_count = request.chips.or(request.nodes).is_some() || share.is_some();
        if let Some(machine) = &self.machine
            && (chip.torus.is_some() || !has_count)
        {
            request.chips_per_node.get_or_insert(Spanned::new(machine.chips, machine.span));
        }
        request
    }
}

/// The part of a chip that `share` names. Such a part cannot talk to others, so there is one.
fn share(
    chip: &Chip,
    name: &Spanned<Text>,
    request: &ShapeRequest,
    allocation: Allocation,
) -> Result<Share, Diagnostic> {
    let share = match parse_size(name) {
        Some(bytes) => chip.sized_share(Spanned::new(bytes, name.span), allocation)?,
        None if allocation == Allocation::Hami => {
            let error = Diagnostic::new(Code::Share, name.span, "with HAMi, `share` is a size");
            return Err(error.help("write it as in `share = 20Gi`"));
        }
        None => chip.share(name, request)?.clone(),
    };
    // Where HAMi hands out the chip under its own resource, a pod can have parts of several.
    if parse_size(name).is_some() && chip.other_names.hami_resource.is_none() {
        return Ok(share);
    }
    let amounts = [request.chips, request.chips_per_node, request.nodes];
    let Some(several) = amounts.into_iter().flatten().find(|amount| amount.value > 1) else { return Ok(share) };
    let kind = chip.share_kind.as_deref().unwrap_or("share");
    let message = format!("a workload can have only one {kind}: parts of chips cannot talk to each other");
    Err(Diagnostic::new(Code::Share, several.span, message)
        .label(name.span, "part of one chip")
        .help("ask for one chip, or remove `share` to get whole ones"))
}
