//! Finds in existing manifests the mistakes that a cluster accepts and then leaves Pending, or runs wrongly.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::pods::{Device, PodGroup, devices_of, kind_of};
use super::tpu;
use crate::base::diagnostic::{Code, Diagnostic, Reporter};
use crate::base::text::{Text, nearest, or_list, shown};
use crate::base::value::{Value, ValueKind};
use crate::catalog::{Chip, Identified, identify};
use crate::resolve::SHARED_MEMORY;

pub fn check(objects: &[Value], chips: &[Arc<Chip>], report: &Reporter) {
    let mut services: FxHashMap<&Text, Vec<&Value>> = FxHashMap::default();
    for service in objects.iter().filter(|object| text_at(object, "kind").is_some_and(|kind| kind == "Service")) {
        text_at(service, "metadata.name").into_iter().for_each(|name| services.entry(name).or_default().push(service));
    }
    let rules = Rules { chips, services, report };
    for object in objects {
        report.next_round();
        PodGroup::all(object).iter().for_each(|group| rules.group(group));
        if let Some(trainer) =
            object.at("spec.trainer").filter(|_| kind_of(object).is_some_and(|kind| kind.name == "TrainJob"))
        {
            rules.trainer(trainer);
        }
    }
}

fn text_at<'v>(value: &'v Value, path: &str) -> Option<&'v Text> {
    value.at(path)?.as_text()
}

struct Rules<'r> {
    chips: &'r [Arc<Chip>],
    services: FxHashMap<&'r Text, Vec<&'r Value>>,
    report: &'r Reporter,
}

impl Rules<'_> {
    fn chip_of(&self, resource: &str) -> Option<&Arc<Chip>> {
        self.chips
            .iter()
            .find(|chip| chip.resource == resource || chip.shares.iter().any(|share| share.resource == resource))
    }

    fn group(&self, group: &PodGroup<'_>) {
        self.retyped_text(group);
        self.subdomain(group);
        self.container_name(group);
        let devices = self.known(group.devices());
        let Some(first) = devices.first() else { return };
        let asked = devices.iter().filter(|device| device.resource == first.resource).map(|device| device.count).sum();
        devices.iter().for_each(|device| self.container(device));
        if self.chip_of(first.resource).is_some_and(|chip| chip.torus.is_some()) {
            return tpu::check(group, first, asked, self.chips, self.report);
        }
        let mut candidates = group.identify(self.chips, first.resource);
        self.narrow_by_volcano(group, &mut candidates);
        self.model_labels(group, first, &candidates);
        self.count(first, asked, group.peers().map_or(1, |peers| peers.value), &candidates);
        devices.iter().for_each(|device| self.shared_memory(group, device));
    }

    /// A TrainJob's pods are in its runtime; it holds only their size and variables.
    fn trainer(&self, trainer: &Value) {
        for device in self.known(devices_of(trainer, trainer.get("resourcesPerNode"))) {
            self.variables(&device);
            let nodes = trainer.get("numNodes").and_then(Value::as_number).unwrap_or(1.0) as u64;
            let all: Vec<_> = self
                .chips
                .iter()
                .flat_map(|chip| identify(std::slice::from_ref(chip), device.resource, &|key| accepted_by(chip, key)))
                .collect();
            self.count(&device, device.count, nodes, &all);
        }
    }

    /// The devices that are chips. Two vendors' in one pod, and near misses, are reported.
    fn known<'v>(&self, mut devices: Vec<Device<'v>>) -> Vec<Device<'v>> {
        for other in devices.extract_if(.., |device| self.chip_of(device.resource).is_none()) {
            let near = nearest(other.resource, self.chips.iter().map(|chip| chip.resource.as_str()))
                .filter(|near| strsim::osa_distance(near, other.resource) <= 2);
            if let Some(near) = near {
                let warning = Diagnostic::new(
                    Code::Doubtful,
                    other.entry.key,
                    format!("no vendor's own device plugin offers {}", shown(other.resource)),
                );
                self.report.push(warning.help(format!("did you mean `{near}`?")));
            }
        }
        let vendor = |device: &Device<'_>| self.chip_of(device.resource).map(|chip| &chip.vendor);
        if let Some((first, other)) = devices
            .first()
            .and_then(|first| Some((first, devices.iter().find(|other| vendor(other) != vendor(first))?)))
        {
            let error = Diagnostic::new(
                Code::TwoVendors,
                other.entry.key,
                format!(
                    "one pod asks for both `{}` and `{}`, so it needs a node with two vendors' chips",
                    first.resource, other.resource
                ),
            );
            self.report.push(error.label(first.entry.key, "the other").help("give each vendor pods of its own"));
        }
        devices
    }

    fn container(&self, device: &Device<'_>) {
        self.variables(device);
        let resources = device.container.get("resources");
        let side = |side: &str| resources.and_then(|resources| resources.get(side));
        let [limit, request] = ["limits", "requests"].map(|name| side(name).and_then(|side| side.get(device.resource)));
        if let Some(request) = request.filter(|request| limit.and_then(Value::scalar_text) != request.scalar_text()) {
            let error = Diagnostic::new(
                Code::Conflict,
                request.span,
                format!("the request of `{}` must equal its limit", device.resource),
            );
            self.report.push(error.help("give the count under `limits`, and the same or none under `requests`"));
        }
        let names = || ["limits", "requests"].into_iter().filter_map(side).flat_map(Value::entries);
        if let Some((_, pages)) = names()
            .find(|(name, _)| name.starts_with("hugepages-"))
            .filter(|_| names().all(|(name, _)| name != "cpu" && name != "memory"))
        {
            self.report.push(
                Diagnostic::new(
                    Code::MissingField,
                    pages.key,
                    "Kubernetes refuses huge pages without `cpu` or `memory`",
                )
                .help("add `memory`"),
            );
        }
    }

    fn variables(&self, device: &Device<'_>) {
        let owned = self.chip_of(device.resource).map_or(&[][..], |chip| &chip.owned_env);
        for variable in device
            .container
            .get("env")
            .into_iter()
            .flat_map(Value::items)
            .filter(|variable| variable.get("value").is_some())
        {
            if let Some((name, text)) =
                variable.get("name").zip(text_at(variable, "name")).filter(|(_, text)| owned.contains(text))
            {
                let error =
                    Diagnostic::new(Code::OwnedVariable, name.span, format!("`{text}` is set by the device plugin"));
                self.report.push(error.help("remove it: a list of your own can name chips that belong to another pod"));
            }
        }
    }

    /// Huawei's plugin for Volcano goes by the policy annotation first, and with no hint at all by 910A's rules.
    fn narrow_by_volcano(&self, group: &PodGroup<'_>, candidates: &mut Vec<Identified>) {
        let annotation = |key: &str| {
            group.object.at("metadata.annotations").and_then(|all| all.get(key)).and_then(Value::scalar_text)
        };
        let volcano = |candidate: &Identified| {
            candidate.chip.volcano.as_ref().map(|volcano| (volcano.policy.clone(), volcano.super_pod))
        };
        let is_volcano = group.kind.uses_volcano
            || text_at(group.spec, "schedulerName").is_some_and(|scheduler| scheduler == "volcano");
        let policy = annotation("huawei.com/schedule_policy");
        let suits = |candidate: &Identified| match volcano(candidate) {
            Some((own, _)) if policy.is_some() => own == policy,
            Some((_, super_pod)) if annotation("sp-block").is_some() => super_pod,
            Some((own, _)) => own.is_none(),
            None => true,
        };
        if is_volcano
            && candidates.len() > 1
            && candidates.iter().any(suits)
            && group.selected("accelerator-type").is_empty()
        {
            candidates.retain(suits);
        }
    }

    fn count(&self, device: &Device<'_>, asked: u64, pods: u64, candidates: &[Identified]) {
        let span = device.entry.value.span;
        let Some(first) = candidates.first() else { return };
        if let Some(share) = first.share.as_ref() {
            let warning = Diagnostic::new(
                Code::Doubtful,
                span,
                format!(
                    "parts of chips cannot talk to each other, so {asked} of {} will not work together",
                    share.name
                ),
            );
            return (asked > 1).then_some(warning).into_iter().for_each(|warning| self.report.push(warning));
        }
        let takes = |chip: &Chip| chip.legal_counts(pods, chip.node_size()).contains(&asked);
        let (taking, refusing): (Vec<_>, Vec<_>) =
            candidates.iter().map(|candidate| &candidate.chip).partition(|chip| takes(chip));
        let Some(chip) = refusing.iter().max_by_key(|chip| chip.counts.len()) else { return };
        // Sites do build nodes larger than any in the tables.
        let may_exist = (chip.is_variant || chip.is_unconfirmed("chips_per_node"))
            && chip.volcano.is_none()
            && chip.legal_counts(pods, 2 * chip.node_size()).contains(&asked);
        let error = chip.illegal_count(asked, pods, chip.node_size(), span);
        if taking.is_empty() && !may_exist {
            self.report.push(error);
        } else if taking.is_empty() {
            self.report.push(
                Diagnostic::new(
                    Code::MayWait,
                    span,
                    format!("few nodes have more than {} of `{}`", chip.node_size(), device.resource),
                )
                .help("check that yours do, or use more pods"),
            );
        } else if !asked.is_power_of_two() {
            let warning = Diagnostic::new(
                Code::MayWait,
                span,
                format!(
                    "nothing selects the model, and a pod cannot have {asked} chips on {}",
                    or_list(refusing.iter().map(|chip| &chip.name))
                ),
            );
            self.report.push(warning.help(format!("select the nodes of {}", taking[0].name)));
        }
    }

    /// A label that tells a chip's model, with a value that is nearly a known one.
    fn model_labels(&self, group: &PodGroup<'_>, device: &Device<'_>, candidates: &[Identified]) {
        let related = || self.chips.iter().filter(|chip| chip.resource == *device.resource);
        let keys = related().flat_map(|chip| {
            chip.node_selector
                .iter()
                .map(|(key, _)| key)
                .chain(chip.node_labels.iter().flat_map(|(_, terms)| terms).flatten().map(|(key, _)| key))
        });
        for key in keys
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .filter(|key| candidates.iter().all(|candidate| !candidate.keys.contains(key)))
        {
            let known: Vec<Text> = related().flat_map(|chip| accepted_by(chip, key)).collect();
            let Some((value, text)) = group
                .selected(key)
                .first()
                .and_then(|value| Some((*value, value.scalar_text()?)))
                .filter(|(_, text)| !known.contains(text))
            else {
                continue;
            };
            let by_name = related().find(|chip| chip.is_called(&text));
            let meant = by_name
                .and_then(|chip| accepted_by(chip, key).into_iter().next())
                .or_else(|| known.iter().find(|right| crate::base::text::same_name(right, &text)).cloned());
            if let Some(meant) = meant {
                self.report.push(
                    Diagnostic::new(
                        Code::MayWait,
                        value.span,
                        format!("nodes are not known to have `{key}` of {}", shown(&text)),
                    )
                    .help(format!("did you mean {meant}?")),
                );
            }
        }
    }

    fn shared_memory(&self, group: &PodGroup<'_>, device: &Device<'_>) {
        let is_gpu = self
            .chip_of(device.resource)
            .is_some_and(|chip| chip.resource == *device.resource && chip.resource.ends_with("/gpu"));
        let mut mounts = device
            .container
            .get("volumeMounts")
            .into_iter()
            .flat_map(Value::items)
            .filter_map(|mount| text_at(mount, "mountPath"));
        let has_it = mounts.any(|path| path.trim_end_matches('/') == SHARED_MEMORY)
            || group.spec.get("hostIPC").is_some_and(|flag| matches!(flag.kind, ValueKind::Bool(true)));
        if is_gpu && device.count > 1 && !has_it {
            // These drive all GPUs from one process, which needs no shared memory where the GPUs reach each other.
            let image = text_at(device.container, "image");
            let is_one_process = image.is_some_and(|image| image.contains("jax") || image.contains("tensorflow"));
            let error = Diagnostic::new(
                if is_one_process { Code::Doubtful } else { Code::SharedMemory },
                device.entry.value.span,
                format!("{} GPUs talk through /dev/shm, and this container has only the default 64 MB", device.count),
            );
            self.report.push(error.help("mount an `emptyDir` with `medium: Memory` at /dev/shm"));
        }
    }

    fn subdomain(&self, group: &PodGroup<'_>) {
        let Some((value, name)) = group
            .spec
            .get("subdomain")
            .zip(text_at(group.spec, "subdomain"))
            .filter(|_| matches!(group.kind.name, "Job" | "Pod" | "Deployment"))
        else {
            return;
        };
        let namespace = text_at(group.object, "metadata.namespace");
        let is_near = |service: &&&Value| {
            namespace.zip(text_at(service, "metadata.namespace")).is_none_or(|(own, theirs)| own == theirs)
        };
        let error = |problem: &str| {
            Diagnostic::new(
                Code::NoPeers,
                value.span,
                format!("the pods' names in subdomain {} will not resolve: {problem}", shown(name)),
            )
        };
        let Some(service) = self.services.get(name).into_iter().flatten().find(is_near) else {
            return self.report.push(error("there is no Service of that name").help(
                "add one with `clusterIP: None` that selects these pods, or check its file together with this one",
            ));
        };
        let labelled =
            |error: Diagnostic| error.label(service.at("metadata.name").unwrap_or(service).span, "the Service");
        let job = service
            .at("spec.selector")
            .and_then(|selector| selector.get("job-name"))
            .filter(|_| group.kind.name == "Job");
        if text_at(service, "spec.clusterIP").is_none_or(|address| address != "None") {
            self.report.push(labelled(error("its Service is not headless")).help("give the Service `clusterIP: None`"));
        } else if job.is_some_and(|job| group.object.at("metadata.name").is_some_and(|own| !own.equals(job))) {
            self.report.push(
                labelled(error("its Service selects another Job"))
                    .help("set the Service's `job-name` to this Job's name"),
            );
        }
    }

    fn container_name(&self, group: &PodGroup<'_>) {
        let wanted = group.kind.container;
        let names: Vec<&Value> = group
            .spec
            .get("containers")
            .into_iter()
            .flat_map(Value::items)
            .filter_map(|container| container.get("name"))
            .collect();
        if let Some(first) = names.first().filter(|_| {
            group.kind.port.is_some() && !names.iter().any(|name| name.as_text().is_some_and(|name| name == wanted))
        }) {
            let error = Diagnostic::new(
                Code::InvalidName,
                first.span,
                format!("the {} operator looks for a container named `{wanted}`", group.kind.name),
            );
            self.report.push(error.help(format!("name this one {wanted}")));
        }
    }

    /// Unquoted `yes` or `1020` where Kubernetes takes only a string.
    fn retyped_text(&self, group: &PodGroup<'_>) {
        let variables = group
            .containers()
            .filter_map(|container| container.get("env"))
            .flat_map(Value::items)
            .filter_map(|variable| variable.get("value"));
        let maps = [
            group.spec.get("nodeSelector"),
            group.object.at("metadata.labels"),
            group.object.at("metadata.annotations"),
        ];
        let labels = maps.into_iter().flatten().flat_map(Value::entries).map(|(_, entry)| &entry.value);
        for value in variables
            .chain(labels)
            .filter(|value| matches!(value.kind, ValueKind::Bool(_) | ValueKind::Int(_) | ValueKind::Float(..)))
        {
            self.report.push(
                Diagnostic::new(
                    Code::Yaml,
                    value.span,
                    format!("Kubernetes reads this as {}, and takes only a string here", value.describe()),
                )
                .help("put it in quotes"),
            );
        }
    }
}

/// The values of a node label that mean this chip.
fn accepted_by(chip: &Chip, key: &str) -> Vec<Text> {
    let of_terms = chip
        .node_labels
        .iter()
        .flat_map(|(_, terms)| terms)
        .filter_map(|term| crate::base::data::lookup(term, key))
        .flatten();
    crate::base::data::lookup(&chip.node_selector, key).into_iter().chain(of_terms).cloned().collect()
}
