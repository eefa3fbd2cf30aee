//! A place where workloads run: its pools, its queues and its site's names.

use std::rc::Rc;

use super::{Catalog, Pool, inventory};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::text::{Text, and_list, shown};
use crate::kube::names::{check_dns_label, check_label_value, check_object_name};
use crate::lang::eval::{Declaration, Module};
use crate::lang::schema::Record;

/// How Slurm runs an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Container {
    #[default]
    None,
    Apptainer,
    Pyxis,
}

#[derive(Default)]
pub struct Cluster<'a> {
    pub name: Text,
    pub span: Option<Span>,
    pub is_slurm: bool,
    pub platform: Option<Text>,
    pub project: Option<Text>,
    pub zone: Option<Text>,
    pub location: Option<Text>,
    pub region: Option<Text>,
    pub datasets: Vec<Text>,
    pub account: Option<Text>,
    pub container: Container,
    pub volcano: Option<bool>,
    pub defaults: Option<Rc<Declaration<'a>>>,
    pub pools: Vec<Pool<'a>>,
    pub queues: Vec<Queue>,
}

pub struct Queue {
    pub name: Text,
    pub span: Span,
    pub namespace: Option<Text>,
    /// By pool. `None` is all of every pool.
    pub quota: Option<Vec<(Text, u64)>>,
}

impl Queue {
    /// The chips of a pool, or the cores of a CPU pool, that it may hold. `None` is all that there are.
    pub fn quota_of(&self, pool: &Pool<'_>) -> Option<u64> {
        let listed = crate::base::data::lookup(self.quota.as_ref()?, &pool.name).copied();
        listed.or((!pool.chip.is_cpu()).then_some(0))
    }
}

impl<'a> Cluster<'a> {
    pub(super) fn read(record: &Record, catalog: &Catalog<'_, 'a>, module: &Module<'a>) -> Option<Self> {
        let report = catalog.report();
        report.check(check_dns_label(&record.name, "a cluster"));
        let pools: Vec<Option<Pool<'a>>> =
            record.blocks("pool").map(|pool| Pool::read(pool, catalog, module)).collect();
        let mut cluster = Self {
            name: record.name.value.clone(),
            span: Some(record.name.span),
            is_slurm: record.text("scheduler").is_some_and(|scheduler| scheduler == "slurm"),
            platform: record.text("platform"),
            project: record.text("project"),
            zone: record.text("zone"),
            location: record.text("location"),
            region: record.text("region"),
            datasets: record.texts("datasets"),
            account: record.text("account"),
            container: match record.text("container").as_deref() {
                Some("apptainer") => Container::Apptainer,
                Some("pyxis") => Container::Pyxis,
                _ => Container::None,
            },
            volcano: record.flag("volcano"),
            defaults: defaults(record, catalog, module),
            pools: pools.into_iter().collect::<Option<_>>()?,
            queues: Vec::new(),
        };
        if let Some(path) = record.text_at("inventory") {
            let (name, text) = report.ok(catalog.evaluator.read_beside(&path, path.span, limits::INVENTORY_BYTES))?;
            let listing = report.ok(inventory::Listing::parse(&name, &text).map_err(|error| error.at(path.span)))?;
            for found in inventory::sites(vec![listing], &catalog.chips(module)) {
                found.unknown_chips().for_each(|warning| report.push(warning.at(path.span)));
                cluster.platform = cluster.platform.or(found.cluster.platform);
                cluster.pools.extend(found.cluster.pools);
            }
        } else if cluster.pools.is_empty() && !record.may_have("inventory") {
            let help = "add `pool \"gpu\" { accelerator = \"h100\", nodes = 4 }`, or an `inventory`";
            report.push(Diagnostic::new(Code::MissingField, record.name.span, "this cluster has no pool").help(help));
        }
        cluster.queues = record.blocks("queue").map(|queue| cluster.queue(queue, report)).collect();
        if !record.may_have("scheduler") || record.value("scheduler").is_some() {
            cluster.check_fields(record, report);
        }
        Some(cluster)
    }

    fn queue(&self, record: &Record, report: &Reporter) -> Queue {
        if !self.is_slurm {
            report.check(
                check_object_name(&record.name, "a queue")
                    .and_then(|()| check_label_value(&record.name, record.name.span)),
            );
        }
        record
            .text_at("namespace")
            .into_iter()
            .for_each(|namespace| report.check(check_dns_label(&namespace, "a namespace")));
        let pools = || self.pools.iter().map(|pool| pool.name.as_str());
        let quota = record.entries("quota").filter_map(|(pool, entry)| {
            if !pools().any(|known| known == pool) {
                let error = Diagnostic::new(
                    Code::Queue,
                    entry.key,
                    format!("cluster `{}` has no pool {}", self.name, shown(pool)),
                );
                report.push(error.suggest_string(pool, pools()));
            }
            Some((pool.clone(), entry.value.as_number()? as u64))
        });
        let quota = Some(quota.collect()).filter(|_| record.value("quota").is_some());
        Queue { name: record.name.value.clone(), span: record.name.span, namespace: record.text("namespace"), quota }
    }

    /// Refuses what belongs to the other scheduler, and what the platform or the zone does not have.
    fn check_fields(&self, record: &Record, report: &Reporter) {
        let (fields, scheduler): (&[&str], _) = match self.is_slurm {
            true => (
                &[
                    "platform",
                    "inventory",
                    "resource",
                    "node_selector",
                    "tolerations",
                    "spot",
                    "share",
                    "autoscale",
                    "min_nodes",
                ],
                "Kubernetes",
            ),
            false => (&["account", "container", "queue", "gres"], "Slurm"),
        };
        for block in std::iter::once(record).chain(record.blocks("pool")) {
            for field in fields.iter().filter_map(|name| block.field(name)) {
                let help = if self.is_slurm {
                    "remove it"
                } else {
                    "remove it, or add `scheduler = \"slurm\"` to the cluster"
                };
                report.push(
                    Diagnostic::new(
                        Code::Unsupported,
                        field.key,
                        format!("`{}` is for {scheduler} clusters", field.name),
                    )
                    .help(help),
                );
            }
        }
        for (pool, block) in self.pools.iter().zip(record.blocks("pool")) {
            let (at, torus) = (block.place(&["accelerator"]), pool.chip.torus.as_ref());
            if pool.is_queued_resource {
                report.check(self.check_queued_resource(pool, block.place(&["provision"])));
            } else if let Some(platform) = &self.platform {
                report.check(pool.chip.check_platform(platform, at));
            }
            let zones = torus.map(|torus| &torus.zones).filter(|zones| !zones.is_empty());
            if let Some((zone, zones)) = record.text_at("zone").zip(zones).filter(|(zone, zones)| !zones.contains(zone))
            {
                let warning = Diagnostic::new(
                    Code::MayWait,
                    at,
                    format!("{} is not known to be offered in {}", pool.chip.name, shown(&zone)),
                );
                report.push(
                    warning
                        .label(zone.span, "the zone")
                        .help(format!("Google lists {}; the list changes", and_list(zones))),
                );
            }
        }
    }

    fn check_queued_resource(&self, pool: &Pool<'_>, span: Span) -> Result<(), Diagnostic> {
        if pool.chip.torus.as_ref().is_none_or(|torus| torus.runtime.is_none() || torus.api_type.is_none()) {
            let message = format!("the Cloud TPU API has no {}, so it cannot be a queued resource", pool.chip.name);
            return Err(
                Diagnostic::new(Code::Unsupported, span, message).help("remove `provision`, for a GKE node pool")
            );
        }
        if self.project.is_none() || self.zone.is_none() {
            return Err(Diagnostic::new(
                Code::MissingField,
                span,
                "a queued resource needs the cluster's `project` and `zone`",
            )
            .help("add them to the cluster"));
        }
        Ok(())
    }
}

/// The template that a cluster or pool names as `defaults`.
pub(super) fn defaults<'a>(
    record: &Record,
    catalog: &Catalog<'_, 'a>,
    module: &Module<'a>,
) -> Option<Rc<Declaration<'a>>> {
    let name = record.text_at("defaults")?;
    let template = module.find("template", &name).inspect(|template| template.used.set(true));
    if template.is_none() && !module.may_have_defined(&name) {
        catalog.report().push(catalog.evaluator.unknown_base(module, "template", &name));
    }
    template.cloned()
}
