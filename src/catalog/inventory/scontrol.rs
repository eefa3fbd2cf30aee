//! Reads what `scontrol show node` and `scontrol show partition` print, with or without `--oneliner`.

use rustc_hash::FxHashSet;

use crate::base::text::Text;
use crate::base::units::MIB;
use crate::catalog::slurm_units;

/// A Slurm cluster as it describes itself.
#[derive(Debug, Default)]
pub struct SlurmSite {
    pub nodes: Vec<SlurmNode>,
    pub partitions: Vec<Partition>,
}

#[derive(Debug, Clone)]
pub struct SlurmNode {
    pub name: Text,
    pub cpus: Option<u64>,
    pub memory: Option<u64>,
    pub gres: Vec<Gres>,
    pub chips_in_use: u64,
    pub features: Vec<Text>,
    pub partitions: Vec<Text>,
    pub is_down: bool,
    pub is_drained: bool,
}

/// `gpu:a100:4`.
#[derive(Debug, Clone, PartialEq)]
pub struct Gres {
    pub name: Text,
    pub model: Option<Text>,
    pub count: u64,
}

#[derive(Debug, Clone)]
pub struct Partition {
    pub name: Text,
    pub is_default: bool,
    pub is_up: bool,
    pub max_time: Option<u64>,
    pub max_nodes: Option<u64>,
    /// Each job gets whole nodes.
    pub is_exclusive: bool,
    /// The accounts that may use it. With none listed, all may.
    pub accounts: Vec<Text>,
    pub hosts: FxHashSet<Text>,
}

const STARTS: [&str; 2] = ["NodeName=", "PartitionName="];

pub fn is_of_scontrol(text: &str) -> bool {
    text.lines().take(3).any(|line| STARTS.iter().any(|start| line.trim_start().starts_with(start)))
}

pub fn parse(text: &str) -> SlurmSite {
    let mut records: Vec<Vec<(&str, &str)>> = Vec::new();
    for line in text.lines().map(str::trim_start) {
        if STARTS.iter().any(|start| line.starts_with(start)) {
            records.push(Vec::new());
        }
        if let Some(record) = records.last_mut() {
            record.extend(line.split_whitespace().filter_map(|word| word.split_once('=')));
        }
    }
    let mut site = SlurmSite::default();
    for record in records {
        let field = |key: &str| record.iter().find(|(own, _)| *own == key).map_or("", |(_, value)| value);
        if record[0].0 == "NodeName" { site.nodes.push(node(&field)) } else { site.partitions.push(partition(&field)) }
    }
    site
}

fn texts(list: &str) -> Vec<Text> {
    slurm_units::items(list).into_iter().map(Text::new).collect()
}

fn node<'t>(field: &dyn Fn(&str) -> &'t str) -> SlurmNode {
    let number = |key: &str| field(key).parse::<u32>().ok().map(u64::from);
    let has_state = |words: &[&str]| words.iter().any(|word| field("State").contains(word));
    let in_use = field("AllocTRES").split(',').find_map(|item| item.strip_prefix("gres/gpu=")?.parse::<u32>().ok());
    SlurmNode {
        name: field("NodeName").into(),
        cpus: number("CPUEfctv").or(number("CPUTot")),
        // A site that does not count memory says that each node has one megabyte.
        memory: number("RealMemory")
            .filter(|&all| all > 1)
            .map(|all| all.saturating_sub(number("MemSpecLimit").unwrap_or(0)) * MIB),
        gres: slurm_units::items(field("Gres")).into_iter().filter_map(Gres::parse).collect(),
        chips_in_use: in_use.map_or(0, u64::from),
        features: texts(field("AvailableFeatures")),
        partitions: texts(field("Partitions")),
        // A cloud's node that is powered down is started when a job needs it.
        is_down: field("State").starts_with("DOWN") || has_state(&["NOT_RESPONDING", "FAIL", "FUTURE", "INVALID"]),
        is_drained: has_state(&["DRAIN"]),
    }
}

fn partition<'t>(field: &dyn Fn(&str) -> &'t str) -> Partition {
    Partition {
        name: field("PartitionName").into(),
        is_default: field("Default") == "YES",
        is_up: matches!(field("State"), "UP" | ""),
        max_time: slurm_units::seconds(field("MaxTime")),
        max_nodes: field("MaxNodes").parse().ok(),
        is_exclusive: field("OverSubscribe") == "EXCLUSIVE" || field("Exclusive") == "NODE",
        accounts: if field("AllowAccounts") == "ALL" { Vec::new() } else { texts(field("AllowAccounts")) },
        hosts: slurm_units::hosts(field("Nodes")).into_iter().collect(),
    }
}

impl Gres {
    /// As a node lists it, or as `--gres` asks for it.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts: Vec<&str> = text.split('(').next()?.trim_start_matches("gres/").split(':').collect();
        parts.retain(|part| *part != "no_consume");
        let count = parts.last()?.parse::<u32>().ok().filter(|_| parts.len() > 1);
        let names = &parts[..parts.len() - usize::from(count.is_some())];
        (names.len() <= 2).then(|| Self {
            name: names[0].into(),
            model: names.get(1).map(Text::new),
            count: count.map_or(1, u64::from),
        })
    }

    pub fn without_count(&self) -> Text {
        self.model.iter().fold(self.name.clone(), |name, model| format!("{name}:{model}").into())
    }
}

impl SlurmSite {
    /// The partitions that are listed, or else those that the nodes name.
    pub fn partition_names(&self) -> Vec<&Text> {
        let named = self.partitions.iter().map(|partition| &partition.name);
        let all: indexmap::IndexSet<&Text> = named.chain(self.nodes.iter().flat_map(|node| &node.partitions)).collect();
        all.into_iter().collect()
    }

    pub fn default_partition(&self) -> Option<&str> {
        Some(&self.partitions.iter().find(|partition| partition.is_default)?.name)
    }

    pub fn partition(&self, name: &str) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.name == name)
    }

    pub fn nodes_in(&self, name: &str) -> Vec<&SlurmNode> {
        let hosts = self.partition(name).map(|partition| &partition.hosts);
        let is_in = |node: &&SlurmNode| {
            node.partitions.iter().any(|own| own == name) || hosts.is_some_and(|hosts| hosts.contains(&node.name))
        };
        self.nodes.iter().filter(is_in).collect()
    }
}
