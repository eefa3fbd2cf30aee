//! One kind of chip, and all that differs from one vendor to the next.

use super::pod_fields::{label_overrides, tolerations};
use super::torus::Torus;
use super::{Precision, Request};
use crate::base::data::Data;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, or_list, same_name, shown};
use crate::base::value::{Entry, Value, ValueKind};
use crate::kube::names::{check_key, check_label_value, is_qualified_name};
use crate::lang::schema::{PLATFORMS, Record};

/// Labels that a node must all have, each with one of some values.
pub type Term = Vec<(Text, Vec<Text>)>;

/// The fields are those of an `accelerator` block, which src/schema/hardware.rs describes.
#[derive(Debug, Default)]
pub struct Chip {
    pub name: Text,
    /// The chips that it extends, and last itself.
    pub lineage: Vec<Text>,
    pub aliases: Vec<Text>,
    pub description: Text,
    pub is_variant: bool,
    pub unsupported: Option<Text>,
    pub vendor: Text,
    pub resource: Text,
    pub memory: Option<u64>,
    pub least_memory: Option<u64>,
    pub tflops: Option<f64>,
    pub bandwidth: Option<f64>,
    pub price: Option<f64>,
    pub price_date: Option<Text>,
    pub ecosystem: Option<f64>,
    pub precisions: Vec<Precision>,
    pub frameworks: Vec<Text>,
    pub platforms: Vec<Text>,
    /// Ascending, as is `multi_node_counts`.
    pub counts: Vec<u64>,
    pub multi_node_counts: Vec<u64>,
    pub processes_per_chip: u64,
    pub one_pod_per_node: bool,
    pub node_selector: Vec<(Text, Text)>,
    pub node_labels: Vec<(Text, Vec<Term>)>,
    pub needs: Needs,
    pub owned_env: Vec<Text>,
    pub share_kind: Option<Text>,
    pub shares: Vec<Share>,
    pub machines: Vec<Machine>,
    pub torus: Option<Torus>,
    pub volcano: Option<Volcano>,
    pub vllm: Vllm,
    pub gres: Option<Text>,
    pub apptainer_flag: Option<Text>,
    pub device_plugin: Option<Text>,
    pub unconfirmed: Vec<Text>,
    pub sources: Vec<(Text, Text)>,
}

/// What the chip adds to a pod.
#[derive(Debug, Default)]
pub struct Needs {
    pub tolerations: Vec<Data>,
    pub env: Vec<(Text, Text)>,
    pub multi_node_env: Vec<(Text, Text)>,
    pub resources: Vec<(Text, Text)>,
    pub multi_node_resources: Vec<(Text, Text)>,
    pub host_memory: Option<u64>,
    pub host_ipc: bool,
    pub capabilities: Vec<Text>,
    pub mounts: Vec<HostMount>,
}

#[derive(Debug)]
pub struct HostMount {
    pub path: Text,
    pub host: Text,
    pub name: Option<Text>,
    pub read_only: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Share {
    pub name: Text,
    pub resource: Text,
    pub memory: Option<u64>,
    pub per_chip: Option<u64>,
}

#[derive(Debug)]
pub struct Machine {
    pub name: Text,
    pub chips: u64,
    pub millicores: Option<u64>,
    pub memory: Option<u64>,
}

#[derive(Debug)]
pub struct Volcano {
    pub ring: Text,
    pub policy: Option<Text>,
    pub super_pod: bool,
    pub rank_table: bool,
}

#[derive(Debug, Default)]
pub struct Vllm {
    pub image: Option<Text>,
    pub parallel_env: Vec<(Text, Text)>,
    pub multi_node_env: Vec<(Text, Text)>,
    pub ray: bool,
    pub offload_image: Option<Text>,
    pub offload_program: Option<Text>,
    pub offload_privileged: bool,
}

impl Chip {
    /// `block` is the chip's own block: what names or describes a chip is not inherited.
    pub(super) fn read(record: &Record, lineage: Vec<Text>, block: Span, report: &Reporter) -> Option<Self> {
        let is_own = |field: &str| record.field(field).is_some_and(|field| block.contains(field.key));
        let adjusts = lineage.iter().filter(|name| same_name(name, &record.name)).count() > 1;
        let (vendor, unsupported) = (record.text("vendor").unwrap_or_default(), record.text("unsupported"));
        if vendor != "none" && unsupported.is_none() {
            record.require("vendor", "\"acme\"", report);
            record.require("resource", "\"acme.com/xpu\"", report);
            record.require("chips_per_node", "[1, 2, 4, 8]", report);
        }
        record.text_at("resource").into_iter().for_each(|resource| report.check(check_resource(&resource)));
        let counts = |field: &str| {
            let mut counts = record.amounts(field);
            if let Some(span) = record.span(field).filter(|_| record.items(field).is_empty()) {
                report.push(Diagnostic::new(Code::InvalidValue, span, format!("`{field}` cannot be empty")));
            }
            counts.sort_unstable();
            counts.dedup();
            Some(counts).filter(|counts| !counts.is_empty())
        };
        let one_node = counts("chips_per_node").unwrap_or(vec![0]);
        Some(Self {
            name: record.name.value.clone(),
            lineage,
            aliases: if is_own("aliases") || adjusts { record.texts("aliases") } else { Vec::new() },
            description: record.text("description").filter(|_| is_own("description") || adjusts).unwrap_or_default(),
            is_variant: is_own("variant") && record.is_on("variant"),
            unsupported,
            vendor,
            resource: record.text("resource").unwrap_or_default(),
            memory: record.amount("memory"),
            least_memory: record.amount("least_memory").filter(|least| record.amount("memory") > Some(*least)),
            tflops: record.number("tflops"),
            bandwidth: record.number("bandwidth"),
            price: record.number("price"),
            price_date: record.text("price_date").filter(|_| {
                is_own("price_date")
                    || !is_own("price")
                    || record.span("price_date").is_some_and(|date| date.file == block.file)
            }),
            ecosystem: record.number("ecosystem"),
            precisions: record.texts("precisions").iter().filter_map(|name| Precision::named(name)).collect(),
            frameworks: record.texts("frameworks"),
            platforms: record.texts("platforms"),
            multi_node_counts: counts("multi_node_chips").unwrap_or_else(|| one_node.clone()),
            counts: one_node,
            processes_per_chip: record.amount("processes_per_chip").unwrap_or(1),
            one_pod_per_node: record.is_on("one_pod_per_node"),
            node_selector: label_overrides(record, "node_selector", report)
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)))
                .collect(),
            node_labels: node_labels(record, report),
            needs: Needs::read(record, report),
            owned_env: record.texts("owned_env"),
            share_kind: record.text("share_kind"),
            shares: record
                .entries("shares")
                .filter(|(_, entry)| !entry.value.is_null())
                .filter_map(|(name, entry)| report.ok(Share::read(name, &entry.value)))
                .collect(),
            machines: record.blocks("machine").filter_map(|machine| Machine::read(machine, report)).collect(),
            torus: record.block("torus").and_then(|torus| Torus::read(torus, report)),
            volcano: record.block("volcano").and_then(|volcano| Volcano::read(volcano, report)),
            vllm: record.block("vllm").map(Vllm::read).unwrap_or_default(),
            gres: record.text("gres"),
            apptainer_flag: record.text("apptainer_flag"),
            device_plugin: record.text("device_plugin"),
            unconfirmed: record.texts("unconfirmed"),
            sources: record.text_map("sources"),
        })
    }

    pub fn is_cpu(&self) -> bool {
        self.vendor == "none"
    }

    /// The chips of a whole node.
    pub fn node_size(&self) -> u64 {
        self.counts.last().copied().unwrap_or(0)
    }

    /// Whether this is its name or one of its aliases, however it is spelt.
    pub fn is_called(&self, name: &str) -> bool {
        std::iter::once(&self.name).chain(&self.aliases).any(|known| same_name(known, name))
    }

    /// Whether this is `other`, or extends it.
    pub fn is_a(&self, other: &Self) -> bool {
        self.lineage.iter().any(|name| same_name(name, &other.name))
    }

    pub fn has(&self, precision: Precision) -> bool {
        self.precisions.is_empty() || self.precisions.contains(&precision)
    }

    pub fn runs(&self, framework: &str) -> bool {
        self.frameworks.is_empty() || framework == "none" || self.frameworks.iter().any(|known| known == framework)
    }

    pub fn is_unconfirmed(&self, field: &str) -> bool {
        self.unconfirmed.iter().any(|name| name == field)
    }

    pub fn machine(&self, chips: u64) -> Option<&Machine> {
        self.machines.iter().find(|machine| machine.chips == chips)
    }

    pub fn check_platform(&self, platform: &str, span: Span) -> Result<(), Diagnostic> {
        if self.platforms.is_empty() || self.platforms.iter().any(|known| known == platform) {
            return Ok(());
        }
        let help = format!(
            "use platform {}, or another accelerator",
            or_list(self.platforms.iter().map(|name| format!("\"{name}\"")))
        );
        Err(Diagnostic::new(Code::Platform, span, format!("platform \"{platform}\" has no {}", self.name)).help(help))
    }

    /// The MIG profile or vNPU template of this name.
    pub fn share(&self, name: &Spanned<Text>, request: &Request) -> Result<&Share, Diagnostic> {
        let kind = self.share_kind.as_deref().unwrap_or("share");
        self.shares.iter().find(|share| share.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let error = Diagnostic::new(Code::Share, name.span, format!("{} has no {kind} {}", self.name, shown(name)))
                .label(request.accelerator, "the chip");
            match self.shares.as_slice() {
                [] if self.is_variant && self.share_kind.is_some() => {
                    error.help(format!("{kind}s differ from model to model: name the exact chip"))
                }
                [] => error.help(format!("{} cannot be split: remove `share`, or use a chip that can", self.name)),
                shares => {
                    error.help(format!("use {}", or_list(shares.iter().map(|share| format!("\"{}\"", share.name)))))
                }
            }
        })
    }
}

pub(super) fn check_resource(resource: &Spanned<Text>) -> Result<(), Diagnostic> {
    if is_qualified_name(resource) && resource.contains('/') {
        return Ok(());
    }
    let error = Diagnostic::new(
        Code::InvalidName,
        resource.span,
        format!("{} is not the name of a device resource", shown(resource)),
    );
    Err(error.help("it is a domain, `/` and a name, such as \"acme.com/xpu\""))
}

fn node_labels(record: &Record, report: &Reporter) -> Vec<(Text, Vec<Term>)> {
    let term = |term: &Value| -> Term {
        let rule = |(key, entry): (&Text, &Entry)| {
            report.check(check_key(key, entry.key, "a label"));
            let values = entry.value.items().iter().filter_map(|value| {
                value.as_text().filter(|text| report.ok(check_label_value(text, value.span)).is_some())
            });
            Some((key.clone(), values.cloned().collect::<Vec<_>>())).filter(|(_, values)| !values.is_empty())
        };
        term.entries().filter_map(rule).collect()
    };
    let mut by_platform = Vec::new();
    for (platform, entry) in record.entries("node_labels").filter(|(_, entry)| !entry.value.is_null()) {
        if !PLATFORMS.contains(&platform.as_str()) {
            let error =
                Diagnostic::new(Code::InvalidValue, entry.key, format!("there is no platform {}", shown(platform)));
            report.push(error.suggest_name(platform, PLATFORMS.iter().copied()));
        }
        by_platform.push((platform.clone(), entry.value.items().iter().map(term).collect()));
    }
    by_platform
}

impl Needs {
    fn read(record: &Record, report: &Reporter) -> Self {
        let mount = |mount: &Record| {
            mount.require("host", "\"/path/on/the/node\"", report);
            Some(HostMount {
                path: mount.name.value.clone(),
                host: mount.text("host")?,
                name: mount.text("name"),
                read_only: mount.is_on("read_only"),
            })
        };
        Self {
            tolerations: tolerations(record, report),
            env: record.text_map("env"),
            multi_node_env: record.text_map("multi_node_env"),
            resources: record.text_map("resources"),
            multi_node_resources: record.text_map("multi_node_resources"),
            host_memory: record.amount("host_memory"),
            host_ipc: record.is_on("host_ipc"),
            capabilities: record.texts("capabilities"),
            mounts: record.blocks("mount").filter_map(mount).collect(),
        }
    }
}

impl Share {
    fn read(name: &Text, entry: &Value) -> Result<Self, Diagnostic> {
        let error = || {
            Diagnostic::new(Code::InvalidValue, entry.span, format!("the share {} is malformed", shown(name))).help(
                "write { resource = \"acme.com/xpu-half\", memory = 32Gi, per_chip = 2 }; the last two are optional",
            )
        };
        let resource =
            entry.get("resource").and_then(|value| Some(value.spanned(value.as_text()?.clone()))).ok_or_else(error)?;
        check_resource(&resource)?;
        let mut share = Self { name: name.clone(), resource: resource.value, memory: None, per_chip: None };
        for (key, part) in entry.entries().filter(|(key, _)| *key != "resource") {
            match (key.as_str(), &part.value.kind) {
                ("memory", ValueKind::Size(bytes, _)) => share.memory = Some(*bytes),
                ("per_chip", ValueKind::Int(count @ 1..=4_096)) => share.per_chip = Some(count.unsigned_abs()),
                _ => return Err(error()),
            }
        }
        Ok(share)
    }
}

impl Machine {
    fn read(record: &Record, report: &Reporter) -> Option<Self> {
        record.require("chips", "8", report);
        Some(Self {
            name: record.name.value.clone(),
            chips: record.amount("chips")?,
            millicores: record.amount("cpu"),
            memory: record.amount("memory"),
        })
    }
}

impl Volcano {
    fn read(record: &Record, report: &Reporter) -> Option<Self> {
        record.require("ring", "\"ascend-910b\"", report);
        Some(Self {
            ring: record.text("ring")?,
            policy: record.text("policy"),
            super_pod: record.is_on("super_pod"),
            rank_table: record.is_on("rank_table"),
        })
    }
}

impl Vllm {
    fn read(record: &Record) -> Self {
        Self {
            image: record.text("image"),
            parallel_env: record.text_map("parallel_env"),
            multi_node_env: record.text_map("multi_node_env"),
            ray: record.is_on("ray"),
            offload_image: record.text("offload_image"),
            offload_program: record.text("offload_program"),
            offload_privileged: record.is_on("offload_privileged"),
        }
    }
}
