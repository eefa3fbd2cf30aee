//! Ascend's `rank_table` block: the table through which chips find each other, from addresses that the user gives.

use std::net::IpAddr;

use rustc_hash::FxHashMap;

use crate::base::data::{Data, map};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, count, shown};
use crate::lang::schema::{BlockSpec, Form, List, Record, keys};
use crate::plan::Hardware;

keys! {
    static FIELDS;
    DEVICE_IPS: List = "device_ips", Form::TEXTS, "The address of each chip's own port, from device 0.";
    HCCN: Text = "hccn", Form::TEXT,
        "The text of the server's /etc/hccn.conf, in place of `device_ips`: file(\"node1/hccn.conf\").";
}

pub static SERVER: BlockSpec = BlockSpec {
    keyword: "server",
    name: Some("address"),
    doc: "One server of a rank table, named by its IP address. Servers are ranked in written order.",
    fields: &[FIELDS],
    alternatives: &[&[DEVICE_IPS.name, HCCN.name]],
    ..BlockSpec::EMPTY
};

pub static RANK_TABLE: BlockSpec = BlockSpec {
    keyword: "rank_table",
    doc: "An HCCL rank table from given addresses, for Ascend without an operator that fills one in.",
    blocks: &[&SERVER],
    ..BlockSpec::EMPTY
};

/// One server: its address, and each device's number and address.
struct RankedServer {
    address: Text,
    devices: Vec<(u64, Text)>,
}

/// The table in HCCL's version 1.0, in which every scalar is a string.
pub fn read(table: &Record, hardware: &Hardware, report: &Reporter) -> Data {
    let servers = servers(table, hardware, report);
    let mut ranks = 0u64..;
    let device = |((id, address), rank): (&(u64, Text), u64)| {
        map! { "device_id" => id.to_string(), "device_ip" => address, "rank_id" => rank.to_string() }
    };
    let server = |server: &RankedServer| {
        let devices: Data = server.devices.iter().zip(ranks.by_ref()).map(device).collect();
        map! { "server_id" => &server.address, "device" => devices, "host_nic_ip" => "reserve" }
    };
    map! {
        "status" => "completed",
        "version" => "1.0",
        "server_count" => servers.len().to_string(),
        "server_list" => servers.iter().map(server).collect::<Data>(),
    }
}

fn servers(table: &Record, hardware: &Hardware, report: &Reporter) -> Vec<RankedServer> {
    let mut addresses = Addresses { seen: FxHashMap::default(), report };
    let servers: Vec<(&Record, Option<RankedServer>)> =
        table.blocks(&SERVER).map(|block| (block, addresses.server(block))).collect();
    let chip = &hardware.chip;
    let shape = hardware.shape;
    let error = |span, message: String| Diagnostic::new(Code::RankTable, span, message);
    let size = hardware.request.nodes.map_or(hardware.request.node_size(), |nodes| nodes.span);
    match &chip.volcano {
        None => report.push(
            error(table.name.span, format!("a rank table is for Ascend chips, and this is {}", chip.name))
                .help("remove it"),
        ),
        Some(volcano) if volcano.super_pod => report.push(
            error(table.name.span, "a super-pod's rank table holds ids that only its driver knows".into())
                .help("use kind \"VolcanoJob\" or \"AscendJob\", whose operator writes the table"),
        ),
        Some(_) if servers.len() as u64 != shape.nodes && !table.is_partial => report.push(
            error(
                table.name.span,
                format!(
                    "this rank table has {}, and the job has {}",
                    count(servers.len() as u64, "server"),
                    count(shape.nodes, "node")
                ),
            )
            .label(size, "the job's size")
            .help("give one `server \"address\" { … }` for each node"),
        ),
        Some(_) => {}
    }
    for (block, server) in servers.iter().filter(|_| chip.volcano.is_some()) {
        if let Some(devices) =
            server.as_ref().map(|server| server.devices.len() as u64).filter(|&devices| devices != shape.chips_per_node)
        {
            let message = format!(
                "this server has {}, and the job has {} on each node",
                count(devices, "device"),
                count(shape.chips_per_node, "chip")
            );
            report.push(
                error(block.place(&[DEVICE_IPS.name, HCCN.name]), message)
                    .label(size, "the job's size")
                    .help("give one address for each chip that the job uses"),
            );
        }
    }
    servers.into_iter().filter_map(|(_, server)| server).collect()
}

struct Addresses<'r> {
    seen: FxHashMap<IpAddr, Span>,
    report: &'r Reporter,
}

impl Addresses<'_> {
    fn server(&mut self, block: &Record) -> Option<RankedServer> {
        let address = self.check(&block.name);
        if !block.may_have(HCCN) {
            block.require(DEVICE_IPS, "[\"192.168.100.101\", …]", self.report);
        }
        let devices = match (block.get(HCCN), block.span(DEVICE_IPS)) {
            (Some(hccn), Some(ips)) => {
                Err(Diagnostic::new(Code::Conflict, hccn.span, "this server has both `hccn` and `device_ips`")
                    .label(ips, "the addresses")
                    .help("keep one"))
            }
            (Some(hccn), None) => read_hccn(&hccn),
            (None, Some(_)) if !block.has_failure() => Ok((0..).zip(block.texts_at(DEVICE_IPS)).collect()),
            (None, _) => return None,
        };
        let devices: Vec<_> =
            self.report.ok(devices)?.into_iter().map(|(id, address)| Some((id, self.check(&address)?))).collect();
        Some(RankedServer { address: address?, devices: devices.into_iter().collect::<Option<_>>()? })
    }

    fn check(&mut self, text: &Spanned<Text>) -> Option<Text> {
        let error = |message: String| Diagnostic::new(Code::RankTable, text.span, message);
        let is_usable = |address: &IpAddr| {
            !address.is_unspecified() && !address.is_multicast() && *address != IpAddr::from([255; 4])
        };
        let problem = match text.parse().ok().filter(is_usable).map(|address| self.seen.insert(address, text.span)) {
            Some(None) => return Some(text.value.clone()),
            Some(Some(first)) => error(format!("the address {} is given twice", text.value))
                .label(first, "first here")
                .help("every server and every chip has its own"),
            None => error(format!("{} is not a usable IP address", shown(text)))
                .help("read a chip's address on its server with `hccn_tool -i 0 -ip -g`; accelc never makes one up"),
        };
        self.report.push(problem);
        None
    }
}

/// The devices in the `address_<id>=<ip>` lines of an hccn.conf, by id.
fn read_hccn(hccn: &Spanned<Text>) -> Result<Vec<(u64, Spanned<Text>)>, Diagnostic> {
    let device = |line: &str| {
        let (key, address) = line.split('#').next()?.split_once('=')?;
        Some((key.trim().strip_prefix("address_")?.parse().ok()?, Spanned::new(address.trim().into(), hccn.span)))
    };
    let mut devices: Vec<(u64, Spanned<Text>)> = hccn.lines().filter_map(device).collect();
    devices.sort_by_key(|(id, _)| *id);
    let error = |message: String| Diagnostic::new(Code::RankTable, hccn.span, message);
    match devices.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(error(format!("this hccn.conf gives device {} two addresses", pair[0].0))
            .help("keep the line that is in force")),
        None if devices.is_empty() => Err(error("this text has no line such as `address_0=192.168.100.101`".into())
            .help("write hccn = file(\"path/to/hccn.conf\")")),
        None => Ok(devices),
    }
}
