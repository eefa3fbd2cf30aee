//! Reads PCM's (JointCloud's) ClusterDetail. It counts cards and not nodes, so nodes are taken to be the chip's usual
//! size.

use std::sync::Arc;

use super::{Site, Stock};
use crate::base::data::Data;
use crate::base::text::{same_name, shown};
use crate::base::units::{GIB, MIB};
use crate::catalog::pool::Observed;
use crate::catalog::{Chip, Cluster, Pool, Scheduler, Shape};
use crate::kube::names::{LONGEST_LABEL, to_dns_label};

const NOT_CHIPS: [&str; 5] = ["CPU", "MEMORY", "STORAGE", "BALANCE", "RATE"];

const REGIONS: [(&str, &str); 7] = [
    ("华东", "East China"),
    ("华南", "South China"),
    ("华北", "North China"),
    ("华中", "Central China"),
    ("西南", "Southwest China"),
    ("西北", "Northwest China"),
    ("东北", "Northeast China"),
];

/// Whether two names mean one region. PCM's regions have a Chinese name and an English one.
pub fn same_region(a: &str, b: &str) -> bool {
    fn in_english(name: &str) -> &str {
        let short = name.trim_end_matches("区域").trim_end_matches("地区");
        REGIONS.iter().find(|(chinese, _)| *chinese == short).map_or(name, |(_, english)| english)
    }
    same_name(in_english(a), in_english(b))
}

pub fn is_pcm(text: &str) -> bool {
    let start = &text[..text.floor_char_boundary(4_096)];
    let is_envelope = start.contains("\"code\"") || start.contains("\"clusterID\"") || start.contains("\"clusterId\"");
    start.trim_start().starts_with('[') || (is_envelope && !start.contains("apiVersion"))
}

/// The details of each cluster.
pub fn parse(text: &str) -> Result<Vec<Data>, String> {
    let mut whole: Data = serde_json::from_str(text).map_err(|error| error.to_string())?;
    if let Some(code) = whole.get("code").scalar().filter(|code| !matches!(code.as_str(), "200" | "0" | "OK")) {
        let message = whole.get("message").text().or(whole.get("msg").text()).unwrap_or_default();
        return Err(format!("it is PCM's answer with error code {}: {}", shown(&code), shown(message)));
    }
    if id(&whole).is_none() && matches!(whole, Data::Map(_)) {
        whole = whole.remove("data");
    }
    let details = match whole {
        Data::List(details) => details,
        Data::Null => Vec::new(),
        one => vec![one],
    };
    match details.iter().position(|detail| id(detail).is_none()) {
        Some(index) => Err(format!("item {} has no usable `clusterID`", index + 1)),
        None => Ok(details),
    }
}

fn id(detail: &Data) -> Option<String> {
    let id = ["clusterID", "clusterId"]
        .into_iter()
        .map(|key| detail.get(key))
        .find(|id| matches!(id, Data::Text(_) | Data::Int(_)))?;
    Some(to_dns_label(&id.scalar()?, LONGEST_LABEL)).filter(|id| !id.is_empty())
}

pub fn site(detail: &Data, chips: &[Arc<Chip>]) -> Site {
    let names_slurm =
        |kind: &str| kind.to_lowercase().contains("slurm") || kind.starts_with("HPC") || kind.contains("超算");
    let is_slurm = detail.get("clusterType").text().is_some_and(names_slurm);
    let cluster = Cluster {
        name: id(detail).unwrap_or_default().into(),
        scheduler: if is_slurm { Scheduler::Slurm } else { Scheduler::Kubernetes },
        region: detail.get("region").scalar().filter(|region| !region.is_empty()),
        ..Cluster::default()
    };
    let mut site = Site { cluster, stock: Vec::new() };
    let detailed =
        detail.get("resources").items().iter().map(|entry| (entry.get("resource"), entry.get("baseResources").items()));
    // `resources1` may repeat a type that `resources` has in more detail.
    let is_new = |plain: &&Data| detailed.clone().all(|(resource, _)| kind(resource) != kind(plain));
    for (resource, base) in
        detailed.clone().chain(detail.get("resources1").items().iter().filter(is_new).map(|plain| (plain, &[][..])))
    {
        add(&mut site, resource, base, chips);
    }
    site
}

fn kind(resource: &Data) -> String {
    resource.get("type").text().unwrap_or("CPU").to_uppercase()
}

/// `total` or `available`, in cards, cores or bytes.
fn amount(resource: &Data, which: &str) -> Option<u64> {
    let unit = match resource.get(which).get("unit").text().unwrap_or_default().to_lowercase().as_str() {
        "mb" | "mib" => MIB,
        "tb" | "tib" => GIB << 10,
        _ if kind(resource) == "MEMORY" => GIB,
        _ => 1,
    };
    let value: f64 = resource.get(which).get("value").scalar()?.parse().ok()?;
    Some((value.min(1e9) * unit as f64) as u64)
}

fn add(site: &mut Site, resource: &Data, base: &[Data], chips: &[Arc<Chip>]) {
    let total = amount(resource, "total").unwrap_or(0);
    let name = resource.get("name").text().unwrap_or_default();
    let free = amount(resource, "available").unwrap_or(total).min(total);
    let is_card_memory = |part: &Data| {
        part.get("name").text().is_some_and(|name| name.eq_ignore_ascii_case("VRAM") || name.contains("显存"))
    };
    let part =
        |wanted: &str, of_card: bool| base.iter().find(|part| kind(part) == wanted && is_card_memory(part) == of_card);
    let mut observed = Observed { free_chips: free, counts_only: true, ..Observed::default() };
    if let Some(cpu) = chips.iter().find(|chip| chip.is_cpu() && kind(resource) == "CPU" && total > 0) {
        // Nothing tells how the cores are divided, so a job may have as many nodes as there are cores.
        observed.free_millicores = Some(free * 1000);
        let pool =
            Pool { observed: Some(observed), ..Pool::new(site.pool_name("cpu"), cpu.clone(), Shape::plain(total, 0)) };
        return site.cluster.pools.push(Arc::new(pool));
    }
    if NOT_CHIPS.contains(&kind(resource).as_str()) {
        return;
    }
    let chip =
        chip_named(name, &kind(resource), part("MEMORY", true).and_then(|memory| amount(memory, "total")), chips);
    let model = chip.map_or_else(
        || format!("{} ({})", kind(resource), name.replace(char::is_control, " ")),
        |chip| chip.name.to_string(),
    );
    site.add_stock(Stock { model, known: chip.is_some(), total, in_use: total - free, free, ..Stock::default() });
    let Some(chip) = chip.filter(|chip| total > 0 && chip.torus.is_none() && !chip.is_cpu()) else { return };
    let size = chip.node_size().min(total);
    let per_node = |part: Option<&Data>| {
        amount(part?, "total").map(|all| (all as f64 * size as f64 / total as f64) as u64).filter(|&each| each > 0)
    };
    observed.free_millicores = part("CPU", false).and_then(|cpu| amount(cpu, "available")).map(|cores| cores * 1000);
    observed.free_memory = part("MEMORY", false).and_then(|memory| amount(memory, "available"));
    observed.partial_nodes.extend(Some(total % size).filter(|&rest| rest > 0));
    let pool = Pool {
        millicores: per_node(part("CPU", false)).map(|cores| cores * 1000),
        memory: per_node(part("MEMORY", false)),
        observed: Some(observed),
        ..Pool::new(site.pool_name(&chip.name), chip.clone(), Shape::plain(total / size, size))
    };
    site.cluster.pools.push(Arc::new(pool));
}

/// The chip that a name such as `ASCEND-910B`, `A100` or `GPU:1*A100(显存:80GB)` means.
fn chip_named<'c>(name: &str, kind: &str, memory: Option<u64>, chips: &'c [Arc<Chip>]) -> Option<&'c Arc<Chip>> {
    let name = name.rsplit('*').next().unwrap_or(name).split(['(', '（', ',', '，']).next().unwrap_or(name).trim();
    let sized = memory.map(|bytes| format!("{name}-{}gb", bytes / GIB));
    let unbranded = name.split_once([' ', '-', '_']).map(|(_, rest)| rest.to_owned());
    let branded = [sized.clone(), Some(name.into()), Some(format!("{kind}{name}"))];
    let without_brand = [sized.and_then(|sized| Some(sized.split_once([' ', '-', '_'])?.1.to_owned())), unbranded];
    branded.into_iter().chain(without_brand).flatten().find_map(|spelling| {
        chips.iter().find(|chip| chip.is_called(&spelling)).filter(|chip| chip.memory.is_some() || !chip.is_variant)
    })
}
