//! The chips of a group, the nodes that it selects, and their price.

use std::sync::Arc;

use super::assemble::Resolved;
use super::{Assignment, Checker};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Spanned;
use crate::base::text::{Text, shown};
use crate::catalog::{Capacity, Chip, Platform, Pool, Selector, ShapeRequest, Share};
use crate::plan::{Hardware, Price, fields};

/// The part of a chip that `share` names. Such a part cannot talk to others, so there is one.
pub fn share(chip: &Chip, name: &Spanned<Text>, request: &ShapeRequest) -> Result<Share, Diagnostic> {
    let share = chip.share(name, request)?;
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
        elsewhere
            .map(|name| Spanned::new(name, part.early.at(fields::ACCELERATOR)))
            .or_else(|| part.record.get(fields::PLATFORM))
    }

    /// The hardware, and what steers a pod to it before the user has a say.
    pub(super) fn hardware(&self, part: &Resolved<'_>) -> Option<(Hardware, Selector)> {
        let (record, report) = (&part.record, self.report());
        let asked = Capacity::read(record.get(fields::SPOT), record.get(fields::RESERVATION), report);
        let Assignment { chip, shape, share, pool, request, .. } = part.assignment?;
        let platform = self.platform(part);
        if let Some(platform) = platform {
            report.check(chip.check_platform(platform.value, platform.span));
        }
        let platform = platform.map(|platform| platform.value);
        let capacity = match pool {
            Some(pool) => report.ok(self.agree_with(pool, part, &asked)).map_or(&asked, |()| &pool.capacity),
            None => &asked,
        };
        if asked != Capacity::OnDemand && platform == Some(Platform::Generic) && pool.is_none() && chip.torus.is_none()
        {
            let error = Diagnostic::new(
                Code::Platform,
                record.place(&[fields::RESERVATION.name, fields::SPOT.name]),
                "a generic cluster has no standard label for spot or reserved nodes",
            );
            report.push(error.help("select them with `node_selector`, or set `platform` to \"gke\" or \"eks\""));
        }
        let selector = Selector::new(chip, *shape, share.as_ref(), platform, capacity, pool.map(Arc::as_ref));
        let hardware = Hardware {
            chip: chip.clone(),
            shape: *shape,
            share: share.clone(),
            platform,
            resource: selector.resource.clone(),
            pool: pool.cloned(),
            price: price(part.assignment?),
            request: *request,
        };
        Some((hardware, selector))
    }

    /// Holds what the workload says about capacity and platform against what the pool is.
    fn agree_with(&self, pool: &Pool, part: &Resolved<'_>, asked: &Capacity) -> Result<(), Diagnostic> {
        let (record, of_cluster) = (&part.record, part.cluster.and_then(|cluster| cluster.platform.as_ref()));
        let is_slurm = part.cluster.is_some_and(|cluster| cluster.is_slurm());
        let (field, problem) = match asked {
            Capacity::Spot if pool.capacity != *asked => (fields::SPOT.name, "is not spot capacity".into()),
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

fn price(Assignment { chip, shape, share, pool, .. }: &Assignment<'_>) -> Option<Price> {
    let parts = share.as_ref().map_or(Some(1), |share| share.per_chip)?;
    let units = if chip.is_cpu() { shape.pods() } else { shape.all_chips() } as f64 / parts as f64;
    let of_site = pool.and_then(|pool| pool.price).map(|price| Price {
        per_hour: price * units,
        date: None,
        is_unconfirmed: false,
    });
    of_site.or_else(|| {
        Some(Price {
            per_hour: chip.price? * units,
            date: chip.price_date.clone(),
            is_unconfirmed: chip.is_unconfirmed("price"),
        })
    })
}
