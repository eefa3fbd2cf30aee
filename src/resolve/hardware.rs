//! The chips of a group, the nodes that it selects, and their price.

use std::sync::Arc;

use super::assemble::Resolved;
use super::{Assignment, Checker, HARDWARE};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, shown};
use crate::base::units::parse_size;
use crate::catalog::{Allocation, Capacity, Chip, Cluster, NodeWish, Platform, Pool, Selector, ShapeRequest, Share};
use crate::plan::{Connection, Hardware, Price, fields};

/// The part of a chip that `share` names. Such a part cannot talk to others, so there is one.
pub fn share(
    chip: &Chip,
    name: &Spanned<Text>,
    request: &ShapeRequest,
    allocation: Allocation,
) -> Result<Share, Diagnostic> {
    let share = match parse_size(name) {
        // Only NVIDIA's can be parts of several chips.
        Some(bytes) if chip.other_names.hami_resource.is_none() => {
            return chip.sized_share(Spanned::new(bytes, name.span), allocation);
        }
        Some(bytes) => &chip.sized_share(Spanned::new(bytes, name.span), allocation)?,
        None if allocation == Allocation::Hami => {
            return Err(Diagnostic::new(Code::Share, name.span, "with HAMi, `share` is a size")
                .help("write it as in `share = 20Gi`"));
        }
        None => chip.share(name, request)?,
    };
    match [request.chips, request.chips_per_node, request.nodes].into_iter().flatten().find(|amount| amount.value > 1) {
        None => Ok(share.clone()),
        Some(amount) => {
            let kind = chip.share_kind.as_deref().unwrap_or("share");
            Err(Diagnostic::new(
                Code::Share,
                amount.span,
                format!("a workload can have only one {kind}: parts of chips cannot talk to each other"),
            )
            .label(name.span, "part of one chip")
            .help("ask for one chip, or remove `share` to get whole ones"))
        }
    }
}

impl<'a> Checker<'_, 'a> {
    /// The platform that the flag, the cluster or the workload names, and where a message about it should point.
    pub(super) fn platform(&self, part: &Resolved<'_>) -> Option<Spanned<Platform>> {
        let elsewhere = self.flags.platform.or_else(|| part.cluster?.platform);
        let of_machine = || {
            part.assignment?
                .machine
                .as_ref()
                .filter(|_| !part.cluster.is_some_and(Cluster::is_slurm))
                .map(|machine| machine.platform)
        };
        let at_hardware = |name: Platform| Spanned::new(name, part.early.place(HARDWARE));
        elsewhere
            .map(at_hardware)
            .or_else(|| part.record.get(fields::PLATFORM))
            .or_else(|| of_machine().map(at_hardware))
    }

    /// The hardware, and what steers a pod to it before the user has a say.
    pub(super) fn hardware(&self, part: &Resolved<'_>, parts: &[Resolved<'_>]) -> Option<(Hardware, Selector)> {
        let (record, report) = (&part.record, self.report());
        let asked = Capacity::read(record.get(fields::SPOT), record.get(fields::RESERVATION), report);
        let platform = self.platform(part);
        let asked =
            asked.or_flex_start(record.get(fields::FLEX_START), platform.map(|platform| platform.value), report);
        let Assignment { chip, shape, share, pool, request, machine, allocation, .. } = part.assignment?;
        let platform = platform.or(record
            .span(fields::FLEX_START)
            .filter(|_| asked == Capacity::FlexStart)
            .map(|span| Spanned::new(Platform::gke(), span)));
        if let Some(platform) = platform {
            report.check(chip.check_platform(platform.value, platform.span));
        }
        let platform = platform.map(|platform| platform.value);
        if let Some(machine) = machine.as_ref().filter(|machine| machine.span.is_written()) {
            report.ok(machine.check_platform(platform, machine.span))?;
        }
        let capacity = match pool {
            Some(pool) => report.ok(self.agree_with(pool, part, &asked)).map_or(&asked, |()| &pool.capacity),
            None => &asked,
        };
        if let Some(platform) = platform
            && pool.is_none()
            && chip.torus.is_none()
            && asked.terms(platform).is_empty()
        {
            let nodes = if asked == Capacity::Spot { "spot" } else { "reserved" };
            let message = format!("platform \"{platform}\" has no standard label for {nodes} nodes");
            let span = record.place(&[fields::RESERVATION.name, fields::SPOT.name]);
            report.push(Diagnostic::new(Code::Platform, span, message).help("select them with `node_selector`"));
        }
        let mut hardware = Hardware {
            chip: chip.clone(),
            shape: *shape,
            share: share.clone(),
            platform,
            resource: Text::default(),
            pool: pool.cloned(),
            machine: machine.clone(),
            allocation: *allocation,
            connection: Connection::Alone,
            price: None,
            request: *request,
        };
        let with_chips = parts.iter().filter_map(|part| part.assignment).filter(|other| !other.chip.is_cpu());
        // The steps of a pipeline do not run together.
        let has_other_roles = with_chips.count() > 1 && !parts.iter().any(|part| part.record.may_have(fields::AFTER));
        self.connect(&mut hardware, part, shape.pods() > 1 || (!chip.is_cpu() && has_other_roles))?;
        let selector = Selector::new(NodeWish {
            chip,
            shape: *shape,
            share: share.as_ref(),
            platform: hardware.platform,
            capacity,
            pool: pool.map(Arc::as_ref),
            machine: hardware.machine.as_ref().map(|machine| &*machine.value),
            allocation: *allocation,
        });
        hardware.resource = selector.resource.clone();
        hardware.price = price(&hardware, *capacity == Capacity::Spot);
        Some((hardware, selector))
    }

    /// Holds what the workload says about capacity and platform against what the pool is.
    fn agree_with(&self, pool: &Pool, part: &Resolved<'_>, asked: &Capacity) -> Result<(), Diagnostic> {
        let (record, of_cluster) = (&part.record, part.cluster.and_then(|cluster| cluster.platform.as_ref()));
        let is_slurm = part.cluster.is_some_and(|cluster| cluster.is_slurm());
        let (field, problem) = match asked {
            Capacity::Spot if pool.capacity != *asked => (fields::SPOT.name, "is not spot capacity".into()),
            Capacity::FlexStart if pool.capacity != *asked => {
                (fields::FLEX_START.name, "is not flex-start capacity".into())
            }
            _ if pool.capacity == Capacity::FlexStart && record.value(fields::FLEX_START) == Some(false) => {
                (fields::FLEX_START.name, "is flex-start capacity".into())
            }
            Capacity::Reserved(name) if pool.capacity != *asked && !is_slurm => {
                (fields::RESERVATION.name, format!("is not in reservation {}", shown(name)))
            }
            _ if pool.capacity == Capacity::Spot && record.value(fields::SPOT) == Some(false) => {
                (fields::SPOT.name, "is spot capacity".into())
            }
            _ => match record
                .value(fields::PLATFORM)
                .zip(of_cluster)
                .filter(|(own, theirs)| own != *theirs && self.flags.platform.is_none())
            {
                Some((own, theirs)) => (fields::PLATFORM.name, format!("is on {theirs}, not {own}")),
                None => return Ok(()),
            },
        };
        Err(Diagnostic::new(Code::PoolMismatch, record.at(field), format!("pool `{}` {problem}", pool.name))
            .help(format!("remove `{field}`, or add a pool that suits it")))
    }
}

fn price(Hardware { chip, shape, share, pool, machine, .. }: &Hardware, is_spot: bool) -> Option<Price> {
    let parts = share.as_ref().map_or(Some(1), |share| share.per_chip)?;
    let units = if chip.is_cpu() { shape.pods() } else { shape.all_chips() } as f64 / parts as f64;
    let each = match pool.as_ref().and_then(|pool| pool.price) {
        Some(per_hour) => Price { per_hour, date: None, is_unconfirmed: false },
        None => Price::of_one(chip, machine.as_ref().map(|machine| &*machine.value), is_spot)?,
    };
    Some(Price { per_hour: each.per_hour * units, ..each })
}
