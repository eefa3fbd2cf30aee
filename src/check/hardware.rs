//! What a group asks of its nodes, and whether a machine or a pool can give it.

use super::assemble::Resolved;
use super::plan::{Group, Hardware, Pairs, Price, Workload};
use super::{Assignment, Checker};
use crate::catalog::{Capacity, Chip, Pool, Request, Selector, Share, label_overrides, tolerates, tolerations};
use crate::data::{lookup, upsert};
use crate::diagnostic::{Code, Diagnostic, Reporter};
use crate::eval::Entry;
use crate::kubernetes::{PLACEMENT_POLICY_LABEL, check_key};
use crate::schema::Record;
use crate::source::{Span, Spanned};
use crate::text::{Text, count, shown, text};
use crate::units::{GIB, cpu_text, gib, parse_millicores, parse_size, size_text};

/// The part of a chip that `share` names. Such a part cannot talk to others, so there is one.
pub fn share(chip: &Chip, name: &Spanned<Text>, request: &Request) -> Result<Share, Diagnostic> {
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
    pub(super) fn platform(&self, part: &Resolved<'_, 'a>) -> Option<Spanned<Text>> {
        let elsewhere = self.flags.platform.clone().or_else(|| part.cluster?.platform.clone());
        elsewhere
            .map(|name| Spanned::new(name, part.early.place(&["accelerator"])))
            .or_else(|| part.record.text_at("platform"))
    }

    pub(super) fn hardware(&self, part: &Resolved<'_, 'a>) -> Option<Hardware> {
        let (record, report) = (&part.record, self.report());
        let (overrides, tolerated) = (label_overrides(record, "node_selector", report), tolerations(record, report));
        let asked = Capacity::read(record, report);
        let (requests, limits) = self.resources(part);
        let Assignment { chip, shape, share, pool, .. } = part.assignment?;
        let platform = self.platform(part);
        platform.iter().for_each(|platform| report.check(chip.check_platform(platform, platform.span)));
        let platform = platform.as_deref().map(Text::as_str);
        let capacity = match pool {
            Some(pool) => report.ok(self.agree_with(pool, part, &asked)).map_or(&asked, |()| &pool.capacity),
            None => &asked,
        };
        if asked != Capacity::OnDemand && platform == Some("generic") && pool.is_none() && chip.torus.is_none() {
            let error = Diagnostic::new(
                Code::Platform,
                record.place(&["reservation", "spot"]),
                "a generic cluster has no standard label for spot or reserved nodes",
            );
            report.push(error.help("select them with `node_selector`, or set `platform` to \"gke\" or \"eks\""));
        }
        let mut selector = Selector::new(chip, *shape, share.as_ref(), platform, capacity, *pool);
        selector.override_labels(&overrides);
        selector.tolerate_all(&tolerated);
        if chip.torus.as_ref().is_some_and(|torus| torus.needs_policy)
            && shape.nodes > 1
            && lookup(&selector.labels, PLACEMENT_POLICY_LABEL).is_none()
        {
            let warning = Diagnostic::new(
                Code::MayWait,
                part.early.place(&["accelerator"]),
                format!("GKE documents that a {} slice of several hosts must select its workload policy", chip.name),
            );
            report.push(warning.help(format!(
                "give the pool's `placement_policy`, or add node_selector = {{ \"{PLACEMENT_POLICY_LABEL}\" = \"…\" }}"
            )));
        }
        let chips = (!chip.is_cpu()).then(|| (selector.resource.clone(), text!("{}", shape.chips_per_node)));
        let [requests, limits] = [requests, limits].map(|others| chips.iter().cloned().chain(others).collect());
        let price = price(part.assignment?);
        Some(Hardware {
            chip: chip.clone(),
            shape: *shape,
            share: share.clone(),
            platform: platform.map(Text::new),
            selector,
            requests,
            limits,
            pool: pool.map(|pool| pool.name.clone()),
            price,
        })
    }

    /// Holds what the workload says about capacity and platform against what the pool is.
    fn agree_with(&self, pool: &Pool<'a>, part: &Resolved<'_, 'a>, asked: &Capacity) -> Result<(), Diagnostic> {
        let (record, of_cluster) = (&part.record, part.cluster.and_then(|cluster| cluster.platform.as_ref()));
        let is_slurm = part.cluster.is_some_and(|cluster| cluster.is_slurm);
        let (field, problem) = match asked {
            Capacity::Spot if pool.capacity != *asked => ("spot", "is not spot capacity".into()),
            Capacity::Reserved(name) if pool.capacity != *asked && !is_slurm => {
                ("reservation", format!("is not in reservation {}", shown(name)))
            }
            _ if pool.capacity == Capacity::Spot && record.flag("spot") == Some(false) => {
                ("spot", "is spot capacity".into())
            }
            _ => match record
                .text("platform")
                .zip(of_cluster)
                .filter(|(own, theirs)| own != *theirs && self.flags.platform.is_none())
            {
                Some((own, theirs)) => ("platform", format!("is on {theirs}, not {own}")),
                None => return Ok(()),
            },
        };
        Err(Diagnostic::new(Code::PoolMismatch, record.place(&[field]), format!("pool `{}` {problem}", pool.name))
            .help(format!("remove `{field}`, or add a pool that suits it")))
    }

    /// The main container's requests and limits, without its chips.
    fn resources(&self, part: &Resolved<'_, 'a>) -> (Pairs, Pairs) {
        let (record, report) = (&part.record, self.report());
        let needs = part.assignment.map(|assignment| &assignment.chip.needs);
        let mut limits: Pairs = Vec::new();
        limits.extend(memory(part).map(|bytes| ("memory".into(), size_text(bytes))));
        limits.extend(record.amount("disk").map(|bytes| ("ephemeral-storage".into(), size_text(bytes))));
        limits.extend(needs.iter().flat_map(|needs| needs.resources.iter().cloned()));
        limits.extend(
            needs
                .filter(|_| part.assignment.is_some_and(|assignment| assignment.shape.nodes > 1))
                .iter()
                .flat_map(|needs| needs.multi_node_resources.iter().cloned()),
        );
        for (name, entry) in record
            .entries("resources")
            .filter(|(name, entry)| report.ok(self.check_resource(name, entry, part)).is_some())
        {
            match entry.value.as_text() {
                Some(quantity) => upsert(&mut limits, name.clone(), quantity.clone()),
                None => limits.retain(|(other, _)| other != name),
            }
        }
        let requests: Pairs = record
            .amount("cpu")
            .map(|amount| ("cpu".into(), cpu_text(amount)))
            .into_iter()
            .chain(limits.iter().cloned())
            .collect();
        for (name, entry) in record
            .entries("limits")
            .filter(|(name, entry)| report.ok(self.check_limit(name, entry, &requests, part)).is_some())
        {
            match entry.value.as_text() {
                Some(quantity) => upsert(&mut limits, name.clone(), quantity.clone()),
                None => limits.retain(|(other, _)| other != name),
            }
        }
        let has = |wanted: &dyn Fn(&str) -> bool| requests.iter().chain(&limits).any(|(name, _)| wanted(name));
        if has(&|name| name.starts_with("hugepages-"))
            && !has(&|name| name == "cpu" || name == "memory")
            && !record.may_have("memory")
            && !record.may_have("cpu")
        {
            let error = Diagnostic::new(
                Code::MissingField,
                record.place(&["resources", "limits"]),
                "Kubernetes refuses huge pages without `cpu` or `memory`",
            );
            report.push(error.help("add `memory`"));
        }
        (requests, limits)
    }

    fn check_resource(&self, name: &Text, entry: &Entry, part: &Resolved<'_, 'a>) -> Result<(), Diagnostic> {
        let refuse = |code, message: String, help: String| Err(Diagnostic::new(code, entry.key, message).help(help));
        if let Some((_, field)) = [("cpu", "cpu"), ("memory", "memory"), ("ephemeral-storage", "disk")]
            .iter()
            .find(|(resource, _)| resource == name)
        {
            return refuse(
                Code::InvalidValue,
                format!("`{name}` has a field of its own"),
                format!("write `{field} = …`"),
            );
        }
        check_key(name, entry.key, "a resource")?;
        if let Some(page) = name.strip_prefix("hugepages-").and_then(parse_size).filter(|&page| page > 0) {
            return match entry
                .value
                .as_text()
                .and_then(|quantity| parse_size(quantity))
                .filter(|bytes| !bytes.is_multiple_of(page))
            {
                Some(_) => refuse(
                    Code::InvalidValue,
                    format!("`{name}` must be a whole number of pages"),
                    format!("give a size that is a multiple of {}", size_text(page)),
                ),
                None => Ok(()),
            };
        }
        if !name.contains('/') {
            return refuse(
                Code::InvalidName,
                format!("Kubernetes has no resource {}", shown(name)),
                "a device's resource has a domain, as in \"rdma/hca\"".into(),
            );
        }
        if entry.value.as_text().is_some_and(|quantity| quantity.ends_with('m')) {
            return refuse(Code::InvalidValue, format!("`{name}` comes in whole numbers"), "round it up".into());
        }
        let own = part.assignment.map(|assignment| &assignment.chip);
        match self.catalog.chip_with_resource(self.module, name) {
            Some(chip) if own.is_some_and(|own| own.vendor != chip.vendor && !own.is_cpu()) => refuse(
                Code::TwoVendors,
                format!("one pod cannot have chips of two vendors: it would need a node with `{name}` too"),
                "give each vendor a `role` of its own".into(),
            ),
            Some(_) => refuse(
                Code::InvalidValue,
                format!("`{name}` is an accelerator"),
                "ask for it with `accelerator` and `chips`, so that it is checked".into(),
            ),
            None => Ok(()),
        }
    }

    fn check_limit(
        &self,
        name: &Text,
        entry: &Entry,
        requests: &Pairs,
        part: &Resolved<'_, 'a>,
    ) -> Result<(), Diagnostic> {
        let may_differ = matches!(name.as_str(), "cpu" | "memory" | "ephemeral-storage");
        if !may_differ {
            self.check_resource(name, entry, part)?;
        }
        let refuse =
            |message: String, help: &str| Err(Diagnostic::new(Code::Conflict, entry.value.span, message).help(help));
        let (limit, amount) = (entry.value.as_text(), if name == "cpu" { parse_millicores } else { parse_size });
        match (limit, lookup(requests, name)) {
            (Some(limit), _) if name == "cpu" && amount(limit).is_none() => {
                refuse(format!("`{limit}` is no number of cores"), "cores look like 8, 0.5 or 500m")
            }
            (Some(limit), _) if may_differ && name != "cpu" && amount(limit) < Some(1 << 20) => {
                refuse(format!("a limit of {limit} bytes is too small to run anything"), "give it a unit, such as Gi")
            }
            (Some(limit), Some(request)) if amount(limit) < amount(request) => refuse(
                format!("the limit of `{name}` is below its request of {request}"),
                "raise the limit, or lower the request",
            ),
            (limit, Some(request)) if !may_differ && limit != Some(request) => {
                refuse(format!("the limit of `{name}` must equal its request"), "set it in `resources` alone")
            }
            _ => Ok(()),
        }
    }
}

/// The main container's memory: the user's, or what the chip needs, where a pool's nodes have that much.
pub fn memory(part: &Resolved<'_, '_>) -> Option<u64> {
    let usual = part.assignment.and_then(|assignment| {
        let bytes = assignment.chip.needs.host_memory?;
        Some(assignment.pool.and_then(|pool| pool.memory).map_or(bytes, |has| bytes.min(has)))
    });
    part.record.amount("memory").or(usual)
}

fn price(Assignment { chip, shape, share, pool, .. }: &Assignment<'_, '_>) -> Option<Price> {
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

/// The thousandths of a core and the bytes that the scheduler counts for one pod of a group.
pub fn pod_size(workload: &Workload, group: &Group) -> (u64, u64) {
    let offload = workload.engine().and_then(|engine| engine.offload.as_ref());
    let total = |main: Option<u64>, of: fn(&super::plan::Program) -> Option<u64>, extra: Option<u64>| {
        let helpers = |sidecars: bool| {
            group
                .helpers
                .iter()
                .filter(move |helper| helper.is_sidecar == sidecars)
                .filter_map(|helper| of(&helper.program))
        };
        helpers(true).chain(main).chain(extra).fold(0, u64::saturating_add).max(helpers(false).max().unwrap_or(0))
    };
    let memory = lookup(&group.hardware.requests, "memory").and_then(|quantity| parse_size(quantity));
    (
        total(group.main.millicores, |program| program.millicores, offload.map(|offload| offload.threads * 1000)),
        total(memory, |program| program.memory, offload.and_then(|offload| offload.memory)),
    )
}

/// Holds every group against its machine and its pool, and the workload against its queue.
pub fn check_sizes(workload: &Workload, whole: &Record, parts: &[Resolved<'_, '_>], report: &Reporter) {
    // For each pool, the part of it that the roles before this one take.
    let mut taken: Vec<(Text, f64)> = Vec::new();
    for (group, part) in workload.groups.iter().zip(parts) {
        let (record, hardware) = (&part.record, &group.hardware);
        let at = |field: &str| {
            record.block("cpu_offload").and_then(|offload| offload.span(field)).unwrap_or(record.place(&[field]))
        };
        let (millicores, memory) = pod_size(workload, group);
        let (millicores, memory) = (Spanned::new(millicores, at("cpu")), Spanned::new(memory, at("memory")));
        let pool = part.assignment.and_then(|assignment| assignment.pool);
        let unknown = |has: Option<u64>, asks: Spanned<u64>| Some(asks).filter(|_| has.is_none());
        let (unknown_cpu, unknown_memory) = (
            unknown(pool.and_then(|pool| pool.millicores), millicores),
            unknown(pool.and_then(|pool| pool.memory), memory),
        );
        check_machine(
            &hardware.chip,
            hardware.shape.chips_per_node,
            unknown_cpu,
            unknown_memory,
            part.early.place(&["accelerator"]),
            report,
        );
        let Some(pool) = pool else { continue };
        let before = lookup(&taken, &pool.name).copied().unwrap_or(0.0);
        let share_of_pool = report.ok(check_pool(workload, group, pool, (millicores, memory), before, part.early));
        upsert(&mut taken, pool.name.clone(), before + share_of_pool.unwrap_or(0.0));
    }
    super::placement::check_queue(workload, whole, parts, report);
}

/// Holds a pod's requests against the machine type that has its chips, where the tables know one.
pub fn check_machine(
    chip: &Chip,
    chips: u64,
    millicores: Option<Spanned<u64>>,
    memory: Option<Spanned<u64>>,
    accelerator: Span,
    report: &Reporter,
) {
    let Some(machine) = chip.machine(chips) else { return };
    let cores: fn(u64) -> String = |amount| format!("{} cores", cpu_text(amount));
    let bytes: fn(u64) -> String = |amount| gib(amount as f64);
    // What the system keeps for itself is not published; a core and a tenth of the memory are estimates.
    let of_cpu = machine.millicores.map(|has| (has, has.saturating_sub(1000)));
    let of_memory = machine.memory.map(|has| (has, has / 10 * 9 / GIB * GIB));
    for (asks, sizes, show) in [(millicores, of_cpu, cores), (memory, of_memory, bytes)] {
        let Some((asks, (has, safe))) = asks.zip(sizes) else { continue };
        let (code, verdict) = match asks.value {
            amount if amount > has => (Code::MachineSize, "more than"),
            amount if amount > safe => (Code::MayWait, "nearly all of"),
            _ => continue,
        };
        let message = format!("{} are {verdict} the {} of a {} machine", show(asks.value), show(has), machine.name);
        let help = format!("this is for each node, and the system needs some: ask for {} or less", show(safe));
        report
            .push(Diagnostic::new(code, asks.span, message).label(accelerator, "this decides the machine").help(help));
    }
}

/// The part of a pool that a group takes, if it fits beside the part that is `taken`.
fn check_pool(
    workload: &Workload,
    group: &Group,
    pool: &Pool<'_>,
    (millicores, memory): (Spanned<u64>, Spanned<u64>),
    taken: f64,
    early: &Record,
) -> Result<f64, Diagnostic> {
    let (hardware, name) = (&group.hardware, &pool.name);
    let too_large = |span, asks: String, has: String| {
        Diagnostic::new(
            Code::MachineSize,
            span,
            format!("a node of pool `{name}` has {has}, less than the {asks} asked for"),
        )
        .help(format!("ask for {has} or less"))
    };
    if let Some(has) = pool.millicores.filter(|&has| has < millicores.value) {
        return Err(too_large(millicores.span, cpu_text(millicores.value).into(), format!("{} cores", cpu_text(has))));
    }
    if let Some(has) = pool.memory.filter(|&has| has < memory.value) {
        return Err(too_large(memory.span, gib(memory.value as f64), gib(has as f64)));
    }
    let mut taints = pool.observed.iter().flat_map(|observed| &observed.taints);
    if let Some(taint) =
        taints.find(|taint| !hardware.selector.tolerations.iter().any(|toleration| tolerates(toleration, taint)))
    {
        let key = taint.get("key").scalar().unwrap_or_default();
        let error = Diagnostic::new(
            Code::PoolMismatch,
            early.place(&["accelerator"]),
            format!("pool `{name}` has the taint {}", shown(&key)),
        );
        return Err(error.help(format!(
            "if the pool is meant for you, add tolerations = [{{ key = \"{key}\", operator = \"Exists\" }}]"
        )));
    }
    let shape = hardware.shape;
    let alone = workload.batch.is_some() || (hardware.chip.one_pod_per_node && shape.nodes > 1);
    let times = |has: Option<u64>, asks: u64| has.and_then(|has| has.checked_div(asks)).unwrap_or(u64::from(u32::MAX));
    let by_host = times(pool.millicores, millicores.value).min(times(pool.memory, memory.value)).min(if alone {
        1
    } else {
        u64::MAX
    });
    let on_node = |units: u64| times(Some(units), shape.chips_per_node).min(by_host);
    let partial: u64 =
        pool.observed.iter().flat_map(|observed| &observed.partial_nodes).map(|&units| on_node(units)).sum();
    let room =
        pool.shape.pods().saturating_mul(on_node(pool.units_per_node(hardware.share.as_ref()))).saturating_add(partial);
    let pods = shape.pods().saturating_mul(workload.replicas().max(1));
    let share_of_pool = pods as f64 / room as f64;
    if taken + share_of_pool <= 1.0 + 1e-9 {
        return Ok(share_of_pool);
    }
    let beside = if taken > 0.0 { " beside the other roles" } else { "" };
    let needs = if hardware.chip.is_cpu() {
        count(pods, "such pod")
    } else {
        format!("{} of {}", count(pods, "pod"), count(shape.chips_per_node, "chip"))
    };
    let error = Diagnostic::new(
        Code::FitsNowhere,
        early.place(&["slices", "topology", "chips", "nodes", "accelerator"]),
        format!("pool `{name}` has {}, too little for {needs}{beside}", pool.describe()),
    );
    Err(error.help(format!("it has room for {}", count(room, "such pod"))))
}
