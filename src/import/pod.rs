//! From a pod and its containers back to fields. What `baseline` has too is accelc's own doing, and is left out.

use super::diff::is_same_amount;
use super::source::{self, Printed};
use crate::base::data::Data;
use crate::base::text::Text;
use crate::kube::expansion::{is_variable_name, verbatim};
use crate::kube::names::{LONGEST_LABEL, to_dns_label};
use crate::kube::quote::is_bare_word;
use crate::kube::{SHARED_MEMORY, wrapper};
use crate::lang::syntax::quote;

/// A pod spec, and the container in it that the workload's own fields describe.
#[derive(Clone, Copy)]
pub struct Parts<'d> {
    pub spec: &'d Data,
    pub main: &'d Data,
}

pub struct PodImporter<'d> {
    pub pod: Parts<'d>,
    /// What accelc builds from the hardware fields alone.
    pub baseline: Parts<'d>,
    /// The resource that `accelerator` stands for.
    pub chips: Option<&'d str>,
    /// The ConfigMaps of `files` that accelc wrote.
    pub bundles: &'d [&'d Data],
    pub has_additions: bool,
}

impl PodImporter<'_> {
    pub fn describe(&self, block: &mut Printed) {
        let Parts { spec, main } = self.pod;
        let baseline = self.baseline;
        self.variables(block, main, baseline.main);
        self.resources(block);
        let own = |key: &str| Some(spec.get(key)).filter(|value| *value != baseline.spec.get(key)).cloned();
        for (field, key) in [
            ("service_account", "serviceAccountName"),
            ("priority", "priorityClassName"),
            ("scheduler_name", "schedulerName"),
            ("host_network", "hostNetwork"),
            ("host_ipc", "hostIPC"),
        ] {
            block.set(field, own(key));
        }
        block.set_seconds("grace", &own("terminationGracePeriodSeconds").unwrap_or_default());
        block.set("pass_signal", (has_relay(main) != has_relay(baseline.main)).then(|| has_relay(main)));
        if !block.has("security") {
            block.set("run_as", spec.at("securityContext.runAsUser").clone());
        }
        if self.has_additions {
            block.set_quantity("shm", self.shared_memory());
        }
        block.set("groups", spec.at("securityContext.supplementalGroups").clone());
        block.set("automount_token", own("automountServiceAccountToken"));
        block.set(
            "pull_secrets",
            spec.get("imagePullSecrets").items().iter().map(|secret| secret.get("name").clone()).collect::<Data>(),
        );
        block.set(
            "privileged",
            (*main.at("securityContext.privileged") == Data::Bool(true)
                && baseline.main.at("securityContext.privileged").is_empty())
            .then_some(true),
        );
        block.set(
            "capabilities",
            new_items(main, baseline.main, "securityContext.capabilities.add").cloned().collect::<Data>(),
        );
        block.set("ports", self.plain_ports(main));
        block.set("files", self.files(main, baseline.main));
        for mount in new_items(main, baseline.main, "volumeMounts") {
            self.mount(block, mount);
        }
        for helper in spec.get("initContainers").items().iter().filter(|helper| {
            !baseline.spec.get("initContainers").items().iter().any(|built| built.get("name") == helper.get("name"))
        }) {
            let keyword = if helper.get("restartPolicy").is_empty() { "init" } else { "sidecar" };
            let mut inner = Printed::new(keyword, helper.get("name").text().unwrap_or_default());
            program(&mut inner, helper);
            inner.set("image", Some(helper.get("image").clone()).filter(|image| image != main.get("image")));
            self.variables(&mut inner, helper, baseline.main);
            sizes(&mut inner, helper, &Data::Null);
            inner.set("ports", numbered_ports(helper));
            inner.set("files", self.files(helper, main));
            for mount in new_items(helper, main, "volumeMounts") {
                self.mount(&mut inner, mount);
            }
            inner.set("capabilities", helper.at("securityContext.capabilities.add").clone());
            block.blocks.push(inner);
        }
    }

    fn plain_ports(&self, main: &Data) -> Data {
        let unnamed = main.get("ports").items().iter().filter(|port| port.get("name").is_empty());
        if self.has_additions {
            numbered_ports(main)
        } else {
            unnamed.map(|port| port.get("containerPort").clone()).collect()
        }
    }

    fn variables(&self, block: &mut Printed, container: &Data, baseline: &Data) {
        let name = |variable: &Data| variable.get("name").scalar().filter(|name| is_variable_name(name));
        // One of accelc's own that has another value keeps its place only through the patch.
        let pairs = container
            .get("env")
            .items()
            .iter()
            .zip(baseline.get("env").items())
            .take_while(|(own, built)| self.has_additions && name(own) == name(built));
        let in_place: Vec<&Data> = pairs.map(|(own, _)| own).collect();
        let is_own = |variable: &&Data| {
            !name(variable).is_some_and(|name| {
                name.starts_with("ACCEL_")
                    && self.has_additions
                    && (name.starts_with("ACCEL_ROLE_") || has_named(baseline, "env", &name))
            })
        };
        let mut own: indexmap::IndexMap<Text, String> = new_items(container, baseline, "env")
            .filter(is_own)
            .filter(|variable| !in_place.contains(variable))
            .filter_map(|variable| Some((name(variable)?, variable_value(variable)?)))
            .collect();
        if self.has_additions && std::ptr::eq(container, self.pod.main) {
            let missing = baseline
                .get("env")
                .items()
                .iter()
                .filter_map(name)
                .filter(|name| !has_named(container, "env", name) && !name.starts_with("ACCEL_"));
            own.extend(missing.map(|name| (name, "null".into())));
        }
        block.write("env", (!own.is_empty()).then(|| source::map(own.into_iter())));
        let whole = |source: &Data| {
            let [(kind, reference)] = source.entries() else { return None };
            let name = reference.get("name").text().filter(|_| reference.entries().len() == 1)?;
            Some(format!("{}({})", if kind == "secretRef" { "secret" } else { "config_map" }, quote(name)))
        };
        let sources: Vec<String> = container.get("envFrom").items().iter().filter_map(whole).collect();
        block.write("env_from", (!sources.is_empty()).then(|| format!("[{}]", sources.join(", "))));
    }

    fn resources(&self, block: &mut Printed) {
        let given = self.pod.main.get("resources");
        let baseline = self.baseline.main.get("resources");
        sizes(block, self.pod.main, baseline);
        let is_standard = |name: &str| matches!(name, "cpu" | "memory" | "ephemeral-storage");
        let is_own = |(name, amount): &&(Text, Data)| {
            Some(name.as_str()) != self.chips
                && !is_standard(name)
                && !is_same_amount(name, amount, baseline.get("limits").get(name))
        };
        block.set("resources", Data::Map(given.get("limits").entries().iter().filter(is_own).cloned().collect()));
        let mut limits = Vec::new();
        for name in ["cpu", "memory", "ephemeral-storage"] {
            let request = given.get("requests").get(name);
            let limit = given.get("limits").get(name);
            // `cpu` gives no limit; the others give one equal to their request.
            let differs = if name == "cpu" { !limit.is_empty() } else { !is_same_amount(name, request, limit) };
            if differs {
                limits.push((name.into(), limit.clone()));
            }
        }
        block.set("limits", Data::Map(limits));
    }

    fn volume_of(&self, mount: &Data) -> &Data {
        self.pod
            .spec
            .get("volumes")
            .items()
            .iter()
            .find(|volume| volume.get("name") == mount.get("name"))
            .unwrap_or(&Data::Null)
    }

    fn bundle_of(&self, mount: &Data) -> Option<&Data> {
        self.bundles
            .iter()
            .copied()
            .find(|bundle| bundle.at("metadata.name") == self.volume_of(mount).at("configMap.name"))
    }

    fn files(&self, container: &Data, other: &Data) -> Data {
        let file = |mount: &Data| {
            Some((
                mount.get("mountPath").scalar()?,
                self.bundle_of(mount)?.get("data").get(mount.get("subPath").text()?).clone(),
            ))
        };
        Data::Map(new_items(container, other, "volumeMounts").filter_map(file).collect())
    }

    /// A source that `mount` has no field for is left to the patch.
    fn mount(&self, block: &mut Printed, mount: &Data) {
        let volume = self.volume_of(mount);
        let path = mount.get("mountPath").text().unwrap_or_default();
        let is_in_memory = volume.at("emptyDir.medium").text() == Some("Memory");
        if (self.has_additions && path == SHARED_MEMORY && is_in_memory) || self.bundle_of(mount).is_some() {
            return;
        }
        let mut inner = Printed::new("mount", path);
        let plain = [
            ("pvc", "persistentVolumeClaim.claimName"),
            ("host", "hostPath.path"),
            ("secret", "secret.secretName"),
            ("config_map", "configMap.name"),
        ];
        let bucket = volume.at("csi.volumeAttributes");
        match plain.into_iter().find(|(_, key)| !volume.at(key).is_empty()) {
            Some((field, key)) => inner.set(field, volume.at(key).clone()),
            None if !volume.get("nfs").is_empty() => inner.set(
                "nfs",
                format!(
                    "{}:{}",
                    volume.at("nfs.server").text().unwrap_or_default(),
                    volume.at("nfs.path").text().unwrap_or_default()
                ),
            ),
            None if !volume.at("emptyDir.sizeLimit").is_empty() && !is_in_memory => {
                inner.set_quantity("scratch", volume.at("emptyDir.sizeLimit"))
            }
            None if *volume.get("emptyDir") != Data::Null => {
                inner.set("empty", if is_in_memory { "memory" } else { "disk" });
                inner.set_quantity("size", volume.at("emptyDir.sizeLimit"));
            }
            None => {
                let Some(name) = bucket.get("bucketName").text() else { return };
                inner.set("bucket", format!("gs://{name}"));
                inner.set(
                    "options",
                    bucket.get("mountOptions").text().map(|options| options.split(',').collect::<Data>()),
                );
            }
        }
        inner.set("host_type", volume.at("hostPath.type").text().filter(|kind| !kind.is_empty()));
        let mode = volume.at("configMap.defaultMode").count().or(volume.at("secret.defaultMode").count());
        inner.set("mode", mode.map(|mode| format!("{mode:o}")));
        inner.set("read_only", (*mount.get("readOnly") == Data::Bool(true)).then_some(true));
        inner.set("sub_path", mount.get("subPath").clone());
        // Mounts of one source share its volume, which is named after the first.
        let containers = std::iter::once(self.pod.main).chain(self.pod.spec.get("initContainers").items());
        let first = containers
            .flat_map(|container| container.get("volumeMounts").items())
            .find(|other| other.get("name") == mount.get("name"));
        let usual =
            to_dns_label(first.and_then(|first| first.get("mountPath").text()).unwrap_or(path), LONGEST_LABEL - 8);
        inner.set("name", mount.get("name").text().filter(|name| *name != usual));
        block.blocks.push(inner);
    }

    /// The cap on a memory-backed /dev/shm.
    fn shared_memory(&self) -> &Data {
        let mount = self
            .pod
            .main
            .get("volumeMounts")
            .items()
            .iter()
            .find(|mount| mount.get("mountPath").text() == Some(SHARED_MEMORY));
        mount
            .map(|mount| self.volume_of(mount).get("emptyDir"))
            .filter(|folder| folder.get("medium").text() == Some("Memory"))
            .map_or(&Data::Null, |folder| folder.get("sizeLimit"))
    }
}

/// The items of a list that the same list of `other` does not have.
fn new_items<'d>(data: &'d Data, other: &'d Data, path: &'d str) -> impl Iterator<Item = &'d Data> {
    data.at(path).items().iter().filter(move |item| !other.at(path).items().contains(item))
}

fn has_named(data: &Data, list: &str, name: &str) -> bool {
    data.get(list).items().iter().any(|item| item.get("name").text() == Some(name))
}

fn numbered_ports(container: &Data) -> Data {
    let is_plain = |port: &&Data| {
        let usual = port.get("containerPort").count().map(|number| format!("port-{number}"));
        port.entries().len() == 2 && port.get("name").text() == usual.as_deref()
    };
    container.get("ports").items().iter().filter(is_plain).map(|port| port.get("containerPort").clone()).collect()
}

fn sizes(block: &mut Printed, container: &Data, baseline: &Data) {
    let resources = container.get("resources");
    for (field, name) in [("cpu", "cpu"), ("memory", "memory"), ("disk", "ephemeral-storage")] {
        let amount = resources.get("requests").get(name);
        if !is_same_amount(name, amount, baseline.get("requests").get(name))
            && (field != "disk" || block.keyword != "init" && block.keyword != "sidecar")
        {
            block.set_quantity(field, amount);
        }
    }
}

/// A command without the scripts that accelc puts before it.
pub fn own_words(command: &[Data]) -> &[Data] {
    &command[wrapper::length(command.iter().map_while(Data::text))..]
}

pub fn has_relay(container: &Data) -> bool {
    wrapper::scripts(container.get("command").items().iter().map_while(Data::text)).into_iter().any(wrapper::is_relay)
}

/// The image and what it runs.
pub fn program(block: &mut Printed, container: &Data) {
    let words = |key: &str| -> Vec<String> {
        own_words(container.get(key).items()).iter().filter_map(Data::scalar).map(String::from).collect()
    };
    let command = words("command");
    let args = words("args");
    block.set("image", container.get("image").clone());
    block.set("pull_policy", container.get("imagePullPolicy").clone());

    match command.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["bash", "-e", "-o", "pipefail", "-c", script, ref name @ ..] | ["sh", "-e", "-c", script, ref name @ ..]
            if name.len() == usize::from(!args.is_empty()) =>
        {
            block.set("script", script.replace("$$", "$"));
            block.set("shell", (command[0] == "sh").then_some("sh"));
        }
        [program, ..] if command.iter().all(|word| is_bare_word(word)) && !program.contains('=') => {
            block.set("command", command.join(" "))
        }
        _ => block.set("command", command.iter().map(|word| from_kubelet(word)).collect::<Data>()),
    }
    block.set("args", args.iter().map(|word| from_kubelet(word)).collect::<Data>());
    block.set("workdir", container.get("workingDir").clone());
}

/// The kubelet's `$$` is one `$`; in .accel it is so only before a `(NAME)`.
pub fn from_kubelet(text: &str) -> String {
    let mut pieces = text.split("$$");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |out, piece| {
        let (start, rest) = piece.split_at(piece.find('$').unwrap_or(piece.len()));
        out + &verbatim(&format!("${start}")) + rest
    })
}

fn variable_value(variable: &Data) -> Option<String> {
    let [(kind, reference)] = variable.get("valueFrom").entries() else {
        return Some(source::string(&from_kubelet(&variable.get("value").scalar().unwrap_or_default())));
    };
    let part = |key: &str| reference.get(key).text().map(quote);
    match kind.as_str() {
        "secretKeyRef" => Some(format!("secret({}, {})", part("name")?, part("key")?)),
        "configMapKeyRef" => Some(format!("config_map({}, {})", part("name")?, part("key")?)),
        // Volcano's own form of a variable that the device plugin owns is written by accelc.
        "fieldRef" if !reference.get("fieldPath").text()?.contains("huawei.com/") => {
            Some(format!("pod_field({})", part("fieldPath")?))
        }
        _ => None,
    }
}
