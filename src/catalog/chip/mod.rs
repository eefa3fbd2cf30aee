//! One kind of chip, and all that differs from one vendor to the next.

pub mod keys;

use std::sync::Arc;

use super::allocation::OtherNames;
use super::pod_fields::{label_overrides, tolerations};
use super::torus::{self, Torus};
use super::{EngineSetup, Machine, Platform, Precision, ShapeRequest, Share, Volcano, mount, volcano};
use crate::base::choice::Named;
use crate::base::data::{Data, lookup};
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::source::{Span, Spanned};
use crate::base::text::{Text, or_list, same_name, shown};
use crate::base::value::{Entry, Value};
use crate::kube::names::{check_key, check_label_value, is_qualified_name};
use crate::kube::{Needs, Variables};
use crate::lang::schema::{FieldName, Key, List, Record};

/// Labels that a node must all have, each with one of some values.
pub type Term = Vec<(Text, Vec<Text>)>;

/// The fields are those of an `accelerator` block, which keys.rs describes.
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
    pub fp8_tflops: Option<f64>,
    pub fp4_tflops: Option<f64>,
    pub bandwidth: Option<f64>,
    pub utilization: Option<f64>,
    pub is_inference_only: bool,
    pub link: Option<f64>,
    pub linked_nodes: Option<u64>,
    pub capability: Option<f64>,
    pub architecture: Option<Text>,
    pub is_sold_with_fabric: bool,
    pub has_own_network: bool,
    pub most_per_node: Vec<(Text, u64)>,
    pub listed_as: Option<Text>,
    pub other_names: OtherNames,
    pub price: Option<f64>,
    pub price_date: Option<Text>,
    pub ecosystem: Option<f64>,
    pub precisions: Vec<Precision>,
    pub frameworks: Vec<Text>,
    pub platforms: Vec<Platform>,
    /// Ascending, as is `multi_node_counts`.
    pub counts: Vec<u64>,
    pub multi_node_counts: Vec<u64>,
    pub processes_per_chip: u64,
    pub one_pod_per_node: bool,
    pub node_selector: Vec<(Text, Text)>,
    pub node_labels: Vec<(Platform, Vec<Term>)>,
    pub node_hints: Vec<(Text, Text)>,
    pub habits: Habits,
    pub needs: Needs,
    /// On top of `needs`, for pods that have peers on other nodes.
    pub multi_node_needs: Needs,
    pub tolerations: Vec<Data>,
    /// The `memory` of a workload that gives none.
    pub host_memory: Option<u64>,
    pub owned_env: Vec<Text>,
    pub share_kind: Option<Text>,
    pub shares: Vec<Share>,
    pub machines: Vec<Arc<Machine>>,
    pub torus: Option<Torus>,
    pub volcano: Option<Volcano>,
    /// By the engine's name.
    engines: Vec<(&'static str, EngineSetup)>,
    pub gres: Option<Text>,
    pub apptainer_flag: Option<Text>,
    pub user_group: Option<Text>,
    pub device_plugin: Option<Text>,
    pub unconfirmed: Vec<Text>,
    pub sources: Vec<(Text, Text)>,
}

/// What holds for all chips of one vendor, a user's own included.
#[derive(Debug, Clone, Copy, Default)]
pub struct Habits {
    /// A part of a chip can be offered as a whole one, on nodes whose label tells the part.
    pub labels_its_shares: bool,
    /// GKE runs the device plugin itself.
    pub comes_with_gke: bool,
    /// sysHAX's CPU side shares this chip's cache as it is, so both must compute in fp16.
    pub shares_cache_with_cpu: bool,
}

impl Habits {
    pub const NONE: Self = Self { labels_its_shares: false, comes_with_gke: false, shares_cache_with_cpu: false };
}

impl Chip {
    /// `block` is the chip's own block: what names or describes a chip is not inherited.
    pub(super) fn read(
        record: &Record,
        lineage: Vec<Text>,
        block: Span,
        habits: fn(&str) -> Habits,
        report: &Reporter,
    ) -> Option<Self> {
        let is_own = |field: FieldName| record.field(field).is_some_and(|field| block.contains(field.key));
        let adjusts = lineage.iter().filter(|name| same_name(name, &record.name)).count() > 1;
        let vendor = record.value(keys::VENDOR).unwrap_or_default();
        let unsupported = record.value(keys::UNSUPPORTED);
        if vendor != "none" && unsupported.is_none() {
            record.require(keys::VENDOR, "\"acme\"", report);
            record.require(keys::RESOURCE, "\"acme.com/xpu\"", report);
            record.require(keys::CHIPS_PER_NODE, "[1, 2, 4, 8]", report);
        }
        if let Some(resource) = record.get(keys::RESOURCE) {
            report.check(check_resource(&resource));
        }
        let counts = |field: Key<List>| {
            let mut counts = record.amounts(field);
            if let Some(span) = record.span(field).filter(|_| record.items(field).is_empty()) {
                report.push(Diagnostic::new(Code::InvalidValue, span, format!("`{}` cannot be empty", field.name)));
            }
            counts.sort_unstable();
            counts.dedup();
            Some(counts).filter(|counts| !counts.is_empty())
        };
        let one_node = counts(keys::CHIPS_PER_NODE).unwrap_or(vec![0]);
        Some(Self {
            name: record.name.value.clone(),
            machines: Machine::of_chip(record, &lineage, report),
            lineage,
            aliases: if is_own(keys::ALIASES.name) || adjusts { record.texts(keys::ALIASES) } else { Vec::new() },
            description: record
                .value(keys::DESCRIPTION)
                .filter(|_| is_own(keys::DESCRIPTION.name) || adjusts)
                .unwrap_or_default(),
            is_variant: is_own(keys::VARIANT.name) && record.is_on(keys::VARIANT),
            unsupported,
            habits: habits(&vendor),
            vendor,
            resource: record.value(keys::RESOURCE).unwrap_or_default(),
            memory: record.value(keys::MEMORY),
            least_memory: record.value(keys::LEAST_MEMORY).filter(|least| record.value(keys::MEMORY) > Some(*least)),
            tflops: record.value(keys::TFLOPS),
            bandwidth: record.value(keys::BANDWIDTH),
            fp8_tflops: record.value(keys::FP8_TFLOPS),
            fp4_tflops: record.value(keys::FP4_TFLOPS),
            utilization: record.value(keys::UTILIZATION),
            is_inference_only: record.is_on(keys::INFERENCE_ONLY),
            link: record.value(keys::LINK),
            linked_nodes: record.value(keys::LINKED_NODES),
            capability: record.value(keys::CAPABILITY),
            architecture: record.value(keys::ARCHITECTURE),
            has_own_network: record.is_on(keys::OWN_NETWORK),
            is_sold_with_fabric: record.is_on(keys::SOLD_WITH_FABRIC),
            most_per_node: record
                .entries(keys::MOST_PER_NODE)
                .filter_map(|(name, entry)| Some((name.clone(), entry.value.as_amount()?)))
                .collect(),
            listed_as: record.value(keys::LISTED_AS).filter(|_| is_own(keys::LISTED_AS.name)),
            other_names: OtherNames {
                device_class: record.value(keys::DEVICE_CLASS),
                share_class: record.value(keys::SHARE_CLASS),
                device_model: record.value(keys::DEVICE_MODEL),
                device_group: record.value(keys::DEVICE_GROUP),
                hami_resource: record.value(keys::HAMI_RESOURCE),
                hami_memory: record.value(keys::HAMI_MEMORY),
                ray_resource: record.value(keys::RAY_RESOURCE),
            },
            price: record.value(keys::PRICE),
            price_date: record.value(keys::PRICE_DATE).filter(|_| {
                is_own(keys::PRICE_DATE.name)
                    || !is_own(keys::PRICE.name)
                    || record.span(keys::PRICE_DATE).is_some_and(|date| date.file == block.file)
            }),
            ecosystem: record.value(keys::ECOSYSTEM),
            precisions: record.texts(keys::PRECISIONS).iter().filter_map(|name| Precision::named(name)).collect(),
            frameworks: record.texts(keys::FRAMEWORKS),
            platforms: record.texts(keys::PLATFORMS).iter().filter_map(|name| Platform::named(name)).collect(),
            multi_node_counts: counts(keys::MULTI_NODE_CHIPS).unwrap_or_else(|| one_node.clone()),
            counts: one_node,
            processes_per_chip: record.value(keys::PROCESSES_PER_CHIP).unwrap_or(1),
            one_pod_per_node: record.is_on(keys::ONE_POD_PER_NODE),
            node_selector: label_overrides(record.entries(keys::NODE_SELECTOR), report)
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)))
                .collect(),
            node_labels: node_labels(record, report),
            node_hints: record.text_map(keys::NODE_HINTS),
            needs: needs(record, report),
            multi_node_needs: Needs {
                env: Variables::of(&record.text_map(keys::MULTI_NODE_ENV)),
                resources: record.text_map(keys::MULTI_NODE_RESOURCES),
                ..Needs::default()
            },
            tolerations: tolerations(record.items(keys::TOLERATIONS), report),
            host_memory: record.value(keys::HOST_MEMORY),
            owned_env: record.texts(keys::OWNED_ENV),
            share_kind: record.value(keys::SHARE_KIND),
            shares: record
                .entries(keys::SHARES)
                .filter(|(_, entry)| !entry.value.is_null())
                .filter_map(|(name, entry)| report.ok(Share::read(name, &entry.value)))
                .collect(),

            torus: record.block(&torus::BLOCK).and_then(|torus| Torus::read(torus, report)),
            volcano: record.block(&volcano::BLOCK).and_then(|volcano| Volcano::read(volcano, report)),
            engines: record
                .blocks
                .iter()
                .filter_map(|block| Some((block.spec.keyword, EngineSetup::read(block)?)))
                .collect(),
            gres: record.value(keys::GRES),
            user_group: record.value(keys::USER_GROUP),
            apptainer_flag: record.value(keys::APPTAINER_FLAG),
            device_plugin: record.value(keys::DEVICE_PLUGIN),
            unconfirmed: record.texts(keys::UNCONFIRMED),
            sources: record.text_map(keys::SOURCES),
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
        self.frameworks.is_empty()
            || ["none", "mpi", "ray"].contains(&framework)
            || self.frameworks.iter().any(|known| known == framework)
    }

    pub fn is_unconfirmed(&self, field: &str) -> bool {
        self.unconfirmed.iter().any(|name| name == field)
    }

    /// GKE's usual machine for this many chips.
    pub fn gke_machine(&self, chips: u64) -> Option<&Arc<Machine>> {
        self.machines.iter().find(|machine| machine.chips == chips && machine.platform == Platform::gke())
    }

    /// The chips of the largest machine, which can be more than those of a usual whole node.
    pub fn largest_node(&self) -> u64 {
        self.machines.iter().map(|machine| machine.chips).fold(self.node_size(), u64::max)
    }

    /// The fabric whose devices `multi_node_needs` already asks for.
    pub fn built_in_fabric(&self) -> Option<&Text> {
        let has_them = |machine: &&Arc<Machine>| {
            self.multi_node_needs.resources.iter().any(|(name, _)| machine.for_pods(name).is_some())
        };
        self.machines.iter().filter(has_them).find_map(|machine| machine.fabric.as_deref())
    }

    pub fn engine(&self, name: &str) -> Option<&EngineSetup> {
        self.engines.iter().find(|(engine, _)| *engine == name).map(|(_, setup)| setup)
    }

    /// The labels that tell its model on a platform, if that has its own.
    pub fn labels_on(&self, platform: Platform) -> Option<&[Term]> {
        self.node_labels.iter().find(|(known, _)| *known == platform).map(|(_, terms)| &terms[..])
    }

    /// The values of a node label that mean this chip.
    pub fn label_values<'c>(&'c self, key: &'c str) -> impl Iterator<Item = &'c Text> + Clone {
        let of_terms = self.node_labels.iter().flat_map(|(_, terms)| terms).filter_map(move |term| lookup(term, key));
        lookup(&self.node_selector, key).into_iter().chain(lookup(&self.node_hints, key)).chain(of_terms.flatten())
    }

    /// The keys of the node labels that tell it.
    pub fn label_keys(&self) -> impl Iterator<Item = &Text> {
        let of_terms = self.node_labels.iter().flat_map(|(_, terms)| terms).flatten().map(|(key, _)| key);
        self.node_selector.iter().map(|(key, _)| key).chain(of_terms)
    }

    pub fn is_on(&self, platform: Platform) -> bool {
        let has_machine = self.machines.iter().any(|machine| machine.platform == platform);
        self.platforms.is_empty() || self.platforms.contains(&platform) || has_machine
    }

    pub fn check_platform(&self, platform: Platform, span: Span) -> Result<(), Diagnostic> {
        if self.is_on(platform) {
            return Ok(());
        }
        let help = format!(
            "use platform {}, or another accelerator",
            or_list(self.platforms.iter().map(|name| format!("\"{name}\"")))
        );
        Err(Diagnostic::new(Code::Platform, span, format!("platform \"{platform}\" has no {}", self.name)).help(help))
    }

    /// The MIG profile or vNPU template of this name.
    pub fn share(&self, name: &Spanned<Text>, request: &ShapeRequest) -> Result<&Share, Diagnostic> {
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

fn node_labels(record: &Record, report: &Reporter) -> Vec<(Platform, Vec<Term>)> {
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
    for (platform, entry) in record.entries(keys::NODE_LABELS).filter(|(_, entry)| !entry.value.is_null()) {
        let Some(platform) = Platform::named(platform) else {
            let error =
                Diagnostic::new(Code::InvalidValue, entry.key, format!("there is no platform {}", shown(platform)));
            report.push(error.suggest_name(platform, Platform::names()));
            continue;
        };
        by_platform.push((platform, entry.value.items().iter().map(term).collect()));
    }
    by_platform
}

fn needs(record: &Record, report: &Reporter) -> Needs {
    Needs {
        env: Variables::of(&record.text_map(keys::ENV)),
        resources: record.text_map(keys::RESOURCES),
        host_ipc: record.is_on(keys::HOST_IPC),
        capabilities: record.texts(keys::CAPABILITIES),
        mounts: mount::of_hosts(record, report),
        ..Needs::default()
    }
}
